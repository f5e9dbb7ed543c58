"""What a suite's attempts add up to, and whether that meets its thresholds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from math import fsum, inf

from msgspec import Struct, field

from manifest_score.suite_file import Suite
from manifest_score.target import CommandFailed
from ts_manifest import Fault, Result
from ts_manifest.result import COVERAGE, ERROR_COUNT, PARSE
from ts_stats import limits, sample_size

Attempt = Result | CommandFailed

INDEX = re.compile(r"/[0-9]+(?=/|$)")
POSITION = re.compile(r" \(byte [0-9]+\)$")
ROUNDING = 1e-12
"""A mean equal to its threshold passes, although thirds and fifths are not exact in binary."""


class Rate(Struct):
    mean: float
    low: float
    high: float
    threshold: float | None
    met: bool | None


class FaultCount(Struct):
    """A fault and the number of attempts that had it. In `path`, * stands for any index."""

    attempts: int
    path: str
    message: str


class CaseReport(Struct):
    id: str
    valid: int
    attempts: int
    reasons: list[str]


class Report(Struct, rename="camel", kw_only=True):
    id: str
    target: str
    kind: str
    passed: bool = field(name="pass")
    attempts: int
    parsed: int
    valid: int
    commands_failed: int
    fences_stripped: int
    unknown_capabilities: int
    rates: dict[str, Rate]
    errors: int
    mean_error_count: float | None
    command_failures: list[FaultCount]
    parse_failures: list[FaultCount]
    schema_failures: list[FaultCount]
    cases: list[CaseReport]


def summarise(suite: Suite, by_case: list[list[Attempt]]) -> Report:
    attempts = [attempt for case in by_case for attempt in case]
    results = [attempt for attempt in attempts if isinstance(attempt, Result)]
    failures = [attempt for attempt in attempts if isinstance(attempt, CommandFailed)]
    parsed = [result for result in results if result.scores[PARSE]]
    rates = {
        metric: rate(by_case, metric, suite.thresholds.get(metric))
        for metric in suite.scorer.metrics
        if metric != ERROR_COUNT
    }
    errors = sum(len(result.detail.errors) for result in parsed)
    return Report(
        id=suite.id,
        target=suite.target,
        kind=suite.scorer.kind,
        passed=all(rates[metric].met for metric in suite.thresholds),
        attempts=len(attempts),
        parsed=len(parsed),
        valid=sum(result.passed for result in results),
        commands_failed=len(failures),
        fences_stripped=sum(result.detail.fence_stripped for result in results),
        unknown_capabilities=sum(result.detail.unknown_capabilities or 0 for result in results),
        rates=rates,
        errors=errors,
        mean_error_count=errors / len(parsed) if parsed else None,
        command_failures=count_faults(
            [Fault("", failure.cause, failure_text(failure))] for failure in failures
        ),
        parse_failures=count_faults([parse_fault(result)] for result in results if not result.scores[PARSE]),
        schema_failures=count_faults(result.detail.errors for result in parsed),
        cases=[case_report(str(case.id), tries) for case, tries in zip(suite.cases, by_case, strict=True)],
    )


def failure_text(failure: CommandFailed) -> str:
    return f"{failure.cause}: {failure.last_stderr_line}" if failure.last_stderr_line else failure.cause


def case_report(case_id: str, attempts: list[Attempt]) -> CaseReport:
    reasons = [
        one.reason if isinstance(one, Result) else f"the command {failure_text(one)}" for one in attempts
    ]
    valid = sum(isinstance(one, Result) and one.passed for one in attempts)
    return CaseReport(case_id, valid, len(attempts), reasons)


def rate(by_case: list[list[Attempt]], metric: str, threshold: float | None) -> Rate:
    """The mean over attempts, in which a command that failed scores 0."""
    cases = [[one.scores[metric] if isinstance(one, Result) else 0 for one in case] for case in by_case]
    attempts = sum(map(len, cases))
    mean = fsum(value for case in cases for value in case) / attempts
    most = inf if metric == COVERAGE else attempts
    low = limits.lower(mean, min(effective_size(cases, mean, mean), most), 1)
    high = limits.upper(mean, min(effective_size(cases, mean, 1 - mean), most), 1)
    return Rate(mean, low, high, threshold, None if threshold is None else mean >= threshold - ROUNDING)


def effective_size(cases: list[list[float]], mean: float, p: float) -> float:
    """Attempts at one case are alike, so they count for less than as many cases would.

    `p` is the mean's distance from the end of the range whose limit is wanted.
    """
    attempts = sum(map(len, cases))
    squares = [(fsum(case) / len(case) - mean) ** 2 for case in cases]
    if len({len(case) for case in cases}) == 1:
        return sample_size.of_items(p, len(cases), fsum(squares))
    # With uneven attempts a case weighs by their number, as a cluster does by its items.
    weights = [len(case) / attempts for case in cases]
    spread = fsum(w * w * square / (1 - w) for w, square in zip(weights, squares, strict=True))
    return min(
        sample_size.of_items(p, attempts, fsum((value - mean) ** 2 for case in cases for value in case)),
        sample_size.of_clusters(p, len(cases), fsum(w * w for w in weights), spread),
    )


def parse_fault(result: Result) -> Fault:
    """Grouped by its cause, wherever in the output that was."""
    cause = POSITION.sub("", result.detail.errors[0].message)
    return Fault("", cause, cause)


def count_faults(faults_by_attempt: Iterable[list[Fault]]) -> list[FaultCount]:
    counts: Counter[tuple[str, str]] = Counter()
    messages: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for faults in faults_by_attempt:
        keys = [(INDEX.sub("/*", fault.path), fault.code) for fault in faults]
        counts.update(set(keys))
        for key, fault in zip(keys, faults, strict=True):
            messages[key][fault.message] += 1
    ranked = sorted(counts, key=lambda key: (-counts[key], key))
    return [FaultCount(counts[key], key[0], commonest_message(messages[key])) for key in ranked]


def commonest_message(messages: Counter[str]) -> str:
    return messages.most_common(1)[0][0] + ", or the like" * (len(messages) > 1)
