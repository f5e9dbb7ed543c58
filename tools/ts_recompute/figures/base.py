"""What every kind of figure has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from math import inf
from typing import Any, NamedTuple

from ..bundle import CARD
from ..findings import Contradiction, Json
from ..formulas.spans import EVERYTHING, Parameters, Span
from ..pack import Pack
from ..records import Analysis, Declared, Gap, Macro, Options, Reference, Stratum
from ..upgrades import Methods


class Choices(NamedTuple):
    """All that decides which figures there are, besides the rows."""

    frozen: Analysis
    options: Options
    references: list[Reference]
    """Those of a pinned card."""
    methods: Methods
    people: Any = None
    """If the plan asks for their labels: see people.py."""

    @property
    def asked(self) -> Analysis:
        """The lock's analysis, and then the options. Of two entries for one figure, the first holds."""
        frozen, options = self.frozen, self.options
        return Analysis(
            by=frozen.by + options.by,
            pass_at=frozen.pass_at + options.pass_at,
            judged=frozen.judged + options.judged,
            classes=frozen.classes + options.classes,
            auroc=frozen.auroc + options.auroc,
            quantile=frozen.quantile + options.quantile,
            macro=frozen.macro + list(map(Macro, options.macro)),
            gap=frozen.gap + list(map(Gap, options.gap)),
        )

    def to_calibrate(self, pack: Pack) -> str | None:
        name = pack.manifest.calibrates or self.options.calibrate
        return name if name in pack.outcomes else None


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

    def as_difference(self, m: float) -> Difference:
        return Difference(self.point, self.filled_range(), self.limits(m), self.n, self.missing)


def distinct(clusters: list[Any] | None) -> int | None:
    return None if clusters is None else len(set(clusters))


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
    with_dropped: Any = None
    """Of a figure that is no mean, the difference with those items counted as missing."""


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
    is_mean = True
    """If so, a grade can allow for an item that was not seen by its share of the whole."""
    has_cells = True

    def __init__(self, pack: Pack, name: Name) -> None:
        self.pack = pack
        self.name, self.figure, self.of, self.kind, self.arguments = name
        self.declared = pack.declared.get(name.of, Declared(name.of, depends_on_load=name.of == "latency_s"))

    def size_cap(self, rows: int) -> float:
        return rows if self.kind == "rate" else inf

    @abstractmethod
    def measure(self, stratum: Stratum) -> Measure: ...

    def caveat(self, whole: Measure) -> str | None:
        """The code, if one applies to the figure for the whole sample."""
        return None

    def awaits_a_term(self) -> bool:
        """Whether an item that is not due belongs to a class or a stratum that takes no part yet."""
        return False

    # A figure that has differences gives these three.

    def alongside(self, other: Any) -> Metric:
        """Itself, as it is found in a difference with the other."""
        return self

    def items(self, stratum: Stratum) -> dict[str, Any]:
        """Those that have an observed or a missing value in the cell."""
        raise Contradiction(CARD, f"{self.name} has no differences")

    def paired(
        self, a: Any, pairs: list[tuple[Any, Any]], clusters: list[Any] | None, m: float
    ) -> Difference:
        """Itself minus `a`, from what `items` gives for each shared item on a's side and on its own."""
        raise NotImplementedError
