"""The keeper: the process beside a pack that carries its connections and its output to ts-run.

It shares the pack's network and process namespaces and its /output. It has the pack's user, so that it
can read whatever the pack writes, and another group, so that the pack cannot trace it. When its standard
input closes, ts-run is gone, and it kills the pack.

ts-run sends this file to whatever Python the container has: standard library only, Python 3.8.
"""

from __future__ import annotations

import fcntl
import json
import os
import resource
import selectors
import shutil
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from selectors import EVENT_READ, EVENT_WRITE

from ts_run.runtimes import follow
from ts_run.runtimes.keeper import frames

Selector = selectors.BaseSelector


def emit(data: bytes) -> None:
    """This may block, as ts-run never stops reading."""
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(1, rest) :]


class Stream:
    """One connection from the pack."""

    def __init__(self, number: int, client: socket.socket, relay: Relay) -> None:
        self.number, self.client, self.relay = number, client, relay
        self.credit = frames.WINDOW
        self.backlog = bytearray()
        self.delivered = 0
        self.reading = True
        self.after_backlog: int | None = None
        self.events = 0

    def take(self, kind: int, payload: bytes) -> None:
        if kind == frames.DATA:
            self.backlog += payload
        elif kind == frames.CREDIT:
            self.credit += int.from_bytes(payload, "big")
        else:
            self.after_backlog = kind
        self.advance(EVENT_WRITE)

    def advance(self, events: int) -> None:
        try:
            with suppress(BlockingIOError):
                if events & EVENT_READ:
                    self._read()
                if events & EVENT_WRITE:
                    self._write()
        except OSError:
            emit(frames.frame(frames.CLOSE, self.number))
            self.drop()
            return
        if self.after_backlog == frames.CLOSE and not self.backlog:
            self.drop()
        else:
            self._await(EVENT_READ * (self.reading and self.credit > 0) | EVENT_WRITE * bool(self.backlog))

    def _read(self) -> None:
        data = self.client.recv(self.credit)
        self.credit -= len(data)
        self.reading = bool(data)
        emit(frames.frame(frames.DATA if data else frames.FINISH, self.number, data))

    def _write(self) -> None:
        if self.backlog:
            sent = self.client.send(self.backlog)
            del self.backlog[:sent]
            self.delivered += sent
        if self.delivered >= frames.WINDOW // 2:
            emit(frames.credit(self.number, self.delivered))
            self.delivered = 0
        if self.after_backlog == frames.FINISH and not self.backlog:
            self.after_backlog = None
            self.client.shutdown(socket.SHUT_WR)

    def _await(self, events: int) -> None:
        if events != self.events:
            if self.events:
                self.relay.selector.unregister(self.client)
            if events:
                self.relay.selector.register(self.client, events, self.advance)
            self.events = events

    def drop(self) -> None:
        self._await(0)
        self.client.close()
        del self.relay.streams[self.number]


class Relay:
    """The gate's port."""

    last_number = 0  # never used twice, since frames for an earlier unit's connection may be under way

    def __init__(self, selector: Selector, port: int) -> None:
        self.selector = selector
        self.streams: dict[int, Stream] = {}
        self._listener = socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN)
        self._listener.setblocking(False)
        selector.register(self._listener, EVENT_READ, self._accept)

    def _accept(self, _: int = 0) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                client.setblocking(False)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                number = Relay.last_number = Relay.last_number + 1
                self.streams[number] = Stream(number, client, self)
                emit(frames.frame(frames.OPEN, number))
                self.streams[number].advance(EVENT_READ)

    def close(self) -> None:
        self.selector.unregister(self._listener)
        self._listener.close()
        for stream in list(self.streams.values()):
            stream.drop()


def pack_processes() -> dict[int, int]:
    """Each process of the pack, and how many threads it has."""
    found, own_group = {}, os.getgid()
    for name in os.listdir("/proc"):
        if name.isdigit() and name != "1":
            with suppress(OSError):
                status = os.stat(f"/proc/{name}/task")
                if status.st_gid != own_group:
                    found[int(name)] = status.st_nlink - 2
    return found


def kill_pack() -> bool:
    """Whether it is known to be gone."""
    for _ in range(500):
        if not (processes := pack_processes()):
            return True
        for pid in processes:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
    return False


def last_pid() -> int:
    with open("/proc/loadavg", "rb") as file:
        return int(file.read().split()[-1])


