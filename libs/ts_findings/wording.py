"""The result in words, the same in the terminal and in the report."""

from collections.abc import Iterator

from ts_figures.wording import count
from ts_format.records.findings import AuditedPack, Finding, Findings, Limit

LEVELS = {
    None: "none. The files are not shown to be those that were sealed.",
    "files": "files. These are the files that were sealed. Not every grade is shown to follow from them.",
    "figures": "figures. The grades follow from the marks on each item. Those marks are the producer's word.",
    "replies": (
        "replies. The grades follow from the pinned questions and the recorded replies. "
        "That the system really gave those replies is the producer's word."
    ),
    "witnessed": "witnessed. The grades follow from replies that passed through a witness that you trust.",
}
HEADINGS = {
    "contradiction": "Contradictions: the bundle's files cannot all be true",
    "doubt": "Doubts: each could have raised a grade. To accept one, give --allow and its code",
    "note": "Notes",
}
MODELS_SHOWN = 5


def verdict(found: Findings, unmet_level: str | None = None) -> str:
    if found.verdict == "contradicted":
        return "FAILED. The evidence contradicts itself or what you expected. Do not rely on its grades."
    if found.verdict == "doubted":
        doubts = sum(each.kind == "doubt" and not each.allowed for each in found.findings)
        return f"IN DOUBT. Settle {count(doubts, 'doubt')} below before you rely on its grades."
    if unmet_level:
        return f"NOT ENOUGH. Nothing contradicts it, but you required the level {unmet_level}."
    if any(each.allowed for each in found.findings):
        return "PASSED, apart from the doubts that you allowed."
    return "PASSED. The evidence holds together, with no contradiction and no doubt."


def level(found: Findings) -> str:
    return f"Level reached: {LEVELS[found.level]}"


def limit(each: Limit) -> str:
    what = f"{', '.join(each.names)} of {each.pack_id}" if each.names else each.pack_id
    return f"Not checked against replies: {what}, since {each.reason}."


def facts(found: Findings) -> Iterator[str]:
    if any(each.code == "other_marks" and each.kind == "note" for each in found.findings):
        yield "The values are the producer's, and your own marks differ. Quote those in the note other_marks."
    alike: dict[frozenset[str], list[AuditedPack]] = {}
    for pack in (pack for pack in found.packs if pack.models):
        alike.setdefault(frozenset(pack.models), []).append(pack)
    for names, packs in alike.items():
        counts = {name: sum(pack.models[name] for pack in packs) for name in names}
        yield f"Replies in {', '.join(pack.pack_id for pack in packs)} came from: {models(counts)}."
    if found.preregistered:
        yield "The thresholds are part of the plan."
    yield from found.established
    if found.plan_sha256:
        yield f"Plan hash: {found.plan_sha256}"
    if found.bundle_sha256:
        yield f"Bundle hash: {found.bundle_sha256}"


def models(counts: dict[str, int]) -> str:
    names = sorted(counts, key=lambda name: (-counts[name], name))
    shown = [f"{name[:100] or 'an unnamed model'} ({counts[name]:,})" for name in names[:MODELS_SHOWN]]
    return ", ".join(shown + ["others"] * (len(names) > MODELS_SHOWN))


def heading(found: Finding) -> str:
    return "Doubts that you allowed" if found.allowed else HEADINGS[found.kind]
