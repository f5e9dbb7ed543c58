"""The Docker engine that tests use, and images made on it. `.ci/engine` starts a private one."""

import fcntl
import functools
import http.client
import io
import json
import os
import sys
import tarfile
from pathlib import Path

import docker
import pytest

from support.commands import ROOT, ts
from ts_core import files
from ts_format import trees
from ts_run.runtimes.keeper.link import RUN_LABEL
from ts_run.units import run_id

BASE_IMAGE = os.environ.get("TS_TEST_BASE_IMAGE", "ts-test-python:3")


@functools.cache
def _connect():
    # Only an engine that was named on purpose: tests fill it with images.
    if not os.environ.get("DOCKER_HOST"):
        return "DOCKER_HOST names no Docker engine; .ci/engine starts a private one"
    try:
        client = docker.from_env()
        client.images.get(BASE_IMAGE)
    except docker.errors.ImageNotFound:
        return f"the engine has no {BASE_IMAGE}; TS_TEST_BASE_IMAGE names another image with Python"
    except docker.errors.DockerException as error:
        return f"no Docker engine answers at DOCKER_HOST: {error}"
    return client


def engine():
    """The SDK's client, or a skip."""
    client = _connect()
    return pytest.skip(client) if isinstance(client, str) else client


def registry():
    """The host and port of a registry that the engine can push to, or a skip."""
    engine()
    return os.environ.get("TS_TEST_REGISTRY") or pytest.skip("TS_TEST_REGISTRY names no image registry")


def build_image(folder, *changes, tag=None):
    """Make an image of a pack's folder, and return its tag.

    A Dockerfile there is built, with the build argument BASE. Otherwise the folder becomes /app, and runs
    as `python entrypoint.py` unless `changes`, which are lines such as "USER 1234", say otherwise.
    Without `tag` the name follows from the content, and an image that is already there is used again.
    """
    client, folder = engine(), Path(folder)
    if tag is None:
        content = json.dumps([trees.pin(folder).sha256, changes, client.images.get(BASE_IMAGE).id])
        tag = f"ts-test-{files.sha256(content.encode())[:16]}:1"
        if client.api.images(name=tag):
            return tag
    if (folder / "Dockerfile").exists():
        assert not changes, "changes belong in the Dockerfile"
        client.images.build(path=str(folder), tag=tag, buildargs={"BASE": BASE_IMAGE}, forcerm=True)
    else:
        _commit(client, folder, tag, ["WORKDIR /app", 'ENTRYPOINT ["python", "entrypoint.py"]', *changes])
    return tag


def _commit(client, folder, tag, changes):
    """One container and one layer, where a build would make one of each for every line."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(folder, "app")
    container = client.containers.create(BASE_IMAGE, entrypoint=["python"], use_config_proxy=False)
    try:
        container.put_archive("/", archive.getvalue())
        container.commit(*docker.utils.parse_repository_tag(tag), changes=changes)
    finally:
        container.remove()


def push(tag):
    """Copy an image to the test registry, and return its name there."""
    name = f"{registry()}/{tag}"
    engine().api.tag(tag, *docker.utils.parse_repository_tag(name))
    with open(os.environ["TS_TEST_REGISTRY_CONFIG"]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the registry can fail if one layer is pushed twice at once
        progress = list(engine().api.push(name, stream=True, decode=True))
    assert not any("error" in step for step in progress), progress
    return name


def unpublish(name):
    """Take a pushed image out of the registry again. It is reachable only under `make test-cluster`."""
    repository, _, digest = engine().images.get(name).attrs["RepoDigests"][0].partition("@")
    connection = http.client.HTTPConnection(registry())
    connection.request("DELETE", f"/v2/{repository.partition('/')[2]}/manifests/{digest}")
    assert connection.getresponse().status == 202


def running(run):
    """The containers of a run directory that are running."""
    return engine().api.containers(filters=_of(run))


def leftovers(run):
    """The containers and volumes that the engine holds for a run directory."""
    volumes = engine().api.volumes(filters=_of(run))["Volumes"] or []
    return engine().api.containers(all=True, filters=_of(run)) + volumes


def _of(run):
    return {"label": f"{RUN_LABEL}={run_id(Path(run))}"}


@functools.cache
def qa_image():
    """Building it needs a package index, so `make test-cluster` does that before it leaves the network."""
    engine()
    build = (sys.executable, ROOT / "packs/build_images.py", "--base", BASE_IMAGE, "qa")
    return os.environ.get("TS_TEST_QA_IMAGE") or ts(*build).stdout.strip()
