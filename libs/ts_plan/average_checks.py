"""Every problem in the plan's macro averages, quantiles and gaps."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ts_core.problems import Problem, suggestion
from ts_format.pools import PACK_KEY, pools
from ts_format.records.plan import Gap, Macro, Plan, system_under_test
from ts_plan.yamlfile import Document

if TYPE_CHECKING:
    from ts_plan.plan_checks import CheckedPack

Place = tuple[str | int, ...]
Fault = tuple[str, Place]


def check(plan: Document[Plan], packs: Sequence["CheckedPack"]) -> Iterator[Problem]:
    analysis = plan.value.analysis
    for field, entries in (("macro", analysis.macro), ("gap", analysis.gap)):
        seen = set()
        for index, entry in enumerate(entries):
            if not entry:
                continue
            key = entry if isinstance(entry, str) else entry.by
            faults = [(f"{key!r} is listed twice", ())] if key in seen else _faults(field, key, entry, packs)
            seen.add(key)
            for message, place in faults:
                yield plan.problem(f"bad_{field}", message, "analysis", field, index, *place)
    if all(_declares(pack) for pack in packs):
        scores = [name for pack in packs for name in pack.manifest.declared_scores()]
        for index, quantile in enumerate(analysis.quantile):
            if quantile and quantile.score not in scores:
                message = f"no pack has the score {quantile.score!r}{suggestion(quantile.score, scores)}"
                yield plan.problem("bad_quantile", message, "analysis", "quantile", index, "score")


def _faults(field: str, key: str, entry: str | Macro | Gap, packs: Sequence["CheckedPack"]) -> list[Fault]:
    weights = list(entry.weights) if isinstance(entry, Macro) else []
    if field == "macro" and key == PACK_KEY:
        return list(_pool_faults(weights, packs))
    having = [pack for pack in packs if key in pack.strata]
    if not having:
        hint = suggestion(key, (known for pack in packs for known in pack.strata))
        return [(f"no pack has the stratum {key!r}{hint or '; list it under the `strata` of a pack'}", ())]
    if not any(map(_may_be_bounded, having)):
        return [(f"no pack with {key!r} has an outcome, or a score with both `min` and `max`", ())]
    known = [_values(pack, key) for pack in having]
    if not all(known):
        return []
    values = set[str]().union(*known)
    return [
        (f"no pack has the {key} {value!r}{suggestion(value, values)}", ("weights", value))
        for value in weights
        if value not in values
    ]


def _pool_faults(weights: list[str], packs: Sequence["CheckedPack"]) -> Iterator[Fault]:
    systems = {pack.entry.pack.id: system_under_test(pack.entry.pack.systems) for pack in packs}
    for pack_id in weights:
        if pack_id not in systems:
            yield f"no pack has the id {pack_id!r}{suggestion(pack_id, systems)}", ("weights", pack_id)
    found = pools(
        {pack_id: system for pack_id, system in systems.items() if not weights or pack_id in weights}
    )
    if not found:
        yield "an average over packs needs two packs that evaluate the same system", ()
    elif alone := sorted(set(weights).intersection(systems).difference(*found.values())):
        yield f"no other pack with a weight evaluates the same system as {alone[0]}", ("weights", alone[0])


def _values(pack: "CheckedPack", key: str) -> list[str]:
    return next((each.values or [] for each in pack.manifest.strata if each.name == key), [])


def _declares(pack: "CheckedPack") -> bool:
    return bool(pack.manifest.outcomes or pack.manifest.scores)


def _may_be_bounded(pack: "CheckedPack") -> bool:
    scores = pack.manifest.declared_scores().values()
    return (
        not _declares(pack) or bool(pack.manifest.outcomes) or any(None not in (s.min, s.max) for s in scores)
    )
