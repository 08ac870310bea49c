"""What the core has to tell. The operator turns it into logs, events, metrics and status."""

from dataclasses import dataclass

from descheduler_operator.engine.steps import Reply
from descheduler_operator.ledger.history import Attempt
from descheduler_operator.planning.plan import Move, Plan


@dataclass(frozen=True, kw_only=True)
class Planned:
    policy: str
    plan: Plan
    trigger: str  # what started the cycle
    started: float
    seconds: float
    dry_run: bool


@dataclass(frozen=True)
class CycleEnded:
    """A cycle that had moves to make will make no more."""

    policy: str
    why_short: str  # only true if it made fewer than it planned


@dataclass(frozen=True)
class Answered:
    attempt: Attempt
    move: Move
    reply: Reply


@dataclass(frozen=True)
class Lost:
    """A request got no reply, and turned out not to have arrived."""

    attempt: Attempt


@dataclass(frozen=True)
class Confirmed:
    attempt: Attempt


@dataclass(frozen=True)
class Landed:
    attempt: Attempt


@dataclass(frozen=True)
class Closed:
    attempt: Attempt


@dataclass(frozen=True)
class Forgotten:
    """The policy is gone."""

    policy: str


News = Forgotten | Planned | CycleEnded | Answered | Lost | Confirmed | Landed | Closed
