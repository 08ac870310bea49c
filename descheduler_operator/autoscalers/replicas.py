"""The workloads that a HorizontalPodAutoscaler scales, and which of their replicas a scale-down would remove."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.scaling import HorizontalPodAutoscaler
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.wire import OwnerReference, epoch
from descheduler_operator.cluster.workloads import Workload, workload_key

# Load follows the day. A size that has lasted a whole one is no peak, whatever minReplicas says.
_DAY_SECONDS = 24 * 3600


class Scale(NamedTuple):
    least: int
    most: int
    change: int  # the replicas that it has just asked for, or below zero given up
    steady_since: float  # its size has not changed after this; infinite when it does not say


def _scale(scaler: HorizontalPodAutoscaler) -> Scale:
    spec, status = scaler.spec, scaler.status
    if not status.desired_replicas:  # it has no reading, so whatever sets the size is something else
        return Scale(spec.min_replicas, spec.max_replicas, 0, math.inf)
    since = epoch(status.last_scale_time or scaler.metadata.creation_timestamp) or math.inf
    return Scale(spec.min_replicas, spec.max_replicas, status.desired_replicas - status.current_replicas, since)


class ScaledWorkloads:
    """KEDA scales through a HorizontalPodAutoscaler of its own, so its workloads are among these."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._by_key: dict[str, Scale] = {}
        scalers: Iterable[HorizontalPodAutoscaler] = snapshot.of_kind("HorizontalPodAutoscaler").values()
        for scaler in scalers:
            if scaler.spec.min_replicas < scaler.spec.max_replicas:
                target = scaler.spec.scale_target_ref
                key = workload_key(scaler.metadata.namespace, OwnerReference(target.kind, target.name))
                self._by_key[key] = _scale(scaler)

    @property
    def any(self) -> bool:
        return bool(self._by_key)

    def scale_of(self, workload: Workload) -> Scale | None:
        return self._by_key.get(workload.key)

    def all(self) -> dict[Workload, Scale]:
        """Those that have pods."""
        pods, workloads = self._snapshot.pods, self._snapshot.workloads
        found = (workloads.of(pods.records[slots[0]]) for slots in pods.by_owner.values()) if self._by_key else ()
        return {workload: scale for workload in found if (scale := self.scale_of(workload))}


def scaled_in(snapshot: Snapshot) -> ScaledWorkloads:
    return snapshot.derived(ScaledWorkloads)


def replicas_of(workload: Workload) -> list[Pod]:
    """The pods that its owner counts."""
    return [pod for pod in workload.pods if pod.live and not pod.detached]


def lowest_size(replicas: list[Pod], scale: Scale, now: float) -> int:
    """The size to which the workload can be expected to shrink."""
    lasting = sum(min(pod.created, scale.steady_since) <= now - _DAY_SECONDS for pod in replicas)
    return max(scale.least, min(lasting, len(replicas) + scale.change))


def surplus_replicas(snapshot: Snapshot, now: float) -> Iterator[Pod]:
    """The pods that scale-downs can be expected to remove."""
    for workload, scale in scaled_in(snapshot).all().items():
        replicas = replicas_of(workload)
        if (low := lowest_size(replicas, scale, now)) < len(replicas):
            yield from last_to_go_first(replicas)[low:]


def obeys_deletion_cost(pod: Pod) -> bool:
    return pod.owner is not None and pod.owner.kind in ("ReplicaSet", "ReplicationController")


def last_to_go_first(replicas: list[Pod]) -> list[Pod]:
    """A ReplicaSet's order, but for its rounding of ages. A StatefulSet goes by ordinal alone."""
    if replicas and replicas[0].owner and replicas[0].owner.kind == "StatefulSet":
        return sorted(replicas, key=lambda pod: (len(pod.name), pod.name))
    on_node = Counter(pod.node for pod in replicas)

    def order(pod: Pod) -> tuple[object, ...]:
        cost = pod.rank or pod.deletion_cost
        return not pod.node, not pod.ready, -cost, on_node[pod.node], pod.ready_since, pod.created, pod.name

    return sorted(replicas, key=order)
