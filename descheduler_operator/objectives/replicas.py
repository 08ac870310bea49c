"""Workloads that have every replica on one node, or in one zone."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Domains, Figures, Indices
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import NODE_NAME
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.objectives.concern import Concern, room_taken
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy.objectives import Objective


class _AllInOne(Concern):
    """A single replica is its team's choice, and a cluster of one node or zone is its owner's."""

    objective = Objective.AVAILABILITY
    kind: Kind
    key: str
    where: str
    preposition: str

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        for workload, pods in sorted(self._gathered.items(), key=lambda entry: (-len(entry[1]), entry[0].key)):
            place = self._name_of(self.view.node_of(pods[0]))
            yield self.kind, Case.of_workload(workload, f"{len(pods)} replicas {self.preposition} {place}")

    def cure(self) -> str:
        movable = (pods for pods in map(self.within_scope, self._gathered.values()) if pods)
        groups = sorted(movable, key=lambda pods: (room_taken(pods[0]), pods[0].key))
        for pods in groups:
            if (first := self.proposal(pods[0])) and first.gain is not None:
                any(map(self.again, self.best_first(pods, first.gain)))
        return f"Found {count(len(groups), 'workload')} with every replica {self.where}"

    def proposal(self, pod: Pod) -> Proposal | None:
        if (change := self.change(pod)) is None or not (gain := change < 0).any():
            return None
        workload, place = self.view.snapshot.workloads.of(pod), self._name_of(self.view.node_of(pod))
        replicas = self._others(pod).size + 1
        reason = f"all {replicas} replicas are {self.where}, {place}"
        return Proposal(pod, reason, {"replicas": replicas}, gain=gain, problem=(f"{self.kind} {workload.key}", 1))

    def change(self, pod: Pod) -> Figures | None:
        domains = self._domains
        if len(domains.values) < 2 or not _is_a_replica(pod):
            return None
        others = domains.of_node[self._others(pod)]
        if not others.size or others[0] == len(domains.values) or (others != others[0]).any():
            return None
        with_them = domains.of_node == others[0]
        if with_them[self.view.node_of(pod)]:
            return np.where(domains.labelled & ~with_them, -1.0, 0.0)
        return np.where(with_them, 1.0, 0.0)

    @property
    def _domains(self) -> Domains:
        return self.nodes.domains(self.key)

    def _name_of(self, node: int) -> str:
        return self.nodes.records[node].labels.get(self.key, self.nodes.names[node])

    def _others(self, pod: Pod) -> Indices:
        """The nodes of its workload's other replicas, once every move is over."""
        slots = self.view.snapshot.derived(_Slots).of(self.view.snapshot.workloads.of(pod))
        return self.view.settled(slots[slots != self.pods.slot[pod.uid]])

    @cached_property
    def _gathered(self) -> dict[Workload, list[Pod]]:
        domains, records, gathered = self._domains, self.pods.records, {}
        nowhere = len(domains.values)
        domain_of = np.append(domains.of_node, -1)[self.pods.node_of]
        domain_of[self.pods.not_live] = -1
        listed = domain_of.tolist()
        for slots in self.pods.by_owner.values() if nowhere > 1 else ():
            # An owner's pods are all of one workload, so most workloads are ruled out without being looked up.
            if len({listed[slot] for slot in slots} - {-1}) == 1 and _is_a_replica(records[slots[0]]):
                workload = self.view.snapshot.workloads.of(records[slots[0]])
                pods = [pod for pod in workload.pods if pod.is_tenant and pod.node in self.nodes.index]
                places = {listed[self.pods.slot[pod.uid]] for pod in pods}
                if len(pods) > 1 and len(places) == 1 and places != {nowhere}:
                    gathered[workload] = pods
        return gathered


class OneNode(_AllInOne):
    kind, key, where, about = Kind.ONE_NODE, NODE_NAME, "on one node", "every replica would be on one node"
    preposition = "on"


class OneZone(_AllInOne):
    kind, key, where, about = Kind.ONE_ZONE, names.ZONE, "in one zone", "every replica would be in one zone"
    preposition = "in"


def _is_a_replica(pod: Pod) -> bool:
    return bool(pod.owners) and not (pod.template.is_batch or pod.is_daemon or pod.is_static)


class _Slots:
    def __init__(self, snapshot: Snapshot) -> None:
        self.of = cache(lambda workload: np.array([snapshot.pods.slot[pod.uid] for pod in workload.pods], np.intp))
