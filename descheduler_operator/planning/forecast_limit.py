"""Bounds the time that a strategy spends on forecasts in vain, without overlooking the one pod that can move.

At first every proposal is forecast in full. Once many have failed, each is still tested for a place and glanced at,
which is cheap and rules out no pod that could move. Whatever is put off after that is examined within three intervals.
"""

import zlib
from collections.abc import Hashable

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.planning.view import View
from descheduler_operator.scheduler.spread import topology

# So many may fail, and then so many that looked promising at a glance. Each that pays off earns a few more.
_VAIN_IN_FULL, _VAIN_AFTER_A_GLANCE, _EARNED_PER_MOVE = 300, 300, 3
INTERVALS_TO_EXAMINE_ALL = 3


class ForecastLimit:
    def __init__(self, view: View, *, is_recheck: bool) -> None:
        self._view, self._is_recheck = view, is_recheck
        self._left_in_full, self._left_after_a_glance = _VAIN_IN_FULL, _VAIN_AFTER_A_GLANCE
        self._verdicts: dict[Hashable, tuple[int, Refusal]] = {}  # each with the view's count of changes
        # A CronJob's runs all lie in one endless interval, but each is a generation of its own.
        generation = view.account.counters.generation if view.account.counters else 0
        self._interval = int(view.now // seconds(view.spec.interval)) + generation

    @property
    def is_short(self) -> bool:
        """A recheck is about moves that paid off a moment ago, and looks at each in full."""
        return self._left_in_full <= 0 and not self._is_recheck

    def admits(self, pod: Pod) -> bool:
        """Whether a pod that looks promising at a glance is forecast."""
        return self._left_after_a_glance > 0 or self._is_due(pod)

    def count(self, *, paid_off: bool, after_a_glance: bool = False) -> None:
        earned = _EARNED_PER_MOVE if paid_off else -1
        if after_a_glance:
            self._left_after_a_glance = max(0, self._left_after_a_glance + earned)
        else:
            self._left_in_full = max(0, self._left_in_full + earned)

    def remember_for_replicas(self, proposal: Proposal, refusal: Refusal) -> None:
        """It holds until the next move is booked."""
        self._verdicts[self._as_its_replicas(proposal)] = self._view.changes, refusal

    def verdict_on_a_replica(self, proposal: Proposal) -> Refusal | None:
        changes, refusal = self._verdicts.get(self._as_its_replicas(proposal), (None, None))
        if refusal is None or changes != self._view.changes:
            return None
        return None if refusal.reason is Reason.NOT_EXAMINED and self._is_due(proposal.pod) else refusal

    def _is_due(self, pod: Pod) -> bool:
        """Each pod has an interval in which it is not put off."""
        return (zlib.crc32(pod.uid.encode()) + self._interval) % INTERVALS_TO_EXAMINE_ALL == 0

    def _as_its_replicas(self, proposal: Proposal) -> Hashable:
        """A pod's going changes the counts of its own domains, so only the replicas in the same ones are like it."""
        pod, nodes = proposal.pod, self._view.nodes
        here = nodes.index.get(pod.node)
        layouts = [topology(nodes, pod.template, spread) for spread in pod.template.spreads] if here is not None else []
        domains = tuple((int(layout.domains.of_node[here]), bool(layout.eligible[here])) for layout in layouts)
        masks = (None if mask is None else hash(mask.tobytes()) for mask in (proposal.gain, proposal.must_fit))
        return pod.template, pod.owner, pod.edited, proposal.intent, proposal.breaks_hard_rule, domains, *masks
