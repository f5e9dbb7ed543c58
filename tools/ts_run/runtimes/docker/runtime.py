"""Run packs under Docker: a container for each unit, inside the namespaces of a keeper with no network."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from docker import APIClient

from ts_core.problems import Problem, Refusal
from ts_docker import engine
from ts_docker.engine import FAILURES
from ts_format.records.lock import Image, LockedPack
from ts_format.records.run import Containment, Enforcement
from ts_run.runtimes.docker import containers
from ts_run.runtimes.docker.containers import Container, Engine
from ts_run.runtimes.docker.keepers import Keeper, Keepers
from ts_run.runtimes.interface import Exit, Job, Watcher, output_bytes
from ts_run.runtimes.keeper import link as keeper_link
from ts_run.runtimes.keeper.attachments import Attachment
from ts_run.runtimes.keeper.link import Link, Lost
from ts_run.runtimes.sandbox.cgroups import CPU_PERIOD
from ts_run.waits import first_of, in_thread

BRIEF_SECONDS = 0.25
ENGINE_LOST = "the connection to the Docker engine was lost"


class DockerRuntime:
    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._docker: Engine | None = None
        self._image_ids: dict[str, str] = {}
        self._attempts: dict[str, int] = {}

    async def open(self, packs: Sequence[LockedPack]) -> None:
        client = await in_thread(engine.connect)
        with engine.refusing("no_engine", "the Docker engine does not answer"):
            info = await in_thread(client.info)
            self._docker = Engine(client, self._run_id)
        self._keepers, self._containment = Keepers(self._docker, info["NCPU"]), _containment(info)
        for pack in packs:
            assert pack.image
            with engine.refusing("no_image", f"cannot get the image of {pack.id}, {pack.image.reference}"):
                self._image_ids[pack.id] = await in_thread(_pinned_id, client, pack.image)

    def containment(self, pack: LockedPack) -> Containment:
        return self._containment

    async def run(self, job: Job, watcher: Watcher) -> Exit:
        self._attempts[job.unit] = job.attempt
        if job.attempt > 1:
            # Not only at the end: this ts-run may finish the unit and then be killed too.
            await self._sweep({job.unit: job.attempt})
        async with self._keepers.turn():
            return Exit(None) if watcher.stop.is_set() else await self._run(job, watcher)

    async def _run(self, job: Job, watcher: Watcher) -> Exit:
        try:
            keeper = await self._keepers.take(job, self._image_ids[job.pack.id])
        except (Lost, *FAILURES) as error:
            return _not_started("the keeper", error)
        clean = False
        try:
            ending, clean = await self._run_beside(keeper, job, watcher)
            return ending
        except (Lost, *FAILURES) as error:
            return _not_started("the pack", error)
        finally:
            if clean:
                self._keepers.give_back(keeper, job)
            else:
                self._keepers.discard(keeper)

    async def _run_beside(self, keeper: Keeper, job: Job, watcher: Watcher) -> tuple[Exit, bool]:
        """How the pack ended, and whether the keeper is fit for another."""
        assert self._docker
        docker, link = self._docker, keeper.link
        if watcher.stop.is_set():
            return Exit(None), True
        await link.begin(watcher, job.pack.manifest.moves_traces)
        watcher.started()
        pack, attachment = await self._start(keeper, job)
        log = asyncio.create_task(_copy_log(attachment, link))
        lasting = asyncio.get_running_loop().call_later(BRIEF_SECONDS, self._keepers.a_pack_lasts.set)
        await first_of(pack.exited, watcher.stop, link.lost, docker.lost)
        lasting.cancel()
        code, stopped_from_outside = pack.code, pack.signalled
        try:
            _, report = await asyncio.gather(docker.remove(pack), link.end())
        except Lost as error:
            await docker.remove(pack)
            # An engine that is going down takes the keeper with it first.
            await first_of(docker.lost, seconds=1)
            message = ENGINE_LOST if docker.lost.done() else f"the keeper's container was lost: {error}"
            return Exit(None, "engine_lost", message), False
        finally:
            await first_of(log, seconds=containers.REMOVAL_SECONDS)
            attachment.close()
        ending = link.conclude(job, code, pack.out_of_memory, report)
        if stopped_from_outside:
            message = "the Docker engine stopped the pack: someone asked it to, or it is shutting down"
            ending = Exit(code, "engine_lost", message)
        elif code is None and not watcher.stop.is_set():
            ending = Exit(None, "engine_lost", ENGINE_LOST)
        return ending, report.clean and pack.removed.is_set()

    async def _start(self, keeper: Keeper, job: Job) -> tuple[Container, Attachment]:
        assert self._docker and job.pack.image
        image, limits, beside = job.pack.image, job.pack.resources, keeper.container.id
        settings = {
            "image": self._image_ids[job.pack.id],
            "entrypoint": image.command,
            "command": job.arguments,
            "user": f"{image.uid}:{image.gid}",
            "environment": job.variables() | job.secrets,
        }
        scratch = ["/tmp", *keeper_link.volumes(image, filled=False)]
        return await self._docker.start(
            job.unit,
            job.attempt,
            settings,
            network_mode=f"container:{beside}",
            pid_mode=f"container:{beside}",
            volumes_from=[beside],
            mounts=keeper.mounts,
            tmpfs=dict.fromkeys(scratch, f"size={output_bytes(job.pack)},mode=1777,exec"),
            mem_limit=limits.memory_mb << 20,
            memswap_limit=limits.memory_mb << 20,
            cpu_period=CPU_PERIOD,
            cpu_quota=round(limits.cpus * CPU_PERIOD),
            pids_limit=limits.pids,
        )

    async def _sweep(self, attempts: dict[str, int]) -> None:
        assert self._docker
        with suppress(*FAILURES):
            await in_thread(self._docker.sweep, attempts)

    async def close(self) -> None:
        if self._docker:
            await self._keepers.close()
            await self._sweep(self._attempts)
            self._docker.close()


def _pinned_id(client: APIClient, image: Image) -> str:
    """This engine's Id of the pinned image and no other: never by its tag, which may have moved."""
    if engine.find(client, image.id):
        return image.id
    if image.digest:
        return str(engine.fetch(client, image.digest)["Id"])
    advice = "bring it with `docker save` and `docker load`, or freeze again"
    # The same layers do not prove the same image: its variables and its working directory are in none.
    if (namesake := engine.find(client, image.reference)) and namesake["RootFS"].get(
        "Layers"
    ) == image.layers:
        advice = (
            "the image of that name has the same files and another Id, as after a move between Docker's"
            " classic and containerd image stores; freeze again"
        )
    message = (
        f"this engine does not have {image.reference} as it was frozen ({image.id[:19]}), and it was never"
        f" pushed to a registry; {advice}"
    )
    raise Refusal(Problem("no_image", message))


def _containment(info: dict[str, Any]) -> Containment:
    # An engine whose kernel lacks a controller, as a rootless one may, drops that limit with a warning.
    abilities = {"memory": "MemoryLimit", "cpus": "CpuCfsQuota", "pids": "PidsLimit"}
    limits: dict[str, Enforcement] = {
        name: "hard" if info.get(ability) else "absent" for name, ability in abilities.items()
    }
    # Podman ignores the options of a volume that has no name, so /output is on its disk.
    limits["output"] = "soft" if "BuildahVersion" in info else "hard"
    return Containment(runtime="docker", version=info["ServerVersion"], limits=limits)


async def _copy_log(attachment: Attachment, link: Link) -> None:
    with suppress(OSError):
        while True:
            link.log((await attachment.receive())[1])


def _not_started(what: str, error: Exception) -> Exit:
    if isinstance(error, Lost):
        return Exit(None, "not_started", f"the keeper did not start: {error}")
    if containers.is_gone(error):
        return Exit(None, "engine_lost", f"{ENGINE_LOST}: {engine.cause(error)}")
    return Exit(None, "not_started", f"{what} did not start: {containers.explain(error)}")
