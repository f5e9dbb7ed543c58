"""promptfoo's results as CSV: a row for each test, and one or more columns for each prompt and provider."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from ts_import import jsonfile
from ts_import.cells import BadCell, NumberColumn
from ts_import.collector import Collector, Origin
from ts_import.readers import promptfoo
from ts_import.readers.promptfoo_records import Grading, Named, Number, Response, Test, TestResult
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

System = dict[str, int]
"""The places of one prompt and provider's columns: its "reply", and those of `BESIDE` that it has."""


def names_provider(heading: str) -> bool:
    return bool(HEADING.findall(heading)[0][0])


def is_header(cells: list[str]) -> bool:
    named = any(names_provider(cell) or column_key(cell) == "namedscores" for cell in cells)
    return named and not any(map(MARKED.match, cells))


def systems_in(sheet: Sheet) -> list[System]:
    """There are none unless promptfoo wrote the sheet."""
    names = list(map(column_key, sheet.columns))
    if {*BESIDE[:3]} <= {*names}:
        return with_columns_beside(sheet, names)
    top = [cells for _, cells in islice(sheet.cells(), 10)]
    systems = []
    for at, heading in enumerate(sheet.columns):
        marked = {bool(MARKED.match(cell)) for cells in top for cell in cells[at : at + 1] if cell}
        if True in marked and (False not in marked or names_provider(heading)):
            systems.append({"reply": at})
    return systems


def with_columns_beside(sheet: Sheet, names: list[str]) -> list[System]:
    """Every system has the same headings, so with several only their order says whose a column is."""
    places = list(range(len(names)))
    replies = [at for at in places if names_provider(sheet.columns[at])]
    if len(replies) == 1 and all(names.count(name) == 1 for name in BESIDE[:3]):
        return [{names[at]: at for at in places if names[at] in BESIDE} | {"reply": replies[0]}]
    for order in (places, places[::-1]):
        in_order = [names[at] for at in order]
        starts = [at for at in places if in_order[at + 1 : at + 4] == BESIDE[:3]]
        misplaced = replies and not all(order[start] in replies for start in starts)
        if len(starts) == names.count("namedscores") and not misplaced:
            return [
                {names[at]: at for at in order[start + 1 : end] if names[at] in BESIDE}
                | {"reply": order[start]}
                for start, end in pairwise([*starts, len(names)])
            ]
    raise Unusable(
        "it does not show which reply each Status, Score and Named Scores belongs to; "
        "put them after it, in that order, as promptfoo does",
        sheet.header_line,
    )


def read(sheet: Sheet, systems: list[System], file: SourceFile, collector: Collector) -> None:
    def hand_in(origin: Origin) -> None:
        promptfoo.Grid(results(sheet, systems), origin, collector).hand_in()
        origin.remarks.append("its scores are rounded, and it does not mark a failed judge; prefer the .json")

    collector.read(file, promptfoo.TOOL, hand_in)


def results(sheet: Sheet, systems: list[System]) -> Iterator[TestResult]:
    header = sheet.columns
    names = list(map(column_key, header))
    taken = {at for system in systems for at in system.values()}
    free = [
        at for at, name in enumerate(names) if name and at not in taken and not name.startswith("metric:")
    ]
    described = [at for at in free if names[at] == "description"]
    free = [at for at in free if at not in described]
    # promptfoo puts the tests' variables first, but a spreadsheet's user may have moved them.
    of_test = [at for at in free if at < min(taken)] or free
    for test_idx, (line, cells) in enumerate(sheet.cells()):
        variables = {header[at]: cells[at] for at in of_test}
        description = next((cells[at] for at in described), "") or None
        for prompt_idx, system in enumerate(systems):
            own, heading = {name: cells[at] for name, at in system.items()}, header[system["reply"]]
            if own.get("score") and not own["status"]:
                continue  # a total or a unit, which someone has added
            try:
                result = result_in(own)
            except (ValueError, BadCell) as fault:
                message = f"the cells under {heading[:60]!r} are not as promptfoo writes them: {fault}"
                raise Unusable(message, line) from None
            provider, label = HEADING.findall(heading)[0]
            result.provider, result.prompt = Named(id=provider), Named(label=label)
            result.test_idx, result.prompt_idx = test_idx, prompt_idx
            result.test_case = Test(description=description, vars=dict(variables))
            yield result


def result_in(cells: dict[str, str]) -> TestResult:
    reply = cells["reply"]
    if "status" in cells:
        status, score, reason = cells["status"].upper(), cells["score"], cells.get("graderreason")
        named = jsonfile.decode(cells["namedscores"].encode() or b"{}", dict[str, Number], "Named Scores")
    elif marked := MARKED.match(reply or "[ERROR]"):
        status, score, listed, rest = marked.groups()
        named = {name: float(value) for name, value in NAMED_SCORE.findall(listed or "")}
        reply, reason = [*REASON.split(rest, maxsplit=1), ""][:2]
    else:
        raise ValueError(f"{reply[:60]!r} does not begin with [PASS], [FAIL] or [ERROR]")
    if status not in ("PASS", "FAIL", "ERROR", ""):
        raise ValueError(f"the status {status[:60]!r} is not PASS, FAIL or ERROR")
    return TestResult(
        success=status == "PASS",
        score=NumberColumn(lambda _: None).read([score])[0] if score else float(status == "PASS"),
        named_scores=named,
        failure_reason=0 if status in ("PASS", "FAIL") else promptfoo.PROVIDER_ERROR,
        grading_result=Grading(reason=reason),
        response=Response(output=reply.strip()),
    )
