"""promptfoo's results as CSV: a row for each test, and one or more columns for each prompt and provider."""

import re
from collections.abc import Iterator
from itertools import islice

from ts_import import jsonfile
from ts_import.cells import BadCell, NumberColumn
from ts_import.collector import Collector, Origin
from ts_import.readers import promptfoo
from ts_import.readers.promptfoo_records import Grading, Named, Response, Test, TestResult
from ts_import.source_file import SourceFile, Unusable
from ts_tables.sheet import Sheet
from ts_tables.table import column_key

HEADING = re.compile(r"(?:\[(.+?)\] )?(.*)", re.DOTALL)
MARKED = re.compile(r"\[(PASS|FAIL|ERROR)\](?:\s\((-?[0-9.]+)((?:,\s.+?:\s-?[0-9.]+)*)\))?\s*(.*)", re.DOTALL)
"""Older versions put the verdict, the score and the named scores before the reply, in one cell."""
NAMED_SCORE = re.compile(r",\s(.+?):\s(-?[0-9.]+)")
REASON = re.compile(r"^(?:Pass|Fail) Reason: (.*)", re.DOTALL | re.MULTILINE)
BESIDE = ["status", "score", "namedscores", "graderreason", "comment"]
"""Newer ones give each a column after the reply's. The first three are always there."""


def reply_columns(sheet: Sheet) -> list[int]:
    top = [cells for _, cells in islice(sheet.cells(), 10)]
    names = list(map(column_key, sheet.columns))
    return [
        at
        for at in range(len(names))
        if names[at + 1 : at + 4] == BESIDE[:3]
        or {bool(MARKED.match(cell)) for cells in top for cell in cells[at : at + 1] if cell} == {True}
    ]


def read(sheet: Sheet, file: SourceFile, collector: Collector) -> None:
    def hand_in(origin: Origin) -> None:
        promptfoo.Grid(results(sheet), origin, collector).hand_in()
        origin.remarks.append("its scores are rounded, and it does not mark a failed judge; prefer the .json")

    collector.read(file, promptfoo.TOOL, hand_in)


def results(sheet: Sheet) -> Iterator[TestResult]:
    header, columns = sheet.columns, reply_columns(sheet)
    names = list(map(column_key, header))
    # promptfoo puts the tests' variables first, but a spreadsheet's user may have moved them.
    of_test = [at for at in range(columns[0]) if names[at]] or [
        at for at, name in enumerate(names) if at not in columns and name not in ("", *BESIDE)
    ]
    for test_idx, (line, cells) in enumerate(sheet.cells()):
        variables = {header[at]: cells[at] for at in of_test if names[at] != "description"}
        description = next((cells[at] for at in of_test if names[at] == "description"), "") or None
        for prompt_idx, at in enumerate(columns):
            end = (*columns, len(header))[prompt_idx + 1]
            beside = dict(zip(names[at + 1 : end], cells[at + 1 : end], strict=False))
            if beside.get("score") and not beside.get("status"):
                continue  # a total or a unit, which someone has added
            try:
                result = result_in(beside, cells[at])
            except (ValueError, BadCell):
                raise Unusable(
                    f"the cells under {header[at][:60]!r} are not as promptfoo writes them", line
                ) from None
            provider, label = HEADING.findall(header[at])[0]
            result.provider, result.prompt = Named(id=provider), Named(label=label)
            result.test_idx, result.prompt_idx = test_idx, prompt_idx
            result.test_case = Test(description=description, vars=dict(variables))
            yield result


def result_in(beside: dict[str, str], reply: str) -> TestResult:
    if "status" in beside:
        status, score, reason = beside["status"].upper(), beside["score"], beside.get("graderreason")
        named = jsonfile.decode(
            beside["namedscores"].encode() or b"{}", dict[str, float | None], "Named Scores"
        )
    elif marked := MARKED.match(reply or "[ERROR]"):
        status, score, listed, rest = marked.groups()
        named = {name: float(value) for name, value in NAMED_SCORE.findall(listed or "")}
        reply, reason = [*REASON.split(rest, maxsplit=1), ""][:2]
    else:
        raise ValueError
    if status not in ("PASS", "FAIL", "ERROR", ""):
        raise ValueError
    return TestResult(
        success=status == "PASS",
        score=NumberColumn(lambda _: None).read([score])[0] if score else float(status == "PASS"),
        named_scores=named,
        failure_reason=0 if status in ("PASS", "FAIL") else promptfoo.PROVIDER_ERROR,
        grading_result=Grading(reason=reason),
        response=Response(output=reply.strip()),
    )
