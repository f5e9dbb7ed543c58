"""What was tested and how: the systems, the data, the prompts and the checks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from ts_figures import wording
from ts_findings.wording import models
from ts_format.records.estimates import PackRows
from ts_format.records.lock import LockedPack
from ts_items import messages
from ts_items.records import as_text
from ts_qa.check import Check
from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, facts, folded, label, note, quoted, some, table, tag

PROMPTS = {
    "system_prompt": "System prompt",
    "turns": "Earlier turns",
    "prompt": "Prompt",
    "follow_ups": "Follow-ups",
    "tools": "Tools",
}
MAX_TEXT = 4000
MAX_METHODS = 50
MAX_PACKS = 500
MAX_SOURCES = 50
OPEN_ROWS = 12


def section(evidence: Evidence) -> Content:
    sizes, lock = {each.pack_id: each for each in evidence.estimates.packs}, evidence.run.lock
    answered = {each.pack_id: each.models for each in evidence.findings.packs}
    rows = (
        [label(name), _systems(evidence, name), models(answered.get(name, {})), _size(sizes[name])]
        for name in evidence.packs[:MAX_PACKS]
    )
    listed = table(["Name", "System", "Replies came from", "Size"], rows)
    alike = defaultdict(list)
    for pack in lock.packs if lock else ():
        method = pack.folder, pack.image, pack.params, pack.inputs, pack.private
        alike[msgspec.json.encode(method, order="deterministic")].append(pack)
    return [
        listed if len(sizes) <= OPEN_ROWS else folded(f"The {len(sizes):,} evaluations", listed),
        cut_short(len(sizes), MAX_PACKS, "evaluations"),
        [_method(packs, len(alike) <= 2) for packs in list(alike.values())[:MAX_METHODS]],
        cut_short(len(alike), MAX_METHODS, "methods", "plan.lock.json has"),
        _sources(evidence),
        facts(
            [
                ("Access to the system", lock.access_tier.replace("_", " ")),
                ("Plan hash", tag("code", evidence.run.plan_sha256)),
            ]
        )
        if lock
        else None,
        note(
            "It covers the systems, data, prompts and checks. If you were sent it before the run, compare "
            "them."
        )
        if lock
        else None,
    ]


def _size(pack: PackRows) -> Content:
    if not pack.rows:
        return "summary only"
    items = wording.count(pack.items + pack.not_due, "item")
    items = f"{pack.items:,} of {items}" if pack.not_due else items
    return (
        f"{items} in {pack.rows:,} rows"
        if not pack.even
        else items + f" × {pack.replicates:,} replicates" * (pack.replicates > 1)
    )


def _systems(evidence: Evidence, pack_id: str) -> Content:
    run, pack = evidence.run, evidence.run.locked(pack_id)
    if not (run.lock and pack):
        sources = [each for each in run.sources.sources if pack_id in each.pack_ids] if run.sources else []
        # A file that holds several models has a pack for each, which bears its name.
        names = {model for each in sources for model in each.models}
        return label(min(names)) if len(names) == 1 else None if names else "not recorded"
    lines = []
    for role, name in pack.systems.items():
        params = dict(run.lock.systems[name].params)
        place = " at ".join(
            as_text(params.pop(key)) for key in ("model", "call", "base_url") if key in params
        )
        said = "; ".join(filter(None, [place or run.lock.systems[name].type, _settings(params)]))
        title = name if len(pack.systems) == 1 else f"{name} ({role.replace('_', ' ')})"
        lines.append(tag("div", label(title), tag("small", label(said, 400))))
    return lines or "none"


def _method(packs: list[LockedPack], is_open: bool) -> Content:
    pack, params = packs[0], dict(packs[0].params)
    data = (
        f"{pack.data.name}, {wording.count(pack.data.rows, 'row')}" if pack.data else ", ".join(pack.inputs)
    )
    own = (
        list(_of_qa(params))
        if pack.manifest.is_qa_of_any_version
        else [("Purpose", pack.manifest.description)]
    )
    return folded(
        ["Method ", tag("small", f"for {some([each.id for each in packs], 4)}")],
        facts(
            [
                ("Data", label(data, 400) + " (private)" * pack.private),
                *own,
                ("Settings", label(_settings(params), MAX_TEXT)),
                ("Run by", f"the pack {pack.manifest.name} {pack.manifest.version}"),
            ]
        ),
        is_open=is_open,
    )


def _of_qa(params: dict[str, Any]) -> Iterator[tuple[str, Content]]:
    """Takes what it shows out of the parameters."""
    for key, name in PROMPTS.items():
        if value := params.pop(key, None):
            turns = messages.conversation(value) if key == "turns" else []
            lines = [f"{each.role}: {each.in_words()}" for each in turns] or map(
                as_text, value if isinstance(value, list) else [value]
            )
            yield name, quoted("\n".join(lines), MAX_TEXT)
    top = {key: params.pop(key) for key in Check.__struct_fields__ if key in params}
    checks = params.pop("checks", None) or {"correct": {}}
    for name, own in checks.items():
        check = top | own
        scorer, rubric = check.pop("scorer", None) or "exact", as_text(check.pop("rubric", None))
        said = [tag("strong", as_text(scorer)), " ", tag("span.soft", label(_settings(check), MAX_TEXT))]
        yield f"Check “{name}”", [said, rubric and quoted(rubric, MAX_TEXT)]


def _settings(params: dict[str, Any]) -> str:
    return "; ".join(f"{key}: {as_text(value) or 'null'}" for key, value in params.items())


def _sources(evidence: Evidence) -> Content:
    if not evidence.run.sources:
        return None
    sources = evidence.run.sources.sources
    rows = (
        [label(each.name), f"{each.tool} {each.tool_version or ''}", tag("code", each.sha256)]
        for each in sources[:MAX_SOURCES]
    )
    left_out = "; ".join(dict.fromkeys(name for each in sources for name in each.left_out))
    return [
        table(["Imported from", "Made by", "SHA-256"], rows),
        cut_short(len(sources), MAX_SOURCES, "files", "sources.json has"),
        left_out and note(f"Left out on import: {label(left_out, MAX_TEXT)}."),
    ]
