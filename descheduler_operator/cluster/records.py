"""Pods and nodes as the caches hold them: immutable, and small enough for 150,000."""

import re
import sys
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple, Self

import msgspec
from msgspec import Struct, field

from descheduler_operator.cluster import names, scaling, wire
from descheduler_operator.cluster.quantities import amounts
from descheduler_operator.cluster.templates import Template, shared, shared_text, template_of


class Containers(NamedTuple):
    """The present state of one of a pod's three groups of containers."""

    restarts: int = 0
    waiting: frozenset[str] = frozenset()
    terminated: frozenset[str] = frozenset()
    exit_codes: frozenset[int] = frozenset()


class Condition(NamedTuple):
    type: str
    status: str
    reason: str
    changed: datetime | None


FINISHED = ("Succeeded", "Failed")  # the phases
_QUIET, _KIND = Containers(), attrgetter("kind")
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[Condition]).decode


class Pod(Struct, frozen=True, kw_only=True, gc=False, eq=False):
    uid: str
    name: str
    node: str
    template: Template
    owners: tuple[wire.OwnerReference, ...] = ()  # the controller first
    phase: str = "Running"
    ready: bool = False
    ready_since: float = 0
    terminating: bool = False
    edited: bool = False  # its spec has changed since admission, as by a resize in place
    created: float = 0
    started: float | None = None
    nominated_node: str = ""
    status_reason: str = ""
    containers: Containers = _QUIET
    init_containers: Containers = _QUIET
    ephemeral_containers: Containers = _QUIET
    packed_conditions: bytes = _pack([])  # a tenth of the size of objects, and seldom read
    unreadable: str = ""
    rank: int = 0  # the deletion cost that we gave it, if any
    version: str = ""

    @classmethod
    def read(cls, pod: wire.Pod) -> Self:
        metadata, status = pod.metadata, pod.status
        conditions = [(c.type, c.status, c.reason, c.last_transition_time) for c in status.conditions]
        ready = next((c for c in status.conditions if c.type == "Ready" and c.status == "True"), None)
        return cls(
            uid=metadata.uid or f"{metadata.namespace}/{metadata.name}",
            name=metadata.name,
            node=sys.intern(pod.spec.node_name),
            template=template_of(scaling.unranked(pod)),
            owners=_owners(metadata.owner_references),
            phase=sys.intern(status.phase),
            ready=ready is not None,
            ready_since=(ready and wire.epoch(ready.last_transition_time)) or 0,
            terminating=metadata.deletion_timestamp is not None,
            edited=metadata.generation > 1 + _changes_that_are_no_resize(pod),
            created=wire.epoch(metadata.creation_timestamp) or 0,
            started=wire.epoch(status.start_time),
            nominated_node=status.nominated_node_name,
            status_reason=status.reason,
            containers=_containers(status.container_statuses),
            init_containers=_containers(status.init_container_statuses),
            ephemeral_containers=_containers(status.ephemeral_container_statuses),
            packed_conditions=_pack(conditions),
            rank=scaling.rank_in(metadata.annotations),
            version=metadata.resource_version,
        )

    @property
    def namespace(self) -> str:
        return self.template.namespace

    @property
    def key(self) -> str:
        return f"{self.template.namespace}/{self.name}"

    @property
    def owner(self) -> wire.OwnerReference | None:
        return self.owners[0] if self.owners else None

    @property
    def finished(self) -> bool:
        return self.phase in FINISHED

    @property
    def live(self) -> bool:
        return not self.terminating and self.phase not in FINISHED

    @property
    def available(self) -> bool:
        return self.ready and self.live

    @property
    def conditions(self) -> list[Condition]:
        return _unpack(self.packed_conditions)

    @property
    def unschedulable_since(self) -> float | None:
        """None unless the scheduler has found no node for it."""
        for condition in self.conditions if self.live and not self.node else ():
            if condition.type == "PodScheduled" and condition.reason == "Unschedulable":
                return condition.changed.timestamp() if condition.changed else self.created
        return None

    @property
    def is_static(self) -> bool:
        annotations = self.template.annotations
        return names.MIRROR in annotations or annotations.get(names.CONFIG_SOURCE, "api") != "api"

    @property
    def is_daemon(self) -> bool:
        return "DaemonSet" in map(_KIND, self.owners)

    @property
    def is_tenant(self) -> bool:
        """It runs on a node, and keeps that node in use."""
        return bool(self.node) and self.live and not (self.is_daemon or self.is_static)

    @property
    def detached(self) -> bool:
        """Its ReplicaSet no longer counts it, though it still serves."""
        return names.DETACHED in self.template.labels

    @property
    def detached_until(self) -> float:
        until = self.template.annotations.get(names.DETACHED_UNTIL, "")
        return float(until) if re.fullmatch(r"[0-9]{1,11}(\.[0-9]+)?", until) else 0

    @property
    def deletion_cost(self) -> int:
        cost = self.template.annotations.get(names.DELETION_COST)
        return int(cost) if cost and re.fullmatch(r"-?[0-9]{1,10}", cost) else 0


