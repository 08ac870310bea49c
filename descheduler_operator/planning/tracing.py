"""Records in the plan what the planner did with one pod, so that `explain` has only to read it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.candidate import Candidate
from descheduler_operator.planning.plan import Plan, Weighing
from descheduler_operator.planning.view import View
from descheduler_operator.scheduler.filters import failures
from descheduler_operator.scheduler.forecast import Forecaster

_BEST = 5


def record_start(plan: Plan, view: View, pod: Pod) -> None:
    """The nodes as they are before any move. This stands if no proposal gets as far as a forecast."""
    if not pod.finished and not pod.unreadable:
        plan.trace.weighing = _weigh(view, pod, view.forecaster(pod), view.steered)


def record_proposal(plan: Plan, candidate: Candidate, passed: Sequence[str]) -> None:
    """Call it before the move is booked."""
    view, trace, key = candidate.view, plan.trace, (candidate.view.options.policy, candidate.turn.step.key)
    trace.steps[key] = replace(trace.steps[key], passed=tuple(passed))
    if candidate.forecaster is not None:
        steered = view.steered | view.nodes.named(candidate.landing.steered)
        if view.steers and candidate.proposal.hold is not None:
            steered |= candidate.proposal.hold
        trace.weighing, trace.was_forecast = _weigh(view, candidate.pod, candidate.forecaster, steered), True


def _weigh(view: View, pod: Pod, forecaster: Forecaster, steered: Mask) -> Weighing:
    nodes, placement = view.nodes, forecaster.placements[0]
    scores: dict[str, dict[str, float]] | None = {} if view.can_forecast(pod) else None
    if scores is not None and placement.feasible.any():
        by_plugin = placement.scores(steered)
        totals = np.nan_to_num(np.add.reduce(list(by_plugin.values())), nan=-1)
        for node in np.argsort(-totals, kind="stable")[:_BEST].tolist():
            if placement.feasible[node]:
                scores[nodes.names[node]] = {name: float(row[node]) for name, row in by_plugin.items() if row[node]}
    return Weighing(
        failed={name: nodes.names_of(mask) for name, mask in failures(placement.moment, nodes.everywhere).items()},
        feasible=nodes.names_of(placement.feasible),
        scores=scores,
        steered=nodes.names_of(steered),
    )
