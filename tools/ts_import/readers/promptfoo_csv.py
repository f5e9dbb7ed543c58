"""promptfoo's results as CSV: a row for each test, and one or more columns for each prompt and provider."""

import re
from collections.abc import Iterator
from itertools import islice

import ts_tables
from ts_import import jsonfile
from ts_import.collector import Collector, Origin
from ts_import.keys import Keys
from ts_import.readers import promptfoo
from ts_import.readers.promptfoo_records import Grading, Named, Response, Result, Test
from ts_import.source_file import SourceFile, Unusable
from ts_tables.sheet import Sheet

HEADING = re.compile(r"(?:\[(.+?)\] )?(.*)", re.DOTALL)
MARKED = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \((-?[0-9.]+)((?:, .+?: -?[0-9.]+)*)\))?\s*(.*)", re.DOTALL)
"""Older versions put the verdict, the score and the named scores before the reply, in one cell."""
NAMED_SCORE = re.compile(r", (.+?): (-?[0-9.]+)")
REASON = re.compile(r"^(?:Pass|Fail) Reason: (.*)", re.DOTALL | re.MULTILINE)
BESIDE = ["Status", "Score", "Named Scores"]
"""Newer ones give each a column after the reply's."""


def is_export(file: SourceFile, keys: Keys) -> bool:
    """A user who names columns means the file to be read as a plain table."""
    if keys.outcomes or keys.scores:
        return False
    sheet = ts_tables.read(file.path, name=file.name, header=keys.header, part=keys.part)
    return isinstance(sheet, Sheet) and bool(reply_columns(sheet))


def reply_columns(sheet: Sheet) -> list[int]:
    top = [cells for _, cells in islice(sheet.cells(), 10)]
    return [
        at
        for at in range(len(sheet.columns))
        if sheet.columns[at + 1 : at + 4] == BESIDE
        or (top and all(MARKED.match("".join(cells[at : at + 1])) for cells in top))
    ]


def read(file: SourceFile, collector: Collector) -> None:
    sheet = ts_tables.read(file.path, name=file.name, header=collector.keys.header, part=collector.keys.part)
    assert isinstance(sheet, Sheet)

    def hand_in(origin: Origin) -> None:
        promptfoo.Grid(results(sheet), origin, collector).hand_in()
        origin.remarks.append("its scores are rounded, and it does not mark a failed judge; prefer the .json")

    collector.read(file, promptfoo.TOOL, hand_in)


def results(sheet: Sheet) -> Iterator[Result]:
    header, columns = sheet.columns, reply_columns(sheet)
    for test_idx, (line, cells) in enumerate(sheet.cells()):
        variables = dict(zip(header[: columns[0]], cells, strict=False))
        description = variables.pop("Description", "") or None
        for prompt_idx, at in enumerate(columns):
            end = (*columns, len(header))[prompt_idx + 1]
            try:
                result = result_in(
                    dict(zip(header[at + 1 : end], cells[at + 1 : end], strict=False)), cells[at]
                )
            except ValueError:
                raise Unusable(
                    f"the cells under {header[at][:60]!r} are not as promptfoo writes them", line
                ) from None
            provider, label = (HEADING.findall(header[at]) or [("", "")])[0]
            result.provider, result.prompt = Named(id=provider), Named(label=label)
            result.test_idx, result.prompt_idx = test_idx, prompt_idx
            result.test_case = Test(description=description, vars=dict(variables))
            yield result


def result_in(beside: dict[str, str], reply: str) -> Result:
    if "Status" in beside:
        status, score, reason = beside["Status"], beside["Score"], beside.get("Grader Reason")
        named = jsonfile.decode(
            beside["Named Scores"].encode() or b"{}", dict[str, float | None], "Named Scores"
        )
    elif marked := MARKED.match(reply or "[ERROR]"):
        status, score, listed, rest = marked.groups()
        named = {name: float(value) for name, value in NAMED_SCORE.findall(listed)}
        reply, reason = [*REASON.split(rest, maxsplit=1), ""][:2]
    else:
        raise ValueError
    if status not in ("PASS", "FAIL", "ERROR", ""):
        raise ValueError
    return Result(
        success=status == "PASS",
        score=float(score or status == "PASS"),
        named_scores=named,
        failure_reason=0 if status in ("PASS", "FAIL") else promptfoo.PROVIDER_ERROR,
        grading_result=Grading(reason=reason),
        response=Response(output=reply.strip()),
    )
