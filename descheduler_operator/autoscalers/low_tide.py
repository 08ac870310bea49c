"""The nodes that should stay once workloads have scaled down, and their autoscaler has removed the others.

An autoscaler packs without regard to zones. So each zone of a pool keeps as many nodes as its own pods need: those
that it would take the most evictions to empty. Ranks and moves both draw pods to them, which keeps the choice steady.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from propcache import cached_property

from descheduler_operator.autoscalers.base import tenant_slots
from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.autoscalers.replicas import scaled_in, surplus_replicas
from descheduler_operator.cluster import names
from descheduler_operator.cluster.autoscaler_opt_outs import autoscaler_opt_outs
from descheduler_operator.cluster.nodes import Figures, Indices, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot

_RESOURCES = ("pods", "cpu", "memory")


class LowTide(NamedTuple):
    """By node."""

    stays: Mask
    pods: Figures  # that no scale-down removes; batch work ends, so it does not count
    surplus: Figures  # the pods that scale-downs will remove
    serves_a_peak: Mask  # it does not stay, and most of its pods will go in a scale-down


def low_tide_in(snapshot: Snapshot, now: float) -> LowTide:
    """By the order in which replicas would go now."""
    return snapshot.derived(Tides).as_ranked(now)


class Tides:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._autoscalers = snapshot, autoscalers_in(snapshot)
        nodes, pods = snapshot.nodes, snapshot.pods
        self._holds = np.array([pods.holding(resource) for resource in _RESOURCES])
        self._holds[:, pods.not_live] = 0
        tenants = snapshot.derived(tenant_slots)
        self._room = np.array([nodes.allocatable(resource) for resource in _RESOURCES]) - self._held_by(~tenants)
        self._tenants_now = self._held_by(tenants)[0]
        self._lasting = tenants & (pods.column([template.is_batch for template in pods.by_template]) == 0)
        self.as_ranked = cache(lambda now: self.without(surplus_replicas(snapshot, now), now))
        self.sure_to_stay = cache(self._kept_or_pinned)

    def without(self, surplus: Iterable[Pod], now: float) -> LowTide:
        nodes, sure = self._snapshot.nodes, self.sure_to_stay(now)
        going = np.zeros_like(self._lasting)
        going[[self._snapshot.pods.slot[pod.uid] for pod in surplus]] = True
        held, stays = self._held_by(self._lasting & ~going), sure | ~self._autoscalers.removable
        usable = nodes.ready & ~nodes.cordoned & ~self._autoscalers.being_removed
        pods_a_core = held[0] / np.maximum(nodes.allocatable("cpu"), 1)
        for members in self._zones_of_pools:
            needed, order = held[:, members].sum(axis=1, keepdims=True), members[usable[members]]
            order = order[np.lexsort((-pods_a_core[order], ~sure[order]))]
            room_before = np.cumsum(self._room[:, order], axis=1) - self._room[:, order]
            stays[order] |= (room_before < needed).any(axis=0)
        leaving = self._held_by(going)[0]
        return LowTide(stays, held[0], leaving, ~stays & (2 * leaving > self._tenants_now))

    def _held_by(self, slots: Mask) -> Figures:
        """By resource and node."""
        node_of, size = self._snapshot.pods.node_of, self._snapshot.nodes.size
        return np.array([np.bincount(node_of, row * slots, size + 1)[:-1] for row in self._holds])

    @cached_property
    def _zones_of_pools(self) -> list[Indices]:
        """The nodes of each, the oldest first."""
        nodes, groups = self._snapshot.nodes, list[Indices]()
        zones = nodes.domains(names.ZONE).of_node
        oldest_first = np.argsort([node.created for node in nodes.records], kind="stable")
        for pool in self._autoscalers.pools:
            members = oldest_first[pool.nodes[oldest_first]]
            groups += (members[zones[members] == zone] for zone in np.unique(zones[members]))
        return groups

    def _kept_or_pinned(self, now: float) -> Mask:
        """A pod pins its node if it forbids a drain, and neither ends nor goes in a scale-down."""
        snapshot, scaled = self._snapshot, scaled_in(self._snapshot)
        annotated = snapshot.pods.having(lambda template: bool(template.annotations) and not template.is_batch)
        pinning = (pod for pod in annotated if pod.is_tenant and autoscaler_opt_outs(pod, now))
        pinned = (pod.node for pod in pinning if not scaled.scale_of(snapshot.workloads.of(pod)))
        return self._autoscalers.kept | snapshot.nodes.named(pinned)
