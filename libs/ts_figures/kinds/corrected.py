"""A model judge's pass rate, corrected by the items that a person also labelled."""

import numpy as np

from ts_format.records.estimates import Corrected, Proportion
from ts_format.records.plan import Judged
from ts_rows import metrics
from ts_rows.cells import Cells
from ts_rows.columns import ABSENT, Columns
from ts_rows.groups import Array, Mask
from ts_rows.metrics import Fit, Metric
from ts_stats import limits


class CorrectedRate(Metric):
    """Its rows, and so its counts, are the judge's."""

    def __init__(self, columns: Columns, pair: Judged) -> None:
        super().__init__(columns, columns.values(pair.judge), "rate")
        self.labels = (
            columns.values(pair.human)
            if pair.human in columns.outcomes
            else np.full_like(self.by_row, ABSENT)
        )

    def passes(self, cells: Cells) -> None:
        return None

    def fit(self, cells: Cells) -> Fit:
        verdicts, labelled = self.by_row, np.isfinite(self.labels)

        def rates(values: Array, among: Mask) -> list[Proportion | None]:
            rate = metrics.Metric(self.columns, np.where(among, values, ABSENT), "rate").fit(cells)
            return [each if isinstance(each, Proportion) and each.n_low else None for each in rate.parameters]

        parts = zip(
            rates(verdicts, np.isfinite(verdicts)),
            rates(self.labels, labelled & (verdicts == 1)),
            rates(self.labels, labelled & (verdicts == 0)),
            rates(np.isnan(verdicts), verdicts != ABSENT),
            strict=True,
        )
        parameters = [
            Corrected(
                judge=judge, passed=passed, failed=failed, unjudged=lost if lost and lost.p_low else None
            )
            for judge, passed, failed, lost in parts
        ]
        return (
            super()
            .fit(cells)
            ._replace(points=[*map(limits.corrected_point, parameters)], parameters=parameters)
        )
