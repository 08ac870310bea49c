"""Reads metrics.k8s.io, and keeps each node's last few readings."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from descheduler_operator.cluster.kinds import key_of
from descheduler_operator.cluster.usage import NodeMetrics, PodMetrics, Readings, Sample
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.listing import batches

_PATH = "/apis/metrics.k8s.io/v1beta1"
_KEPT_SAMPLES, _KEPT_SECONDS = 5, 300
_POLL_SECONDS, _NODES_SECONDS, _PODS_SECONDS = 15, 10, 30
# Three readings outvote a spike. A first cycle waits this long for them, then makes do with what it has.
_WARM_SAMPLES, _WARM_UP_SECONDS = 3, 20

Shape = TypeVar("Shape", NodeMetrics, PodMetrics)
Value = TypeVar("Value")


class MetricsApi:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._samples: dict[str, tuple[Sample, ...]] = {}
        self._error, self._polled = "metrics.k8s.io has not answered yet", asyncio.Event()
        self._warm_at: float | None = None

    @property
    def latest(self) -> Readings:
        return Readings(nodes={} if self._error else self._samples, error=self._error)

    async def run(self) -> None:
        while True:
            await self.poll()
            await asyncio.sleep(_POLL_SECONDS)

    async def first_poll(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._polled.wait(), seconds)

    async def poll(self) -> None:
        try:
            found = await self._list("nodes", NodeMetrics, NodeMetrics.sample, _NODES_SECONDS)
        except ApiError as error:
            self._error = f"cannot list nodes in metrics.k8s.io: {error}"
        else:
            self._samples = {name: self._with(name, sample) for name, sample in found.items()}
            self._error = "" if found else "metrics.k8s.io has no readings"
        self._polled.set()

    def _with(self, node: str, sample: Sample) -> tuple[Sample, ...]:
        earlier = [old for old in self._samples.get(node, ()) if sample.time - _KEPT_SECONDS < old.time < sample.time]
        return (*earlier, sample)[-_KEPT_SAMPLES:]

    async def warm_up(self) -> None:
        await self.poll()
        while not self._error and max(map(len, self._samples.values())) < _WARM_SAMPLES:
            self._warm_at = self._warm_at or time.monotonic() + _WARM_UP_SECONDS
            if time.monotonic() > self._warm_at:
                return
            await asyncio.sleep(1)
            await self.poll()

    async def with_pods(self) -> Readings:
        if self._error:
            return self.latest
        try:
            return Readings(
                nodes=self._samples, pods=await self._list("pods", PodMetrics, PodMetrics.total, _PODS_SECONDS)
            )
        except ApiError as error:
            return Readings(error=f"cannot list pods in metrics.k8s.io: {error}")

    async def _list(
        self, plural: str, shape: type[Shape], figure: Callable[[Shape], Value], timeout: float
    ) -> dict[str, Value]:
        found = {}
        async for _, items in batches(self._api, f"{_PATH}/{plural}", timeout):
            for raw in items:
                with suppress(ValueError):  # an unreadable reading is a missing one
                    metrics = msgspec.json.decode(raw, type=shape)
                    found[key_of(metrics.metadata)] = figure(metrics)
        return found
