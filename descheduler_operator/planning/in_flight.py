"""The work that was begun before this plan. It is the only part of planning that reads an Attempt."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from propcache import cached_property

from descheduler_operator.ledger.history import Attempt, History, Intent
from descheduler_operator.planning.plan import Move, Plan


class Flight(Struct, frozen=True, kw_only=True):
    """An eviction that the history remembers, or that an earlier policy has just planned."""

    policy: str
    step: str
    intent: Intent
    workload: str
    pod_uid: str
    replacement_uid: str = ""
    source: str
    destination: str  # where its replacement landed, or else is booked
    strayed: bool = False  # it landed on a node that is no better
    awaits_node: bool
    usage: Mapping[str, float]
    started: float
    is_open: bool = True
    closed: float | None = None
    blind: bool
    provisioning: bool
    trial: bool
    background: bool = False


def _attempted(attempt: Attempt) -> Flight:
    return Flight(
        policy=attempt.policy,
        step=attempt.step,
        intent=attempt.intent,
        workload=attempt.workload,
        pod_uid=attempt.pod_uid,
        replacement_uid=attempt.replacement_uid,
        source=attempt.source,
        destination=attempt.landed or attempt.booked,
        strayed=attempt.in_vain,
        awaits_node=attempt.awaits_node,
        usage=attempt.usage,
        started=attempt.started,
        is_open=attempt.is_open,
        closed=attempt.closed,
        blind=attempt.blind,
        provisioning=attempt.provisioning,
        trial=attempt.trial,
        background=attempt.background,
    )


def _planned(move: Move, now: float) -> Flight:
    return Flight(
        policy=move.policy,
        step=move.step,
        intent=move.intent,
        workload=move.workload.key,
        pod_uid=move.pod.uid,
        source=move.pod.node,
        destination=move.booked,
        awaits_node=move.intent is not Intent.CLEAN_UP,
        usage=move.usage,
        started=now,
        blind=move.blind,
        provisioning=move.provisioning,
        trial=move.trial,
    )


class InFlight:
    """`earlier` are the plans of the policies that had their turn before this one, and count as begun."""

    def __init__(self, history: History, earlier: Sequence[Plan], now: float) -> None:
        self._history, self._planned = history, [_planned(move, now) for plan in earlier for move in plan.moves]
        self.open: Sequence[Flight] = [*map(_attempted, history.open_attempts), *self._planned]
        self.open_workloads = frozenset(flight.workload for flight in self.open)
        self.starting_uids = frozenset(flight.replacement_uid for flight in self.open)
        new_goals = [goal for plan in earlier for goal in plan.goals]
        old_goals = [goal for account in history.accounts.values() for goal in account.goals]
        self.goals = [goal for goal in (*old_goals, *new_goals) if goal.expires > now]  # of every policy
        self.newly_held = [node for goal in new_goals for node in goal.steered]

    @cached_property
    def recent(self) -> Sequence[Flight]:
        return [*map(_attempted, self._history.attempts), *self._planned]

    @cached_property
    def replaced_at(self) -> Mapping[str, float]:
        """By the UID of each replacement."""
        return {flight.replacement_uid: flight.started for flight in self.recent}
