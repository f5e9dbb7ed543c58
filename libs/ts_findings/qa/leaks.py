"""Was the system shown the answers?"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from ts_figures.wording import count
from ts_findings.finding import Found, RowKey, Suspicion, doubt
from ts_findings.qa.pack import QaPack
from ts_format import layout
from ts_format.records.findings import Finding
from ts_qa.item import Item, letter
from ts_qa.prompts import Prompts
from ts_qa.settings import Settings
from ts_qa.system import UNDER_TEST
from ts_qa.templates import OPTIONS, PLACEHOLDER
from ts_qa.values import Mistake, as_text

SHORT = 200
"""Characters. A longer cell, such as a passage, may well hold its answer."""
TELLING_QUESTION = 12
"""Characters. Shorter cells are looked for in the fixed text only together, if they are all that is asked."""
NEXT_WORDS = 25
MAX_CLASSES = 1000
MOSTLY = 0.9
WORDS = re.compile(r"[^\W_]+|[^\w\s\"'`*.,:;!?()\[\]{}]")
GIVEN_AWAY = re.compile(r"(?:answer|solution|hint)(?: is\b:?|:)\s*(.+)\Z")


@lru_cache(maxsize=16)  # each short cell of an item is wanted twice
def folded(text: str) -> str:
    """Its words and symbols, between spaces, so that `in` finds only whole words."""
    return f" {' '.join(WORDS.findall(text.casefold()))} "


def target_columns(settings: Settings) -> set[str]:
    checks = [settings.check, *(settings.checks or {}).values()]
    return {check.target_column or settings.check.target_column or "target" for check in checks}


def holds(column: str, other: str) -> bool:
    """Whether a column is the other, or an object that has it inside."""
    return f"{other.casefold()}.".startswith(f"{column.casefold()}.")


class Column:
    """How often one column that is sent gives an item's target away, and how often it could and does not."""

    def __init__(self) -> None:
        self.hits: dict[str, list[str]] = {}
        """The ids of the items whose cell holds their target, by the rest of the cell."""
        self.told: list[str] = []
        self.mistold = 0
        self.others: Counter[int] = Counter()
        self._hit_cells: set[int] = set()

    def see(self, item_id: str, cell: str, targets: list[str]) -> None:
        if given := GIVEN_AWAY.search(cell[-SHORT:].rstrip().casefold()):
            is_true = folded(given[1]) in targets
            self.told += [item_id] * is_true
            self.mistold += not is_true
        words = folded(cell) if len(cell) <= SHORT + 2 * max(map(len, targets)) else None
        if words and (target := next((each for each in targets if each in words), None)):
            self.hits.setdefault(words.replace(target, " ", 1).strip(), []).append(item_id)
            self._hit_cells.add(hash(words))
        else:
            self.others[hash(words or cell)] += 1

    def given_away(self, is_alone: bool) -> list[str]:
        """One of several options is the target only now and then. A copy is, wherever it says anything."""
        if len(self.told) > 1 and len(self.told) >= MOSTLY * (len(self.told) + self.mistold):
            return self.told
        forms = [self.hits.get("", [])] if is_alone else self.hits.values()
        copies: list[str] = max(forms, key=len, default=[])
        fillers = [seen for cell, seen in self.others.items() if cell not in self._hit_cells and not is_alone]
        filled = sum(map(len, self.hits.values())) + self.others.total() - max(fillers, default=0)
        return copies if len(copies) > 1 and len(copies) >= MOSTLY * filled else []


