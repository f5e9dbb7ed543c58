"""Do the rows follow from the pinned data and the recorded replies?"""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import msgspec

from ts_core.problems import Refusal
from ts_findings.allowance import Exhausted
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, Suspicion, contradiction, note
from ts_findings.qa import recognition
from ts_format import layout
from ts_format.records.findings import Limit
from ts_format.records.lock import LockedPack
from ts_qa.inputs import Inputs

if TYPE_CHECKING:
    from ts_findings.qa.pack import QaPack

TOO_COSTLY = "checking took far longer than an honest bundle of this size does"
Lines = dict[str, list[bytes]]
"""A pack's lines of items.jsonl, by item."""


class _Whose(msgspec.Struct):
    item_id: str
    pack_id: str = ""


def derived(evidence: Evidence) -> Found:
    run = evidence.run
    if not run.lock:
        reason = "its rows come from no frozen plan, and could be any selection"
        packs = run.estimates.packs if run.estimates else []
        evidence.limits += [Limit(pack_id=pack.pack_id, reason=reason) for pack in packs]
        return
    ours = {
        pack.id: pack for pack in run.lock.packs if recognition.is_qa(run, pack, evidence.attempts[pack.id])
    }
    for pack in run.lock.packs:
        if pack.id not in ours:
            reason = "it is not the qa pack" if pack.emits_items else "it gives only a summary"
            evidence.limits.append(Limit(pack_id=pack.id, reason=reason))
    lines: dict[str, Lines] = {pack_id: {} for pack_id in ours}
    for line, whose in _lines(evidence) if ours else ():
        if whose.pack_id in lines:
            lines[whose.pack_id].setdefault(whose.item_id, []).append(line)
    for pack in ours.values():
        with ExitStack() as cleanup:
            yield from _of_pack(evidence, pack, lines.pop(pack.id), cleanup)
    read = (pack for pack in ours.values() if pack.id in evidence.derived)
    if others := [pack.id for pack in read if not recognition.is_own(run, pack)]:
        said = f"The qa that ran {', '.join(others)} is an image, or another release or copy than yours."
        yield note("other_qa", f"{said} The rows were derived with yours.")


def _lines(evidence: Evidence) -> Iterator[tuple[bytes, _Whose]]:
    from ts_format import rowfile

    decode = msgspec.json.Decoder(_Whose).decode
    with evidence.run.open(layout.ITEMS) as file:
        for _, lines in rowfile.batches(file, evidence.run.place(layout.ITEMS)):
            yield from ((line, decode(line)) for line in lines if line.strip())


def _of_pack(evidence: Evidence, locked: LockedPack, lines: Lines, cleanup: ExitStack) -> Found:
    from ts_findings.qa import as_frozen, inputs, private_data
    from ts_findings.qa.derivation import Derivation
    from ts_findings.qa.pack import QaPack
    from ts_findings.qa.traces import WRONG_SHAPE

    given: Inputs = inputs.BundleInputs(evidence.run, locked)
    if locked.private:
        from ts_plan.qa_inputs import UserInputs

        shown, others = inputs.shown_inputs(locked, evidence.options.inputs)
        if locked.data and locked.data.name in others:
            said = f"The {locked.data.name} that you gave is not the one that {locked.id} pins."
            yield contradiction("other_input", said)
        source = {locked.data.name.partition("/")[0]} if locked.data else set()
        if lacking := sorted((locked.inputs.keys() | source) - shown.keys() - {layout.PINNED_DATA}):
            needed = " ".join(f"--input {name}=PATH" for name in lacking)
            reason = f"its data is private; to go further, ask to see it, and give {needed} --private DIR"
            evidence.limits.append(Limit(pack_id=locked.id, reason=reason))
            yield from private_data.check(evidence, locked, lines)
            return
        given = UserInputs(shown)
    derivation = None
    try:
        with evidence.allowance.spending():
            evidence.allowance.earn(sum(pin.size for pin in locked.inputs.values()))
            pack = QaPack(evidence, locked, given, cleanup)
            pack.read_data()
            derivation = Derivation(evidence, pack, lines)
            derivation.run()
    except (Exhausted, Refusal, MemoryError, *WRONG_SHAPE) as error:
        cause = TOO_COSTLY if isinstance(error, Exhausted | MemoryError) else str(error).partition("\n")[0]
        evidence.limits.append(Limit(pack_id=locked.id, reason="your own qa cannot follow its plan"))
        yield private_data.not_followed(locked, cause, lines)
        so_far = derivation.traces.comparison.findings() if derivation else ()
        yield from (found for found in so_far if not isinstance(found, Suspicion))
        return
    yield from derivation.findings()
    evidence.derived.update([locked.id] if pack.traces else [])
    evidence.data_rows[locked.id] = pack.data_rows
    yield from as_frozen.check(evidence, pack)
    evidence.retried[locked.id] = derivation.traces.origins.seen.retried
    for role, names in derivation.traces.origins.seen.models.items():
        evidence.models[locked.id, role] = names
    _set_level(evidence, pack)


def _set_level(evidence: Evidence, pack: "QaPack") -> None:
    limits = evidence.limits
    if not pack.traces:
        limits.append(
            Limit(pack_id=pack.id, reason="its traces are private; ask for them, and give --private DIR")
        )
    elif any(system.api == "python" for system in pack.systems.values()):
        limits.append(Limit(pack_id=pack.id, reason="its replies come from the producer's own Python code"))
    else:
        evidence.levels[pack.id] = "replies"
        if names := sorted(pack.evaluation.checks.calls):
            reason = "the producer's own Python code gave those marks"
            limits.append(Limit(pack_id=pack.id, names=names, reason=reason))
        if "latency_s" in evidence.graded_names():
            limits.append(Limit(pack_id=pack.id, names=["latency_s"], reason="the producer's clock timed it"))
