"""Which figures a pack has. To add a kind, write a module with `metrics(pack, choices)` and list it here.

A module may also fill another section of estimates.json, with a function that has the section's name.
"""

from __future__ import annotations

from functools import cached_property
from importlib import import_module
from typing import Any

from ..findings import Findings
from ..pack import Pack
from ..records import Stratum
from .base import Cell, Choices, Metric


def kinds_for(pack: Pack, choices: Choices) -> list[str]:
    """The modules of this folder that the pack calls for. No other is loaded."""
    asked, first_judge = choices.asked, choices.methods.judge_corrected == "judge_corrected/1"
    called_for = {
        "mean": pack.outcomes or pack.scores,
        "pass_at": asked.pass_at,
        "judged_1" if first_judge else "judged": asked.judged,
        "classes": asked.classes,
        "auroc": asked.auroc,
        "macro": asked.macro,
        "pools": pack.members,
        "quantile": asked.quantile,
        "extremes": asked.gap,
        "calibration": choices.to_calibrate(pack),
        "replicates": pack.replicates > 1,
        "summary": pack.summaries,
    }
    return [kind for kind, reason in called_for.items() if reason]


class Figures:
    """All that the plan and the recorded options call for, from one pack's rows. Each is kept by its name."""

    def __init__(self, pack: Pack, choices: Choices, findings: Findings) -> None:
        self.pack, self.choices, self.findings = pack, choices, findings
        self.kinds = [import_module(f".{kind}", __name__) for kind in kinds_for(pack, choices)]
        self.metrics: dict[str, Metric] = {metric.name: metric for metric in self.gathered("metrics")}
        self.measured: dict[str, list[Cell]] = {}

    def gathered(self, function: str) -> list[Any]:
        """From each kind that has a function of this name."""
        found = []
        for make in (getattr(kind, function) for kind in self.kinds if hasattr(kind, function)):
            for entry in make(self.pack, self.choices):
                self.findings.uses(getattr(entry, "figure", function), make)
                found.append(entry)
        return found

    @cached_property
    def strata(self) -> list[Stratum]:
        return [stratum for keys in key_sets(self.pack, self.choices) for stratum in self.pack.strata(keys)]

    def estimates(self, name: str) -> list[Cell]:
        """The whole sample comes first."""
        if name not in self.measured:
            metric = self.metrics[name]
            strata = self.strata if metric.has_cells else [{}]
            whole, *parts = (Cell(stratum, metric.measure(stratum)) for stratum in strata)
            self.measured[name] = [whole, *(cell for cell in parts if cell.measure.n)]
            self.findings.uses(metric.method, whole.measure.parameters or metric)
        return self.measured[name]

    @cached_property
    def calibration(self) -> dict[str, Any]:
        return {entry.metric: entry for entry in self.gathered("calibration")}

    @cached_property
    def replicate_variance(self) -> dict[str, Any]:
        return {entry.metric: entry for entry in self.gathered("replicate_variance")}


def with_pools(derived: list[Figures]) -> list[Figures]:
    """Those of a run's packs, and of any averages over them, in the order of their ids."""
    if derived and any(entry.by == "pack" for entry in derived[0].choices.asked.macro):
        from .pools import pools_of

        first, pools = derived[0], pools_of([figures.pack for figures in derived])
        derived = derived + [Figures(pool, first.choices, first.findings) for pool in pools]
    return sorted(derived, key=lambda figures: figures.pack.id)


def key_sets(pack: Pack, choices: Choices) -> list[list[str]]:
    """The sets of stratum keys whose cells have figures."""
    by = choices.asked.by
    singles = [[key] for key in pack.frozen_strata + by]
    wanted = [set(), pack.keys & set(by), *map(set, singles)]
    for ref in choices.references:
        reads_cells = ref.source in ("estimate", "worst_stratum", "paired_difference", "gap", "ratio")
        if reads_cells and (ref.pack_id in (None, pack.id) or ref.against == pack.id):
            wanted.append(set(ref.stratum))
            if ref.source == "worst_stratum":
                wanted += [{*ref.stratum, *keys} for keys in ([ref.keys] if ref.keys else singles)]
    distinct = {frozenset(keys) for keys in wanted if keys <= pack.keys}
    return sorted(map(sorted, distinct), key=lambda keys: (len(keys), keys))
