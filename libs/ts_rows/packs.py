"""A pack's rows together with what the lock and the options say about them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from ts_core.problems import Problem, Refusal
from ts_format.pools import Subject
from ts_format.records.estimates import Options, Range
from ts_format.records.lock import LockedPack
from ts_format.records.manifest import Declaration
from ts_format.records.plan import Analysis
from ts_format.records.row import Expected, Summary
from ts_format.row_rules import LOOKALIKE, folded
from ts_rows import cells
from ts_rows.cells import Cells, Keys
from ts_rows.columns import ABSENT, Columns

T = TypeVar("T")


class Drawn(NamedTuple):
    """An item for people to label: its number in the pack, and its label if it has one yet."""

    item: int
    value: bool | None


People = dict[str, dict[str, Drawn]]
"""For each name of human labels, the drawn items by id."""


class Stop(NamedTuple):
    """The look at which a pack is graded. `order` is its seeded order, and the number of its groups."""

    m: float
    plan_sha256: str
    order: tuple[str, int]


class Pack:
    """`analysis` is what the plan fixed, and `options` what was asked for afterwards."""

    def __init__(
        self,
        pack_id: str,
        columns: Columns,
        options: Options,
        *,
        declared: Mapping[str, Declaration],
        locked: LockedPack | None = None,
        analysis: Analysis | None = None,
        summaries: Sequence[Summary] = (),
    ) -> None:
        self.id = pack_id
        self.columns = columns
        self.options = options
        self.locked = locked
        self.analysis = analysis or Analysis()
        self.summaries = summaries
        self.not_due: Sequence[Expected] = ()
        self.people: People = {}
        self.stop: Stop | None = None
        self.subject = Subject(None, pack_id)
        self.parts: Sequence[Pack] = ()
        """The packs that this one pools."""
        self._declared = declared
        self.outcomes, self.scores = sorted(columns.outcomes), sorted(columns.scores)
        if locked and len(columns.line) and not self.outcomes and not self.scores:
            self.outcomes = sorted(locked.manifest.declared_outcomes())
            self.scores = sorted(locked.manifest.declared_scores())
        self.declared_keys = locked.strata if locked else []
        self.keys = set(self.declared_keys).union(*columns.strata)
        self.by = sorted(self.keys & {*self.analysis.by, *options.by})
        self.replicates = len(columns.replicate_numbers)
        self._cells: dict[Keys, Cells] = {}
        self._checked_keys: set[str] = set()
        self._worked_out: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """For what several figures share."""
        if key not in self._worked_out:
            self._worked_out[key] = work()
        found: T = self._worked_out[key]
        return found

    def with_columns(self, columns: Columns) -> "Pack":
        """Other rows, with the same outcomes, scores and keys."""
        changed = copy(self)
        changed.columns, changed._cells, changed._worked_out = columns, {}, {}
        return changed

    @property
    def system(self) -> str | None:
        return self.subject.system

    @property
    def declared_values(self) -> dict[str, list[str]]:
        return {key.name: key.values or [] for key in self.locked.manifest.strata} if self.locked else {}

    @property
    def pinned_data(self) -> tuple[str, ...] | None:
        """The hashes of its inputs, if it was frozen."""
        return tuple(sorted(pin.sha256 for pin in self.locked.inputs.values())) if self.locked else None

    @property
    def labels(self) -> set[str]:
        return self.once("labels", lambda: set[str]().union(*self.columns.labels))

    def classes(self, label: str) -> list[str]:
        from ts_rows import labels

        # qa takes its targets from the choices that the plan lists.
        meant = bool(self.locked and self.locked.manifest.is_qa)
        return self.once(("targets", label), lambda: labels.classes(self.columns, label, meant))

    def declaration(self, name: str) -> Declaration:
        """qa's rows are often compared without their lock, and its latency is no steadier for that."""
        return self._declared.get(name) or Declaration(name=name, depends_on_load=name == "latency_s")

    def bounds(self, score: str) -> Range:
        declared = self.declaration(score)
        return self.combined(
            score, (declared.min, declared.max), self.options.ranges.get(score, (None, None))
        )

    def combined(self, score: str, first: Range, second: Range) -> Range:
        """One range may supply an end that the other lacks, and may not contradict it."""
        bottom, top = (other if end is None else end for end, other in zip(first, second, strict=True))
        crossed = bottom is not None and top is not None and bottom >= top
        if crossed or second[0] not in (None, bottom) or second[1] not in (None, top):
            shown = [":".join("" if end is None else f"{end:g}" for end in each) for each in (first, second)]
            self.refuse("range_conflict", f"the range of {score!r} is pinned as {shown[0]}, not {shown[1]}")
        return bottom, top

    def key_sets(self) -> list[Keys]:
        """The whole sample, each declared key, and each chosen key and their crossing."""
        return cells.in_order([(), self.by, *((key,) for key in (*self.declared_keys, *self.by))])

    def cells(self, keys: Keys) -> Cells:
        if keys not in self._cells:
            for key in keys:
                self.check_spellings(key)
            self._cells[keys] = cells.divide(self.columns, keys)
        return self._cells[keys]

    def check_spellings(self, key: str) -> None:
        if key not in self._checked_keys:
            cells.refuse_lookalikes(
                self.columns, key, dict.fromkeys(self.declared_keys, ()) | self.declared_values
            )
            self._checked_keys.add(key)

    def refuse(self, code: str, message: str) -> NoReturn:
        raise Refusal(Problem(code, f"pack {self.id}: {message}", self.columns.path))

    def refuse_clashing_names(self, names: list[str]) -> None:
        spellings: dict[str, list[str]] = {}
        for name in names:
            alike = spellings.setdefault(folded(name), [])
            if name in alike:
                self.refuse("name_clash", f"{name!r} names two metrics, such as an outcome and a score")
            for other in alike:
                self._refuse_respelled(name, other)
            alike.append(name)

    def _refuse_respelled(self, name: str, other: str) -> None:
        """Two spellings of one name would each leave out the other's rows. A row with both means both."""
        named = self.columns.outcomes | self.columns.scores
        if not {name, other} <= named.keys() or {name, other} <= self._declared.keys():
            return
        rarer, commoner = sorted((named[each] != ABSENT for each in (name, other)), key=np.sum)
        if not np.any(rarer & commoner):
            message = f"the names {name!r} and {other!r} {LOOKALIKE}"
            self.columns.refuse("name_clash", message, rarer)
