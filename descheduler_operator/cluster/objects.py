"""The other kinds that bear on an eviction. They are few and small, so the caches hold them as decoded."""

from msgspec import field

from descheduler_operator.cluster import selectors, wire
from descheduler_operator.cluster.quantities import amounts


class Namespace(wire.Object):
    pass


class PriorityClass(wire.Object):
    value: int = 0


class _ServiceSpec(wire.Wire):
    selector: dict[str, str] = {}


class Service(wire.Object):
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)


class _Peer(wire.Wire):
    pod_selector: wire.LabelSelector | None = None
    namespace_selector: wire.LabelSelector | None = None


class _Traffic(wire.Wire):
    sources: list[_Peer] = field(default=[], name="from")
    to: list[_Peer] = []


class _NetworkPolicySpec(wire.Wire):
    pod_selector: wire.LabelSelector | None = None
    ingress: list[_Traffic] = []
    egress: list[_Traffic] = []


class NetworkPolicy(wire.Object):
    spec: _NetworkPolicySpec = field(default_factory=_NetworkPolicySpec)

    def __post_init__(self) -> None:
        for peer in self.peers:
            wire.check_selector(peer.pod_selector)

    @property
    def peers(self) -> list[_Peer]:
        """The pods that it applies to, and those that it lets them talk with."""
        rules = self.spec.ingress + self.spec.egress
        return [_Peer(self.spec.pod_selector), *(peer for rule in rules for peer in rule.sources + rule.to)]


class _BudgetSpec(wire.Wire):
    selector: wire.LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(wire.Wire):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Budget(wire.Object):
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus = field(default_factory=_BudgetStatus)

    def __post_init__(self) -> None:
        wire.check_selector(self.spec.selector)

    def charges(self, is_ready: bool) -> bool:
        """Whether evicting a running pod takes one of the allowed disruptions."""
        is_lenient = self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        return is_ready or not (is_lenient or self.status.current_healthy >= self.status.desired_healthy > 0)


class ScopeRule(wire.Wire):
    scope_name: str
    operator: str = "Exists"
    values: list[str] = []


class _ScopeSelector(wire.Wire):
    match_expressions: list[ScopeRule] = []


class _QuotaSpec(wire.Wire):
    scopes: list[str] = []
    scope_selector: _ScopeSelector = field(default_factory=_ScopeSelector)


class _QuotaStatus(wire.Wire):
    hard: wire.Quantities = {}
    used: wire.Quantities = {}


class Quota(wire.Object):
    """Admission goes by the figures in its status."""

    spec: _QuotaSpec = field(default_factory=_QuotaSpec)
    status: _QuotaStatus = field(default_factory=_QuotaStatus)


class Claim(wire.Object):
    spec: wire.ClaimSpec = field(default_factory=wire.ClaimSpec)

    def __post_init__(self) -> None:
        wire.check_selector(self.spec.selector)
        amounts(self.spec.resources.requests if self.spec.resources else {})


class _VolumeAffinity(wire.Wire):
    required: wire.NodeSelector | None = None


class _Csi(wire.Wire):
    driver: str = ""


class _VolumeSpec(wire.InTreeDisk):
    node_affinity: _VolumeAffinity = field(default_factory=_VolumeAffinity)
    csi: _Csi | None = None
    nfs: wire.Named | None = None
    claim_ref: wire.Named | None = None
    storage_class_name: str = ""
    access_modes: list[str] = []
    capacity: wire.Quantities = {}


class PersistentVolume(wire.Object):
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)

    def __post_init__(self) -> None:
        amounts(self.spec.capacity)


class _Topology(wire.Wire):
    match_label_expressions: list[wire.Expression] = []

    @property
    def selector(self) -> selectors.Selector:
        return tuple(expression.requirement() for expression in self.match_label_expressions)


class StorageClass(wire.Object):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: list[_Topology] = []


class StorageCapacity(wire.Object):
    storage_class_name: str = ""
    node_topology: wire.LabelSelector | None = None
    capacity: str | float = 0
    maximum_volume_size: str | float | None = None

    def __post_init__(self) -> None:
        wire.check_selector(self.node_topology)
        amounts({"storage": self.maximum_volume_size or self.capacity})


class _DriverSpec(wire.Wire):
    storage_capacity: bool = False
    attach_required: bool = True


class CsiDriver(wire.Object):
    spec: _DriverSpec = field(default_factory=_DriverSpec)


class _VolumeLimit(wire.Wire):
    count: int | None = None


class _NodeDriver(wire.Wire):
    name: str
    allocatable: _VolumeLimit = field(default_factory=_VolumeLimit)


class _CsiNodeSpec(wire.Wire):
    drivers: list[_NodeDriver] | None = None


class CsiNode(wire.Object):
    spec: _CsiNodeSpec = field(default_factory=_CsiNodeSpec)


class _AttachedVolume(wire.Wire):
    persistent_volume_name: str = ""


class _AttachmentSpec(wire.Wire):
    attacher: str
    node_name: str
    source: _AttachedVolume


class VolumeAttachment(wire.Object):
    spec: _AttachmentSpec
