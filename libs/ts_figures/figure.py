"""The interface of a kind of figure. Every tool knows the kinds only through it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from msgspec import Struct

from ts_core.problems import suggestion
from ts_format.records.base import Stratum
from ts_format.records.estimates import Arguments, Described, Estimate, Kind, Options, Range
from ts_format.records.manifest import Declaration
from ts_stats.arithmetic import EVERYTHING, Interval, subtract

if TYPE_CHECKING:
    from ts_core.cli import Args
    from ts_figures.contrast import Contrast
    from ts_figures.outline import Outline
    from ts_rows.cells import Keys
    from ts_rows.groups import Mask
    from ts_rows.packs import Pack
    from ts_rows.pairing import Layout
    from ts_rows.samples import Sample

InCell = tuple[Stratum, int | None, int, int, int, int | None, float | None, Any]
"""An estimate's stratum, k, n, rows, missing, clusters, point and parameters."""


class Figure(Struct, frozen=True, kw_only=True):
    """A subclass is a kind of figure, and an instance is one figure of one pack, such as pass@2(correct).

    `of` is the outcome or score behind it, and `m` is always the number of statements that hold together.
    """

    figure: ClassVar[str]
    """The kind's name in documents."""
    kind: ClassVar[Kind] = "rate"
    derived: ClassVar[bool] = True
    """False for what a pack reports itself, which tables put first."""
    shown_by_stratum: ClassVar[bool] = True
    """Whether the terminal shows cells that nobody asked for."""
    headline: ClassVar[bool] = True
    """Whether the terminal shows it unasked."""
    has_cells: ClassVar[bool] = True
    """False for a figure of the whole sample only."""
    is_mean: ClassVar[bool] = True
    """Whether further items move it in proportion to their number, as they do a mean."""
    has_difference: ClassVar[bool] = False
    follows_direction: ClassVar[bool] = True
    """Whether it is better in the same direction as `of`."""

    pack_id: str
    of: str
    arguments: Arguments = {}
    range: Range = (0.0, 1.0)
    higher_is_better: bool | None = None
    depends_on_load: bool = False

    # What it needs

    @classmethod
    def read_options(cls, args: Args) -> dict[str, Any]:
        """The fields of `Options` that ask for this kind."""
        return {}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterable[str]:
        """Why those options cannot be used with these packs."""
        return ()

    @classmethod
    def in_packs(cls, packs: Sequence[Outline]) -> Iterable[Self]:
        """The figures of this kind that these packs have."""
        return (figure for pack in packs for figure in cls.in_pack(pack))

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterable[Self]:
        raise NotImplementedError

    @classmethod
    def in_pool(cls, pool: Outline) -> Iterable[Self]:
        """The figures that span the `parts` of a pool, which are one system's packs."""
        return ()

    # Its name

    @property
    def name(self) -> str:
        """As it is printed, and as a card or an option names it."""
        return f"{self.figure}({self.of})" if self.derived else self.of

    @property
    def title(self) -> str:
        """For a reader who knows no jargon."""
        return self.name

    # From rows

    def estimates(self, sample: Sample, key_sets: Sequence[Keys], m: float) -> Iterable[Estimate]:
        """The whole sample first, and then the cells of each set of keys."""
        raise NotImplementedError

    def has_seen_all(self, pack: Pack) -> bool:
        """False at an early look while `pack.not_due` has a stratum or a class that would take part."""
        return True

    def contrasts(self, sides: Sequence[Pack], layouts: Sequence[Layout]) -> Iterable[Contrast]:
        """The second pack minus the first, in each layout. Needed only with `has_difference`."""
        raise NotImplementedError

    def counted(self, pack: Pack) -> Mask:
        """The rows that are observed or missing. Needed only with `has_difference`."""
        raise NotImplementedError

    def contrasts_among(self, layouts: Iterable[Layout]) -> Iterator[Contrast]:
        """As `contrasts`, for layouts of many pairs of packs, of which none is kept."""
        raise NotImplementedError

    # From a stored estimate, by whichever method made it

    @classmethod
    def stored_range(cls, estimate: Estimate) -> Range:
        return (0.0, 1.0)

    def limits(self, estimate: Estimate, m: float) -> Interval | None:
        """None for a figure that has no interval."""
        raise NotImplementedError

    def filled(self, estimate: Estimate) -> Interval:
        """The lowest and the highest that the point could be, were its missing values filled in."""
        if estimate.point is not None and not estimate.missing:
            return Interval(estimate.point, estimate.point)
        return self.filled_with_missing(estimate)

    def filled_with_missing(self, estimate: Estimate) -> Interval:
        return self.whole_range

    def at_worst(self, estimate: Estimate, higher_is_better: bool) -> Estimate | None:
        """The estimate with both limits from the worst filling of its missing values, if that is known."""
        return None

    def caveat(self, whole: Estimate) -> str | None:
        """The code of what the interval leaves out. `caveats.WORDS` must have it."""
        return None

    # The same for every kind

    @classmethod
    def like(cls, pack: Outline, declared: Declaration, **fields: Any) -> Self:
        """A figure that takes its direction from the outcome or score behind it."""
        return cls(
            pack_id=pack.id,
            of=declared.name,
            higher_is_better=declared.higher_is_better,
            depends_on_load=declared.depends_on_load,
            **fields,
        )

    @property
    def whole_range(self) -> Interval:
        """All that a missing value could be. One end of a range is not enough to bound it."""
        bottom, top = self.range
        return EVERYTHING if bottom is None or top is None else Interval(bottom, top)

    @property
    def difference_range(self) -> Interval:
        return subtract(self.whole_range, self.whole_range)

    def described(self) -> dict[str, Any]:
        """The fields that an estimate and a difference share."""
        fields = (name for name in Described.__struct_fields__ if name != "metric")
        return {"metric": self.name, **{name: getattr(self, name) for name in fields}}

    def written(
        self, method: str, cells: Iterable[InCell], limits: Callable[[Any], Interval]
    ) -> Iterator[Estimate]:
        """The estimates of the whole sample and of each cell with items. `limits` takes the parameters."""
        shared: dict[str, Any] = self.described() | {
            "pack_id": self.pack_id,
            "higher_is_better": self.higher_is_better,
            "estimator": method.partition("/")[0],
            "method": method,
        }
        for stratum, k, n, rows, missing, clusters, point, parameters in cells:
            if n or not stratum:
                low, high = limits(parameters).written()
                yield Estimate(
                    stratum=stratum,
                    n=n,
                    rows=rows,
                    missing=missing,
                    k=k,
                    clusters=clusters,
                    point=point,
                    low=low,
                    high=high,
                    parameters=parameters,
                    **shared,
                )


def unknown_names(
    option: str, what: str, names: Iterable[str], known: Iterable[Collection[str]]
) -> Iterator[str]:
    """A fault for each name that an option gives and no pack has."""
    everything = {name for each in known for name in each}
    for name in names:
        if name not in everything:
            yield f"{option}: no row has the {what} {name!r}{suggestion(name, everything)}"
