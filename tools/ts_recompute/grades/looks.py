"""Stopping early, by looks.md. Every look is graded again, and only the last may be settled."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil

from ..bundle import CARD, LOCK, LOOKS, Bundle
from ..figures import Figures
from ..findings import Json, reading, require
from ..records import EARLY_SHARES, Card, Lock, Options
from ..upgrades import read_document
from .scorecard import Grader
from .sources import Runs, needs_prior

MIN_GROUPS = 30


def check_looks(bundle: Bundle, lock: Lock, runs: dict[str, list[Figures]]) -> None:
    findings, stated, card = bundle.findings, read_document(bundle, LOOKS), bundle.record(CARD, Card)
    findings.uses("looks", check_looks)
    labelled = any(entry.labels for entry in lock.analysis.judged)
    require(lock.score_card and not labelled, LOCK, "stops early, which needs a pinned card and no labels")
    graded = {figures.pack.id: figures for figures in runs["this"]}
    listings = {pack.id: graded[pack.id].pack.part.listing for pack in lock.packs}
    fewest = min(len(listing.groups) for listing in listings.values())
    factors: dict[float, float] = {share: 25 for share in EARLY_SHARES if ceil(fewest * share) >= MIN_GROUPS}
    factors[1] = 1.25 if factors else 1

    looks = []
    for (share, m), its_own in zip(factors.items(), stated["looks"]):
        packs = [at_look(figures, share, m) for figures in graded.values()]
        methods = packs[0].choices.methods
        grader = Grader(card, lock.access_tier, Runs(runs | {"this": packs}, methods, True), {}, findings)
        grades = list(grades_of(grader, its_own)) if any(figures.metrics for figures in packs) else []
        settled = bool(grades) and all(grade["settled"] for grade in grades)
        items = {figures.pack.id: figures.pack.items for figures in packs}
        looks.append({"share": share, "m": m, "items": items, "settled": settled, "grades": grades})
        if settled or share == 1:
            break
    else:
        findings.contradict(LOOKS, "the run stopped before any look was settled")
    findings.check(
        len(looks) == len(stated["looks"]), LOOKS, "the run is not graded at its first settled look"
    )
    sizes = [
        {"pack_id": p, "items": its.entries.size, "groups": len(its.groups)} for p, its in listings.items()
    ]
    findings.compare(LOOKS, "", stated, {"shares": list(factors), "packs": sizes, "looks": looks}, "the rows")
    findings.checked["look"] = len(looks)
    if "prior" not in runs and any(map(needs_prior, card.indicators)):
        findings.not_checked.append("the grades at each look that read the prior run, which was not given")


def at_look(graded: Figures, share: float, m: float) -> Figures:
    """The items of a look are among those of every later one, so its rows are among the run's own."""
    pack, choices = graded.pack, graded.choices._replace(options=Options())
    if (share, m, choices) == (pack.part.share, pack.part.m, graded.choices):
        return graded
    part = pack.part.listing.look(share, m)
    return Figures(pack.of_items(part.due, part), choices, graded.findings)


def grades_of(grader: Grader, stated: Json) -> Iterator[Json]:
    for indicator in grader.card.indicators:
        with reading(CARD):
            grade = grader.grade(indicator)
        if indicator.is_audit_question or not grade.assessable:
            continue
        if needs_prior(indicator) and "prior" not in grader.runs.derived:
            yield {entry["id"]: entry for entry in stated["grades"]}[indicator.id]
        else:
            settled = bool(grade.measured) and grade.verdict != "indeterminate"
            shown = ("id", "level", "between", "value", "low", "high")
            yield {key: getattr(grade, key) for key in shown} | {"settled": settled}
