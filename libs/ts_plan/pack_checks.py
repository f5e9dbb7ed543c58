"""One entry of a plan's `packs` against the pack's manifest."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from ts_core.problems import Problem, suggestion
from ts_format.records.manifest import Manifest, Resources
from ts_format.records.plan import PACK_ID, Plan, System
from ts_plan import egress, manifest_checks
from ts_plan.yamlfile import Document, Step

FILE_NAME = r"[^./\\\x00-\x1f\x7f][^/\\\x00-\x1f\x7f]*"
SURELY_SHORT_BYTES = 10_000


class PackEntry:
    """Makes problems that are named for the pack and placed in the plan."""

    def __init__(self, plan: Document[Plan], index: int) -> None:
        self.plan = plan
        self.index = index
        self.pack = plan.value.packs[index]
        self.name = self.pack.pack or self.pack.id

    def problem(self, code: str, message: str, *steps: Step) -> Problem:
        return self.plan.problem(code, f"{self.pack.id}: {message}", "packs", self.index, *steps)

    def system_problem(self, code: str, message: str, role: str, *steps: Step) -> Problem:
        name = self.pack.systems[role]
        return self.plan.problem(code, f"system {name!r}: {message}", "systems", name, *steps)

    def roles(self) -> dict[str, System]:
        """The system in each role, unless it is unknown or could not be read."""
        systems = self.plan.value.systems
        return {role: system for role, name in self.pack.systems.items() if (system := systems.get(name))}

    def resources(self, manifest: Manifest) -> Resources:
        raised = {name: value for name, value in structs.asdict(self.pack.resources).items() if value}
        return structs.replace(manifest.resources, **raised)

    def input_paths(self) -> dict[str, Path]:
        return {name: beside(self.plan, path) for name, path in self.pack.inputs.items() if path}


def beside(plan: Document[Plan], relative: str) -> Path:
    return Path(plan.name).parent / os.path.expanduser(relative)


def check_alone(entry: PackEntry) -> Iterator[Problem]:
    """What is wrong whatever the manifest says."""
    pack, plan = entry.pack, entry.plan.value
    if not re.fullmatch(PACK_ID, pack.id):
        yield entry.problem("bad_id", "an id is 1 to 32 of a-z, 0-9 and _", "id")
    if any(earlier and earlier.id == pack.id for earlier in plan.packs[: entry.index]):
        message = (
            "this id is used twice; to run one pack twice, give each an id and name the pack with `pack`"
        )
        yield entry.problem("repeated_id", message, "id")
    if pack.pack and not re.fullmatch(FILE_NAME, pack.pack):
        yield entry.problem("bad_id", "`pack` is a folder's name, not a path; see --manifests", "pack")
    for role, system in pack.systems.items():
        if system and system not in plan.systems:
            message = f"system {system!r} is not defined under `systems`{suggestion(system, plan.systems)}"
            yield entry.problem("unknown_system", message, "systems", role)
    if pack.publish_ids and not pack.private:
        yield entry.problem("wrong_value", "`publish_ids` is for a pack that is `private`", "publish_ids")
    yield from manifest_checks.check_declarations(pack, entry.problem)
    folded = [name.casefold() for name in pack.inputs]
    for name, path in entry.input_paths().items():
        if not re.fullmatch(FILE_NAME, name):
            message = f"input {name!r} must be a plain file name that does not start with a dot"
            yield entry.problem("bad_input", message, "inputs", name)
        elif folded.count(name.casefold()) > 1:
            yield entry.problem(
                "bad_input", f"input {name!r} differs from another only by case", "inputs", name
            )
        elif not os.path.exists(path):
            yield entry.problem("no_input", f"input {name!r}: {path} does not exist", "inputs", name)


def check_against(entry: PackEntry, manifest: Manifest, folder: Path | None) -> Iterator[Problem]:
    pack = entry.pack
    yield from _roles(entry, manifest)
    yield from _endpoints(entry, manifest)
    for name, value in structs.asdict(entry.resources(manifest)).items():
        if value < (needed := getattr(manifest.resources, name)):
            message = f"a plan can only raise {name}, and the pack's manifest asks for {needed:g}"
            yield entry.problem("wrong_value", message, "resources", name)
    if pack.shards > 1 and not manifest.shards:
        yield entry.problem(
            "no_shards", "pack cannot be sharded: its manifest lacks `shards: true`", "shards"
        )
    if pack.private and not pack.publish_ids and "ts_import" in manifest.libraries:
        message = (
            "its rows carry the ids and clusters of its data, even when private; add `publish_ids: true`"
        )
        yield entry.problem("ids_published", message, "private")
    for role, system in entry.roles().items():
        if system.requests_per_minute and not manifest.takes_turns:
            message = (
                f"{pack.id} would not keep `requests_per_minute`: its manifest lacks `takes_turns: true`"
            )
            yield entry.system_problem("no_turns", message, role, "requests_per_minute")
    if pack.items and not manifest.emits_items:
        yield entry.problem("no_items", "a summary-only pack writes no rows; take out `items`", "items")
    if folder and not pack.image and not manifest.command and not (folder / "entrypoint.py").is_file():
        message = f"{folder} has no entrypoint.py; add one, give its manifest a `command`, or name an `image`"
        yield entry.problem("no_entrypoint", message)


def check_arguments(entry: PackEntry, params: dict[str, Any]) -> Iterator[Problem]:
    # Loading json would add a twentieth to the time for a plan that is nowhere near the limit.
    if len(msgspec.json.encode([entry.roles(), params])) < SURELY_SHORT_BYTES:
        return
    from ts_format.arguments import MAX_ARGUMENT_BYTES, pack_arguments

    pack = entry.pack
    longest = {"seed": 1 << 53, "replicate": pack.replicates - 1}
    if pack.shards > 1:
        longest |= {"shard": pack.shards - 1, "shards": pack.shards}
    arguments = pack_arguments(entry.roles(), params | longest).values()
    for key, text in zip(("systems", "params"), arguments, strict=True):
        if len(text) > MAX_ARGUMENT_BYTES:
            message = (
                f"its {key} take {len(text):,} bytes as JSON, and Linux passes at most "
                f"{MAX_ARGUMENT_BYTES:,}; give long text as a file under `inputs`, or as a column of the data"
            )
            yield entry.problem("long_parameters", message, key)


def with_declarations(entry: PackEntry, manifest: Manifest) -> tuple[Manifest, list[Problem]]:
    """The manifest, and in it the outcomes and scores that the plan declares."""
    known = manifest.declared_outcomes() | manifest.declared_scores()
    problems = []
    for field in ("outcomes", "scores"):
        for index, value in enumerate(getattr(entry.pack, field)):
            if (name := getattr(value, "name", value)) in known:
                problems.append(entry.problem("repeated_name", f"the pack declares {name!r}", field, index))
            elif value:
                manifest = structs.replace(manifest, **{field: [*getattr(manifest, field), value]})
    return manifest, problems


def _roles(entry: PackEntry, manifest: Manifest) -> Iterator[Problem]:
    roles = {role.name: role for role in manifest.input_systems}
    for name, bound in entry.pack.systems.items():
        if name not in roles:
            yield entry.problem(
                "unknown_role", f"pack has no role {name!r}{suggestion(name, roles)}", "systems", name
            )
        elif system := entry.plan.value.systems.get(bound):
            wanted = roles[name].type
            types = [wanted] if isinstance(wanted, str) else wanted
            if system.type not in types:
                message = f"{name} must be of type {' or '.join(types)}, but {bound!r} is {system.type}"
                yield entry.problem("wrong_system_type", message, "systems", name)
    for name, role in roles.items():
        if role.required and name not in entry.pack.systems:
            yield entry.problem("missing_role", f"pack needs a system for the role {name!r}", "systems")


def _endpoints(entry: PackEntry, manifest: Manifest) -> Iterator[Problem]:
    for role, parameter in filter(None, map(egress.placeholder, manifest.network.egress)):
        name = entry.pack.systems.get(role, "")
        system = entry.plan.value.systems.get(name)
        if system and system.api != "python" and not egress.of_url(system.params.get(parameter)):
            message = f"{entry.pack.id}: system {name!r} needs params.{parameter}, an http:// or https:// URL"
            yield entry.plan.problem("bad_url", message, "systems", name, "params", parameter)
