"""Bounds the time that a strategy spends on forecasts in vain, without overlooking the one pod that can move.

At first every proposal is forecast in full. Once many have failed, each is still tested for a place, which is cheap.
Scoring is dear, so it is then kept for the pods whose prospects differ from those of the pods that failed.
"""

import zlib
from collections import Counter
from collections.abc import Hashable

from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.reasons import Refusal
from descheduler_operator.planning.view import View
from descheduler_operator.scheduler.spread import topology

# So many may fail in full, and so many of each group after that. Each that pays off earns a few more.
_VAIN_IN_FULL, _VAIN_PER_GROUP, _EARNED_PER_MOVE = 300, 3, 3
_MOST_VAIN_IN_GROUPS = 1500
# A group's pods are alike, not equal, so a different few of a group that failed are scored in each cycle.
_SPOT_CHECK_ONE_IN = 200


class Ration:
    def __init__(self, view: View) -> None:
        self._view = view
        self._left_in_full, self._left_in_groups = _VAIN_IN_FULL, _MOST_VAIN_IN_GROUPS
        self._failures = Counter[Hashable]()  # by group
        self._verdicts: dict[Hashable, tuple[int, Refusal]] = {}  # each with the view's count of changes

    @property
    def is_short(self) -> bool:
        """A recheck is about moves that paid off a moment ago, and looks at each in full."""
        return self._left_in_full <= 0 and self._view.options.among is None

    def admits(self, pod: Pod, group: Hashable) -> bool:
        return (self._left_in_groups > 0 and self._failures[group] < _VAIN_PER_GROUP) or self._is_spot_checked(pod)

    def count(self, group: Hashable | None, *, paid_off: bool) -> None:
        """A forecast was made: in full, or for a group."""
        earned = _EARNED_PER_MOVE if paid_off else -1
        if group is None:
            self._left_in_full = max(0, self._left_in_full + earned)
        else:
            self._left_in_groups += earned
            self._failures[group] -= earned

    def remember_for_replicas(self, proposal: Proposal, refusal: Refusal) -> None:
        """The refusal does not depend on which replica it is. It holds until the next move is booked."""
        self._verdicts[self._as_its_replicas(proposal)] = self._view.changes, refusal

    def verdict_on_a_replica(self, proposal: Proposal) -> Refusal | None:
        changes, refusal = self._verdicts.get(self._as_its_replicas(proposal), (None, None))
        return refusal if changes == self._view.changes and not self._is_spot_checked(proposal.pod) else None

    def _is_spot_checked(self, pod: Pod) -> bool:
        return zlib.crc32(f"{pod.uid} {self._view.now}".encode()) % _SPOT_CHECK_ONE_IN == 0

    def _as_its_replicas(self, proposal: Proposal) -> Hashable:
        """A pod's going changes the counts of its own domains, so only the replicas in the same ones are like it."""
        pod, nodes = proposal.pod, self._view.nodes
        here = nodes.index.get(pod.node)
        layouts = [topology(nodes, pod.template, spread) for spread in pod.template.spreads] if here is not None else []
        domains = tuple((int(layout.domains.of_node[here]), bool(layout.eligible[here])) for layout in layouts)
        masks = (None if mask is None else hash(mask.tobytes()) for mask in (proposal.gain, proposal.must_fit))
        return pod.template, pod.owner, pod.edited, proposal.intent, proposal.breaks_hard_rule, domains, *masks
