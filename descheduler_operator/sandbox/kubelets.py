"""Pretend kubelets: they start bound pods and finish terminating ones, each after a delay."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.stores import Store
from descheduler_operator.kube.api import MERGE_PATCH, Api, ApiError, Target
from descheduler_operator.kube.informers import Informer
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import Object


class _Pods(Store):
    """Keeps the few pods that a kubelet has work for apart from the many that just run."""

    def __init__(self) -> None:
        super().__init__(KINDS["Pod"])
        self.waiting: dict[str, Pod] = {}
        self.observers: list[Callable[[Pod], None]] = []

    def put(self, key: str, record: Pod) -> None:
        super().put(key, record)
        self.waiting.pop(key, None)
        if record.node and (record.terminating or record.phase == "Pending"):
            self.waiting[key] = record
        for observe in self.observers:
            observe(record)

    def drop(self, key: str) -> None:
        super().drop(key)
        self.waiting.pop(key, None)


class Kubelets:
    def __init__(self, kubeconfig: Path) -> None:
        self._kubeconfig, self._store, self._stop = kubeconfig, _Pods(), threading.Event()
        self.observers = self._store.observers  # each is called, on the kubelets' thread, with every change of a pod
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)
        self.reset()

    def reset(self) -> None:
        # Both delays matter: a ReplicaSet's replacement is scheduled while the old pod still holds its room.
        self.start_seconds: Callable[[Pod], float] = lambda _: 0.3  # infinity for a pod that never starts
        self.stop_seconds = 1.0
        self.ignores_sigterm: Callable[[Pod], bool] = lambda _: False  # such a pod takes its whole grace period

    @property
    def pods(self) -> list[Pod]:
        return list(self._store.records.values())

    def __enter__(self) -> "Kubelets":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    async def _run(self) -> None:
        async with Api.connect(Target(str(self._kubeconfig)), qps=1000) as api:
            watching = asyncio.create_task(Informer(api, self._store).run())
            since: dict[tuple[str, bool], float] = {}
            while not self._stop.is_set():
                now = time.monotonic()
                waiting = list(self._store.waiting.values())
                since = {(pod.uid, pod.terminating): since.get((pod.uid, pod.terminating), now) for pod in waiting}
                due = [pod for pod in waiting if now - since[pod.uid, pod.terminating] >= self._delay(pod)]
                since |= {(pod.uid, pod.terminating): now for pod in due}
                await asyncio.gather(*(self._advance(api, pod) for pod in due[:200]))
                await asyncio.sleep(0.05)
            watching.cancel()

    def _delay(self, pod: Pod) -> float:
        if not pod.terminating:
            return self.start_seconds(pod)
        return pod.template.grace_seconds if self.ignores_sigterm(pod) else self.stop_seconds

    async def _advance(self, api: Api, pod: Pod) -> None:
        path, now = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}", timestamp(time.time())
        ready = [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in ("Ready", "ContainersReady")]
        started = {"metadata": {"uid": pod.uid}, "status": {"phase": "Running", "startTime": now, "conditions": ready}}
        with suppress(ApiError):  # tried again after another delay
            if pod.terminating:
                if pod.template.is_batch and not pod.finished:  # a Job may wait for this, and judge by the exit code
                    await api.call("PATCH", f"{path}/status", _killed(pod, now), content_type=MERGE_PATCH)
                await api.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}})
            else:
                await api.call(
                    "PATCH", f"{path}/status", started, content_type="application/strategic-merge-patch+json"
                )


def _killed(pod: Pod, now: str) -> Object:
    """The status of a pod whose container ended on SIGTERM."""
    state = {"terminated": {"exitCode": 143, "reason": "Error", "finishedAt": now}}
    container = {"name": "app", "image": pod.template.images[0], "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": "Failed", "containerStatuses": [container | {"state": state}]}
    return {"metadata": {"uid": pod.uid}, "status": status}
