"""Podman has its own name for a container's last event. Missing it costs ten seconds a container."""

import asyncio
from types import SimpleNamespace

import pytest

from ts_run.runtimes.docker.containers import Container, Engine


@pytest.mark.parametrize("action", ["destroy", "remove"])
def test_either_engines_last_event_ends_the_wait(action):
    async def removed():
        engine = Engine(SimpleNamespace(events=lambda **_: []), "run")
        await engine.lost
        container = engine._containers["c"] = Container("c")
        engine._note(action, {"ID": "c"})
        return container.removed.is_set()

    assert asyncio.run(removed())
