"""The fields that we read of a pod, as the API spells them.

Decoding skips everything else. That makes loading fast, and it is why a snapshot, which is these
structs written out again, can hold no env value or argument.
"""

from datetime import UTC, datetime

from msgspec import Struct, field

from descheduler_operator.cluster import names, selectors

Quantities = dict[str, str | float]
LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()  # a later time stands for "never"


class Wire(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Value(Struct, rename="camel", omit_defaults=True, gc=False, frozen=True):
    """A part that can be hashed, and so shared between pods."""


class OwnerReference(Value, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    api_version: str = ""
    controller: bool = False


class Metadata(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Object(Wire):
    metadata: Metadata


class Expression(Wire):
    key: str
    operator: str = "In"
    values: list[str] | None = None

    def requirement(self) -> selectors.Requirement:
        return selectors.requirement(self.key, self.operator, self.values or ())


class LabelSelector(Wire):
    match_labels: dict[str, str] = {}
    match_expressions: list[Expression] = []


def check_selector(selector: LabelSelector | None) -> None:
    """Raises ValueError where `selector_of` would."""
    for expression in selector.match_expressions if selector else ():
        expression.requirement()


def selector_of(selector: LabelSelector | None) -> selectors.Selector:
    if selector is None:
        return selectors.NOTHING
    expressions = (expression.requirement() for expression in selector.match_expressions)
    return (*selectors.equal_to(selector.match_labels), *expressions)


class NodeSelectorTerm(Wire):
    match_expressions: list[Expression] = []
    match_fields: list[Expression] = []


class NodeSelector(Wire):
    node_selector_terms: list[NodeSelectorTerm] | None = None


class NodePreference(Wire):
    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(Wire):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: list[NodePreference] = field(default=[], name="preferredDuringSchedulingIgnoredDuringExecution")


class PodAffinityTerm(Wire):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None
    match_label_keys: list[str] = []
    mismatch_label_keys: list[str] = []


class PodPreference(Wire):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Wire):
    required: list[PodAffinityTerm] = field(default=[], name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: list[PodPreference] = field(default=[], name="preferredDuringSchedulingIgnoredDuringExecution")


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(Wire):
    max_skew: int
    topology_key: str
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] = []
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Taint(Value, frozen=True):
    key: str
    effect: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return selectors.compares(taint.value, self.operator, self.value)
        return self.operator == "Exists" or self.value == taint.value


class Resources(Wire):
    requests: Quantities = {}
    limits: Quantities = {}


class Port(Value, frozen=True):
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="0.0.0.0", name="hostIP")


class Container(Wire):
    name: str = ""
    image: str = ""
    resources: Resources | None = None
    ports: list[Port] = []
    restart_policy: str = ""


class VolumeSource(Wire):
    """The few fields that matter of any kind of volume."""

    medium: str = ""
    claim_name: str = ""
    read_only: bool = False
    pd_name: str = ""
    volume_id: str = field(default="", name="volumeID")
    disk_uri: str = field(default="", name="diskURI")
    iqn: str = ""
    pool: str = ""
    image: str = ""


class ClaimSpec(Wire):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: list[str] = []
    resources: Resources | None = None
    selector: LabelSelector | None = None


class ClaimTemplate(Wire):
    spec: ClaimSpec


class EphemeralVolume(Wire):
    volume_claim_template: ClaimTemplate


class InTreeDisk(Wire, kw_only=True):
    """The disks that a CSI driver now attaches, as both a pod's volume and a PersistentVolume name them."""

    gce_persistent_disk: VolumeSource | None = None
    aws_elastic_block_store: VolumeSource | None = None
    azure_disk: VolumeSource | None = None
    cinder: VolumeSource | None = None
    portworx_volume: VolumeSource | None = None


class Volume(InTreeDisk):
    name: str = ""
    empty_dir: VolumeSource | None = None
    host_path: VolumeSource | None = None
    persistent_volume_claim: VolumeSource | None = None
    ephemeral: EphemeralVolume | None = None
    iscsi: VolumeSource | None = None
    rbd: VolumeSource | None = None


class Named(Wire):
    name: str = ""


class PodClaim(Value, frozen=True):
    name: str = ""
    resource_claim_name: str = ""  # without one, each pod gets a claim of its own from a template


class SchedulingGroup(Wire):
    pod_group_name: str = ""


class PodSpec(Wire):
    node_name: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    resources: Resources | None = None
    overhead: Quantities = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: list[SpreadConstraint] = []
    volumes: list[Volume] = []
    resource_claims: tuple[PodClaim, ...] = ()
    ephemeral_containers: list[Named] = []
    scheduling_group: SchedulingGroup | None = None
    workload_ref: Named | None = None  # how Kubernetes 1.35 named the group
    active_deadline_seconds: int | None = None
    priority_class_name: str = ""
    priority: int | None = None
    scheduler_name: str = names.DEFAULT_SCHEDULER
    restart_policy: str = "Always"
    termination_grace_period_seconds: int = 30


class StateDetail(Wire):
    reason: str = ""
    exit_code: int | None = None


class ContainerState(Wire):
    waiting: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Wire):
    name: str = ""
    restart_count: int = 0
    state: ContainerState | None = None
    allocated_resources: Quantities = {}
    resources: Resources | None = None


class Condition(Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class PodStatus(Wire):
    phase: str = "Pending"
    reason: str = ""
    qos_class: str = ""
    nominated_node_name: str = ""
    start_time: datetime | None = None
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    ephemeral_container_statuses: list[ContainerStatus] = []


class Pod(Object):
    spec: PodSpec
    status: PodStatus = field(default_factory=PodStatus)


def epoch(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
