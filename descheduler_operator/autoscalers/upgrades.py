"""Which nodes an upgrade that is under way will drain next, where the cluster shows that."""

import re

import numpy as np

from descheduler_operator.autoscalers import cluster_autoscaler, karpenter
from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Node
from descheduler_operator.cluster.snapshot import Snapshot

# Cluster API, kOps, OpenShift and kured put these on the nodes that still await their turn.
_AWAITING_ITS_TURN = frozenset(
    {
        "node.cluster.x-k8s.io/outdated-revision",
        "kops.k8s.io/scheduled-for-update",
        "UpdateInProgress",
        "weave.works/kured-node-reboot",
    }
)
_POOL_LABELS = (karpenter.POOL_LABEL, *cluster_autoscaler.GROUP_LABELS)


def next_in_line(snapshot: Snapshot) -> Mask:
    """A mark or an old kubelet may last for weeks, so it counts only while some node is being drained."""
    nodes = snapshot.nodes
    if not nodes.cordoned.any():
        return nodes.nowhere
    autoscalers = autoscalers_in(snapshot)
    workers = [nodes.records[node] for node in np.flatnonzero(~autoscalers.control_plane_or_virtual).tolist()]
    newest = max(map(_version, {node.kubelet_version for node in workers}), default=())
    # An autoscaler cordons a node that it no longer needs, which says nothing of the others.
    drained = [nodes.records[node] for node in np.flatnonzero(nodes.cordoned & ~autoscalers.being_removed).tolist()]
    if not drained:
        return nodes.nowhere
    outdated = {_lot(node) for node in drained if () < _version(node.kubelet_version) < newest}
    marked = nodes.count_taints(lambda taint: taint.key in _AWAITING_ITS_TURN) > 0
    alike = nodes.named(node.name for node in workers if _lot(node) in outdated) if outdated else nodes.nowhere
    return (alike | marked) & ~nodes.cordoned


def _lot(node: Node) -> tuple[str | None, ...]:
    """Nodes of one pool and one version are upgraded in one go."""
    return node.kubelet_version, *map(node.labels.get, _POOL_LABELS)


def _version(text: str) -> tuple[int, ...]:
    """Of `v1.33.4-gke.1245000`, all four numbers. A build's hash has no order."""
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:-gke\.(\d{1,9}))?", text)
    return tuple(int(number or 0) for number in found.groups()) if found else ()
