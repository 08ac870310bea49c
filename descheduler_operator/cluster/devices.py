"""Dynamic resource allocation, turned into ordinary resources: nodes offer groups of devices, and pods ask for them.

The fit test, the overlay and packing then count devices as they count cores, and none can book one twice.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from propcache import cached_property

from descheduler_operator.cluster import names, wire
from descheduler_operator.cluster.device_groups import DeviceId, Groups, Want, want_of
from descheduler_operator.cluster.device_kinds import DEVICE_KINDS, ResourceClaim
from descheduler_operator.cluster.kinds import Records, Unreadable
from descheduler_operator.cluster.records import Node, Pod
from descheduler_operator.cluster.selectors import Requirement
from descheduler_operator.cluster.templates import NODE_NAME, DeviceUse, NodeRule, Template, node_terms

_IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"  # a pod may ask for any class under this name


def with_devices(records: Records) -> Records:
    """The same records, with devices in the pods' templates and the nodes' allocatable. It may be done again."""
    if not all(kind in records for kind in DEVICE_KINDS) or not records["DeviceClass"]:
        return records
    accounts = _Accounts(records)
    pods = accounts.pods()
    return records | {"Pod": records.get("Pod", {}) | pods, "Node": records.get("Node", {}) | accounts.nodes()}


@dataclass
class _Needs:
    """One pod's."""

    asks: Counter[str] = field(default_factory=Counter)
    held: list[DeviceId] = field(default_factory=list)
    rules: list[NodeRule] = field(default_factory=list)


