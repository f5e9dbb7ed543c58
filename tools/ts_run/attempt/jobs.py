"""What a pack is given: its arguments, secrets and inputs."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_core.secrets import Blanker
from ts_format import layout, trees
from ts_format.records.lock import LockedPack
from ts_run.runtimes.interface import Job
from ts_run.units import Run, Unit

MAX_ARGUMENT_BYTES = (128 << 10) - 1
"""Linux's MAX_ARG_STRLEN, less the closing NUL."""


def _left_out(_folder: str, names: list[str]) -> list[str]:
    return [name for name in names if trees.is_left_out(name)]


class JobBuilder:
    """Refuses, before anything is spent, if one of these packs lacks a secret or a private input."""

    def __init__(self, run: Run, packs: Sequence[LockedPack], given: list[tuple[str, Path]]) -> None:
        self._run = run
        self._private: dict[tuple[str, str], Path] = {}
        names = [name for system in run.lock.systems.values() for name in system.secrets]
        self._secrets = {name: os.environ[name] for name in names if os.environ.get(name, "").strip()}
        self.blanker = Blanker.of(self._secrets)
        self.log_blanker = self.blanker.and_places(run.path)
        missing = [*self._missing_secrets(packs), *self._match_private_inputs(packs, given)]
        refuse_any([*missing, *self._long_arguments(packs)])
        self._stamps = {pack.id: self._stamp(pack) for pack in packs}

    def job(self, unit: Unit, attempt: int, resume: Path | None, scratch: Path) -> Job:
        """`scratch` is a folder, not yet made, that lasts as long as the attempt."""
        pack = unit.pack
        inputs = self._inputs(pack)
        for name, path in inputs.items():
            # A private folder's dotfiles are not in its hash, so the pack must not see them.
            if pack.private and any(_left_out(top, inner + found) for top, inner, found in os.walk(path)):
                inputs[name] = Path(shutil.copytree(path, scratch / layout.INPUTS / name, ignore=_left_out))
        return Job(
            unit=unit.name,
            attempt=attempt,
            pack=pack,
            folder=self._folder(pack),
            arguments=[word for pair in self._arguments(unit).items() for word in pair],
            secrets={name: self._secrets[name] for name, _ in self._wanted(pack)},
            inputs=inputs,
            resume=resume,
        )

    def _arguments(self, unit: Unit) -> dict[str, str]:
        pack, systems = unit.pack, {}
        for role, name in pack.systems.items():
            system = self._run.lock.systems[name]
            named = {"secrets": system.secrets} if system.secrets else {}
            systems[role] = {"type": system.type, "params": system.params, **named}
        params = {**pack.params, "seed": pack.seeds[unit.replicate], "replicate": unit.replicate}
        if unit.shard is not None:
            params |= {"shard": unit.shard, "shards": pack.shards}
        return {"--systems-params": json.dumps(systems), "--test-params": json.dumps(params)}

    def _long_arguments(self, packs: Iterable[LockedPack]) -> Iterator[Problem]:
        last_units = {unit.pack.id: unit for unit in self._run.units}
        for pack in packs:
            for option, text in self._arguments(last_units[pack.id]).items():
                if len(text) > MAX_ARGUMENT_BYTES:
                    message = (
                        f"{pack.id}: its {option} take {len(text):,} bytes as JSON, and Linux passes "
                        f"at most {MAX_ARGUMENT_BYTES:,}; give long text as a file under `inputs`"
                    )
                    yield Problem("long_parameters", message)

    def changed(self, pack: LockedPack) -> bool:
        """Whether the pack's code or inputs were touched since their hashes were checked."""
        try:
            return self._stamp(pack) != self._stamps[pack.id]
        except (OSError, Refusal):
            return True

    def _stamp(self, pack: LockedPack) -> str:
        found = []
        for root in filter(None, [self._folder(pack), *self._inputs(pack).values()]):
            for path in sorted(trees.listing(root).values()) if root.is_dir() else [root]:
                status = path.stat()
                found.append((str(path), status.st_size, status.st_mtime_ns))
        return files.sha256(ascii(found).encode())

    def _folder(self, pack: LockedPack) -> Path | None:
        return (self._run.path / layout.PACKS / pack.pack).resolve() if pack.folder else None

    def _inputs(self, pack: LockedPack) -> dict[str, Path]:
        if pack.private:
            return {name: self._private[pack.id, name] for name in pack.inputs}
        return {name: (self._run.path / layout.INPUTS / pack.id / name).resolve() for name in pack.inputs}

    def _wanted(self, pack: LockedPack) -> list[tuple[str, str]]:
        systems = self._run.lock.systems
        return [(name, system) for system in pack.systems.values() for name in systems[system].secrets]

    def _missing_secrets(self, packs: Iterable[LockedPack]) -> Iterator[Problem]:
        for name, system in dict(pair for pack in packs for pair in self._wanted(pack)).items():
            if name not in self._secrets:
                state = "is empty" if name in os.environ else "is not set"
                message = f"the environment variable {name} {state}, and the system {system!r} needs it"
                yield Problem("missing_secret", message)

    def _match_private_inputs(
        self, packs: Iterable[LockedPack], given: list[tuple[str, Path]]
    ) -> Iterator[Problem]:
        known = {name for pack in self._run.lock.packs if pack.private for name in pack.inputs}
        for name, _ in given:
            if name not in known:
                yield Problem(
                    "unknown_input", f"no private pack has an input {name!r}{suggestion(name, known)}"
                )
        # Two packs may use one name for different data; the hash tells which is whose.
        pins = [(name, path, trees.pin(path)) for name, path in given if name in known]
        for pack in (pack for pack in packs if pack.private):
            for name, pin in pack.inputs.items():
                offered = {found: path for given_name, path, found in pins if given_name == name}
                if pin in offered:
                    self._private[pack.id, name] = offered[pin].resolve()
                elif offered:
                    message = f"is not what was frozen as the input {name!r} of {pack.id}"
                    yield Problem("pin_changed", message, str(offered.popitem()[1]))
                else:
                    yield Problem("missing_input", f"{pack.id} is private: give --input {name}=PATH")
