"""The checks that a proposal passes, in order. The first that refuses decides.

A check is a generator that takes the Candidate. It yields a Refusal to stop the eviction, or a Charge for an allowance
that the eviction would spend, and passes by yielding nothing. To add one, write it and give it a line here.
"""

from collections.abc import Iterator

from descheduler_operator.checks import budgets, landing, limits, ownership, safeguards, scaling
from descheduler_operator.planning.candidate import Candidate, Check, Checks
from descheduler_operator.planning.reasons import Reason, Refusal


def _protections(candidate: Candidate) -> Iterator[Refusal]:
    return candidate.turn.protections.refusals(candidate.pod)


def _idleness(candidate: Candidate) -> Iterator[Refusal]:
    if not candidate.turn.rehearsing and candidate.turn.must_wait:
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
    of_its_turn=(
        Check("its profile's turn", _idleness, even_if_finished=True),
        Check("scaling", scaling.scaling),
        Check("recurrence", safeguards.recurrence),
        Check("once an interval", budgets.restarted_already),
        Check("budgets over time", budgets.eviction_budgets, even_if_finished=True),
        Check("limits", limits.limits, even_if_finished=True),
        Check("availability", limits.availability),
        Check("disruption budgets", limits.disruption_budgets),
        Check("its owner's pace", ownership.turns),
        Check("trial move", limits.trial),
    ),
    of_its_landing=(
        Check("nodes of a peak", scaling.passing_nodes),
        Check("forecast", landing.forecast),
        Check("one at a time", limits.one_at_a_time),
    ),
)

UPSTREAM = Checks(
    of_the_pod=(
        Check("protections", _protections, even_if_finished=True),
        Check("back-off", safeguards.backoff_from_denial, even_if_finished=True),
    ),
    of_its_turn=(
        Check("its profile's turn", _idleness, even_if_finished=True),
        Check("once an interval", budgets.restarted_already),
        Check("budgets over time", budgets.eviction_budgets, even_if_finished=True),
        Check("limits", limits.limits, even_if_finished=True),
    ),
    of_its_landing=(Check("fit", landing.fit_alone),),
)
