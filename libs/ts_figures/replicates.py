"""How much an outcome varies from one replicate to the next."""

import math

import numpy as np

from ts_format.records.estimates import ReplicateRate, ReplicateVariance
from ts_rows.packs import Pack


def variance(pack: Pack, outcome: str) -> ReplicateVariance:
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
