"""The snapshot as a plan would leave it.

A replacement has the labels of the pod that it replaces, so it needs no record of its own: each slot says where
its pod is staying or leaving, and where its replacement is arriving, and at what size. Selectors' matches then never
change.
"""

from collections.abc import Callable, Hashable
from enum import IntEnum
from functools import partial

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Indices
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.requests import Amounts
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import Template

EVERY_NODE = slice(None)
_MOST_KEPT = 128


class Layer(IntEnum):
    STAYING = 0
    LEAVING = 1  # terminating, or evicted by the plan
    ARRIVING = 2


class Overlay:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.nowhere = snapshot.nodes.size
        pods = snapshot.pods
        self._node = np.full((len(Layer), len(pods.records)), self.nowhere, np.intp)
        self._node[Layer.STAYING] = pods.node_of
        for slot in pods.not_live:
            self._node[Layer.STAYING, slot] = self.nowhere
            if not pods.records[slot].finished:
                self._node[Layer.LEAVING, slot] = pods.node_of[slot]
        self._kept: dict[Hashable, tuple[Figures, int]] = {}
        self._totals: dict[str, Figures] = {}  # by resource, then layer and node
        self._sums: dict[tuple[str, tuple[Layer, ...]], Figures] = {}
        self._rows: dict[tuple[str, Layer], list[Figures]] = {}  # those of both that a change in a layer must reach
        self._arriving: dict[int, Amounts] = {}  # by slot, what each booked replacement asks
        self._journal: list[Callable[[], object]] = []
        self.touched: list[int] = []  # the node of every change so far, rollbacks included

    def requested(self, resource: str, *layers: Layer) -> Figures:
        """By node. The caller may change the array."""
        return self.load(resource, layers).copy()

    def load(self, resource: str, layers: tuple[Layer, ...]) -> Figures:
        """The same without a copy. The array changes with the overlay, and the caller must not change it."""
        if (resource, layers) not in self._sums:
            row = self._sums[resource, layers] = self._by_layer(resource)[list(layers)].sum(axis=0)
            for layer in layers:
                self._rows[resource, layer].append(row)
        return self._sums[resource, layers][:-1]

    def _by_layer(self, resource: str) -> Figures:
        if resource not in self._totals:
            held = self.snapshot.pods.holding(resource)
            asked = np.zeros_like(held)
            asked[list(self._arriving)] = [asks.get(resource, 0) for asks in self._arriving.values()]
            sums = [
                np.bincount(nodes, size, self.nowhere + 1)
                for nodes, size in zip(self._node, (held, held, asked), strict=True)
            ]
            self._totals[resource] = np.array(sums, np.float64)
            self._rows |= {(resource, layer): [self._totals[resource][layer]] for layer in Layer}
        return self._totals[resource]

    def kept(self, key: Hashable, compute: Callable[[Indices | slice], Figures]) -> Figures:
        """A figure for each node that depends on that node's load alone, worked out again only where that changed.

        Without this, a cycle's time would grow with its moves times the nodes. The caller may change the array.
        """
        figures, seen = self._kept.pop(key, (None, 0))
        if figures is None or len(self.touched) - seen > self.nowhere // 4:
            figures = compute(EVERY_NODE)
        elif (stale := np.array(self.touched[seen:], np.intp)).size:
            figures[stale] = compute(stale)
        self._kept[key] = figures, len(self.touched)
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return figures.copy()

    def nodes_of(self, slots: Indices, *layers: Layer) -> Indices:
        """One entry for each pod of these slots that is on a node in one of the layers."""
        nodes: Indices = np.concatenate([self._node[layer][slots] for layer in layers])
        placed: Indices = nodes[nodes != self.nowhere]
        return placed

    def settled(self, slots: Indices) -> Indices:
        """Where these pods will be once every planned move is over."""
        return self.nodes_of(slots, Layer.STAYING, Layer.ARRIVING)

    def layer(self, layer: Layer) -> Indices:
        nodes: Indices = self._node[layer]
        return nodes

    def is_staying(self, pod: Pod) -> bool:
        return bool(self._node[Layer.STAYING, self.snapshot.pods.slot[pod.uid]] != self.nowhere)

    def evict(self, pod: Pod) -> None:
        slot = self.snapshot.pods.slot[pod.uid]
        if self.is_staying(pod):
            self._change(Layer.LEAVING, slot, int(self._node[Layer.STAYING, slot]))
            self._change(Layer.STAYING, slot, self.nowhere)

    def remove(self, pod: Pod) -> None:
        """A pod that was leaving has gone, and its room is free."""
        self._change(Layer.LEAVING, self.snapshot.pods.slot[pod.uid], self.nowhere)

    def land(self, pod: Pod, node: int, template: Template | None = None) -> None:
        """Book room for the pod's replacement, made from `template`, or for the pod itself while it is unscheduled."""
        slot = self.snapshot.pods.slot[pod.uid]
        self.on_rollback(partial(self._book, slot, int(self._node[Layer.ARRIVING, slot]), self._arriving.get(slot, {})))
        self._book(slot, node, (template or pod.template).asks)

    def _book(self, slot: int, node: int, asks: Amounts) -> None:
        self._put(Layer.ARRIVING, slot, self.nowhere)
        self._arriving[slot] = asks
        self._put(Layer.ARRIVING, slot, node)

    def _change(self, layer: Layer, slot: int, node: int) -> None:
        self.on_rollback(partial(self._put, layer, slot, int(self._node[layer, slot])))
        self._put(layer, slot, node)

    def _put(self, layer: Layer, slot: int, node: int) -> None:
        holds = self.snapshot.pods.records[slot].template.holds
        size = self._arriving.get(slot, {}) if layer is Layer.ARRIVING else holds
        before = int(self._node[layer, slot])
        for resource, amount in size.items():
            for row in self._rows.get((resource, layer), ()):
                row[before] -= amount
                row[node] += amount
        self.touched += {before, node} - {self.nowhere}
        self._node[layer, slot] = node

    def mark(self) -> int:
        return len(self._journal)

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Let other bookings of a plan be undone together with the room."""
        self._journal.append(undo)

    def rollback(self, mark: int) -> None:
        while len(self._journal) > mark:
            self._journal.pop()()
