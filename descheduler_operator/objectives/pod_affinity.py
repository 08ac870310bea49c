"""Pods whose required affinity or anti-affinity to other pods no longer holds."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.objectives.concern import PodConcern
from descheduler_operator.objectives.neighbours import Neighbours
from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy.objectives import Objective


class RequiredPartners(PodConcern):
    objective, kind, about = Objective.RULES, Kind.FAR_FROM_PARTNER, "the pods that must run near it"
    state = "away from the pods that its affinity asks for"

    def find(self) -> Iterator[Pod]:
        suspects = set(Neighbours(self.view).carriers(self.view.snapshot.attracted, lambda _, near: near <= 0))
        suspects.update(self.pods.having(lambda template: len(template.attracted_to) > 1))
        return (pod for pod in suspects if pod.live and pod.node in self.nodes.index and self.proposal(pod))

    def proposal(self, pod: Pod) -> Proposal | None:
        terms, neighbours = pod.template.attracted_to, Neighbours(self.view)
        if not terms:
            return None
        partners = reduce(np.intersect1d, map(self.pods.selected_by, terms))
        near = np.array([neighbours.near(pod, term, partners) > 0 for term in terms])
        holds: Mask = np.logical_and.reduce(near)
        only_of_its_kind = not near.any() and all(self.pods.selects(term, pod.template) for term in terms)
        if holds[self.view.node_of(pod)] or only_of_its_kind:
            return None
        # With no partner anywhere, a new node would not help, so that is not left to an autoscaler.
        return Proposal(
            pod,
            f"its required pod affinity does not hold on {pod.node}",
            {"nodesWhereItHolds": int(holds.sum())},
            gain=holds,
            must_fit=holds,
            breaks_hard_rule=bool(holds.any()),
        )

    def change(self, pod: Pod) -> Figures | None:
        """The scheduler minds the pod's own terms, but not the pods that it would leave behind."""
        here, neighbours, change = self.view.node_of(pod), Neighbours(self.view), None
        for term, followers in self.view.snapshot.attracted.selecting(pod.template):
            if neighbours.near(pod, term, followers)[here] and not neighbours.near(pod, term)[here]:
                domain = self.nodes.domains(term.topology_key).of_node
                change = (domain != domain[here]) + (0.0 if change is None else change)
        return change


class RequiredDistance(PodConcern):
    """The scheduler itself keeps every move from making this worse."""

    objective, kind, state = Objective.RULES, Kind.NEAR_A_RIVAL, "near a pod that its anti-affinity repels"

    def find(self) -> set[Pod]:
        return set(Neighbours(self.view).carriers(self.view.snapshot.repelling, lambda _, near: near > 0))

    def proposal(self, pod: Pod) -> Proposal | None:
        here, neighbours = self.view.node_of(pod), Neighbours(self.view)
        if rivals := int(sum(neighbours.near(pod, term)[here] for term in pod.template.repelled_by)):
            reason = f"its anti-affinity repels {count(rivals, 'pod')} near it"
            return Proposal(pod, reason, {"repelledPods": rivals}, breaks_hard_rule=True)
        return None
