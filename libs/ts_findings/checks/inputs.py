"""Are the inputs those that the auditor has a copy of? `qa/` compares a data set, and private inputs."""

from ts_core import cli
from ts_core.problems import suggestion
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, contradiction
from ts_format import layout, trees


def refuse_unknown(evidence: Evidence) -> None:
    """An auditor must not believe that a file was compared, when a slip in its name kept it out."""
    runs = [evidence.run, *([evidence.prior.run] if evidence.prior else [])]
    packs = [pack for run in runs if run.lock for pack in run.lock.packs]
    known = {name for pack in packs for name in pack.inputs} - {layout.PINNED_DATA}
    known |= {pack.data.name for pack in packs if pack.data}
    for name in sorted({name for name, _ in evidence.options.inputs} - known):
        cli.misuse(f"--input: the plan has no input {name!r}{suggestion(name, known)}")


def as_given(evidence: Evidence) -> Found:
    """Several packs may each have an input of one name, so a file need only be one of those."""
    packs = evidence.run.lock.packs if evidence.run.lock else []
    data_sets = {pack.data.name for pack in packs if pack.data}
    for name, path in evidence.options.inputs:
        pins = {pack.id: pack.inputs[name] for pack in packs if name in pack.inputs}
        if name in data_sets or not pins:
            continue
        own = trees.pin(path)
        if same := [pack_id for pack_id, pin in pins.items() if pin == own]:
            evidence.established.append(f"The input {name} of {', '.join(same)} is the same as yours.")
        else:
            yield contradiction("other_input", f"The {name} that you gave is not one that the plan pins.")
