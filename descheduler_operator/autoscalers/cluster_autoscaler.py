"""Cluster Autoscaler. Its status names node groups but no nodes, so the two are matched by their names."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

import msgspec
import numpy as np
import yaml
from msgspec import field

from descheduler_operator.autoscalers.base import Autoscaler, NewNode, Pool, tenant_slots
from descheduler_operator.cluster import names, wire
from descheduler_operator.cluster.autoscaling import STATUS_NAME
from descheduler_operator.cluster.documents import check_shape
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.nodes import Mask, NodeTable
from descheduler_operator.cluster.snapshot import Snapshot

_TAINTS = (names.DELETION_CANDIDATE_TAINT, "ToBeDeletedByClusterAutoscaler")
_IMAGE = re.compile(r"(.*/)?cluster-autoscaler(-amd64|-arm64)?([:@].*)?")
GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
)
_UNNEEDED_AT_MOST = 0.5  # its default --scale-down-utilization-threshold, which it does not publish
_GPU = "nvidia.com/gpu"
_MOST_VALUES, _MOST_NEW_NODES = 200_000, 1000


class _Registered(wire.Wire):
    total: int = 0
    ready: int = 0


class _NodeCounts(wire.Wire):
    registered: _Registered = field(default_factory=_Registered)


class _Health(wire.Wire):
    min_size: int = 0
    cloud_provider_target: int = 0
    node_counts: _NodeCounts = field(default_factory=_NodeCounts)


class _ScaleUp(wire.Wire):
    status: str = ""
    last_transition_time: datetime | None = None


class _Group(wire.Wire):
    name: str
    health: _Health = field(default_factory=_Health)
    scale_up: _ScaleUp = field(default_factory=_ScaleUp)


class _Status(wire.Wire):
    node_groups: list[_Group] = []


def find(snapshot: Snapshot, unclaimed: Mask) -> Autoscaler | None:
    """`unclaimed` are the nodes that no other autoscaler manages."""
    nodes = snapshot.nodes
    texts = [
        entry.data.status for entry in snapshot.of_kind("ConfigMap").values() if entry.metadata.name == STATUS_NAME
    ]
    if not (texts or _leaves_traces(snapshot)):
        return None
    groups = [group for text in texts for group in _groups_in(text)]
    pools, new_nodes = list[Pool](), list[NewNode]()
    for group, members in _with_their_nodes(nodes, groups, unclaimed):
        pools.append(Pool(f"the node group {_short_name(group)}", members, group.health.min_size))
        new_nodes += _new_nodes(nodes, group, members)
        unclaimed = unclaimed & ~members
    # A node is known to be in no group only when every node that the status counts has been found.
    counted = sum(group.health.node_counts.registered.total for group in groups)
    if not groups or sum(np.count_nonzero(pool.nodes) for pool in pools) < counted:
        pools += _pools_by_label(nodes, unclaimed)
    managed = np.logical_or.reduce([nodes.nowhere, *(pool.nodes for pool in pools)])
    tenants = snapshot.derived(tenant_slots)
    drains = managed & ~_is_too_full(snapshot, np.ones_like(tenants))
    never_light = managed & _is_too_full(snapshot, ~tenants)
    keeps = {"its DaemonSets alone keep Cluster Autoscaler from finding it unneeded": never_light}
    return Autoscaler("Cluster Autoscaler", pools, drains, keeps, new_nodes)


def _leaves_traces(snapshot: Snapshot) -> bool:
    if snapshot.nodes.count_taints(lambda taint: taint.key in _TAINTS).any():
        return True
    images = {image for template in snapshot.pods.by_template for image in template.images}
    return any(map(_IMAGE.fullmatch, images))


@lru_cache(maxsize=4)
def _groups_in(text: str) -> list[_Group]:
    """Before 1.30 the status was prose. That, like any that we cannot read, names no groups."""
    try:
        check_shape(text, STATUS_NAME, most_values=_MOST_VALUES)
        return msgspec.convert(yaml.load(text, yaml.CSafeLoader), _Status).node_groups
    except (yaml.YAMLError, ValueError, BadInput):
        return []


def _short_name(group: _Group) -> str:
    """GKE's is a URL, and Cluster API's begins with a kind and a namespace."""
    return group.name.rpartition("/")[2]


def _with_their_nodes(nodes: NodeTable, groups: list[_Group], unclaimed: Mask) -> Iterator[tuple[_Group, Mask]]:
    """Most clouds begin a node's name with its group's. Elsewhere the group's name holds the value of a label."""
    node_names = np.array(nodes.names, np.str_)
    for group in sorted(groups, key=lambda group: -len(group.name)):
        members = np.char.startswith(node_names, _short_name(group).removesuffix("grp"))
        if not members.any():
            members = _labelled_for(nodes, group)
        if (members := members & unclaimed).any():
            yield group, members
            unclaimed = unclaimed & ~members


def _labelled_for(nodes: NodeTable, group: _Group) -> Mask:
    words = f"-{_short_name(group).replace('.', '-')}-"
    found = [(key, value) for key in GROUP_LABELS for value in nodes.domains(key).values if f"-{value}-" in words]
    if not found:
        return nodes.nowhere
    key, value = max(found, key=lambda label: len(label[1]))
    members: Mask = nodes.domains(key).of_node == nodes.domains(key).values[value]
    return members


def _pools_by_label(nodes: NodeTable, unclaimed: Mask) -> Iterator[Pool]:
    for domains in map(nodes.domains, GROUP_LABELS):
        for value, number in domains.values.items():
            if (members := unclaimed & (domains.of_node == number)).any():
                yield Pool(f"the node group {value}", members)
        unclaimed = unclaimed & ~domains.labelled
    if unclaimed.any():
        yield Pool("Cluster Autoscaler's nodes", unclaimed)


def _new_nodes(nodes: NodeTable, group: _Group, members: Mask) -> list[NewNode]:
    """Like Cluster Autoscaler, we take a new node to be like one that the group has."""
    healthy = members & nodes.ready & ~nodes.cordoned
    if group.scale_up.status != "InProgress" or not healthy.any():
        return []
    model, health = nodes.records[int(healthy.argmax())], group.health
    labels = {key: value for key, value in model.labels.items() if key != names.HOSTNAME}
    node = msgspec.structs.replace(model, name=f"a new node of {_short_name(group)}", labels=labels)
    missing = min(health.cloud_provider_target - health.node_counts.registered.ready, _MOST_NEW_NODES)
    return [NewNode(node, wire.epoch(group.scale_up.last_transition_time) or 0)] * missing


def _is_too_full(snapshot: Snapshot, counted: Mask) -> Mask:
    """Whether these pods keep a node from being unneeded. It judges a GPU node by its GPUs alone."""
    nodes, pods = snapshot.nodes, snapshot.pods
    counted = counted.copy()
    counted[pods.not_live] = False

    def is_full_of(resource: str) -> Mask:
        held = np.bincount(pods.node_of, pods.holding(resource) * counted, nodes.size + 1)[:-1]
        return held > _UNNEEDED_AT_MOST * nodes.allocatable(resource)

    return np.where(nodes.allocatable(_GPU) > 0, is_full_of(_GPU), is_full_of("cpu") | is_full_of("memory"))
