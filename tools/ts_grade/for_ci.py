"""The grades for a pull request: in Markdown, or as JUnit XML."""

from collections.abc import Iterator

from ts_core import table
from ts_format import junit
from ts_format.records.card import Card, Rule
from ts_format.records.scorecard import Grade, Scorecard
from ts_grade import display
from ts_grading import grade_results, grade_wording, grading

MARKS = {"passed": "✅", "failure": "❌", "skipped": "❔"}


def in_markdown(scorecard: Scorecard, card: Card, required: str | None, late_options: bool) -> str:
    cases = list(_cases(scorecard, card, required))
    title, rows, notes = display.parts(scorecard, late_options)
    marked = [(MARKS[case.ending], *row) for case, row in zip(cases, rows, strict=True)]
    short = [case.name for case in cases if case.ending == "failure"]
    gate = f"not shown to reach {required}: {', '.join(short)}" if short else f"all reach {required}"
    needs = [
        f"{grade.id}: {said}"
        for grade in scorecard.indicators
        if grade.id in short and (said := _needs(grade, card, required))
    ]
    blocks = [
        f"{MARKS['failure' if short else 'passed']} **{table.markdown_text(gate)}**" if required else "",
        table.markdown_text(title),
        table.markdown(("", *display.HEADER), marked, display.NUMBERS),
        "\n".join(f"- {table.markdown_text(each)}" for each in [*needs, *notes]),
    ]
    return "\n\n".join(filter(None, blocks))


def in_junit(scorecard: Scorecard, card: Card, required: str | None, late_options: bool) -> str:
    title, _, notes = display.parts(scorecard, late_options)
    cases = list(_cases(scorecard, card, required))
    return junit.render("ts-grade", [junit.Suite(scorecard.score_card_name, cases, [title, *notes])])


def _cases(scorecard: Scorecard, card: Card, required: str | None) -> Iterator[junit.Case]:
    """A required level decides, as it does the exit status. Without one, what is left open is skipped."""
    for grade in scorecard.indicators:
        result = grade_results.result(grade, card.levels, _rules(grade, card))
        if required and grade.assessable:
            result = "failed" if grading.falls_short(grade, card.levels, required) else "met"
        value, interval, *_ = grade_wording.figure(grade)
        said = [
            grade_wording.verdict(grade) + f" at {value} ({interval})" * bool(grade.measured),
            None if result == "met" else _needs(grade, card, required),
            *grade_wording.remarks(grade),
        ]
        yield junit.Case(
            grade.id,
            "passed" if result == "met" else "failure" if result == "failed" else "skipped",
            "; ".join(filter(None, said)),
        )


def _needs(grade: Grade, card: Card, required: str | None) -> str | None:
    rules = _rules(grade, card)
    own = [rule for rule in rules if rule.level == required]
    return grade_results.shortfall(grade, card.levels, own or rules)


def _rules(grade: Grade, card: Card) -> list[Rule]:
    return next(each.assessment for each in card.indicators if each.id == grade.id)
