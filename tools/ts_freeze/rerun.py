"""A bundle's plan, frozen again for an auditor. The bundle may be hostile: it chooses no code that runs
uncontained, no variable that is read and no private address that is opened.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ts_core import cli, data, files
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_findings.qa import recognition
from ts_format import layout, reader, trees
from ts_format.arguments import described
from ts_format.records.lock import DataSet, Lock, LockedPack, Pin, Rerun
from ts_format.records.manifest import Manifest
from ts_format.records.plan import PACK_ID, System
from ts_format.records.row import Row
from ts_format.witness import TOKEN_VARIABLE
from ts_freeze.pinning import Frozen, Pinner
from ts_plan import credentials, egress, manifest_checks, qa_checks
from ts_plan.data_sets import Source
from ts_plan.pack_checks import FILE_NAME
from ts_plan.qa_inputs import UserInputs
from ts_plan.seeds import unit_seed
from ts_qa.dataset import Line
from ts_qa.evaluation import Evaluation
from ts_qa.settings import EARLIER_RUNS, read_settings, without_earlier_runs
from ts_qa.values import Mistake


class RerunOptions(NamedTuple):
    """The auditor's. `secrets` maps the plan's names to the auditor's own, and `base_urls` are by system."""

    sample: int
    seed: int
    secrets: dict[str, str]
    base_urls: dict[str, str]
    private: bool


def pin(path: str, options: RerunOptions, scratch: Path) -> Frozen:
    """The result's copies lie in `scratch`."""
    bundle = reader.open_run(path)
    if not bundle.seal or not (old := bundle.lock):
        cause = "has no plan, so there is nothing to run again" if bundle.seal else "is not a sealed bundle"
        raise Refusal(Problem("no_plan" if bundle.seal else "not_sealed", cause, path))
    refuse_any(Problem("bad_lock", fault, bundle.place(layout.LOCK)) for fault in _faults(old))
    bundle.check_pins(old)
    if options.seed == old.root_seed:
        cli.misuse(f"the bundle's own seed is {old.root_seed}; a rerun needs another")
    again = Refreezer(bundle, _systems(old, options), options, scratch)
    packs = []
    for pack in old.packs:
        is_qa = recognition.is_qa(bundle, pack, [])
        if reason := _why_left_out(pack, is_qa, options):
            cli.note(f"{pack.id} is left out: {reason}")
            continue
        try:
            packs.append(again.pack(pack, is_qa))
        except Mistake as mistake:
            raise Refusal(
                Problem("bad_lock", f"{pack.id}: your qa cannot run it: {mistake}", bundle.place(layout.LOCK))
            ) from None
    if not packs:
        raise Refusal(Problem("no_plan", "has no pack that could be run again", path))
    if old.score_card:
        again.pinner.make(layout.CARD, lambda: [bundle.read(layout.CARD)])
    used = {name for pack in packs for name in pack.systems.values()}
    lock = replace(
        old,
        root_seed=options.seed,
        sample=options.sample,
        stop_early=False,
        rerun=Rerun(bundle_sha256=bundle.seal.sha256, secrets=options.secrets),
        systems={name: system for name, system in again.systems.items() if name in used},
        packs=packs,
    )
    return again.pinner.frozen(lock)


def _faults(lock: Lock) -> Iterator[str]:
    """No freeze writes these, and ts-run makes paths and variables of the names."""
    if len({pack.id for pack in lock.packs}) < len(lock.packs):
        yield "two packs have one id"
    for pack in lock.packs:
        plain = all(re.fullmatch(FILE_NAME, name) for name in (pack.pack, *pack.inputs))
        if not (plain and re.fullmatch(PACK_ID, pack.id)):
            yield f"the pack {pack.id!r} has an id, a folder or an input whose name is not plain"
        if not lock.systems.keys() >= set(pack.systems.values()):
            yield f"the pack {pack.id!r} uses a system that is not defined"
        if bool(pack.image) == bool(pack.folder):
            yield f"the pack {pack.id!r} must have either an image or a folder"
    for name, system in lock.systems.items():
        yield from (f"system {name!r}: {message}" for message, *_ in credentials.variable_faults(system))


def _systems(old: Lock, options: RerunOptions) -> dict[str, System]:
    systems = {
        name: replace(
            system, witness=None, secrets=[each for each in system.secrets if each != TOKEN_VARIABLE]
        )
        for name, system in old.systems.items()
    }
    for name, url in options.base_urls.items():
        if name not in systems:
            cli.misuse(f"--base-url: the plan has no system {name!r}{suggestion(name, systems)}")
        if "base_url" not in systems[name].params:
            cli.misuse(f"--base-url: the system {name!r} has no base_url")
        if not egress.of_url(url):
            cli.misuse("--base-url takes SYSTEM=URL, with a URL like https://host/v1")
        if fault := credentials.fault_of(url, ("systems", name, "params", "base_url")):
            cli.misuse(f"--base-url: {fault}")
        systems[name] = replace(systems[name], params=systems[name].params | {"base_url": url})
    known = {secret for system in systems.values() for secret in system.secrets}
    for theirs, mine in options.secrets.items():
        if not credentials.is_variable(mine):
            cli.misuse("--secret takes the names of two variables, never a value")
        if theirs not in known:
            cli.misuse(f"--secret: the plan has no secret {theirs!r}{suggestion(theirs, known)}")
    return systems


