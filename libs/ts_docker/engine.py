"""The connection to a Docker engine. Import this only when an image is involved: the SDK loads slowly."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
from docker.context.config import get_current_context_name
from docker.errors import APIError, DockerException, ImageNotFound, StreamParseError
from docker.utils import kwargs_from_env
from urllib3.exceptions import HTTPError

from ts_core import cli
from ts_core.problems import Problem, Refusal

# The last two come from a reply that breaks off.
FAILURES = (DockerException, OSError, HTTPError, StreamParseError)


class Client(docker.APIClient):
    def merge_environment_settings(self, *settings: Any, **named: Any) -> Any:
        # REQUESTS_CA_BUNDLE would replace the engine's own CA, and HTTP_PROXY would divert the calls.
        self.trust_env = False
        return super().merge_environment_settings(*settings, **named)

    def _retrieve_server_version(self) -> str:
        # The SDK asks /version, for which the engine runs two other programs. The `docker` command pings.
        answer = self.get(f"{self.base_url}/_ping", timeout=self.timeout)
        if not (version := answer.headers.get("Api-Version")):
            raise DockerException(f"what answers there is no engine: HTTP {answer.status_code}")
        return version


def connect() -> docker.APIClient:
    """The engine that the `docker` command would use: that of DOCKER_HOST, or else of the context."""
    where = os.environ.get("DOCKER_HOST")
    try:
        settings = kwargs_from_env() if where else _context()
        where = settings["base_url"]
        if where.startswith("ssh://"):
            raise DockerException("ssh:// is not supported; forward the engine's socket with `ssh -L`")
        return Client(version="auto", **settings)
    except FAILURES as error:
        message = f"no Docker engine answers at {where}; start one or set DOCKER_HOST ({cause(error)})"
        raise Refusal(Problem("no_engine", message)) from None


def _context() -> dict[str, Any]:
    """Given a context that it cannot find, the SDK would turn to the default socket: another engine."""
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name() or "default"
    try:
        if settings := docker.ContextAPI.kwargs_from_context(name):
            return dict(settings)
        fault = "was not found"
    except Exception as error:  # the SDK raises nothing narrower for a damaged file
        fault = f"cannot be read ({cause(error)})"
    message = f"the Docker context {name} {fault}; choose one with `docker context use`, or set DOCKER_HOST"
    raise Refusal(Problem("no_engine", message))


def cause(error: BaseException) -> str:
    """The engine's own words, or the innermost of the layers that the HTTP library wraps a failure in."""
    while not isinstance(error, APIError) and (inner := error.__cause__ or error.__context__):
        error = inner
    return str(getattr(error, "explanation", None) or getattr(error, "strerror", None) or error)


@contextmanager
def refusing(code: str, what: str) -> Iterator[None]:
    """Turn a failed call into a Refusal that starts with `what`."""
    try:
        yield
    except FAILURES as error:
        raise Refusal(Problem(code, f"{what}: {cause(error)}")) from None


def find(client: docker.APIClient, reference: str) -> dict[str, Any] | None:
    """The engine's description of an image, if it has it."""
    with suppress(ImageNotFound):
        return dict(client.inspect_image(reference))
    return None


def fetch(client: docker.APIClient, reference: str) -> dict[str, Any]:
    """Like `find`, but pull an image that the engine lacks."""
    if details := find(client, reference):
        return details
    cli.note(f"pulling {reference}")
    # The engine answers 200 and then reports a failure inside the stream.
    for event in client.pull(reference, stream=True, decode=True):
        if "errorDetail" in event:
            raise DockerException(event["errorDetail"].get("message", "the pull failed"))
    return dict(client.inspect_image(reference))
