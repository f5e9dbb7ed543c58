"""The first screen: all that someone who reads no further must know."""

from collections.abc import Iterator, Sequence

from ts_figures import wording
from ts_format.records.scorecard import Grade
from ts_grading import grade_results, grade_wording
from ts_report import figures, grades, systems, trust
from ts_report.evidence import Evidence
from ts_report.markup import Content, label, sentence, some, tag

NAMED = 2
NAMED_IN_ALL = 3
"""More grades are only listed, so that a phone has room for the doubt and the evidence too."""


def first_screen(evidence: Evidence, contests: Sequence[systems.Contest]) -> Content:
    by_result: dict[str, list[Grade]] = {result: [] for result in grades.RESULTS}
    for grade in evidence.grades:
        by_result[grade_results.result(grade, *evidence.ladder(grade))].append(grade)
    tone, headline = _headline(evidence, by_result)
    lines = (
        tag(f"div.{kind}", tag("dt", tag("a", name, href=f"#{target}")), tag("dd", said))
        for kind, name, target, said in _lines(evidence, by_result, contests)
    )
    return tag(f"section.summary.{tone}", tag("h2", headline), tag("dl", lines), id="summary")


def _headline(evidence: Evidence, by_result: dict[str, list[Grade]]) -> tuple[str, str]:
    total = len(evidence.grades)
    failed, unsettled, ungraded = (len(by_result[each]) for each in ("failed", "unsettled", "ungraded"))

    def share(number: int, one: str, several: str) -> str:
        return (
            f"the grade {one}"
            if total == 1
            else f"{number:,} of {total:,} grades {one if number == 1 else several}"
        )

    said = [
        *[share(failed, "failed", "failed")] * bool(failed),
        *[share(unsettled, "is unsettled", "are unsettled")] * bool(unsettled and not failed),
        *[share(ungraded, "could not be given", "could not be given")]
        * bool(ungraded and not failed + unsettled),
        *["the evidence is in doubt"] * (evidence.findings.verdict == "doubted"),
    ]
    if said:
        return "failed" if failed else "unsettled", sentence(", and ".join(said))[:-1]
    if not total:
        return "ungraded", "Measured, but not graded"
    levels, _ = evidence.ladder(evidence.grades[0])
    reached = sorted({levels.index(grade.level) for grade in evidence.grades if grade.level})
    subject = (
        "The grade is" if total == 1 else "Both grades are" if total == 2 else f"All {total:,} grades are"
    )
    return "met", f"{subject} {label(levels[reached[-1]], 40)}" + " or better" * (len(reached) > 1)


def _lines(
    evidence: Evidence, by_result: dict[str, list[Grade]], contests: Sequence[systems.Contest]
) -> Iterator[tuple[str, str, str, Content]]:
    room = NAMED_IN_ALL
    for result in ("failed", "unsettled"):
        if found := by_result[result]:
            count = 1 if len(found) > NAMED else min(len(found), room)
            room -= count
            rest = [grades.title(each, 40) for each in found[count:]]
            named = [tag("p", _briefly(evidence, grade)) for grade in found[:count]]
            yield (
                result,
                grades.RESULTS[result],
                "grades",
                [named, tag("p", f"Also {some(rest, 2)}.") if rest else None],
            )
    if found := by_result["ungraded"]:
        yield "ungraded", "Not graded", "grades", f"{some([grades.title(each, 50) for each in found])}."
    if doubts := evidence.doubts:
        first = next((each for each in doubts if not each.allowed), doubts[0])
        more = f" And {wording.count(len(doubts) - 1, 'more doubt')}." * (len(doubts) > 1)
        yield "unsettled", "Doubt" + ", accepted" * first.allowed, "trust", label(first.message, 180) + more
    yield "evidence", "Evidence", "trust", trust.briefly(evidence)
    if (scorecard := evidence.run.scorecard) and scorecard.stopped:
        yield (
            "plain",
            "Stopped early",
            "grades",
            sentence(f"the run {grade_wording.stopped(scorecard)}, once every grade was settled"),
        )
    if ranked := [systems.winner(each.ranking) for each in contests if each.ranking]:
        yield (
            "plain",
            "Best system",
            "systems",
            [
                ranked[0],
                f" Other data has {wording.count(len(ranked) - 1, 'more ranking')}." * (len(ranked) > 1),
            ],
        )
    elif not evidence.grades and (said := figures.briefly(evidence)):
        yield "plain", "Measured", "figures", said
    if warnings := trust.warnings(evidence):
        yield "plain", "Note", "trust", [tag("p", each) for each in warnings]
    if (met := by_result["met"]) and len(met) < len(evidence.grades):
        yield "met", "Met", "grades", some([f"{grades.title(each, 50)} ({each.level})" for each in met]) + "."


def _briefly(evidence: Evidence, grade: Grade) -> Content:
    value, interval, *_ = grade_wording.figure(grade)
    rule = grade_results.missed(grade, *evidence.ladder(grade)) if grade.measured else None
    if grade.value is None or not rule:
        said = (grade.reason or grade_wording.verdict(grade)).partition(";")[0]
    else:
        threshold = f"the {rule.level} threshold of {grade_results.threshold(grade, rule.threshold)}"
        could_be = f", but could be {interval}" * (grade.low is not None or grade.high is not None)
        said = (
            f"{value}{could_be}. That leaves {threshold} open"
            if grade.between
            else f"{value}. It missed {threshold}"
        )
    return [tag("strong", grades.title(grade, 60)), f": {label(said, 130)}."]
