"""The objects that own pods, or that say what becomes of a pod's group when one member goes."""

import msgspec
from msgspec import field

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.quantities import amounts
from descheduler_operator.cluster.templates import build_template

_UNPINNED = wire.PodSpec()


class _RollingUpdate(wire.Wire):
    max_surge: int | str = "25%"


class DeploymentStrategy(wire.Wire):
    type: str = "RollingUpdate"
    rolling_update: _RollingUpdate = field(default_factory=_RollingUpdate)


class _PodTemplate(wire.Wire):
    metadata: wire.Metadata = field(default_factory=wire.Metadata)
    spec: wire.PodSpec = field(default_factory=wire.PodSpec)


class _Partition(wire.Wire):
    partition: int = 0


class _UpdateStrategy(wire.Wire):
    type: str = "RollingUpdate"
    rolling_update: _Partition | None = None


class _ControllerSpec(wire.Wire):
    replicas: int | None = None
    selector: wire.LabelSelector | None = None
    template: _PodTemplate = field(default_factory=_PodTemplate)
    strategy: DeploymentStrategy | None = None
    update_strategy: _UpdateStrategy | None = None
    paused: bool = False
    min_ready_seconds: int = 0


class _ControllerStatus(wire.Wire):
    desired_number_scheduled: int | None = None
    updated_number_scheduled: int = 0


class Controller(wire.Object):
    """A Deployment, ReplicaSet, StatefulSet, ReplicationController, DaemonSet or Job."""

    spec: _ControllerSpec = field(default_factory=_ControllerSpec)
    status: _ControllerStatus = field(default_factory=_ControllerStatus)
    packed_pod_spec: bytes = b""  # in the caches, `spec.template.spec` keeps only its nodeName

    def __post_init__(self) -> None:
        wire.check_selector(self.spec.selector)

    @property
    def desired(self) -> int | None:
        return self.spec.replicas if self.spec.replicas is not None else self.status.desired_number_scheduled

    @property
    def makes_pods(self) -> bool:
        return self.spec.replicas != 0 and self.spec.strategy is None  # a Deployment makes ReplicaSets


def compact(controller: Controller) -> Controller:
    """Packs the pod spec, which is seldom read. Old ReplicaSets and finished Jobs are many, and keep none."""
    template = controller.spec.template
    controller.packed_pod_spec = b""
    if controller.makes_pods and template.spec.containers:
        _check_pod_spec(template.spec)
        controller.packed_pod_spec = msgspec.msgpack.encode(msgspec.structs.replace(template.spec, volumes=[]))
    template.spec = wire.PodSpec(node_name=template.spec.node_name) if template.spec.node_name else _UNPINNED
    return controller


def _check_pod_spec(spec: wire.PodSpec) -> None:
    """A bad one makes the object unreadable now, and fails no plan later."""
    for size in (spec.resources, *(container.resources for container in spec.containers + spec.init_containers)):
        if size:
            amounts(size.limits | size.requests)  # a limit stands in for a request that is left out
    if spec.affinity or spec.topology_spread_constraints:
        build_template(wire.Metadata(), spec, {})


class _Ordinals(wire.Wire):
    start: int = 0


class _StatefulSetSpec(_ControllerSpec):
    pod_management_policy: str = "OrderedReady"
    ordinals: _Ordinals = field(default_factory=_Ordinals)


class _StatefulSetStatus(_ControllerStatus):
    observed_generation: int = 0
    current_revision: str = ""
    update_revision: str = ""


class StatefulSet(Controller):
    spec: _StatefulSetSpec = field(default_factory=_StatefulSetSpec)
    status: _StatefulSetStatus = field(default_factory=_StatefulSetStatus)


class _ExitCodes(wire.Wire):
    operator: str = "In"
    values: list[int] = []


class _ConditionPattern(wire.Wire):
    type: str = ""
    status: str = "True"


class FailureRule(wire.Wire):
    action: str
    on_exit_codes: _ExitCodes | None = None
    on_pod_conditions: list[_ConditionPattern] | None = None


class _FailurePolicy(wire.Wire):
    rules: list[FailureRule] = []


class _JobSpec(_ControllerSpec):
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    backoff_limit: int | None = None
    backoff_limit_per_index: int | None = None
    pod_failure_policy: _FailurePolicy | None = None
    pod_replacement_policy: str = "TerminatingOrFailed"


class _Uncounted(wire.Wire):
    succeeded: list[str] = []
    failed: list[str] = []


class _State(wire.Wire):
    type: str = ""
    status: str = ""


class _JobStatus(_ControllerStatus):
    succeeded: int = 0
    failed: int = 0
    uncounted_terminated_pods: _Uncounted = field(default_factory=_Uncounted)
    conditions: list[_State] = []


class Job(Controller):
    spec: _JobSpec = field(default_factory=_JobSpec)
    status: _JobStatus = field(default_factory=_JobStatus)

    @property
    def finished(self) -> bool:
        endings = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
        return any(state.type in endings and state.status == "True" for state in self.status.conditions)

    @property
    def makes_pods(self) -> bool:
        return not self.finished


class CronJob(wire.Object):
    pass


class _Processor(wire.Wire):
    model: str = "host-model"


class _Domain(wire.Wire):
    cpu: _Processor = field(default_factory=_Processor)


class _MachineSpec(wire.Wire):
    eviction_strategy: str = ""
    domain: _Domain = field(default_factory=_Domain)


class _Migration(wire.Wire):
    completed: bool = False
    failed: bool = False


class _MachineStatus(wire.Wire):
    phase: str = ""
    node_name: str = ""
    evacuation_node_name: str = ""
    migration_state: _Migration | None = None
    conditions: list[_State] = []


class VirtualMachineInstance(wire.Object):
    spec: _MachineSpec = field(default_factory=_MachineSpec)
    status: _MachineStatus = field(default_factory=_MachineStatus)


class _PodGroupSpec(wire.Wire):
    min_member: int = 0


class PodGroup(wire.Object):
    """Volcano's."""

    spec: _PodGroupSpec = field(default_factory=_PodGroupSpec)


class _Gang(wire.Wire):
    min_count: int = 0


class _SchedulingPolicy(wire.Wire):
    gang: _Gang | None = None


class _DisruptionMode(wire.Wire):
    all: wire.Named | None = None


class _NativeGroupSpec(wire.Wire):
    scheduling_policy: _SchedulingPolicy = field(default_factory=_SchedulingPolicy)
    disruption_mode: _DisruptionMode | str = ""  # a word in v1alpha2


class NativePodGroup(wire.Object):
    spec: _NativeGroupSpec = field(default_factory=_NativeGroupSpec)

    @property
    def least(self) -> int:
        gang = self.spec.scheduling_policy.gang
        return gang.min_count if gang else 0

    @property
    def is_disrupted_whole(self) -> bool:
        mode = self.spec.disruption_mode
        return mode == "PodGroup" if isinstance(mode, str) else mode.all is not None
