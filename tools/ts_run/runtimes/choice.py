"""Which runtime each pack gets. A runtime is imported only if it is used: client libraries load slowly."""

from collections.abc import Sequence
from importlib.util import find_spec

from ts_core import cli, data
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import trees
from ts_format.records.lock import Lock, LockedPack
from ts_format.records.run import Containment
from ts_run.runtimes.interface import Exit, Job, Runtime, Watcher
from ts_run.units import FrozenRun, run_id


def runtimes(
    run: FrozenRun, packs: list[LockedPack], namespace: str | None, uncontained: bool
) -> dict[Runtime, Sequence[LockedPack]]:
    images, folders = [pack for pack in packs if pack.image], [pack for pack in packs if not pack.image]
    if namespace:
        refuse_any(
            Problem("no_image", f"{pack.id} has no `image` in the plan, and a cluster runs only images")
            for pack in folders
        )
        from ts_run.runtimes.kubernetes.runtime import KubeRuntime

        return {KubeRuntime(run_id(run.path), namespace): images}
    if uncontained and run.lock.rerun:
        refuse_any(
            Problem("needs_sandbox", f"{pack.id} comes from a bundle and {why}, so it runs only contained")
            for pack in folders
            if (why := _needs_sandbox(pack, run.lock))
        )
    if any(_is_inspect(pack) for pack in folders) and not find_spec("inspect_ai"):
        message = "the pack inspect needs an extra: pip install 'touchstone-tools[inspect]'"
        raise Refusal(Problem("no_extra", message))
    chosen: dict[Runtime, Sequence[LockedPack]] = {}
    if folders:
        chosen[_uncontained() if uncontained else SandboxIfThereIsOne(run.lock)] = folders
    if images:
        from ts_run.runtimes.docker.runtime import DockerRuntime

        chosen[DockerRuntime(run_id(run.path))] = images
    return chosen


def _is_inspect(pack: LockedPack) -> bool:
    return pack.manifest.name == "inspect" and "ts_import" in pack.manifest.libraries


def _uncontained() -> Runtime:
    from ts_run.runtimes.uncontained import Uncontained

    return Uncontained()


class SandboxIfThereIsOne:
    """Without a sandbox only our own code runs, which whoever runs ts-run trusts already."""

    def __init__(self, lock: Lock) -> None:
        from ts_run.runtimes.sandbox.runtime import Sandbox

        self._lock = lock
        self._runtime: Runtime = Sandbox()

    async def open(self, packs: Sequence[LockedPack]) -> None:
        try:
            await self._runtime.open(packs)
        except Refusal as missing:
            otherwise = (
                "Otherwise give the pack an `image` to use Docker, or pass --uncontained if you trust it"
            )
            if needs := [f"{pack.id} {why}" for pack in packs if (why := _needs_sandbox(pack, self._lock))]:
                message = f"{needs[0]}, so it needs the sandbox, but {missing}"
                message += "" if self._lock.rerun else f"\n{otherwise}"
                raise Refusal(Problem("no_sandbox", message)) from None
            cli.note(
                "no sandbox here (`ts-run --probe` says why): qa runs without one, as the evidence will say"
            )
            await self._runtime.close()
            self._runtime = _uncontained()

    def containment(self, pack: LockedPack) -> Containment:
        return self._runtime.containment(pack)

    async def run(self, job: Job, watcher: Watcher) -> Exit:
        return await self._runtime.run(job, watcher)

    async def close(self) -> None:
        await self._runtime.close()


def _needs_sandbox(pack: LockedPack, lock: Lock) -> str | None:
    from ts_plan import staging

    shipped = trees.pin_listing(staging.pack_files(data.folder("packs") / "qa", pack.manifest))
    if pack.folder != shipped or pack.manifest.command:
        return "is not the qa that came with this ts-run"
    return "runs Python code from its inputs" if lock.runs_functions(pack) else None
