"""The pods of one ts-run: made under its lease, watched, and removed."""

import asyncio
import math
import os
import re
import time
from contextlib import suppress

from ts_core.problems import Problem, Refusal
from ts_run.runtimes.keeper import link as keeper_link
from ts_run.runtimes.keeper.link import RUN_LABEL, Link, Lost
from ts_run.runtimes.kubernetes import objects
from ts_run.runtimes.kubernetes.api import LOST, Api, ClusterError
from ts_run.runtimes.kubernetes.objects import KEEPER, LEASE_SECONDS, PACK, ROLE_LABEL, SESSION_LABEL, Json
from ts_run.waits import first_of

WAIT_VARIABLE, DEFAULT_WAIT = "TS_KUBE_WAIT", 600
RETRY_SECONDS = 15  # long enough for the kubelet's second try
ON_THEIR_WAY = ("ContainerCreating", "PodInitializing")
AFTER_THE_PULL = ("CreateContainerError", "RunContainerError")
IMAGE = "image"
"""Awaited like a container: the pack's image is on the node."""


class Pod:
    """A pod as it was last seen. `disruption` says why it ended other than by its pack's exit."""

    def __init__(self, created: Json) -> None:
        self.created, self.name = created, created["metadata"]["name"]
        self.status: Json = {}
        self.disruption = ""
        self.started = {KEEPER: asyncio.Event(), PACK: asyncio.Event(), IMAGE: asyncio.Event()}
        self.exited, self.disrupted, self.gone = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.link: Link | None = None

    def update(self, seen: Json, gone: bool) -> None:
        self.status = seen.get("status", self.status)
        if not self.exited.is_set() and not self.disruption:
            self.disruption = self._disruption(gone or "deletionTimestamp" in seen["metadata"])
        for happened, event in (
            ("running" in self.state(KEEPER), self.started[KEEPER]),
            (self.state(PACK).keys() & {"running", "terminated"}, self.started[PACK]),
            (self._has_image(), self.started[IMAGE]),
            ("terminated" in self.state(PACK), self.exited),
            (self.disruption, self.disrupted),
            (gone, self.gone),
        ):
            if happened:
                event.set()

    def state(self, container: str) -> Json:
        return next((dict(it["state"]) for it in self._containers() if it["name"] == container), {})

    def _has_image(self) -> bool:
        state = self.state(PACK)
        return bool(state) and ("waiting" not in state or state["waiting"].get("reason") in AFTER_THE_PULL)

    def _containers(self) -> list[Json]:
        return [*self.status.get("initContainerStatuses", []), *self.status.get("containerStatuses", [])]

    def _condition(self, kind: str, status: str) -> str | None:
        for condition in self.status.get("conditions", []):
            if (condition["type"], condition["status"]) == (kind, status):
                return str(condition.get("message") or condition.get("reason"))
        return None

    def _disruption(self, deleted: bool) -> str:
        if cause := self._condition("DisruptionTarget", "True"):
            return f"the pod {self.name} was evicted: {cause}"
        if self.status.get("phase") == "Failed" and "reason" in self.status:
            return f"the pod {self.name} was evicted: {self.status.get('message', self.status['reason'])}"
        return f"the pod {self.name} was deleted" if deleted else ""

    def unschedulable(self) -> str | None:
        return self._condition("PodScheduled", "False")

    def wrong_architecture(self) -> str | None:
        """The scheduler lists why each node will not do. Nodes that are merely full are worth waiting for."""
        wanted = self.created.get("spec", {}).get("nodeSelector", {}).get("kubernetes.io/arch")
        said = self.unschedulable() or ""
        if wanted and "node affinity/selector" in said and not re.search("Insufficient|Too many", said):
            return (
                f"it was frozen for {wanted}, and no node that takes pods is; build or pull it with their"
                f" `--platform` and freeze again, or set {WAIT_VARIABLE} if such a node will be added"
            )
        return None

    def obstacle(self) -> str | None:
        """Why a container that should be starting is not."""
        for container in self._containers():
            name, waiting = container["name"], container["state"].get("waiting", {})
            hint = f"; {keeper_link.IMAGE_VARIABLE} names another image with Python" if name == KEEPER else ""
            reason = waiting.get("reason", ON_THEIR_WAY[0])
            if "Image" in reason:
                return (
                    f"the image {container['image']} cannot be pulled: {waiting.get('message', reason)}{hint}"
                )
            ended = container["state"].get("terminated") or container.get("lastState", {}).get("terminated")
            if cause := ended or (reason not in ON_THEIR_WAY and waiting):
                return f"the {name}'s container cannot start: {cause.get('message') or cause['reason']}{hint}"
        return None


