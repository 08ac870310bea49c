"""What one cycle decided, and why."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning.history import Goal, Intent
from descheduler_operator.planning.reasons import Refusal


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """One eviction, whatever its intent."""

    pod: Pod
    workload: Workload
    profile: str
    strategy: str
    step: str
    intent: Intent
    reason: str
    figures: dict[str, float]
    # The nodes that the replacement can land on, likeliest first. Empty when there is no forecast.
    expected: tuple[str, ...] = ()
    booked: str = ""  # the node whose room the plan holds for it
    pays_off: Callable[[str], bool] | None = None  # whether landing on a node would be a gain
    # The nodes that must carry our taint before the eviction, until the replacement is bound.
    steered: tuple[str, ...] = ()
    usage: dict[str, float] = field(default_factory=dict)
    surge: bool = False
    sampled: bool = False  # the scheduler scores only some nodes, so `expected` is not complete
    blind: bool = False  # its scheduler or its resource claims cannot be forecast
    provisioning: bool = False  # it has no place until an autoscaler makes one
    trial: bool = False  # the one move that is tried while halted
    problems: dict[str, float] = field(default_factory=dict)  # what it cures, and how bad each is


@dataclass(frozen=True, slots=True)
class Spared:
    pod: Pod
    profile: str
    strategy: str
    refusal: Refusal


@dataclass(frozen=True, slots=True, kw_only=True)
class StrategyResult:
    profile: str
    name: str
    step: str
    evicted: int
    summary: str
    seconds: float


class NodeClass(StrEnum):
    OVERUTILIZED = "Overutilized"
    UNDERUTILIZED = "Underutilized"
    APPROPRIATE = "Appropriate"
    UNMEASURED = "Unmeasured"  # its reading is missing or stale
    UNJUDGED = "Unjudged"  # no utilization strategy looks at it


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeReport:
    """A node's load in percent, by resource."""

    name: str
    node_class: NodeClass
    judged_by: str  # "requested", "used", or "" when unjudged
    requested: dict[str, float]
    used: dict[str, float]
    requested_after: dict[str, float]
    used_after: dict[str, float]


@dataclass(frozen=True, slots=True)
class Note:
    """Something to tell the user that is about no one pod. `reason` is an identifier, fit for an Event."""

    reason: str
    message: str
    degraded: bool = False
    warning: bool = True


@dataclass(frozen=True, slots=True)
class HeldNode:
    """A node that consolidation cannot free."""

    node: str
    pod: str
    refusal: Refusal


@dataclass(frozen=True, slots=True)
class WaitingPod:
    """An unschedulable pod that room is being, was, or cannot be made for."""

    pod: str
    state: str  # MakingRoom, Running or OutOfReach
    node: str
    message: str


@dataclass(slots=True, kw_only=True)
class Plan:
    summary: str = ""
    moves: list[Move] = field(default_factory=list)
    spared: list[Spared] = field(default_factory=list)
    strategies: list[StrategyResult] = field(default_factory=list)
    nodes: list[NodeReport] = field(default_factory=list)  # every node, the most extreme first
    notes: list[Note] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)  # these replace the policy's goals in the history
    freed_nodes: list[str] = field(default_factory=list)
    held_nodes: list[HeldNode] = field(default_factory=list)
    waiting_pods: list[WaitingPod] = field(default_factory=list)
