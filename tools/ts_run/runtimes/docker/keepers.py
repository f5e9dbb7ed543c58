"""The keepers on a Docker engine: one for each unit that is running, used again by the next of its pack."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from docker.errors import APIError, DockerException
from docker.types import DriverConfig, Mount

from ts_docker import engine
from ts_run.runtimes.docker import keeper_image
from ts_run.runtimes.docker.containers import Container, Engine
from ts_run.runtimes.interface import INPUT_DIR, MAX_OUTPUT_FILES, OUTPUT_DIR, Job, output_bytes
from ts_run.runtimes.keeper import link as keeper_link
from ts_run.runtimes.keeper.link import Link, Lost
from ts_run.runtimes.sandbox.cgroups import CPU_PERIOD
from ts_run.waits import first_of, in_thread

HELD_VOLUMES = "/.volumes"


class Keeper(NamedTuple):
    """`mounts` are what its pack needs besides the keeper's own volumes."""

    pack_id: str
    container: Container
    link: Link
    mounts: list[Mount]


class Keepers:
    """A keeper costs more to start than a brief unit does, and brief units keep the processors busy anyway.
    So there is one for each of the engine's processors, until `a_pack_lasts` is set.
    """

    def __init__(self, docker: Engine, processors: int) -> None:
        self._docker, self._processors = docker, processors
        self._in_use = 0
        self._one_is_free, self.a_pack_lasts = asyncio.Event(), asyncio.Event()
        self._idle: list[Keeper] = []
        self._leaving: set[asyncio.Task[None]] = set()
        self._unfit: set[str] = set()
        self._fetching = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        while self._in_use >= self._processors and not self.a_pack_lasts.is_set():
            self._one_is_free.clear()
            await first_of(self._one_is_free, self.a_pack_lasts)
        self._in_use += 1
        try:
            yield
        finally:
            self._in_use -= 1
            self._one_is_free.set()

    async def take(self, job: Job, image_id: str) -> Keeper:
        for keeper in self._idle:
            if keeper.pack_id == job.pack.id and not job.resume and not keeper.link.lost.done():
                self._idle.remove(keeper)
                return keeper
        if self._idle:
            self.discard(self._idle.pop(0))
        keeper = await self._start(job, image_id)
        try:
            for folder, listed in keeper_link.shown_files(job).items():
                if listed:
                    await self._docker.fill(keeper.container, folder, listed)
        except BaseException:
            self.discard(keeper)
            raise
        return keeper

    def give_back(self, keeper: Keeper, job: Job) -> None:
        """Take back a keeper that says it is clean, unless it holds files of that one attempt."""
        if job.resume or keeper.mounts:
            self.discard(keeper)
        else:
            self._idle.append(keeper)

    def discard(self, keeper: Keeper) -> None:
        keeper.link.close()
        task = asyncio.create_task(self._docker.remove(keeper.container, patience=1))
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)

    async def close(self) -> None:
        while self._idle:
            self.discard(self._idle.pop())
        await asyncio.gather(*self._leaving)

    async def _start(self, job: Job, image_id: str) -> Keeper:
        """Try the images that may be able to run a keeper, the cheapest first."""
        earlier = ""
        if not (chosen := os.environ.get(keeper_link.IMAGE_VARIABLE)):
            if image_id not in self._unfit:
                with suppress(APIError, Lost):
                    return await self._start_from(job, image_id, "python3")
                self._unfit.add(image_id)
            if sys.platform == "linux":
                try:
                    async with self._fetching:
                        own = await in_thread(keeper_image.import_own_python, self._docker.client)
                    return await self._start_from(job, own, keeper_image.PYTHON)
                except (APIError, Lost) as error:
                    earlier = f"with this machine's Python: {engine.cause(error)}; "
        image = chosen or keeper_link.PUBLIC_IMAGE
        try:
            async with self._fetching:
                await in_thread(engine.fetch, self._docker.client, image)
            return await self._start_from(job, image, "python3")
        except (DockerException, Lost) as error:
            hint = f"{keeper_link.IMAGE_VARIABLE} names another image with Python"
            raise Lost(f"{earlier}with {image}: {engine.cause(error)}; {hint}") from None

    async def _start_from(self, job: Job, image: str, python: str) -> Keeper:
        assert job.pack.image
        pinned = job.pack.image
        held = {
            f"{HELD_VOLUMES}/{number}": path
            for number, path in enumerate(keeper_link.volumes(pinned, filled=True))
        }
        # The volumes have no names, so they go when the last container that uses them does.
        kinds: dict[str, DriverConfig | None] = {
            **dict.fromkeys([INPUT_DIR, *job.other_folders()]),
            **dict.fromkeys([OUTPUT_DIR, *held], _in_memory(output_bytes(job.pack))),
        }
        mounts = [
            Mount(folder, None, no_copy=True, labels=self._docker.labels, driver_config=kind)
            for folder, kind in kinds.items()
        ]
        settings = {
            "image": image,
            "entrypoint": keeper_link.command(python),
            "user": f"{pinned.uid}:{keeper_link.group_beside(pinned)}",
            "working_dir": "/",
            "stdin_open": True,
        }
        container, attachment = await self._docker.start(
            job.unit,
            job.attempt,
            settings,
            network_mode="none",
            mounts=mounts,
            tmpfs={path: "ro" for path in pinned.volumes if path not in kinds},
            mem_limit=keeper_link.MEMORY_MB << 20,
            pids_limit=32,
            cpu_period=CPU_PERIOD,
            cpu_quota=CPU_PERIOD,
        )
        keeper = Keeper(job.pack.id, container, Link(attachment), [])
        try:
            await keeper.link.tell("ping")
            if held:
                # The engine copies the image's files into an empty volume when it creates the pack.
                details: dict[str, Any] = await in_thread(self._docker.client.inspect_container, container.id)
                names = {mount["Destination"]: mount.get("Name") for mount in details["Mounts"]}
                keeper.mounts.extend(Mount(path, names[folder]) for folder, path in held.items())
        except BaseException:
            self.discard(keeper)
            raise
        return keeper


def _in_memory(size: int) -> DriverConfig:
    options = f"size={size},nr_inodes={MAX_OUTPUT_FILES},mode=0777,nosuid,nodev"
    return DriverConfig("local", {"type": "tmpfs", "device": "tmpfs", "o": options})
