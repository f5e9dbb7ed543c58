"""Import files, and read the means back."""

import json
from collections import defaultdict
from statistics import fmean

from support.commands import ROOT, ts

LOGS = ROOT / "tests/importing/logs"


def imported(*argv, **options):
    return [json.loads(line) for line in ts("ts-import", *argv, **options).stdout.splitlines()]


def refusal(*argv, **options):
    done = ts("ts-import", *argv, status=2, **options)
    assert done.stdout == ""
    return done.stderr


def values(row):
    return row.get("outcome", {}) | row.get("score", {})


def column(rows, name, pack=None):
    found = [values(row)[name] for row in rows if name in values(row) and pack in (None, row["pack_id"])]
    assert found
    return found


def means(rows):
    """By pack and name: the mean of the items' means, and the number of items that have one."""
    found = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for name, value in values(row).items():
            if value is not None:
                found[row["pack_id"], name][row["item_id"]].append(value)
    return {key: (fmean(map(fmean, items.values())), len(items)) for key, items in found.items()}


def write_workbook(name, sheets):
    """A cell is a value, or a value and its number format."""
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(rows, 1):
            for at, given in enumerate(row, 1):
                cell = sheet.cell(number, at, given[0] if isinstance(given, tuple) else given)
                if isinstance(given, tuple):
                    cell.number_format = given[1]
    book.save(name)
