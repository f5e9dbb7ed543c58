"""The gap or the ratio between two strata that a card names."""

from msgspec.structs import replace

from ts_grading import readings
from ts_grading.readings import Located, Reading
from ts_stats import gaps
from ts_stats.arithmetic import EVERYTHING


def contrasted(source: Located, m: float) -> Reading:
    reference, is_ratio = source.reference, source.reference.source == "ratio"
    contrast, strata = gaps.RATIO if is_ratio else gaps.GAP, (reference.stratum, reference.versus)
    a, b = sides = [
        readings.estimate(source._replace(reference=replace(reference, stratum=each)), m) for each in strata
    ]
    limits = [side.limits or EVERYTHING for side in sides]
    value = None if a.value is None or b.value is None else contrast.between(a.value, b.value)
    filled = interval = EVERYTHING
    if not is_ratio or min(each.low for each in limits) >= 0:
        pack = source.run.samples.pack(source.whole.pack_id)
        cells = pack.cells(tuple(sorted(reference.stratum)))
        shared = cells.overlap(pack.columns, strata)
        filled = contrast.limits(gaps.ends(a.filled, a.filled), gaps.ends(b.filled, b.filled), True)
        interval = contrast.limits(gaps.ends(a.filled, limits[0]), gaps.ends(b.filled, limits[1]), shared)
    first, second = a.measured[0], b.measured[0]
    measured = replace(
        source.measured(m, value, interval),
        kind="score" if is_ratio else first.kind,
        n=first.n + second.n,
        missing=first.missing + second.missing,
        unplaced=max(first.unplaced, second.unplaced),
        absent=[stratum for stratum, side in zip(strata, (first, second), strict=True) if not side.n],
    )
    return Reading(value, filled, interval, [measured], source.whole.n)
