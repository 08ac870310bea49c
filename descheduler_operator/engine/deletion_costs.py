"""Turns an order of pods into deletion costs, changing as few of those that they have as it can."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

# Costs are positive, so a replica that we have yet to see goes first. Karpenter adds cost / 2**27 to a pod's weight
# of 1, so they are small too.
HIGHEST = 2**22


def costs_for(present: Sequence[int]) -> list[int]:
    """Takes each pod's cost, the first to go first, with 0 for none. Gives costs that rise strictly."""
    size = len(present)
    costs = [*present, HIGHEST]
    # The first to go needs no cost, since having none is the lowest.
    anchors = [(-1, -1), *((place, present[place]) for place in _keepable(present)), (size, HIGHEST)]
    for (start, low), (end, high) in pairwise(anchors):
        for place in range(start + 1, end):
            costs[place] = low + (high - low) * (place - start) // (end - start)
    return costs[:size]


def _keepable(present: Sequence[int]) -> list[int]:
    """The most places that can keep their costs, with a whole number free for each place between them.

    That is the longest run in which cost less place never falls.
    """
    slacks: list[int] = []  # by length, the least that such a run can end on
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    for place, cost in enumerate(present):
        if 0 <= (slack := cost - place) <= HIGHEST - len(present):
            length = bisect_right(slacks, slack)
            previous[place] = ends[length - 1] if length else None
            slacks[length : length + 1], ends[length : length + 1] = [slack], [place]
    run, last = [], ends[-1] if ends else None
    while last is not None:
        run.append(last)
        last = previous[last]
    return run[::-1]
