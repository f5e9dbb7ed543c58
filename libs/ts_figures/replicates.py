"""How much an outcome varies from one replicate to the next."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ts_format.records.estimates import ReplicateRate, ReplicateVariance
from ts_stats.arithmetic import UNIT, Interval

if TYPE_CHECKING:
    from ts_rows.packs import Pack


def variance(pack: Pack, outcome: str) -> ReplicateVariance:
    import numpy as np

    columns = pack.columns
    values = columns.values(outcome)
    passed, failed = values == 1, values == 0
    counts = (columns.replicates.tally(rows).tolist() for rows in (passed, passed | failed, np.isnan(values)))
    rates = [
        ReplicateRate(replicate=number, k=k, observed=seen, missing=missing, rate=k / seen if seen else None)
        for number, k, seen, missing in zip(columns.replicate_numbers, *counts, strict=True)
        if seen or missing
    ]
    known = [each.rate for each in rates if each.rate is not None]
    spread = sd = None
    if len(known) > 1:
        mean = math.fsum(known) / len(known)
        spread = max(known) - min(known)
        sd = math.sqrt(math.fsum((rate - mean) ** 2 for rate in known) / (len(known) - 1))
    unstable = (columns.items.tally(passed) > 0) & (columns.items.tally(failed) > 0)
    return ReplicateVariance(
        metric=outcome, pack_id=pack.id, rates=rates, spread=spread, sd=sd, unstable_items=int(unstable.sum())
    )


def filled(figure: ReplicateVariance) -> Interval:
    """The lowest and the highest that the spread could be, were the missing values filled in."""
    if figure.spread is not None and not any(rate.missing for rate in figure.rates):
        return Interval(figure.spread, figure.spread)
    if len(figure.rates) < 2:
        return UNIT
    lows = [rate.k / (rate.observed + rate.missing) for rate in figure.rates]
    highs = [(rate.k + rate.missing) / (rate.observed + rate.missing) for rate in figure.rates]
    # One replicate cannot be both the highest and the lowest, so the runner-up may be needed.
    lowest = sorted(range(len(lows)), key=lows.__getitem__)[:2]
    widest = max(high - lows[j] for i, high in enumerate(highs) for j in lowest if i != j)
    return Interval(max(max(lows) - min(highs), 0.0), widest)
