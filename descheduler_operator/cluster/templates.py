"""What the scheduler sees of a pod. Replicas share one Template, and caches are keyed by its identity."""

import sys
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeVar
from weakref import WeakValueDictionary

import msgspec

from descheduler_operator.cluster import names, selectors, wire
from descheduler_operator.cluster.quantities import amounts
from descheduler_operator.cluster.requests import FOR_SCORES, Amounts, pod_requests, qos_class, resized_containers
from descheduler_operator.cluster.selectors import Requirement, Selector

# A node's name, which `matchFields` selects, is treated as a label that no real label can collide with.
NODE_NAME = "field metadata.name"

Value = TypeVar("Value")


class NodeRule(NamedTuple):
    """A node must match `selector`, and one of `terms` when there are any."""

    selector: Selector = ()
    terms: tuple[Selector, ...] | None = None


class PodTerm(NamedTuple):
    topology_key: str
    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None
    weight: int = 0  # of a preferred term; negative when it repels


class Spread(NamedTuple):
    topology_key: str
    selector: Selector
    max_skew: int
    hard: bool = False
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


class DeviceUse(NamedTuple):
    """What a pod's claims come to."""

    asks: tuple[tuple[str, int], ...]
    holds: tuple[tuple[str, int], ...]
    rules: tuple[NodeRule, ...]  # for the devices that it would keep, or that we cannot count


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True, kw_only=True)
class Template:
    namespace: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    asks: Amounts = field(default_factory=lambda: {"pods": 1})  # what its spec requests
    holds: Amounts = field(default_factory=lambda: {"pods": 1})  # more than that during a resize
    scored_as: Amounts = field(default_factory=dict)  # the fit score overlooks the new pod's pod-level requests
    packed_sizes: bytes = msgspec.msgpack.encode({})  # a PodSpec with only the sizes, container by container
    listed_requests: frozenset[str] = frozenset()  # explicit zeros included
    qos: str = "BestEffort"
    priority: int | None = None
    priority_class: str = ""
    images: tuple[str, ...] = ()
    init_images: tuple[str, ...] = ()
    tolerations: tuple[wire.Toleration, ...] = ()
    node_rule: NodeRule = field(default_factory=NodeRule)
    node_preferences: tuple[tuple[int, Selector], ...] = ()
    attracted_to: tuple[PodTerm, ...] = ()
    repelled_by: tuple[PodTerm, ...] = ()
    pod_preferences: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()
    host_ports: tuple[wire.Port, ...] = ()
    volumes: tuple[wire.Volume, ...] = ()
    resource_claims: tuple[wire.PodClaim, ...] = ()
    devices: DeviceUse | None = None  # a Snapshot works this out, and adds it to `asks` and `holds`
    before_devices: "Template | None" = None
    pod_group: str = ""  # its native PodGroup, or in Kubernetes 1.35 its Workload
    has_deadline: bool = False
    scheduler_name: str = names.DEFAULT_SCHEDULER
    is_batch: bool = False
    grace_seconds: int = 30

    @property
    def requests(self) -> Amounts:
        return {name: amount for name, amount in self.asks.items() if name not in FOR_SCORES}

    @property
    def has_resource_claims(self) -> bool:
        return bool(self.resource_claims)

    @property
    def has_unknown_devices(self) -> bool:
        return bool(self.resource_claims) and self.devices is None

    @property
    def as_read(self) -> "Template":
        """The one that the caches hold, which stays the same object until the pod changes."""
        return self.before_devices or self

    def using(self, devices: DeviceUse | None) -> Self:
        if devices is None:
            return self
        before = dict((*self.devices.asks, *self.devices.holds)) if self.devices else {}
        asks, holds = ({k: v for k, v in size.items() if k not in before} for size in (self.asks, self.holds))
        asks, holds = asks | dict(devices.asks), holds | dict(devices.holds)
        return replace(self, asks=asks, holds=holds, devices=devices, before_devices=self.as_read)

    @property
    def claims(self) -> list[str]:
        return [v.persistent_volume_claim.claim_name for v in self.volumes if v.persistent_volume_claim]

    def tolerates(self, taint: wire.Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)


_templates: WeakValueDictionary[bytes, Template] = WeakValueDictionary()
_encode = msgspec.msgpack.Encoder().encode


@lru_cache(maxsize=16384, typed=True)
def _first_copy(value: Any) -> Any:
    return value


def shared(value: Value) -> Value:
    """One copy of equal values."""
    copy: Value = _first_copy(value)
    return copy


def shared_text(labels: dict[str, str]) -> dict[str, str]:
    return {sys.intern(key): sys.intern(value) for key, value in labels.items()}


@lru_cache(maxsize=4096)
def _shared_amounts(items: tuple[tuple[str, int], ...]) -> Amounts:
    return dict(items)


def template_of(pod: wire.Pod) -> Template:
    # Token volumes have a random name in each replica. Only the volumes that bear on placement are kept.
    volumes = [volume for volume in pod.spec.volumes if volume != wire.Volume(volume.name)]
    spec = msgspec.structs.replace(pod.spec, node_name="", volumes=volumes, ephemeral_containers=[])
    metadata, resized = pod.metadata, resized_containers(pod)
    key = _encode((metadata.namespace, metadata.labels, metadata.annotations, spec, resized))
    template = _templates.get(key)
    if template is None:
        template = _templates[key] = build_template(metadata, spec, resized)
    return template