class Leaks:
    def __init__(self, pack: QaPack) -> None:
        self._pack, settings = pack, pack.settings
        # The path of an image is not sent, and often has the class in it.
        sent = [*Prompts(replace(settings, images=[]), pack.inputs).columns, *pack.evaluation.body_columns]
        choices = settings.choices_column or []
        self._options = {OPTIONS, *([choices] if isinstance(choices, str) else choices)} if choices else set()
        self._targets = sorted(target_columns(settings) & set(pack.evaluation.checks.columns))
        sent = [name for name in dict.fromkeys(sent) if name not in self._options]
        self._read = [name for name in sent if any(holds(name, target) for target in self._targets)]
        self._columns = {name: Column() for name in sent if name not in self._read}
        system = pack.systems[UNDER_TEST]
        texts = [settings.system_prompt, settings.turns, settings.prompt, settings.follow_ups, settings.tools]
        # An address, a temperature and the like reach no model as text.
        params = [each for each in system.params.items() if isinstance(each[1], str | list | dict)]
        fixed = " ".join(_texts([*texts, dict(params) | {"base_url": None}, system.headers]))
        self._fixed = folded(PLACEHOLDER.sub(" ", fixed))
        self._constant: dict[str, tuple[str, str]] | None = None
        """The columns that have had one text so far, plain and folded. To the end, that is fixed text too."""
        self._in_fixed_text: list[tuple[str, str, str, list[str], int]] = []
        self._answered: set[str] = set()
        self._known_targets: dict[str, list[str]] = {}
        self._classes: set[str] = set()

    def see(self, item: Item) -> None:
        if not (targets := self._targets_of(item)):
            return
        cells = {name: as_text(value) for name in self._columns if (value := item.get(name)) is not None}
        for name, cell in cells.items():
            self._columns[name].see(item.id, cell, targets)
        if len(self._classes) <= MAX_CLASSES:
            self._classes.add(targets[0])
        if self._constant is None:
            self._constant = {name: (cell, folded(cell)) for name, cell in cells.items()}
        self._constant = {name: each for name, each in self._constant.items() if each[0] == cells.get(name)}
        self._seek_questions(item, cells, targets, self._constant)

    def _seek_questions(
        self, item: Item, cells: dict[str, str], targets: list[str], constant: dict[str, tuple[str, str]]
    ) -> None:
        def is_fixed(name: str) -> bool:
            texts = [self._fixed, *(words for other, (_, words) in constant.items() if other != name)]
            if len(cells[name]) > 2 * max(map(len, texts)) or not (question := folded(cells[name])).strip():
                return False
            return any(question in text for text in texts)

        varied = [name for name in cells if name not in constant and name != self._pack.settings.id_column]
        if telling := [name for name in varied or cells if len(cells[name]) >= TELLING_QUESTION]:
            found = list(filter(is_fixed, telling))
        else:
            found = (varied or list(cells)) * all(map(is_fixed, varied or cells))
        for name in found:
            rest = sum(map(len, [*(cells[other] for other in varied if other != name), *item.options]))
            self._in_fixed_text.append((item.id, name, folded(cells[name]), targets, rest))

    def _targets_of(self, item: Item) -> list[str]:
        """Most data sets have few targets, each for many items."""
        cells = repr([*map(item.get, self._targets), item.options])
        if (targets := self._known_targets.get(cells)) is None:
            targets = self._spellings_of_targets(item)
            if len(self._known_targets) < MAX_CLASSES and len(cells) < SHORT:
                self._known_targets[cells] = targets
        return targets

    def _spellings_of_targets(self, item: Item) -> list[str]:
        """As the data gives them, and as each check takes them."""
        targets = [text for name in self._targets for text in _cell_texts(item.get(name))]
        with suppress(Mistake):
            verdicts = self._pack.evaluation.checks.unknown(item).values()
            targets += [text for verdict in verdicts for text in _cell_texts(verdict.target)]
        targets += [text for index, text in enumerate(item.options) if letter(index) in targets]
        return [words for words in map(folded, dict.fromkeys(targets)) if words.strip()]

    def finish(self, items: int) -> None:
        """Find the items whose question stands in the fixed text, with its target close by."""
        constant = self._constant if self._constant and items > 1 else {}
        self._columns |= {name: Column() for name in constant}  # one text for all tells nothing of an item
        fixed = " ".join([self._fixed, *(words for _, words in constant.values())])
        lists_classes = len(self._classes) <= items / 2 and all(each in fixed for each in self._classes)
        for item_id, name, question, targets, between in self._in_fixed_text:
            if name in constant:
                continue
            before, after = SHORT // 4, SHORT
            # A word or two may well be in the instructions too, beside the list of every choice.
            if lists_classes and question.count(" ") <= 3:
                targets, before, after = [each for each in targets if fixed.count(each) > 1], 0, NEXT_WORDS
            for target in targets:
                spans = (match.span() for match in re.finditer(re.escape(question), fixed))
                early, late = before and before + len(target), between + after + len(target)
                if any(
                    target in f"{fixed[max(a - early, 0) : a + 1]}|{fixed[b - 1 : b + late]}"
                    for a, b in spans
                ):
                    self._answered.add(item_id)

    def findings(self, items: int) -> Found:
        pack_id = self._pack.id
        for name in self._read:
            yield reads_target(pack_id, name)
        for name, column in self._columns.items():
            ids = column.given_away(is_alone=len(self._columns) == 1)
            said = f"The requests of {pack_id} show the column {name!r}, which gives the right answer"
            if len(ids) >= MOSTLY * items:
                yield doubt("answer_shown", f"{said} for {count(len(ids), 'item')}.", layout.LOCK)
            elif ids:
                yield self._suspicion(said, ids)
        if ids := sorted(self._answered):
            said = f"The fixed text of the requests of {pack_id} holds the question and the right answer"
            yield self._suspicion(said, ids)

    def _suspicion(self, said: str, ids: list[str]) -> Suspicion:
        replicates = range(len(self._pack.locked.seeds))
        rows: list[RowKey] = [(self._pack.id, replicate, each) for replicate in replicates for each in ids]
        message = f"{said} for {count(len(ids), 'item')}, such as {ids[0]!r}. Counting those as missing"
        return Suspicion("answer_shown", message, layout.LOCK, rows)


def reads_target(pack_id: str, column: str) -> Finding:
    said = f"The requests of {pack_id} show the column {column!r}, which holds the right answers."
    return doubt("answer_shown", said, layout.LOCK)


def _cell_texts(value: Any) -> list[str]:
    return [as_text(each) for each in (value if isinstance(value, list) else [value]) if each is not None]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts([part for pair in value.items() for part in pair])
    elif isinstance(value, list):
        for member in value:
            yield from _texts(member)
    elif value is not None:
        yield as_text(value)
