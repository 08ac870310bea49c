"""What each node costs an hour, by `spec.costs`."""

from collections.abc import Iterable

import numpy as np

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.nodes import Figures, NodeTable
from descheduler_operator.policy.costs import Costs

_SPOT = (
    "karpenter.sh/capacity-type=spot",
    "eks.amazonaws.com/capacityType=SPOT",
    "cloud.google.com/gke-spot=true",
    "cloud.google.com/gke-preemptible=true",
    "kubernetes.azure.com/scalesetpriority=spot",
    "kubernetes.azure.com/priority=spot",
    "node.kubernetes.io/lifecycle=spot",
)


def _unit(resource: str) -> int:
    """How much of a resource its price is for: a core, a GiB or a device."""
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return 2**30
    return 1000 if resource == "cpu" else 1


class Prices:
    def __init__(self, nodes: NodeTable, costs: Costs) -> None:
        self._nodes, self.currency = nodes, costs.currency
        self.per_hour: Figures = np.zeros(nodes.size)
        for resource, price in costs.per_hour.items():
            self.per_hour += price * nodes.allocatable(resource) / _unit(resource)
        self.is_spot = np.logical_or.reduce([nodes.selected(selectors.parse(label)) for label in _SPOT])
        self.per_hour[self.is_spot] *= costs.spot_factor
        # Only a price for the node itself is known to be what its owner pays.
        self._is_exact = nodes.nowhere.copy()
        for entry in costs.nodes:
            priced = nodes.selected(selectors.parse(entry.node_selector)) & ~self._is_exact
            self.per_hour[priced] = entry.per_hour
            self._is_exact |= priced

    def total(self, node_names: Iterable[str]) -> float:
        return round(float(self.per_hour[self._nodes.named(node_names)].sum()), 6)

    def is_estimate(self, node_names: Iterable[str]) -> bool:
        return not self._is_exact[self._nodes.named(node_names)].all()
