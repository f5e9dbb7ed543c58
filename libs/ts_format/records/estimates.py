"""estimates.json: every figure with its 95% interval."""

from typing import Literal

from ts_format.records.base import Hashes, Record, Sha256, Stratum
from ts_format.records.plan import Auroc, Judged, Quantile

Kind = Literal["rate", "score", "summary_only"]
Verdict = Literal["better", "worse", "higher", "lower", "not separated", "depends on load"]
Arguments = dict[str, int | float | str]
Range = tuple[float | None, float | None]
"""The bottom and the top, where they are known."""
Statements = int | float
"""How many statements hold together. It is 1 or more."""

UNSET = "(unset)"
"""The cell of the rows that lack a stratum key."""


class Proportion(
    Record, frozen=True, kw_only=True, tag_field="method", tag="proportion", gc=False, omit_defaults=True
):
    """Limits for a proportion, mapped back to `range`.

    The lower limit comes from `p_low` at `n_low`, with every missing value at the bottom of the range;
    the upper from `p_high` at `n_high`, with every one at the top. If `least` is given, limits that must
    hold together with others take its two sizes instead.
    """

    range: tuple[float, float]
    p_low: float
    n_low: float
    p_high: float
    n_high: float
    least: tuple[float, float] | None = None


class StretchedT(Record, frozen=True, kw_only=True, tag_field="method", tag="stretched_t", gc=False):
    """A t interval from the sums of squared and cubed errors of `units` items or clusters."""

    mean: float
    units: int
    squares: float
    cubes: float
    floor: float | None
    ceiling: float | None


class Corrected(
    Record, frozen=True, kw_only=True, tag_field="method", tag="corrected_with_missing", gc=False
):
    """The judge's pass rate, and the human pass rates among the items that it passed and failed."""

    judge: Proportion
    passed: Proportion
    failed: Proportion


class CorrectedVersion1(Record, frozen=True, kw_only=True, tag_field="method", tag="corrected", gc=False):
    """The same from observed values alone, for the method judge_corrected/1.

    `unjudged` is the share of items whose verdict is missing. A rate with no item behind it is null,
    and so is `unjudged` when no verdict is missing.
    """

    judge: Proportion | None
    passed: Proportion | None
    failed: Proportion | None
    unjudged: Proportion | None


class ByInfluence(Record, frozen=True, kw_only=True, tag_field="method", tag="influence", gc=False):
    """A proportion with items as units, and another with clusters if there are any. The outer limit holds."""

    items: Proportion
    clusters: Proportion | None


class OrderStatistics(
    Record, frozen=True, kw_only=True, tag_field="method", tag="order_statistics", gc=False
):
    """A quantile's `limits` for `m` times 1, 2, 4, 16, 256 and 65536.

    `filled` is the quantile with the missing values below all others, and above.
    """

    range: Range
    m: Statements
    filled: Range
    limits: tuple[Range, ...]


class OneStratum(Record, frozen=True, kw_only=True, gc=False):
    value: str
    n: int
    rows: int
    missing: int
    point: float | None
    parameters: Proportion


class Strata(Record, frozen=True, kw_only=True, tag_field="method", tag="strata", gc=False):
    """The cells behind a largest gap or a smallest ratio.

    With `shared`, some have an item or a cluster in common. Unless `complete`, one may not have been seen.
    """

    range: tuple[float, float]
    cells: tuple[OneStratum, ...]
    shared: bool
    complete: bool


Parameters = Proportion | StretchedT | Corrected | CorrectedVersion1 | ByInfluence | OrderStatistics | Strata


