"""What a pack is given: its arguments, secrets, inputs and certificates."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_format import layout, trees
from ts_format.arguments import pack_arguments
from ts_format.defaults import without_defaults
from ts_format.records.lock import LockedPack, Pin
from ts_format.witness import secrets_of
from ts_run.attempt import certificates
from ts_run.attempt.secrets import Secrets
from ts_run.runtimes.interface import CERTIFICATES_FILE, Job
from ts_run.units import FrozenRun, History, Unit


def _left_out(_folder: str, names: list[str]) -> list[str]:
    return [name for name in names if trees.is_left_out(name)]


def _users_inputs(pack: LockedPack) -> dict[str, Pin]:
    return {name: pin for name, pin in pack.inputs.items() if not (pack.data and name == layout.PINNED_DATA)}


class JobBuilder:
    def __init__(self, run: FrozenRun, as_intended: bool, retry_errors: bool, has_budget: bool) -> None:
        self._run, self.as_intended, self._has_budget = run, as_intended, has_budget
        self.retry_errors = retry_errors
        self._private: dict[tuple[str, str], Path] = {}
        self._converted = files.temporary_beside(run.private / layout.INPUTS)
        names = (name for it in run.lock.systems.values() for name in secrets_of(it.secrets, it.witness))
        self.secrets = Secrets(names, run.path, run.lock.rerun)

    @contextmanager
    def prepared(self, packs: Sequence[LockedPack], given: list[tuple[str, Path]]) -> Iterator[None]:
        """Refuses, before anything is spent, if one of these packs lacks something."""
        problems = list(self._match_private_inputs(packs, given))
        try:
            for pack in () if problems else packs:
                if pack.private and pack.data:
                    self._convert_data(pack)
            needed = dict(pair for pack in packs for pair in self._wanted(pack))
            pinned = [] if problems else [path for pack in packs for path in self._files(pack)]
            refuse_any([*self.secrets.problems(needed, [self._run.path / layout.LOCK, *pinned]), *problems])
            connects = any(pack.egress for pack in packs)
            self.certificates = certificates.from_environment() if connects else certificates.NONE
            self._stamps = {pack.id: self._stamp(pack) for pack in packs}
            yield
        finally:
            shutil.rmtree(self._converted, ignore_errors=True)

    def _convert_data(self, pack: LockedPack) -> None:
        from ts_plan.data_sets import pin_again

        self._run.private.mkdir(mode=0o700, exist_ok=True)
        self._converted.mkdir(exist_ok=True)
        sources = {name: self._private[pack.id, name] for name in _users_inputs(pack)}
        target = self._private[pack.id, layout.PINNED_DATA] = self._converted / pack.id
        pin_again(self._run.lock, pack, sources, target)

    def job(self, unit: Unit, history: History, resume: Path | None, scratch: Path) -> Job:
        """`scratch` is a folder, not yet made, that lasts as long as the attempt."""
        pack = unit.pack
        inputs = self._inputs(pack)
        for name, path in inputs.items():
            # A private folder's dotfiles are not in its hash, so the pack must not see them.
            if pack.private and any(_left_out(top, inner + found) for top, inner, found in os.walk(path)):
                inputs[name] = Path(shutil.copytree(path, scratch / layout.INPUTS / name, ignore=_left_out))
        trusted = scratch.resolve() / "certificates" if pack.egress and self.certificates.pem else None
        if trusted:
            trusted.mkdir(parents=True)
            (trusted / CERTIFICATES_FILE).write_bytes(self.certificates.pem)
        return Job(
            unit=unit.name,
            attempt=len(history.attempts) + 1,
            pack=pack,
            folder=self._folder(pack),
            arguments=[word for pair in self._arguments(unit).items() for word in pair],
            secrets={name: self.secrets.values.get(name, "") for name, _ in self._wanted(pack)},
            inputs=inputs,
            resume=resume,
            certificates=trusted,
            as_intended=self.as_intended,
            has_succeeded=history.done,
            has_budget=self._has_budget,
            witnessed_plan=self._run.plan_sha256 if self._run.lock.witnesses() else None,
        )

    def _arguments(self, unit: Unit) -> dict[str, str]:
        pack = unit.pack
        roles = {role: self._run.lock.systems[name] for role, name in pack.systems.items()}
        params = {**pack.params, "seed": pack.seeds[unit.replicate], "replicate": unit.replicate}
        if unit.shard is not None:
            params |= {"shard": unit.shard, "shards": pack.shards}
        if part := self._run.part(pack):
            params["part"] = without_defaults(part)
        return pack_arguments(roles, params)

    def changed(self, pack: LockedPack) -> bool:
        """Whether the pack's code or inputs were touched since their hashes were checked."""
        try:
            return self._stamp(pack) != self._stamps[pack.id]
        except (OSError, Refusal):
            return True

    def _stamp(self, pack: LockedPack) -> str:
        found = [(str(path), (it := path.stat()).st_size, it.st_mtime_ns) for path in self._files(pack)]
        return files.sha256(ascii(found).encode())

    def _files(self, pack: LockedPack) -> Iterator[Path]:
        for root in filter(None, [self._folder(pack), *self._inputs(pack).values()]):
            yield from sorted(trees.listing(root).values()) if root.is_dir() else [root]

    def _folder(self, pack: LockedPack) -> Path | None:
        return (self._run.path / layout.PACKS / pack.pack).resolve() if pack.folder else None

    def _inputs(self, pack: LockedPack) -> dict[str, Path]:
        if pack.private:
            return {name: self._private[pack.id, name] for name in pack.inputs}
        return {name: (self._run.path / layout.INPUTS / pack.id / name).resolve() for name in pack.inputs}

    def _wanted(self, pack: LockedPack) -> list[tuple[str, str]]:
        systems = {name: self._run.lock.systems[name] for name in pack.systems.values()}
        return [
            (secret, name) for name, it in systems.items() for secret in secrets_of(it.secrets, it.witness)
        ]

    def _match_private_inputs(
        self, packs: Iterable[LockedPack], given: list[tuple[str, Path]]
    ) -> Iterator[Problem]:
        known = {name for pack in self._run.lock.packs if pack.private for name in _users_inputs(pack)}
        for name, _ in given:
            if name not in known:
                yield Problem(
                    "unknown_input", f"no private pack has an input {name!r}{suggestion(name, known)}"
                )
        # Two packs may use one name for different data; the hash tells which is whose.
        pins = [(name, path, trees.pin(path)) for name, path in given if name in known]
        for pack in (pack for pack in packs if pack.private):
            for name, pin in _users_inputs(pack).items():
                offered = {found: path for given_name, path, found in pins if given_name == name}
                if pin in offered:
                    self._private[pack.id, name] = offered[pin].resolve()
                elif offered:
                    message = f"is not what was frozen as the input {name!r} of {pack.id}"
                    yield Problem("pin_changed", message, str(offered.popitem()[1]))
                else:
                    yield Problem("missing_input", f"{pack.id} is private: give --input {name}=PATH")
