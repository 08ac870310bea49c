"""Soft cures do not chase a workload's load: they wait out its peak, and leave to a scale-down what it will remove."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from descheduler_operator.autoscalers.low_tide import low_tide_in
from descheduler_operator.autoscalers.replicas import Scale, last_to_go_first, lowest_size, replicas_of, scaled_in
from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Indices
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.candidate import Candidate
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.scheduler.filters import fit

_SOFT = (Objective.AVAILABILITY, Objective.LOAD, Objective.PREFERENCES, Objective.COST)
_CAN_WAIT = (Objective.AVAILABILITY, Objective.PREFERENCES)


class _Tide(NamedTuple):
    low: int  # the size to which it can be expected to shrink
    surplus: frozenset[str]  # the UIDs of the replicas that would go then
    newest_first: list[tuple[float, str]]  # when each replica was made, and its UID


class _Tides:
    def __init__(self, snapshot: Snapshot) -> None:
        self._slot = snapshot.pods.slot
        self.of, self.slots_of = cache(self._of), cache(self._slots_of)

    def _slots_of(self, workload: Workload) -> Indices:
        return np.array([self._slot[pod.uid] for pod in replicas_of(workload)], np.intp)

    def _of(self, workload: Workload, scale: Scale, now: float) -> _Tide:
        replicas = last_to_go_first(replicas_of(workload))
        low = lowest_size(replicas, scale, now)
        return _Tide(
            low=low,
            surplus=frozenset(pod.uid for pod in replicas[low:]),
            newest_first=sorted(((pod.created, pod.uid) for pod in replicas), reverse=True),
        )


def scaling(candidate: Candidate) -> Iterator[Refusal]:
    view, workload = candidate.view, candidate.workload
    scale = scaled_in(view.snapshot).scale_of(workload)
    if not scale or candidate.proposal.intent is not Intent.MOVE or candidate.turn.asker.objective not in _SOFT:
        return
    tide = view.snapshot.derived(_Tides).of(workload, scale, view.now)
    if workload.desired >= scale.most:
        yield Refusal(Reason.SCALING, f"it is at its maxReplicas of {scale.most}")
    elif scale.change > 0:
        yield Refusal(Reason.SCALING, "it is scaling up")
    elif workload.desired > scale.least and (settled := _settled_at(candidate, scale, tide)) > view.now:
        yield Refusal(Reason.SCALING, "it has gained a replica within safeguards.settleTime", settled)
    elif tide.surplus:
        yield from _left_to_the_scale_down(candidate, tide)


def passing_nodes(candidate: Candidate) -> Iterator[Refusal]:
    """A pod that went to a node of the peak would be evicted again with it. Only a lone node or zone is worth that."""
    view, gain = candidate.view, candidate.proposal.gain
    if candidate.turn.is_recheck:
        return  # this only saves an eviction, and on a large cluster takes longer than all the other checks
    if gain is None or candidate.turn.asker.objective not in _CAN_WAIT or not scaled_in(view.snapshot).any:
        return
    passing = low_tide_in(view.snapshot, view.now).serves_a_peak
    if not (gain & passing).any() or _is_all_together(candidate):
        return
    places = gain & fit(view.moment(candidate.pod))
    if places.any() and not (places & ~passing).any():
        yield Refusal(Reason.SCALING, "each node that would do serves a peak, and will go with it")


def _is_all_together(candidate: Candidate) -> bool:
    """In one zone, or where there is no other, on one node."""
    placed, zones = _placed(candidate), candidate.view.nodes.domains(names.ZONE)
    return np.unique(placed if len(zones.values) < 2 else zones.of_node[placed]).size == 1


def _placed(candidate: Candidate) -> Indices:
    view = candidate.view
    return view.settled(view.snapshot.derived(_Tides).slots_of(candidate.workload))


def _settled_at(candidate: Candidate, scale: Scale, tide: _Tide) -> float:
    """A new pod is no growth if it replaces one that we moved, or if the size has not changed."""
    ours = candidate.view.in_flight.replaced_at
    grew = next((created for created, uid in tide.newest_first if uid not in ours), 0)
    return min(grew, scale.steady_since) + seconds(candidate.view.safeguards.settle_time)


def _left_to_the_scale_down(candidate: Candidate, tide: _Tide) -> Iterator[Refusal]:
    """A spread is the whole workload's. Were only the surplus spared, the survivors would be evicted in its place."""
    if candidate.turn.asker.objective is Objective.AVAILABILITY:
        if not _no_scale_down_would_cure(candidate, tide):
            yield Refusal(Reason.SCALING, f"its spread is judged once it has scaled down to {tide.low}")
    elif candidate.pod.uid in tide.surplus:
        yield Refusal(Reason.SCALING, f"a scale-down to {tide.low} will remove this replica")


def _no_scale_down_would_cure(candidate: Candidate, tide: _Tide) -> bool:
    """Whether all replicas share a node or a zone, or the move is to a zone that is short even for the smaller size."""
    nodes, gain = candidate.view.nodes, candidate.proposal.gain
    if gain is None:
        return True  # it is only asked whether it would have a turn
    zones = nodes.domains(names.ZONE)
    is_short = zones.labelled & (zones.totals(_placed(candidate)) < tide.low // max(1, len(zones.values)))
    return _is_all_together(candidate) or bool((gain & is_short).any())
