"""ts-estimates/1 to ts-estimates/2. Directions and a corrected rate's labels were known only to the lock."""

import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
ATTEMPTS = re.compile(r"pass([@^])(\d+)\((.*)\)", re.DOTALL)


def upgrade(old: Json) -> Json:
    of_confidence = {
        (each["pack_id"], f"{figure}({each['metric']})"): {"figure": figure, "of": each["metric"]}
        for each in old["calibration"]
        for figure in ("brier", "confident_and_wrong")
    }
    for estimate in old["estimates"]:
        estimate |= of_confidence.get((estimate["pack_id"], estimate["metric"])) or _described(estimate)
        estimate["method"] = f"{estimate['estimator']}/1"
    return old | {"format": "ts-estimates/2", "caveats": list(_caveats(old))}


def _described(estimate: Json) -> Json:
    """An outcome may be named like a derived figure, but only an outcome counts its passes."""
    name = estimate["metric"]
    if estimate["estimator"] == "judge_corrected":
        return {"figure": "corrected", "of": name.removeprefix("corrected(")[:-1]}
    if estimate["kind"] == "rate" and estimate["k"] is None and (found := ATTEMPTS.fullmatch(name)):
        figure = "pass_at" if found[1] == "@" else "pass_all"
        return {"figure": figure, "of": found[3], "arguments": {"k": int(found[2])}}
    return {"figure": {"rate": "outcome", "score": "score"}.get(estimate["kind"], "summary"), "of": name}


def _caveats(old: Json) -> Iterator[Json]:
    yield {"code": "sampling_only"}
    for pack in old["packs"]:
        if pack["rows"] and pack["completeness"] == "unchecked":
            yield {"code": "completeness_unchecked", "pack_id": pack["pack_id"]}
    for pack in old["packs"]:
        where = f" in {pack['pack_id']}" if len(old["packs"]) > 1 else ""
        if f"No row states a confidence{where}, so calibration is not estimated." in old["not_covered"]:
            yield {"code": "no_confidence", "pack_id": pack["pack_id"]}
    for estimate in old["estimates"]:
        if not estimate["stratum"] and (code := _code(estimate)):
            yield {"code": code, "pack_id": estimate["pack_id"], "metric": estimate["metric"]}


def _code(estimate: Json) -> str | None:
    if estimate["estimator"] != "stretched_t":
        return {"summary": "summary_only", "corrected": "labels_assumed_random"}.get(estimate["figure"])
    if estimate["missing"]:
        return "missing_without_range"
    ends = estimate["parameters"]["floor"], estimate["parameters"]["ceiling"]
    return "no_limits" if (estimate["low"], estimate["high"]) == ends else None
