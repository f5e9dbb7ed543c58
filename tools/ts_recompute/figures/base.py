"""What every kind of figure has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..bundle import CARD
from ..findings import Contradiction, Json
from ..formulas.spans import EVERYTHING, Parameters, Span
from ..pack import Pack, Rows
from ..records import Analysis, Declared, Options, Reference, Stratum
from ..upgrades import Methods


class Choices(NamedTuple):
    """All that decides which figures there are, besides the rows."""

    frozen: Analysis
    options: Options
    references: list[Reference]
    """Those of a pinned card."""
    methods: Methods


class Measure(NamedTuple):
    """A metric over some rows."""

    point: float | None
    parameters: Parameters | None
    n: int
    rows: int
    missing: int
    clusters: int | None = None
    k: int | None = None

    def limits(self, m: float) -> Span:
        return self.parameters.limits(m) if self.parameters else EVERYTHING

    def whole_range(self) -> Span:
        return self.parameters.whole_range() if self.parameters else EVERYTHING

    def filled_range(self) -> Span:
        if self.point is not None and not self.missing:
            return Span(self.point, self.point)
        return self.parameters.filled_range(self.point) if self.parameters else EVERYTHING


class Cell(NamedTuple):
    stratum: Stratum
    measure: Measure


class Difference(NamedTuple):
    point: float | None
    filled: Span
    limits: Span
    n: int
    missing: int
    unpaired: int = 0
    """Items that only one side has."""
    dropped: int = 0
    """Of a paired difference, the items that only the baseline has."""


class Name(NamedTuple):
    """What an entry of `estimates` says that it is."""

    metric: str
    figure: str
    of: str
    kind: str = "rate"
    arguments: dict[str, Json] = {}


class Metric(ABC):
    """One named figure of one pack. Nothing here assumes that it is a mean."""

    method: str

    def __init__(self, pack: Pack, name: Name) -> None:
        self.pack = pack
        self.name, self.figure, self.of, self.kind, self.arguments = name
        self.declared = pack.declared.get(name.of, Declared(name.of))

    @abstractmethod
    def measure(self, rows: Rows) -> Measure: ...

    def caveat(self, whole: Measure) -> str | None:
        """The code, if one applies to the figure for the whole sample."""
        return None

    def minus(self, baseline: Metric, stratum: Stratum, m: float) -> Difference | None:
        """None if either side has no rows in the stratum."""
        raise Contradiction(CARD, f"{self.name} has no differences")
