"""The cluster as the scheduler will see it when it places one pod."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures, Indices, NodeTable
from descheduler_operator.cluster.overlay import Layer, Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.selectors import Selector, matches
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.template_hash import names_the_hash, without_hash
from descheduler_operator.cluster.templates import PodTerm, Template

_SETTLED, _ALL_LAYERS = (Layer.STAYING, Layer.ARRIVING), (Layer.STAYING, Layer.ARRIVING, Layer.LEAVING)


class Room(NamedTuple):
    """Some nodes' size and load, by resource."""

    allocatable: Callable[[str], Figures]
    requested: Callable[[str], Figures]


@dataclass
class Moment:
    overlay: Overlay
    pod: Pod  # the pod to be replaced, or an unscheduled one
    template: Template  # of the pod to be placed
    own_room_held: bool = False  # the old pod is still shutting down
    others_held: bool = False  # so are all other terminating pods
    overlaps: bool = False  # the old pod is not even terminating, as in a surge or a live migration
    detaches: bool = False  # the old pod has lost its template hash, as in a surge

    def __post_init__(self) -> None:
        self.snapshot: Snapshot = self.overlay.snapshot
        self.nodes: NodeTable = self.snapshot.nodes
        self.slot = self.snapshot.pods.slot[self.pod.uid]
        self._layers = _ALL_LAYERS if self.others_held else _SETTLED
        self._frees_room = not self.own_room_held and self.overlay.is_staying(self.pod)

    def requested(self, resource: str) -> Figures:
        """The caller must neither change the array nor keep it."""
        requested = self.overlay.load(resource, self._layers)
        if self._frees_room:
            requested = requested.copy()
            requested[self.nodes.index[self.pod.node]] -= self.pod.template.holds.get(resource, 0)
        return requested

    def by_load(self, compute: Callable[..., Figures], *arguments: Hashable) -> Figures:
        """`compute(room, *arguments)` for every node. It must judge each node by its own room alone."""

        def on(nodes: Indices | slice, without: Mapping[str, int] | None = None) -> Figures:
            def requested(name: str) -> Figures:
                load: Figures = self.overlay.load(name, self._layers)[nodes]
                return load - without.get(name, 0) if without else load

            return compute(Room(lambda name: self.nodes.allocatable(name)[nodes], requested), *arguments)

        figures = self.overlay.kept((compute, self.others_held, *arguments), on)
        if self._frees_room:
            own = np.array([self.nodes.index[self.pod.node]])
            figures[own] = on(own, self.pod.template.holds)
        return figures

    def matching(self, selector: Selector) -> Indices:
        """The slots that it selects in the pod's namespace."""
        return self._relabelled(self.snapshot.pods.matching(self.template.namespace, selector), selector)

    def selected_by(self, term: PodTerm) -> Indices:
        pods = self.snapshot.pods
        slots = pods.selected_by(term)
        return (
            self._relabelled(slots, term.selector) if self.detaches and pods.covers(term, self.pod.namespace) else slots
        )

    def _relabelled(self, slots: Indices, selector: Selector) -> Indices:
        if not (self.detaches and names_the_hash(selector)):
            return slots
        others: Indices = slots[slots != self.slot]
        return np.append(others, self.slot) if matches(selector, without_hash(self.pod.template.labels)) else others

    def occupants(self, slots: Indices) -> Indices:
        """The nodes on which these pods hold room, a port, a volume or an affinity term."""
        return self.overlay.nodes_of(slots if self.own_room_held else slots[slots != self.slot], *self._layers)

    def counted(self, slots: Indices) -> Indices:
        """The nodes on which these pods count for topology spread, which skips terminating pods."""
        return self.overlay.settled(slots if self.overlaps else slots[slots != self.slot])

    @cached_property
    def nominees(self) -> list[Pod]:
        """Pods that preemption has promised a node, and that this one must leave room for."""
        priority = self.template.priority or 0
        return [p for p in self.snapshot.nominated if p is not self.pod and (p.template.priority or 0) >= priority]

    def nominated(self, slots: Indices) -> Indices:
        among = (pod for pod in self.nominees if self.snapshot.pods.slot[pod.uid] in slots)
        return np.array([self.nodes.index[pod.nominated_node] for pod in among], np.intp)

    def claimants(self, slots: Indices) -> Indices:
        occupants = self.occupants(slots)
        return np.concatenate([occupants, self.nominated(slots)]) if self.nominees else occupants
