"""RemovePodsViolatingPodAffinity."""

from functools import cached_property, reduce

import numpy as np

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.objectives.neighbours import Neighbours
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy


class RemovePodsViolatingPodAffinity(Strategy[arguments.RemovePodsViolatingPodAffinity]):
    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.view)

    def run(self) -> str:
        snapshot, neighbours = self.view.snapshot, self._neighbours
        suspects = set(neighbours.carriers(snapshot.attracted, lambda _, near: near <= 0))
        suspects.update(self.pods.having(lambda template: len(template.attracted_to) > 1))
        if self.args.include_preferred:
            suspects.update(
                neighbours.carriers(snapshot.preferring, lambda term, near: (near <= 0) & (term.weight > 0))
            )
        found = 0
        for pod in sorted(self.within_scope(suspects), key=eviction_order):
            if proposal := self._for_required(pod) or self._for_preferred(pod):
                found += 1
                self.planner.propose(proposal)
        return f"Found {count(found, 'pod')} away from the pods that its affinity asks for"

    def _for_required(self, pod: Pod) -> Proposal | None:
        terms = pod.template.attracted_to
        if not terms:
            return None
        partners = reduce(np.intersect1d, map(self.pods.selected_by, terms))
        near = np.array([self._neighbours.near(pod, term, partners) > 0 for term in terms])
        holds: Mask = np.logical_and.reduce(near)
        only_of_its_kind = not near.any() and all(self.pods.selects(term, pod.template) for term in terms)
        if holds[self.view.node_of(pod)] or only_of_its_kind:
            return None
        reason = f"its required pod affinity does not hold on {pod.node}"
        # With no partner anywhere, a new node would not help, so that is not left to an autoscaler.
        return Proposal(
            pod,
            reason,
            {"nodesWhereItHolds": int(holds.sum())},
            gain=holds,
            must_fit=holds,
            breaks_hard_rule=bool(holds.any()),
        )

    def _for_preferred(self, pod: Pod) -> Proposal | None:
        here = self.view.node_of(pod)
        wishes = [term for term in pod.template.pod_preferences if term.weight > 0 and self.args.include_preferred]
        if all(self._neighbours.near(pod, term)[here] for term in wishes):
            return None
        return self._neighbours.for_comfort(pod, "it prefers to be near pods that are elsewhere")

    def wants_back(self, pod: Pod) -> Mask | None:
        """Also wherever the pod would leave behind others that need it near."""
        here = self.view.node_of(pod)
        unwanted = self._neighbours.less_comfortable(pod) if self.args.include_preferred else self.nodes.nowhere
        for term, followers in self.view.snapshot.attracted.selecting(pod.template):
            if self._neighbours.near(pod, term, followers)[here] and not self._neighbours.near(pod, term)[here]:
                domain = self.nodes.domains(term.topology_key).of_node
                unwanted = unwanted | (domain != domain[here])
        return unwanted
