"""RemovePodsViolatingInterPodAntiAffinity."""

from functools import cached_property

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import PodTerm
from descheduler_operator.objectives.neighbours import Neighbours
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy


class RemovePodsViolatingInterPodAntiAffinity(Strategy[arguments.RemovePodsViolatingInterPodAntiAffinity]):
    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.view)

    def run(self) -> str:
        snapshot, neighbours = self.view.snapshot, self._neighbours
        suspects = set(neighbours.carriers(snapshot.repelling, lambda _, near: near > 0))
        if self.args.include_preferred:
            suspects.update(neighbours.carriers(snapshot.preferring, lambda term, near: (near > 0) & (term.weight < 0)))
        pods = sorted(self.within_scope(suspects), key=eviction_order)
        for pod in pods:
            # Looking again matters: once one of two rivals is leaving, the other may stay.
            if rivals := self._rivals(pod, pod.template.repelled_by):
                reason = f"its anti-affinity repels {count(rivals, 'pod')} near it"
                self.planner.propose(Proposal(pod, reason, {"repelledPods": rivals}, breaks_hard_rule=True))
            elif self.args.include_preferred and self._rivals(
                pod, tuple(t for t in pod.template.pod_preferences if t.weight < 0)
            ):
                self.planner.propose(neighbours.for_comfort(pod, "it prefers to be apart from pods near it"))
        return f"Found {count(len(pods), 'pod')} near a pod that its anti-affinity repels"

    def _rivals(self, pod: Pod, terms: tuple[PodTerm, ...]) -> int:
        return int(sum(self._neighbours.near(pod, term)[self.view.node_of(pod)] for term in terms))

    def wants_back(self, pod: Pod) -> Mask | None:
        return self._neighbours.less_comfortable(pod) if self.args.include_preferred else None
