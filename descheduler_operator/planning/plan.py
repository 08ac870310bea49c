"""What one cycle decided, and why."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.ledger.goals import Goal, Savings
from descheduler_operator.ledger.history import Attempt, Intent
from descheduler_operator.ledger.scoring import Probe
from descheduler_operator.planning.context import InVain
from descheduler_operator.planning.findings import Survey
from descheduler_operator.planning.reasons import PACING, Reason, Refusal
from descheduler_operator.policy.objectives import Objective

_SOFT_CURES = (Objective.AVAILABILITY, Objective.LOAD, Objective.PREFERENCES)


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """One eviction, whatever its intent."""

    pod: Pod
    workload: Workload
    policy: str = ""
    profile: str
    strategy: str
    step: str
    intent: Intent
    reason: str
    figures: dict[str, float]
    # The nodes that the replacement can land on, likeliest first. Empty when there is no forecast.
    expected: tuple[str, ...] = ()
    probe: Probe | None = None  # to learn from its landing how the scheduler scores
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

    def clashes(self, other: "Move | Attempt") -> bool:
        """Whether either one's taints would spoil the other's forecast, which did not know of them.

        A taint only lowers a node's score. So a forecast still holds when the taint is on no node that it expects.
        """
        return any(
            one.intent is Intent.MOVE and not {*one.expected, one.booked}.isdisjoint(another.steered)
            for one, another in ((self, other), (other, self))
            if another.steered
        )


class Spared(Struct, frozen=True):
    pod: Pod
    profile: str
    strategy: str
    refusal: Refusal
    policy: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class StrategyResult:
    policy: str = ""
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
    policy: str = ""
    step: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Weighing:
    """How the scheduler would weigh the nodes for a pod's replacement."""

    failed: dict[str, list[str]]  # the nodes, by the first filter that each fails
    feasible: list[str]
    scores: dict[str, dict[str, float]] | None  # of the best nodes, by plugin; None when it cannot be forecast
    steered: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class StepTrace:
    """What one step of a policy made of the traced pod."""

    unseen: str = ""  # why it does not look at the pod
    held: Refusal | None = None  # what would hold the pod, were it wanted
    passed: tuple[str, ...] = ()  # the checks that its last proposal passed
    spared: Refusal | None = None


@dataclass(slots=True, kw_only=True)
class Trace:
    """The planner's record of the pod that `Options.traced` names."""

    steps: dict[tuple[str, str], StepTrace] = field(default_factory=dict)  # by policy and step
    weighing: Weighing | None = None
    was_forecast: bool = False  # the weighing is a proposal's, after the moves before it; else it is before any move


@dataclass(slots=True, kw_only=True)
class Plan:
    summary: str = ""
    findings: Survey | None = None  # before any move; only a policy with objectives has them
    moves: list[Move] = field(default_factory=list)
    spared: list[Spared] = field(default_factory=list)
    strategies: list[StrategyResult] = field(default_factory=list)
    nodes: list[NodeReport] = field(default_factory=list)  # every node, the most extreme first
    notes: list[Note] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)  # these replace the policy's goals in the history
    freed_nodes: list[str] = field(default_factory=list)
    currency: str = ""
    is_priced_exactly: bool = False  # no node's cost is an estimate
    savings: Savings | None = None  # these replace the policy's in the history; None when it does not consolidate
    held_nodes: list[HeldNode] = field(default_factory=list)
    waiting_pods: list[WaitingPod] = field(default_factory=list)
    closed_nodes: dict[str, str] = field(default_factory=dict)  # why each is no destination
    unseen_nodes: dict[str, str] = field(default_factory=dict)  # why no strategy looks at each one's running pods
    trace: Trace = field(default_factory=Trace)

    @property
    def has_several_policies(self) -> bool:
        return len({result.policy for result in self.strategies}) > 1

    def in_vain(self, but_for: Collection[Reason] = ()) -> InVain:
        """The refused soft cures of the workloads that neither move in this plan nor wait for a turn."""
        refused = [each for each in self.spared if each.strategy in _SOFT_CURES]
        passing = {*PACING, Reason.NOT_IDLE, *but_for}
        at_work = {move.pod.owner for move in self.moves}
        at_work |= {each.pod.owner for each in self.spared if each.refusal.reason in passing}
        return {(e.profile, e.strategy, e.pod.uid): e.refusal for e in refused if e.pod.owner not in at_work}

    def name_of(self, part: Move | StrategyResult) -> str:
        """Its strategy, and its policy where there are several."""
        name = part.strategy if isinstance(part, Move) else part.name
        return f"{name} (policy {part.policy})" if self.has_several_policies else name

    def note(self, note: Note) -> None:
        if note not in self.notes:
            self.notes.append(note)
