"""An early stop rests on the order of the items, and the order on a seed.

ts-recompute has repeated every look in that order, and qa/items.py compares it with the pinned data.
"""

from ts_figures import wording
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, doubt, note
from ts_format import layout


def seed_of_the_order(evidence: Evidence) -> Found:
    for whose, side in (("The run", evidence), ("The prior", evidence.prior)):
        if not (side and side.run.lock and (looks := side.run.looks) and looks.stopped_early):
            continue
        stopped = wording.stopped_at(sum(looks.graded.items.values()), sum(it.items for it in looks.packs))
        said = f"{whose} {stopped}, which came in an order set by the seed {side.run.lock.root_seed}."
        if evidence.options.expect_plan:
            yield note("stopped_early", f"{said} The grades hold unless the producer chose that seed.")
        else:
            said += " Whoever tries many seeds can find one that puts the easy items first."
            yield doubt("stopped_early", said, layout.LOOKS)
