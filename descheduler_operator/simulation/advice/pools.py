"""Node pools, as each cloud labels them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.records import Node

_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
    "kops.k8s.io/instancegroup",
    "pool",
)


class Pool(NamedTuple):
    """The nodes with none of the labels make one pool, which has no name."""

    name: str = ""
    label: str = ""

    def selector_among(self, nodes: Iterable[Node]) -> str:
        if self.label:
            return f"{self.label}={self.name}"
        return ",".join(sorted({f"!{pool_of(node).label}" for node in nodes} - {"!"}))


def pool_of(node: Node) -> Pool:
    for label in _LABELS:
        if (name := node.labels.get(label)) and re.fullmatch(selectors.VALUE_PATTERN, name):
            return Pool(name, label)
    return Pool()
