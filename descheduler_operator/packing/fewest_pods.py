"""The fewest pods whose leaving frees a given amount."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from descheduler_operator.cluster.nodes import Figures, Indices
from descheduler_operator.cluster.records import Pod
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.view import View

_MOST_COMBINED, _MOST_COMBINATIONS = 16, 2000


class LowerBound:
    """Tells cheaply which nodes are worth a closer look."""

    def __init__(self, view: View, sizing: Sizing) -> None:
        self._view, self._sizing = view, sizing
        self._largest_first = cache(self._sum_by_node)

    def at_least(self, lacking: Figures) -> Figures:
        """For all nodes at once, how many pods must go even if any may. Infinite where all of them are too few."""
        least = np.zeros(lacking.shape[1])
        for row in np.flatnonzero(lacking.any(axis=1)).tolist():
            sums, starts = self._largest_first(self._sizing.resources[row])
            ends = np.searchsorted(sums, sums[starts[:-1]] + lacking[row])
            least = np.maximum(least, np.where(ends <= starts[1:], ends - starts[:-1], np.inf))
        return least

    def _sum_by_node(self, resource: str) -> tuple[Figures, Indices]:
        """The running sum of what pods hold, node after node and largest first, and where each node starts in it."""
        pods = self._view.snapshot.pods
        held = pods.holding(resource)
        order = np.lexsort((-held, pods.node_of))
        starts = np.searchsorted(pods.node_of[order], np.arange(self._view.nodes.size + 1))
        return np.concatenate([[0], np.cumsum(held[order])]), starts


def fewest(pods: Sequence[Pod], size: Callable[[Pod], ArrayLike], lacking: Figures) -> list[Pod] | None:
    """The fewest whose sizes add up to what is lacking, resource by resource. None when all of them are too few.

    Of equally few, those of the lowest priority and then the smallest. They come largest first.
    """
    short = lacking > 0
    sizes = np.array([size(pod) for pod in pods], np.float64).reshape(len(pods), lacking.size)
    shares = sizes[:, short] / lacking[short]
    if not _suffice(shares):
        return None
    chosen = _greedy(shares)
    while smaller := next(_sets_of(len(chosen) - 1, shares), None):
        chosen = smaller
    totals = shares.sum(axis=1)
    orders = [eviction_order(pod) for pod in pods]
    chosen = _exchanged(chosen, shares, lambda n: (*orders[n][:-1], totals[n], orders[n][-1]))
    return [pods[n] for n in sorted(chosen, key=lambda n: (-totals[n], orders[n]))]


def _suffice(shares: Figures) -> bool:
    return bool((shares.sum(axis=0) >= 1 - 1e-12).all())


def _greedy(shares: Figures) -> list[int]:
    chosen: list[int] = []
    while not _suffice(shares[chosen]):
        use = np.minimum(shares, np.maximum(1 - shares[chosen].sum(axis=0), 0)).sum(axis=1)
        use[chosen] = -1
        chosen.append(int(use.argmax()))
    return chosen


def _sets_of(size: int, shares: Figures) -> Iterator[list[int]]:
    """Where one resource is lacking the greedy choice is the fewest. With several it may not be."""
    useful = np.argsort(-np.minimum(shares, 1).sum(axis=1), kind="stable")[:_MOST_COMBINED].tolist()
    if size and _suffice(-np.sort(-shares, axis=0)[:size]) and 0 < math.comb(len(useful), size) <= _MOST_COMBINATIONS:
        sets = np.array(list(combinations(useful, size)))
        yield from sets[(shares[sets].sum(axis=1) >= 1 - 1e-12).all(axis=1)].tolist()


def _exchanged(chosen: list[int], shares: Figures, rank: Callable[[int], tuple[object, ...]]) -> list[int]:
    """Each chosen pod gives way to the lowest in rank that would do as well."""
    ranked = np.array(sorted(range(len(shares)), key=rank))
    for leaving in [n for n in ranked[::-1].tolist() if n in chosen]:
        chosen = [n for n in chosen if n != leaving]
        will_do = (shares + shares[chosen].sum(axis=0) >= 1 - 1e-12).all(axis=1)
        will_do[chosen], will_do[leaving] = False, True
        chosen.append(int(ranked[will_do[ranked].argmax()]))
    return chosen
