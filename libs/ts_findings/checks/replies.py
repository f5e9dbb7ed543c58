"""Do the rows follow from the pinned data and the recorded replies?"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import msgspec

from ts_core import cli, files
from ts_core.problems import Refusal, suggestion
from ts_findings.allowance import Exhausted
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, Suspicion, contradiction, note
from ts_findings.qa import recognition
from ts_format import layout
from ts_format.records.findings import Limit
from ts_format.records.lock import LockedPack
from ts_qa.inputs import Inputs
from ts_qa.values import Mistake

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
            reason = "the pack is the producer's own code" + (
                "" if pack.emits_items else ", and gives no rows"
            )
            evidence.limits.append(Limit(pack_id=pack.id, reason=reason))
    lines: dict[str, Lines] = {pack_id: {} for pack_id in ours}
    for line, whose in _lines(evidence) if ours else ():
        if whose.pack_id in lines:
            lines[whose.pack_id].setdefault(whose.item_id, []).append(line)
    for pack in ours.values():
        with TemporaryDirectory() as scratch:
            yield from _of_pack(evidence, pack, lines.pop(pack.id), Path(scratch))
    read = (pack for pack in ours.values() if pack.id in evidence.derived)
    if others := [pack.id for pack in read if not recognition.is_own(run, pack)]:
        said = f"The qa that ran {', '.join(others)} is an image, or another release or copy than yours."
        yield note("other_qa", f"{said} The rows were derived with yours.")


def refuse_unknown_inputs(evidence: Evidence) -> None:
    """An auditor must not believe that a file was compared, when a slip in its name kept it out."""
    runs = [evidence.run, *([evidence.prior.run] if evidence.prior else [])]
    packs = [pack for run in runs if run.lock for pack in run.lock.packs]
    known = {name for pack in packs if pack.private for name in pack.inputs} - {layout.PINNED_DATA}
    known |= {pack.data.name for pack in packs if pack.data}
    for name in sorted({name for name, _ in evidence.options.inputs} - known):
        cli.misuse(f"--input: the plan has no data set or private input {name!r}{suggestion(name, known)}")


def _lines(evidence: Evidence) -> Iterator[tuple[bytes, _Whose]]:
    from ts_format import rowfile

    decode = msgspec.json.Decoder(_Whose).decode
    with evidence.run.open(layout.ITEMS) as file:
        for _, lines in rowfile.batches(file, evidence.run.place(layout.ITEMS)):
            yield from ((line, decode(line)) for line in lines if line.strip())


def _of_pack(evidence: Evidence, locked: LockedPack, lines: Lines, scratch: Path) -> Found:
    from ts_findings.qa import inputs, unseen
    from ts_findings.qa.derivation import WRONG_SHAPE, Derivation
    from ts_findings.qa.pack import QaPack

    given: Inputs = inputs.BundleInputs(evidence.run, locked)
    if locked.private:
        from ts_plan.qa_inputs import UserInputs

        shown, others = inputs.shown_inputs(locked, evidence.options.inputs)
        for name in others:
            yield contradiction(
                "other_input", f"The {name} that you gave is not the one that {locked.id} pins."
            )
        source = {locked.data.name.partition("/")[0]} if locked.data else set()
        if lacking := sorted((locked.inputs.keys() | source) - shown.keys() - {layout.PINNED_DATA}):
            needed = " ".join(f"--input {name}=PATH" for name in lacking)
            reason = f"its data is private; to go further, ask to see it, and give {needed} --private DIR"
            evidence.limits.append(Limit(pack_id=locked.id, reason=reason))
            yield from unseen.check(evidence, locked, lines)
            return
        given = UserInputs(shown)
    derivation = None
    try:
        with evidence.allowance.spending():
            evidence.allowance.earn(sum(pin.size for pin in locked.inputs.values()))
            pack = QaPack(evidence, locked, given, scratch)
            pack.read_data()
            derivation = Derivation(evidence, pack, lines)
            derivation.run()
    except (Exhausted, Refusal, MemoryError, *WRONG_SHAPE) as error:
        cause = TOO_COSTLY if isinstance(error, Exhausted | MemoryError) else str(error).partition("\n")[0]
        evidence.limits.append(Limit(pack_id=locked.id, reason="your own qa cannot follow its plan"))
        yield unseen.not_followed(locked, cause, lines)
        so_far = derivation.marks.findings() if derivation else ()
        yield from (found for found in so_far if not isinstance(found, Suspicion))
        return
    yield from derivation.findings()
    evidence.derived.update([locked.id] if pack.traces else [])
    evidence.data_rows[locked.id] = pack.data_rows
    yield from _as_frozen(evidence, pack)
    evidence.retried[locked.id] = derivation.origins.retried
    for role, names in derivation.origins.models.items():
        evidence.models[locked.id, role] = names
    _set_level(evidence, pack)


def _as_frozen(evidence: Evidence, pack: "QaPack") -> Found:
    """What freeze derives from the plan and the data must still follow from them."""
    from ts_findings.qa import inputs

    locked, scores = pack.locked, pack.locked.manifest.declared_scores()
    for own in pack.evaluation.scores:
        stated = scores.get(own["name"])
        if stated and (stated.min, stated.max) != (own.get("min"), own.get("max")):
            said = f"The lock gives {own['name']} of {pack.id} another range than its plan does."
            yield contradiction("lock_edited", said, layout.LOCK)
    if not (locked.data and (pin := locked.inputs.get(layout.PINNED_DATA))):
        return
    if (rows := pack.data_rows) != locked.data.rows:
        said = (
            f"The data set of {pack.id} had {locked.data.rows:,} rows when it was frozen, and has {rows:,}."
        )
        yield contradiction("lock_edited", said, layout.LOCK)
    sources = [path for name, path in evidence.options.inputs if name == locked.data.name]
    made = [files.sha256_file(pack.rows_path)] if locked.private else []
    for source in () if locked.private else sources:
        try:
            inputs.pin_rows(source, locked, pack.evaluation, pack.rows_path)
            made.append(files.sha256_file(pack.rows_path))
        except (Refusal, Mistake):
            made.append("")
    if pin.sha256 in made:
        evidence.established.append(f"The items of {pack.id} are those of your {locked.data.name}.")
    elif made:
        said = f"The questions and answers that {pack.id} pins are not those of your {locked.data.name}."
        yield contradiction("other_input", said, f"{layout.INPUTS}/{pack.id}")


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
