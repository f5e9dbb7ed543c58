"""Each grade: its figure against the thresholds, and why it is what it is."""

from collections.abc import Iterator

from ts_figures import wording
from ts_format.records.card import Rule
from ts_format.records.looks import Looks
from ts_format.records.scorecard import Grade, Measured
from ts_grading import grade_results, grade_wording
from ts_report import plots
from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, folded, label, note, sentence, table, tag

RESULTS = {"failed": "Failed", "unsettled": "Unsettled", "ungraded": "Not graded", "met": "Met"}
SUBJECTS = {
    "estimate": "{}",
    "worst_stratum": "{} in the weakest group",
    "calibration": "calibration error of {}",
    "replicate_variance": "spread of {} between replicates",
    "paired_difference": "change in {}",
    "gap": "gap in {}",
    "ratio": "ratio of {}",
}
HOW_TO_READ = (
    "The dot is what was measured. Other items of the same kind would give a somewhat different figure, so "
    "the bar shows the 95% interval: the range in which the true figure very likely lies. A grade is "
    "unsettled when the evidence leaves more than one level open."
)
MAX_GRADES = 300


def title(grade: Grade, limit: int = 200) -> str:
    return label(grade.name or grade.id, limit)


def section(evidence: Evidence) -> Content:
    if not (scorecard := evidence.run.scorecard):
        return None
    order = list(RESULTS)
    results = [(grade_results.result(grade, *evidence.ladder(grade)), grade) for grade in evidence.grades]
    results.sort(key=lambda each: order.index(each[0]))
    fixed = (
        "were part of the plan" if evidence.findings.preregistered else "were not fixed before the results"
    )
    prior = scorecard.prior_sha256
    return [
        note(HOW_TO_READ),
        [_card(evidence, grade, result) for result, grade in results[:MAX_GRADES]],
        cut_short(len(results), MAX_GRADES, "grades", "scorecard.json has"),
        note(
            f"Score card {scorecard.score_card_name}. Its levels, best first: "
            f"{', '.join(scorecard.levels)}. ",
            f"Its thresholds {fixed}.",
            prior and [" The prior run is the bundle ", tag("code", prior)],
        ),
    ]


def _card(evidence: Evidence, grade: Grade, result: str) -> Content:
    levels, rules = evidence.ladder(grade)
    level = grade_wording.verdict(grade).removeprefix("indeterminate: ")
    says_no_more = grade.verdict == "ungraded" or level.lower() in ("fail", "failed")
    badge = level if result == "met" else RESULTS[result] + f": {level}" * (not says_no_more)
    if result == "met" and evidence.findings.verdict == "doubted":
        result, badge = "unsettled", f"{level}, in doubt"
    audited = next(each for each in evidence.findings.grades if each.id == grade.id)
    at_worst, levels_differ = audited.at_worst, len({each.level for each in evidence.findings.grades}) > 1
    remarks = grade_wording.remarks(grade) + ["this tier of access cannot show it"] * (not grade.assessable)
    if result == "failed" and (needs := grade_results.shortfall(grade, levels, rules)):
        remarks.insert(0, f"missed: {needs}")
    thresholds = _thresholds(grade, levels, rules)
    return tag(
        f"article.grade.{result}",
        tag("header", tag("h3", title(grade)), tag("span.badge", label(badge))),
        at_worst and tag("p.warning", f"If the doubts are well founded, this grade is {at_worst}."),
        _measurement(grade, rules, thresholds) if grade.measured else None,
        remarks and tag("p.why", " ".join(map(sentence, remarks))),
        _weakest(grade),
        note(f"Its level of evidence is “{audited.level}”.") if levels_differ else None,
        _looks(evidence.run.looks, grade, thresholds) if evidence.run.looks and grade.measured else None,
    )


def _thresholds(grade: Grade, levels: list[str], rules: list[Rule]) -> list[tuple[str, float]]:
    """Without the rule that catches all the rest, which would only stretch the axis."""
    lines: dict[float, str] = {}
    for rule in rules:
        if (
            rule.level != levels[-1]
            or len(rules) == 1
            or (grade.measured and grade_results.is_a_bar(grade, rule, rules))
        ):
            lines.setdefault(rule.threshold, f"{rule.level} {grade_results.threshold(grade, rule.threshold)}")
    return [(name, value) for value, name in lines.items()]


