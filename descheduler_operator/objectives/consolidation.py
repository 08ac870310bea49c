"""Empties nodes, over as many cycles as that takes. It plans whole nodes: half an emptied node saves nothing."""

from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np
from propcache import cached_property

from descheduler_operator.autoscalers.base import tenant_slots
from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Indices, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.goals import Emptying
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.packing.clearing import Clearing, Task, first_held
from descheduler_operator.packing.node_choice import Bargain, Chosen, NodeChoice
from descheduler_operator.packing.prices import Prices
from descheduler_operator.packing.savings import Bookkeeper
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.phrases import listing
from descheduler_operator.planning.plan import HeldNode
from descheduler_operator.planning.proposal import Decision, Obstacle, Proposal
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.policy.status import timestamp

Description = tuple[str, dict[str, float]]

_MOST_BOOKED = 1000  # keeps the ledger small, and a recheck quick
_PASSING = (Reason.BACKED_OFF, Reason.ROLLOUT)  # a goal waits these out, for as long as it lasts
_ABOUT_THE_NODE = (Reason.NODE_KEPT, Reason.NODE_FILLED, Reason.SAVES_TOO_LITTLE)
_MOST_SEARCHES, _MOST_TRIES_ONCE_SHORT = 4, 20
_NODES_ACCOUNTED_IN_FULL = 500  # on more held nodes than this, only the pod that holds each is listed


