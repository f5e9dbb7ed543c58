"""What freeze derives from a qa plan and its data must still follow from them."""

from ts_core import files
from ts_core.problems import Refusal
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, contradiction
from ts_findings.qa import inputs
from ts_findings.qa.pack import QaPack
from ts_format import layout
from ts_qa.values import Mistake


def check(evidence: Evidence, pack: QaPack) -> Found:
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
