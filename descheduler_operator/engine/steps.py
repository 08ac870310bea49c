"""What the core can ask a driver to do, and how the API server can answer a request."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import Usage
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import Attempt, History
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.plan import Move, Plan
from descheduler_operator.policy.spec import Spec


@dataclass(frozen=True, kw_only=True)
class Evict:
    """A request to the Eviction API."""

    namespace: str
    name: str
    uid: str  # a StatefulSet's replacement has the same name, so only this keeps us from evicting it too
    reason: str
    grace_seconds: int | None
    may_migrate: bool  # a webhook may refuse it, and move the pod in the background


@dataclass(frozen=True, kw_only=True)
class Detach:
    """A patch that takes a pod out of its ReplicaSet's count. The pod runs on, and carries all that Attach needs."""

    namespace: str
    name: str
    uid: str
    replica_set_uid: str  # of the owner reference that ceases to be the controller
    template_hash: str
    until: float  # after this, anyone may attach it again


@dataclass(frozen=True, kw_only=True)
class Attach:
    """The patch that takes a Detach back. It changes nothing on a pod that is attached."""

    namespace: str
    name: str
    uid: str
    replica_set_uid: str  # empty when that reference is gone, or the pod has found another controller
    template_hash: str


Request = Evict | Detach | Attach


class Answer(Enum):
    ACCEPTED = auto()
    BACKGROUND = auto()  # a webhook has taken the eviction over
    BUDGET = auto()
    DENIED = auto()
    WEBHOOK_FAILED = auto()  # the API server could not get a webhook's answer, so nothing happened
    GONE = auto()
    BUSY = auto()  # nothing happened, and a later try may work
    REFUSED = auto()
    UNKNOWN = auto()  # it may have happened


class Reply(NamedTuple):
    answer: Answer
    message: str = ""
    wait: float = 0


@dataclass(frozen=True)
class Wait:
    """Nothing is to be done until this time, or until something changes."""

    until: float


@dataclass(frozen=True)
class CatchUp:
    """Start to make sure that the caches have missed nothing up to this time. Do not wait for it."""

    to: float


@dataclass(frozen=True, kw_only=True)
class Think:
    """The two steps that run the planner on a snapshot of the cluster."""

    policy: str
    spec: Spec
    history: History
    options: Options
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class PlanCycle(Think):
    def on(self, snapshot: Snapshot, now: float, stopwatch: Callable[[], float] = float) -> Plan:
        return cycle.plan(snapshot, self.spec, self.history, now, self.options, stopwatch)


@dataclass(frozen=True, kw_only=True)
class Recheck(Think):
    """Read the policy and the pause afresh, and find which planned moves are still worth making."""

    moves: tuple[Move, ...]
    most: int  # it stops once it has found so many
    node_changes: int  # the cluster's count of them when the recheck began

    def on(self, snapshot: Callable[[], Snapshot], now: float) -> list[Move]:
        if not self.spec.safeguards.enabled:
            return list(self.moves[: self.most])  # upstream does not look again
        return cycle.validate(snapshot(), self.spec, self.history, now, self.options, self.moves, self.most)


@dataclass(frozen=True)
class Save:
    """Write the ledger."""

    history: History


@dataclass(frozen=True)
class Steer:
    """Put our taint on these nodes until these times, and take it off those with None. Return once it is seen."""

    changes: Mapping[str, float | None]


class Dispatch(NamedTuple):
    """The request that starts one attempt."""

    move: Move
    attempt: Attempt
    request: Evict | Detach


@dataclass(frozen=True)
class Send:
    """Make these requests, all at once."""

    dispatches: tuple[Dispatch, ...]


@dataclass(frozen=True)
class Settle:
    """Make these requests, all at once. Each ends a surge."""

    requests: tuple[Evict | Attach, ...]


Step = Wait | CatchUp | PlanCycle | Recheck | Save | Steer | Send | Settle