class Described(Record, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a number is. `metric` is its printed name, and nothing follows from how that is spelled.

    `figure` is the kind of figure, `of` the outcome or score behind it, and `arguments` what else defines it.
    """

    metric: str
    figure: str
    of: str
    arguments: Arguments = {}
    kind: Kind
    depends_on_load: bool = False


class Estimate(Described, frozen=True, kw_only=True, gc=False):
    """One metric in one cell.

    `n` counts items and `rows` rows, missing ones included; `missing` counts rows without a value and `k`
    rows that passed. The point uses observed values only. A null limit is infinite. `kind` is `rate` for a
    share from 0 to 1, `score` for a value in its own unit, and `summary_only` for a pack's own number,
    which has no interval and no parameters. `method` is the formula, as FAMILY/VERSION, and `estimator` its
    family.
    """

    higher_is_better: bool | None = None
    pack_id: str
    stratum: Stratum
    n: int
    rows: int
    missing: int
    k: int | None
    clusters: int | None
    point: float | None
    low: float | None
    high: float | None
    estimator: str
    method: str
    parameters: Parameters | None


class Bin(Record, frozen=True, kw_only=True):
    """The rows whose confidence is above `low` and at most `high`."""

    low: float
    high: float
    n: int
    mean_confidence: float
    accuracy: float


class CalibrationParameters(Record, frozen=True, kw_only=True):
    """`missing_share` is the weight of the rows whose outcome is missing, `known` the others' error."""

    known: float
    bias: float
    variance: float
    squared_weights: float
    missing_share: float


class Calibration(Record, frozen=True, kw_only=True):
    """Expected calibration error over ten bins."""

    metric: str
    pack_id: str
    n: int
    missing: int
    ece: float | None
    low: float
    high: float
    bins: list[Bin]
    parameters: CalibrationParameters


class ReplicateRate(Record, frozen=True, kw_only=True):
    replicate: int
    k: int
    observed: int
    missing: int
    rate: float | None


class ReplicateVariance(Record, frozen=True, kw_only=True):
    """`spread` is the highest rate minus the lowest; `unstable_items` differ between replicates."""

    metric: str
    pack_id: str
    rates: list[ReplicateRate]
    spread: float | None
    sd: float | None
    unstable_items: int


class ClassAnswers(Record, frozen=True, kw_only=True, gc=False):
    """The rows of one true class, by the class answered. `other` answers are no class."""

    target: str
    answers: dict[str, int]
    other: int
    missing: int


class Confusion(Record, frozen=True, kw_only=True):
    """A label's confusion table. `lost` counts the rows that lost their target too."""

    label: str
    pack_id: str
    classes: list[ClassAnswers]
    lost: int


class PackRows(Record, frozen=True, kw_only=True, omit_defaults=True):
    """One pack's rows as a whole. `cost` adds up the merged rows; the ledger has every attempt's.

    `not_due` counts the items besides, which an early stop or a sample left out.
    """

    pack_id: str
    items: int
    rows: int
    errors: int
    replicates: int
    completeness: Literal["checked", "unchecked"]
    cost: dict[str, float]
    not_due: int = 0

    @property
    def even(self) -> bool:
        """Whether every replicate has every item."""
        return self.rows == self.items * self.replicates


class Options(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The options given to ts-estimate. They add to what the lock pins and never override it."""

    by: list[str] = []
    calibrate: str | None = None
    ranges: dict[str, Range] = {}
    pass_at: list[int] = []
    judged: list[Judged] = []
    classes: list[str] = []
    auroc: list[Auroc] = []
    macro: list[str] = []
    quantile: list[Quantile] = []
    gap: list[str] = []


class Caveat(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Something that the intervals leave out."""

    code: str
    pack_id: str | None = None
    metric: str | None = None


class Estimates(Record, frozen=True, kw_only=True, omit_defaults=True):
    """`not_covered` is the `caveats` in words, which may change from one release to the next."""

    format: Literal["ts-estimates/2"]
    m: Statements = 1
    plan_sha256: Sha256 | None
    inputs: Hashes
    options: Options
    packs: list[PackRows]
    estimates: list[Estimate]
    calibration: list[Calibration]
    replicate_variance: list[ReplicateVariance]
    confusion: list[Confusion] = []
    caveats: list[Caveat]
    not_covered: list[str]


class Difference(Described, frozen=True, kw_only=True, gc=False):
    """B minus A for one metric in one cell, with `m` statements holding together.

    `n` counts the shared items when paired, and otherwise the items of both sides. `shared_clusters` is
    the method for different items from the same clusters. `gained` and `lost` count the shared items
    whose value rose and fell, where an item has one. `filled_low` and `filled_high` are the points with
    the missing values at their worst and best; they are null where no range bounds them.
    """

    stratum: Stratum
    method: Literal["paired", "unpaired", "shared_clusters"]
    interval_method: str
    m: Statements
    n: int
    missing: int
    only_a: int
    only_b: int
    gained: int | None
    lost: int | None
    a: float | None
    b: float | None
    point: float | None
    low: float | None
    high: float | None
    filled_low: float | None
    filled_high: float | None
