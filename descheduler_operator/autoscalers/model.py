"""Who manages each node, whether it would go once empty, whether it is about to, and which nodes are on their way."""

from collections.abc import Iterator

import numpy as np
from propcache import cached_property

from descheduler_operator.autoscalers import cluster_autoscaler, karpenter
from descheduler_operator.autoscalers.base import Pool
from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.nodes import Mask, NodeTable
from descheduler_operator.cluster.snapshot import Snapshot

_CONTROL_PLANE = (
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/etcd",
)
_VIRTUAL = ("type=virtual-kubelet", "eks.amazonaws.com/compute-type=fargate")
_VIRTUAL_TAINT = "virtual-kubelet.io/provider"
# Both autoscalers give up on a node that has not come by then.
_PROVISIONING_SECONDS = 15 * 60


def autoscalers_in(snapshot: Snapshot) -> "Autoscalers":
    return snapshot.derived(Autoscalers)


class Autoscalers:
    """Masks are shared, so a caller must not change one."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._nodes = nodes = snapshot.nodes
        self._control_plane = self._labelled(_CONTROL_PLANE)
        self._virtual = self._labelled(_VIRTUAL) | (nodes.count_taints(lambda taint: taint.key == _VIRTUAL_TAINT) > 0)
        self.control_plane_or_virtual: Mask = self._control_plane | self._virtual
        unclaimed = ~self.control_plane_or_virtual & ~nodes.domains(karpenter.POOL_LABEL).labelled
        self.seen = [each for each in (karpenter.find(snapshot), cluster_autoscaler.find(snapshot, unclaimed)) if each]
        self.pools: list[Pool] = [pool for autoscaler in self.seen for pool in autoscaler.pools]
        self.managed: Mask = np.logical_or.reduce([nodes.nowhere, *(pool.nodes for pool in self.pools)])

    def _labelled(self, any_of: tuple[str, ...]) -> Mask:
        labelled: Mask = np.logical_or.reduce([self._nodes.selected(selectors.parse(label)) for label in any_of])
        return labelled

    def pool_of(self, node: int) -> Pool | None:
        return next((pool for pool in self.pools if pool.nodes[node]), None)

    # Would it go once empty?

    @cached_property
    def _keeps(self) -> list[tuple[str, Mask]]:
        return [(why, nodes) for why, nodes in self._reasons_to_keep() if nodes.any()]

    def _reasons_to_keep(self) -> Iterator[tuple[str, Mask]]:
        yield "it is a control-plane node", self._control_plane
        yield "it is a virtual node", self._virtual
        for key in (names.DO_NOT_DISRUPT, names.SCALE_DOWN_DISABLED):
            yield key, np.array([node.annotations.get(key) == "true" for node in self._nodes.records], np.bool_)
        if self.seen:
            yield f"{' or '.join(each.name for each in self.seen)} does not manage it", ~self.managed
        for autoscaler in self.seen:
            yield from autoscaler.keeps.items()
        for pool in self.pools:
            if pool.minimum and np.count_nonzero(pool.nodes & ~self.being_removed) <= pool.minimum:
                yield f"{pool.name} is at its minimum", pool.nodes

    @cached_property
    def kept(self) -> Mask:
        """The nodes that are known to stay, even when empty. Where no autoscaler is seen, that is known of few."""
        kept: Mask = np.logical_or.reduce([self._nodes.nowhere, *(nodes for _, nodes in self._keeps)])
        return kept

    def why_kept(self, node: int) -> str:
        return next((why for why, nodes in self._keeps if nodes[node]), "")

    @cached_property
    def removable(self) -> Mask:
        """The nodes that an autoscaler would remove once empty. So something packs them, and full is as intended."""
        return self.managed & ~self.kept

    @cached_property
    def drained_anyway(self) -> Mask:
        """The nodes that an autoscaler would empty by itself, if their pods fit elsewhere."""
        drained: Mask = np.logical_or.reduce([self._nodes.nowhere, *(each.drains for each in self.seen)])
        return drained

    @cached_property
    def left_to_us(self) -> Mask:
        """The nodes that we consolidate in their autoscaler's stead, and so as tightly as it would."""
        pools = (pool.nodes for pool in self.pools if pool.only_when_empty)
        left: Mask = np.logical_or.reduce([self._nodes.nowhere, *pools]) & self.removable
        return left

    # Is it about to go?

    @cached_property
    def being_removed(self) -> Mask:
        removal = self._nodes.count_taints(lambda taint: taint.key in names.REMOVAL_TAINTS)
        return (removal > 0) | self._nodes.where(lambda node: node.deleting)

    # Is a node on its way?

    def on_their_way(self, now: float) -> NodeTable:
        new_nodes = (new for autoscaler in self.seen for new in autoscaler.new_nodes)
        return NodeTable(new.node for new in new_nodes if now - new.asked_at < _PROVISIONING_SECONDS)
