"""The cluster as the scheduler will see it when it places one pod."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Indices, NodeTable
from descheduler_operator.cluster.overlay import Layer, Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import Template


@dataclass
class Moment:
    overlay: Overlay
    pod: Pod  # the pod to be replaced, or an unscheduled one
    template: Template  # of the pod to be placed
    own_room_held: bool = False  # the old pod is still shutting down
    others_held: bool = False  # so are all other terminating pods
    overlaps: bool = False  # the old pod is not even terminating, as in a surge
    _requested: dict[str, Figures] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.snapshot: Snapshot = self.overlay.snapshot
        self.nodes: NodeTable = self.snapshot.nodes
        self.slot = self.snapshot.pods.slot[self.pod.uid]
        self._layers = [Layer.STAYING, Layer.ARRIVING] + [Layer.LEAVING] * self.others_held

    def requested(self, resource: str) -> Figures:
        if resource not in self._requested:
            requested = self.overlay.requested(resource, *self._layers)
            if not self.own_room_held and self.overlay.is_staying(self.pod):
                requested[self.nodes.index[self.pod.node]] -= self.pod.template.holds.get(resource, 0)
            self._requested[resource] = requested
        return self._requested[resource]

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
