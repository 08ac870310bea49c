"""Looks a cluster over for every kind of finding."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce

import numpy as np

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.objectives.skew import Skew
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.findings import (
    HOT_PERCENT,
    LIGHT_PERCENT,
    Case,
    Kind,
    Survey,
)
from descheduler_operator.planning.in_flight import InFlight
from descheduler_operator.planning.load import Load, MeasuredLoad
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.planning.view import View
from descheduler_operator.policy.spec import Spec
from descheduler_operator.reporting import survey as whole
from descheduler_operator.scheduler import filters
from descheduler_operator.simulation.advice.parts import RULES
from descheduler_operator.simulation.advice.pools import pool_of
from descheduler_operator.simulation.advice.recipe import profile

_RESOURCES = ("cpu", "memory")
_BROKEN_RULES = (Kind.WRONG_NODE, Kind.TAINTED_NODE, Kind.NEAR_A_RIVAL, Kind.FAR_FROM_PARTNER, Kind.OFF_PREFERRED)
# The strategies know best who breaks their rules. With every pod protected they name them all, and forecast nothing.
_PROTECT_ALL = {"namespaceLabelSelector": {"matchLabels": {f"{names.GROUP}/no-such-label": "true"}}}
_ONLY_LOOK = Spec.model_validate({"profiles": [profile(kind, _PROTECT_ALL, [RULES[kind]]) for kind in _BROKEN_RULES]})


def survey(snapshot: Snapshot, now: float) -> Survey:
    return _Surveyor(snapshot, now).run()


def _case_of(pod: Pod, detail: str = "") -> Case:
    return Case(pod.key, (pod.namespace,), detail)


def _worst_first(ranked: Iterable[tuple[float, Case]]) -> list[Case]:
    return [case for _, case in sorted(ranked, key=lambda entry: (-entry[0], entry[1].name))]


class _Surveyor:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot, self._nodes, self._now = snapshot, snapshot.nodes, now
        self._view = View(Draft(snapshot, InFlight(History(), (), now)), Spec(), History(), now, Options())
        self._requests, self._usage = Load(self._view), MeasuredLoad(self._view, snapshot.usage.kubernetes)
        self._tenants = [pod for pod in snapshot.pods.records if pod.is_tenant and pod.node in self._nodes.index]

    def run(self) -> Survey:
        pods = self._snapshot.pods.records
        failed = (pod for pod in pods if pod.phase == "Failed" and not pod.terminating)
        found = self._broken_rules() | {
            Kind.ONE_NODE: _worst_first(self._all_in_one({name: name for name in self._nodes.names})),
            Kind.ONE_ZONE: _worst_first(self._all_in_one(self._zones)),
            Kind.WAITING_FOR_ROOM: sorted(map(_case_of, filter(self._needs_only_room, self._snapshot.unscheduled))),
            Kind.SKEWED: _worst_first(self._skewed()),
            Kind.HOT_BY_USAGE: _worst_first(self._hot(self._usage)),
            Kind.HOT_BY_REQUESTS: _worst_first(self._hot(self._requests)),
            Kind.FREEABLE: _worst_first(self._freeable()),
            Kind.FAILED: sorted(_case_of(pod, pod.status_reason) for pod in failed),
        }
        return whole.survey(self._view, ((kind, case) for kind, cases in found.items() for case in cases))

    # Workloads

    @cached_property
    def _workloads(self) -> dict[Workload, list[Pod]]:
        workloads = defaultdict(list)
        for pod in self._tenants:
            workloads[self._snapshot.workloads.of(pod)].append(pod)
        return workloads

    @cached_property
    def _zones(self) -> dict[str, str]:
        return {node.name: node.labels[names.ZONE] for node in self._nodes.records if names.ZONE in node.labels}

    def _all_in_one(self, place_of: dict[str, str]) -> Iterator[tuple[float, Case]]:
        """A single replica is its team's choice, and a cluster of one node or zone is its owner's."""
        if len(set(place_of.values())) < 2:
            return
        for workload, pods in self._workloads.items():
            place, *others = {place_of.get(pod.node) for pod in pods}
            if len(pods) > 1 and place and not others and not pods[0].template.is_batch:
                yield len(pods), Case(workload.key, (workload.namespace,), f"{len(pods)} replicas")

    def _skewed(self) -> Iterator[tuple[float, Case]]:
        for workload, pods in self._workloads.items():
            templates = dict.fromkeys(pod.template for pod in pods)
            skews = (Skew.of(self._view, template, rule) for template in templates for rule in template.spreads)
            if worst := max((skew for skew in skews if skew.violated), key=lambda skew: skew.value, default=None):
                over = worst.constraint.topology_key.rpartition("/")[2]
                yield worst.value, Case(workload.key, (workload.namespace,), f"skew {worst.value} by {over}")

    # Pods

    def _broken_rules(self) -> dict[Kind, list[Case]]:
        breakers: dict[Kind, set[Case]] = {kind: set() for kind in _BROKEN_RULES}
        for spared in cycle.plan(self._snapshot, _ONLY_LOOK, History(), self._now).spared:
            if spared.pod.is_tenant and spared.refusal.reason not in (Reason.OTHER_ACTOR, Reason.NODE_LOST):
                breakers[Kind(spared.profile)].add(_case_of(spared.pod))
        return {kind: sorted(cases) for kind, cases in breakers.items()}

    def _needs_only_room(self, pod: Pod) -> bool:
        is_refused = any(c.type == "PodScheduled" and c.reason == "Unschedulable" for c in pod.conditions)
        return is_refused and self._lacks_only_room(pod)

    def _lacks_only_room(self, pod: Pod) -> bool:
        """Some node would take it when empty, and none would now."""
        moment, requests = self._view.moment(pod), pod.template.requests
        rules = (mask for masks in filters.FILTERS.values() if masks is not filters.resources for mask in masks(moment))
        large = (self._nodes.allocatable(resource) >= amount for resource, amount in requests.items())
        suitable: Mask = reduce(np.logical_and, (*rules, *large), self._nodes.ready)
        return bool(suitable.any()) and not (filters.fit(moment) & suitable).any()

    # Nodes

    def _node_case(self, node: int, detail: str) -> Case:
        namespaces = {pod.namespace for pod in self._snapshot.pods.on_node(node) if pod.is_tenant}
        return Case(self._nodes.names[node], tuple(sorted(namespaces)), detail)

    def _hot(self, load: Load) -> Iterator[tuple[float, Case]]:
        percents = np.array([load.percent(resource) for resource in _RESOURCES])
        for node in np.flatnonzero(load.known & (percents > HOT_PERCENT).any(axis=0)).tolist():
            worst = int(percents[:, node].argmax())
            yield percents[worst, node], self._node_case(node, f"{percents[worst, node]:.0f}% {_RESOURCES[worst]}")

    def _freeable(self) -> Iterator[tuple[float, Case]]:
        """The lightest nodes of each pool and zone, while the others there could take their load and not be hot."""
        nodes, groups = self._nodes, defaultdict(list)
        resources = sorted({name for node in nodes.records for name in node.allocatable if "/" in name} | {*_RESOURCES})
        room: Figures = np.array([nodes.allocatable(name) for name in resources]) * HOT_PERCENT / 100
        asked = np.array([self._requests.usage(name) for name in resources])
        fullness = np.max([self._requests.percent(name) for name in resources], axis=0)
        in_use = nodes.named(pod.node for pod in self._tenants) & nodes.ready & ~nodes.cordoned
        for node in np.flatnonzero(in_use).tolist():
            groups[pool_of(nodes.records[node]), self._zones.get(nodes.names[node])].append(node)
        # Replicas need another node to be on, so a cluster without zones keeps two.
        least = 1 if len(set(self._zones.values())) > 1 else 2
        for members in groups.values():
            spare = (room - asked)[:, members].sum(axis=1)
            for node in sorted(members, key=lambda node: fullness[node])[:-least]:
                if fullness[node] <= LIGHT_PERCENT and (room[:, node] <= spare).all():
                    spare -= room[:, node]
                    yield -fullness[node], self._node_case(node, f"{fullness[node]:.0f}% requested")
