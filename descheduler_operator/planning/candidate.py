"""A proposal on its way through the checks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct
from propcache import cached_property

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.ledger.history import Intent
from descheduler_operator.ledger.scoring import Probe
from descheduler_operator.owners.base import Due, Succession, When
from descheduler_operator.owners.model import succession_in
from descheduler_operator.planning.forecast_limit import ForecastLimit
from descheduler_operator.planning.in_flight import Flight
from descheduler_operator.planning.plan import Move
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import Protections
from descheduler_operator.planning.ranking import Ranked, Ranking
from descheduler_operator.planning.reasons import Refusal
from descheduler_operator.planning.scope import Scope
from descheduler_operator.planning.view import View
from descheduler_operator.policy.spec import Step
from descheduler_operator.scheduler.forecast import Forecaster

# There is no point in forecasting more moves than maxInFlight lets through before the next cycle plans afresh.
_MOST_FORECAST_MOVES = 2000


class Charge(Struct, frozen=True):
    """One unit of an allowance that the eviction would spend, and what to say if none is left."""

    key: tuple[str, str]
    allowed: int | None
    refusal: Refusal


@dataclass(frozen=True, slots=True)
class Landing:
    """Where the replacement goes."""

    booked: int | None = None
    expected: tuple[int, ...] = ()
    wanted: Mask | None = None
    steered: tuple[str, ...] = ()
    blind: bool = False
    provisioning: bool = False
    probe: Probe | None = None


_NO_LANDING = Landing()


class Turn:
    """What the checks know of the step of the policy that makes the proposals."""

    def __init__(self, view: View, step: Step, ranking: Ranking, *, is_recheck: bool) -> None:
        self.view, self.step, self.ranking, self.is_recheck = view, step, ranking, is_recheck
        self.asker: Ranked  # the step's concern that is proposing
        self.scope = Scope(view, step)
        self.protections = Protections(view, step, self.scope)
        self.goals = [goal for goal in view.account.goals if goal.step == step.key and goal.expires > view.now]
        self.rehearsing = False
        self.forecast_limit = ForecastLimit(view, is_recheck=is_recheck)

    @property
    def is_full(self) -> bool:
        return len(self.view.moves) >= _MOST_FORECAST_MOVES and not self.rehearsing

    @cached_property
    def steered_by_others(self) -> Mask:
        """A cycle replaces the step's goals, and with them their taints. A recheck does not."""
        return self.view.steered if self.is_recheck else self.view.steered_without(self.step.key)

    @cached_property
    def must_wait(self) -> bool:
        """Whether a step of a lower order has a move planned or open. Those steps have had their turn by now."""
        view = self.view
        if not any(self.step.order) or self.goals:  # a goal is finished, or a node would be left half emptied
            return False
        before = {(view.options.policy, step.key) for step in view.spec.steps() if step.order < self.step.order}
        work: list[Move | Flight] = [*view.moves, *view.in_flight.open]
        return any(each.intent is Intent.MOVE and (each.policy, each.step) in before for each in work)

    def count_forecast(self, *, paid_off: bool, after_a_glance: bool = False) -> None:
        """One that pays off in a rehearsal earns nothing, since it may yet be undone."""
        if not (paid_off and self.rehearsing):
            self.forecast_limit.count(paid_off=paid_off, after_a_glance=after_a_glance)


class Candidate:
    """A check reads it, and may add what it has found out for the checks after it."""

    def __init__(self, turn: Turn, proposal: Proposal) -> None:
        self.turn, self.view, self.proposal, self.pod = turn, turn.view, proposal, proposal.pod
        self.surge = self.is_trial = False
        self.forecaster: Forecaster | None = None
        self.landing = _NO_LANDING
        self.charges: list[Charge] = []

    @cached_property
    def workload(self) -> Workload:
        return self.view.snapshot.workloads.of(self.pod)

    @cached_property
    def succession(self) -> Succession:
        return succession_in(self.view.snapshot, self.pod)

    @property
    def migrates(self) -> bool:
        return self.succession.when is When.BEFORE_EXIT

    @property
    def leaves_no_gap(self) -> bool:
        """The pod serves on until its replacement does."""
        return self.surge or self.migrates

    @property
    def intent(self) -> Intent:
        """Whatever was proposed, evicting a pod that nothing will replace only cleans it up."""
        return Intent.CLEAN_UP if self.succession.due is Due.NO else self.proposal.intent

    @property
    def problems(self) -> dict[str, float]:
        if self.proposal.problem is None:
            return {}
        name, severity = self.proposal.problem
        return {f"{self.view.options.policy} {self.turn.step.key} {name}": severity}


class Check(NamedTuple):
    name: str  # as `explain` shows it
    run: Callable[[Candidate], Iterator[Refusal | Charge]]
    even_if_finished: bool = False  # a pod that has finished serves nobody, so most checks pass it by


class Checks(NamedTuple):
    of_the_pod: tuple[Check, ...]  # these hold it wherever it might go, so a strategy can ask before it proposes
    of_its_turn: tuple[Check, ...]  # whether it may go now
    of_its_landing: tuple[Check, ...]
