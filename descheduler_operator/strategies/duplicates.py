"""RemoveDuplicates."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from descheduler_operator.cluster.nodes import Indices, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy


class RemoveDuplicates(Strategy[arguments.RemoveDuplicates]):
    def run(self) -> str:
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

    def _counts(self, pod: Pod) -> bool:
        excluded = any(owner.kind in self.args.exclude_owner_kinds for owner in pod.owners)
        if excluded or not self.looks_at(pod):
            return False
        if self.context.guarded:
            return pod.live or pod.uid in self.context.evicted  # the replacement of an evicted pod counts
        return pod.live and self.planner.protections.refusal(pod) is None and self.planner.fits(pod)

    def _placed(self, slots: Indices) -> Indices:
        return np.bincount(self.context.overlay.settled(slots), minlength=self.nodes.size)

    def _share(self, pod: Pod, size: int) -> int:
        """The most that one node should hold."""
        targets = self.planner.nodes & self.nodes.tolerated(pod.template.tolerations)
        targets &= self.nodes.obeying(pod.template.node_rule)
        if self.context.guarded:
            targets &= self.context.receivers & ~self.nodes.cordoned
        number = np.count_nonzero(targets)
        return math.ceil(size / number) if number > 1 else size

    def _spread(self, group: list[Pod]) -> int:
        slots = np.array([self.pods.slot[pod.uid] for pod in group], np.intp)
        placed = self._placed(slots)
        share = self._share(group[0], int(placed.sum()))
        surplus = int(np.maximum(placed - share, 0).sum())
        for pod in group if surplus else ():
            here = int(placed[self.context.node_of(pod)])
            if here > share and pod.uid not in self.context.evicted:
                proposal = Proposal(
                    pod,
                    f"{pod.node} has {here} of its replicas, and an even share is {share}",
                    {"replicasOnNode": here, "share": share},
                    gain=placed < share,
                    problem=(self.context.snapshot.workloads.of(pod).key, float(np.maximum(placed - share, 0).sum())),
                )
                if self.planner.propose(proposal) is None and self.context.guarded:
                    placed = self._placed(slots)
                elif not self.context.guarded:
                    placed[self.context.node_of(pod)] -= 1  # upstream tries no other pod in a refused one's place
        return surplus

    def wants_back(self, pod: Pod) -> Mask | None:
        if pod.owner is None or not self._counts(pod):
            return None
        placed = self._placed(np.array(self.pods.by_owner[pod.owner.uid], np.intp))
        share = self._share(pod, int(placed.sum()))
        return None if placed[self.context.node_of(pod)] > share else self.planner.nodes & (placed >= share)
