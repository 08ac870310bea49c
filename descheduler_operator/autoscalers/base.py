"""What the model of one autoscaler tells of a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Node


@dataclass(frozen=True, eq=False)
class Pool:
    """Nodes that an autoscaler manages together: a NodePool, or a node group."""

    name: str  # as a message gives it, such as "the NodePool general"
    nodes: Mask
    minimum: int = 0


class NewNode(NamedTuple):
    """A node that has been asked for, as it will be once it is Ready."""

    node: Node
    asked_at: float


@dataclass(frozen=True)
class Autoscaler:
    name: str
    pools: Sequence[Pool]
    keeps: Mapping[str, Mask] = field(default_factory=dict)  # by reason, its nodes that would stay even when empty
    new_nodes: Sequence[NewNode] = ()
