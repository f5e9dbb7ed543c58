"""How well stated confidence matches an outcome: the Brier score, confident errors, and calibration error."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import repeat
from math import ceil, fsum, hypot, pi, sqrt
from typing import Any, NamedTuple

from ..findings import ABSENT
from ..formulas.distributions import Z, normal_quantile
from ..formulas.spans import Span, mean
from ..pack import Pack
from ..records import Declared
from ..rows import Column, grouped, pick, present, summed
from .base import Choices, Metric, Name
from .mean import Mean


def calibrated(pack: Pack, choices: Choices) -> str | None:
    return choices.to_calibrate(pack) if present(pack.confidences) else None


def counted_outcomes(pack: Pack, name: str) -> Column:
    """An observed outcome counts only with a confidence."""
    pairs = zip(pack.confidences, pack.values("outcome", name))
    return [ABSENT if c is None and y is not None else y for c, y in pairs]


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    if name := calibrated(pack, choices):
        pairs = list(zip(pack.confidences, counted_outcomes(pack, name)))
        brier = [(c - y) * (c - y) if isinstance(y, bool) else y for c, y in pairs]
        wrong = [c >= 0.9 and not y if isinstance(y, bool) else y for c, y in pairs]
        for figure, kind, values in ("brier", "score", brier), ("confident_and_wrong", "rate", wrong):
            metric = Mean(pack, choices, Name(f"{figure}({name})", figure, name, kind), values)
            metric.declared = Declared(name, higher_is_better=False)
            yield metric


class CalibrationError(NamedTuple):
    known: float
    bias: float
    variance: float
    squared_weights: float
    missing_share: float

    def limits(self, m: float) -> Span:
        z = Z if m == 1 else normal_quantile(0.025 / m)
        h = z * z * self.squared_weights / 2
        reach = h + sqrt(h * h + z * z * self.variance) + self.missing_share
        return Span(max(0.0, self.known - self.bias - reach), min(1.0, self.known + reach))

    def filled_range(self) -> Span:
        return Span(max(0.0, self.known - self.missing_share), min(1.0, self.known + self.missing_share))


class Bin(NamedTuple):
    low: float
    high: float
    n: int
    accuracy: float
    mean_confidence: float


class Calibration(NamedTuple):
    metric: str
    pack_id: str
    n: int
    missing: int
    ece: float | None
    low: float
    high: float
    bins: list[Bin]
    parameters: CalibrationError


def calibration(pack: Pack, choices: Choices) -> Iterator[Calibration]:
    if not (name := calibrated(pack, choices)):
        return
    outcomes = counted_outcomes(pack, name)
    lost = [row for row, y in enumerate(outcomes) if y is None]
    seen = [row for row, y in enumerate(outcomes) if isinstance(y, bool)]
    bins = grouped([max(ceil(10 * pack.confidences[row]) - 1, 0) for row in seen], seen)
    parameters = calibration_error(pack, outcomes, list(bins.values()), lost)
    observed = calibration_error(pack, outcomes, list(bins.values()), []) if lost else parameters
    table = [
        Bin(b / 10, (b + 1) / 10, len(rows), mean(pick(outcomes, rows)), mean(pick(pack.confidences, rows)))
        for b, rows in sorted(bins.items())
    ]
    n, ece = len(set(pick(pack.ids, seen + lost))), observed.known if seen else None
    yield Calibration(name, pack.id, n, len(lost), ece, *parameters.limits(pack.part.m), table, parameters)


def calibration_error(
    pack: Pack, outcomes: Column, bins: list[list[int]], lost: list[int]
) -> CalibrationError:
    sizes = Counter(pack.ids[row] for rows in [*bins, lost] for row in rows)
    n, unit_of = len(sizes), dict(zip(sizes, pack.clusters(sizes) or sizes))

    def by_unit(rows: list[int], amounts: Iterable[float]) -> dict[Any, float]:
        return summed(
            (unit_of[item], x / (n * sizes[item])) for item, x in zip(pick(pack.ids, rows), amounts)
        )

    errors = [by_unit(rows, (outcomes[row] - pack.confidences[row] for row in rows)) for rows in bins]
    missing = by_unit(lost, repeat(1))
    swings = summed((unit, abs(x)) for sums in [*errors, missing] for unit, x in sums.items())
    missing_share = fsum(missing.values())
    return CalibrationError(
        known=fsum(abs(fsum(of_bin.values())) for of_bin in errors),
        bias=sqrt(2 / pi) * (fsum(hypot(*of_bin.values()) for of_bin in errors) + missing_share),
        variance=hypot(*swings.values()) ** 2,
        squared_weights=fsum((size / n) ** 2 for size in Counter(unit_of.values()).values()),
        missing_share=missing_share if n else 1.0,
    )
