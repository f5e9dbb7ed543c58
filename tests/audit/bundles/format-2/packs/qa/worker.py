"""Runs the user's Python functions, apart from the pack, so that one which hangs can be ended.

usage: worker.py FOLDER MODULE:FUNCTION

Reads a line `[NUMBER, ARGUMENTS]` for each call, and writes `NUMBER value JSON` or `NUMBER error TEXT`.
The number 0 reports on the import.
"""

import asyncio
import importlib
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import attrgetter
from typing import Any

MAX_THREADS = 256


class Channel:
    """Takes over standard input and output, which the user's code may well use."""

    def __init__(self) -> None:
        self.calls, self._results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._lock = threading.Lock()

    def report(self, number: int, work: Callable[[], Any]) -> None:
        try:
            line = f"{number} value {json.dumps(work(), allow_nan=False, default=_plain)}\n"
        except BaseException as error:
            line = f"{number} error {json.dumps(_describe(error))}\n"
        with self._lock:
            self._results.write(line.encode())
            self._results.flush()


def _plain(value: Any) -> Any:
    if type(value).__module__ == "numpy":
        return value.item()
    raise TypeError(f"the function returned a {type(value).__name__}")


def _describe(error: BaseException) -> str:
    folder = os.path.join(sys.path[0], "")
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(folder)]
    place = f" at {own[-1].filename.removeprefix(folder)}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}: {error}{place}"


class Server:
    def __init__(self, name: str) -> None:
        self._name = name
        self._function: Any = None
        # Clients that were made at import belong to one loop, so all coroutines share it.
        self._loop = asyncio.new_event_loop()

    def load(self) -> None:
        module, _, path = self._name.partition(":")
        asyncio.set_event_loop(self._loop)
        self._function = attrgetter(path)(importlib.import_module(module))
        if not callable(self._function):
            raise TypeError(f"{path} is no function")
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def call(self, arguments: list[Any]) -> Any:
        result = self._function(*arguments)
        if inspect.iscoroutine(result):
            return asyncio.run_coroutine_threadsafe(_guarded(result), self._loop).result()
        return result


async def _guarded(coroutine: Awaitable[Any]) -> Any:
    try:
        return await coroutine
    except SystemExit as error:  # it would end the loop, and every other call with it
        raise RuntimeError(f"it called exit({error.code!r})") from None


def serve(folder: str, name: str) -> None:
    channel, server, threads = Channel(), Server(name), ThreadPoolExecutor(MAX_THREADS)
    sys.path.insert(0, folder)
    # As for a script, the files beside the module can be imported by name. Last, so that they hide nothing.
    sys.path.append(os.path.join(folder, *name.partition(":")[0].split(".")[:-1]))
    os.chdir(folder)
    channel.report(0, server.load)
    for line in channel.calls:
        number, arguments = json.loads(line)
        threads.submit(channel.report, number, partial(server.call, arguments))
    os._exit(0)


if __name__ == "__main__":
    serve(*sys.argv[1:])