class Unit:
    """What the keeper watches while one pack runs."""

    def __init__(self, output: str, moves_traces: bool, kill_above: int | None) -> None:
        self._output, self._kill_above = output, kill_above
        self._folder = os.open(output, os.O_RDONLY | os.O_DIRECTORY)
        self._follower = follow.Follower(self._folder, moves_traces)
        self._first_pid = last_pid()
        self._peak_tasks = 0
        self._was_full = False

    def poll(self, last: bool = False) -> None:
        tasks = sum(pack_processes().values())
        self._peak_tasks = max(self._peak_tasks, tasks)
        if self._kill_above and tasks > self._kill_above:
            kill_pack()
        self._was_full |= follow.is_full(self._folder)
        for change in self._follower.changes(last):
            emit(frames.file_frame(change))

    def finish(self) -> dict[str, int | bool]:
        gone = kill_pack()
        self.poll(last=True)
        report = {
            "peak_tasks": self._peak_tasks,
            "tasks_tried": abs(last_pid() - self._first_pid),
            "was_full": self._was_full,
        }
        os.close(self._folder)
        shutil.rmtree(self._output, ignore_errors=True)  # the mount point itself stays
        return {**report, "clean": gone and not os.listdir(self._output)}


class Keeper:
    """Methods without an underscore are what ts-run may call."""

    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._splitter = frames.Splitter()
        self._relay: Relay | None = None
        self._unit: Unit | None = None

    def ping(self) -> None:
        pass

    def begin(self, port: int, output: str, moves_traces: bool, kill_above: int | None) -> None:
        self._relay, self._unit = Relay(self._selector, port), Unit(output, moves_traces, kill_above)

    def end(self) -> dict[str, int | bool]:
        """Kill what is left of the pack, send the rest of its output, and make room for the next."""
        assert self._relay and self._unit
        report = self._unit.finish()
        self._relay.close()
        self._relay = self._unit = None
        return report

    def release(self, marker: str) -> None:
        """Let Kubernetes start the pack. The lock keeps this container alive until the keeper is done."""
        fcntl.flock(os.open(os.path.dirname(marker), os.O_RDONLY), fcntl.LOCK_EX)
        os.mkdir(marker)

    def listen(self, port: int) -> None:
        """Be what other keepers try to reach."""
        both = socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both else socket.AF_INET
        listener = socket.create_server(("", port), family=family, dualstack_ipv6=both, backlog=1024)
        self._selector.register(listener, EVENT_READ, lambda _: listener.accept()[0].close())

    def reaches(self, addresses: list[str], port: int, seconds: float) -> bool:
        for address in addresses:
            with suppress(OSError), socket.create_connection((address, port), seconds):
                return True
        return False

    def _serve(self) -> None:
        self._selector.register(0, EVENT_READ, self._listen_to_ts_run)
        next_poll = next_beat = 0.0
        while True:
            wait = follow.POLL_SECONDS if self._unit else frames.BEAT_SECONDS
            for key, events in self._selector.select(wait):
                # An earlier handler in this round may have closed the socket or changed what it awaits.
                if self._selector.get_map().get(key.fd) is key:
                    key.data(events)
            now = time.monotonic()
            if self._unit and now >= next_poll:
                self._unit.poll()
                next_poll = time.monotonic() + follow.POLL_SECONDS
            if now >= next_beat:
                emit(frames.frame(frames.BEAT))
                next_beat = now + frames.BEAT_SECONDS

    def _listen_to_ts_run(self, _: int) -> None:
        if not (data := os.read(0, frames.MAX_PAYLOAD)):
            raise SystemExit
        for kind, number, payload in self._splitter.feed(data):
            if kind == frames.CALL:
                name, arguments = json.loads(payload)
                method: Callable[..., object] = getattr(self, name)
                emit(frames.frame(frames.RESULT, 0, json.dumps(method(*arguments)).encode()))
            elif kind == frames.FILE:
                _store(frames.file_change(number, payload))
            elif self._relay and number in self._relay.streams:
                self._relay.streams[number].take(kind, payload)


def _store(change: follow.Change) -> None:
    os.makedirs(os.path.dirname(change.name), exist_ok=True)
    with open(change.name, "ab") as file:
        file.write(change.data)


def main() -> None:
    # Under Docker the keeper is process 1: it inherits the pack's orphans, and only a signal that it
    # handles can reach it from the pack.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        Keeper()._serve()
    finally:
        kill_pack()
