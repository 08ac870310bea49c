"""What follows if some nodes are lost: the cluster without them, run until its owners and its scheduler are done."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.cluster.templates import Template
from descheduler_operator.owners import model
from descheduler_operator.owners.base import Due
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.reporting.shortfalls import Shortfall
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import fit
from descheduler_operator.simulation import owners
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.simulation.budgets import Budgets
from descheduler_operator.simulation.cluster import VirtualCluster

ASSUMPTIONS = (
    "The lost nodes are deleted, none is added, and the scheduler preempts no pod.",
    "Until a dead node is deleted, its StatefulSet pods are not replaced, and its zone still counts for a hard spread.",
)
# Where room is short, the order in which replacements arrive decides how many find none. Among few pods that luck
# does not even out, so the middle one of several outcomes is told.
_ORDERS_TRIED, _FEW_PODS = 7, 200


class Casualty(NamedTuple):
    """A lost pod whose replacement does not run."""

    pod: Pod
    workload: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class Loss:
    nodes: list[str]
    pods: int  # less those of DaemonSets and static pods, which go with their node
    down: list[str]  # the services that lose every Ready pod
    stay_down: list[str]  # those of them that get none back
    pending: list[Casualty]  # each for want of its cause
    unreplaced: list[Casualty]
    after: Snapshot
    now: float  # once that is over

    @property
    def summary(self) -> str:
        down = f"{count(len(self.down), 'service')} down" if self.down else "no service down"
        pending = f"{count(len(self.pending), 'pod')} Pending" if self.pending else "no pod Pending"
        lost = f"{count(len(self.nodes), 'node')} with {count(self.pods, 'pod')}"
        return f"Losing {lost} takes {down}, and leaves {pending}."

    @property
    def lines(self) -> Iterator[str]:
        yield f"Lost: {listing(self.nodes)}."
        if self.stay_down:
            yield f"Down, and staying down: {listing(self.stay_down, 10)}."
        if back := sorted(set(self.down) - set(self.stay_down)):
            yield f"Down until a replacement is Ready: {listing(back, 10)}."
        for words, casualties in (("Pending for want of", self.pending), ("not replaced, since", self.unreplaced)):
            by_cause = defaultdict[str, Counter[str]](Counter)
            for casualty in casualties:
                by_cause[casualty.cause][casualty.workload] += 1
            for cause, workloads in sorted(by_cause.items(), key=lambda entry: -entry[1].total()):
                who = listing([key for key, _ in workloads.most_common()], 3)
                yield f"{count(workloads.total(), 'pod')} {words} {cause}: {who}."


def lose(before: Snapshot, nodes: Collection[str], now: float, packs: Callable[[str], bool]) -> Loss:
    """`packs` says of a scheduler's name whether it fills nodes."""
    if set(before.nodes.names) <= set(nodes):
        raise BadInput("--lose: that is every node of the cluster")
    lost = [pod for pod in before.pods.records if pod.node in nodes and pod.is_tenant]
    rng, outcomes = random.Random(0), []
    for _ in range(_ORDERS_TRIED if len(lost) <= _FEW_PODS else 1):
        aftermath = _Aftermath(before, nodes, rng.sample(lost, len(lost)), now, packs)
        outcomes.append((aftermath, aftermath.settle()))
    aftermath, after = sorted(outcomes, key=lambda outcome: len(outcome[0].waiting))[len(outcomes) // 2]

    def workload_of(pod: Pod) -> str:
        return before.workloads.of(pod).key

    overlay, waiting = Overlay(after), {pod.template: pod for pod in after.unscheduled}

    @cache
    def want(template: Template) -> str:
        return Shortfall(after, waiting[template], overlay).want

    served = {before.workloads.of(pod) for pod in lost if pod.available and not pod.template.is_batch}
    down = {each.key for each in served if all(pod.node in nodes for pod in each.pods if pod.available)}
    up = {workload_of(old) for old in aftermath.placed}
    up |= {after.workloads.of(pod).key for pod in after.pods.records if pod.available}
    return Loss(
        nodes=sorted(nodes),
        pods=len(lost),
        down=sorted(down),
        stay_down=sorted(down - up),
        pending=_in_order(
            Casualty(old, workload_of(old), want(new.template)) for old, new in aftermath.waiting.items()
        ),
        unreplaced=_in_order(Casualty(old, workload_of(old), why) for old, why in aftermath.unreplaced.items()),
        after=after,
        now=aftermath.now,
    )


def _in_order(casualties: Iterator[Casualty]) -> list[Casualty]:
    return sorted(casualties, key=lambda casualty: casualty.pod.key)


class _Aftermath:
    def __init__(
        self, before: Snapshot, nodes: Collection[str], lost: list[Pod], now: float, packs: Callable[[str], bool]
    ) -> None:
        self._before, self._packs, self.now = before, packs, now
        self._stores = Stores(before.given)
        self.unreplaced = dict.fromkeys(lost, "")  # and why not, so far
        self.waiting: dict[Pod, Pod] = {}  # by lost pod, its replacement
        self.placed: list[Pod] = []
        # A pod that a lost node's pods or zone kept out gets another try.
        overlay = Overlay(before)
        refused = (pod for pod in before.unscheduled if pod.key in self._stores.pods.unschedulable_since)
        for pod in refused:
            if not fit(Moment(overlay, pod, pod.template)).any():
                self._stores.pods.put(pod.key, replace(pod, packed_conditions=msgspec.msgpack.encode([])))
        budgets = Budgets(before, self._stores.by_kind["PodDisruptionBudget"])
        for node in nodes:
            self._stores.nodes.drop(node)
            for pod in before.pods.on_node(before.nodes.index[node]):
                self._stores.pods.drop(pod.key)
                if pod.available:
                    budgets.count(pod, -1)

    def settle(self) -> Snapshot:
        """One pod's start may let another be made, as in a StatefulSet, or be placed, as under a spread."""
        while True:
            self._replace_what_is_due()
            for new in self.waiting.values():
                self._stores.pods.put(new.key, new)  # as yet untried
            cluster = VirtualCluster(self._snapshot(), self.now, Assumptions(), self._packs)
            while cluster.next_event < math.inf:
                cluster.advance(cluster.next_event)
            self._stores, self.now = cluster.stores, cluster.now
            placed = [old for old, new in self.waiting.items() if self._stores.pods.records[new.key].node]
            for old in placed:
                del self.waiting[old]
            self.placed += placed
            if not (placed and (self.waiting or self.unreplaced)):
                return self._snapshot()

    def _replace_what_is_due(self) -> None:
        pods = self._stores.pods
        for old in list(self.unreplaced):
            succession = model.succession_in(self._before, old)
            family = pods.owned_by(old.owner.uid) if old.owner else []
            outlook = model.outlook(self._stores.records, old.namespace, old.owner, old.name, family)
            if succession.due is Due.NO or old.unreadable:
                self.unreplaced[old] = succession.outlook.why
            elif outlook.due in (Due.NO, Due.HELD_UP):
                self.unreplaced[old] = outlook.why
            else:
                del self.unreplaced[old]
                number = -1 - len(self.waiting) - len(self.placed)  # the virtual cluster counts upwards
                self.waiting[old] = new = owners.new_pod(old, succession.template, old.owners, number, self.now)
                pods.put(new.key, new)

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._stores.copy(), self._before.usage, self._before.version)
