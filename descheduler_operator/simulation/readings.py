"""The virtual metrics-server and Prometheus. Each node keeps its first reading, less and plus the pods that moved."""

from collections import defaultdict
from dataclasses import replace
from statistics import median_low

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.requests import SCORED
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import METRIC_RESOURCE, Readings, Sample, Usage
from descheduler_operator.ledger.history import Attempt
from descheduler_operator.planning.load import STALE_SECONDS

Loads = dict[str, dict[str, float]]  # by node and resource


class Meters:
    def __init__(self, start: Snapshot, now: float) -> None:
        self._start = start
        self._kubernetes = _fresh(start.usage.kubernetes, now)
        self._prometheus = {query: _fresh(readings, now) for query, readings in start.usage.prometheus.items()}
        self._weights: dict[str, float] = defaultdict(float)
        if self._prometheus:
            for pod in start.pods.records:
                self._weights[pod.node] += self._weight(pod)

    def read(self, now: float) -> Usage:
        usage = self._start.usage
        return Usage(
            kubernetes=_as_of(usage.kubernetes, self._kubernetes, now),
            prometheus={
                query: _as_of(usage.prometheus[query], loads, now) for query, loads in self._prometheus.items()
            },
        )

    def move(self, pod: Pod, attempt: Attempt) -> None:
        for resource, amount in attempt.usage.items():
            _add(self._kubernetes, attempt.source, resource, -amount)
            _add(self._kubernetes, attempt.landed, resource, amount)
        # Prometheus measures no pod. Its share of its node's load is taken to be its share of the CPU.
        weight = self._weight(pod)
        for loads in self._prometheus.values():
            share = weight / max(self._weights[attempt.source], weight, 1)
            percent = share * loads.get(attempt.source, {}).get(METRIC_RESOURCE, 0)
            _add(loads, attempt.source, METRIC_RESOURCE, -percent)
            _add(
                loads, attempt.landed, METRIC_RESOURCE, percent * self._cpu(attempt.source) / self._cpu(attempt.landed)
            )
        self._weights[attempt.source] -= weight
        self._weights[attempt.landed] += weight

    def _weight(self, pod: Pod) -> float:
        if not pod.live:
            return 0
        return self._start.usage.kubernetes.pods.get(pod.key, {}).get("cpu", pod.template.holds.get(SCORED["cpu"], 0))

    def _cpu(self, node: str) -> float:
        nodes = self._start.nodes
        return max(1.0, float(nodes.allocatable("cpu")[nodes.index[node]])) if node in nodes.index else 1


def _fresh(readings: Readings, now: float) -> Loads:
    """A node whose reading is stale at the start stays unmeasured."""
    return {
        node: {resource: median_low(s.usage.get(resource, 0) for s in samples) for resource in samples[-1].usage}
        for node, samples in readings.nodes.items()
        if samples and samples[-1].time >= now - STALE_SECONDS
    }


def _as_of(first: Readings, loads: Loads, now: float) -> Readings:
    return replace(first, nodes={node: (Sample(now, now, dict(load)),) for node, load in loads.items()})


def _add(loads: Loads, node: str, resource: str, amount: float) -> None:
    if resource in loads.get(node, ()):
        loads[node][resource] = max(0, loads[node][resource] + amount)
