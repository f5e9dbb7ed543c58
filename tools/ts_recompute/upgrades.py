"""All that differs in older formats. A document is read as the newest, with the methods of its own day."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .bundle import ENVIRONMENT, ESTIMATES, LABELS, LOCK, LOOKS, SCORECARD, SOURCES, Bundle
from .findings import UNCHECKED, Contradiction, Json, reading, require

FORMATS = {
    LOCK: ["ts-lock/1", "ts-lock/2"],
    ENVIRONMENT: ["ts-environment/1"],
    LOOKS: ["ts-looks/1"],
    LABELS: ["ts-labels/1"],
    SOURCES: ["ts-sources/1", "ts-sources/2"],
    ESTIMATES: ["ts-estimates/1", "ts-estimates/2"],
    SCORECARD: ["ts-scorecard/1", "ts-scorecard/2"],
}


class Methods(NamedTuple):
    """They follow from a document's format, so that it cannot pick an older one that suits it better."""

    wilson: str
    judge_corrected: str
    grading: str
    compares_uneven_replicates: bool
    options_change_pinned_grades: bool


METHODS = {
    1: Methods("wilson/1", "judge_corrected/1", "grading/1", True, True),
    2: Methods("wilson/2", "judge_corrected/2", "grading/2", False, False),
}


def read_document(bundle: Bundle, name: str) -> Json:
    """In the newest form, less its `format`."""
    with reading(name):
        document, known = bundle.json(name), FORMATS[name]
        stated = document.pop("format", None)
        if stated not in known:
            raise Contradiction(name, f"is not in the format {' or '.join(known)}, so it cannot be checked")
        bundle.versions[name] = known.index(stated) + 1
        return UPGRADES[stated](document) if stated in UPGRADES else document


def methods_of(bundle: Bundle, name: str) -> Methods:
    """Those of a document that has been read. It was written last, so nothing before it can be newer."""
    own = bundle.versions[name]
    for other, version in bundle.versions.items():
        message = f"is in version {own}, though it follows from a {other} of version {version}"
        require(version <= own, name, message)
    return METHODS[own]


def lock_1(lock: Json) -> Json:
    require(not lock.keys() & {"stop_early", "sample"}, LOCK, "has what only version 2 allows")
    for pack in lock["packs"]:
        manifest = pack["manifest"]
        as_written = pack["resources"] == manifest["resources"] and not pack.keys() & {"data", "publish_ids"}
        require(as_written, LOCK, f"{pack['id']} has what only version 2 allows")
        for index, score in enumerate(manifest["scores"] if manifest["name"] == "qa" else []):
            if (declared := {"name": score} if isinstance(score, str) else score)["name"] == "latency_s":
                manifest["scores"][index] = declared | {"depends_on_load": True}
    return lock


def estimates_1(estimates: Json) -> Json:
    unstated = dict.fromkeys(["figure", "of", "arguments", "higher_is_better", "depends_on_load"], UNCHECKED)
    figures = [unstated | {"method": f"{entry['estimator']}/1"} | entry for entry in estimates["estimates"]]
    return {"caveats": UNCHECKED} | estimates | {"estimates": figures}


def scorecard_1(scorecard: Json) -> Json:
    return {"method": "grading/1"} | scorecard


UPGRADES: dict[str, Callable[[Json], Json]] = {
    "ts-lock/1": lock_1,
    "ts-estimates/1": estimates_1,
    "ts-scorecard/1": scorecard_1,
}
