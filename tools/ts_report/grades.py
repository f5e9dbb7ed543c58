"""The grades: first in words, then each figure against its thresholds."""

from collections.abc import Iterator

from ts_figures import grade_wording, wording
from ts_format.records.card import Rule
from ts_format.records.scorecard import Grade, Measured, Scorecard
from ts_report import plots
from ts_report.evidence import Evidence
from ts_report.markup import Content, note, table, tag

CONDITIONS = {
    "greater_equal": "value at least {}",
    "greater_than": "value above {}",
    "less_equal": "value at most {}",
    "less_than": "value below {}",
    "equal_to": "value exactly {}",
    "threshold_crossed_by_interval": "interval includes {}",
    "greater_equal_ci_lower": "whole interval at least {}",
    "less_equal_ci_upper": "whole interval at most {}",
}
SUBJECTS = {
    "estimate": "{}",
    "worst_stratum": "{} in the worst stratum",
    "gap": "gap in {}",
    "ratio": "ratio of {}",
    "calibration": "calibration error of {}",
    "replicate_variance": "spread of {} between replicates",
    "paired_difference": "change in {}",
}
MAX_PLOTS = 200


def in_words(evidence: Evidence) -> Content:
    if not (scorecard := evidence.scorecard):
        return tag("p", "These figures have not been graded against a score card.")
    rows = [[grade.name or grade.id, badge(grade), explained(grade)] for grade in scorecard.indicators]
    prior = scorecard.prior_sha256
    return [
        tag("p", headline(scorecard)),
        table(["Indicator", "Grade", "Why"], rows),
        note(f"Score card {scorecard.score_card_name}. Levels, best first: {', '.join(scorecard.levels)}."),
        prior and note("The prior run is the bundle ", tag("code", prior)),
    ]


def headline(scorecard: Scorecard) -> str:
    grades = scorecard.indicators
    reached = [(sum(grade.level == level for grade in grades), level) for level in scorecard.levels]
    unsettled = [
        (sum(grade.verdict == verdict for grade in grades), verdict)
        for verdict in ("indeterminate", "ungraded")
    ]
    tally = ", ".join(f"{number:,} {word}" for number, word in reached + unsettled if number)
    meaning = (
        " Indeterminate means that the evidence cannot tell the levels apart." if unsettled[0][0] else ""
    )
    return f"{wording.count(len(grades), 'indicator')}: {tally}.{meaning}"


def badge(grade: Grade) -> Content:
    return tag(f"span.badge.{grade.verdict}", grade_wording.verdict(grade).removeprefix("indeterminate: "))


def explained(grade: Grade) -> Content:
    remarks = grade_wording.remarks(grade)
    if grade.verdict == "graded" and grade.rule and not grade.ceiling:
        remarks.insert(0, f"meets the {grade.rule.level} rule: {demand(grade, grade.rule)}")
    if not grade.assessable:
        remarks.append("this tier of access cannot show it")
    return [
        measurement(grade),
        tag("small", " ".join(f"{words[0].upper()}{words[1:]}." for words in remarks)),
    ]


def measurement(grade: Grade) -> Content:
    if not grade.measured:
        return None
    value, interval, items, missing = grade_wording.figure(grade)
    facts = [] if items == wording.UNKNOWN else [f"on {items} items"]
    if missing != "0":
        facts.append(f"with {missing} missing")
    limits = "no interval" if grade.low is None and grade.high is None else interval
    return [tag("strong", value), f" ({limits}) ", " ".join(facts)]


def demand(grade: Grade, rule: Rule) -> str:
    percent = bool(grade.measured) and grade_wording.kind(grade) == "rate"
    return CONDITIONS[rule.condition].format(plots.exactly(rule.threshold, percent=percent))


def plotted(evidence: Evidence) -> Content:
    if not (evidence.scorecard and evidence.card):
        return None
    rules = {each.id: each.assessment for each in evidence.card.indicators}
    grades = [grade for grade in evidence.scorecard.indicators if grade.value is not None]
    if not grades:
        return None
    return [
        note("The dot is the measured value, the bar its 95% interval, and each dashed line a threshold."),
        [indicator(grade, rules.get(grade.id, [])) for grade in grades[:MAX_PLOTS]],
        note(f"Only the first {MAX_PLOTS} are drawn.") if len(grades) > MAX_PLOTS else None,
    ]


def indicator(grade: Grade, rules: list[Rule]) -> Content:
    percent = grade_wording.kind(grade) == "rate"
    lines: dict[float, str] = {}
    for rule in rules:
        # A rule such as "at least 0" catches all the rest, and would only stretch the axis.
        if not (percent and rule is rules[-1] and rule.threshold in (0, 1) and len(rules) > 1):
            lines.setdefault(rule.threshold, f"{rule.level} {plots.exactly(rule.threshold, percent=percent)}")
    thresholds = [(label, value) for value, label in lines.items()]
    plot = plots.against_thresholds((grade.value, grade.low, grade.high), thresholds, percent=percent)
    return tag(
        "div.indicator",
        tag("h3", grade.name or grade.id, " ", badge(grade)),
        note("; ".join(subjects(grade)), ": ", measurement(grade)),
        tag(
            "div.pair",
            tag("div", plot),
            table(["Level", "Needs"], ([r.level, demand(grade, r)] for r in rules)),
        ),
    )


def subjects(grade: Grade) -> Iterator[str]:
    if grade.expression:
        yield grade.expression
    for measured in grade.measured:
        yield f"{measured.variable} is {subject(measured)}" if measured.variable else subject(measured)


def subject(measured: Measured) -> str:
    reference = measured.ref
    words = f"{SUBJECTS[reference.source].format(reference.name)} of {measured.pack_id}"
    if measured.stratum:
        words += f" ({wording.cell(measured.stratum)})"
    if reference.versus:
        words += f" versus ({wording.cell(reference.versus)})"
    if reference.source == "paired_difference":
        words += f" from {reference.against or 'the prior run'}"
    return words + " in the prior run" * (reference.bundle == "prior")
