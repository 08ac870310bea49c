"""What the core decides from: the Situation, which a driver observes, and the State, which only the core changes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypedDict, Unpack

from descheduler_operator.cluster.stores import Stores
from descheduler_operator.cluster.usage import Usage
from descheduler_operator.engine.news import News
from descheduler_operator.ledger.history import History
from descheduler_operator.ledger.retention import MOST_BYTES
from descheduler_operator.planning.context import InVain, Options
from descheduler_operator.planning.plan import Move
from descheduler_operator.policy.spec import Spec

LONG_AGO = -math.inf


@dataclass(frozen=True, eq=False, kw_only=True)
class Policy:
    """One generation of one policy."""

    name: str
    uid: str = ""
    generation: int = 1
    spec: Spec | None  # None when it is invalid
    fault: str = ""  # why it is invalid
    # The totals in its status when we first saw it.
    evicted: int = 0
    outcomes: Mapping[str, int] = field(default_factory=dict)

    @property
    def evicts(self) -> bool:
        return self.spec is not None and not (self.spec.dry_run or self.spec.suspend)


@dataclass(frozen=True, kw_only=True)
class Situation:
    cluster: Stores
    policies: Mapping[str, Policy]
    leading: bool = True
    stopping: bool = False  # the process is about to end
    paused_until: float = 0
    loading: bool = False  # the caches have not been filled yet
    stale: str = ""  # why the caches can no longer be trusted
    caught_up_to: float = math.inf  # the caches have missed nothing before this time
    catching_up_to: float = LONG_AGO  # the time of the last CatchUp
    ledger_bytes: int | None = MOST_BYTES  # how much the ledger's home can hold; a simulation's has no limit

    @property
    def sees_the_cluster(self) -> bool:
        return not (self.loading or self.stale)


class Inputs(NamedTuple):
    """What a cycle needs beside the caches."""

    options: Options
    usage: Usage
    read_at: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """One cycle of one policy: it gets its inputs, is planned, and then makes its moves in waves."""

    spec: Spec
    trigger: str
    started: float
    inputs: Inputs | None = None
    remaining: Mapping[str, Move] | None = None  # by pod UID; None until it is planned
    # The remaining moves that passed their recheck, and what that recheck saw.
    checked: tuple[Move, ...] = ()
    checked_at: float = LONG_AGO
    checked_node_changes: int = 0
    checked_ahead: bool = False  # they had to wait for room
    parked: Mapping[str, str] = field(default_factory=dict)  # by pod UID, the attempt whose landing it waits for
    not_before: float = LONG_AGO
    setbacks: int = 0
    troubled: frozenset[str] = frozenset()  # the namespaces in which a request has failed. Their moves go last
    why_short: str = "the rest no longer passed when checked again just before evicting"


@dataclass(frozen=True, eq=False, kw_only=True)
class Timer:
    """When a policy's next cycle is due, and how the policy stands meanwhile."""

    policy: Policy
    due: float = LONG_AGO
    run: Run | None = None
    inherits: bool = True  # its next cycle may be finishing one that a crash or an error cut short

    # For its status.
    observed_generation: int = 0  # the last that it has acted on
    fault: str = ""  # what is wrong with the policy
    error: str = ""  # why its last cycle could not run
    stale: str = ""  # why no cycle can run now
    trouble: str = ""  # what the API server last refused it
    waiting_for: str = ""  # what its planned moves wait for
    next_window: float | None = None

    # For its triggers.
    planned_at: float = LONG_AGO
    planning_seconds: float = 0
    has_paced_work: bool = False
    in_vain: InVain = field(default_factory=dict)  # by its last plan
    node_openings: int = 0  # the cluster's count of them when it last planned
    node_changes: int = 0  # likewise, when its last cycle began
    node_opened_at: float | None = None  # when the count that it heeds first rose
    triggered_at: float = LONG_AGO  # by the cluster, as against by our own moves
    evicted_at: float = LONG_AGO

    nodes_judged: int = -1  # the cluster's count of node changes when their health was last judged
    nodes_unhealthy: bool = False

    @property
    def is_live(self) -> bool:
        return self.policy.evicts and not self.fault

    @property
    def blocked(self) -> str:
        return self.stale or self.error


