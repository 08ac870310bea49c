"""MakeRoomForPendingPods. A place is on one node, and its pods are chosen once. Any waiting pod may take it."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Figures
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.goals import Goal
from descheduler_operator.packing.bookings import holds
from descheduler_operator.packing.clearing import Clearing, Task
from descheduler_operator.packing.fewest_pods import fewest
from descheduler_operator.packing.needs import Needs, is_tied_to, priority_of, taken_by
from descheduler_operator.packing.room_search import PlaceFinder, Search
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.plan import WaitingPod
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Obstacle, Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy

_MOST_ROUNDS = 8
_MOST_BOOKED = 2000  # keeps the ledger small, and a recheck quick


@dataclass
class _Place:
    waiting: Pod
    task: Task
    goal: Goal | None = None  # if an earlier cycle chose it
    search: Search | None = None  # if this one did


class MakeRoomForPendingPods(Strategy[arguments.MakeRoomForPendingPods]):
    def __init__(self, planner: Planner, args: arguments.MakeRoomForPendingPods) -> None:
        super().__init__(planner, args)
        self._passed_over: dict[Pod, str] = {}  # the waiting pods that it does nothing for, and why
        self._out_of_reach: dict[Pod, str] = {}
        self._places: dict[int, _Place] = {}  # by node, the most urgent first

    def run(self) -> str:
        waiting = sorted(filter(self._is_due, self.view.snapshot.unscheduled), key=_urgency)
        found = f"Found {count(len(waiting), 'pod')} unschedulable for {self.args.min_pending_seconds} seconds or more"
        goals = {goal.waiting_uid: goal for goal in self.planner.goals}
        self.planner.release(node for goal in goals.values() for node in goal.sources)
        is_recheck = self.view.options.among is not None
        if waiting and (goals or not is_recheck):
            self._make_room(waiting, goals, is_recheck=is_recheck)
        for pod in self.view.find(goals):
            if pod.node and not pod.terminating:
                self.planner.keep_goal([pod.node], goals[pod.uid], waiting_uid=pod.uid)
                state, news = ("MakingRoom", "it is starting") if pod.phase == "Pending" else ("Running", "it runs")
                self._report(pod, state, pod.node, news)
        for pod, why in self._out_of_reach.items():
            self._report(pod, "OutOfReach", "", why)
        return found

    def why_unseen(self, pod: Pod) -> str:
        if pod.node or not self.scope.selects(pod):
            return super().why_unseen(pod)
        return self._passed_over.get(pod, "")

    def _is_due(self, pod: Pod) -> bool:
        since = next((c for c in pod.conditions if c.type == "PodScheduled" and c.reason == "Unschedulable"), None)
        began = since.changed.timestamp() if since and since.changed else pod.created
        if since is None:
            self._passed_over[pod] = "the scheduler has not found it unschedulable"
        elif pod.nominated_node:
            self._passed_over[pod] = f"preemption is making room for it on {pod.nominated_node}"
        elif pod.template.has_resource_claims:
            self._passed_over[pod] = "its resource claims cannot be forecast"
        elif self.view.now - began < self.args.min_pending_seconds:
            self._passed_over[pod] = "it has waited for less than minPendingSeconds"
        return pod not in self._passed_over and self.scope.selects(pod)

    def _report(self, pod: Pod, state: str, node: str, message: str) -> None:
        self.planner.report(WaitingPod(pod.key, state, node, message, self.view.options.policy, self.planner.step.key))

    @cached_property
    def _sizing(self) -> Sizing:
        return Sizing(self.view)

    @cached_property
    def _needs(self) -> Needs:
        return Needs(self.view, self._sizing)

    @cached_property
    def _free(self) -> Figures:
        return self._sizing.free()

    def _make_room(self, waiting: list[Pod], goals: dict[str, Goal], *, is_recheck: bool) -> None:
        served = dict(self._with_room(waiting))
        open_to_pods = self.view.receivers & ~self.view.reserved
        clearing = Clearing(self.planner, self._sizing, open_to_pods, self.nodes.named(served.values()))
        unserved = [pod for pod in waiting if pod not in served]
        new_nodes = autoscalers_in(self.view.snapshot).on_their_way(self.view.now)
        self._passed_over |= dict.fromkeys(taken_by(new_nodes, unserved), "a node for it is on its way")
        unserved = [pod for pod in unserved if pod not in self._passed_over]
        self._resume(clearing, unserved, list(goals.values()))
        if is_recheck:
            for place in self._in_order(clearing):
                clearing.advance(place.task)
        else:
            self._work(clearing, unserved)
        self._keep(clearing, served, goals)
        if self.view.safeguards.assume_node_provisioning:
            placed = {place.waiting for place in self._places.values()}
            for pod in (pod for pod in unserved if pod not in placed and pod not in self._passed_over):
                self._send_to_a_new_node(pod, goals.get(pod.uid))

    def _with_room(self, waiting: list[Pod]) -> Iterator[tuple[Pod, str]]:
        """The pods that room is free or coming free for. Each takes its share, so none is counted twice."""
        usable, without = self.nodes.ready & ~self.view.being_removed & ~self.view.reserved, set()
        for pod in waiting:
            size, allowed, _ = self._sizing.item(pod)
            if pod.template in without:
                continue
            fits = usable & holds(np.maximum(self._free, 0), size)
            if fits.any() and (fits := fits & allowed()).any():
                node = int(fits.argmax())
                self._free[:, node] -= size
                self._passed_over[pod] = "room for it is free or coming free, so no eviction would help"
                yield pod, self.nodes.names[node]
            else:
                without.add(pod.template)

    def _resume(self, clearing: Clearing, waiting: list[Pod], goals: list[Goal]) -> None:
        """A place goes on for as long as it would serve some pod, which need not be the one that it was begun for."""
        unclaimed = {pod.uid: pod for pod in waiting}
        ours = self.view.options.policy, self.planner.step.key
        begun = {flight.source for flight in self.view.in_flight.recent if (flight.policy, flight.step) == ours}
        for goal in sorted(goals, key=lambda goal: goal.waiting_uid not in unclaimed):
            pods = [pod for pod in self.view.find(goal.bookings) if pod.live and not self.view.is_evicted(pod)]
            node = self.nodes.index.get(goal.sources[0])
            if not pods or node is None or not (self.scope.nodes[node] and self.view.receivers[node]):
                continue
            room = np.maximum(self._free[:, node] + self._sizing.held_on(node, pods), 0)
            own = [unclaimed[goal.waiting_uid]] if goal.waiting_uid in unclaimed else []
            for pod in (*own, *unclaimed.values()):
                if (self._sizing.item(pod).size <= room).all() and (going := self._still_to_move(pod, node, pods)):
                    task = self._task(pod, node, going)
                    task.is_begun = goal.sources[0] in begun
                    self._places[node] = _Place(unclaimed.pop(pod.uid), task, goal)
                    break
        bookings = {uid: node for goal in goals for uid, node in goal.bookings.items()}
        clearing.take_on([place.task for place in self._places.values()], bookings)

    def _still_to_move(self, waiting: Pod, node: int, chosen: list[Pod]) -> list[Pod]:
        """Pods that have ended meanwhile may have made some evictions needless. None, if the place is of no use."""
        need = self._needs.of(waiting)
        rivals = need.rivals(node) if need.suitable[node] and all(map(need.outranks, chosen)) else None
        if rivals is None or not rivals.keys() <= set(chosen):
            return []
        others = [pod for pod in chosen if pod not in rivals and self.view.node_of(pod) == node]
        lacking = self._lacking(waiting, node) - self._sizing.held_on(node, rivals)
        return [*rivals, *(fewest(others, self._sizing.held, lacking) or ())]

    def _lacking(self, waiting: Pod, node: int) -> Figures:
        return self._needs.of(waiting).lacking(self._free[:, [node]])[:, 0]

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
                pod, f"it keeps {who} off {self.nodes.names[node]}, by anti-affinity or a host port", figures
            )
        return Proposal(pod, f"{who} needs its room on {pod.node}", figures)

    def _in_order(self, clearing: Clearing) -> list[_Place]:
        places = (place for node, place in self._places.items() if clearing.tasks.get(node) is place.task)
        return sorted(places, key=lambda place: (not place.task.is_begun, -place.task.worth))

    def _work(self, clearing: Clearing, waiting: list[Pod]) -> None:
        """While a place is unfinished, another is begun only if this cycle can finish it."""
        finder = PlaceFinder(self.planner, self._needs, clearing, self._free)
        seen, at_work, unfinished = set[Task](), 0, 0
        for _ in range(_MOST_ROUNDS):
            self._find_places(clearing, finder, waiting)
            if not (places := [place for place in self._in_order(clearing) if place.task not in seen]):
                break
            for place in places:
                task = place.task
                seen.add(task)
                if task.node not in clearing.tasks or at_work >= self.view.spec.steering.max_nodes:
                    continue
                if (waits := self._move_pods(place, clearing, finder, at_once=bool(unfinished))) is not None:
                    unfinished += bool(waits) and task.node in clearing.tasks
                    at_work += 1
            self._learn_from(clearing, finder)
        self._out_of_reach = finder.out_of_reach

    def _send_to_a_new_node(self, waiting: Pod, goal: Goal | None) -> None:
        """For a pod that no new node could take, one that a new node can take gives way.

        Only one may, since the first of several would come back to the room that it had left.
        """
        need = self._needs.of(waiting)
        usable = need.suitable & self.scope.nodes & self.view.receivers & ~self.view.reserved
        node = int(usable.argmax())
        if not (usable[node] and is_tied_to(self.view, waiting, node)) or need.rivals(node) != {}:
            return
        lacking, name = self._lacking(waiting, node), self.nodes.names[node]
        for pod in sorted(filter(need.outranks, self.view.staying_on(node)), key=eviction_order):
            if (self._sizing.held_on(node, [pod]) < lacking).any() or is_tied_to(self.view, pod, node):
                continue
            if self.planner.propose(replace(self._proposal(waiting, node, (), pod), new_node_would_do=True)):
                self.planner.keep_goal([name], goal, waiting_uid=waiting.uid)
                self.planner.reserve([name])
                self._out_of_reach.pop(waiting, None)
                self._report(waiting, "MakingRoom", name, "1 pod gives way, and waits for a new node")
                return

    def _move_pods(self, place: _Place, clearing: Clearing, finder: PlaceFinder, *, at_once: bool) -> int | None:
        """Gives the number that have to wait, or None if the place is not begun."""
        task, search = place.task, place.search
        if task.is_begun:
            return clearing.advance(task)
        if search and finder.has_had_its_forecasts(search):
            clearing.give_up(task, Obstacle(task.pods[0], Refusal(Reason.NOT_EXAMINED)))
            return None
        if at_once and not all(map(self.planner.has_a_turn, task.pods)):
            return None
        waits = clearing.begin(task, at_once=at_once, patient=False)
        if search:
            search.refusals = 0 if task.node in clearing.tasks else search.refusals + 1
        return waits

    def _find_places(self, clearing: Clearing, finder: PlaceFinder, waiting: list[Pod]) -> None:
        self._learn_from(clearing, finder)
        have_places = {place.waiting for place in self._places.values()}
        booked = sum(len(task.pods) for task in clearing.tasks.values())
        for pod in waiting:
            if pod in have_places:
                continue
            if booked >= _MOST_BOOKED:
                self._passed_over[pod] = "room is being made for so many pods before it"
            elif search := finder.search_for(pod):
                if task := finder.cheapest(pod, search, partial(self._task, pod)):
                    self._places[task.node] = _Place(pod, task, search=search)
                    finder.out_of_reach.pop(pod, None)
                    booked += len(task.pods)
                else:
                    finder.out_of_reach[pod] = search.why

    def _learn_from(self, clearing: Clearing, finder: PlaceFinder) -> None:
        """Forget the places that were given up, so that the next round looks for others."""
        for node, obstacle in clearing.given_up.items():
            place = self._places.pop(node)
            if obstacle.refusal.reason is not Reason.NOT_EXAMINED:
                self.planner.spare(*obstacle)
                finder.try_again_without(obstacle, place.waiting, node)
        clearing.given_up.clear()

    def _keep(self, clearing: Clearing, served: dict[Pod, str], goals: dict[str, Goal]) -> None:
        """The scheduler retries a waiting pod only after a back-off. Till then, our moves must keep out of its room."""
        by_node, steers = {goal.sources[0]: goal for goal in goals.values()}, self.view.steers
        reserved, free_anyway = [], []
        for pod, node in served.items():
            if goal := goals.get(pod.uid) or by_node.get(node):
                self.planner.keep_goal([node], goal, steered=[node] if steers else [], waiting_uid=pod.uid)
                self._report(pod, "MakingRoom", node, "its room is coming free")
                reserved.append(node)
            elif node not in free_anyway:
                free_anyway.append(node)
        for number, place in enumerate(self._in_order(clearing)):
            node, pods = self.nodes.names[place.task.node], place.task.pods
            # Room that we did not make has no goal of its own, yet the forecasts count on its being steered.
            steered = [node, *free_anyway] if number == 0 else [node]
            self.planner.keep_goal(
                [node],
                place.goal,
                steered=steered if steers else [],
                remaining=len(pods),
                waiting_uid=place.waiting.uid,
                bookings=clearing.bookings(place.task),
            )
            self._report(place.waiting, "MakingRoom", node, f"{count(len(pods), 'pod')} still to move")
            reserved.append(node)
        self.planner.reserve(reserved)


def _urgency(pod: Pod) -> tuple[int, float, str]:
    return -priority_of(pod), pod.created, pod.key
