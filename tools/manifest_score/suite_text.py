"""A suite's report, for people."""

from collections import defaultdict

from manifest_score.summary import FaultCount, Rate, Report
from ts_core import table
from ts_figures.wording import count
from ts_manifest.result import ERROR_COUNT

SHOWN_FAULTS = 5
SHOWN_CASES = 5


def render(report: Report) -> str:
    heading = (
        f"{report.id}: {count(report.attempts, 'attempt')} at {count(len(report.cases), 'case')}"
        f" by {report.target}, scored as {report.kind}"
    )
    unparsed = report.attempts - report.commands_failed - report.parsed
    parts = [
        heading,
        rates(report),
        counters(report),
        stage_counts(report),
        faults("commands that failed", report.commands_failed, report.command_failures),
        faults("parse failures", unparsed, report.parse_failures),
        faults("schema failures", report.parsed - report.valid, report.schema_failures),
        verdict(report),
    ]
    return "\n\n".join(filter(None, parts))


def rates(report: Report) -> str:
    lines = [
        [
            metric,
            percent(rate),
            f"{rate.low:.1%} to {rate.high:.1%}",
            ""
            if rate.threshold is None
            else f"{rate.threshold * 100:g}%, {'met' if rate.met else 'not met'}",
        ]
        for metric, rate in report.rates.items()
    ]
    return table.render(["metric", "mean", "95% interval", "threshold"], lines, right=["mean"])


def percent(rate: Rate) -> str:
    """With enough digits that a near miss does not read as the threshold itself."""
    digits = 1
    while rate.threshold and not rate.met and round(rate.mean, digits + 2) >= rate.threshold:
        digits += 1
    return f"{rate.mean:.{digits}%}"


def counters(report: Report) -> str:
    if report.mean_error_count is None:
        lines = [f"{ERROR_COUNT}: no output parsed"]
    else:
        spread = f"{report.errors:,} in {count(report.parsed, 'parsed output')}"
        lines = [f"{ERROR_COUNT}: {report.mean_error_count:.2f} ({spread})"]
    if report.fences_stripped:
        lines.append(f"fence stripped: {count(report.fences_stripped, 'attempt')}")
    if report.unknown_capabilities:
        lines.append(f"unknown capabilities: {count(report.unknown_capabilities, 'node')}")
    return "\n".join(lines)


def stage_counts(report: Report) -> str:
    groups = defaultdict(list)
    for case in report.cases:
        groups[case.valid, case.attempts].append(case.id)
    lines = [
        [
            f"{valid} of {attempts}",
            f"{len(ids):,}",
            ", ".join(ids[:SHOWN_CASES]) + ", ..." * (len(ids) > SHOWN_CASES),
        ]
        for (valid, attempts), ids in sorted(groups.items(), reverse=True)
    ]
    return table.render(["got through", "cases", ""], lines, right=["cases"])


def faults(title: str, attempts: int, common: list[FaultCount]) -> str:
    if not attempts:
        return ""
    lines = [f"{title}: {count(attempts, 'attempt')}"]
    for fault in common[:SHOWN_FAULTS]:
        lines.append(
            f"{fault.attempts:>5}  " + f"{fault.path[:100]} {fault.message}".strip().replace("\n", "\\n")
        )
    if len(common) > SHOWN_FAULTS:
        lines.append(f"       and {len(common) - SHOWN_FAULTS:,} more, which --json lists")
    return "\n".join(lines)


def verdict(report: Report) -> str:
    missed = [
        f"{metric} is {percent(rate)}, below {rate.threshold * 100:g}%"
        for metric, rate in report.rates.items()
        if rate.threshold is not None and not rate.met
    ]
    if missed:
        return f"{report.id} fails: {'; '.join(missed)}"
    doubtful = [
        metric for metric, rate in report.rates.items() if rate.threshold and rate.low < rate.threshold < 1
    ]
    caveat = f", though the interval of {' and of '.join(doubtful)} reaches below its threshold"
    return f"{report.id} passes{caveat if doubtful else ''}"
