"""One run of a suite's command: the case's input on standard input, the model's output on standard output."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from threading import Event

import msgspec

from manifest_score.reading import as_output
from manifest_score.suite_file import Case, Suite
from ts_manifest.parsing import MAX_OUTPUT_BYTES

POLL_SECONDS = 0.1
READ_BYTES = 64 << 10
KEPT_STDERR_BYTES = 2000


class CommandFailed(Exception):
    """`cause` is in our words. `last_stderr_line` may hold a key, and stays out of rows."""

    def __init__(self, cause: str, stderr: bytes = b"") -> None:
        self.cause = cause
        self.last_stderr_line = stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]


def generate(suite: Suite, case: Case, attempt: int, stop: Event) -> str:
    """Raises CommandFailed, whatever the command printed before it failed."""
    with tempfile.TemporaryFile() as prompt:
        prompt.write(case.input.encode() if isinstance(case.input, str) else msgspec.json.encode(case.input))
        prompt.seek(0)
        try:
            process = subprocess.Popen(
                suite.argv,
                stdin=prompt,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=suite.root,
                env={**os.environ, "TS_CASE_ID": str(case.id), "TS_ATTEMPT": str(attempt)},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CommandFailed(f"could not start: {getattr(error, 'strerror', error)}") from None
    with process:
        try:
            return as_output(collect(process, suite.timeout_s, stop))
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def collect(process: subprocess.Popen[bytes], timeout_s: float, stop: Event) -> bytes:
    assert process.stdout and process.stderr
    deadline = time.monotonic() + timeout_s
    stdout, stderr = bytearray(), bytearray()
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, stdout)
        pipes.register(process.stderr, selectors.EVENT_READ, stderr)
        while True:
            ended = process.poll() is not None
            ready = pipes.select(POLL_SECONDS) if pipes.get_map() else []
            # A child left in the background may hold the pipes open, so their end is not awaited.
            if ended and not ready:
                break
            if time.monotonic() > deadline or stop.is_set():
                raise CommandFailed(f"timed out after {timeout_s:g} s", bytes(stderr))
            for key, _ in ready:
                if chunk := os.read(key.fd, READ_BYTES):
                    key.data.extend(chunk)
                else:
                    pipes.unregister(key.fileobj)
            del stderr[:-KEPT_STDERR_BYTES]
            if len(stdout) > MAX_OUTPUT_BYTES:
                return bytes(stdout)  # scores as too large
            if not pipes.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
    if status := process.returncode:
        cause = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise CommandFailed(cause, bytes(stderr))
    return bytes(stdout)
