"""Pods that someone else's drain cannot move safely. Only a surge cures these."""

from collections.abc import Iterator

import numpy as np
from propcache import cached_property

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.goals import KeepingClear
from descheduler_operator.objectives.concern import PodConcern
from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy.objectives import Objective


class Drains(PodConcern):
    objective, kind = Objective.DRAINS, Kind.HOLDS_UP_DRAIN
    state = "that a drain cannot move safely"

    def find(self) -> Iterator[Pod]:
        for node in np.flatnonzero(self._draining | self._about_to_go).tolist():
            yield from filter(self.proposal, self.pods.on_node(node))

    def proposal(self, pod: Pod) -> Proposal | None:
        if not (pod.is_tenant and pod.ready) or self.view.is_evicted(pod):
            return None
        node = self.view.node_of(pod)
        if self._draining[node] and (budget := self._held_by(pod)):
            reason = f"the disruption budget {budget} holds it on {pod.node}, which is being drained"
            return Proposal(pod, reason, gain=~self._draining, new_node_would_do=True, needs_surge=True)
        if self._about_to_go[node] and self._nothing_else_would_serve(pod):
            reason = f"an autoscaler is about to drain {pod.node}, and its workload has no Ready pod that would stay"
            # Marks come and go. A pod that lands on another marked node gets another turn, and one put back would not.
            elsewhere = ~(self._draining | self.nodes.named([pod.node]))
            return Proposal(pod, reason, gain=elsewhere & ~self._about_to_go, second_best=elsewhere, needs_surge=True)
        return None

    def cure(self) -> str:
        finding = super().cure()
        if self.view.steers:
            self._stand_in_for_marks()
        return finding

    def _stand_in_for_marks(self) -> None:
        """A detached pod makes Cluster Autoscaler take its mark off for minutes, in which the node would fill up."""
        view, names_of = self.view, self.nodes.names_of
        handing_over = [move.pod.node for move in view.moves] + [flight.source for flight in view.in_flight.open]
        lately = view.now - seconds(view.safeguards.deletion_candidate_age)
        goals = (goal for goal in self.notebook.goals if isinstance(goal, KeepingClear))
        before = {node: time for goal in goals for node, time in goal.marked_at.items() if time > lately}
        still_light = autoscalers_in(view.snapshot).drained_anyway & ~self._about_to_go
        marked_at = {node: before[node] for node in names_of(self.nodes.named(before) & still_light)}
        marked_at |= dict.fromkeys(names_of(self.nodes.named(handing_over) & view.destinations.unneeded), view.now)
        if nodes := sorted(marked_at):
            pods = sum(len(self.pods.on_node(self.nodes.index[node])) for node in nodes)
            self.notebook.keep(KeepingClear(sources=nodes, steered=nodes, remaining=pods, marked_at=marked_at))

    @cached_property
    def _draining(self) -> Mask:
        return self.nodes.cordoned | self.view.destinations.being_removed

    @cached_property
    def _about_to_go(self) -> Mask:
        return self.view.destinations.unneeded | self.view.destinations.being_removed

    def _held_by(self, pod: Pod) -> str:
        budgets = self.view.snapshot.budgets_of(pod.template)
        return next((budget.metadata.name for budget in budgets if budget.status.disruptions_allowed <= 0), "")

    def _nothing_else_would_serve(self, pod: Pod) -> bool:
        """One surge is enough for a workload, so one that is planned or open counts."""
        if pod.template.is_batch or pod.owner is None:
            return False
        index = self.nodes.index
        return not any(
            other.available
            and (self.view.is_evicted(other) or (other.node in index and not self._about_to_go[index[other.node]]))
            for other in self.view.snapshot.workloads.of(pod).pods
        )
