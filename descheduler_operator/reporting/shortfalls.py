"""Why a pod has no place: what keeps it off the nodes that come nearest to taking it."""

from functools import reduce

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import FILTERS, why_unfit

_ROOM = "no room"
# These change as pods come and go, so a node that fails only them is nearer than one that fails any other.
_UP_TO_OTHER_PODS = (_ROOM, "host port", "volume limit", "topology spread", "pod affinity", "pod anti-affinity")
_WANTS = {
    "cordoned": "a node that is not cordoned",
    "nodeName": "the node that its template names",
    "taint": "a node whose taints it tolerates",
    "node affinity": "a node that meets its nodeSelector and node affinity",
    "host port": "a free host port",
    "volume in use": "a volume that another pod holds",
    "volume limit": "a node that can attach another volume",
    "volume elsewhere": "a node that can reach its volumes",
    "topology spread": "a place that keeps its topology spread",
    "pod affinity": "a node near the pods that it must be with",
    "pod anti-affinity": "a node that pod anti-affinity leaves open",
}
_UNITS = (("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


class Shortfall:
    """The scheduler's message counts each node under the first filter that it fails, which often hides the cause."""

    def __init__(self, snapshot: Snapshot, pod: Pod, overlay: Overlay | None = None, among: Mask | None = None) -> None:
        """The pod has no node, or else this is about a replacement that starts once it has gone."""
        self._moment = Moment(overlay or Overlay(snapshot), pod, pod.template)
        self._nodes, self._template = snapshot.nodes, pod.template
        self._among = snapshot.nodes.everywhere if among is None else among
        self._fails: dict[str, Mask] = {
            name: ~reduce(np.logical_and, masks(self._moment), snapshot.nodes.everywhere)
            for name, masks in FILTERS.items()
        }

    @cached_property
    def _lacking(self) -> dict[str, Figures]:
        return {
            name: np.maximum(0, asked - np.maximum(0, self._nodes.allocatable(name) - self._moment.requested(name)))
            for name, asked in self._template.requests.items()
        }

    @cached_property
    def _nearest_first(self) -> list[int]:
        nothing, requests = np.zeros(self._nodes.size), self._template.requests
        lasting = sum((mask for name, mask in self._fails.items() if name not in _UP_TO_OTHER_PODS), nothing)
        shares = sum((lacking / max(1, requests[name]) for name, lacking in self._lacking.items()), nothing)
        order = np.lexsort((shares, sum(self._fails.values(), nothing), lasting))
        nodes: list[int] = order[self._among[order]].tolist()
        return nodes

    @property
    def fits(self) -> list[str]:
        return self._nodes.names_of(~reduce(np.logical_or, self._fails.values()))

    @property
    def want(self) -> str:
        """Such as "cpu and memory", to follow "for want of". Empty if it fits."""
        if not self._nearest_first:
            return "a node"
        node, wants = self._nearest_first[0], []
        for name in self._failed_by(node):
            lacking = [resource for resource, amounts in self._lacking.items() if amounts[node]]
            wants += (lacking or ["room"]) if name == _ROOM else [_WANTS.get(name, f"a node without {name!r}")]
        return " and ".join(wants)

    @property
    def by_filter(self) -> str:
        return why_unfit(self._moment, self._among)

    def on_the_nearest(self, most: int) -> list[str]:
        return [
            f"{self._nodes.names[node]}: {'; '.join(self._detail(name, node) for name in self._failed_by(node))}"
            for node in self._nearest_first[:most]
        ]

    def _failed_by(self, node: int) -> list[str]:
        return [name for name, mask in self._fails.items() if mask[node]]

    def _detail(self, name: str, node: int) -> str:
        template = self._template
        if name == _ROOM:
            short = [
                f"{_quantity(resource, lacking[node])} of the {_quantity(resource, asked)} {resource}"
                for resource, asked in template.requests.items()
                if (lacking := self._lacking[resource])[node]
            ]
            return f"lacks {', and '.join(short)} that it asks for" if short else "its room is promised to another pod"
        if name == "taint":
            taints = (each for each in self._nodes.records[node].taints if each.effect != "PreferNoSchedule")
            return f"has the taint {', '.join(str(each) for each in taints if not template.tolerates(each))}"
        if name == "volume elsewhere" and template.claims:
            return f"cannot reach {', '.join(map(self._claim, template.claims))}"
        return "is cordoned" if name == "cordoned" else f"fails on {name}"

    def _claim(self, name: str) -> str:
        claim = self._moment.snapshot.storage.claim(self._template, name)
        state = ", which does not exist" if claim is None else "" if claim.volume_name else ", which is not bound"
        return f"the claim {name}{state}"


def _quantity(resource: str, amount: float) -> str:
    if resource == "cpu":
        return f"{amount:.0f}m" if amount % 1000 else f"{amount / 1000:.0f}"
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    unit, size = next((entry for entry in _UNITS if is_bytes and amount >= entry[1]), ("", 1))
    return f"{round(amount / size, 2):g}{unit}"
