"""A bundle under audit: what the auditor brought, and what the checks have established so far."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ts_format.reader import Run
from ts_format.records.findings import LEVELS, Level, Limit

if TYPE_CHECKING:
    from ts_findings.finding import RowKey
    from ts_qa.steps import Answer, Ask

Observer = Callable[["RowKey", "Ask", "Answer", bool], None]


class Options(NamedTuple):
    """What the auditor knows or trusts, none of which comes from the bundle."""

    expect: str = ""
    expect_plan: str = ""
    signers: str = ""
    tsa_ca: str = ""
    prior: Path | None = None
    inputs: Mapping[str, Path] = {}
    private: Path | None = None
    allow: Collection[str] = ()


class Evidence:
    """`run` has been verified. `prior` is the earlier bundle, if the auditor gave it.

    A pack is at the level `figures` until a check raises it in `levels`.
    """

    def __init__(self, run: Run, options: Options, prior: "Evidence | None" = None) -> None:
        self.run, self.options, self.prior = run, options, prior
        self.levels: dict[str, Level] = {}
        self.limits: list[Limit] = []
        self.models: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.established: list[str] = []
        self.preregistered = False
        self.observers: list[Observer] = []
        """Each is shown every question in the traces with its tries, and whether that trace's row stands."""
        self.timestamps: dict[str, str] = {}
        """When the `plan` and the `bundle` existed at the latest, where an authority has proved it."""

    def level(self, pack_id: str, names: Collection[str] = ()) -> Level:
        """Of a pack, or of a figure that is made from these outcomes and scores of it."""
        if any(each.pack_id == pack_id and set(each.names) & set(names) for each in self.limits):
            return "figures"
        return self.levels.get(pack_id, "figures")


def lowest(levels: Collection[Level]) -> Level:
    return min(levels, key=LEVELS.index, default="figures")
