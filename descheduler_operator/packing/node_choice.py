"""Chooses the nodes to empty among those that nothing holds, and says what holds the others."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.packing.bookings import NOWHERE, Packing, holds
from descheduler_operator.packing.clearing import first_held
from descheduler_operator.packing.knapsack import choose
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Decision, Obstacle
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.scheduler.filters import fit, why_unfit

_EVICTION_COSTS = 0.1  # as a share of what the average one saves
_MOST_ASKED_EACH = 10_000
_MOST_EXPLAINED, _MOST_ASKED = 200, 4
_MOST_TRADES, _MOST_TRIED_FOR_EACH = 20, 3  # of a dear node for a cheap and empty one


class Chosen(NamedTuple):
    nodes: list[int]  # those that save the most for each eviction first
    bookings: dict[str, str]  # by a pod's UID, the node that has room for it


class Bargain(NamedTuple):
    """What emptying a node saves, and what that has to make up for."""

    prices: Figures
    least_for_an_eviction: float


def once_for_replicas(ask: Callable[[Pod], Decision]) -> Callable[[Pod], Decision]:
    """A yes for one pod is taken for all of its like."""
    passed: set[Hashable] = set()

    def asked(pod: Pod) -> Decision:
        if (like := (pod.template, pod.owner, pod.ready)) in passed:
            return Decision()
        if decision := ask(pod):
            passed.add(like)
        return decision

    return asked


class NodeChoice:
    def __init__(
        self,
        planner: Planner,
        sizing: Sizing,
        bargain: Bargain,
        may_move: Callable[[Pod], Decision],
        *,
        usable: Mask,
        in_use: Mask,
    ) -> None:
        """Pods may go to the `usable` nodes, but to one that is not in use only where that pays."""
        self._view, self._sizing, self._may_move = planner.view, sizing, may_move
        self._prices, self._least = bargain
        self._in_use, self.destinations, self._empty = in_use, usable & in_use, usable & ~in_use
        self._autoscalers = autoscalers_in(self._view.snapshot)
        self._its_like_may_move = once_for_replicas(may_move)
        self._its_like_has_a_turn = once_for_replicas(planner.could_have_a_turn)
        self._taken_from = Counter[str]()  # by pool
        self.candidates: dict[int, list[Pod]] = {}
        self.held: dict[int, Obstacle] = {}

    def consider(self, node: int, pods: list[Pod]) -> bool:
        """Make the node a candidate unless something holds it. The best must come first."""
        # Among very many pods one is asked for all of its like, and each for itself when its node's turn comes.
        asks_each = len(self._view.snapshot.pods.records) <= _MOST_ASKED_EACH
        obstacle = first_held(pods, self._may_move if asks_each else self._its_like_may_move)
        # A budget that allows nothing would stop the node halfway.
        if obstacle := obstacle or first_held(pods, self._its_like_has_a_turn) or self._needed_by_its_pool(node, pods):
            self.held[node] = obstacle
        else:
            self.candidates[node] = pods
        return obstacle is None

    def _needed_by_its_pool(self, node: int, pods: list[Pod]) -> Obstacle | None:
        if not (pool := self._autoscalers.pool_of(node)) or not pool.minimum:
            return None
        if np.count_nonzero(pool.nodes & self._in_use) - self._taken_from[pool.name] <= pool.minimum:
            return Obstacle(pods[0], Refusal(Reason.NODE_KEPT, f"{pool.name} would be below its minimum"))
        self._taken_from[pool.name] += 1
        return None

    def drop_the_held(self) -> bool:
        """Gives whether there were any among the candidates."""
        before = len(self.candidates)
        self.candidates = {node: pods for node, pods in self.candidates.items() if node not in self.held}
        return len(self.candidates) < before

    def choose(self) -> Chosen:
        candidates, prices = self.candidates, self._prices
        if not candidates:
            return Chosen([], {})
        packing = self._sizing.packing(self.destinations)
        pods = [pod for own in candidates.values() for pod in own]
        numbers = iter(packing.add(self._sizing.items(pods)))
        items = {node: [next(numbers) for _ in own] for node, own in candidates.items()}
        # Even with no minimum an eviction has a price, so that a little more saving does not cost many more of them.
        usual = float(prices[list(candidates)].sum()) / len(pods) or 1
        price = max(self._least, _EVICTION_COSTS * usual)
        values = {
            node: max(prices[node] - price * len(own), 1e-3 * (prices[node] + usual / len(own)))
            for node, own in candidates.items()
        }
        chosen = choose(packing, items, values) or self._trade(packing, items, price)
        chosen.sort(key=lambda node: (-prices[node] / len(candidates[node]), len(candidates[node])))
        places, names = zip(pods, packing.place.tolist(), strict=True), self._view.nodes.names
        return Chosen(chosen, {pod.uid: names[node] for pod, node in places if node != NOWHERE})

    def _trade(self, packing: Packing, items: dict[int, list[int]], eviction_price: float) -> list[int]:
        """Where the nodes in use can take no more, empty a dear node with the help of a cheap and empty one."""
        prices, empty = self._prices, self._empty & ~self._autoscalers.kept & ~self._view.nodes.cordoned
        net = {node: prices[node] - eviction_price * len(own) for node, own in items.items()}
        traded = []
        for node in sorted(net, key=lambda node: -net[node])[:_MOST_TRADES]:
            if not (cheaper := empty & (prices < net[node])).any():
                continue
            cheaper &= holds(packing.room, packing.demand(items[node]))
            cheaper &= np.logical_and.reduce([packing.items[item].allowed() for item in items[node]])
            for other in sorted(np.flatnonzero(cheaper).tolist(), key=prices.__getitem__)[:_MOST_TRIED_FOR_EACH]:
                packing.is_open[other] = True
                if packing.try_to_close(node, items[node]):
                    traded.append(node)
                    empty[other] = False
                    break
                packing.is_open[other] = False
        return traded

    def explain_the_rest(self, emptied: Mask, taking: Mask) -> None:
        """Name a pod that fits nowhere, on each candidate that stays and takes no pods."""
        view, staying = self._view, self.destinations & ~emptied
        rest = [node for node in self.candidates if not (node in self.held or emptied[node] or taking[node])]
        for node in rest[:_MOST_EXPLAINED]:
            others = staying & ~view.nodes.named([view.nodes.names[node]])
            moments = [view.moment(pod) for pod in self.candidates[node][:_MOST_ASKED]]
            if unfit := next((moment for moment in moments if not (fit(moment) & others).any()), None):
                why = why_unfit(unfit, others) or "no other node stays in use"
            else:
                why = "the nodes that stay lack the room for all of its node's pods"
            self.held[node] = Obstacle((unfit or moments[0]).pod, Refusal(Reason.NO_PLACE, why))
