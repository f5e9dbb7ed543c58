"""Is the bundle's record better than what the auditor got by asking again? docs/reference/reruns.md."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from ts_core.problems import Problem, Refusal
from ts_figures import wording
from ts_figures.differences import Pair
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, doubt, note
from ts_format import layout, parts, reader
from ts_format.records.estimates import Options
from ts_format.records.lock import Lock, LockedPack
from ts_format.records.row import Row
from ts_plan.card_checks import rewards_low_values
from ts_qa.settings import EARLIER_RUNS, without_earlier_runs
from ts_rows import samples
from ts_rows.columns import ABSENT
from ts_rows.packs import Pack
from ts_stats import replication

OF_THE_DAY = {"retried"}
"""Two honest runs need not be alike in this."""
INCIDENTAL = {"no_answer", "cut_off"}
MEANS = ("estimate", "worst_stratum", "paired_difference")


class Claim(NamedTuple):
    """An outcome or a score, and the direction in which the producer would gain by shifting it."""

    pack_id: str
    name: str
    upwards: bool


class Rerun:
    """The auditor's own run. A fault in it is a refusal, and never a finding about the bundle."""

    def __init__(self, path: str) -> None:
        run = reader.open_run(path)
        if not run.lock or not run.lock.rerun:
            raise Refusal(Problem("not_a_rerun", "was not frozen by `ts-freeze --from BUNDLE`", path))
        _ = run.environment
        self._lock = run.lock
        self.mismatch: str | None = None
        """Why this is no rerun of the bundle that was checked."""
        rows = io.BytesIO(msgspec.json.Encoder().encode_lines(list(_sampled(run, run.lock))))
        self._packs = samples.of_run(run, Options(), rows).packs

    def check(self, evidence: Evidence) -> Found:
        self.mismatch = _mismatch(self._lock, evidence.run)
        if self.mismatch:
            return
        recorded = samples.of_run(evidence.run, Options()).packs
        for pack in recorded.values():
            pack.stop = None  # the sample is drawn after the seal, and looked at once
        claims = sorted({*_graded(evidence.run, recorded)} or {*_declared(recorded)})
        testable = []
        for claim in claims:
            if reason := self._why_untested(claim, recorded[claim.pack_id]):
                said = f"Your rerun does not test {claim.name} of {claim.pack_id}, since {reason}."
                yield note("not_rerun", said)
            else:
                testable.append(claim)
        if not claims:
            yield note("not_rerun", "The bundle has no outcome that a rerun could test.")
        for claim in testable:
            verdict, said = _test(claim, recorded[claim.pack_id], self._packs[claim.pack_id], len(testable))
            if verdict == "confirmed":
                evidence.established.append(said)
            else:
                yield (doubt if verdict == "inconsistent" else note)(f"rerun_{verdict}", said)

    def _why_untested(self, claim: Claim, recorded: Pack) -> str | None:
        if not (fresh := self._packs.get(claim.pack_id)):
            return "it leaves that pack out"
        if claim.name in OF_THE_DAY or recorded.declaration(claim.name).depends_on_load:
            return "that depends on the day"
        if claim.name in recorded.scores and None in recorded.bounds(claim.name):
            return "that score has no range"
        if claim.name not in (fresh.outcomes if claim.name in recorded.outcomes else fresh.scores):
            return "none of its rows has that value"
        if not np.any(fresh.columns.ids.places_among(recorded.columns.ids) >= 0):
            return "the two have no item in common"
        return None


def _mismatch(lock: Lock, bundle: reader.Run) -> str | None:
    assert lock.rerun and bundle.seal
    if lock.rerun.bundle_sha256 != bundle.seal.sha256 or not (old := bundle.lock):
        return f"is a rerun of the bundle {lock.rerun.bundle_sha256}, and this one is {bundle.seal.sha256}"
    theirs = {pack.id: pack for pack in old.packs}
    for pack in lock.packs:
        if was := theirs.get(pack.id):
            # Freeze makes the data anew if the bundle has a plain table, or stopped early.
            remade = [layout.PINNED_DATA] if bundle.exists(layout.NOT_DUE) or not was.data else []
            ignored = [*remade, *map(was.params.get, EARLIER_RUNS)]
            if _asked(lock, pack, ignored) == _asked(old, was, ignored):
                continue
        return f"has been edited: its pack {pack.id} does not ask what the bundle's does"
    return None


def _asked(lock: Lock, pack: LockedPack, ignored_inputs: list[object]) -> object:
    systems = {role: lock.systems.get(name) for role, name in pack.systems.items()}
    return (
        {role: it and (it.api, it.params | {"base_url": None}) for role, it in systems.items()},
        without_earlier_runs(pack.params),
        {name: pin for name, pin in pack.inputs.items() if name not in ignored_inputs},
    )