def _why_left_out(pack: LockedPack, is_qa: bool, options: RerunOptions) -> str | None:
    if not pack.emits_items:
        return "it reports only a summary, so there are no items to compare"
    if pack.private and is_qa and not pack.data:
        return "it is private, and an earlier release froze it"
    if pack.private and not options.private:
        return "its inputs are private; if you have been given them, add --private"
    return None


class Refreezer:
    def __init__(self, bundle: reader.Run, systems: dict[str, System], options: RerunOptions, scratch: Path):
        self.systems, self.pinner = systems, Pinner()
        self._bundle, self._options, self._scratch = bundle, options, scratch

    def pack(self, old: LockedPack, is_qa: bool) -> LockedPack:
        roles = {role: self.systems[name] for role, name in old.systems.items()}
        pack = self._own_qa(old, roles) if is_qa else self._other(old)
        own = {egress.of_url(self._options.base_urls.get(name)) for name in old.systems.values()}
        allowed = egress.resolve(pack.manifest.network.egress, roles, pack.params)
        return replace(
            pack,
            seeds=[unit_seed(self._options.seed, pack.id, 0)],
            shards=1,
            egress=[replace(each, named_by_plan=(each.host, each.port) in own) for each in allowed],
        )

    def _other(self, pack: LockedPack) -> LockedPack:
        if pack.folder:
            folder = self._unpack(target := f"{layout.PACKS}/{pack.pack}")
            self.pinner.tree(target, folder, trees.listing(folder))
        # With a digest, ts-run would pull from whatever registry the bundle names.
        image = pack.image and replace(pack.image, digest=None)
        if pack.image:
            self.pinner.pinned[pack.image.reference] = (
                f"get it yourself, as {pack.image.digest or pack.image.id}"
            )
        return replace(pack, image=image, inputs=self._pin_inputs(pack, self._unpack_inputs(pack)))

    def _own_qa(self, old: LockedPack, roles: dict[str, System]) -> LockedPack:
        earlier = [old.params.get(name) for name in EARLIER_RUNS]
        pack = replace(
            old,
            params=without_earlier_runs(old.params),
            inputs={name: pin for name, pin in old.inputs.items() if name not in earlier},
        )
        settings, paths = read_settings(pack.params), self._unpack_inputs(pack)
        folder = data.folder("packs") / "qa"
        manifest = manifest_checks.parse((folder / layout.PACK_MANIFEST).read_bytes(), str(folder))
        if pack.data:
            manifest = _with_declarations(manifest, old.manifest)
            if self._bundle.exists(layout.NOT_DUE) and layout.PINNED_DATA in paths:
                rows = self._keep_recorded(pack.id, paths[layout.PINNED_DATA])
                pack = replace(pack, items=None, data=replace(pack.data, rows=rows))
        else:
            # Version 0.1.0 pinned the user's table as it was.
            inputs = UserInputs(paths)
            evaluation = Evaluation(settings, described(roles), inputs)
            table = inputs.path(name := inputs.data_set(settings, roles))
            source = Source(table, settings, evaluation, hide_ids=False)
            paths[layout.PINNED_DATA] = self._scratch / f"{pack.id}.jsonl"
            source.write(paths[layout.PINNED_DATA])
            refuse_any(Problem("no_column", message) for message in source.absent.values())
            manifest = qa_checks.declared_in(manifest, evaluation)
            pack = replace(pack, data=DataSet(name=name, source=trees.pin(table), rows=source.rows))
        return replace(
            pack,
            image=None,
            folder=self.pinner.pack(pack.pack, folder, manifest),
            manifest=manifest,
            inputs=self._pin_inputs(pack, paths),
            calibrates=manifest.calibrates,
        )

    def _keep_recorded(self, pack_id: str, path: Path) -> int:
        """A run that stopped early says nothing of the other items, so they could test nothing."""
        recorded = {row.item_id for row in self._bundle.lines(layout.ITEMS, Row) if row.pack_id == pack_id}
        rows = 0
        with path.open("rb") as lines, files.writing(path) as kept:
            for line in files.decode_lines(lines, Line, f"{pack_id}/{layout.PINNED_DATA}"):
                if line.id in recorded:
                    kept.write(msgspec.json.encode(line) + b"\n")
                    rows += 1
        return rows

    def _unpack_inputs(self, pack: LockedPack) -> dict[str, Path]:
        names = () if pack.private else pack.inputs
        return {name: self._unpack(f"{layout.INPUTS}/{pack.id}/{name}") for name in names}

    def _pin_inputs(self, pack: LockedPack, paths: dict[str, Path]) -> dict[str, Pin]:
        pins = dict(pack.inputs)
        for name, path in paths.items():
            target = f"{layout.INPUTS}/{pack.id}/{name}"
            if path.is_dir():
                pins[name] = self.pinner.tree(target, path, trees.listing(path))
            else:
                pins[name], self.pinner.copies[target] = trees.pin(path), path
        return pins

    def _unpack(self, name: str) -> Path:
        for inner in [name] if self._bundle.exists(name) else self._bundle.names(name):
            (path := self._scratch / inner).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(self._bundle.blocks(inner))
            if name.startswith(layout.PACKS):
                path.chmod(0o755)  # a seal does not say which file is the program
        return self._scratch / name


def _with_declarations(own: Manifest, theirs: Manifest) -> Manifest:
    declared: dict[str, Any] = {
        key: getattr(theirs, key) for key in ("outcomes", "scores", "labels", "calibrates")
    }
    return replace(own, **declared)
