"""Which figures a pack has. To add a kind, write a module with `metrics(pack, choices)` and list it here."""

from __future__ import annotations

from functools import cached_property

from ..findings import Findings
from ..pack import Pack, Rows
from ..records import Stratum
from . import calibration, judged, judged_1, mean, pass_at, summary
from .base import Cell, Choices, Metric
from .calibration import Calibration, calibrated, calibration_of
from .replicates import ReplicateVariance, variance_of, varied

KINDS = [
    mean.metrics,
    pass_at.metrics,
    judged.metrics,
    judged_1.metrics,
    calibration.metrics,
    summary.metrics,
]


class Figures:
    """All that the plan and the recorded options call for, from one pack's rows. Each is kept by its name."""

    def __init__(self, pack: Pack, choices: Choices, findings: Findings) -> None:
        self.pack, self.choices, self.findings = pack, choices, findings
        found = {metric.name: (metric, kind) for kind in KINDS for metric in kind(pack, choices)}
        self.metrics: dict[str, Metric] = {name: found[name][0] for name in sorted(found)}
        self.measured: dict[str, list[Cell]] = {}
        for metric, kind in found.values():
            findings.uses(metric.figure, kind)

    @cached_property
    def cells(self) -> list[tuple[Stratum, Rows]]:
        return [cell for keys in key_sets(self.pack, self.choices) for cell in self.pack.cells(keys)]

    def estimates(self, name: str) -> list[Cell]:
        """The whole sample comes first."""
        if name not in self.measured:
            metric = self.metrics[name]
            whole, *parts = (Cell(stratum, metric.measure(rows)) for stratum, rows in self.cells)
            self.measured[name] = [whole, *(cell for cell in parts if cell.measure.n)]
            self.findings.uses(metric.method, whole.measure.parameters or metric)
        return self.measured[name]

    @cached_property
    def calibration(self) -> dict[str, Calibration]:
        if not (name := calibrated(self.pack, self.choices)):
            return {}
        self.findings.uses("calibration", calibration_of)
        return {name: calibration_of(self.pack, name)}

    @cached_property
    def replicate_variance(self) -> dict[str, ReplicateVariance]:
        if names := varied(self.pack, self.choices):
            self.findings.uses("replicate_variance", variance_of)
        return {name: variance_of(self.pack, name) for name in names}


def key_sets(pack: Pack, choices: Choices) -> list[list[str]]:
    """The sets of stratum keys whose cells have figures."""
    by = choices.frozen.by + choices.options.by
    own = {*pack.frozen_strata, *pack.table.maps["stratum"]}
    singles = [[key] for key in pack.frozen_strata + by]
    wanted = [set(), own & set(by), *map(set, singles)]
    for ref in choices.references:
        reads_cells = ref.source in ("estimate", "worst_stratum", "paired_difference")
        if reads_cells and (ref.pack_id in (None, pack.id) or ref.against == pack.id):
            wanted.append(set(ref.stratum))
            if ref.source == "worst_stratum":
                wanted += [{*ref.stratum, *keys} for keys in ([ref.keys] if ref.keys else singles)]
    distinct = {frozenset(keys) for keys in wanted if keys <= own}
    return sorted(map(sorted, distinct), key=lambda keys: (len(keys), keys))