def _changes_that_are_no_resize(pod: wire.Pod) -> int:
    """Its deletion raises a pod's generation, and so does each debug container."""
    debuggers = max(len(pod.spec.ephemeral_containers), len(pod.status.ephemeral_container_statuses))
    return debuggers + (pod.metadata.deletion_timestamp is not None)


def _owners(owners: tuple[wire.OwnerReference, ...]) -> tuple[wire.OwnerReference, ...]:
    return shared(tuple(sorted(owners, key=lambda owner: not owner.controller)) if len(owners) > 1 else owners)


def _containers(statuses: list[wire.ContainerStatus]) -> Containers:
    if not any(s.restart_count or (s.state and (s.state.waiting or s.state.terminated)) for s in statuses):
        return _QUIET
    states = [status.state for status in statuses if status.state]
    ended = [state.terminated for state in states if state.terminated]
    containers = Containers(
        restarts=sum(status.restart_count for status in statuses),
        waiting=frozenset(state.waiting.reason for state in states if state.waiting),
        terminated=frozenset(state.reason for state in ended),
        exit_codes=frozenset(state.exit_code or 0 for state in ended),
    )
    return shared(containers)


class _NodeSpec(wire.Wire):
    unschedulable: bool = False
    taints: tuple[wire.Taint, ...] = ()


class _Image(wire.Wire):
    names: list[str] | None = None
    size_bytes: int = 0


class _Address(wire.Wire):
    address: str = ""


class _NodeInfo(wire.Wire):
    kubelet_version: str = ""


class _NodeStatus(wire.Wire):
    node_info: _NodeInfo = field(default_factory=_NodeInfo)
    allocatable: wire.Quantities = field(default_factory=dict)
    capacity: wire.Quantities = field(default_factory=dict)
    conditions: list[wire.Condition] = field(default_factory=list)
    images: list[_Image] = field(default_factory=list)
    addresses: list[_Address] = field(default_factory=list)


class WireNode(wire.Object):
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)


class Node(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    allocatable: dict[str, int]
    published: dict[str, int] | None = None  # its allocatable as its kubelet gives it, once devices have been added
    taints: tuple[wire.Taint, ...]  # without ours, which planning decides afresh
    steered_until: str | None  # the value of our taint
    ready: bool
    cordoned: bool
    deleting: bool
    kubelet_version: str = ""
    created: float = 0
    images: tuple[tuple[str, int], ...]
    addresses: tuple[str, ...]

    @classmethod
    def read(cls, node: WireNode) -> Self:
        status, taints = node.status, node.spec.taints
        return cls(
            name=sys.intern(node.metadata.name),
            labels=shared_text(node.metadata.labels),
            annotations=node.metadata.annotations,
            allocatable=amounts(status.allocatable or status.capacity),
            taints=shared(tuple(taint for taint in taints if taint.key != names.STEERING_TAINT)),
            steered_until=next((taint.value for taint in taints if taint.key == names.STEERING_TAINT), None),
            ready=all(c.status == "True" for c in status.conditions if c.type == "Ready"),
            cordoned=node.spec.unschedulable,
            created=wire.epoch(node.metadata.creation_timestamp) or 0,
            kubelet_version=sys.intern(status.node_info.kubelet_version),
            deleting=node.metadata.deletion_timestamp is not None,
            images=tuple(shared((name, image.size_bytes)) for image in status.images for name in image.names or ()),
            addresses=tuple(address.address for address in status.addresses),
        )