def _measurement(grade: Grade, rules: list[Rule], thresholds: list[tuple[str, float]]) -> Content:
    value, interval, items, missing = grade_wording.figure(grade)
    figure = grade.value, grade.low, grade.high
    said = ["no interval" if grade.low is None and grade.high is None else interval]
    said += (
        [f"on {'/'.join(f'{int(n):,}' for n in items.split('/'))} items"] if items != wording.UNKNOWN else []
    )
    said += [f"{int(missing):,} missing"] * (missing != "0")
    axis = plots.axis_around(
        [*figure, *(at for _, at in thresholds)], percent=grade_wording.kind(grade) == "rate"
    )
    needs = (
        [
            tag("span.held" if rule == grade.rule and not grade.between else "span", rule.level),
            _needs(grade, rule),
        ]
        for rule in rules
    )
    return tag(
        "div.pair",
        tag(
            "div",
            tag(
                "p.figure",
                tag("strong", "No value" if grade.value is None else value),
                " ",
                ", ".join(said) * (grade.value is not None),
            ),
            None if grade.value is None else plots.against_thresholds(figure, thresholds, axis),
        ),
        tag("div.compact", table(["Level", "Needs"], needs), note("Measures ", "; ".join(_subjects(grade)))),
    )


def _needs(grade: Grade, rule: Rule) -> str:
    bottom = -1 if grade.measured[0].ref.source in ("paired_difference", "gap") else 0
    takes_all = {"greater_equal": rule.threshold <= bottom, "less_equal": rule.threshold >= 1}
    is_rest = grade_wording.kind(grade) == "rate" and takes_all.get(rule.condition)
    return "anything else" if is_rest else grade_results.demand(grade, rule)


def _weakest(grade: Grade) -> Content:
    if not any(each.ref.source == "worst_stratum" and each.n for each in grade.measured):
        return None
    return note(
        "This interval can be wider than the weakest group's own. Some group always comes last, partly by "
        "bad luck, so it allows for any of them being the truly weakest."
    )


def _looks(looks: Looks, grade: Grade, thresholds: list[tuple[str, float]]) -> Content:
    found = [(look, each) for look in looks.looks for each in look.grades if each.id == grade.id]
    kind, marks = grade_wording.kind(grade), [at for _, at in thresholds]
    ends = [end for _, each in found for end in (each.value, each.low, each.high)]
    axis = plots.axis_around([*ends, *marks], percent=kind == "rate", steps=4)
    rows = [
        [
            f"Look {number}",
            f"{look.items.get(grade.measured[0].pack_id, 0):,}",
            *wording.with_interval(kind, each.value, each.low, each.high),
            " to ".join(end or "no level" for end in each.between or [each.level]),
            plots.strip(
                axis, (each.value, each.low, each.high), marks, tone="met" if each.settled else "unsettled"
            ),
        ]
        for number, (look, each) in enumerate(found, 1)
    ]
    header = ["When", "Items", "Value", "95% interval", "Grade", ""]
    return folded(
        f"As the run went: {wording.count(len(found), 'look')} of at most {len(looks.shares)}",
        table(header, rows, header[1:4], plots.scale(axis)),
        note(
            "The plan fixed these looks. Their intervals are widened, so that looking often brings no luck."
        ),
        is_open=True,
    )


def _subjects(grade: Grade) -> Iterator[str]:
    if grade.expression:
        yield grade.expression
    for measured in grade.measured:
        yield f"{measured.variable} is {_subject(measured)}" if measured.variable else _subject(measured)


def _subject(measured: Measured) -> str:
    reference = measured.ref
    words = f"{SUBJECTS[reference.source].format(f'“{reference.name}”')} of {measured.pack_id}"
    if measured.stratum:
        words += f" ({wording.cell(measured.stratum)})"
    if reference.versus:
        words += f" versus ({wording.cell(reference.versus)})"
    if reference.source == "paired_difference":
        words += f" from {reference.against or 'the prior run'}"
    return words + " in the prior run" * (reference.bundle == "prior")
