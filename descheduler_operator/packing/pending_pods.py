"""What a waiting pod needs of a node: room, and the absence of the pods that keep it out."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Domains, Figures, Indices, Mask, NodeTable
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import NODE_NAME
from descheduler_operator.packing.bookings import remembered
from descheduler_operator.packing.sizing import Sizing
from descheduler_operator.planning.view import View
from descheduler_operator.scheduler import filters


def priority_of(pod: Pod) -> int:
    return pod.template.priority or 0


class Need:
    """A rival is a pod that keeps it out, by anti-affinity or by holding a host port."""

    def __init__(self, view: View, sizing: Sizing, pod: Pod) -> None:
        self._view, self._moment = view, view.moment(pod)
        self._suitable = remembered(partial(sizing.suitable, pod, (filters.host_ports, filters.pod_anti_affinity)))
        self.size = sizing.item(pod).size
        self.priority = priority_of(pod)

    @property
    def suitable(self) -> Mask:
        """The nodes that it could run on, were they empty and its rivals gone."""
        return self._suitable()

    def lacking(self, free: Figures) -> Figures:
        """By resource, for each column of `free`."""
        lacking: Figures = np.maximum(self.size[:, None] - free, 0) * (self.size[:, None] > 0)
        return lacking

    def lacking_on(self, node: int, free: Figures) -> Figures:
        return self.lacking(free[:, [node]])[:, 0]

    def outranks(self, pod: Pod) -> bool:
        """Whether the pod may be moved for its sake, as one of an equal priority may."""
        return priority_of(pod) <= self.priority

    @cached_property
    def _rivalries(self) -> list[tuple[Domains, Indices]]:
        """Pods that keep it out of their domain, each lot with the domains."""
        moment, domains = self._moment, self._view.nodes.domains
        rivals = (*filters.repelling(moment), *((NODE_NAME, slots) for slots in filters.port_holders(moment)))
        return [(domains(key), slots[slots != moment.slot]) for key, slots in rivals]

    @cached_property
    def has_rivals(self) -> bool:
        return any(slots.size for _, slots in self._rivalries)

    def least_rivals(self) -> Figures:
        """By node. A pod may be a rival twice over, so there may be more."""
        counts = (domains.totals(self._view.settled(slots)) for domains, slots in self._rivalries)
        least: Figures = np.max([np.zeros(self._view.nodes.size), *counts], axis=0)
        return least

    def rivals(self, node: int) -> dict[Pod, Mask] | None:
        """Each with the nodes on which it would still be in the way. None while one is still on its way there."""
        view, rivals = self._view, dict[Pod, Mask]()
        pods = view.snapshot.pods
        for domains, slots in self._rivalries:
            domain = domains.labelled & (domains.of_node == domains.of_node[node])
            inside = pods.at(slots[np.append(domain, False)[pods.node_of[slots]]].tolist())
            staying = [pod for pod in inside if pod.live and not view.is_evicted(pod)]
            if np.count_nonzero(domain[self._moment.claimants(slots)]) > len(staying):
                return None
            rivals |= {pod: rivals.get(pod, domain) | domain for pod in staying}
        return rivals


class Needs:
    """Replicas share one."""

    def __init__(self, view: View, sizing: Sizing) -> None:
        self._view, self.sizing = view, sizing
        self._known: dict[Hashable, Need] = {}

    def of(self, pod: Pod) -> Need:
        if (like := (pod.template, pod.owner, pod.edited)) not in self._known:
            self._known[like] = Need(self._view, self.sizing, pod)
        return self._known[like]


def taken_by(new_nodes: NodeTable, waiting: list[Pod]) -> Iterator[Pod]:
    """The pods that nodes which are on their way have room for. Whether a volume could follow is not known."""
    taken: dict[str, Figures] = defaultdict(lambda: np.zeros(new_nodes.size))
    for pod in waiting if new_nodes.size else ():
        template = pod.template
        fits = new_nodes.obeying(template.node_rule) & new_nodes.tolerated(template.tolerations)
        for resource, amount in template.requests.items():
            fits &= taken[resource] + amount <= new_nodes.allocatable(resource)
        if fits.any() and not template.claims:
            for resource, amount in template.requests.items():
                taken[resource][fits.argmax()] += amount
            yield pod


def is_tied_to(view: View, pod: Pod, node: int) -> bool:
    """Whether its own rule or a volume's names the node, so that no new node could take it."""
    record, snapshot = view.nodes.records[node], view.snapshot
    its_names = {record.name, record.labels.get(names.HOSTNAME)}
    rule = pod.template.node_rule
    values = [each.values for term in (rule.selector, *(rule.terms or ())) for each in term if each.operator == "In"]
    for name in pod.template.claims:
        claim = snapshot.storage.claim(pod.template, name)
        volume = snapshot.of_kind("PersistentVolume").get(claim.volume_name) if claim else None
        required = volume and volume.spec.node_affinity.required
        for term in (required.node_selector_terms or ()) if required else ():
            values += (frozenset(each.values or ()) for each in term.match_expressions if each.operator == "In")
    return any(not its_names.isdisjoint(each) for each in values)
