"""RemoveDuplicates."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures, Indices, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy import arguments
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.scheduler.filters import fit
from descheduler_operator.strategies.base import Strategy


class RemoveDuplicates(Strategy[arguments.RemoveDuplicates]):
    objective, about = Objective.AVAILABILITY, "a node would have more than its share of the replicas"

    def cure(self) -> str:
        surplus = sum(self._spread(group) for group in self._groups())
        return f"Found {count(surplus, 'pod')} beyond an even share of its owner's replicas on a node"

    def _groups(self) -> Iterator[list[Pod]]:
        """Pods of one owner with the same images, for the owners that have two pods on some node."""
        by_owner, node_of = self.pods.by_owner, self.pods.node_of.tolist()
        crowded = [uid for uid, slots in by_owner.items() if len({node_of[slot] for slot in slots}) < len(slots)]
        for owner in sorted(crowded, key=lambda uid: min(pod.key for pod in self.pods.at(by_owner[uid]))):
            groups = defaultdict(list)
            for pod in sorted(filter(self._counts, self.pods.at(by_owner[owner])), key=eviction_order):
                groups[pod.template.images].append(pod)
            yield from groups.values()

    def again(self, pod: Pod) -> bool:
        if not self.within_scope([pod]):
            return False
        for owner in pod.owners:
            family = self.pods.at(self.pods.by_owner[owner.uid])
            group = [each for each in family if each.template.images == pod.template.images and self._counts(each)]
            slots = np.array([self.pods.slot[each.uid] for each in group], np.intp)
            self._thin_out([pod], slots, self._share(pod, int(self._placed(slots).sum())))
        return self.view.is_evicted(pod)

    def _counts(self, pod: Pod) -> bool:
        excluded = self.is_owned_by(pod, self.args.exclude_owner_kinds)
        return not excluded and self.looks_at(pod) and self._is_replica(pod)

    def _is_replica(self, pod: Pod) -> bool:
        return pod.live or self.view.is_evicted(pod)  # the replacement of an evicted pod counts

    def _placed(self, slots: Indices) -> Indices:
        return np.bincount(self.view.settled(slots), minlength=self.nodes.size)

    @cached_property
    def _open_nodes(self) -> Mask:
        return self.scope.nodes & self.view.destinations.receivers_for(self.objective) & ~self.nodes.cordoned

    def _targets(self, pod: Pod) -> Mask:
        """The nodes that the replicas are shared among. An unneeded one counts only if they would all share a node."""
        template = pod.template
        targets = self._open_nodes & self.nodes.tolerated(template.tolerations) & self.nodes.obeying(template.node_rule)
        staying = targets & self.view.destinations.receivers
        return staying if np.count_nonzero(staying) > 1 else targets

    def _share(self, pod: Pod, size: int) -> int:
        """The most that one node should hold, if every target has room."""
        number = np.count_nonzero(self._targets(pod))
        return math.ceil(size / number) if number > 1 else size

    def _share_within_reach(self, pod: Pod, placed: Indices) -> int:
        """The same, where a node that cannot take the pod only keeps what it has. This costs a fit test."""
        takers = self._targets(pod) & fit(self.view.moment(pod))
        number, size = int(np.count_nonzero(takers)), int(placed.sum())
        kept = placed[self._targets(pod) & ~takers & (placed > 0)]
        shares = range(self._share(pod, size), size)
        return next((share for share in shares if share * number + np.minimum(kept, share).sum() >= size), size)

    def _spread(self, group: list[Pod]) -> int:
        slots = np.array([self.pods.slot[pod.uid] for pod in group], np.intp)
        placed = self._placed(slots)
        share = self._share(group[0], int(placed.sum()))
        surplus = int(np.maximum(placed - share, 0).sum())
        if surplus:
            self._thin_out(group, slots, share)
        return surplus

    def _thin_out(self, group: list[Pod], slots: Indices, share: int) -> None:
        placed = self._placed(slots)
        for pod in group:
            if not self._is_surplus(pod, placed, share):
                continue
            decision = self.planner.propose(self._proposal(pod, placed, share))
            if decision.refused_for(Reason.NO_GAIN) and (within_reach := self._share_within_reach(pod, placed)) > share:
                share = within_reach
                if self._is_surplus(pod, placed, share):
                    decision = self.planner.propose(self._proposal(pod, placed, share))
            if decision.accepted:
                placed = self._placed(slots)

    def _is_surplus(self, pod: Pod, placed: Indices, share: int) -> bool:
        return placed[self.view.node_of(pod)] > share and not self.view.is_evicted(pod)

    def _proposal(self, pod: Pod, placed: Indices, share: int) -> Proposal:
        here = int(placed[self.view.node_of(pod)])
        return Proposal(
            pod,
            f"{pod.node} has {here} of its replicas, and an even share is {share}",
            {"replicasOnNode": here, "share": share},
            gain=placed < share,
            problem=(self.view.snapshot.workloads.of(pod).key, float(np.maximum(placed - share, 0).sum())),
        )

    def change(self, pod: Pod) -> Figures | None:
        if pod.owner is None or not self._counts(pod):
            return None
        placed = self._placed(np.array(self.pods.by_owner[pod.owner.uid], np.intp))
        here, share = placed[self.view.node_of(pod)], self._share(pod, int(placed.sum()))
        if here > share:
            share = self._share_within_reach(pod, placed)
        return np.where(placed < share, -float(here > share), self.scope.nodes * float(here <= share))
