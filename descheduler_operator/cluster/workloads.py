"""Workloads: pods grouped by their top-level owner."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.kinds import Records
from descheduler_operator.cluster.pods import PodTable
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.wire import OwnerReference

_GROUPS = dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps")
_GROUPS |= {"Job": "batch", "ReplicationController": "v1"}


@dataclass(frozen=True, eq=False)
class Workload:
    namespace: str
    owner: OwnerReference  # a pod without an owner stands for itself
    controller: Controller | None
    pods: list[Pod]
    desired: int
    records: Records = field(repr=False)

    @cached_property
    def key(self) -> str:
        return workload_key(self.namespace, self.owner)

    def available_at(self, now: float) -> int:
        """As its owner counts them: Ready without a break for its minReadySeconds."""
        return bisect_right(self._available_from, now)

    def next_available(self, now: float) -> float | None:
        """When time alone next raises that count."""
        return next(iter(self._available_from[self.available_at(now) :]), None)

    @cached_property
    def _available_from(self) -> list[float]:
        return sorted(available_from(self.records, pod) for pod in self.pods if pod.available)

    @cached_property
    def in_rollout(self) -> bool:
        revisions = {
            (pod.owners[0].uid if pod.owners[0].kind == "ReplicaSet" else pod.template.labels.get(names.REVISION_HASH))
            for pod in self.pods
            if pod.live and pod.owners
        }
        return len(revisions) > 1


def workload_key(namespace: str, owner: OwnerReference) -> str:
    return f"{namespace}/{owner.kind}/{owner.name}"


def is_built_in(owner: OwnerReference) -> bool:
    """Other API groups reuse these kinds' names, for controllers that behave differently."""
    group = owner.api_version.partition("/")[0]
    return owner.kind in _GROUPS and group in ("", "extensions", _GROUPS[owner.kind])  # `extensions` in old dumps


def controller_of(records: Records, namespace: str, owner: OwnerReference) -> Controller | None:
    found = records.get(owner.kind, {}).get(f"{namespace}/{owner.name}")
    return found if isinstance(found, Controller) and is_built_in(owner) else None


def top_owner(records: Records, pod: Pod) -> OwnerReference:
    """Follows ReplicaSets and Jobs upwards. A StatefulSet is a workload even when an operator owns it."""
    owner = pod.owner
    if owner is None:
        return OwnerReference("Pod", pod.name, pod.uid, "v1")
    if owner.kind not in ("ReplicaSet", "Job"):
        return owner
    if controller := controller_of(records, pod.namespace, owner):
        for above in controller.metadata.owner_references:
            if above.controller:
                return above
        return owner
    labels = pod.template.labels
    suffix = f"-{labels.get(names.TEMPLATE_HASH) or labels.get(names.DETACHED)}"
    if owner.name.endswith(suffix):
        return OwnerReference("Deployment", owner.name.removesuffix(suffix), "", "apps/v1")
    return owner


def min_ready_seconds(records: Records, pod: Pod) -> int:
    """A Deployment adds up what its ReplicaSets count, so its own figure only stands in for one that we lack."""
    if pod.owner is None:
        return 0
    controller = controller_of(records, pod.namespace, pod.owner)
    controller = controller or controller_of(records, pod.namespace, top_owner(records, pod))
    return controller.spec.min_ready_seconds if controller else 0


def available_from(records: Records, pod: Pod) -> float:
    """When its owner counts the pod, if it stays Ready. With no wait that is -inf, whatever its node's clock says."""
    if not pod.available:
        return math.inf
    wait = min_ready_seconds(records, pod)
    return pod.ready_since + wait if wait > 0 else -math.inf


class Workloads:
    def __init__(self, records: Records, pods: PodTable) -> None:
        self._records, self._pods = records, pods
        self._known: dict[str, Workload] = {}
        self.of, self._direct_owners = cache(self._of), cache(self._find_direct_owners)

    @cached_property
    def _a_pod_of_each_owner(self) -> dict[str, list[Pod]]:
        """By namespace."""
        by_namespace, pods = defaultdict(list), self._pods.records
        for uid, slots in self._pods.by_owner.items():
            for slot in slots:
                if (pod := pods[slot]).owners[0].uid == uid:
                    by_namespace[pod.template.namespace].append(pod)
                    break
        return by_namespace

    def _find_direct_owners(self, namespace: str) -> dict[str, list[str]]:
        """For each workload, the UID of each of its ReplicaSets or Jobs."""
        uids = defaultdict(list)
        for pod in self._a_pod_of_each_owner.get(namespace, ()):
            uids[workload_key(namespace, top_owner(self._records, pod))].append(pod.owners[0].uid)
        return uids

    def _family(self, uid: str) -> list[Pod]:
        return [pod for pod in self._pods.at(self._pods.by_owner[uid]) if pod.owners[0].uid == uid]

    def _of(self, pod: Pod) -> Workload:
        owner = top_owner(self._records, pod)
        key = workload_key(pod.namespace, owner)
        if key not in self._known:
            families = list(map(self._family, self._direct_owners(pod.namespace).get(key, ()))) or [[pod]]
            controller = controller_of(self._records, pod.namespace, owner)
            desired = controller.desired if controller else None
            if desired is None:
                desired = sum(map(self._size, families))
            pods = [member for family in families for member in family]
            self._known[key] = Workload(pod.namespace, owner, controller, pods, desired, self._records)
        return self._known[key]

    def _size(self, family: list[Pod]) -> int:
        first = family[0]
        controller = controller_of(self._records, first.namespace, first.owner) if first.owner else None
        if controller and controller.desired is not None:
            return controller.desired
        return sum(not (pod.finished or pod.detached) for pod in family)