class Pods:
    """`lost` ends, with the reason, once the lease cannot be kept. The caller counts `packs_running`."""

    lost: asyncio.Task[str]

    def __init__(self, api: Api, run_id: str) -> None:
        self.api, self.packs_running = api, 0
        self.wait_seconds = _wait_seconds()
        self._session = os.urandom(6).hex()
        self._labels = {RUN_LABEL: run_id, SESSION_LABEL: self._session}
        self._anchor: Json | None = None
        self._pods: dict[str, Pod] = {}
        self._removals: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        described = objects.metadata(f"ts-run-{self._session}", self._labels)
        self._anchor = await self.api.call(
            self.api.batch.create_namespaced_job, body=objects.anchor(described)
        )
        self.lost = asyncio.create_task(self._keep_lease(described["name"]))
        self._watching = asyncio.create_task(self._watch())

    async def _keep_lease(self, name: str) -> str:
        began = renewed = time.monotonic()
        while True:
            await asyncio.sleep(LEASE_SECONDS / 6)
            now = time.monotonic()
            deadline = math.ceil(now - began) + LEASE_SECONDS
            change = {"op": "replace", "path": "/spec/activeDeadlineSeconds", "value": deadline}
            try:
                await self.api.call(self.api.batch.patch_namespaced_job, name=name, body=[change])
                renewed = now
            except ClusterError as failure:
                if failure.status == 404:
                    return f"{LOST}: the job {name}, which owns the pods, was deleted or its lease ran out"
                if time.monotonic() - renewed > LEASE_SECONDS:
                    return str(failure)

    async def _watch(self) -> None:
        selector = f"{SESSION_LABEL}={self._session}"
        while True:
            known = list(self._pods.values())
            with suppress(ClusterError):
                listed = await self.api.call(self.api.core.list_namespaced_pod, label_selector=selector)
                present = {pod["metadata"]["name"]: pod for pod in listed["items"]}
                for pod in known:
                    if pod.name not in present:
                        self._note({"type": "DELETED", "object": {"metadata": pod.created["metadata"]}})
                for seen in present.values():
                    self._note({"type": "MODIFIED", "object": seen})
                await self.api.follow_pods(selector, listed["metadata"]["resourceVersion"], self._note)
            await asyncio.sleep(0.5)

    def _note(self, event: Json) -> None:
        if event["type"] == "ERROR":
            return
        # A pod can be seen before the call that made it has returned.
        pod = self._pods.setdefault(event["object"]["metadata"]["name"], Pod(event["object"]))
        pod.update(event["object"], gone=event["type"] == "DELETED")
        if pod.gone.is_set():
            del self._pods[pod.name]

    def name(self, purpose: str) -> str:
        return f"ts-{re.sub('[^a-z0-9]+', '-', purpose)[:44]}-{os.urandom(5).hex()}"

    def describe(self, name: str, role: str, owner: Json | None) -> Json:
        return objects.metadata(name, {**self._labels, ROLE_LABEL: role}, owner)

    async def create(self, name: str, role: str, spec: Json, stop: asyncio.Event) -> Pod:
        """Make a pod and its network policy. While our own packs use up a quota, wait for them."""
        body = {"metadata": self.describe(name, role, self._anchor), "spec": spec}
        deadline = time.monotonic() + min(RETRY_SECONDS, self.wait_seconds)
        while True:
            self.check(stop)
            try:
                created = await self.api.call(self.api.core.create_namespaced_pod, body=body)
                break
            except ClusterError as failure:
                if self.packs_running:
                    deadline = time.monotonic() + RETRY_SECONDS
                if "exceeded quota" not in str(failure) or time.monotonic() > deadline:
                    raise
            await first_of(stop, seconds=1)
        pod = self._pods.setdefault(name, Pod(created))
        pod.created = created  # an entry of a list does not say what kind it is
        try:
            policy = objects.policy(self.describe(name, role, created))
            await self.api.call(self.api.networking.create_namespaced_network_policy, body=policy)
        except ClusterError:
            self.remove(pod)
            raise
        return pod

    def check(self, stop: asyncio.Event, pod: Pod | None = None) -> None:
        if self.lost.done():
            raise ClusterError("engine_lost", self.lost.result())
        if pod and pod.disruption:
            raise ClusterError("evicted", pod.disruption)
        if pod and pod.link and pod.link.lost.done():
            raise Lost(pod.link.lost.result())
        if stop.is_set():
            raise ClusterError("interrupted", "stopped")

    async def await_start(self, pod: Pod, container: str, stop: asyncio.Event) -> None:
        began = unhindered = time.monotonic()
        first_obstacle = None
        while True:
            await first_of(pod.started[container], pod.disrupted, stop, self.lost, seconds=0.5)
            self.check(stop, pod)
            if pod.started[container].is_set():
                return
            now, unschedulable = time.monotonic(), pod.unschedulable()
            if unschedulable and self.packs_running:
                began = now  # each of our packs that ends makes room
            obstacle = pod.obstacle()
            if container == IMAGE and not os.environ.get(WAIT_VARIABLE):
                obstacle = obstacle or pod.wrong_architecture()
            # A later message only says that the kubelet is backing off.
            first_obstacle = (first_obstacle or obstacle) if obstacle else None
            if not first_obstacle:
                unhindered = now
            elif now - unhindered > min(RETRY_SECONDS, self.wait_seconds):
                raise ClusterError("not_started", first_obstacle)
            if not first_obstacle and now - began > self.wait_seconds:
                waited = f"{self.wait_seconds:g} s ({WAIT_VARIABLE})"
                if unschedulable:
                    raise ClusterError(
                        "not_started", f"the pod could not be scheduled in {waited}: {unschedulable}"
                    )
                events = f"kubectl -n {self.api.namespace} get events"
                raise ClusterError(
                    "not_started", f"the pod {pod.name} did not start in {waited}; see `{events}`"
                )

    async def start_keeper(self, pod: Pod, stop: asyncio.Event) -> Link:
        await self.await_start(pod, KEEPER, stop)
        pod.link = Link(await self.api.execute(pod.name, keeper_link.command()))
        await pod.link.tell("ping")
        return pod.link

    def remove(self, pod: Pod) -> asyncio.Task[None]:
        """The task ends when the pod is gone, or is left to the lease."""

        async def remove() -> None:
            with suppress(ClusterError):
                # Without a grace period the pod and its policy would go while its processes still ran.
                await self.api.call(
                    self.api.core.delete_namespaced_pod, name=pod.name, grace_period_seconds=1
                )
                await first_of(pod.gone, self.lost, seconds=LEASE_SECONDS)

        if pod.link:
            pod.link.close()
        self._removals.add(removal := asyncio.create_task(remove()))
        removal.add_done_callback(self._removals.discard)
        return removal

    async def close(self) -> None:
        await asyncio.gather(*self._removals)
        if self._anchor:
            self.lost.cancel()
            self._watching.cancel()
            with suppress(ClusterError):
                name = self._anchor["metadata"]["name"]
                await self.api.call(
                    self.api.batch.delete_namespaced_job, name=name, propagation_policy="Background"
                )


def _wait_seconds() -> float:
    text = os.environ.get(WAIT_VARIABLE) or str(DEFAULT_WAIT)
    if not text.isdecimal() or not int(text):
        raise Refusal(Problem("usage", f"{WAIT_VARIABLE} takes a whole number of seconds, not {text!r}"))
    return int(text)
