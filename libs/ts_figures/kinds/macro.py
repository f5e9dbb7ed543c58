"""The average over strata, or over packs, in which each counts as the plan says and not by its size."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ts_core import cli
from ts_figures import of_mean, outline
from ts_figures.by_influence import FormulaInput, Influenced
from ts_figures.mean import Mean
from ts_figures.outline import Outline
from ts_format.pools import PACK_KEY
from ts_format.records.estimates import UNSET, Arguments, Estimate, Kind, Options

if TYPE_CHECKING:
    from ts_rows.groups import Floats
    from ts_rows.packs import Pack


class Macro(Influenced, frozen=True, kw_only=True):
    """Over packs, it is a figure of their pool."""

    figure: ClassVar = "macro"
    has_cells: ClassVar = False

    of_kind: Kind = "rate"

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        return {"macro": sorted(set(args.values("--macro")))}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        for clash in {pool.id for pool in outline.pools(packs)} & {
            pack.id for pack in packs if not pack.parts
        }:
            if PACK_KEY in options.macro:
                yield f"--macro {PACK_KEY}: the average would go by the id of the pack {clash}; rename that"
        for key in options.macro:
            if key != PACK_KEY:
                yield from of_mean.key_faults("--macro", key, packs)
            elif not any(any(cls.in_pool(pool)) for pool in outline.pools(packs)):
                yield f"--macro {key} needs two packs of one system that share {of_mean.WITH_A_RANGE}"

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        for key in {*pack.analysis.macro_weights, *pack.options.macro}.intersection(pack.keys) - {PACK_KEY}:
            yield from (cls._of(pack.id, [mean], {"by": key}) for mean in of_mean.bounded_means(pack))

    @classmethod
    def in_pool(cls, pool: Outline) -> Iterator[Self]:
        """For what all the packs that the plan weighs have alike or, with no weights, any two or more."""
        if PACK_KEY not in (*pool.analysis.macro_weights, *pool.options.macro):
            return
        weights = pool.analysis.macro_weights.get(PACK_KEY)
        parts = [part for part in pool.parts if not weights or part.id in weights]
        by_name = defaultdict(list)
        for mean in (mean for part in parts for mean in of_mean.bounded_means(part)):
            by_name[mean.of].append(mean)
        for name, means in by_name.items():
            reported = sum(name in part.outcomes or name in part.scores for part in parts)
            alike = reported == len(means) and len({(mean.kind, mean.range) for mean in means}) == 1
            left_out = sum(not part.has(name) for part in parts)
            if alike and len(parts) - left_out > 1 and not (weights and left_out):
                yield cls._of(
                    pool.id, means, {"by": PACK_KEY, "left_out": left_out} if left_out else {"by": PACK_KEY}
                )

    @classmethod
    def _of(cls, pack_id: str, means: Sequence[Mean], arguments: Arguments) -> Self:
        directions = {mean.higher_is_better for mean in means} - {None}
        return cls(
            pack_id=pack_id,
            of=means[0].of,
            of_kind=means[0].kind,
            arguments=arguments,
            range=means[0].range,
            higher_is_better=directions.pop() if len(directions) == 1 else None,
            depends_on_load=any(mean.depends_on_load for mean in means),
        )

    @property
    def key(self) -> str:
        return str(self.arguments["by"])

    @property
    def name(self) -> str:
        return f"macro({self.of} by {self.key})"

    @property
    def title(self) -> str:
        return f"{self.of}, averaged by {self.key}"

    def described(self) -> dict[str, Any]:
        return super().described() | {"kind": self.of_kind}

    def source(self, packs: Sequence[Pack]) -> FormulaInput:
        import numpy as np

        from ts_rows import macro

        sides = [(pack.columns, self._shares_of_range(pack)) for pack in packs]
        weights = fixed = self._fixed_weights(packs)
        if not fixed:
            found = {value for columns, rows in sides for value in macro.strata_of(columns, self.key, rows)}
            # If no row has the key, one empty stratum keeps the plain mean from passing for an average.
            weights = dict.fromkeys(found if found - {UNSET} else [""], 1.0)
        strata, total = sorted(weights), math.fsum(weights.values())
        shares = np.array([weights[each] / total for each in strata])
        values = [macro.values(columns, self.key, strata, rows) for columns, rows in sides]
        unseen = 0 if fixed else sum(each.lost for each in values)
        return FormulaInput(
            macro.Average(shares, unseen, [self.whole_range], discrete=self.of_kind == "rate"), values
        )

    def has_seen_all(self, pack: Pack) -> bool:
        """A fixed stratum that has no rows yet is unknown, and the limits allow for that."""
        from ts_rows import macro

        to_come = {item.stratum.get(self.key, UNSET) for item in pack.not_due}
        return bool(self._fixed_weights([pack])) or to_come.issubset(
            macro.strata_of(pack.columns, self.key, self._shares_of_range(pack))
        )

    def _shares_of_range(self, pack: Pack) -> Floats:
        bottom, top = self.whole_range
        if pack.parts:
            # A pack that the weights leave out may have another range.
            return (pack.columns.values(self.of) - bottom) / (top - bottom)
        pack.check_spellings(self.key)
        by_row = of_mean.mean_behind(self, self.of_kind, self.range).row_values(pack).by_row
        return (by_row - bottom) / (top - bottom)

    def _fixed_weights(self, packs: Sequence[Pack]) -> dict[str, float]:
        """A plan's, or else equal ones for the strata that are known without looking at any value."""
        planned, known = [], set[str]()
        for pack in packs:
            weights = pack.analysis.macro_weights.get(self.key, {})
            if pack.parts:
                tasks = {part.id: part.subject.task for part in pack.parts}
                known.update(tasks[part.id] for part in pack.parts if outline.from_rows(part).has(self.of))
                weights = {tasks[pack_id]: weight for pack_id, weight in weights.items() if pack_id in tasks}
            known.update(pack.declared_values.get(self.key, ()))
            planned += [weights] if weights else []
        if any(weights != planned[0] for weights in planned):
            packs[-1].refuse("weights_conflict", f"the two sides give {self.name} different weights")
        return planned[0] if planned else dict.fromkeys(known, 1.0)

    def caveat(self, whole: Estimate) -> str | None:
        if "left_out" in self.arguments:
            return "packs_left_out"
        low, high = self.filled_with_missing(whole)
        bottom, top = self.whole_range
        return "thin_strata" if not whole.missing and high - low > 1e-9 * (top - bottom) else None