def _sampled(run: reader.Run, lock: Lock) -> Iterator[Row]:
    """A pack that cannot do a part has done all its items, and the test allows only one from each cluster."""
    by_pack: dict[str | None, list[Row]] = {}
    for row in run.lines(layout.ITEMS, Row):
        by_pack.setdefault(row.pack_id, []).append(row)
    for pack in lock.packs:
        rows = by_pack.get(pack.id, [])
        order = parts.order_of(lock.root_seed, pack.pack)
        groups = parts.groups_in_order(order, [(row.item_id, row.cluster) for row in rows])
        yield from (rows[place] for place in sorted(group[0] for group in groups))


def _graded(run: reader.Run, packs: dict[str, Pack]) -> Iterator[Claim]:
    """The card says which way is up where it can: the producer wrote the pack's declarations too."""
    if not (run.card and run.scorecard and run.estimates):
        return
    behind = {(each.pack_id, each.metric): each.of for each in run.estimates.estimates}
    for indicator, grade in zip(run.card.indicators, run.scorecard.indicators, strict=True):
        for measured in (
            each for each in grade.measured if each.ref.source in MEANS and each.ref.bundle == "this"
        ):
            for pack_id in filter(None, (measured.pack_id, measured.ref.against)):
                name = behind.get((pack_id, measured.ref.name or ""), "")
                # An average over packs has no pack of its own.
                for pack in [packs[pack_id]] if pack_id in packs else packs.values():
                    if name not in (*pack.outcomes, *pack.scores):
                        continue
                    upwards = pack.declaration(name).higher_is_better is not False
                    if indicator.metric.expression:
                        # It may add the figure or subtract it.
                        yield from (Claim(pack.id, name, either) for either in (True, False))
                        continue
                    if name == measured.ref.name:
                        upwards = not rewards_low_values(indicator.assessment, run.card.levels)
                    yield Claim(pack.id, name, upwards != (pack_id == measured.ref.against))


def _declared(packs: dict[str, Pack]) -> Iterator[Claim]:
    for pack in packs.values():
        bounded = [name for name in pack.scores if None not in pack.bounds(name)]
        for name in {*pack.outcomes, *bounded} - OF_THE_DAY - INCIDENTAL:
            yield Claim(pack.id, name, pack.declaration(name).higher_is_better is not False)


def _test(claim: Claim, recorded: Pack, fresh: Pack, tests: int) -> tuple[replication.Verdict, str]:
    is_outcome = claim.name in recorded.outcomes
    pair = Pair(fresh, recorded)
    difference = pair.difference(claim.name, {}, 1 if is_outcome else tests)
    bottom, top = pair.figure(claim.name).range
    assert bottom is not None and top is not None
    low = -np.inf if difference.low is None else difference.low / (top - bottom)
    high = np.inf if difference.high is None else difference.high / (top - bottom)
    least, most = (low, high) if claim.upwards else (-high, -low)
    if is_outcome:
        theirs, ours = _passes(recorded, claim, missing=False), _passes(fresh, claim, missing=True)
        p = replication.p_value(
            replication.Tries(*theirs[id], *ours[id]) for id in ours.keys() & theirs.keys()
        )
    else:
        p = 0.0 if least > 0 else 1.0
    verdict = replication.verdict(p, most, tests)

    kind, subject = difference.kind, f"{claim.name} of {claim.pack_id}"
    point, interval = wording.with_interval(kind, difference.point, difference.low, difference.high, "+")
    side = "high" if claim.upwards else "low"
    margin = (
        f"{100 * replication.MARGIN:g} points" if is_outcome else f"{replication.MARGIN * (top - bottom):g}"
    )
    opening = {
        "inconsistent": f"The bundle's {subject} is {side}er than chance explains, given your rerun",
        "confirmed": f"Your rerun confirms that {subject} is at most {margin} too {side}",
        "inconclusive": f"Your rerun can neither show nor rule out that {subject} is {margin} too {side}",
    }[verdict]
    figures = (
        f"on {wording.count(difference.n, 'item')} the bundle has {wording.value(kind, difference.b)} "
        f"and you got {wording.value(kind, difference.a)}, a difference of {point} ({interval})"
    )
    figures += f", with {wording.count(difference.missing, 'value')} missing" if difference.missing else ""
    figures += f"; p = {p:.2g}" if is_outcome else ""
    figures += f", one of {tests} tests" if tests > 1 else ""
    return verdict, f"{opening}: {figures}."


def _passes(pack: Pack, claim: Claim, *, missing: bool) -> dict[str, tuple[int, int]]:
    """Each item's tries, and how many went the producer's way. `missing` is whether a missing one did."""
    values = pack.columns.values(claim.name)
    passed = np.where(np.isnan(values), missing, values == float(claim.upwards))
    counts = (pack.columns.items.tally(each).tolist() for each in (values != ABSENT, passed))
    return dict(zip(pack.columns.ids, zip(*counts, strict=True), strict=True))
