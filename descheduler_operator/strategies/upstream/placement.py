"""Upstream's strategies about where a pod belongs."""

import math
from collections.abc import Iterator

import numpy as np
from propcache import cached_property

from descheduler_operator.checks.landing import by_fit_alone
from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Indices, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Spread, Template
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.objectives import node_affinity, spread, taints
from descheduler_operator.objectives.skew import Skew
from descheduler_operator.objectives.spread import Constraint
from descheduler_operator.planning.candidate import Landing
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy import arguments
from descheduler_operator.scheduler.spread import Topology, topology
from descheduler_operator.strategies import duplicates


class RemoveDuplicates(duplicates.RemoveDuplicates):
    def _is_replica(self, pod: Pod) -> bool:
        return pod.live and not self.planner.is_protected(pod) and _fits(self.planner, pod)

    @cached_property
    def _open_nodes(self) -> Mask:
        return self.scope.nodes

    def _thin_out(self, group: list[Pod], slots: Indices, share: int) -> None:
        placed = self._placed(slots)
        for pod in group:
            if self._is_surplus(pod, placed, share):
                self.planner.propose(self._proposal(pod, placed, share))
                placed[self.view.node_of(pod)] -= 1  # no other pod is tried in a refused one's place


class RequiredNodes(node_affinity.RequiredNodes):
    def _refuges(self) -> Mask:
        return self.scope.nodes


class PreferredNodes(node_affinity.PreferredNodes):
    def order(self, pod: Pod) -> tuple[object, ...]:
        return eviction_order(pod)

    def _within_reach(self, template: Template) -> Mask:
        return self.scope.nodes


class Taints(taints.Taints):
    def _comes_and_goes(self, taint: Taint) -> bool:
        return taint.key == names.UNSCHEDULABLE_TAINT


class TopologySpread(spread.TopologySpread):
    """One concern for both kinds of constraint, each counted as the scheduler counts it."""

    def __init__(self, planner: Planner, args: arguments.RemovePodsViolatingTopologySpreadConstraint) -> None:
        super().__init__(planner, hard=True)
        self.args = args

    def _minds(self, spread: Spread) -> bool:
        return ("DoNotSchedule" if spread.hard else "ScheduleAnyway") in (self.args.constraints or ["DoNotSchedule"])

    def _layout(self, template: Template, spread: Spread) -> Topology:
        return topology(self.nodes, template, spread)

    def _repair_all(self, violated: list[tuple[Constraint, Skew]]) -> None:
        """It chooses the pods for every constraint before it evicts any."""
        for proposal in [proposal for _, skew in violated for proposal in self._surplus(skew)]:
            if not self.view.is_evicted(proposal.pod):
                self.planner.propose(proposal)

    def _surplus(self, skew: Skew) -> Iterator[Proposal]:
        layout, members = skew.topology, self._members(skew)
        below_mean: Mask = (skew.counts < skew.sizes.mean())[layout.domains.of_node]
        landing = self.scope.nodes & layout.eligible & below_mean
        must_fit = landing if self.args.topology_balance_node_fit else None
        for domain, number in _donations(skew).items():
            pods = self.planner.movable(sorted(members.get(domain, []), key=eviction_order))
            pods.sort(key=lambda pod: (not _fits(self.planner, pod, landing), _is_choosy(pod.template)))
            for pod in pods[:number]:
                yield Proposal(pod, *skew.describe(), must_fit=must_fit)


def _fits(planner: Planner, pod: Pod, *needs: Mask) -> bool:
    """Whether it passes nodeFit and fits a node of each of `needs`."""
    masks = [*needs, *planner.scope.node_fit]
    return not masks or isinstance(by_fit_alone(planner.view, pod, masks, planner.view.destinations.receivers), Landing)


def _is_choosy(template: Template) -> bool:
    return bool(template.node_rule.selector or template.node_rule.terms is not None or template.node_preferences)


def _donations(skew: Skew) -> dict[int, int]:
    """How many pods each domain gives up.

    Upstream pairs the smallest and largest domains around the mean. That can move more than is needed, which
    we keep, and can stop short, which we do not.
    """
    domains = skew.topology.present[np.argsort(skew.sizes, kind="stable")].tolist()
    sizes, limit = skew.counts.tolist(), skew.constraint.max_skew
    mean, before = float(skew.sizes.mean()), list(sizes)
    small, large = 0, len(domains) - 1
    while small < large and not skew.lacks_domains:
        large -= sizes[domains[large]] <= mean
        giver, taker = domains[large], domains[small]
        gap = sizes[giver] - sizes[taker]
        number = min(map(math.ceil, (sizes[giver] - mean, mean - sizes[taker], (gap - limit) / 2)))
        if number > 0:
            sizes[giver], sizes[taker] = sizes[giver] - number, sizes[taker] + number
        else:
            small += 1
    while True:
        giver, taker = max(domains, key=sizes.__getitem__), min(domains, key=sizes.__getitem__)
        if not (sizes[giver] > limit > sizes[taker] if skew.lacks_domains else sizes[giver] - sizes[taker] > limit):
            return {domain: before[domain] - sizes[domain] for domain in domains if sizes[domain] < before[domain]}
        sizes[giver], sizes[taker] = sizes[giver] - 1, sizes[taker] + 1
