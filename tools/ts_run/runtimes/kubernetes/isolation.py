"""Proof that a pod has no network, since a cluster may accept a network policy and not enforce it.

The pod's keeper must first reach a listener of our own. Then the one rule that allowed this is taken out
of the pod's policy, and it must fail to. The success shows that the failure is the policy's doing.
"""

import asyncio
import time
from typing import NamedTuple

from ts_run.runtimes.keeper.link import Link, Lost
from ts_run.runtimes.kubernetes import objects
from ts_run.runtimes.kubernetes.api import ClusterError
from ts_run.runtimes.kubernetes.objects import LISTENER, LISTENER_PORT, SESSION_LABEL, Json
from ts_run.runtimes.kubernetes.pods import Pod, Pods

PROBE_SECONDS = 0.3
FAILURES_NEEDED = 3
ENFORCEMENT_SECONDS = 20


class Listener(NamedTuple):
    pod: Pod
    link: Link

    def alive(self) -> bool:
        return not self.link.lost.done() and not self.pod.disruption


class Isolation:
    def __init__(self, pods: Pods) -> None:
        self._pods, self._api = pods, pods.api
        self._listener: Listener | None = None
        self._starting = asyncio.Lock()

    async def listener(self, stop: asyncio.Event) -> Listener:
        async with self._starting:
            if self._listener and self._listener.alive():
                return self._listener
            self.close()
            pod = await self._pods.create(self._pods.name(LISTENER), LISTENER, objects.lone_keeper(), stop)
            try:
                link = await self._pods.start_keeper(pod, stop)
                await link.tell("listen", LISTENER_PORT)
            except BaseException:
                self._pods.remove(pod)
                raise
            self._listener = Listener(pod, link)
            return self._listener

    async def prove(self, pod: Pod, stop: asyncio.Event) -> None:
        await self._refuse_other_policies(pod)
        listener = await self.listener(stop)
        if not await self._settles(pod, listener, True, stop):
            message = "a pod cannot reach ts-run's listener even while its policy allows that"
            raise ClusterError("not_started", f"isolation cannot be proved: {message}")
        closing = [{"op": "remove", "path": "/spec/egress"}]
        await self._api.call(
            self._api.networking.patch_namespaced_network_policy, name=pod.name, body=closing
        )
        if not await self._settles(pod, listener, False, stop):
            message = (
                "this cluster does not enforce network policies: a pod that was denied all traffic still"
                " reached ts-run's listener, so a pack could get past the gate; use a network plugin that"
                " enforces them"
            )
            raise ClusterError("not_started", message)

    async def _settles(self, pod: Pod, listener: Listener, reached: bool, stop: asyncio.Event) -> bool:
        """Whether the pod comes to reach the listener, or to miss it several times in a row."""
        assert pod.link
        addresses = [address["ip"] for address in listener.pod.status["podIPs"]]
        deadline = time.monotonic() + min(ENFORCEMENT_SECONDS, self._pods.wait_seconds)
        streak, needed = 0, 1 if reached else FAILURES_NEEDED
        while streak < needed:
            self._pods.check(stop, pod)
            if (
                await pod.link.call("reaches", addresses, LISTENER_PORT, PROBE_SECONDS, result=bool)
                == reached
            ):
                streak += 1
            elif time.monotonic() < deadline and listener.alive():
                streak = 0
                await asyncio.sleep(0.1)
            else:
                break
        # Missing a listener that has gone proves nothing.
        try:
            await listener.link.tell("ping")
        except Lost as error:
            raise ClusterError(
                "evicted", listener.pod.disruption or f"the listener's pod was lost: {error}"
            ) from None
        return streak == needed

    async def _refuse_other_policies(self, pod: Pod) -> None:
        """Policies add up, so another could open a way that does not lead to the listener."""
        listing = self._api.networking.list_namespaced_network_policy
        for policy in (await self._api.call(listing, label_selector=f"!{SESSION_LABEL}"))["items"]:
            spec = policy["spec"]
            allows = any(spec.get(direction.lower()) for direction in spec["policyTypes"])
            if allows and selects(spec.get("podSelector", {}), pod.created["metadata"]["labels"]):
                message = (
                    f"the network policy {policy['metadata']['name']} would let traffic past the gate;"
                    f" use a namespace without it, or have it leave out pods with the label {SESSION_LABEL}"
                )
                raise ClusterError("not_started", message)

    def close(self) -> None:
        if self._listener:
            self._pods.remove(self._listener.pod)
            self._listener = None


def selects(selector: Json, labels: dict[str, str]) -> bool:
    def holds(key: str, operator: str, values: list[str] | None = None) -> bool:
        if operator in ("Exists", "DoesNotExist"):
            return (key in labels) == (operator == "Exists")
        return (labels.get(key) in (values or [])) == (operator == "In")

    wanted: dict[str, str] = selector.get("matchLabels", {})
    return wanted.items() <= labels.items() and all(
        holds(**it) for it in selector.get("matchExpressions", [])
    )
