"""Which nodes to empty: a knapsack of the cluster's spare room, checked by packing the pods and then improved."""

import random
from collections.abc import Mapping, Sequence

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Indices
from descheduler_operator.packing.bookings import Packing, holds

# The search's bounds, in the units of `Packing.effort`: in all, and since its last gain for each node.
_MOST_EFFORT, _PATIENCE = 12_000, 25
# With more pods to move than this, totals decide, and each node's pods are booked only when its turn comes.
_MOST_PACKED, _USABLE_UNPACKED = 3000, 0.97
_MOST_MISSES, _MOST_PODS_MISSED = 3, 300  # nodes tried in vain for each change, and their pods at the start


def choose(packing: Packing, pods: Mapping[int, Sequence[int]], values: Mapping[int, float]) -> list[int]:
    """The nodes of the most value whose pods fit on the rest. `pods` are each one's items. They are left booked."""
    return _Search(packing, pods, values).run() if pods else []


class _Search:
    """Nodes are known here by their position among the candidates."""

    def __init__(self, packing: Packing, pods: Mapping[int, Sequence[int]], values: Mapping[int, float]) -> None:
        self._packing, self._nodes, self._pods = packing, np.array(list(pods)), list(pods.values())
        self._values = np.array([values[node] for node in pods])
        self._demand = np.array([packing.demand(items) for items in self._pods]).T
        self._takes_pods = packing.is_open[self._nodes]
        # Emptying a node uses up the room that its pods need, and the room that it had to offer.
        self._uses: Figures = self._demand + packing.room[:, self._nodes] * self._takes_pods
        self._is_chosen = np.zeros(len(pods), np.bool_)
        self._owner = {item: position for position, items in enumerate(self._pods) for item in items}
        self._merit = self._merits()

    def run(self) -> list[int]:
        first = self._by_totals(self._packing.spare)
        if sum(len(self._pods[position]) for position in first) > _MOST_PACKED:
            self._is_chosen[self._by_totals(self._packing.spare * _USABLE_UNPACKED)] = True
        else:
            self._pack(first)
            self._fill(self._merit, most_misses=1 + _MOST_PODS_MISSED * len(self._pods) // len(self._owner))
            self._improve()
        chosen: list[int] = self._nodes[self._is_chosen].tolist()
        return chosen

    def _merits(self) -> Figures:
        """Each node's value for the room that it uses. A resource's room weighs more while it is the one to run out."""
        shares = self._uses / np.maximum(self._packing.spare, 1)[:, None]
        weights = np.full(len(shares), 1 / len(shares))
        for step in range(60):
            used = weights @ shares + 1e-12
            order = np.argsort(-self._values / used, kind="stable")
            taken = order[: np.searchsorted(np.cumsum(used[order]), 1) + 1]
            weights *= np.exp(np.clip(shares[:, taken].sum(axis=1) - 1, -1, 1) * 4 / (1 + step / 10))
            weights /= weights.sum()
        merits: Figures = self._values / (weights @ shares + 1e-12)
        return merits

    def _by_totals(self, spare: Figures) -> list[int]:
        taken = []
        for position in np.argsort(-self._merit, kind="stable").tolist():
            if (self._uses[:, position] <= spare).all():
                spare = spare - self._uses[:, position]
                taken.append(position)
        return taken

    def _pack(self, positions: list[int]) -> None:
        """Room comes in pieces, so the totals promise too much. Give nodes back until every pod has a place."""
        packing = self._packing
        self._is_chosen[positions] = True
        packing.is_open[self._nodes[positions]] = False
        packing.expect(self._demand[:, positions].sum(axis=1) if positions else self._demand.sum(axis=1))
        homeless = packing.settle(item for position in positions for item in self._pods[position])
        while homeless:
            item = homeless[0]
            size, allowed, _ = packing.items[item]
            helps = holds(packing.room[:, self._nodes], size) & allowed()[self._nodes]
            helps &= self._takes_pods
            helps[self._owner[item]] = True
            self._give_back(int(np.argmin(np.where(helps & self._is_chosen, self._merit, np.inf))))
            homeless = packing.settle_again([other for other in homeless if self._is_chosen[self._owner[other]]])

    def _give_back(self, position: int) -> None:
        self._is_chosen[position] = False
        self._packing.release(self._pods[position])
        self._packing.is_open[self._nodes[position]] = self._takes_pods[position]

    def _fill(self, preference: Figures, most_misses: int) -> None:
        packing, untried = self._packing, ~self._is_chosen
        while most_misses and (possible := untried & (self._uses <= packing.spare[:, None]).all(axis=0)).any():
            position = int(np.argmax(np.where(possible, preference, -np.inf)))
            untried[position] = False
            self._is_chosen[position] = packing.try_to_close(int(self._nodes[position]), self._pods[position])
            most_misses -= not self._is_chosen[position]

    def _improve(self) -> None:
        """Give a few doubtful nodes back, take others instead, and keep the change unless it is for the worse."""
        packing, rng, last_gain = self._packing, random.Random(0), self._packing.effort
        while packing.effort < min(_MOST_EFFORT, last_gain + _PATIENCE * max(len(self._pods), 60)):
            if self._is_chosen.all() or not self._is_chosen.any():
                return
            undo, before = packing.checkpoint(), self._is_chosen.copy()
            preference = self._merit * np.array([rng.uniform(0.7, 1.3) for _ in self._pods])
            doubtful = self._doubtful(rng, preference)
            for position in doubtful.tolist():
                self._give_back(position)
            preference[doubtful] = 0
            self._fill(preference, _MOST_MISSES)
            gain = self._values @ self._is_chosen - self._values @ before
            if gain < 0:
                undo()
                self._is_chosen = before
            last_gain = packing.effort if gain > 1e-9 else last_gain
            packing.effort += 3

    def _doubtful(self, rng: random.Random, preference: Figures) -> Indices:
        chosen = np.flatnonzero(self._is_chosen)
        worst = chosen[np.argsort(preference[chosen], kind="stable")][: rng.choice([8, 30])].tolist()
        return np.array(rng.sample(worst, min(len(worst), rng.choice([1, 1, 2, 3]))))
