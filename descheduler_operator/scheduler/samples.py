"""The nodes that the scheduler scores. On a large cluster that is a sample, which depends on where its scan starts."""

from collections.abc import Callable
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from descheduler_operator.cluster.nodes import Figures, Indices, Mask, NodeTable

# Nobody knows where the scheduler's next scan starts. This many evenly spaced starts stand for all of them.
SCAN_POSITIONS = 40
_FEW_IS_ONE_IN = 8
_MOST_KEPT = 32


def sample_size(nodes: int) -> int:
    """How many feasible nodes the scheduler finds before it stops looking."""
    return nodes if nodes < 100 else max(100, nodes * max(5, 50 - nodes // 125) // 100)


class Samples:
    """One row for each scan position: `size` nodes of `scanned`, from that row's start."""

    def __init__(self, scanned: Indices, starts: Indices, size: int) -> None:
        self._scanned, self._starts, self._size = scanned, starts, size

    @classmethod
    def whole(cls, nodes: Indices) -> Self:
        return cls(nodes, np.zeros(1, np.intp), nodes.size)

    @classmethod
    def scanning(cls, order: Indices, feasible: Mask) -> Self:
        turns, size = np.flatnonzero(feasible[order]), sample_size(order.size)
        ring = order[turns]
        if ring.size <= size:
            return cls.whole(ring)
        starts = np.searchsorted(turns, np.arange(SCAN_POSITIONS) * order.size // SCAN_POSITIONS)
        return cls(np.concatenate([ring, ring[:size]]), starts, size)

    def few(self) -> "Samples":
        return Samples(self._scanned, self._starts[::_FEW_IS_ONE_IN], self._size)

    def rows(self, by_node: Figures | Mask, kind: DTypeLike = np.float32) -> Figures:
        """Scores are small whole numbers, which half the width holds exactly and twice as fast."""
        line = by_node[self._scanned].astype(kind, copy=False)
        windows: Figures = np.ndarray((line.size - self._size + 1, self._size), kind, line, strides=line.strides * 2)
        return windows[self._starts]

    def where(self, chosen: Mask) -> tuple[Indices, Indices]:
        """The scan position and the node of each chosen entry of the rows."""
        positions, offsets = np.divmod(np.flatnonzero(chosen), self._size)
        return positions, self._scanned[self._starts[positions] + offsets]


def samples_of(nodes: NodeTable, feasible: Mask) -> Samples:
    """Most pods fit the same nodes as some pod before them, and share its samples."""
    return nodes.derived(_scanner)(feasible.tobytes())


def _scanner(nodes: NodeTable) -> Callable[[bytes], Samples]:
    return lru_cache(_MOST_KEPT)(lambda feasible: Samples.scanning(nodes.scan_order, np.frombuffer(feasible, np.bool_)))
