"""MakeRoomForPendingPods."""

from functools import reduce
from itertools import combinations

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.planning.history import Goal
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.plan import WaitingPod
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy import arguments
from descheduler_operator.scheduler.filters import FILTERS, resources
from descheduler_operator.strategies.base import Strategy

# These bound one cycle's search. A pod that is not reached gets its turn once those before it run.
_MOST_WAITING, _MOST_NODES, _MOST_REHEARSALS, _MOST_COMBINED = 20, 50, 30, 16
Shortfall = dict[str, float]


class MakeRoomForPendingPods(Strategy[arguments.MakeRoomForPendingPods]):
    def __init__(self, planner: Planner, args: arguments.MakeRoomForPendingPods) -> None:
        super().__init__(planner, args)
        self._passed_over: dict[Pod, str] = {}  # the waiting pods that it does nothing for, and why

    def run(self) -> str:
        followed = {goal.waiting_uid for goal in self.planner.goals if self._follow(goal)}
        waiting = [pod for pod in self.view.snapshot.unscheduled if pod.uid not in followed and self._is_due(pod)]
        waiting.sort(key=lambda pod: (-(pod.template.priority or 0), pod.created, pod.key))
        hopeless: set[Template] = set()
        for pod in waiting:
            if pod.template in hopeless:
                self._passed_over[pod] = "no room can be made for a pod just like it"
            elif len(hopeless) >= _MOST_WAITING:
                self._passed_over[pod] = "the cycle's search was spent on the pods before it"
            elif not self._open_a_place(pod, None):
                hopeless.add(pod.template)
        unplaced = len(waiting) + sum(not pod.node for pod in self.view.find(followed))
        return f"Found {count(unplaced, 'pod')} unschedulable for {self.args.min_pending_seconds} seconds or more"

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

    def _keep(self, pod: Pod, node: str, resumed: Goal | None) -> None:
        self.planner.keep_goal([node], resumed, waiting_uid=pod.uid)

    def _follow(self, goal: Goal) -> bool:
        pod = next(iter(self.view.find([goal.waiting_uid])), None)
        if pod is None or pod.terminating or pod.nominated_node:
            return False
        if not pod.node:
            self.planner.release(goal.sources)
            self._open_a_place(pod, goal)
            return True
        self._keep(pod, pod.node, goal)
        started = pod.phase != "Pending"
        self._report(pod, "Running" if started else "MakingRoom", pod.node, "it runs" if started else "it is starting")
        return True

    def _open_a_place(self, pod: Pod, resumed: Goal | None) -> bool:
        moment = self.view.moment(pod)
        others = (mask for masks in FILTERS.values() if masks is not resources for mask in masks(moment))
        suitable: Mask = reduce(np.logical_and, others, self.scope.nodes & self.view.receivers & ~self.view.reserved)
        lacking: dict[str, Figures] = {}
        for name, amount in pod.template.requests.items():
            suitable = suitable & (self.nodes.allocatable(name) >= amount)
            lacking[name] = np.maximum(moment.requested(name) + amount - self.nodes.allocatable(name), 0)
        if resumed:
            suitable = suitable & self.nodes.named(resumed.sources)
        distance = np.sum([lacking[name] / amount for name, amount in pod.template.requests.items()], axis=0)
        nearest = sorted(np.flatnonzero(suitable).tolist(), key=lambda node: distance[node])[:_MOST_NODES]
        if nearest and distance[nearest[0]] == 0 and not resumed:
            self._passed_over[pod] = "room for it is free or coming free, so no eviction would help"
            return True
        shortfalls = {
            node: {name: float(lack[node]) for name, lack in lacking.items() if lack[node]} for node in nearest
        }
        return self._clear_one_of(pod, shortfalls, resumed)

    def _clear_one_of(self, waiting: Pod, shortfalls: dict[int, Shortfall], resumed: Goal | None) -> bool:
        movable = {node: self.planner.movable(self.view.staying_on(node)) for node in shortfalls}
        choices = {node: _fewest(movable[node], shortfalls[node]) for node in shortfalls}
        why = "no node has enough pods that may move" if shortfalls else "no node would suit it even when empty"
        for _ in range(_MOST_REHEARSALS):
            options = [(node, pods) for node, pods in choices.items() if pods is not None]
            if not options:
                break
            node, pods = min(options, key=lambda option: (len(option[1]), [eviction_order(pod) for pod in option[1]]))
            proposals = [self._proposal(pod, waiting, shortfalls[node]) for pod in pods]
            with self.planner.rehearsal() as rehearsal:
                obstacles = rehearsal.obstacles(proposals)
            if not obstacles or (resumed and self.view.in_flux):
                self._commit(waiting, self.nodes.names[node], proposals, resumed)
                return True
            held, refusal = obstacles[0]
            self.planner.spare(held, refusal)
            why = f"{held.key} {refusal.message}"
            movable[node].remove(held)
            choices[node] = _fewest(movable[node], shortfalls[node])
        self._report(waiting, "OutOfReach", "", why)
        return False

    def _proposal(self, pod: Pod, waiting: Pod, shortfall: Shortfall) -> Proposal:
        figures = {f"{name}Lacking": amount for name, amount in shortfall.items()}
        reason = f"{waiting.key} needs its room on {pod.node}"
        return Proposal(pod, reason, figures, must_fit=self.nodes.everywhere)

    def _commit(self, waiting: Pod, node: str, proposals: list[Proposal], resumed: Goal | None) -> None:
        self.planner.reserve([node])
        self._keep(waiting, node, resumed)
        self._report(waiting, "MakingRoom", node, f"{count(len(proposals), 'pod')} still to move")
        for proposal in proposals:
            self.planner.propose(proposal)


def _fewest(pods: list[Pod], shortfall: Shortfall) -> list[Pod] | None:
    """The smallest set that frees enough: exactly for up to three pods, else greedily."""

    def left(chosen: tuple[Pod, ...]) -> float:
        freed = {name: sum(pod.template.holds.get(name, 0) for pod in chosen) for name in shortfall}
        return sum(max(0, 1 - freed[name] / amount) for name, amount in shortfall.items())

    if left(tuple(pods)) > 0:
        return None
    useful = sorted(sorted(pods, key=eviction_order), key=lambda pod: left((pod,)))
    for size in range(4):
        for chosen in combinations(sorted(useful[:_MOST_COMBINED], key=eviction_order), size):
            if left(chosen) == 0:
                return sorted(chosen, key=lambda pod: -pod.template.holds.get("cpu", 0))
    taken: list[Pod] = []
    while left(tuple(taken)) > 0:
        taken.append(min((pod for pod in useful if pod not in taken), key=lambda pod: left((*taken, pod))))
    return taken
