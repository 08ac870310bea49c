"""Places for waiting pods. A place is on one node, and its pods are chosen once. Any waiting pod may take it."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace
from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.goals import MakingRoom
from descheduler_operator.packing.bookings import holds
from descheduler_operator.packing.clearing import Clearing, Task
from descheduler_operator.packing.fewest_pods import fewest
from descheduler_operator.packing.pending_pods import Needs, is_tied_to
from descheduler_operator.packing.room_search import PlaceFinder, Search
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Obstacle, Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason, Refusal

_MOST_ROUNDS = 8
_MOST_BOOKED = 2000  # keeps the ledger small, and a recheck quick


@dataclass
class Place:
    waiting: Pod
    task: Task
    goal: MakingRoom | None = None  # if an earlier cycle chose it
    search: Search | None = None  # if this one did


class Places:
    def __init__(self, planner: Planner, sizing: Sizing, waiting: list[Pod], goals: list[MakingRoom]) -> None:
        """It starts with the goals' places. The most urgent of the `waiting` pods come first."""
        self._planner, self._view, self._sizing = planner, planner.view, sizing
        self._nodes, self._needs, self._free = self._view.nodes, Needs(self._view, sizing), sizing.free()
        self.served = dict(self._with_room(waiting))  # each with the node on which room for it is free or coming free
        self.unserved = [pod for pod in waiting if pod not in self.served]
        self.put_off: set[Pod] = set()  # since so many pods before them have places
        open_to_pods = self._view.destinations.receivers & ~self._view.destinations.reserved
        self.clearing = Clearing(planner, sizing, open_to_pods, self._nodes.named(self.served.values()))
        self._places: dict[int, Place] = {}  # by node, the most urgent first
        self._resume(goals)

    def in_order(self) -> list[Place]:
        places = (place for node, place in self._places.items() if self.clearing.tasks.get(node) is place.task)
        return sorted(places, key=lambda place: (not place.task.is_begun, -place.task.worth))

    @property
    def without_a_place(self) -> list[Pod]:
        have_places = {place.waiting for place in self._places.values()}
        return [pod for pod in self.unserved if pod not in have_places]

    @property
    def out_of_reach(self) -> dict[Pod, str]:
        return self._finder.out_of_reach

    @cached_property
    def _finder(self) -> PlaceFinder:
        return PlaceFinder(self._planner, self._needs, self.clearing, self._free)

    def _with_room(self, waiting: list[Pod]) -> Iterator[tuple[Pod, str]]:
        """The pods that room is free or coming free for. Each takes its share, so none is counted twice."""
        usable, without = (
            self._nodes.ready & ~self._view.destinations.being_removed & ~self._view.destinations.reserved,
            set(),
        )
        for pod in waiting:
            size, allowed, _ = self._sizing.item(pod)
            if pod.template in without:
                continue
            fits = usable & holds(np.maximum(self._free, 0), size)
            if fits.any() and (fits := fits & allowed()).any():
                node = int(fits.argmax())
                self._free[:, node] -= size
                yield pod, self._nodes.names[node]
            else:
                without.add(pod.template)

    def _resume(self, goals: list[MakingRoom]) -> None:
        """A place goes on for as long as it would serve some pod, which need not be the one that it was begun for."""
        unclaimed = {pod.uid: pod for pod in self.unserved}
        begun = {flight.source for flight in self._planner.notebook.flights}
        for goal in sorted(goals, key=lambda goal: goal.waiting_uid not in unclaimed):
            pods = [pod for pod in self._view.find(goal.bookings) if pod.live and not self._view.is_evicted(pod)]
            node = self._nodes.index.get(goal.sources[0])
            if (
                not pods
                or node is None
                or not (self._planner.scope.nodes[node] and self._view.destinations.receivers[node])
            ):
                continue
            room = np.maximum(self._free[:, node] + self._sizing.held_on(node, pods), 0)
            own = [unclaimed[goal.waiting_uid]] if goal.waiting_uid in unclaimed else []
            for pod in (*own, *unclaimed.values()):
                if (self._sizing.item(pod).size <= room).all() and (going := self._still_to_move(pod, node, pods)):
                    task = self._task(pod, node, going)
                    task.is_begun = goal.sources[0] in begun
                    self._places[node] = Place(unclaimed.pop(pod.uid), task, goal)
                    break
        bookings = {uid: node for goal in goals for uid, node in goal.bookings.items()}
        self.clearing.take_on([place.task for place in self._places.values()], bookings)

    def _still_to_move(self, waiting: Pod, node: int, chosen: list[Pod]) -> list[Pod]:
        """Pods that have ended meanwhile may have made some evictions needless. None, if the place is of no use."""
        need = self._needs.of(waiting)
        rivals = need.rivals(node) if need.suitable[node] and all(map(need.outranks, chosen)) else None
        if rivals is None or not rivals.keys() <= set(chosen):
            return []
        others = [pod for pod in chosen if pod not in rivals and self._view.node_of(pod) == node]
        lacking = self._lacking(waiting, node) - self._sizing.held_on(node, rivals)
        return [*rivals, *(fewest(others, self._sizing.held, lacking) or ())]

    def _lacking(self, waiting: Pod, node: int) -> Figures:
        return self._needs.of(waiting).lacking_on(node, self._free)

    def _task(self, waiting: Pod, node: int, pods: list[Pod]) -> Task:
        need = self._needs.of(waiting)
        barred = need.rivals(node) or {}
        return Task(node, pods, partial(self._proposal, waiting, node, barred), worth=need.priority, barred=barred)

    def _proposal(self, waiting: Pod, node: int, rivals: Container[Pod], pod: Pod) -> Proposal:
        lacking = zip(self._sizing.resources, self._lacking(waiting, node).tolist(), strict=True)
        figures = {f"{name}Lacking": amount for name, amount in lacking if amount}
        who = waiting.key if waiting.namespace == pod.namespace else "a pending pod of another namespace"
        if pod in rivals:
            return Proposal(
                pod, f"it keeps {who} off {self._nodes.names[node]}, by anti-affinity or a host port", figures
            )
        return Proposal(pod, f"{who} needs its room on {pod.node}", figures)

    def find_in_principle(self) -> None:
        """Find places as if every pod might move, and move none."""
        self._finder.minds_what_holds_pods = False
        self._find_places()

    def work(self) -> None:
        """While a place is unfinished, another is begun only if this cycle can finish it."""
        clearing = self.clearing
        seen, at_work, unfinished = set[Task](), 0, 0
        for _ in range(_MOST_ROUNDS):
            self._find_places()
            if not (places := [place for place in self.in_order() if place.task not in seen]):
                break
            for place in places:
                task = place.task
                seen.add(task)
                if task.node not in clearing.tasks or at_work >= self._view.spec.steering.max_nodes:
                    continue
                if (waits := self._move_pods(place, at_once=bool(unfinished))) is not None:
                    unfinished += bool(waits) and task.node in clearing.tasks
                    at_work += 1
            self._learn_from_failures()

    def _move_pods(self, place: Place, *, at_once: bool) -> int | None:
        """Gives the number that have to wait, or None if the place is not begun."""
        task, search, clearing = place.task, place.search, self.clearing
        if task.is_begun:
            return clearing.advance(task)
        if search and self._finder.has_had_its_forecasts(search):
            clearing.give_up(task, Obstacle(task.pods[0], Refusal(Reason.NOT_EXAMINED)))
            return None
        if at_once and not all(map(self._planner.has_a_turn, task.pods)):
            return None
        waits = clearing.begin(task, at_once=at_once, patient=False)
        if search:
            search.refusals = 0 if task.node in clearing.tasks else search.refusals + 1
        return waits

    def _find_places(self) -> None:
        self._learn_from_failures()
        booked = sum(len(task.pods) for task in self.clearing.tasks.values())
        self.put_off.clear()
        for pod in self.without_a_place:
            if booked >= _MOST_BOOKED:
                self.put_off.add(pod)
            elif search := self._finder.search_for(pod):
                if task := self._finder.cheapest(pod, search, partial(self._task, pod)):
                    self._places[task.node] = Place(pod, task, search=search)
                    self._finder.out_of_reach.pop(pod, None)
                    booked += len(task.pods)
                else:
                    self._finder.out_of_reach[pod] = search.why

    def _learn_from_failures(self) -> None:
        """Forget the places that were given up, so that the next round looks for others."""
        for node, obstacle in self.clearing.given_up.items():
            place = self._places.pop(node)
            self.out_of_reach[place.waiting] = f"{obstacle.pod.key} {obstacle.refusal.message}"
            if obstacle.refusal.reason is not Reason.NOT_EXAMINED:
                self._planner.spare(*obstacle)
                self._finder.try_again_without(obstacle, place.waiting, node)
        self.clearing.given_up.clear()

    def for_a_new_node(self, waiting: Pod) -> Iterator[Proposal]:
        """For a pod that no new node could take, any one of these gives way and waits for a new node.

        Only one may, since the first of several would come back to the room that it had left.
        """
        view, need = self._view, self._needs.of(waiting)
        usable = need.suitable & self._planner.scope.nodes & view.destinations.receivers
        node = int(usable.argmax())
        if not (usable[node] and is_tied_to(view, waiting, node)) or node in self._places or need.rivals(node) != {}:
            return
        lacking = self._lacking(waiting, node)
        for pod in sorted(filter(need.outranks, view.staying_on(node)), key=eviction_order):
            if (self._sizing.held(pod) >= lacking).all() and not is_tied_to(view, pod, node):
                yield replace(self._proposal(waiting, node, (), pod), new_node_would_do=True)
