"""Each strategy's arguments. A class is named for its plugin, and its docstring goes into the reference."""

from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field

from descheduler_operator.policy.base import (
    Choice,
    Count,
    LabelSelector,
    Model,
    Positive,
    Rule,
    SelectorText,
    Text,
    Texts,
    filled,
)
from descheduler_operator.policy.states import State

ExitCodes = Annotated[list[Annotated[int, Field(ge=-(2**31), le=2**31 - 1)]], Field(max_length=256)]
RestartState = Literal["Running", "CrashLoopBackOff"]
AffinityType = Literal[
    "requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"
]


class Arguments(Model):
    """Where a strategy applies."""

    point: ClassVar[str] = "deschedule"

    namespaces: Choice = Choice()
    """The namespaces whose pods it may evict."""
    label_selector: LabelSelector = LabelSelector()
    """Only pods with these labels."""
    owner_kinds: Choice = Choice()
    """The kinds of direct or top-level owner whose pods it may evict, such as Deployment or CronJob."""
    node_selector: SelectorText = ""
    """The nodes that it looks at, such as pool=general. For DefaultEvictor: the destinations of nodeFit."""


class RemoveDuplicates(Arguments):
    """Spreads the replicas of one owner over the nodes that can take them."""

    point = "balance"

    exclude_owner_kinds: Texts = []
    """Leave pods with a direct or top-level owner of these kinds."""


class RemovePodsViolatingTopologySpreadConstraint(Arguments):
    """Restores pods' topology spread constraints."""

    point = "balance"

    constraints: list[Literal["DoNotSchedule", "ScheduleAnyway"]] = Field([], max_length=4)
    """The whenUnsatisfiable values to act on. Empty means DoNotSchedule."""
    topology_balance_node_fit: bool = True
    """With safeguards off, spare a pod that fits in no smaller domain."""


class MakeRoomForPendingPods(Arguments):
    """Gathers scattered free room on one node, for a pod that fits nowhere."""

    point = "balance"

    min_pending_seconds: Count = 300
    """How long the pod must have been unschedulable, so that an autoscaler goes first."""


class RemovePodsViolatingInterPodAntiAffinity(Arguments):
    """Moves a pod away from pods that its own anti-affinity repels."""

    include_preferred: bool = False
    """Also repair preferred terms, where the forecast destination is strictly better."""


class RemovePodsViolatingPodAffinity(Arguments):
    """Moves a pod whose required pod affinity no longer holds to a node where it does."""

    include_preferred: bool = False
    """Also repair preferred terms, where the forecast destination is strictly better."""


class RemovePodsViolatingNodeAffinity(Arguments):
    """Moves a pod whose node no longer matches its node affinity."""

    node_affinity_type: list[AffinityType] = Field(min_length=1, max_length=4)
    """The kinds of affinity to repair, in order."""
    include_node_selector: bool = False
    """Also move a pod whose nodeSelector no longer matches its node."""


class RemovePodsViolatingNodeTaints(Arguments):
    """Moves a pod that does not tolerate a NoSchedule taint of its node."""

    include_prefer_no_schedule: bool = False
    """Count PreferNoSchedule taints too."""
    excluded_taints: Texts = []
    """Taints that do not count, as key or key=value."""
    included_taints: Texts = []
    """The only taints that count. Name a cordon's, a kubelet's or an autoscaler's taint here to drain for it."""

    rules = (
        Rule(
            "includedTaints",
            "set includedTaints or excludedTaints, not both",
            f"!({filled('includedTaints')} && {filled('excludedTaints')})",
            lambda self: not (self.included_taints and self.excluded_taints),
        ),
    )


class RemovePodsHavingTooManyRestarts(Arguments):
    """Restarts a pod whose containers keep restarting."""

    pod_restart_threshold: Positive
    """The sum of restart counts from which a pod goes."""
    including_init_containers: bool = False
    """Look at init containers too."""
    states: list[State] = Field([], max_length=32)
    """Only pods in one of these states: Running or CrashLoopBackOff."""

    rules = (
        Rule(
            "states",
            "takes only Running and CrashLoopBackOff",
            f"!has(self.states) || self.states.all(s, s in {list(get_args(RestartState))})",
            lambda self: set(self.states) <= set(get_args(RestartState)),
        ),
    )


class ConditionFilter(Model):
    type: Text = ""
    """The condition's type."""
    status: Text = ""
    """The condition's status."""
    reason: Text = ""
    """The condition's reason."""
    min_time_since_last_transition_seconds: Count | None = None
    """How long it must have been so."""

    rules = (
        Rule(
            "type",
            "set at least one of type, status, reason and minTimeSinceLastTransitionSeconds",
            f"{filled('type')} || {filled('status')} || {filled('reason')}"
            " || has(self.minTimeSinceLastTransitionSeconds)",
            lambda s: s.type or s.status or s.reason or s.min_time_since_last_transition_seconds is not None,
        ),
    )


class PodLifeTime(Arguments):
    """Restarts, or cleans up, a pod that matches every filter that is set."""

    max_pod_life_time_seconds: Count | None = None
    """Only pods older than this."""
    states: list[State] = Field([], max_length=32)
    """Only pods in one of these states: a phase, or a kubelet's reason, such as ImagePullBackOff or OutOfcpu."""
    conditions: list[ConditionFilter] = Field([], max_length=16)
    """Only pods with a condition that matches one of these."""
    exit_codes: ExitCodes = []
    """Only pods with a container that ended with one of these codes."""
    including_init_containers: bool = False
    """Look at init containers too."""
    including_ephemeral_containers: bool = False
    """Match states against ephemeral containers too."""

    rules = (
        Rule(
            "maxPodLifeTimeSeconds",
            "set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes",
            f"has(self.maxPodLifeTimeSeconds) || {filled('states')} || {filled('conditions')} || {filled('exitCodes')}",
            lambda s: s.max_pod_life_time_seconds is not None or s.states or s.conditions or s.exit_codes,
        ),
    )


class RestartOnSchedule(Arguments):
    """Restarts the pods whose team asks for it with a restart-schedule annotation."""

    starting_deadline_seconds: Annotated[int, Field(ge=1, le=7 * 86400)] = 4 * 3600
    """For how long after a due time its restarts may begin. Pods that are left then wait for the next."""


class RemoveFailedPods(Arguments):
    """Cleans up pods in phase Failed."""

    min_pod_lifetime_seconds: Count = 3600
    """Only pods created at least this long ago."""
    exclude_owner_kinds: Texts = []
    """Leave pods with a direct or top-level owner of these kinds."""
    reasons: Texts = []
    """Only pods that failed, or have a container that stopped, for one of these reasons."""
    exit_codes: ExitCodes = []
    """Only pods with a container that ended with one of these codes."""
    including_init_containers: bool = False
    """Look at init containers too."""
