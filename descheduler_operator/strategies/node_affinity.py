"""RemovePodsViolatingNodeAffinity."""

from collections.abc import Callable

import numpy as np

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class RemovePodsViolatingNodeAffinity(Strategy[arguments.RemovePodsViolatingNodeAffinity]):
    def run(self) -> str:
        kinds = self.args.node_affinity_type
        # A nodeSelector is a hard rule, so it is repaired with the required affinity, or else first.
        found = self._required() if self.args.include_node_selector and _REQUIRED not in kinds else 0
        found += sum(self._preferred() if kind == _PREFERRED else self._required() for kind in kinds)
        return f"Found {count(found, 'pod')} on a node that the pod's node affinity does not favour"

    def _required(self) -> int:
        pods = self._misplaced(self._allowed)
        for pod in pods:
            selected = self.nodes.selected(pod.template.node_rule.selector)[self.view.node_of(pod)]
            reason = f"{pod.node} does not match its {'required node affinity' if selected else 'nodeSelector'}"
            anywhere = self._refuges()
            self.planner.propose(Proposal(pod, reason, {"violatedRules": 1}, must_fit=anywhere, breaks_hard_rule=True))
        return len(pods)

    def _allowed(self, template: Template) -> Mask | None:
        rule = template.node_rule
        if rule.terms is not None and _REQUIRED in self.args.node_affinity_type:
            return self.nodes.obeying(rule)
        return self.nodes.selected(rule.selector) if rule.selector and self.args.include_node_selector else None

    def _refuges(self) -> Mask:
        """Where a pod that breaks its required affinity may go."""
        return self.nodes.everywhere

    def _preferred(self) -> int:
        pods = self._misplaced(self._most_preferred)
        for pod in pods:
            weights = self.nodes.preference(pod.template.node_preferences)
            here = float(weights[self.view.node_of(pod)])
            better = self.scope.nodes & (weights > here)
            figures = {"weight": here, "bestWeight": float(weights[better].max())}
            problem = (f"{self.view.snapshot.workloads.of(pod).key} {pod.node}", float(self._siblings_here(pod)))
            reason = f"it prefers other nodes to {pod.node}"
            self.planner.propose(Proposal(pod, reason, figures, gain=better, must_fit=better, problem=problem))
        return len(pods)

    def _siblings_here(self, pod: Pod) -> int:
        return sum(other.owners == pod.owners for other in self.view.staying_on(self.view.node_of(pod)))

    def _most_preferred(self, template: Template) -> Mask | None:
        if not template.node_preferences:
            return None
        weights = self.nodes.preference(template.node_preferences)
        return weights >= np.max(weights, where=self.scope.nodes, initial=0)

    def _misplaced(self, suitable: Callable[[Template], Mask | None]) -> list[Pod]:
        slots = []
        for template, members in self.view.candidate_templates.items():
            if (mask := suitable(template)) is not None:
                nodes = self.pods.node_of[members].tolist()
                slots += [
                    slot for slot, node in zip(members, nodes, strict=True) if node < mask.size and not mask[node]
                ]
        return sorted(self.within_scope(self.pods.at(slots)), key=eviction_order)

    def wants_back(self, pod: Pod) -> Mask | None:
        if (
            _PREFERRED not in self.args.node_affinity_type
            or not pod.template.node_preferences
            or not self.looks_at(pod)
        ):
            return None
        weights = self.nodes.preference(pod.template.node_preferences)
        worse: Mask = self.scope.nodes & (weights < weights[self.view.node_of(pod)])
        return worse
