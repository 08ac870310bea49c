"""Pretend kubelets: they start bound pods and finish terminating ones, each after a delay."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.records import Pod
from descheduler_operator.kube.api import Api, ApiError, Target
from descheduler_operator.kube.informers import Informer, Store
from descheduler_operator.policy.status import timestamp


class Kubelets:
    def __init__(self, kubeconfig: Path) -> None:
        self._kubeconfig, self._store, self._stop = kubeconfig, Store(KINDS["Pod"]), threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)
        self.reset()

    def reset(self) -> None:
        # Both delays matter: a ReplicaSet's replacement is scheduled while the old pod still holds its room.
        self.start_seconds: Callable[[Pod], float] = lambda _: 0.3  # infinity for a pod that never starts
        self.stop_seconds = 1.0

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
                waiting = [pod for pod in self.pods if pod.node and (pod.terminating or pod.phase == "Pending")]
                since = {(pod.uid, pod.terminating): since.get((pod.uid, pod.terminating), now) for pod in waiting}
                due = [pod for pod in waiting if now - since[pod.uid, pod.terminating] >= self._delay(pod)]
                since |= {(pod.uid, pod.terminating): now for pod in due}
                await asyncio.gather(*(self._advance(api, pod) for pod in due[:200]))
                await asyncio.sleep(0.05)
            watching.cancel()

    def _delay(self, pod: Pod) -> float:
        return self.stop_seconds if pod.terminating else self.start_seconds(pod)

    async def _advance(self, api: Api, pod: Pod) -> None:
        path, now = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}", timestamp(time.time())
        ready = [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in ("Ready", "ContainersReady")]
        started = {"metadata": {"uid": pod.uid}, "status": {"phase": "Running", "startTime": now, "conditions": ready}}
        with suppress(ApiError):  # tried again after another delay
            if pod.terminating:
                await api.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}})
            else:
                await api.call(
                    "PATCH", f"{path}/status", started, content_type="application/strategic-merge-patch+json"
                )
