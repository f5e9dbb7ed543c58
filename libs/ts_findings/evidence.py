"""A bundle under audit: what the auditor brought, and what the checks have established so far."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ts_findings import attempts
from ts_findings.allowance import Allowance
from ts_format.reader import Run
from ts_format.records.findings import LEVELS, Level, Limit
from ts_format.records.run import Attempt

if TYPE_CHECKING:
    from ts_findings.finding import RowKey
    from ts_findings.matching import Traffic


class AuditOptions(NamedTuple):
    """What the auditor knows or trusts, none of which comes from the bundle."""

    expect: str = ""
    expect_plan: str = ""
    signers: str = ""
    tsa_ca: str = ""
    witnesses: str = ""
    prior: Path | None = None
    inputs: Sequence[tuple[str, Path]] = ()
    private: Path | None = None
    allow: Collection[str] = ()


class Evidence:
    """`run` has been verified. `prior` is the earlier bundle, if the auditor gave it.

    A pack is at the level `figures` until a check raises it in `levels`.
    """

    def __init__(self, run: Run, options: AuditOptions) -> None:
        self.run, self.options = run, options
        self.prior: Evidence | None = None
        self.levels: dict[str, Level] = {}
        self.limits: list[Limit] = []
        self.allowance = Allowance()
        self.derived: set[str] = set()
        """The packs whose traces were read."""
        self.models: dict[tuple[str, str], Counter[str]] = {}
        """By pack and role, how many replies carry each name."""
        self.retried: dict[str, set[RowKey]] = {}
        self.data_rows: dict[str, int] = {}
        self.established: list[str] = []
        self.preregistered = False
        self.timestamps: dict[str, str] = {}
        """When the `plan` and the `bundle` existed at the latest, where an authority has proved it."""

    @cached_property
    def attempts(self) -> dict[str, list[Attempt]]:
        return attempts.by_pack(self.run)

    @cached_property
    def traffic(self) -> "Traffic | None":
        """If the plan names a witness."""
        if not (self.run.lock and self.run.lock.witnesses()):
            return None
        from ts_findings.matching import Traffic

        return Traffic()

    def graded_names(self) -> set[str]:
        """The outcomes and scores that some grade rests on."""
        grades = self.run.scorecard.indicators if self.run.scorecard else []
        read = {(each.pack_id, each.ref.name) for grade in grades for each in grade.measured}
        figures = self.run.estimates.estimates if self.run.estimates else []
        return {each.of for each in figures if (each.pack_id, each.metric) in read}

    def level(self, pack_id: str, names: Collection[str] = ()) -> Level:
        """Of a pack, or of a figure that is made from these outcomes and scores of it."""
        limits = (each for each in self.limits if each.pack_id == pack_id)
        if any(not each.names or set(each.names) & set(names) for each in limits):
            return "figures"
        return self.levels.get(pack_id, "figures")


def lowest(levels: Collection[Level]) -> Level:
    return min(levels, key=LEVELS.index, default="figures")
