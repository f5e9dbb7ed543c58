"""Which models answered?"""

from collections import Counter, defaultdict

from ts_findings import wording
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, doubt, note


def as_planned(evidence: Evidence) -> Found:
    """By system and not by pack, since two packs that name one system claim to have asked one model."""
    if not (lock := evidence.run.lock):
        return
    roles = {pack.id: pack.systems for pack in lock.packs}
    by_system: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (pack_id, role), names in evidence.models.items():
        by_system[roles[pack_id][role]].update(names)
    for name, names in by_system.items():
        system = lock.systems[name]
        said = f"The replies of the system {name} came from {wording.models(names)}"
        planned = system.params.get("model")
        if system.answers_as and names.keys() - {system.answers_as}:
            yield doubt("other_model", f"{said}, and the plan requires {system.answers_as}.")
        elif len(names) > 1:
            yield doubt("several_models", f"{said}, so the grades are those of no one model.")
        elif planned and not system.answers_as and names.keys() - {str(planned), ""}:
            yield note("model_renamed", f"{said}, and the plan asks for {planned}.")
