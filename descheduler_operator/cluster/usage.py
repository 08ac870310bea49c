"""Measured load, as the usage sources last read it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.quantities import amounts, seconds

# The one resource that a Prometheus query measures, in percent of a node.
METRIC_RESOURCE = "MetricResource"


class Sample(NamedTuple):
    """A node's usage, averaged from `since` to `time`."""

    since: float
    time: float
    usage: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Readings:
    """What one source knows. A node or pod that is absent was not measured: it is not idle."""

    nodes: dict[str, tuple[Sample, ...]] = field(default_factory=dict)  # oldest first
    pods: dict[str, dict[str, float]] = field(default_factory=dict)  # by namespace/name
    error: str = ""


@dataclass(frozen=True, kw_only=True)
class Usage:
    kubernetes: Readings = field(default_factory=lambda: Readings(error="metrics.k8s.io was not read"))
    prometheus: dict[str, Readings] = field(default_factory=dict)  # by query


class NodeMetrics(wire.Object):
    timestamp: datetime
    usage: wire.Quantities
    window: str = "0s"

    def sample(self) -> Sample:
        time, usage = self.timestamp.timestamp(), amounts(self.usage)
        if not usage.keys() >= {"cpu", "memory"}:
            raise ValueError("it lacks cpu or memory")
        return Sample(time - seconds(self.window), time, {name: usage[name] for name in ("cpu", "memory")})


class _ContainerMetrics(wire.Wire):
    usage: wire.Quantities


class PodMetrics(wire.Object):
    containers: list[_ContainerMetrics] | None = None

    def total(self) -> dict[str, float]:
        parts = [amounts(container.usage) for container in self.containers or ()]
        return {name: sum(part.get(name, 0) for part in parts) for name in ("cpu", "memory")}
