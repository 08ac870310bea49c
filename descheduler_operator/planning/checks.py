"""The checks that a proposal passes, in order. The first that refuses decides.

A check is a generator that takes the Case. It yields a Refusal to stop the eviction, or a Charge for an allowance that
the eviction would spend, and passes by yielding nothing. To add one, write it and give it a line here.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from descheduler_operator.planning import allowances, budgets, landing, ownership, safeguards
from descheduler_operator.planning.case import Case, Charge
from descheduler_operator.planning.reasons import Reason, Refusal


class Check(NamedTuple):
    name: str  # as `explain` shows it
    run: Callable[[Case], Iterator[Refusal | Charge]]
    even_if_finished: bool = False  # a pod that has finished serves nobody, so most checks pass it by


class Checks(NamedTuple):
    of_the_pod: tuple[Check, ...]  # these hold it wherever it might go, so a strategy can ask before it proposes
    of_the_move: tuple[Check, ...]


def _protections(case: Case) -> Iterator[Refusal]:
    return case.turn.protections.refusals(case.pod)


def _idleness(case: Case) -> Iterator[Refusal]:
    if case.turn.must_wait:
        yield Refusal(Reason.NOT_IDLE)


SAFEGUARDED = Checks(
    of_the_pod=(
        Check("protections", _protections, even_if_finished=True),
        Check("back-off", safeguards.backoff, even_if_finished=True),
        Check("known owner", ownership.unknown_owner),
        Check("visibility", safeguards.visibility),
        Check("rollout", safeguards.rollout),
        Check("cost to its owner", ownership.cost_to_owner),
        Check("replacement", ownership.replacement),
        Check("batch work", safeguards.batch_work),
        Check("started", safeguards.still_starting),
        Check("last Ready pod", safeguards.last_ready_pod),
        Check("node health", safeguards.unhealthy_nodes),
        Check("halt", safeguards.halt),
        Check("own replacement", safeguards.starting_replacement),
    ),
    of_the_move=(
        Check("its profile's turn", _idleness, even_if_finished=True),
        Check("recurrence", safeguards.recurrence),
        Check("once an interval", budgets.restarted_already),
        Check("budgets over time", budgets.eviction_budgets, even_if_finished=True),
        Check("limits", allowances.limits, even_if_finished=True),
        Check("availability", allowances.availability),
        Check("disruption budgets", allowances.disruption_budgets),
        Check("its owner's pace", ownership.turns),
        Check("trial move", allowances.trial),
        Check("forecast", landing.forecast),
        Check("one at a time", allowances.one_at_a_time),
    ),
)

UPSTREAM = Checks(
    of_the_pod=(
        Check("protections", _protections, even_if_finished=True),
        Check("back-off", safeguards.backoff_from_denial, even_if_finished=True),
    ),
    of_the_move=(
        Check("its profile's turn", _idleness, even_if_finished=True),
        Check("once an interval", budgets.restarted_already),
        Check("budgets over time", budgets.eviction_budgets, even_if_finished=True),
        Check("limits", allowances.limits, even_if_finished=True),
        Check("fit", landing.fit_alone),
    ),
)