class Pending(NamedTuple):
    """An attempt that has begun, and whose request is still to be made."""

    move: Move
    attempt_id: str
    policy: str


class Retry(NamedTuple):
    at: float
    wait: float


# The fields that may change, so that mypy checks each change. A test keeps them in step with the classes.
class RunChanges(TypedDict, total=False):
    inputs: Inputs | None
    remaining: Mapping[str, Move] | None
    checked: tuple[Move, ...]
    checked_at: float
    checked_node_changes: int
    checked_ahead: bool
    parked: Mapping[str, str]
    not_before: float
    setbacks: int
    troubled: frozenset[str]
    why_short: str


class TimerChanges(TypedDict, total=False):
    due: float
    run: Run | None
    inherits: bool
    observed_generation: int
    fault: str
    error: str
    stale: str
    trouble: str
    waiting_for: str
    next_window: float | None
    planned_at: float
    planning_seconds: float
    has_paced_work: bool
    in_vain: InVain
    node_openings: int
    node_changes: int
    node_opened_at: float | None
    triggered_at: float
    evicted_at: float
    nodes_judged: int
    nodes_unhealthy: bool


class StateChanges(TypedDict, total=False):
    history: History
    saved: History
    saved_at: float
    timers: Mapping[str, Timer]
    wave: tuple[Pending, ...]
    retries: Mapping[tuple[type, str], Retry]
    binding: tuple[str, float] | None
    doubted: Mapping[str, float]
    lingering: Mapping[tuple[str, str], float]
    endings: tuple[float, ...]
    retainted: Mapping[str, float]
    retry_at: Mapping[type, float]
    news: tuple[News, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """Only the history outlives the process. All the rest can be found again from the cluster."""

    history: History
    saved: History  # as the ledger has it
    saved_at: float = LONG_AGO
    timers: Mapping[str, Timer] = field(default_factory=dict)
    wave: tuple[Pending, ...] = ()
    binding: tuple[str, float] | None = None  # the attempt whose landing the next move waits for, and until when
    doubted: Mapping[str, float] = field(default_factory=dict)  # by attempt, since when its reply is known to be lost
    # By the key and UID of an evicted pod that still shuts down, until when it is waited for.
    lingering: Mapping[tuple[str, str], float] = field(default_factory=dict)
    endings: tuple[float, ...] = ()  # when the last few moves ended
    retainted: Mapping[str, float] = field(default_factory=dict)  # by node, when we last changed its taint
    retry_at: Mapping[type, float] = field(default_factory=dict)  # by kind of step, after it failed
    retries: Mapping[tuple[type, str], Retry] = field(default_factory=dict)  # by kind of request, and detached pod
    news: tuple[News, ...] = ()  # for the driver to take

    @classmethod
    def from_ledger(cls, history: History) -> Self:
        return cls(history=history, saved=history)

    def but(self, **changes: Unpack[StateChanges]) -> Self:
        return replace(self, **changes)

    def telling(self, news: News) -> Self:
        return self.but(news=(*self.news, news))

    def with_timer(self, name: str, **changes: Unpack[TimerChanges]) -> Self:
        """The same state when nothing changes, so that a driver can tell at a glance."""
        timer = self.timers[name]
        if all(getattr(timer, key) == value for key, value in changes.items()):
            return self
        return self.but(timers={**self.timers, name: replace(timer, **changes)})

    def with_run(self, name: str, **changes: Unpack[RunChanges]) -> Self:
        run = self.timers[name].run
        return self.with_timer(name, run=replace(run, **changes)) if run else self

    @property
    def runs(self) -> dict[str, Run]:
        return {name: timer.run for name, timer in self.timers.items() if timer.run}
