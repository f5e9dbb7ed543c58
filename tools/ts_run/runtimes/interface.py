"""What a runtime is given, and what it hands back.

A runtime starts a pack and carries bytes. It judges nothing and writes nothing to the run directory,
so the gate, the blanking of secrets and the checks on rows are the same code wherever a pack runs.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from ts_format.records.lock import LockedPack
from ts_format.records.run import Containment, Ending
from ts_format.witness import PLAN_VARIABLE
from ts_run.runtimes.follow import Change

GATE_PORT = 3128
INPUT_DIR = "/input"
OUTPUT_DIR = "/output"
RESUME_DIR = "/resume"
CERTIFICATES_DIR, CERTIFICATES_FILE = "/certificates", "authorities.pem"
CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
MAX_OUTPUT_FILES = 1_000_000


def output_bytes(pack: LockedPack) -> int:
    """The size of /output, and of /tmp. Their pages count as the pack's memory, so each gets half."""
    return pack.resources.memory_mb << 19


def copy_bytes(pack: LockedPack) -> int:
    """How large the copy of /output may grow. Traces that were moved take up disk, and no memory."""
    return output_bytes(pack) * (64 if pack.manifest.moves_traces else 1)


class Job(NamedTuple):
    """One attempt at one unit.

    `folder` is the pinned code of a pack without an image. `inputs` maps a name under INPUT_DIR to a
    file or folder on this machine. `resume` and `certificates` are folders. All are read-only.
    `witnessed_plan` is the plan's hash, if the plan names a witness.
    """

    unit: str
    attempt: int
    pack: LockedPack
    folder: Path | None
    arguments: list[str]
    secrets: dict[str, str]
    inputs: dict[str, Path]
    resume: Path | None
    certificates: Path | None
    as_intended: bool
    has_succeeded: bool
    has_budget: bool
    witnessed_plan: str | None

    def other_folders(self) -> dict[str, Path]:
        """The read-only folders besides INPUT_DIR, by where the pack sees them."""
        folders = {RESUME_DIR: self.resume, CERTIFICATES_DIR: self.certificates}
        return {inside: outside for inside, outside in folders.items() if outside}

    def variables(self, port: int = GATE_PORT, root: str = "") -> dict[str, str]:
        """The pack's environment, apart from its secrets and what its image sets."""
        gate = f"http://127.0.0.1:{port}"
        proxies = {"http_proxy": gate, "https_proxy": gate, "all_proxy": gate, "no_proxy": ""}
        authorities = f"{root}{CERTIFICATES_DIR}/{CERTIFICATES_FILE}"
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **dict.fromkeys(CERTIFICATE_VARIABLES if self.certificates else (), authorities),
            "HOME": self.pack.image.home if self.pack.image else f"{root}/tmp",
            "PYTHONUNBUFFERED": "1",
            "TS_INPUT_DIR": root + INPUT_DIR,
            "TS_OUTPUT_DIR": root + OUTPUT_DIR,
            **({"TS_RESUME_DIR": root + RESUME_DIR} if self.resume else {}),
            **({"TS_MOVES_TRACES": "1"} if self.pack.manifest.moves_traces else {}),
            **({"TS_AS_INTENDED": "1"} if self.as_intended else {}),
            **({"TS_HAS_SUCCEEDED": "1"} if self.has_succeeded else {}),
            **({"TS_BUDGET": "1"} if self.has_budget else {}),
            **({PLAN_VARIABLE: self.witnessed_plan} if self.witnessed_plan else {}),
        }


class Connection(Protocol):
    """One TCP connection that a pack made to the gate's port. A broken one raises OSError."""

    async def receive(self) -> bytes:
        """The next bytes from the other end, or none once it has finished sending."""

    async def send(self, data: bytes) -> None:
        """Waits while the other end is not reading."""

    def finish(self) -> None:
        """Send no more, and go on receiving."""

    def close(self) -> None: ...


class Watcher(Protocol):
    """The attempt, as its runtime sees it. Call it only on the event loop. It never raises."""

    stop: asyncio.Event
    """Set on a timeout, bad output, a full disk or a signal: kill the pack, drain its output, return."""

    def started(self) -> None:
        """The pack is starting now. Its timeout counts from here, not from a pull or a queue."""

    def log(self, data: bytes) -> None:
        """More of the pack's standard output and error."""

    def output(self, change: Change) -> None:
        """What a `follow.Follower` saw in the pack's output folder, in the order that it saw it."""

    def connect(self, connection: Connection) -> None:
        """Hand a connection to the gate, which serves it in a task of its own and closes it."""


class Exit(NamedTuple):
    """How the pack ended, as far as the runtime can tell.

    A pack that just ended, with any status, is `Exit(status)`. `ending` is for a cause that the runtime
    has evidence of, such as "out_of_memory" or "engine_lost", and `message` then says it in words.
    After `Watcher.stop` the attempt knows the cause itself.
    """

    code: int | None
    ending: Ending | None = None
    message: str | None = None


class Runtime(Protocol):
    async def open(self, packs: Sequence[LockedPack]) -> None:
        """Get ready to run these packs, or raise Refusal. Called once, before any unit starts."""

    def containment(self, pack: LockedPack) -> Containment:
        """How this pack will be held."""

    async def run(self, job: Job, watcher: Watcher) -> Exit:
        """Run a pack to its end. Several calls run at once, and none is cancelled.

        Every fault is an Exit. On return no process of the pack is left, and the watcher has had
        the whole log and the changes from `Follower.changes(last=True)`.
        """

    async def close(self) -> None:
        """Remove whatever was created. Called even if `open` failed."""
