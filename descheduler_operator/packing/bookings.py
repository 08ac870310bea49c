"""A place for every pod that is still to move, so that work which takes many cycles is known to fit.

This is arithmetic on requests. Whether the scheduler would really use a place is for the forecast to say.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from descheduler_operator.cluster.nodes import Figures, Indices, Mask

NOWHERE = -1
# For a pod that fits no gap: how many booked pods are tried for a swap, and how often lighter ones are pushed out.
_MOST_SWAPS, _MOST_PUSHES = 48, 6
_MOST_TRIED_AGAIN = 8


def remembered(compute: Callable[[], Mask]) -> Callable[[], Mask]:
    """Worked out when it is first wanted, and kept as bits: every pod may have a mask of its own."""

    @cache
    def packed() -> tuple[NDArray[np.uint8], int]:
        return np.packbits(mask := compute()), mask.size

    def unpacked() -> Mask:
        bits, size = packed()
        return np.unpackbits(bits, count=size).view(np.bool_)

    return unpacked


class Item(NamedTuple):
    """A pod, as far as packing goes."""

    size: Figures  # by resource
    allowed: Callable[[], Mask]  # the nodes that suit it, room aside
    group: int = 0  # no two of one group share a node; 0 is no group

    def kept_off(self, nodes: Mask) -> "Item":
        return self._replace(allowed=remembered(lambda: self.allowed() & ~nodes))


class Devices(NamedTuple):
    """A free device is of use only while its node has the other resources that a pod for it needs."""

    rows: Mask  # by resource
    company: Figures  # by resource, the least that such a pod asks


def holds(room: Figures, size: Figures) -> Mask:
    """Whether each column of `room` is enough."""
    enough: Mask = np.logical_and.reduce(room >= size[:, None])
    return enough


class Packing:
    def __init__(self, room: Figures, is_open: Mask, devices: Devices) -> None:
        self.room = room  # by resource and node, less what is booked
        self.is_open = is_open.copy()  # the nodes that take pods
        self.items: list[Item] = []
        self.place: Indices = np.zeros(0, np.intp)
        self.effort = 0  # grows with the work done, so that a search can be bounded without a clock
        self._company, self._device_rows = devices.company, np.flatnonzero(devices.rows).tolist()
        self._sizes = np.zeros((len(room), 0))
        self._groups: Indices = np.zeros(0, np.intp)
        self._scale = np.ones(len(room))

    def add(self, items: Sequence[Item]) -> list[int]:
        first = len(self.items)
        self.items += items
        sizes = np.array([item.size for item in items]).reshape(len(items), len(self.room))
        self._sizes = np.concatenate([self._sizes, sizes.T], axis=1)
        self._groups = np.concatenate([self._groups, np.array([item.group for item in items], np.intp)])
        self.place = np.concatenate([self.place, np.full(len(items), NOWHERE)])
        return list(range(first, len(self.items)))

    def demand(self, items: Sequence[int]) -> Figures:
        demand: Figures = self._sizes[:, items].sum(axis=1)
        return demand

    @property
    def spare(self) -> Figures:
        """By resource, over all open nodes."""
        spare: Figures = self.room @ self.is_open
        return spare

    def expect(self, demand: Figures) -> None:
        """From now on a resource counts by how scarce this demand makes it."""
        self._scale = demand / np.maximum(self.spare, np.maximum(demand, 1)) ** 2

    def checkpoint(self) -> Callable[[], None]:
        """A function that undoes whatever is booked, opened or closed from now on."""
        room, is_open, place = self.room.copy(), self.is_open.copy(), self.place.copy()

        def undo() -> None:
            self.room[:], self.is_open[:], self.place[: place.size] = room, is_open, place
            self.place[place.size :] = NOWHERE

        return undo

    # Booking

    def book(self, item: int, node: int) -> None:
        self.place[item] = node
        self.room[:, node] -= self.items[item].size

    def release(self, items: Iterable[int]) -> None:
        for item in items:
            if (node := self.place[item]) != NOWHERE:
                self.room[:, node] += self.items[item].size
                self.place[item] = NOWHERE

    def close(self, node: int) -> list[int]:
        """It takes no pods. Gives those that have lost their place."""
        self.is_open[node] = False
        displaced: list[int] = np.flatnonzero(self.place == node).tolist()
        self.release(displaced)
        return displaced

    def try_to_close(self, node: int, own: Sequence[int]) -> bool:
        """Close the node and find places for its own pods, or change nothing."""
        undo = self.checkpoint()
        homeless = self.settle([*own, *self.close(node)], all_or_none=True)
        if homeless:
            undo()
        return not homeless

    def land(self, item: int, node: int) -> list[int]:
        """The pod is moving to the node, booked or not. Gives those that it takes the room from."""
        self.release([item])
        self.room[:, node] -= self.items[item].size
        return self.shed(node)

    def shed(self, node: int) -> list[int]:
        """Release bookings until the node is no longer overbooked."""
        shed = []
        while (short := self.room[:, node] < 0).any():
            booked = np.flatnonzero((self.place == node) & self._sizes[short].any(axis=0))
            if not booked.size:
                self.room[short, node] = 0
                break
            shed.append(self._best_to_push(booked, -self.room[:, node]))
            self.release(shed[-1:])
        return shed

    def settle(self, items: Iterable[int], *, all_or_none: bool = False) -> list[int]:
        """Book them, heaviest first, shifting other bookings where that helps. Gives the pods left without a place."""
        queue = sorted((-self._weight(item), item) for item in items)
        homeless, pushes = [], _MOST_PUSHES
        while queue:
            item = heapq.heappop(queue)[1]
            if self._book_the_best_gap(item) or self._swap_in(item):
                continue
            if pushes and (pushed := self._push_in(item)):
                pushes -= 1
                for other in pushed:
                    heapq.heappush(queue, (-self._weight(other), other))
                continue
            homeless.append(item)
            if all_or_none:
                break
        return homeless

    def settle_again(self, homeless: list[int]) -> list[int]:
        """After one more node has opened. That takes only a few of them, so the others are not tried yet."""
        return self.settle(homeless[:_MOST_TRIED_AGAIN]) + homeless[_MOST_TRIED_AGAIN:]

    # Where a pod may go

    def suitable(self, item: int) -> Mask:
        _, allowed, group = self.items[item]
        suitable = self.is_open & allowed()
        if group:
            mates = (self._groups == group) & (self.place != NOWHERE)
            mates[item] = False
            suitable[self.place[mates]] = False
        return suitable

    def strands_a_device(self, item: int, room: Figures) -> Mask:
        """Whether landing in each column of `room` would leave a free device too little beside it."""
        size, strands = self.items[item].size, np.zeros(room.shape[1], np.bool_)
        for row in self._device_rows:
            strands |= room[row] > size[row]
        if np.count_nonzero(strands):
            strands &= ~holds(room, size + self._company) & holds(room, self._company)
        return strands

    def needs_a_device(self, item: int) -> bool:
        return any(self.items[item].size[row] for row in self._device_rows)

    def harmless(self, item: int) -> Mask:
        """The nodes on which the pod can land and leave every other pod a place, if need be by trading with one."""
        size, home = self.items[item].size[:, None], int(self.place[item])
        harmless = holds(self.room, self.items[item].size) & ~self.strands_a_device(item, self.room)
        others, room = self._room_without_each()
        trades = (room >= size).all(axis=0) & (self._sizes[:, others] <= self.room[:, [home]] + size).all(axis=0)
        others = others[trades & ~self.strands_a_device(item, room)]
        nodes, first = np.unique(self.place[others], return_index=True)
        for node, other in zip(nodes.tolist(), others[first].tolist(), strict=True):
            harmless[node] = harmless[node] or self.items[other].allowed()[home]
        harmless &= self.suitable(item)
        harmless[home] = True
        return harmless

    def _takes(self, item: int, room: Figures, among: Mask) -> Mask:
        """Which of these columns of `room` can take the pod. Only one with a free device could strand it."""
        takes = among & holds(room, self.items[item].size)
        if not self.needs_a_device(item) and any(np.count_nonzero(room[row] * takes) for row in self._device_rows):
            takes &= ~self.strands_a_device(item, room)
        return takes

    def _weight(self, item: int) -> float:
        return float(self._scale @ self.items[item].size)

    def _room_without_each(self) -> tuple[Indices, Figures]:
        """The booked pods, and the room that each one's node would have without it."""
        booked = np.flatnonzero(self.place != NOWHERE)
        return booked, self.room.take(self.place[booked], axis=1) + self._sizes.take(booked, axis=1)

    def _book_the_best_gap(self, item: int) -> bool:
        """The gap that is most like the pod in shape, so that no resource is left behind another. Then the least."""
        self.effort += 1
        nodes = np.flatnonzero(self._takes(item, self.room, self.suitable(item)))
        if not nodes.size:
            return False
        gaps, size = self.room.take(nodes, axis=1) * self._scale[:, None], self.items[item].size * self._scale
        lengths = np.sqrt((gaps * gaps).sum(axis=0)) + 1e-30
        likeness = size @ gaps / lengths * (1 + 0.02 * np.sqrt(size @ size) / lengths)
        self.book(item, int(nodes[likeness.argmax()]))
        return True

    def _swap_in(self, item: int) -> bool:
        """Take the place of a pod that has a gap to go to."""
        self.effort += 3
        others, room = self._room_without_each()
        gaps, sizes = self.room.compress(self.is_open, axis=1), self._sizes  # indexing would be far slower, by column
        others = others[self._takes(item, room, self.suitable(item)[self.place[others]])]
        others = others[(sizes.take(others, axis=1) <= gaps.max(axis=1, initial=0)[:, None]).all(axis=0)]
        others = others[np.argsort(self._scale @ sizes.take(others, axis=1), kind="stable")[:_MOST_SWAPS]]
        has_a_gap = np.logical_and.reduce(sizes.take(others, axis=1)[:, :, None] <= gaps[:, None, :]).any(axis=1)
        for other in others[has_a_gap][:4].tolist():
            node = int(self.place[other])
            self.release([other])
            self.book(item, node)
            if self._book_the_best_gap(other):
                return True
            self.release([item])
            self.book(other, node)
        return False

    def _push_in(self, item: int) -> list[int]:
        """Take the place of lighter pods, which are easier to place. Gives those."""
        self.effort += 3
        lighter = np.flatnonzero((self.place != NOWHERE) & (self._scale @ self._sizes < self._weight(item) * 0.999))
        theirs = np.array([np.bincount(self.place[lighter], row, self.is_open.size) for row in self._sizes[:, lighter]])
        possible = self._takes(item, self.room + theirs, self.suitable(item) & theirs.any(axis=0))
        size = self.items[item].size
        lacking = self._scale @ np.maximum(size[:, None] - self.room, 0)
        possible &= lacking > 0
        if not possible.any():
            return []
        node = int(np.argmin(np.where(possible, lacking, np.inf)))
        pushed = []
        while not self._takes(item, self.room[:, [node]], possible[[node]])[0]:
            pushed.append(self._best_to_push(lighter[self.place[lighter] == node], size - self.room[:, node]))
            self.release(pushed[-1:])
        self.book(item, node)
        return pushed

    def _best_to_push(self, booked: Indices, lacking: Figures) -> int:
        """The lightest of those that make up most of what is lacking."""
        sizes, short = self._sizes[:, booked], lacking > 0
        covered = np.minimum(sizes[short] / lacking[short, None], 1).sum(axis=0)
        return int(booked[np.lexsort((self._scale @ sizes, -covered))[0]])
