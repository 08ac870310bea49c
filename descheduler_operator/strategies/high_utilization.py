"""HighNodeUtilization. It plans whole nodes: half an emptied node saves nothing."""

from collections.abc import Callable, Hashable, Mapping
from functools import cache, partial

import numpy as np

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Node, Pod
from descheduler_operator.ledger.goals import Goal
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.packing import savings
from descheduler_operator.packing.bookings import NOWHERE
from descheduler_operator.packing.clearing import Clearing, Task
from descheduler_operator.packing.nodes_to_empty import choose
from descheduler_operator.packing.prices import Prices
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.load import Load
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import HeldNode
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Decision, Obstacle, Proposal
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import utilization
from descheduler_operator.policy.status import timestamp
from descheduler_operator.scheduler.filters import fit, why_unfit
from descheduler_operator.strategies.base import Strategy

Description = tuple[str, dict[str, float]]

_EVICTION_COSTS = 0.1  # as a share of what the average one saves
_MOST_BOOKED = 1000  # keeps the ledger small, and a recheck quick
_MOST_ASKED_EACH = 10_000
_PASSING = (Reason.BACKED_OFF, Reason.ROLLOUT)  # a goal waits these out, for as long as it lasts
_MOST_SEARCHES, _MOST_EXPLAINED, _MOST_ASKED, _MOST_TRIES_ONCE_SHORT = 4, 200, 4, 20


def _keeps_its_node(pod: Pod) -> bool:
    return not (pod.is_daemon or pod.is_static)


def _keeping_annotation(node: Node) -> str:
    """The annotation by which an autoscaler is told never to remove the node, if it has one."""
    keys = (names.DO_NOT_DISRUPT, names.SCALE_DOWN_DISABLED)
    return next((key for key in keys if node.annotations.get(key) == "true"), "")


