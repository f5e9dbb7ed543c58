"""An early stop or a sample rests on the order of the items, and the order on a seed.

ts-recompute has repeated every look in that order, and qa/items.py compares it with the pinned data.
"""

from ts_figures import wording
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, doubt, note
from ts_format import layout


def seed_of_the_order(evidence: Evidence) -> Found:
    for whose, side in (("The run", evidence), ("The prior", evidence.prior)):
        if not (side and (lock := side.run.lock)):
            continue
        if (looks := side.run.looks) and looks.stopped_early:
            due, items = sum(looks.graded.items.values()), sum(pack.items for pack in looks.packs)
            code, did, place = "stopped_early", wording.stopped_at(due, items), layout.LOOKS
        elif left := sum(map(len, side.run.not_due.values())):
            code, place = "seeded_sample", layout.LOCK
            did = f"is a sample that leaves out {wording.count(left, 'item')} and asks the first ones"
        else:
            continue
        said = f"{whose} {did}, which came in an order set by the seed {lock.root_seed}."
        if evidence.options.expect_plan:
            yield note(code, f"{said} The grades hold unless the producer chose that seed.")
        else:
            said += " Whoever tries many seeds can find one that puts the easy items first."
            yield doubt(code, said, place)