class Consolidation(Concern):
    """A subclass says which nodes are worth emptying, in `_begin`."""

    objective, about = Objective.COST, "a node that could be emptied would stay in use"

    def _begin(self) -> str:
        """Start on new nodes, and say what was found."""
        raise NotImplementedError

    def _describe(self, node: int) -> Description:
        raise NotImplementedError

    @property
    def _least_for_an_eviction(self) -> float:
        raise NotImplementedError

    def _may_move(self, pod: Pod) -> Decision:
        return self.planner.may_move(pod)

    @cached_property
    def _usable(self) -> Mask:
        return self.scope.nodes & self.view.destinations.receivers

    @cached_property
    def _sizing(self) -> Sizing:
        return Sizing(self.view)

    def cure(self) -> str:
        # A freed node is still one when it is NotReady, as it may well be just before it is removed.
        freed = self.nodes.named(self.view.account.freed_nodes) | self._emptying
        freed &= ~self._in_use() & ~self._going
        finding = f"Emptying {listing(self.nodes.names_of(self._emptying))}" if self._resume() else self._begin()
        self._bookkeeper.report(freed, self._emptying)
        return finding

    def again(self, pod: Pod) -> bool:
        return self._under_way is not None and self._under_way.move_again(pod)

    @cached_property
    def _under_way(self) -> Clearing | None:
        return self._clearing(self._rest_of_the_goal()) if self._goal else None

    # The nodes

    @cached_property
    def _goal(self) -> Emptying | None:
        return next((goal for goal in self.notebook.goals if isinstance(goal, Emptying)), None)

    @cached_property
    def _emptying(self) -> Mask:
        return self.nodes.named(self._goal.sources if self._goal else ()) & ~self._kept

    @property
    def _kept(self) -> Mask:
        return autoscalers_in(self.view.snapshot).kept

    @cached_property
    def _going(self) -> Mask:
        return self.nodes.named(flight.source for flight in self.notebook.flights if flight.is_open)

    @cached_property
    def _prices(self) -> Prices:
        return Prices(self.nodes, self.view.spec.costs)

    @cached_property
    def _bookkeeper(self) -> Bookkeeper:
        return Bookkeeper(self.planner, self._prices)

    def _tenants(self, node: int) -> list[Pod]:
        """Largest first, since those are the hardest to place."""
        pods = [pod for pod in self.view.staying_on(node) if pod.is_tenant]
        return sorted(pods, key=lambda pod: ([-pod.template.asks.get(name, 0) for name in ("cpu", "memory")], pod.key))

    def _tenant_counts(self) -> Indices:
        slots = np.flatnonzero(self.view.snapshot.derived(tenant_slots))
        return np.bincount(self.view.settled(slots), minlength=self.nodes.size)

    def _in_use(self) -> Mask:
        """A worker that will be kept counts even when empty, since it is paid for anyway."""
        paid_for = self._kept & ~autoscalers_in(self.view.snapshot).control_plane_or_virtual
        return (self._tenant_counts() > 0) | paid_for

    # Choosing some

    def _waits_its_turn(self, nodes: list[int]) -> bool:
        """The pods of one node are spared for it, so that a cycle follows once the others' moves are over."""
        if self.planner.must_wait:
            for pod in next(filter(None, map(self._tenants, nodes)), ()):
                self.planner.spare(pod, Refusal(Reason.NOT_IDLE))
        return self.planner.must_wait

    def _new_choice(self) -> NodeChoice:
        bargain = Bargain(self._prices.per_hour, self._least_for_an_eviction)
        usable = self._usable & ~self.view.destinations.reserved
        return NodeChoice(self.planner, self._sizing, bargain, self._may_move, usable=usable, in_use=self._in_use())

    def _busy(self, *, by_strays: bool = True) -> Mask:
        """The nodes that pods are coming to, or that are spoken for."""
        view = self.view
        flights = (flight for flight in view.in_flight.open if by_strays or not flight.strayed)
        arrivals = [*(move.booked for move in view.moves), *(flight.destination for flight in flights)]
        return self.nodes.named(arrivals) | view.destinations.being_removed | view.destinations.reserved

    def _consider(self, choice: NodeChoice, node: int) -> bool:
        if not (pods := self._tenants(node)):
            return False
        each = self._prices.per_hour[node] / len(pods)
        if why := autoscalers_in(self.view.snapshot).why_kept(node) or self._bookkeeper.why_stopped(node):
            refusal = Refusal(Reason.NODE_KEPT, why)
        elif until := self._bookkeeper.filled.get(self.nodes.names[node]):
            refusal = Refusal(Reason.NODE_FILLED, f"until {timestamp(until)}")
        elif each < self._least_for_an_eviction * (1 - 1e-9):
            refusal = Refusal(Reason.SAVES_TOO_LITTLE, f"{each:.3g} {self._prices.currency} an hour for each")
        else:
            return choice.consider(node, pods)
        choice.held[node] = Obstacle(pods[0], refusal)
        return False

    def _search(self, choice: NodeChoice, attempt: Callable[[Chosen, dict[int, Obstacle]], Chosen]) -> Chosen:
        """`attempt` gives what it could empty of the chosen nodes, and notes what holds the others."""
        for _ in range(_MOST_SEARCHES):
            chosen = choice.choose()
            emptied = attempt(chosen, choice.held) if chosen.nodes else chosen
            # The nodes that could not be emptied stay in use, which may be all that the others need.
            if emptied.nodes or not choice.drop_the_held() or self.planner.is_short_of_forecasts:
                break
        taking = self.nodes.named(chosen.bookings.values() if emptied.nodes else ())
        choice.explain_the_rest(self._mask(chosen.nodes), taking)
        return emptied

    def _mask(self, nodes: Iterable[int]) -> Mask:
        return self.nodes.named(self.nodes.names[node] for node in nodes)

    def _report_held(self, held: dict[int, Obstacle]) -> None:
        for number, (node, obstacle) in enumerate(held.items()):
            self.notebook.report(HeldNode(self.nodes.names[node], obstacle.pod.key, obstacle.refusal))
            for_all = obstacle.refusal.reason in _ABOUT_THE_NODE
            in_full = self.view.options.is_read and number < _NODES_ACCOUNTED_IN_FULL
            for pod in self._tenants(node) if in_full else [obstacle.pod]:
                own = obstacle.refusal if pod is obstacle.pod or for_all else self._may_move(pod).refusal
                self.planner.spare(pod, Refusal(Reason.NODE_HELD, obstacle.pod.key) if own is None else own)

    # Emptying them

    def _rest_of_the_goal(self) -> Chosen:
        """A replacement can stray onto one of its nodes. That node then stays, since no pod moves twice."""
        if self._goal is None:
            return Chosen([], {})
        left = self._emptying & self.scope.nodes & ~self.nodes.named(self._bookkeeper.filled)
        sources = (self.nodes.index.get(name) for name in self._goal.sources)
        nodes = [node for node in sources if node is not None and left[node]]
        return Chosen(nodes if (left & (self._in_use() | self._going)).any() else [], dict(self._goal.bookings))

    def _resume(self) -> bool:
        rest, held = self._rest_of_the_goal(), dict[int, Obstacle]()
        self._emptying = self.nodes.nowhere
        if rest.nodes:
            self._empty(rest, held)
            self._report_held(held)
        if not self._emptying.any():
            self._goal = None
        return self._goal is not None

    def _empty(self, chosen: Chosen, held: dict[int, Obstacle]) -> Chosen:
        """Work on the first of the nodes, and keep the rest clear for their turn."""
        in_use, clearing = self._in_use(), self._clearing(chosen)
        at_work = self._work(clearing)
        held |= clearing.given_up
        nodes = [node for node in chosen.nodes if node not in clearing.given_up] if at_work or self._goal else []
        self._emptying = self._mask(nodes)
        booked = [entry for task in clearing.tasks.values() for entry in clearing.bookings(task).items()]
        if nodes:
            goal = Emptying(
                sources=[self.nodes.names[node] for node in nodes],
                steered=self.nodes.names_of(clearing.held) if self.view.steers else [],
                remaining=len(booked) + int(np.count_nonzero(self._emptying & clearing.kept_clear & in_use)),
                bookings=dict(booked[:_MOST_BOOKED]),
            )
            self.notebook.keep(goal, self._goal)
        return Chosen(nodes, dict(booked))

    def _clearing(self, chosen: Chosen) -> Clearing:
        in_use = self._in_use()
        tasks = self._tasks(node for node in chosen.nodes if in_use[node])
        waiting = self._mask(chosen.nodes) & ~self._mask(task.node for task in tasks)
        staying = in_use | (self.nodes.named(chosen.bookings.values()) & ~waiting)
        # An empty node that none of the pods could enter needs no taint of ours.
        tolerations = {pod.template.tolerations for task in tasks for pod in task.pods}
        enterable = np.logical_or.reduce([self.nodes.nowhere, *map(self.nodes.tolerated, tolerations)])
        kept_clear = waiting | (self.scope.nodes & ~staying & enterable)
        clearing = Clearing(
            self.planner, self._sizing, self._usable & ~self.view.destinations.reserved & staying, kept_clear
        )
        clearing.take_on(tasks, chosen.bookings)
        return clearing

    def _tasks(self, nodes: Iterable[int]) -> list[Task]:
        begun = self.nodes.named(flight.source for flight in self.notebook.flights if self._goal)
        tasks, pods = list[Task](), 0
        for node in nodes:
            if pods >= _MOST_BOOKED and len(tasks) >= self.view.spec.steering.max_nodes:
                break
            tenants = self._tenants(node)
            proposal = partial(self._proposal, node, tenants, cache(partial(self._describe, node)))
            tasks.append(Task(node, tenants, proposal, float(self._prices.per_hour[node]), bool(begun[node])))
            pods += len(tenants)
        return tasks

    def _proposal(self, node: int, pods: list[Pod], describe: Callable[[], Description], pod: Pod) -> Proposal:
        reason, figures = describe()
        figures = figures | {"nodeCostPerHour": round(float(self._prices.per_hour[node]), 4)}
        return Proposal(pod, reason, figures, problem=(pod.node, len(pods) - pods.index(pod)))

    def _work(self, clearing: Clearing) -> int:
        """Gives the number of nodes that are being emptied."""
        at_work = in_vain = 0
        for task in sorted(clearing.tasks.values(), key=lambda task: not task.is_begun):
            if task.node not in clearing.tasks:
                continue
            if at_work >= self.view.spec.steering.max_nodes or self.planner.is_full:
                break
            if obstacle := first_held(task.pods, self._may_move):
                decision = self.planner.spare(*obstacle)
                if not (decision.only_waits or decision.refused_for(*_PASSING) or self.view.in_flux):
                    clearing.give_up(task, obstacle)
            elif task.is_begun:
                clearing.advance(task)
                at_work += task.node in clearing.tasks
            elif clearing.begin(task) is not None:
                at_work += 1
            elif self.planner.is_short_of_forecasts and (in_vain := in_vain + 1) > _MOST_TRIES_ONCE_SHORT:
                break
        return at_work
