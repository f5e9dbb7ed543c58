"""Was this plan, with its thresholds, fixed before the run?"""

from contextlib import suppress

import msgspec

from ts_findings.attempts import folder_of
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, Suspicion, contradiction, doubt, harmless, note
from ts_format import layout
from ts_format.records.estimates import Options
from ts_format.records.run import Opened
from ts_verify import ts_verify
from ts_verify.ts_verify import seconds

CLOCKS_DIFFER_S = 300
PLAN_STAMP, PLAN_SIGNATURE = (ts_verify.LOCK_ATTESTATION + end for end in (".tsr", ".sig"))


def expected_hash(evidence: Evidence) -> Found:
    expected, actual = evidence.options.expect_plan, evidence.run.plan_sha256
    if expected and expected == actual:
        evidence.established.append("The plan is the one that you expected.")
    elif expected:
        found = f"its hash is {actual}" if actual else "the bundle has no plan"
        yield contradiction("other_plan", f"The plan is not the one that you expected: {found}.", layout.LOCK)


def thresholds(evidence: Evidence) -> Found:
    lock, scorecard, estimates = evidence.run.lock, evidence.run.scorecard, evidence.run.estimates
    evidence.preregistered = bool(lock and scorecard and lock.score_card and not lock.reuses_replies())
    if scorecard and not lock:
        said = "No plan was frozen, so the thresholds may have been chosen to suit the results."
        yield note("no_plan", said)
    elif scorecard and lock and not lock.score_card:
        said = "The plan has no thresholds. These were chosen after the freeze, perhaps to suit the results."
        yield doubt("late_thresholds", said, layout.CARD)
    if lock and estimates and estimates.options != Options():
        given = ", ".join(name for name in Options.__struct_fields__ if getattr(estimates.options, name))
        said = f"Options of the analysis were chosen after the freeze ({given})"
        if scorecard and lock.score_card and scorecard.method == "grading/1":
            yield Suspicion("late_options", f"{said}. Without them", layout.ESTIMATES)
        else:
            effect = " The grades do not rest on them." if scorecard and lock.score_card else ""
            yield harmless("late_options", f"{said}.{effect}", layout.ESTIMATES)


def attestations_fit(evidence: Evidence) -> Found:
    """Whoever made them, and whether or not the auditor trusts them, they must be of this very plan."""
    run = evidence.run
    stamp, signature = run.attestation(PLAN_STAMP), run.attestation(PLAN_SIGNATURE)
    if not run.plan_sha256:
        return
    if stamp and bytes.fromhex(run.plan_sha256) not in stamp.content:
        yield contradiction(
            "attested_another_plan", "The plan is not the one that was timestamped.", PLAN_STAMP
        )
    if signature and not evidence.options.signers:
        command = ["ssh-keygen", "-Y", "check-novalidate", "-n", ts_verify.PLAN_NAMESPACE, "-s"]
        with suppress(OSError, ts_verify.NoAnswer):
            reply = ts_verify.call(command, signature, run.read(layout.LOCK))
            if not ts_verify.agrees(reply, no="Could not verify signature"):
                said = "The plan is not the one that was signed."
                yield contradiction("attested_another_plan", said, PLAN_SIGNATURE)


def timestamps(evidence: Evidence) -> Found:
    """A stamp that says too late a time needs no checking to be held against its own bundle."""
    attempts = [attempt for own in evidence.attempts.values() for attempt in own]
    stamped = evidence.timestamps.get("plan") or _stated_time(evidence)
    if not attempts or not (stamped or evidence.timestamps):
        return
    starts = [attempt.started_utc for attempt in attempts]
    starts += filter(None, (_first_connection(evidence, folder_of(attempt)) for attempt in attempts))
    ends = [attempt.finished_utc for attempt in attempts if attempt.finished_utc]
    try:
        began, finished = min(map(seconds, starts)), sorted(map(seconds, ends))
    except ValueError as error:
        yield contradiction("impossible_times", f"A time of the run cannot be read: {error}.", layout.LEDGER)
        return
    if stamped and seconds(stamped) > min([began + CLOCKS_DIFFER_S, *finished]):
        said = f"The plan was timestamped at {stamped}, after the run had begun at {min(starts)}."
        yield doubt("late_timestamp", said, PLAN_STAMP)
    sealed = evidence.timestamps.get("bundle")
    if sealed and max([began, *finished]) > seconds(sealed) + CLOCKS_DIFFER_S:
        said = f"The bundle existed by {sealed}, yet says that its run went on until {max(ends or starts)}."
        yield contradiction("impossible_times", said, layout.LEDGER)


def _stated_time(evidence: Evidence) -> str | None:
    if stamp := evidence.run.attestation(PLAN_STAMP):
        with suppress(OSError, ts_verify.NoAnswer):
            return ts_verify.stated_time(stamp)
    return None


def _first_connection(evidence: Evidence, folder: str) -> str | None:
    if evidence.run.exists(name := f"{folder}/{layout.GATE_LOG}"):
        with evidence.run.open(name) as file, suppress(ValueError):
            return msgspec.json.decode(file.readline(1 << 16), type=Opened).utc
    return None
