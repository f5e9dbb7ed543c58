"""Run packs on Kubernetes: a pod for each unit, whose pack starts once its keeper has proved it isolated."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ts_core.problems import Problem, Refusal, refuse_any
from ts_format.records.lock import Image, LockedPack
from ts_format.records.run import Containment
from ts_run.runtimes.interface import Exit, Job, Watcher
from ts_run.runtimes.keeper.link import Link, Lost
from ts_run.runtimes.kubernetes import objects
from ts_run.runtimes.kubernetes.api import LOST, Api, ClusterError
from ts_run.runtimes.kubernetes.isolation import Isolation
from ts_run.runtimes.kubernetes.objects import PACK
from ts_run.runtimes.kubernetes.pods import IMAGE, Pod, Pods
from ts_run.waits import first_of, in_thread

NEWS_SECONDS = 3
LOG_SECONDS = 15


class KubeRuntime:
    def __init__(self, run_id: str, namespace: str) -> None:
        self._run_id, self._namespace = run_id, namespace
        self._opened = False

    async def open(self, packs: Sequence[LockedPack]) -> None:
        refuse_any(
            Problem(
                "no_image",
                f"{pack.image.reference} was frozen before it was pushed, and a cluster pulls by digest;"
                " push it to a registry, name it by that in the plan, and freeze again",
            )
            for pack in packs
            if pack.image and not pack.image.digest
        )
        self._pods = Pods(await in_thread(Api, self._namespace), self._run_id)
        self._isolation, self._opened = Isolation(self._pods), True
        try:
            self._version = await self._pods.api.version()
            await self._pods.open()
            await self._send_canary()
        except (ClusterError, Lost) as failure:
            said = str(failure).replace(LOST, "the cluster does not answer")
            raise Refusal(Problem("no_cluster", f"cannot run in {self._namespace}: {said}")) from None
        for image in {pack.image.digest: pack.image for pack in packs if pack.image}.values():
            await self._try_image(image)

    async def _try_image(self, image: Image) -> None:
        """Only the cluster can tell: an engine may give a digest to an image that was never pushed."""
        never, trial = asyncio.Event(), None
        try:
            trial = await self._pods.create(
                self._pods.name("trial"), "trial", objects.image_trial(image), never
            )
            await self._pods.await_start(trial, IMAGE, never)
        except ClusterError as failure:
            hint = "; if it was only built here, push it" if "cannot be pulled" in str(failure) else ""
            raise Refusal(Problem("no_image", f"cannot run {image.reference}: {failure}{hint}")) from None
        finally:
            if trial:
                self._pods.remove(trial)

    async def _send_canary(self) -> None:
        """Each pod proves its own isolation. This one refuses a whole cluster before any attempt begins."""
        never = asyncio.Event()
        canary = await self._pods.create(self._pods.name("canary"), "canary", objects.lone_keeper(), never)
        try:
            await self._isolation.listener(never)
            await self._pods.start_keeper(canary, never)
            await self._isolation.prove(canary, never)
        finally:
            self._pods.remove(canary)

    def containment(self, pack: LockedPack) -> Containment:
        # A pod cannot ask for a limit on processes, so the keeper counts them.
        return Containment(
            runtime="kubernetes",
            version=self._version,
            limits={"memory": "hard", "cpus": "hard", "pids": "soft", "output": "hard"},
        )

    async def run(self, job: Job, watcher: Watcher) -> Exit:
        pod = None
        try:
            name = self._pods.name(job.unit)
            pod = await self._pods.create(name, "unit", objects.unit(job, name), watcher.stop)
            link = await self._prepare(pod, job, watcher)
            self._pods.packs_running += 1
            try:
                return await self._see_through(pod, link, job, watcher)
            finally:
                self._pods.packs_running -= 1
        except (ClusterError, Lost) as failure:
            return await self._explain(failure, pod)
        except OSError as error:
            return Exit(
                None, "not_started", f"cannot read {Path(error.filename or '').name}: {error.strerror}"
            )
        finally:
            if pod:
                removal = self._pods.remove(pod)
                if not pod.exited.is_set():
                    await removal

    async def _prepare(self, pod: Pod, job: Job, watcher: Watcher) -> Link:
        api = self._pods.api
        link = await self._pods.start_keeper(pod, watcher.stop)
        await self._isolation.prove(pod, watcher.stop)
        await link.upload(job)
        if job.secrets:
            secret = objects.secret(self._pods.describe(pod.name, "unit", pod.created), job.secrets)
            await api.call(api.core.create_namespaced_secret, body=secret)
        await link.begin(watcher, job.pack.manifest.moves_traces, kill_above=job.pack.resources.pids)
        return link

    async def _see_through(self, pod: Pod, link: Link, job: Job, watcher: Watcher) -> Exit:
        await link.tell("release", objects.MARKER)
        try:
            await self._pods.await_start(pod, PACK, watcher.stop)
        except ClusterError:
            # The pack may have started, and written rows, before the cluster said so.
            with suppress(Lost):
                await link.end()
            raise
        watcher.started()
        log = asyncio.create_task(self._copy_log(pod, link))
        try:
            await first_of(pod.exited, pod.disrupted, watcher.stop, link.lost, self._pods.lost)
            ended, disruption = pod.state(PACK).get("terminated", {}), pod.disruption
            report = await link.end()
            await first_of(log, pod.gone, self._pods.lost, seconds=LOG_SECONDS)
        finally:
            log.cancel()
        # A pack that is told to stop may well exit with 0, and has still not finished.
        if disruption:
            raise ClusterError("evicted", disruption)
        if not ended:
            self._pods.check(watcher.stop)
        if ended.get("reason") in ("StartError", "ContainerCannotRun", "CreateContainerError"):
            raise ClusterError("not_started", f"the pack did not start: {ended.get('message')}")
        return link.conclude(job, ended.get("exitCode"), ended.get("reason") == "OOMKilled", report)

    async def _copy_log(self, pod: Pod, link: Link) -> None:
        """A load balancer may cut a quiet connection. Following again can repeat a second of the log."""
        since_seconds, heard = None, time.monotonic()

        def take(data: bytes) -> None:
            nonlocal heard
            heard = time.monotonic()
            link.log(data)

        while True:
            await self._pods.api.follow_log(pod.name, since_seconds, take)
            await first_of(pod.exited, pod.gone, seconds=NEWS_SECONDS)
            if pod.exited.is_set() or pod.gone.is_set():
                return
            since_seconds = math.ceil(time.monotonic() - heard)

    async def _explain(self, failure: ClusterError | Lost, pod: Pod | None) -> Exit:
        if isinstance(failure, Lost):
            failure = ClusterError("engine_lost", f"the connection to the pod was lost: {failure}")
        if failure.ending == "interrupted":
            return Exit(None)
        # The news that a pod was taken away can come after its effects.
        if pod and (failure.ending == "engine_lost" or failure.status):
            await first_of(pod.disrupted, seconds=NEWS_SECONDS)
            if pod.disruption:
                return Exit(None, "evicted", pod.disruption)
        return Exit(None, failure.ending, str(failure))

    async def close(self) -> None:
        if self._opened:
            self._isolation.close()
            await self._pods.close()
