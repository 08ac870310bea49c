"""A node's load, by requests or as measured, with the moves that are planned or under way taken as made."""

import math
from collections.abc import Iterable
from functools import cached_property
from statistics import median_low

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.overlay import Layer
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.usage import METRIC_RESOURCE, Readings, Sample
from descheduler_operator.planning.context import Context
from descheduler_operator.planning.history import Attempt
from descheduler_operator.planning.plan import Move

STALE_SECONDS = 180


class Load:
    """By requests."""

    label = "requested"
    error = ""
    sizes_pods = True

    def __init__(self, context: Context) -> None:
        self._context = context
        self.known: Mask = context.nodes.everywhere
        # Nodes that lately lost or gained a pod, which their readings may or may not show yet.
        self.lost: Mask = context.nodes.nowhere
        self.gained: Mask = context.nodes.nowhere

    def capacity(self, resource: str) -> Figures:
        return self._context.nodes.allocatable(resource)

    def usage(self, resource: str) -> Figures:
        overlay = self._context.overlay
        if self._context.guarded:
            return overlay.requested(resource, Layer.STAYING, Layer.ARRIVING)
        # Upstream counts pods that were terminating already, and sees no replacement arrive.
        usage = overlay.requested(resource, Layer.STAYING)
        for pod in self._terminating:
            usage[self._context.node_of(pod)] += pod.template.holds.get(resource, 0)
        return usage

    def percent(self, resource: str) -> Figures:
        capacity = self.capacity(resource)
        return np.where(capacity > 0, 100 * self.usage(resource) / np.maximum(capacity, 1), 0)

    def size(self, pod: Pod, resource: str) -> float | None:
        return pod.template.holds.get(resource, 0)

    @cached_property
    def _terminating(self) -> list[Pod]:
        pods, nodes = self._context.snapshot.pods.records, self._context.nodes.index
        return [pod for pod in pods if pod.terminating and not pod.finished and pod.node in nodes]


class MeasuredLoad(Load):
    """From metrics.k8s.io: the median of the last few readings, so that one spike counts for nothing."""

    label = "used"
    resources: tuple[str, ...] = ("cpu", "memory")

    def __init__(self, context: Context, readings: Readings) -> None:
        super().__init__(context)
        self._readings, self.error = readings, readings.error
        self._applied: list[Move] = []
        nodes = context.nodes
        moves: dict[str, list[tuple[int, Attempt]]] = {}
        for attempt in context.history.attempts:
            moves.setdefault(attempt.source, []).append((-1, attempt))
            moves.setdefault(attempt.landed or attempt.booked, []).append((1, attempt))
        self._usage = {resource: np.zeros(nodes.size) for resource in self.resources}
        self.known, self.lost, self.gained = (nodes.nowhere.copy() for _ in range(3))
        for name, samples in readings.nodes.items():
            if name in nodes.index and samples and samples[-1].time >= context.now - STALE_SECONDS:
                self._read(nodes.index[name], samples, moves.get(name, []))
        ours = {attempt.pod_uid for attempt in context.history.attempts}
        for pod in self._terminating if context.guarded else ():
            if pod.uid not in ours:
                self._shift(pod.node, readings.pods.get(pod.key, {}), -1)

    def _read(self, node: int, samples: tuple[Sample, ...], moves: list[tuple[int, Attempt]]) -> None:
        def uncovered(sample: Sample) -> list[tuple[int, Attempt]]:
            return [(sign, attempt) for sign, attempt in moves if sample.since < (attempt.closed or math.inf)]

        self.known[node] = True
        for sign, _ in uncovered(samples[0]):
            (self.lost if sign < 0 else self.gained)[node] = True
        for resource, usage in self._usage.items():
            usage[node] = median_low(
                sample.usage.get(resource, 0) + sum(sign * a.usage.get(resource, 0) for sign, a in uncovered(sample))
                if moves
                else sample.usage.get(resource, 0)
                for sample in samples
            )

    def _shift(self, node: str, usage: dict[str, float], sign: int) -> None:
        if (index := self._context.nodes.index.get(node)) is not None:
            for resource, totals in self._usage.items():
                totals[index] += sign * usage.get(resource, 0)

    def _apply(self, moves: Iterable[Move], sign: int) -> None:
        for move in moves:
            self._shift(move.pod.node, move.usage, -sign)
            self._shift(move.booked if self._context.guarded else "", move.usage, sign)

    def usage(self, resource: str) -> Figures:
        if resource not in self._usage:
            return super().usage(resource)
        planned, applied = self._context.plan.moves, self._applied
        while applied and (len(applied) > len(planned) or applied[-1] is not planned[len(applied) - 1]):
            self._apply([applied.pop()], -1)
        self._apply(planned[len(applied) :], 1)
        applied += planned[len(applied) :]
        return np.maximum(self._usage[resource], 0)

    def size(self, pod: Pod, resource: str) -> float | None:
        if resource not in self._usage:
            return super().size(pod, resource)
        return self._readings.pods.get(pod.key, {}).get(resource)


class QueriedLoad(MeasuredLoad):
    """From Prometheus, which gives a percentage for each node and nothing for a pod."""

    resources = (METRIC_RESOURCE,)
    sizes_pods = False

    def capacity(self, resource: str) -> Figures:
        return np.full(self._context.nodes.size, 100.0)

    def size(self, pod: Pod, resource: str) -> float | None:
        return 0
