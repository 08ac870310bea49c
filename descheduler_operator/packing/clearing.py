"""Moves chosen pods off chosen nodes over several cycles. Consolidation and making room both work through it.

Every pod that is still to move has room booked, so a move that must wait its turn does not lose its place. A node is
begun only if a rehearsal finishes it. When room runs short, a node that has not been begun is given up first.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from msgspec.structs import replace

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.packing.bookings import NOWHERE, Item, holds
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Decision, Obstacle, Proposal
from descheduler_operator.planning.reasons import ABOUT_THE_LANDING, LIMITS, Reason, Refusal
from descheduler_operator.scheduler.filters import why_unfit


@dataclass(eq=False)
class Task:
    """The pods that are to move so that one node is clear."""

    node: int
    pods: list[Pod]
    proposal: Callable[[Pod], Proposal]  # where it is to land is filled in here
    worth: float = 0
    is_begun: bool = False
    barred: Mapping[Pod, Mask] = field(default_factory=dict)  # where some of them would still be in the way
    items: list[int] = field(default_factory=list)


def first_held(pods: list[Pod], may_move: Callable[[Pod], Decision]) -> Obstacle | None:
    refusals = ((pod, may_move(pod).refusal) for pod in pods)
    return next((Obstacle(pod, refusal) for pod, refusal in refusals if refusal is not None), None)


class Clearing:
    def __init__(self, planner: Planner, sizing: Sizing, destinations: Mask, kept_clear: Mask) -> None:
        """`kept_clear` are steered along with the tasks' nodes."""
        self._planner, self._view, self._sizing = planner, planner.view, sizing
        self._destinations = destinations & ~self._view.nodes.cordoned
        self.kept_clear = kept_clear.copy()
        self.packing = sizing.packing(destinations & ~kept_clear)
        self.tasks: dict[int, Task] = {}  # by node, the most urgent first
        self.given_up: dict[int, Obstacle] = {}
        self.changed: set[int] = set()  # the nodes that its moves have left or landed on
        self._proven: set[Template] = set()
        self._owners: dict[int, tuple[Task, Pod]] = {}  # by item
        self._task_of: dict[Pod, Task] = {}

    @property
    def held(self) -> Mask:
        held = self.kept_clear.copy()
        held[list(self.tasks)] = True
        return held

    def bookings(self, task: Task) -> dict[str, str]:
        """Of the pods that this plan moves too, since a recheck may yet have to place them."""
        names, places = self._view.nodes.names, self.packing.place[task.items].tolist()
        planned = {move.pod.uid: move.booked for move in self._view.moves}
        return {
            pod.uid: planned.get(pod.uid, "") if place == NOWHERE else names[place]
            for pod, place in zip(task.pods, places, strict=True)
        }

    # Booking

    def take_on(self, tasks: Sequence[Task], bookings: Mapping[str, str]) -> None:
        """Keep the bookings that still hold, and make the others anew."""
        packing, index = self.packing, self._view.nodes.index
        items = iter(packing.add([item for task in tasks for item in self._items(task)]))
        homeless = []
        for task in tasks:
            self._enter(task, [next(items) for _ in task.pods])
            homeless += packing.close(task.node)
        packing.expect(packing.demand(list(self._owners)))
        for task in tasks:
            for item, pod in zip(task.items, task.pods, strict=True):
                node = index.get(bookings.get(pod.uid, ""))
                if node is not None and packing.is_open[node]:
                    packing.book(item, node)
                else:
                    homeless.append(item)
        for node in np.flatnonzero((packing.room < 0).any(axis=0)).tolist():
            homeless += packing.shed(node)
        self._rehouse(homeless)

    def try_to_add(self, task: Task) -> bool:
        """Only if its pods have room beside those of the other tasks."""
        items = self.packing.add(self._items(task))
        if not self.tasks:
            self.packing.expect(self.packing.demand(items))
        if fits := self.packing.try_to_close(task.node, items):
            self._enter(task, items)
        return fits

    def _items(self, task: Task) -> list[Item]:
        items = zip(task.pods, self._sizing.items(task.pods), strict=True)
        return [item.kept_off(task.barred[pod]) if pod in task.barred else item for pod, item in items]

    def is_to_move(self, pod: Pod) -> bool:
        task = self._task_of.get(pod)
        return task is not None and self.tasks.get(task.node) is task

    def _enter(self, task: Task, items: list[int]) -> None:
        task.items, self.tasks[task.node] = items, task
        self._owners |= {item: (task, pod) for item, pod in zip(items, task.pods, strict=True)}
        self._task_of |= dict.fromkeys(task.pods, task)

    def _rehouse(self, items: list[int]) -> None:
        homeless = self.packing.settle(items)
        while homeless:
            own, pod = self._owners[homeless[0]]
            size, allowed, _ = self.packing.items[homeless[0]]
            takes = holds(self.packing.room, size) & allowed() & self._destinations
            helpful = [t for t in self.tasks.values() if t is own or (takes[t.node] and not t.is_begun)]
            task = min(reversed(helpful), key=lambda task: (task.is_begun, task.worth))
            self.give_up(task, self.without_a_place(pod) if task is own else _needed_for(task, pod))
            homeless = self.packing.settle_again([item for item in homeless if self._owners[item][0] is not task])

    def without_a_place(self, pod: Pod) -> Obstacle:
        others = self.packing.is_open & ~self._view.nodes.named([pod.node])
        why = why_unfit(self._view.moment(pod), others) or "the room on the nodes that stay is needed"
        return Obstacle(pod, Refusal(Reason.NO_PLACE, why if others.any() else "no other node stays in use"))

    def give_up(self, task: Task, obstacle: Obstacle) -> None:
        del self.tasks[task.node]
        self.given_up[task.node] = obstacle
        self.packing.release(task.items)
        self.packing.is_open[task.node] = self._destinations[task.node] and not self.kept_clear[task.node]

    # Moving

    def begin(self, task: Task, *, at_once: bool = False, patient: bool = True) -> int | None:
        """Move the pods that may go now, if the others can follow. Gives the number of those, or else None.

        A task that waiting will not help is given up. A `patient` one outlasts a forecast that fails, or is not
        made, while other moves are under way.
        """
        undo_moves, undo_bookings = self._planner.checkpoint(), self._checkpoint(task)
        waiting, obstacle = list[Pod](), None
        task.is_begun = True
        for pod in task.pods:
            decision = self._move(task, pod)
            if decision.only_waits and not at_once:
                waiting.append(pod)
            elif decision.refusal is not None:
                obstacle = Obstacle(pod, decision.refusal)
                break
        if not (obstacle := obstacle or self._rehearse(task, waiting)):
            task.is_begun = len(waiting) < len(task.pods)
            return len(waiting)
        undo_moves()
        undo_bookings()
        decision, in_flux = self._planner.spare(*obstacle), self._view.in_flux
        if decision.refused_for(Reason.NOT_EXAMINED):
            waits = patient
        elif decision.only_waits:
            waits = at_once or in_flux or decision.refused_for(*LIMITS)
        else:
            waits = patient and in_flux
        if not waits:
            self.give_up(task, obstacle)
        return None

    def _rehearse(self, task: Task, pods: list[Pod]) -> Obstacle | None:
        def move(pod: Pod) -> Decision:
            # Its room is booked, and the scheduler has just been seen to follow our steering for its twin.
            return self._planner.has_a_turn(pod) if pod.template in self._proven else self._move(task, pod)

        undo = self._checkpoint(task)
        with self._planner.rehearsal():
            obstacle = first_held(pods, move)
        undo()
        return obstacle

    def _checkpoint(self, task: Task) -> Callable[[], None]:
        """A function that puts the tasks and their bookings back as they are now."""
        undo_bookings = self.packing.checkpoint()
        now = dict(self.tasks), dict(self.given_up), set(self.changed), task.is_begun

        def undo() -> None:
            undo_bookings()
            self.tasks, self.given_up, self.changed, task.is_begun = now

        return undo

    def rehearse_all(self) -> None:
        """Give up each task that could not be finished after those before it. Nothing else is left of the rehearsal."""
        with self._planner.rehearsal():
            for task in list(self.tasks.values()):
                if task.node not in self.tasks:
                    continue
                if self._planner.is_short_of_forecasts:
                    self.give_up(task, Obstacle(task.pods[0], Refusal(Reason.NOT_EXAMINED)))
                    continue
                undo_moves, undo_bookings = self._planner.checkpoint(), self._checkpoint(task)
                task.is_begun = True
                if obstacle := first_held(task.pods, partial(self._move, task)):
                    undo_moves()
                    undo_bookings()
                    self.give_up(task, obstacle)

    def move_again(self, pod: Pod) -> bool:
        """Whether a pod that an earlier plan chose may go now."""
        if not self.is_to_move(pod):
            return False
        self.advance(self._task_of[pod], [pod])
        return self._view.is_evicted(pod)

    def advance(self, task: Task, only: list[Pod] | None = None) -> int:
        """Propose its pods. Gives the number that have to wait."""
        waiting = 0
        task.is_begun = True
        for pod in only or task.pods:
            decision = self._move(task, pod)
            waiting += not decision
            if decision.refusal is not None and not decision.only_waits:
                # While earlier moves are under way, a forecast that fails now may well succeed later.
                if task.node in self.tasks and not self._view.in_flux:
                    self.give_up(task, Obstacle(pod, decision.refusal))
                break
        return waiting

    def _move(self, task: Task, pod: Pod) -> Decision:
        if task.node not in self.tasks:
            return Decision(self.given_up[task.node].refusal)
        item = task.items[task.pods.index(pod)]
        harmless, proposal = self.packing.harmless(item), replace(task.proposal(pod), hold=self.held)
        allowed = ~task.barred.get(pod, self._view.nodes.nowhere)
        staying = self.packing.is_open & allowed
        decision = self._planner.propose(replace(proposal, gain=harmless, must_fit=harmless, second_best=staying))
        if decision.refused_for(*ABOUT_THE_LANDING):
            wider = self._tolerable(task, item) & allowed
            if (wider & ~harmless).any():
                decision = self._planner.propose(replace(proposal, gain=wider, must_fit=wider))
        if decision:
            self._land(item, pod, self._view.nodes.index.get(self._view.moves[-1].booked))
            template = pod.template
            minds_other_pods = template.spreads or template.repelled_by or template.attracted_to
            # Only a move that is rehearsed in full spends the policy's budgets, and is judged by the other objectives.
            in_full = minds_other_pods or self._view.spec.budgets or self._planner.step.objective
            if self._view.steers and not in_full:
                self._proven.add(template)
        return decision

    def _tolerable(self, task: Task, item: int) -> Mask:
        """Where the scheduler cannot be brought to a harmless node, a lesser task may have to pay for the landing."""
        nodes = self.packing.is_open.copy()
        if not self._view.steers:
            nodes[[t.node for t in self.tasks.values() if not t.is_begun and t.worth <= task.worth]] = True
        if not self.packing.needs_a_device(item):
            nodes &= ~self.packing.strands_a_device(item, self._sizing.free())
        if self._sizing.headroom is not None:
            nodes &= holds(np.maximum(self._sizing.free(), 0), self.packing.items[item].size)
        return nodes & self._destinations

    def _land(self, item: int, pod: Pod, node: int | None) -> None:
        if node is None:  # nothing replaces it
            self.packing.release([item])
            return
        self.changed |= {node, self._view.node_of(pod)}
        if node in self.tasks:
            self.give_up(self.tasks[node], _needed_for(self.tasks[node], pod))
        self._rehouse(self.packing.land(item, node))


def _needed_for(task: Task, other: Pod) -> Obstacle:
    return Obstacle(task.pods[0], Refusal(Reason.NO_PLACE, f"its node is to take {other.key}"))
