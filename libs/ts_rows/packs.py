"""A pack's rows together with what the lock and the options say about them."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, NoReturn

import numpy as np

from ts_core.problems import Problem, Refusal, suggestion
from ts_format.records import manifest
from ts_format.records.estimates import Options, derived_name
from ts_format.records.lock import LockedPack
from ts_format.records.plan import Analysis, Judged
from ts_format.row_rules import folded
from ts_rows import cells, metrics
from ts_rows.cells import Cells, Keys
from ts_rows.columns import ABSENT, Columns
from ts_rows.frames import Range
from ts_rows.metrics import Attempts, Metric
from ts_stats.attempts import pass_all, pass_at


class Recipe(NamedTuple):
    """A metric's columns are large, so each is made only when its turn comes."""

    make: Callable[[], Metric]
    higher_is_better: bool | None


class Pack:
    def __init__(
        self, pack_id: str, columns: Columns, locked: LockedPack | None, analysis: Analysis, options: Options
    ) -> None:
        self.id = pack_id
        self.columns = columns
        self.locked = locked
        self.analysis = analysis
        self.options = options
        outcomes = locked.manifest.declared_outcomes() if locked else {}
        scores = locked.manifest.declared_scores() if locked else {}
        self._declared = outcomes | scores
        seen = columns.outcomes or columns.scores or not len(columns.line)
        self.outcomes = sorted(columns.outcomes if seen else outcomes)
        self.scores = sorted(columns.scores if seen else scores)
        self.declared_keys = locked.strata if locked else []
        self.keys = set(self.declared_keys).union(*columns.strata)
        self.by = sorted(self.keys & {*analysis.by, *options.by})
        self.replicates = len(columns.replicate_numbers)
        self.pass_at = sorted(k for k in {*analysis.pass_at, *options.pass_at} if k <= self.replicates)
        self.calibrates = (locked.calibrates if locked else None) or options.calibrate
        self._cells: dict[Keys, Cells] = {}
        self._checked_keys: set[str] = set()

    @property
    def calibrated(self) -> str | None:
        """The outcome that the rows' confidence is a claim about, if they state any."""
        stated = self.columns.confidence is not None
        return self.calibrates if stated and self.calibrates in self.outcomes else None

    @property
    def corrected(self) -> dict[str, Judged]:
        """The outcomes behind each corrected rate, by its name. The plan's choice comes first."""
        chosen: dict[str, Judged] = {}
        for pair in (*self.analysis.judged, *self.options.judged):
            if pair.pack_id in (None, self.id) and pair.judge in self.outcomes and self.replicates == 1:
                chosen.setdefault(derived_name("corrected", pair.judge), pair)
        return chosen

    def bounds(self, score: str) -> Range:
        declared = self._declaration(score)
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

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        """Every metric that has a value for each item, by name."""
        columns = self.columns
        found = []
        make: Callable[[], Metric]
        for name in self.scores:
            make = partial(metrics.score, columns, name, self.bounds(name))
            found.append((name, Recipe(make, self._declaration(name).higher_is_better)))
        for name in self.outcomes:
            direction = self._declaration(name).higher_is_better
            found.append((name, Recipe(partial(metrics.outcome, columns, name), direction)))
            for k in self.pass_at:
                for figure, chance in ((f"pass@{k}", pass_at), (f"pass^{k}", pass_all)):
                    make = partial(Attempts, columns, name, k, chance, pinned=k in self.analysis.pass_at)
                    found.append((derived_name(figure, name), Recipe(make, direction)))
        if outcome := self.calibrated:
            for figure, derive in (
                ("brier", metrics.brier),
                ("confident_and_wrong", metrics.confident_and_wrong),
            ):
                found.append(
                    (derived_name(figure, outcome), Recipe(partial(derive, columns, outcome), False))
                )
        self._refuse_clashes([*(name for name, _ in found), *self.corrected])
        return dict(found)

    def metric(self, name: str) -> Metric:
        if name not in self.recipes:
            self.refuse("unknown_metric", f"no row gives {name!r}{suggestion(name, self.recipes)}")
        return self.recipes[name].make()

    def direction(self, metric: str) -> bool | None:
        """Whether higher is better, if that is declared."""
        return self.recipes[metric].higher_is_better if metric in self.recipes else None

    def key_sets(self) -> list[Keys]:
        """The whole sample, each declared key, and each chosen key and their crossing."""
        return cells.in_order([(), self.by, *((key,) for key in (*self.declared_keys, *self.by))])

    def cells(self, keys: Keys) -> Cells:
        if keys not in self._cells:
            strata = self.locked.manifest.strata if self.locked else []
            declared: dict[str, list[str]] = {key: [] for key in self.declared_keys} | {
                key.name: key.values or [] for key in strata
            }
            for key in sorted(set(keys) - self._checked_keys):
                cells.refuse_lookalikes(self.columns, key, declared)
            self._checked_keys.update(keys)
            self._cells[keys] = cells.divide(self.columns, keys)
        return self._cells[keys]

    def refuse(self, code: str, message: str) -> NoReturn:
        raise Refusal(Problem(code, f"pack {self.id}: {message}", self.columns.path))

    def _declaration(self, name: str) -> manifest.Declaration:
        return self._declared.get(name) or manifest.Declaration(name=name)

    def _refuse_clashes(self, names: list[str]) -> None:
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
            message = f"the names {name!r} and {other!r} differ only by case, spaces or Unicode form"
            self.columns.refuse("name_clash", message, rarer)
