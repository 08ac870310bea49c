"""The plan while it is being made, with all that it has booked. Only the planner changes it."""

from collections.abc import Iterable
from functools import partial

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.ledger.goals import MakingRoom
from descheduler_operator.owners.model import to_be_placed
from descheduler_operator.planning.in_flight import Flight, InFlight
from descheduler_operator.planning.plan import Move, Plan


def find(snapshot: Snapshot, uids: Iterable[str]) -> list[Pod]:
    """Those of the pods that still exist."""
    pods = snapshot.pods
    return pods.at(pods.slot[uid] for uid in uids if uid in pods.slot)


class Draft:
    """It starts with the moves that are in flight booked."""

    def __init__(self, snapshot: Snapshot, in_flight: InFlight) -> None:
        self.snapshot, self.in_flight = snapshot, in_flight
        self.plan = Plan()
        self.overlay = Overlay(snapshot)
        self.in_background = snapshot.pods.having(
            lambda template: {names.REQUEST_EVICT_ONLY, names.EVICTION_IN_PROGRESS} <= template.annotations.keys()
        )
        self.evicted = {flight.pod_uid for flight in in_flight.open} | {pod.uid for pod in self.in_background}
        # Another's surge, such as a user's drain, is about to take these.
        self.evicted |= {pod.uid for pod in snapshot.pods.having(lambda template: names.DETACHED in template.labels)}
        for pod in find(snapshot, self.evicted):
            self.overlay.evict(pod)
        for flight in in_flight.open:
            self._book_replacement(flight)
        waiting = {pod.uid for pod in snapshot.unscheduled}
        # The nodes on which room is being made for a pending pod.
        goals = (goal for goal in in_flight.goals if isinstance(goal, MakingRoom) and goal.waiting_uid in waiting)
        self.reserved: Mask = snapshot.nodes.named(node for goal in goals for node in goal.sources)

    def _book_replacement(self, flight: Flight) -> None:
        node = self.snapshot.nodes.index.get(flight.destination)
        if flight.awaits_node and node is not None:
            for pod in find(self.snapshot, [flight.replacement_uid, flight.pod_uid])[:1]:
                if pod.uid == flight.pod_uid or not pod.node:
                    self.land(pod, node)

    def land(self, pod: Pod, node: int) -> None:
        self.overlay.land(pod, node, to_be_placed(self.snapshot, pod))

    def book(self, move: Move) -> None:
        """Rolling the overlay back undoes all of it."""
        self.overlay.evict(move.pod)
        if move.booked:
            self.land(move.pod, self.snapshot.nodes.index[move.booked])
        self.evicted.add(move.pod.uid)
        self.plan.moves.append(move)
        self.overlay.on_rollback(partial(self.evicted.discard, move.pod.uid))
        self.overlay.on_rollback(self.plan.moves.pop)
