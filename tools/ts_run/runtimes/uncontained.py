"""No containment: the pack is an ordinary process, which may go round the gate and read what you can."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ts_format.records.lock import LockedPack
from ts_format.records.run import Containment
from ts_run.runtimes import local
from ts_run.runtimes.interface import Exit, Job, Watcher
from ts_run.waits import beside

# It leads the pack's process group, and its input closes only if ts-run is killed.
GUARD = 'trap "" TERM HUP; read line; kill 0; rm -rf -- "$0"; kill -9 0'


class Uncontained:
    async def open(self, packs: Sequence[LockedPack]) -> None:
        """Nothing is needed."""

    def containment(self, pack: LockedPack) -> Containment:
        return Containment(
            runtime="uncontained",
            version="",
            limits={"memory": "absent", "cpus": "absent", "pids": "absent", "output": "soft"},
        )

    async def close(self) -> None:
        """Nothing is left."""

    async def run(self, job: Job, watcher: Watcher) -> Exit:
        with ExitStack() as cleanup:
            try:
                home = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ts-run-"))
                guard = subprocess.Popen(
                    ["/bin/sh", "-c", GUARD, home], stdin=subprocess.PIPE, process_group=0
                )
                cleanup.enter_context(guard)
                cleanup.callback(_kill, guard.pid)
                log = cleanup.enter_context(local.LogPipe(watcher))
                listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
                cleanup.enter_context(local.serving(listener, watcher))
                variables = _lay_out(job, Path(home), listener.getsockname()[1])
                output = os.open(variables["TS_OUTPUT_DIR"], os.O_RDONLY)
                cleanup.callback(os.close, output)
                watcher.started()
                process = await asyncio.create_subprocess_exec(
                    *(f"{job.folder}{it[4:]}" if it.startswith("/app/") else it for it in local.command(job)),
                    stdin=subprocess.DEVNULL,
                    stdout=log.writing,
                    stderr=log.writing,
                    cwd=job.folder,
                    env=variables,
                    process_group=guard.pid,
                )
            except OSError as error:
                program = os.path.basename(local.command(job)[0])
                return Exit(None, "not_started", f"cannot run {program}: {error.strerror}")
            ended = asyncio.create_task(process.wait())
            ended.add_done_callback(lambda _: _kill(guard.pid))
            async with beside(_kill_on_stop(watcher, process)):
                await local.copy_until(ended, output, job, watcher)
            return local.plain_exit(ended.result())


def _lay_out(job: Job, home: Path, port: int) -> dict[str, str]:
    """Make the pack's folders, and return its environment."""
    for name in ("input", "output", "tmp"):
        (home / name).mkdir()
    for name, path in job.inputs.items():
        (home / "input" / name).symlink_to(path)
    for inside, outside in job.other_folders().items():
        # A copy, since nothing here could stop the pack from changing the evidence.
        shutil.copytree(outside, f"{home}{inside}")
    return {
        **local.base_variables(os.environ.get("PATH", os.defpath)),
        **job.variables(port, str(home)),
        "TMPDIR": str(home / "tmp"),
        **job.secrets,
    }


async def _kill_on_stop(watcher: Watcher, process: asyncio.subprocess.Process) -> None:
    await watcher.stop.wait()
    with suppress(ProcessLookupError):
        process.kill()


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
