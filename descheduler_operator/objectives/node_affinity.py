"""Pods on nodes that their node affinity forbids, or does not favour."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.pods import PodTable
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.objectives.concern import PodConcern, room_taken
from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy.objectives import Objective

_STATE = "on a node that the pod's node affinity does not favour"


class RequiredNodes(PodConcern):
    """The scheduler itself keeps every move from making this worse."""

    objective, kind, state = Objective.RULES, Kind.WRONG_NODE, _STATE

    def __init__(self, planner: Planner, *, by_affinity: bool = True, by_selector: bool = True) -> None:
        super().__init__(planner)
        self._by_affinity, self._by_selector = by_affinity, by_selector

    def find(self) -> Iterator[Pod]:
        return _outside(self.pods, self._allowed)

    def proposal(self, pod: Pod) -> Proposal | None:
        here, allowed = self.view.node_of(pod), self._allowed(pod.template)
        if allowed is None or allowed[here]:
            return None
        selected = self.nodes.selected(pod.template.node_rule.selector)[here]
        reason = f"{pod.node} does not match its {'required node affinity' if selected else 'nodeSelector'}"
        return Proposal(pod, reason, {"violatedRules": 1}, must_fit=self._refuges(), breaks_hard_rule=True)

    def _allowed(self, template: Template) -> Mask | None:
        rule = template.node_rule
        if rule.terms is not None and self._by_affinity:
            return self.nodes.obeying(rule)
        return self.nodes.selected(rule.selector) if rule.selector and self._by_selector else None

    def _refuges(self) -> Mask:
        return self.nodes.everywhere


class PreferredNodes(PodConcern):
    objective, kind, state, about = Objective.PREFERENCES, Kind.OFF_PREFERRED, _STATE, "the nodes that it prefers"

    def __init__(self, planner: Planner) -> None:
        super().__init__(planner)
        self._best_weight = cache(self._find_best_weight)

    def find(self) -> Iterator[Pod]:
        return _outside(self.pods, self._most_preferred)

    def order(self, pod: Pod) -> tuple[object, ...]:
        return *eviction_order(pod)[:-1], room_taken(pod), pod.key

    def proposal(self, pod: Pod) -> Proposal | None:
        template, workload = pod.template, self.view.snapshot.workloads.of(pod)
        weights = self.nodes.preference(template.node_preferences)
        here, best = float(weights[self.view.node_of(pod)]), self._best_weight(template)
        if here >= best:
            return None
        better = self._within_reach(template) & (weights > here)
        siblings = sum(other.owners == pod.owners for other in self.view.staying_on(self.view.node_of(pod)))
        return Proposal(
            pod,
            f"it prefers other nodes to {pod.node}",
            {"weight": here, "bestWeight": best},
            gain=better,
            must_fit=better,
            problem=(f"{workload.key} {pod.node}", float(siblings)),
        )

    def change(self, pod: Pod) -> Figures | None:
        if not pod.template.node_preferences or not self.scope.selects(pod):
            return None
        weights = self.nodes.preference(pod.template.node_preferences)
        loss: Figures = weights[self.view.node_of(pod)] - weights
        return np.where(self.scope.watched | (loss < 0), loss, 0)

    def _within_reach(self, template: Template) -> Mask:
        """A nodeSelector of the policy says where pods may be evicted, and not where they may go."""
        return self.nodes.ready & self.nodes.obeying(template.node_rule)

    def _find_best_weight(self, template: Template) -> float:
        weights = self.nodes.preference(template.node_preferences)
        return float(np.max(weights, where=self._within_reach(template), initial=0))

    def _most_preferred(self, template: Template) -> Mask | None:
        if not template.node_preferences:
            return None
        return self.nodes.preference(template.node_preferences) >= self._best_weight(template)


def _outside(pods: PodTable, suitable: Callable[[Template], Mask | None]) -> Iterator[Pod]:
    for template, slots in pods.by_template.items():
        if (mask := suitable(template)) is not None:
            nodes = pods.node_of[slots].tolist()
            yield from pods.at(
                slot for slot, node in zip(slots, nodes, strict=True) if node < mask.size and not mask[node]
            )
