"""How upstream's utilization strategies evict: into one shared pool of room."""

from collections.abc import Callable

import numpy as np

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason, Refusal


class Pools:
    def __init__(self, planner: Planner, bands: Bands, destinations: Mask) -> None:
        self._planner, self._load, self._destinations = planner, bands.load, destinations
        self._room = {}
        for name in dict.fromkeys([*bands.resources, "cpu", "memory", "pods"]) if bands.load.sizes_pods else ():
            capacity = bands.load.capacity(name)
            ceiling = np.floor(np.minimum(bands.ceilings.get(name, capacity), capacity))
            self._room[name] = float((ceiling - bands.load.usage(name))[destinations].sum())
        self._at_start = dict(self._room)

    @property
    def used_up(self) -> bool:
        """A pool that was empty from the start stops only the pods that need it."""
        return any(room <= 0 < self._at_start[name] for name, room in self._room.items())

    def drain(self, pods: list[Pod], reason: str, figures: dict[str, float], done: Callable[[], bool]) -> None:
        for pod in sorted(pods, key=eviction_order):
            if done():
                return
            sizes = {name: self._load.size(pod, name) for name in self._room}
            too_large = [name for name, size in sizes.items() if size and size > self._at_start[name]]
            if None in sizes.values():
                self._planner.spare(pod, Refusal(Reason.NO_RELIEF, "it has no usage reading"))
            elif self.used_up or too_large:
                self._planner.spare(pod, Refusal(Reason.NO_GAIN, "the destinations have too little room below target"))
            elif self._planner.propose(Proposal(pod, reason, figures, must_fit=self._destinations)):
                for name, size in sizes.items():
                    self._room[name] -= size or 0
                if not self._load.sizes_pods:
                    return
