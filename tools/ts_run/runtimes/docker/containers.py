"""Containers on a Docker engine, from the event loop. Each removes itself when it ends."""

import asyncio
import socket
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import docker
from docker.errors import APIError

from ts_docker import engine
from ts_docker.engine import FAILURES
from ts_run.runtimes.keeper.attachments import DockerAttachment
from ts_run.runtimes.keeper.link import ATTEMPT_LABEL, RUN_LABEL, UNIT_LABEL
from ts_run.waits import first_of, in_thread

REMOVAL_SECONDS = 10
REMOVED = ("destroy", "remove")
"""The event's name under Docker, and under Podman."""


class Container:
    """`out_of_memory` is final once `removed` is set. `signalled` says that the engine sent it a signal."""

    def __init__(self, container_id: str) -> None:
        self.id = container_id
        self.code: int | None = None
        self.out_of_memory = self.signalled = False
        self.exited, self.removed = asyncio.Event(), asyncio.Event()


class Engine:
    """Endings come from the engine's events, since a container that removes itself cannot be inspected."""

    def __init__(self, client: docker.APIClient, run_id: str) -> None:
        self.client, self.labels = client, {RUN_LABEL: run_id}
        self._of_run = f"{RUN_LABEL}={run_id}"
        self._containers: dict[str, Container] = {}
        # Not filtered by kind: Podman reports a `die`, but knows it by another name in a filter.
        self._events = client.events(filters={"label": self._of_run}, decode=True)
        self.lost = in_thread(self._follow_events, asyncio.get_running_loop())

    def _follow_events(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(*FAILURES, RuntimeError):
            for event in self._events:
                loop.call_soon_threadsafe(self._note, event["Action"], event["Actor"])

    def _note(self, action: str, actor: dict[str, Any]) -> None:
        if not (container := self._containers.get(actor["ID"])):
            return
        container.out_of_memory |= action == "oom"
        container.signalled |= action == "kill"
        if action == "die":
            container.code = int(actor["Attributes"]["exitCode"])
            container.exited.set()
        elif action in REMOVED:
            del self._containers[container.id]
            container.exited.set()
            container.removed.set()

    async def start(
        self, unit: str, attempt: int, settings: dict[str, Any], **host: Any
    ) -> tuple[Container, DockerAttachment]:
        """Start a container with no privileges and a read-only root, attached from its first byte."""
        host_config = self.client.create_host_config(
            auto_remove=True,
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            ipc_mode="private",
            init=False,
            # The default would write the pack's traffic and its secrets to the engine's disk.
            log_config=docker.types.LogConfig(type="none"),
            ulimits=[docker.types.Ulimit(name="core", soft=0, hard=0)],
            **host,
        )
        created = await in_thread(
            self.client.create_container,
            host_config=host_config,
            labels={**self.labels, UNIT_LABEL: unit, ATTEMPT_LABEL: str(attempt)},
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            **settings,
        )
        container = self._containers[created["Id"]] = Container(created["Id"])
        streams = {"stdin": int(settings.get("stdin_open", 0)), "stdout": 1, "stderr": 1, "stream": 1}
        attachment = _attachment(await in_thread(self.client.attach_socket, container.id, streams))
        try:
            await in_thread(self.client.start, container.id)
        except FAILURES:
            attachment.close()
            await self.remove(container)
            raise
        return container, attachment

    async def remove(self, container: Container, patience: float = 0) -> None:
        """Give a container so long to end by itself, then kill it, and wait until it is gone."""
        await first_of(container.exited, self.lost, seconds=patience)
        if not container.exited.is_set():
            with suppress(*FAILURES):
                await in_thread(self.client.remove_container, container.id, v=True, force=True)
        await first_of(container.removed, self.lost, seconds=REMOVAL_SECONDS)

    async def fill(self, container: Container, folder: str, listed: Mapping[str, Path]) -> None:
        """Copy files into a volume. They belong to root, which makes them read-only for a pack."""
        await in_thread(self.client.put_archive, container.id, folder, _archive(listed))

    def sweep(self, attempts: Mapping[str, int]) -> None:
        """Remove what these attempts and earlier ones made and never started: that cannot remove itself."""
        filters = {"label": self._of_run, "status": ["created", "exited", "dead"]}
        for found in self.client.containers(all=True, filters=filters):
            if int(found["Labels"][ATTEMPT_LABEL]) <= attempts.get(found["Labels"][UNIT_LABEL], 0):
                with suppress(APIError):
                    self.client.remove_container(found["Id"], v=True)

    def close(self) -> None:
        with suppress(*FAILURES):
            self._events.close()
        self.client.close()


def is_gone(error: BaseException) -> bool:
    """Whether the engine did not answer, as opposed to saying no."""
    return not isinstance(error, APIError) and not getattr(error, "filename", None)


def explain(error: BaseException) -> str:
    filename = getattr(error, "filename", None)
    return f"{Path(filename).name}: {engine.cause(error)}" if filename else engine.cause(error)


def _attachment(opened: Any) -> DockerAttachment:
    # Except under TLS, the SDK hands over a file object around the socket.
    connection: socket.socket = getattr(opened, "_sock", opened)
    return DockerAttachment(connection, opened._response.close)


def _archive(listed: Mapping[str, Path]) -> Iterator[bytes]:
    """A tar archive, a piece at a time: inputs may be larger than memory."""
    for folder in sorted({parent for name in listed for parent in PurePosixPath(name).parents[:-1]}):
        member = tarfile.TarInfo(str(folder))
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        yield member.tobuf()
    for name, path in listed.items():
        member = tarfile.TarInfo(name)
        member.size = path.stat().st_size
        yield member.tobuf()
        with path.open("rb") as file:
            while data := file.read(1 << 20):
                yield data
        if padding := -member.size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)