class _Accounts:
    def __init__(self, records: Records) -> None:
        classes, self._claims, slices = (_readable(records, kind) for kind in DEVICE_KINDS)
        self._pods: Mapping[str, Pod] = records.get("Pod", {})
        self._nodes: Mapping[str, Node] = _readable(records, "Node")
        self._groups = Groups(slices.values(), classes, self._claims.values())
        self._own_claims: dict[str, list[ResourceClaim]] = defaultdict(list)
        for claim in self._claims.values():
            self._own_claims[claim.pod_uid].append(claim)
        # By extended resource, the group that backs it. Of several classes, the newest does.
        self._backed = {
            resource: Want(name).resource
            for name, each in sorted(
                classes.items(), key=lambda item: wire.epoch(item[1].metadata.creation_timestamp) or 0
            )
            for resource in (each.spec.extended_resource_name, _IMPLICIT_RESOURCE + name)
            if resource and Want(name).resource in self._groups.members
        }
        self._asked: set[str] = set()  # those of them that some pod asks for
        self._holders: Counter[DeviceId] = Counter()  # how many pods' templates count each device
        self._taken: set[DeviceId] = {result.id for claim in self._own_claims[""] for result in claim.taken}
        self._templates: dict[tuple[Template, DeviceUse], Template] = {}

    # Pods

    def pods(self) -> dict[str, Pod]:
        """Those that use devices. A claim whose pod has gone is about to go too, and takes nothing."""
        templates = {pod.template for pod in self._pods.values()}
        users = {t for t in templates if t.resource_claims or not self._backed.keys().isdisjoint(t.asks)}
        changed = {}
        for key, pod in self._pods.items():
            if pod.template in users and not pod.finished:
                self._asked |= self._backed.keys() & pod.template.asks.keys()
                self._taken.update(result.id for claim in self._own_claims.get(pod.uid, ()) for result in claim.taken)
                if (needs := self._needs(pod)) is not None:
                    self._holders.update(needs.held)
                    changed[key] = replace(pod, template=self._template(pod.template, needs))
        return changed

    def _needs(self, pod: Pod) -> _Needs | None:
        """None when we cannot tell."""
        template, needs, own = pod.template, _Needs(), self._own_claims.get(pod.uid, [])
        shared = [each.resource_claim_name for each in template.resource_claims if each.resource_claim_name]
        templated = [claim for claim in own if names.EXTENDED_RESOURCE_CLAIM not in claim.metadata.annotations]
        if len(templated) + len(shared) < len(template.resource_claims):
            return None
        for claim in (self._claims.get(f"{pod.namespace}/{name}") for name in shared):
            if claim is None or claim.status.allocation is None:
                return None
            needs.rules.append(_reach(claim))
        for claim in templated:
            wants = self._wants(claim)
            if wants is not None and bool(claim.results) == bool(pod.node):
                for resource, count in wants.items():
                    needs.asks.update(dict.fromkeys(self._groups.around[resource], count))
                needs.held += (result.id for result in claim.results)
            elif claim.status.allocation:
                needs.rules.append(_reach(claim))
            else:
                return None
        if needs.asks and self._served_by_plugins:
            needs.rules.append(NodeRule((Requirement(NODE_NAME, "NotIn", self._served_by_plugins),)))
        for resource in self._backed.keys() & template.asks.keys():
            needs.asks.update(dict.fromkeys(self._groups.around[self._backed[resource]], template.asks[resource]))
        needs.held += (result.id for claim in own if claim not in templated for result in claim.results)
        return needs

    def _wants(self, claim: ResourceClaim) -> Counter[str] | None:
        """How many of each group a claim like it takes. None unless that is a number of one node's devices."""
        requests, wants = claim.requests, Counter[str]()
        if any(request.allocation_mode != "ExactCount" or request.admin_access for request in requests.values()):
            return None
        for result in claim.results:
            want = self._groups.want_met_by(claim, result)
            if want is None or not self._groups.devices[result.id].node:
                return None
            wants[want.resource] += 1
        if not claim.results:
            if claim.constrained_attributes or any(each.first_available for each in claim.spec.devices.requests):
                return None
            for request in requests.values():
                wants[want_of(request).resource] += request.count
        return wants if wants.keys() <= self._groups.members.keys() else None

    def _template(self, template: Template, needs: _Needs) -> Template:
        groups = self._groups.members.items()
        holds = Counter(name for key in needs.held for name, members in groups if key in members)
        # A pod that a device plugin serves has no claim, and holds what it asks.
        asked, held = (tuple(sorted(each.items())) for each in (needs.asks, holds if needs.held else needs.asks))
        key = template, DeviceUse(asked, held, tuple(needs.rules))
        if key not in self._templates:
            self._templates[key] = template if template.devices == key[1] else template.using(key[1])
        return self._templates[key]

    # Nodes

    @cached_property
    def _served_by_plugins(self) -> frozenset[str]:
        """The nodes on which a device plugin offers a backed resource. They have nothing for a claim."""
        nodes = self._nodes.values()
        return frozenset(node.name for node in nodes if any(map(_published_size(node).get, self._backed)))

    def nodes(self) -> dict[str, Node]:
        """Those that have devices. Call it after `pods`."""
        offers: dict[str, Counter[str]] = defaultdict(Counter)
        for name, members in self._groups.members.items():
            for node, count in self._count(members).items():
                offers[node][name] = count
        for resource in self._asked:
            for offer in offers.values():
                offer[resource] = offer[self._backed[resource]]
        for name in self._served_by_plugins:
            offers[name] = Counter()
            for resource in self._asked:
                count = _published_size(self._nodes[name]).get(resource, 0)
                offers[name].update(dict.fromkeys(self._groups.around[self._backed[resource]], count))
        found = ((self._nodes[name], offer) for name, offer in offers.items() if name in self._nodes)
        return {
            node.name: replace(node, allocatable=_published_size(node) | offer, published=_published_size(node))
            for node, offer in found
        }

    def _count(self, members: frozenset[DeviceId]) -> Counter[str]:
        """By node, those that are free or that a pod's template counts. A piece's partitions count as one."""
        counts, spoken_for = Counter[str](), set(self._counters_in_use)
        for key in sorted(members):
            device = self._groups.devices[key]
            if key in self._taken:
                counts[device.node] += self._holders[key]
            elif spoken_for.isdisjoint(device.counters):
                spoken_for.update(device.counters)
                counts[device.node] += 1
        return counts

    @cached_property
    def _counters_in_use(self) -> set[tuple[str, ...]]:
        devices = self._groups.devices
        return {counter for key in self._taken if key in devices for counter in devices[key].counters}


def _published_size(node: Node) -> dict[str, int]:
    return node.allocatable if node.published is None else node.published


def _reach(claim: ResourceClaim) -> NodeRule:
    """The nodes from which its present devices can be used."""
    allocation = claim.status.allocation
    return NodeRule(terms=node_terms(allocation.node_selector if allocation else None))


def _readable(records: Records, kind: str) -> dict[str, Any]:
    return {key: record for key, record in records.get(kind, {}).items() if not isinstance(record, Unreadable)}
