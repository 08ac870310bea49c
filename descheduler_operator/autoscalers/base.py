"""What the model of one autoscaler tells of a cluster."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Node
from descheduler_operator.cluster.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Pool:
    """Nodes that an autoscaler manages together: a NodePool, or a node group."""

    name: str  # as a message gives it, such as "the NodePool general"
    nodes: Mask
    minimum: int = 0
    waits: float = 0  # the seconds for which it is known to leave an empty node
    only_when_empty: bool = False  # its autoscaler is told to consolidate nothing, which leaves that to us


class NewNode(NamedTuple):
    """A node that has been asked for, as it will be once it is Ready."""

    node: Node
    asked_at: float


@dataclass(frozen=True)
class Autoscaler:
    name: str
    pools: Sequence[Pool]
    drains: Mask  # the nodes that it would empty by itself, if their pods fit elsewhere
    keeps: Mapping[str, Mask] = field(default_factory=dict)  # by reason, its nodes that would stay even when empty
    new_nodes: Sequence[NewNode] = ()
    stirred_at: float = -math.inf  # when it last had cause to look for nodes to drain, if it says


def tenant_slots(snapshot: Snapshot) -> Mask:
    """By slot, whether the pod keeps its node in use. A DaemonSet's or a static one goes with the node."""
    pods = snapshot.pods
    first = ((pods.records[slots[0]], slots) for slots in pods.by_template.values())
    tenants = np.ones(len(pods.records), np.bool_)
    tenants[[slot for pod, slots in first if pod.is_daemon or pod.is_static for slot in slots]] = False
    return tenants
