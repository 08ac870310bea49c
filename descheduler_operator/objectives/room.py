"""The objective Room, which is MakeRoomForPendingPods too: no pod waits that a few moves would let in."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from propcache import cached_property

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.goals import MakingRoom
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.packing.making_room import Places
from descheduler_operator.packing.pending_pods import priority_of, taken_by
from descheduler_operator.packing.sizing import Sizing, harmed_by
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.plan import WaitingPod
from descheduler_operator.planning.planner import Planner
from descheduler_operator.policy.arguments import MakeRoomForPendingPods
from descheduler_operator.policy.objectives import Objective


class Room(Concern):
    objective = Objective.ROOM

    def __init__(self, planner: Planner, args: MakeRoomForPendingPods) -> None:
        super().__init__(planner)
        self._min_pending_seconds = args.min_pending_seconds
        self._goals = {goal.waiting_uid: goal for goal in planner.notebook.goals if isinstance(goal, MakingRoom)}
        self._passed_over: dict[Pod, str] = {}  # the waiting pods that it does nothing for, and why

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        """However young the pod is, and whatever holds those that are in its way."""
        if not (waiting := _by_urgency(pod for pod in self.view.snapshot.unscheduled if not _why_not_helped(pod))):
            return
        helped = {goal.waiting_uid for goal in self.view.in_flight.goals if isinstance(goal, MakingRoom)}
        places = Places(self.planner, self._sizing(), [pod for pod in waiting if pod.uid not in helped], [])
        places.find_in_principle()
        helped |= {pod.uid for pod in (*(place.waiting for place in places.in_order()), *places.put_off)}
        yield from ((Kind.WAITING_FOR_ROOM, Case.of_pod(pod)) for pod in waiting if pod.uid in helped)

    def cure(self) -> str:
        self.notebook.release(node for goal in self._goals.values() for node in goal.sources)
        out_of_reach = self._make_room() if self._due else {}
        for pod in self.view.find(self._goals):
            if pod.node and not pod.terminating:
                self.notebook.keep(MakingRoom(sources=[pod.node], waiting_uid=pod.uid), self._goals[pod.uid])
                state, news = ("MakingRoom", "it is starting") if pod.phase == "Pending" else ("Running", "it runs")
                self._report(pod, state, pod.node, news)
        for pod, why in out_of_reach.items():
            self._report(pod, "OutOfReach", "", why)
        return f"Found {count(len(self._due), 'pod')} unschedulable for {self._min_pending_seconds} seconds or more"

    def again(self, pod: Pod) -> bool:
        places = self._under_way
        if places.clearing.is_to_move(pod) or not self.view.safeguards.assume_node_provisioning:
            return places.clearing.move_again(pod)
        proposals = (
            p for each in places.without_a_place if each.uid in self._goals for p in places.for_a_new_node(each)
        )
        return any(self.planner.propose(proposal) for proposal in proposals if proposal.pod is pod)

    def why_unseen(self, pod: Pod) -> str:
        if pod.node or not self.scope.selects(pod):
            return super().why_unseen(pod)
        return self._passed_over.get(pod, "")

    def _sizing(self) -> Sizing:
        return Sizing(self.view, partial(harmed_by, self.planner, self) if self.planner.step.objective else None)

    @cached_property
    def _due(self) -> list[Pod]:
        least = f"{self._min_pending_seconds} seconds" if self.planner.step.objective else "minPendingSeconds"
        for pod in self.view.snapshot.unscheduled:
            if why := _why_not_helped(pod):
                self._passed_over[pod] = why
            elif self.view.now - (pod.unschedulable_since or 0) < self._min_pending_seconds:
                self._passed_over[pod] = f"it has waited for less than {least}"
        pending = (pod for pod in self.view.snapshot.unscheduled if pod not in self._passed_over)
        return _by_urgency(filter(self.scope.selects, pending))

    def _places(self) -> Places:
        new_nodes = autoscalers_in(self.view.snapshot).on_their_way(self.view.now)
        self._passed_over |= dict.fromkeys(taken_by(new_nodes, self._due), "a node for it is on its way")
        waiting = [pod for pod in self._due if pod not in self._passed_over]
        return Places(self.planner, self._sizing(), waiting, list(self._goals.values()))

    @cached_property
    def _under_way(self) -> Places:
        """Its own nodes are reserved against other moves, but not against its search for the room on them."""
        nodes = [node for goal in self._goals.values() for node in goal.sources]
        self.notebook.release(nodes)
        places = self._places()
        self.notebook.reserve(nodes)
        return places

    def _make_room(self) -> dict[Pod, str]:
        """Gives the pods that it can do nothing for, and why."""
        places = self._places()
        places.work()
        self._passed_over |= dict.fromkeys(
            places.served, "room for it is free or coming free, so no eviction would help"
        )
        self._passed_over |= dict.fromkeys(places.put_off, "room is being made for so many pods before it")
        self._keep_places(places)
        out_of_reach = places.out_of_reach
        for pod in list(out_of_reach) if self.view.safeguards.assume_node_provisioning else ():
            free = (
                each
                for each in places.for_a_new_node(pod)
                if not self.view.destinations.reserved[self.view.node_of(each.pod)]
            )
            if accepted := next(filter(self.planner.propose, free), None):
                goal = MakingRoom(sources=[accepted.pod.node], waiting_uid=pod.uid)
                self._keep(pod, goal, self._goals.get(pod.uid), "1 pod gives way, and waits for a new node")
                del out_of_reach[pod]
        return out_of_reach

    def _keep_places(self, places: Places) -> None:
        """The scheduler retries a waiting pod only after a back-off. Till then, our moves must keep out of its room."""
        by_node, free_anyway = {goal.sources[0]: goal for goal in self._goals.values()}, list[str]()
        for pod, node in places.served.items():
            if resumed := self._goals.get(pod.uid) or by_node.get(node):
                goal = MakingRoom(sources=[node], steered=self._steered([node]), waiting_uid=pod.uid)
                self._keep(pod, goal, resumed, "its room is coming free")
            elif node not in free_anyway:
                free_anyway.append(node)
        for number, place in enumerate(places.in_order()):
            node, pods = self.nodes.names[place.task.node], place.task.pods
            goal = MakingRoom(
                sources=[node],
                # Room that we did not make has no goal of its own, yet the forecasts count on its being steered.
                steered=self._steered([node, *free_anyway] if number == 0 else [node]),
                remaining=len(pods),
                waiting_uid=place.waiting.uid,
                bookings=places.clearing.bookings(place.task),
            )
            self._keep(place.waiting, goal, place.goal, f"{count(len(pods), 'pod')} still to move")

    def _steered(self, nodes: Sequence[str]) -> Sequence[str]:
        return nodes if self.view.steers else []

    def _keep(self, waiting: Pod, goal: MakingRoom, resumed: MakingRoom | None, news: str) -> None:
        self.notebook.keep(goal, resumed)
        self.notebook.reserve(goal.sources)
        self._report(waiting, "MakingRoom", goal.sources[0], news)

    def _report(self, pod: Pod, state: str, node: str, message: str) -> None:
        self.notebook.report(WaitingPod(pod.key, state, node, message, self.view.options.policy, self.planner.step.key))


def _why_not_helped(pod: Pod) -> str:
    if pod.unschedulable_since is None:
        return "the scheduler has not found it unschedulable"
    if pod.nominated_node:
        return f"preemption is making room for it on {pod.nominated_node}"
    return "its resource claims cannot be forecast" if pod.template.has_unknown_devices else ""


def _by_urgency(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (-priority_of(pod), pod.created, pod.key))
