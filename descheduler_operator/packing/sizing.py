"""Turns the cluster and its pods into the figures that packing works on."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial, reduce

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.requests import Amounts
from descheduler_operator.cluster.templates import Template
from descheduler_operator.owners.model import to_be_placed
from descheduler_operator.packing.bookings import Devices, Item, Packing, remembered
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.ranking import Ranked
from descheduler_operator.planning.view import View
from descheduler_operator.scheduler import filters

# A pod for a GPU is taken to need at least this beside it.
_LEAST_COMPANY = {"cpu": 1000, "memory": 2**30}


def harmed_by(planner: Planner, asker: Ranked, pod: Pod) -> Mask:
    """The nodes on which the pod would worsen a concern that the asker must heed."""
    return reduce(np.logical_or, (nodes for _, nodes in planner.harms(pod, asker)), planner.view.nodes.nowhere)


class Sizing:
    def __init__(
        self, view: View, harmed_by: Callable[[Pod], Mask] | None = None, headroom: Figures | None = None
    ) -> None:
        """No room is booked where a pod would do harm, nor in a node's `headroom`: a share of its CPU and memory."""
        self._harmed_by, self.headroom = harmed_by, headroom
        self._view, self._templates = view, view.snapshot.pods.by_template
        self.resources = sorted(view.nodes.offered | {"pods"})
        self._items: dict[Hashable, Item] = {}
        self._groups: dict[Hashable, int] = {}

    def vector(self, amounts: Amounts) -> Figures:
        return np.array([amounts.get(name, 0) for name in self.resources], np.float64)

    def held(self, pod: Pod) -> Figures:
        return self.vector(pod.template.holds)

    def held_on(self, node: int, pods: Iterable[Pod]) -> Figures:
        """What those of the pods that are on the node hold together."""
        name = self._view.nodes.names[node]
        return sum((self.held(pod) for pod in pods if pod.node == name), self.vector({}))

    @cached_property
    def capacity(self) -> Figures:
        return np.array([self._view.nodes.allocatable(name) for name in self.resources])

    def free(self) -> Figures:
        """By resource and node, once every move is over. Below zero where a node is overcommitted."""
        free: Figures = self.capacity - np.array([self._view.requested(name) for name in self.resources])
        if self.headroom is not None:
            rows = np.isin(self.resources, ("cpu", "memory"))
            free[rows] -= self.capacity[rows] * self.headroom
        return free

    def packing(self, destinations: Mask) -> Packing:
        return Packing(np.maximum(self.free(), 0), destinations & ~self._view.nodes.cordoned, self._devices)

    @property
    def _devices(self) -> Devices:
        priced = self._view.spec.costs.per_hour
        devices = [name for name in self.resources if "/" in name and (name in priced or name.endswith("/gpu"))]
        users = [t.asks for device in devices for t in self._templates if device in t.asks]
        company = {
            name: max(least, min((asks.get(name, 0) for asks in users), default=0))
            for name, least in _LEAST_COMPANY.items()
        }
        return Devices(np.isin(self.resources, devices), self.vector(company))

    def items(self, pods: Iterable[Pod]) -> list[Item]:
        return [self.item(pod) for pod in pods]

    def item(self, pod: Pod) -> Item:
        """Of its replacement, or of the pod itself while it is unscheduled."""
        own = pod.template
        # A rule about other pods reads differently for each node that a pod leaves.
        minds_its_node = own.spreads or own.repelled_by or own.attracted_to or self._harmed_by
        where = pod.node if minds_its_node else bool(pod.node)
        key = own, pod.owner, pod.edited, where
        if key not in self._items:
            template = to_be_placed(self._view.snapshot, pod)
            self._items[key] = Item(self.vector(template.asks), self._later(pod), self._group(template))
        return self._items[key]

    def _later(self, pod: Pod) -> Callable[[], Mask]:
        if (harmed_by := self._harmed_by) and pod.node:
            return remembered(lambda: self.suitable(pod) & ~harmed_by(pod))
        return remembered(partial(self.suitable, pod))

    def suitable(self, pod: Pod, but_for: tuple[object, ...] = ()) -> Mask:
        """The nodes that pass every filter but that of room."""
        moment = self._view.moment(pod)
        rules = (masks for masks in filters.FILTERS.values() if masks not in (filters.resources, *but_for))
        if not moment.template.requests.keys() <= set(self.resources):
            return self._view.nodes.nowhere
        return reduce(np.logical_and, (m for masks in rules for m in masks(moment)), self._view.nodes.everywhere)

    def _group(self, template: Template) -> int:
        selects = self._view.snapshot.pods.selects
        apart = (term for term in template.repelled_by if term.topology_key == names.HOSTNAME)
        key = next((term for term in apart if selects(term, template)), template.host_ports)
        return self._groups.setdefault(key, len(self._groups) + 1) if key else 0