class HighNodeUtilization(Strategy[utilization.HighNodeUtilization]):
    bands: Bands

    def __init__(self, planner: Planner, args: utilization.HighNodeUtilization) -> None:
        super().__init__(planner, args)
        self.bands = Bands(planner, Load(self.view), args.thresholds)
        self._goal = next(iter(planner.goals), None)
        self._kept = self.nodes.where(_keeping_annotation)
        self._emptying = self.nodes.named(self._goal.sources if self._goal else ()) & ~self._kept
        self._is_keeper = np.array([_keeps_its_node(pod) for pod in self.pods.records], np.bool_)
        self._prices, self._sizing = Prices(self.nodes, self.view.spec.costs), Sizing(self.view)
        ours = [
            f for f in self.view.in_flight.recent if (f.policy, f.step) == (self.view.options.policy, planner.step.key)
        ]
        self._begun = self.nodes.named(f.source for f in ours)
        self._taking = self.nodes.nowhere  # the nodes on which the goal has booked room
        self._going = self.nodes.named(f.source for f in ours if f.is_open)
        self._held: set[int] = set()
        self._have_turns: set[Hashable] = set()

    def run(self) -> str:
        # A freed node is still one when it is NotReady, as it may well be just before it is removed.
        freed = (self.nodes.named(self.view.account.freed_nodes) | self._emptying) & ~self._in_use() & ~self._going
        finding = self._find()
        names_of, prices = self.nodes.names_of, self._prices
        bought = savings.updated(self.view, self.planner.step.key, prices, names_of(freed | self._emptying))
        is_exact = not prices.is_estimate(names_of(self.view.selected_nodes))
        self.planner.report_freed(names_of(freed), bought, prices.currency, is_priced_exactly=is_exact)
        return finding

    def _find(self) -> str:
        bands = self.bands
        bands.report_what_is_missing()
        if not bands.can_judge:
            return bands.why_it_cannot_judge()
        light = bands.ranked(bands.under(), bands.above(dict.fromkeys(bands.resources, 0)))
        if self._resume():
            return f"Emptying {listing(self.nodes.names_of(self._emptying))}"
        if not light:
            return bands.why_none_is_under(bands.judged)
        found = f"{count(len(light), 'node')} underutilized"
        if len(light) <= self.args.number_of_nodes:
            return f"{found}, which is not more than numberOfNodes"
        return self._consolidate(light, found)

    def _describe(self, node: int) -> Description:
        resource, phrase, figures = self.bands.describe(node, self.bands.low)
        return f"{phrase}, at or below the threshold of {self.bands.low[resource]:.3g}%", figures

    def _may_move(self, pod: Pod) -> Decision:
        if pod.namespace in self.args.evictable_namespaces.exclude:
            return Decision(Refusal(Reason.NOT_SELECTED, "evictableNamespaces"))
        if self.args.eviction_modes and (pod.template.listed_requests | {"pods"}).isdisjoint(self.args.thresholds):
            return Decision(Refusal(Reason.NOT_SELECTED, "evictionModes"))
        return self.planner.may_move(pod)

    def _keepers(self, node: int) -> list[Pod]:
        """The pods that keep a node in use, largest first, since those are the hardest to place."""
        pods = [pod for pod in self.view.staying_on(node) if _keeps_its_node(pod)]
        return sorted(pods, key=lambda pod: ([-pod.template.asks.get(name, 0) for name in ("cpu", "memory")], pod.key))

    def _in_use(self) -> Mask:
        """A node that its autoscaler will keep counts even when empty, since it is paid for anyway."""
        keepers = np.bincount(self.view.settled(np.flatnonzero(self._is_keeper)), minlength=self.nodes.size)
        return (keepers > 0) | self._kept

    def _hold(self, node: int, obstacle: Obstacle) -> None:
        self.planner.report(HeldNode(self.nodes.names[node], obstacle.pod.key, obstacle.refusal))
        self._held.add(node)
        for_all = obstacle.refusal.reason in (Reason.NODE_KEPT, Reason.NODE_FILLED, Reason.SAVES_TOO_LITTLE)
        for pod in self._keepers(node):
            own = obstacle.refusal if pod is obstacle.pod or for_all else self._may_move(pod).refusal
            self.planner.spare(pod, Refusal(Reason.NODE_HELD, obstacle.pod.key) if own is None else own)

    # Choosing nodes

    def _consolidate(self, light: list[int], found: str) -> str:
        if self.view.options.among is not None:
            return found  # a recheck is only for the moves of a goal
        candidates, chosen = self._candidates(light), list[int]()
        for _ in range(_MOST_SEARCHES):
            chosen, bookings = self._choose(candidates)
            if not chosen or self._empty(chosen, bookings, None):
                break
            # The nodes that could not be emptied stay in use, which may be all that the others need.
            left = {node: pods for node, pods in candidates.items() if node not in self._held}
            if len(left) == len(candidates) or self.planner.is_short_of_forecasts:
                break
            candidates = left
        self._explain_the_rest(candidates, chosen)
        emptied = self.nodes.names_of(self._emptying)
        return f"{found}; emptying {listing(emptied)}" if emptied else f"{found}, and none in use can be emptied"

    def _candidates(self, light: list[int]) -> dict[int, list[Pod]]:
        """The nodes that are worth emptying and that nothing holds, with their pods."""
        view, candidates = self.view, {}
        received = self.nodes.named(move.booked for move in view.moves)
        received |= self.nodes.named(flight.destination for flight in view.in_flight.open)
        # Among very many pods one is asked for all of its like, and each for itself when its node's turn comes.
        asks_each = len(self.pods.records) <= _MOST_ASKED_EACH
        filled = savings.filled_nodes(view, self.planner.step.key)
        for node in light:
            pods = self._keepers(node)
            if not pods or received[node] or view.being_removed[node] or view.reserved[node]:
                continue
            each, least = self._prices.per_hour[node] / len(pods), self.args.min_savings_per_eviction
            if self._kept[node]:
                refusal = Refusal(Reason.NODE_KEPT, _keeping_annotation(self.nodes.records[node]))
            elif until := filled.get(self.nodes.names[node]):
                refusal = Refusal(Reason.NODE_FILLED, f"until {timestamp(until)}")
            elif each < least * (1 - 1e-9):
                refusal = Refusal(Reason.SAVES_TOO_LITTLE, f"{each:.3g} {self._prices.currency} an hour for each")
            else:
                if obstacle := (self._immovable(pods) if asks_each else None) or self._without_a_turn(pods):
                    self._hold(node, obstacle)
                else:
                    candidates[node] = pods
                continue
            self._hold(node, Obstacle(pods[0], refusal))
        return candidates

    def _immovable(self, pods: list[Pod]) -> Obstacle | None:
        refusals = ((pod, self._may_move(pod).refusal) for pod in pods)
        return next((Obstacle(pod, refusal) for pod, refusal in refusals if refusal is not None), None)

    def _without_a_turn(self, pods: list[Pod]) -> Obstacle | None:
        """A budget that allows nothing would stop the node halfway. One pod is asked for all of its like."""
        for pod in pods:
            if (like := (pod.template, pod.owner, pod.ready)) not in self._have_turns:
                decision = self._may_move(pod) and self.planner.could_have_a_turn(pod)
                if decision.refusal is not None:
                    return Obstacle(pod, decision.refusal)
                self._have_turns.add(like)
        return None

    def _choose(self, candidates: dict[int, list[Pod]]) -> tuple[list[int], dict[str, str]]:
        """The nodes to empty, those that save the most for each eviction first, and where their pods have room."""
        if not candidates:
            return [], {}
        packing, prices = self._sizing.packing(self._destinations()), self._prices.per_hour
        pods = [pod for own in candidates.values() for pod in own]
        numbers = iter(packing.add(self._sizing.items(pods)))
        items = {node: [next(numbers) for _ in own] for node, own in candidates.items()}
        # Even with no minimum an eviction has a price, so that a little more saving does not cost many more of them.
        usual = float(prices[list(candidates)].sum()) / len(pods) or 1
        price = max(self.args.min_savings_per_eviction, _EVICTION_COSTS * usual)
        values = {
            node: max(prices[node] - price * len(own), 1e-3 * (prices[node] + usual / len(own)))
            for node, own in candidates.items()
        }
        chosen = choose(packing, items, values)
        chosen.sort(key=lambda node: (-prices[node] / len(candidates[node]), len(candidates[node])))
        places = zip(pods, packing.place.tolist(), strict=True)
        return chosen, {pod.uid: self.nodes.names[node] for pod, node in places if node != NOWHERE}

    def _destinations(self) -> Mask:
        return self.bands.judged & self.view.receivers & ~self.view.reserved & self._in_use()

    def _explain_the_rest(self, candidates: dict[int, list[Pod]], chosen: list[int]) -> None:
        """Name a pod that fits nowhere, on each node that stays and takes no pods."""
        staying = self._destinations() & ~self._emptying
        rest = [node for node in candidates if node not in chosen and node not in self._held and not self._taking[node]]
        for node in rest[:_MOST_EXPLAINED]:
            others = staying & ~self.nodes.named([self.nodes.names[node]])
            moments = [self.view.moment(pod) for pod in candidates[node][:_MOST_ASKED]]
            if unfit := next((moment for moment in moments if not (fit(moment) & others).any()), None):
                why = why_unfit(unfit, others) or "no other node stays in use"
            else:
                why = "the nodes that stay lack the room for all of its node's pods"
            self._hold(node, Obstacle((unfit or moments[0]).pod, Refusal(Reason.NO_PLACE, why)))

    # Emptying them

    def _resume(self) -> bool:
        """Go on with an unfinished goal."""
        goal = self._goal
        # A replacement can stray onto one of its nodes. That node then stays, since no pod moves twice.
        self._emptying &= self.bands.judged & ~self.nodes.named(savings.filled_nodes(self.view, self.planner.step.key))
        if goal is None or not (self._emptying & (self._in_use() | self._going)).any():
            self._emptying = self.nodes.nowhere
            return False
        sources = (self.nodes.index.get(name) for name in goal.sources)
        return self._empty([n for n in sources if n is not None and self._emptying[n]], goal.bookings, goal)

    def _empty(self, nodes: list[int], bookings: Mapping[str, str], resumed: Goal | None) -> bool:
        """Work on the first of the nodes, and keep the rest clear for their turn. False when there is no goal."""
        view, in_use = self.view, self._in_use()
        tasks = self._tasks([node for node in nodes if in_use[node]], self._begun if resumed else self.nodes.nowhere)
        kept_clear = self.bands.judged & ~in_use
        kept_clear[nodes] = True
        kept_clear[[task.node for task in tasks]] = False
        clearing = Clearing(self.planner, self._sizing, self._destinations(), kept_clear)
        clearing.take_on(tasks, bookings)
        at_work = self._work(clearing, tasks)
        for node, obstacle in clearing.given_up.items():
            self._hold(node, obstacle)
        sources = [self.nodes.names[n] for n in nodes if n not in clearing.given_up] if at_work or resumed else []
        self._emptying = self.nodes.named(sources)
        if sources:
            booked = [entry for task in clearing.tasks.values() for entry in clearing.bookings(task).items()]
            self._taking = self.nodes.named(node for _, node in booked)
            unbooked = np.count_nonzero(self._emptying & kept_clear & in_use)
            self.planner.keep_goal(
                sources,
                resumed,
                steered=self.nodes.names_of(clearing.held) if view.steers else [],
                remaining=len(booked) + int(unbooked),
                bookings=dict(booked[:_MOST_BOOKED]),
            )
        return bool(sources)

    def _tasks(self, nodes: list[int], begun: Mask) -> list[Task]:
        tasks, pods = list[Task](), 0
        for node in nodes:
            if pods >= _MOST_BOOKED and len(tasks) >= self.view.spec.steering.max_nodes:
                break
            keepers = self._keepers(node)
            proposal = partial(self._proposal, node, keepers, cache(partial(self._describe, node)))
            tasks.append(Task(node, keepers, proposal, float(self._prices.per_hour[node]), bool(begun[node])))
            pods += len(keepers)
        return tasks

    def _proposal(self, node: int, pods: list[Pod], describe: Callable[[], Description], pod: Pod) -> Proposal:
        reason, figures = describe()
        figures = figures | {"nodeCostPerHour": round(float(self._prices.per_hour[node]), 4)}
        return Proposal(pod, reason, figures, problem=(pod.node, len(pods) - pods.index(pod)))

    def _work(self, clearing: Clearing, tasks: list[Task]) -> int:
        """Gives the number of nodes that are being emptied."""
        at_work, in_vain, is_recheck = 0, 0, self.view.options.among is not None
        for task in sorted(tasks, key=lambda task: not task.is_begun):
            if task.node not in clearing.tasks:
                continue
            if is_recheck:
                clearing.advance(task)
            elif at_work >= self.view.spec.steering.max_nodes or self.planner.is_full:
                break
            elif obstacle := self._immovable(task.pods):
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

    def wants_back(self, pod: Pod) -> Mask | None:
        """On a node that is being emptied, or that would still be light enough to be."""
        if (self.bands.under() & ~self._kept)[self.view.node_of(pod)]:
            return self._emptying
        size = {name: self.bands.load.size_on_arrival(pod, name) for name in self.bands.resources}
        return self._emptying | (self.bands.under(size) & ~self._kept)
