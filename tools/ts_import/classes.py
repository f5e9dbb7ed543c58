"""Labels from a column of true classes and a column of answers."""

import re
from collections.abc import Collection
from functools import lru_cache
from unicodedata import normalize

import ts_tables
from ts_core.problems import Refusal
from ts_format.records.row import Label
from ts_format.row_rules import Spellings, folded

WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0")


class Classes:
    """Reads the targets first, so that an answer in another spelling can take that of its class."""

    def __init__(self, table: ts_tables.Table, column: str, skip: set[int]) -> None:
        self._spelled: dict[str, str] = {}
        spellings, seen = Spellings(), {""}
        for lines, (cells,) in table.batches([column], skip=skip):
            for line, cell in zip(lines, cells, strict=True) if not seen.issuperset(cells) else ():
                if cell not in seen:
                    if clash := spellings.clash(name := _tidy(cell), table.place(line)):
                        raise Refusal(table.problem(line, f"{column}: {clash}"))
                    seen.add(cell)
                    self._spelled[folded(name)] = name
        self._label = lru_cache(1 << 16)(self._make)

    def labels(self, targets: Collection[str], answers: Collection[str]) -> list[Label | None]:
        return list(map(self._label, targets, answers))

    def _make(self, target: str, answer: str) -> Label | None:
        if not target:
            return None
        answer = _tidy(answer)
        return Label(target=_tidy(target), answer=self._spelled.get(folded(answer), answer) or None)


def right(labels: list[Label | None]) -> list[bool | None]:
    return [None if not each or each.answer is None else each.answer == each.target for each in labels]


def _tidy(cell: str) -> str:
    """A column of whole numbers with a gap in it is often saved as 1.0, 2.0 and so on."""
    return whole[1] if (whole := WHOLE_NUMBER.fullmatch(cell)) else normalize("NFC", cell)
