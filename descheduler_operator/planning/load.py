"""A node's load, by requests or as measured, with the moves that are planned or under way taken as made."""

import math
from collections.abc import Iterable
from statistics import median_low

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.usage import METRIC_RESOURCE, Readings, Sample
from descheduler_operator.owners.model import to_be_placed
from descheduler_operator.planning.in_flight import Flight
from descheduler_operator.planning.plan import Move
from descheduler_operator.planning.view import View

STALE_SECONDS = 180


class Load:
    """By requests."""

    label = "requested"
    error = ""
    sizes_pods = True

    def __init__(self, view: View) -> None:
        self._view = view
        self.known: Mask = view.nodes.everywhere
        # Nodes that lately lost or gained a pod, which their readings may or may not show yet.
        self.lost: Mask = view.nodes.nowhere
        self.gained: Mask = view.nodes.nowhere

    def capacity(self, resource: str) -> Figures:
        return self._view.nodes.allocatable(resource)

    def usage(self, resource: str) -> Figures:
        return self._view.requested(resource)

    def percent(self, resource: str) -> Figures:
        capacity = self.capacity(resource)
        return np.where(capacity > 0, 100 * self.usage(resource) / np.maximum(capacity, 1), 0)

    def size(self, pod: Pod, resource: str) -> float | None:
        return pod.template.holds.get(resource, 0)

    def size_on_arrival(self, pod: Pod, resource: str) -> float:
        """Of its replacement."""
        return to_be_placed(self._view.snapshot, pod).asks.get(resource, 0)


class MeasuredLoad(Load):
    """From metrics.k8s.io: the median of the last few readings, so that one spike counts for nothing."""

    label = "used"
    resources: tuple[str, ...] = ("cpu", "memory")

    def __init__(self, view: View, readings: Readings) -> None:
        super().__init__(view)
        self._readings, self.error = readings, readings.error
        self._applied: list[Move] = []
        nodes = view.nodes
        moves: dict[str, list[tuple[int, Flight]]] = {}
        for flight in view.in_flight.recent:
            moves.setdefault(flight.source, []).append((-1, flight))
            moves.setdefault(flight.destination, []).append((1, flight))
        self._usage = {resource: np.zeros(nodes.size) for resource in self.resources}
        self.known, self.lost, self.gained = (nodes.nowhere.copy() for _ in range(3))
        for name, samples in readings.nodes.items():
            if name in nodes.index and samples and samples[-1].time >= view.now - STALE_SECONDS:
                self._read(nodes.index[name], samples, moves.get(name, []))
        for pod in view.departing():
            self._shift(pod.node, readings.pods.get(pod.key, {}), -1)

    def _read(self, node: int, samples: tuple[Sample, ...], moves: list[tuple[int, Flight]]) -> None:
        def uncovered(sample: Sample) -> list[tuple[int, Flight]]:
            return [(sign, flight) for sign, flight in moves if sample.since < (flight.closed or math.inf)]

        self.known[node] = True
        for sign, _ in uncovered(samples[0]):
            (self.lost if sign < 0 else self.gained)[node] = True
        for resource, usage in self._usage.items():
            usage[node] = median_low(
                sample.usage.get(resource, 0) + sum(sign * f.usage.get(resource, 0) for sign, f in uncovered(sample))
                if moves
                else sample.usage.get(resource, 0)
                for sample in samples
            )

    def _shift(self, node: str, usage: dict[str, float], sign: int) -> None:
        if (index := self._view.nodes.index.get(node)) is not None:
            for resource, totals in self._usage.items():
                totals[index] += sign * usage.get(resource, 0)

    def _apply(self, moves: Iterable[Move], sign: int) -> None:
        for move in moves:
            self._shift(move.pod.node, move.usage, -sign)
            self._shift(self._view.loaded_by(move), move.usage, sign)

    def usage(self, resource: str) -> Figures:
        if resource not in self._usage:
            return super().usage(resource)
        planned, applied = self._view.moves, self._applied
        while applied and (len(applied) > len(planned) or applied[-1] is not planned[len(applied) - 1]):
            self._apply([applied.pop()], -1)
        self._apply(planned[len(applied) :], 1)
        applied += planned[len(applied) :]
        return np.maximum(self._usage[resource], 0)

    def size(self, pod: Pod, resource: str) -> float | None:
        if resource not in self._usage:
            return super().size(pod, resource)
        return self._readings.pods.get(pod.key, {}).get(resource)

    def size_on_arrival(self, pod: Pod, resource: str) -> float:
        return (self.size(pod, resource) or 0) if resource in self._usage else super().size_on_arrival(pod, resource)


class QueriedLoad(MeasuredLoad):
    """From Prometheus, which gives a percentage for each node and nothing for a pod."""

    resources = (METRIC_RESOURCE,)
    sizes_pods = False

    def capacity(self, resource: str) -> Figures:
        return np.full(self._view.nodes.size, 100.0)

    def size(self, pod: Pod, resource: str) -> float | None:
        return 0