def build_template(metadata: wire.Metadata, spec: wire.PodSpec, resized: dict[str, Amounts]) -> Template:
    _check_ephemeral_volumes(spec)
    long_running = spec.containers + [c for c in spec.init_containers if c.restart_policy == "Always"]
    sizes = [spec.resources, *(container.resources for container in spec.containers + spec.init_containers)]
    asks = _shared_amounts(tuple(pod_requests(spec, {}).items()))
    return Template(
        namespace=sys.intern(metadata.namespace or "default"),
        labels=shared_text(metadata.labels),
        annotations=metadata.annotations,
        asks=asks,
        holds=pod_requests(spec, resized) if resized else asks,
        scored_as=pod_requests(msgspec.structs.replace(spec, resources=None), {}) if spec.resources else asks,
        listed_requests=shared(frozenset(name for size in sizes if size for name in size.requests)),
        packed_sizes=shared(_encode(_sizes(spec))),
        qos=qos_class(spec),
        priority=spec.priority,
        priority_class=sys.intern(spec.priority_class_name),
        images=shared(tuple(sorted(container.image for container in spec.containers))),
        init_images=shared(tuple(container.image for container in spec.init_containers)),
        tolerations=shared(spec.tolerations),
        node_rule=_node_rule(spec),
        **(_affinities(spec.affinity, metadata) if spec.affinity else {}),
        spreads=tuple(_spread(constraint, metadata.labels) for constraint in spec.topology_spread_constraints),
        host_ports=tuple(port for container in long_running for port in container.ports if port.host_port),
        volumes=tuple(spec.volumes),
        resource_claims=spec.resource_claims,
        pod_group=_pod_group(spec),
        has_deadline=spec.active_deadline_seconds is not None,
        scheduler_name=sys.intern(spec.scheduler_name),
        is_batch=spec.restart_policy != "Always",
        grace_seconds=spec.termination_grace_period_seconds,
    )


def _check_ephemeral_volumes(spec: wire.PodSpec) -> None:
    """A bad one makes the object unreadable now, and fails no plan later."""
    for claim in (volume.ephemeral.volume_claim_template.spec for volume in spec.volumes if volume.ephemeral):
        wire.check_selector(claim.selector)
        amounts(claim.resources.requests if claim.resources else {})


def _pod_group(spec: wire.PodSpec) -> str:
    if spec.scheduling_group:
        return spec.scheduling_group.pod_group_name
    return spec.workload_ref.name if spec.workload_ref else ""


def _node_rule(spec: wire.PodSpec) -> NodeRule:
    nodes = spec.affinity.node_affinity if spec.affinity else None
    return shared(NodeRule(selectors.equal_to(spec.node_selector), node_terms(nodes.required if nodes else None)))


def _affinities(affinity: wire.Affinity, metadata: wire.Metadata) -> dict[str, Any]:
    nodes = affinity.node_affinity or wire.NodeAffinity()
    near, apart = (affinity.pod_affinity or wire.PodAffinity(), affinity.pod_anti_affinity or wire.PodAffinity())
    return {
        "node_preferences": shared(tuple((p.weight, _node_term(p.preference)) for p in nodes.preferred)),
        "attracted_to": tuple(_pod_term(term, metadata) for term in near.required),
        "repelled_by": tuple(_pod_term(term, metadata) for term in apart.required),
        "pod_preferences": tuple(
            _pod_term(preference.pod_affinity_term, metadata, sign * preference.weight)
            for sign, side in ((1, near), (-1, apart))
            for preference in side.preferred
        ),
    }


def _sizes(spec: wire.PodSpec) -> wire.PodSpec:
    main, init = (
        [wire.Container(c.name, resources=c.resources, restart_policy=c.restart_policy) for c in containers]
        for containers in (spec.containers, spec.init_containers)
    )
    return wire.PodSpec(containers=main, init_containers=init, resources=spec.resources, overhead=spec.overhead)


def node_terms(selector: wire.NodeSelector | None) -> tuple[Selector, ...] | None:
    return None if selector is None else tuple(map(_node_term, selector.node_selector_terms or ()))


def _node_term(term: wire.NodeSelectorTerm) -> Selector:
    try:
        fields = (expression.requirement()._replace(key=NODE_NAME) for expression in term.match_fields)
        return (*(expression.requirement() for expression in term.match_expressions), *fields) or selectors.NOTHING
    except ValueError:
        return selectors.NOTHING  # as the scheduler reads an invalid term


def _own_values(keys: list[str], operator: str, labels: dict[str, str]) -> Selector:
    return tuple(Requirement(key, operator, frozenset([labels[key]])) for key in keys if key in labels)


def _pod_term(term: wire.PodAffinityTerm, metadata: wire.Metadata, weight: int = 0) -> PodTerm:
    selector = (
        wire.selector_of(term.label_selector)
        + _own_values(term.match_label_keys, "In", metadata.labels)
        + _own_values(term.mismatch_label_keys, "NotIn", metadata.labels)
    )
    by_label = wire.selector_of(term.namespace_selector) if term.namespace_selector is not None else None
    listed = term.namespaces or ([metadata.namespace or "default"] if by_label is None else [])
    return shared(PodTerm(term.topology_key, selector, frozenset(listed), by_label, weight))


def _spread(constraint: wire.SpreadConstraint, labels: dict[str, str]) -> Spread:
    if constraint.max_skew < 1:
        raise ValueError("maxSkew must be at least 1")
    selector = wire.selector_of(constraint.label_selector) + _own_values(constraint.match_label_keys, "In", labels)
    spread = Spread(
        topology_key=constraint.topology_key,
        selector=selector or selectors.NOTHING,  # the scheduler counts no pod for an empty selector
        max_skew=constraint.max_skew,
        hard=constraint.when_unsatisfiable == "DoNotSchedule",
        min_domains=constraint.min_domains,
        honors_affinity=constraint.node_affinity_policy == "Honor",
        honors_taints=constraint.node_taints_policy == "Honor",
    )
    return shared(spread)
