"""The sheet that people fill in. Whatever a model wrote stays text in it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_core.table import spreadsheet_text
from ts_format import rundir
from ts_label import texts
from ts_label.tasks import KEY, Counts, Task, Work
from ts_label.texts import Texts

CELL_CHARACTERS = 16_000
"""Excel holds 32,767 units of UTF-16 in a cell, and a character may take two."""
NOT_ASKED = "n/a"
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
Columns = dict[str, list[str]]


def write(work: Work, target: Path) -> Counts:
    rundir.refuse_inside_bundle(target)
    if target.resolve().is_relative_to(work.run.path.resolve()):
        raise Refusal(Problem("inside_run", "would be sealed with the run; write it elsewhere", str(target)))
    unlabelled = [task for task in work.tasks if None in task.values.values()]
    read = zip(unlabelled, texts.of(work.run, [task.row for task in unlabelled]), strict=True)
    if not (left := [(task, said) for task, said in read if said]):
        message = "every drawn item that has a reply is labelled"
        raise Refusal(Problem("nothing_to_label", message, str(work.run.path)))
    columns = dict(_columns(work.humans, left))
    try:
        with files.writing(target, replace=False) as file:
            if target.suffix.lower() == ".csv":
                _write_csv(columns, file)
            else:
                _write_workbook(columns, work.humans, file)
    except FileExistsError:
        message = "exists, and may hold somebody's labels; choose another name"
        raise Refusal(Problem("would_overwrite", message, str(target))) from None
    return work.counts(sum(value is None for task, _ in left for value in task.values.values()), taken=False)


def _columns(humans: list[str], left: list[tuple[Task, Texts]]) -> Iterator[tuple[str, list[str]]]:
    """Nothing here names the system, or depends on the judge."""
    tasks, said = zip(*left, strict=True)
    yield KEY, [task.key for task in tasks]
    shown = {"item_id": [task.row.item_id for task in tasks], "question": [each.question for each in said]}
    for human in humans:
        if any(rubrics := [each.rubrics.get(human, "") for each in said]):
            shown["rubric" if len(humans) == 1 else f"rubric for {human}"] = rubrics
    shown["reply"] = [each.reply for each in said]
    for name, column in shown.items():
        column = [UNWRITABLE.sub("\ufffd", re.sub("\r\n?", "\n", text)) for text in column]
        for part, start in enumerate(range(0, max(map(len, column)) or 1, CELL_CHARACTERS), 1):
            cut = [text[start : start + CELL_CHARACTERS] for text in column]
            yield f"{name}, part {part}" if start else name, cut
    for human in humans:
        yield human, ["" if task.values.get(human, True) is None else NOT_ASKED for task in tasks]


def _rows(columns: Columns) -> list[list[str]]:
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _write_csv(columns: Columns, file: BinaryIO) -> None:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(spreadsheet_text, row) for row in _rows(columns))
    # Without the mark, Excel takes the file to be in the computer's old encoding.
    file.write(text.getvalue().encode("utf-8-sig"))


def _write_workbook(columns: Columns, humans: list[str], file: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font, NamedStyle
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "labels", "A2"
    wrapped = Alignment(wrap_text=True, vertical="top")
    book.add_named_style(NamedStyle("text", Font(name="Calibri", size=11), alignment=wrapped))
    for number, row in enumerate(_rows(columns), 1):
        for place, text in enumerate(row, 1):
            if text:
                cell = sheet.cell(number, place)
                # A workbook spells characters as _x0041_, so text of that form needs its _ spelled so.
                cell.value = re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text)
                cell.style, cell.data_type, cell.quotePrefix = "text", "s", True
    choices = DataValidation(type="list", formula1='"pass,fail"', allow_blank=True)
    sheet.add_data_validation(choices)
    for place, (name, column) in enumerate(columns.items(), 1):
        letter = get_column_letter(place)
        sheet[f"{letter}1"].font = Font(bold=True)
        sheet.column_dimensions[letter].width = min(max(map(len, [name, *column])) + 4, 60)
        if name in humans:
            choices.add(f"{letter}2:{letter}{len(column) + 1}")
    book.save(file)
