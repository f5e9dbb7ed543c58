"""A label's classes, its rows as numbers, and its confusion table."""

from collections.abc import Sequence

import numpy as np

from ts_format.records.estimates import ClassAnswers
from ts_format.row_rules import MAX_CLASSES, Spellings
from ts_rows.columns import ABSENT, Columns
from ts_rows.groups import Mask
from ts_rows.weighted import Values


def classes(columns: Columns, name: str, meant: bool) -> list[str]:
    """The targets that occur. Two spellings of one would split a class unseen, unless they are `meant`."""
    first: dict[str, int] = {}
    for code, labels in enumerate(columns.labels):
        if name in labels:
            first.setdefault(labels[name].target, code)
    if len(first) > MAX_CLASSES:
        message = f"the label {name!r} has {len(first):,} classes, over the limit of {MAX_CLASSES:,}"
        columns.refuse("too_many_classes", message, _first_with(columns, [*first.values()][MAX_CLASSES]))
    spellings = Spellings()
    for target, code in () if meant else first.items():
        if clash := spellings.clash(target, "an earlier line"):
            columns.refuse("lookalike_classes", f"the targets {clash}", _first_with(columns, code))
    return sorted(first)


def _first_with(columns: Columns, code: int) -> Mask:
    first: Mask = np.arange(len(columns.label)) == (columns.label == code).argmax()
    return first


def values(columns: Columns, name: str, names: Sequence[str]) -> Values:
    """The classes are numbered as in `names`. The next number is an answer that is no class."""
    number = {each: index for index, each in enumerate(names)}
    labels = [each.get(name) for each in columns.labels]
    targets = [number[label.target] if label else ABSENT for label in labels]
    answers = [
        np.nan if not label or label.answer is None else number.get(label.answer, len(number))
        for label in labels
    ]
    target = np.array(targets, float)[columns.label]
    target[columns.blank & (target == ABSENT)] = np.nan
    return Values(target, np.array(answers, float)[columns.label])


def confusion(rows: Values, names: Sequence[str]) -> list[ClassAnswers]:
    known, width = np.isfinite(rows.given), len(names) + 2
    keys = rows.given[known] * width + np.fmin(rows.value[known], width - 1)
    table = np.bincount(keys.astype(np.intp), minlength=len(names) * width).reshape(-1, width)
    return [
        ClassAnswers(
            target=target,
            answers={names[answer]: int(counts[answer]) for answer in np.flatnonzero(counts[:-2]).tolist()},
            other=int(counts[-2]),
            missing=int(counts[-1]),
        )
        for target, counts in zip(names, table, strict=True)
    ]
