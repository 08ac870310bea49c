"""Where an autoscaler has packed a zone full, a pod that may run anywhere gives way to one that needs that zone."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from propcache import cached_property

from descheduler_operator.autoscalers.low_tide import low_tide_in
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.goals import MakingRoom
from descheduler_operator.objectives.concern import Concern, room_taken
from descheduler_operator.packing.bookings import holds
from descheduler_operator.packing.pending_pods import priority_of
from descheduler_operator.packing.sizing import Sizing, harmed_by
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.objectives import Objective

_WITHOUT_A_PLACE = (Reason.NO_GAIN, Reason.NO_PLACE)
# In a cycle, and for each of those workloads.
_MOST_WORKLOADS, _MOST_NODES, _MOST_TRIES = 100, 3, 6


class GivingWay(Concern):
    """It has no cases of its own. A pod goes only if a rehearsal shows that the other can then follow."""

    objective = Objective.AVAILABILITY

    def __init__(self, planner: Planner, served: Sequence[Concern]) -> None:
        """`served` are the step's other concerns, which have had their turn."""
        super().__init__(planner)
        self._served = served

    def cure(self) -> str:
        stuck = self.within_scope(each.pod for each in self.planner.spared if each.refusal.reason in _WITHOUT_A_PLACE)
        one_of_each = {pod.owner: pod for pod in sorted(stuck, key=eviction_order, reverse=True)}
        made = sum(map(self._make_room_for, sorted(one_of_each.values(), key=room_taken)[:_MOST_WORKLOADS]))
        return f"Found {count(made, 'pod')} that another can give way to"

    def again(self, pod: Pod) -> bool:
        goals = (goal for goal in self.notebook.goals if isinstance(goal, MakingRoom) and pod.uid in goal.bookings)
        cures = map(self._cure_by, self.view.find(goal.waiting_uid for goal in goals))
        return any(cure and self._give_way(pod, cure) for cure in cures)

    def _cure_by(self, pod: Pod) -> Proposal | None:
        return next(filter(None, (concern.proposal(pod) for concern in self._served)), None) if pod.live else None

    @cached_property
    def _sizing(self) -> Sizing:
        return Sizing(self.view)

    def _make_room_for(self, pod: Pod) -> bool:
        if (cure := self._cure_by(pod)) is None or cure.gain is None:
            return False
        destinations, item = self.view.destinations, self._sizing.item(pod)
        places = cure.gain & destinations.receivers & ~destinations.reserved & item.allowed()
        if (free_soon := places & holds(self._sizing.free(), item.size)).any():
            if self.view.in_flux:  # or else it was not refused for lack of room
                self._wait_for(pod, self.nodes.names[int(free_soon.argmax())])
            return False
        if not places.any() or low_tide_in(self.view.snapshot, self.view.now).surplus[places].any():
            return False  # a scale-down makes room for nothing
        for other in islice(self._in_its_way(pod, places), _MOST_TRIES):
            if self._give_way(other, cure):
                booking = {other.uid: self.view.moves[-1].booked}
                self.notebook.keep(MakingRoom(sources=[other.node], waiting_uid=pod.uid, bookings=booking))
                self._wait_for(pod, other.node)
                return True
        return False

    def _wait_for(self, pod: Pod, node: str) -> None:
        self.notebook.reserve([node])
        self.planner.spare(pod, Refusal(Reason.ONE_AT_A_TIME, f"room for it is coming free on {node}"))

    def _in_its_way(self, pod: Pod, places: Mask) -> Iterator[Pod]:
        """Those whose going is enough and harms no spread, on the nodes that lack the least. The smallest first."""
        sizing = self._sizing
        lacking = np.maximum(sizing.item(pod).size[:, None] - sizing.free(), 0)
        shortfall = (lacking / np.maximum(sizing.capacity, 1)).sum(axis=0)
        for node in sorted(np.flatnonzero(places).tolist(), key=shortfall.__getitem__)[:_MOST_NODES]:
            others = self.within_scope(self.view.staying_on(node))
            for other in sorted(others, key=lambda other: (room_taken(other), eviction_order(other))):
                may_yield = other.owner != pod.owner and priority_of(other) <= priority_of(pod)
                is_enough = (sizing.held(other) >= lacking[:, node]).all()
                if may_yield and is_enough and self.planner.has_a_turn(other) and self._has_a_place(other):
                    yield other

    def _has_a_place(self, pod: Pod) -> bool:
        places = holds(self._sizing.free(), self._sizing.item(pod).size) & ~self.nodes.named([pod.node])
        return bool(places.any() and (places & ~harmed_by(self.planner, self, pod)).any())

    def _give_way(self, pod: Pod, cure: Proposal) -> bool:
        problem = cure.problem and (f"room for {cure.problem[0]}", cure.problem[1])
        proposal = Proposal(pod, f"{cure.pod.key} needs its room, since {cure.reason}", cure.figures, problem=problem)
        return self.planner.would_follow(cure, after=proposal) and self.planner.propose(proposal).accepted
