"""One namespace of a cluster, through the official client and the user's kubeconfig."""

import asyncio
import json
import logging
import os
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from ts_core.problems import Problem, Refusal
from ts_docker import engine
from ts_format.records.run import Ending
from ts_run.runtimes.keeper.attachments import Attachment, WebSocketAttachment
from ts_run.runtimes.kubernetes.objects import KEEPER, PACK, Json
from ts_run.waits import in_thread

try:
    import websocket
    from kubernetes import client, config, stream
    from kubernetes.watch.watch import iter_resp_lines
except ImportError:
    needed = "--kube needs an extra: pip install 'touchstone-tools[kubernetes]'"
    raise Refusal(Problem("no_cluster", needed)) from None
from urllib3.exceptions import HTTPError

CALL_SECONDS = 15
WATCH_SECONDS = 60
# Neither call took effect: it lost a race to update a quota, or the server is shedding load.
TRY_AGAIN = (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
PAUSES = (0.5, 1, 2, 4)
LOST = "the connection to the cluster was lost"

T = TypeVar("T")


class ClusterError(Exception):
    """Why a pod cannot go on. `status` is that of the API's answer, if it gave one."""

    def __init__(self, ending: Ending, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.ending, self.status = ending, status


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        body: str | bytes | None
        status, body, said = error.status, error.body, error.reason
        if isinstance(handshake := error.__context__, websocket.WebSocketBadStatusException):
            status, body, said = handshake.status_code, handshake.resp_body, f"HTTP {handshake.status_code}"
        with suppress(TypeError, ValueError, KeyError):
            said = json.loads(body or "")["message"]
        if status and status < 500:
            raise ClusterError("not_started", f"the cluster refused: {said}", status) from None
        raise ClusterError("engine_lost", f"{LOST}: {said}") from None
    except (HTTPError, OSError) as error:
        raise ClusterError("engine_lost", f"{LOST}: {engine.cause(error)}") from None


def _configuration() -> Any:
    configuration = client.Configuration()
    try:
        config.load_kube_config(client_configuration=configuration)
    except Exception as error:  # a kubeconfig can name any program to run, and any file to read
        if not (isinstance(error, config.ConfigException) and os.environ.get("KUBERNETES_SERVICE_HOST")):
            raise Refusal(Problem("no_cluster", f"cannot use the kubeconfig: {error}")) from None
        config.load_incluster_config(client_configuration=configuration)
    configuration.connection_pool_maxsize = 64
    return configuration


class Api:
    def __init__(self, namespace: str) -> None:
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        websocket.setdefaulttimeout(CALL_SECONDS)
        self.namespace, self._configuration = namespace, _configuration()
        self._client = client.ApiClient(self._configuration)
        self.core: Any = client.CoreV1Api(self._client)
        self.batch: Any = client.BatchV1Api(self._client)
        self.networking: Any = client.NetworkingV1Api(self._client)

    async def call(self, method: Callable[..., Any], **arguments: object) -> Json:
        """Plain JSON comes back: the client's own models take longer to build than the call does."""
        ask = partial(in_thread, self._call, method, namespace=self.namespace, **arguments)
        for pause in PAUSES:
            try:
                return await ask()
            except ClusterError as failure:
                if failure.status not in TRY_AGAIN:
                    raise
            await asyncio.sleep(pause * random.uniform(1, 1.5))
        return await ask()

    async def version(self) -> str:
        return str((await in_thread(self._call, client.VersionApi(self._client).get_code))["gitVersion"])

    def _call(self, method: Callable[..., Any], **arguments: object) -> Json:
        with _translated():
            answer = method(_preload_content=False, _request_timeout=CALL_SECONDS, **arguments)
            return dict(json.loads(answer.data))

    async def execute(self, pod: str, command: list[str]) -> Attachment:
        """Start a command in the keeper's container."""
        opened = await in_thread(self._execute, pod, command)
        return WebSocketAttachment(opened.sock, opened.shutdown)

    def _execute(self, pod: str, command: list[str]) -> Any:
        # `stream` rewires the client that it is given, so no other call may share it.
        own: Any = client.CoreV1Api(client.ApiClient(self._configuration))
        streams = {"stdin": True, "stdout": True, "stderr": True, "_preload_content": False}
        with _translated():
            method = own.connect_get_namespaced_pod_exec
            return stream.stream(
                method, pod, self.namespace, container=KEEPER, command=command, **streams
            ).sock

    async def follow_log(self, pod: str, since_seconds: int | None, take: Callable[[bytes], None]) -> None:
        """Returns when the pack ends or the connection does."""
        where = {"name": pod, "container": PACK, "follow": True, "since_seconds": since_seconds}
        await self._follow(self.core.read_namespaced_pod_log, where, lambda body: body.stream(), take)

    async def follow_pods(self, selector: str, version: str, take: Callable[[Json], None]) -> None:
        """Hand over each event after this version of the list, for a while."""
        where = {"label_selector": selector, "resource_version": version, "watch": True}
        where |= {"timeout_seconds": WATCH_SECONDS, "_request_timeout": WATCH_SECONDS + CALL_SECONDS}

        def events(body: Any) -> Iterator[Json]:
            return map(json.loads, filter(None, iter_resp_lines(body)))

        await self._follow(self.core.list_namespaced_pod, where, events, take)

    async def _follow(
        self,
        method: Callable[..., Any],
        arguments: Json,
        split: Callable[[Any], Iterator[T]],
        take: Callable[[T], None],
    ) -> None:
        loop = asyncio.get_running_loop()

        def follow() -> None:
            # RuntimeError: the loop has closed.
            with suppress(ClusterError, ValueError, RuntimeError), _translated():
                for piece in split(method(namespace=self.namespace, _preload_content=False, **arguments)):
                    loop.call_soon_threadsafe(take, piece)

        await in_thread(follow)
