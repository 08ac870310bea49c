"""Whether a proposed pod's replacement will land well, and what steering that takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.context import Context
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.scheduler.filters import fit, why_unfit
from descheduler_operator.scheduler.forecast import Forecast, Forecaster
from descheduler_operator.scheduler.moment import Moment

_MOST_STEERING_ROUNDS = 4
Objections = Callable[[Pod], Iterable[tuple[str, Mask]]]


@dataclass(frozen=True, slots=True)
class Landing:
    booked: int | None = None
    expected: tuple[int, ...] = ()
    wanted: Mask | None = None
    steered: tuple[str, ...] = ()
    blind: bool = False
    provisioning: bool = False


def roomiest(moment: Moment, among: Mask) -> int:
    """The node to book when there is no forecast."""
    nodes = moment.nodes
    shares = [moment.requested(name) / np.maximum(nodes.allocatable(name), 1) for name in moment.template.requests]
    return int(np.argmin(np.where(among, np.max(shares, axis=0), np.inf)))


def elsewhere(context: Context, pod: Pod) -> Mask:
    return context.receivers & ~context.nodes.named([pod.node])


def can_forecast(context: Context, pod: Pod) -> bool:
    return context.spec.scoring(pod.template.scheduler_name) is not None and not pod.template.has_resource_claims


def forecaster_of(context: Context, pod: Pod, *, surge: bool = False) -> Forecaster:
    packing = context.spec.scoring(pod.template.scheduler_name) == "Packing"
    return Forecaster(context.overlay, pod, packing=packing, grace=context.spec.grace_period_seconds, surge=surge)


def by_fit_alone(context: Context, pod: Pod, needs: list[Mask]) -> Landing | Refusal:
    """With safeguards off: the pod must fit another node in each of `needs`."""
    moment = Moment(context.overlay, pod, pod.template, others_held=True)
    others = elsewhere(context, pod)
    feasible = fit(moment) & others
    for nodes in needs:
        if not (feasible & nodes).any():
            return Refusal(Reason.NO_GAIN if feasible.any() else Reason.NO_PLACE, why_unfit(moment, others & nodes))
    return Landing(booked=roomiest(moment, feasible & needs[0]))


class Approach:
    """One proposal under the safeguards."""

    def __init__(self, context: Context, proposal: Proposal, *, surge: bool) -> None:
        self._context, self._proposal, self._pod, self._surge = context, proposal, proposal.pod, surge
        self._blind = not can_forecast(context, self._pod)

    @cached_property
    def _forecaster(self) -> Forecaster:
        return forecaster_of(self._context, self._pod, surge=self._surge)

    def restart(self) -> Landing | Refusal:
        context, forecaster = self._context, self._forecaster
        if forecaster.feasible.any():
            if self._blind:
                return Landing(roomiest(forecaster.placements[0].moment, forecaster.feasible))
            expected = forecaster.forecast(context.steered).nodes
            return Landing(expected[0], tuple(expected))
        # It may have to wait for the room that it leaves.
        moment = Moment(context.overlay, self._pod, self._pod.template)
        if not self._surge and (feasible := fit(moment)).any():
            return Landing(roomiest(moment, feasible))
        return Refusal(Reason.NO_PLACE, why_unfit(forecaster.placements[0].moment, context.nodes.everywhere))

    def move(self, objections: Objections) -> Landing | Refusal:
        context, proposal = self._context, self._proposal
        others = elsewhere(context, self._pod) & ~context.reserved
        gain = others if proposal.gain is None else others & proposal.gain
        needed = gain if proposal.must_fit is None else gain & proposal.must_fit
        if not (needed & self._forecaster.feasible).any():
            return self._without_a_place(others, needed)
        wanted, feasible = gain, self._forecaster.feasible
        for strategy, unwanted in () if proposal.breaks_hard_rule else objections(self._pod):
            wanted = wanted & ~unwanted
            if not (wanted & feasible).any():
                return Refusal(Reason.CONFLICT, strategy)
        if self._blind:
            return Landing(
                roomiest(self._forecaster.placements[0].moment, wanted & feasible), wanted=wanted, blind=True
            )
        return self._forecast(wanted)

    def _without_a_place(self, others: Mask, needed: Mask) -> Landing | Refusal:
        placements = self._forecaster.placements
        strays = any((placement.feasible & ~needed).any() for placement in placements)
        if self._proposal.breaks_hard_rule and self._context.safeguards.assume_node_provisioning and not strays:
            return Landing(provisioning=True)
        moment = placements[0].moment
        if (others & self._forecaster.feasible).any():
            return Refusal(Reason.NO_GAIN, why_unfit(moment, needed))
        closed = ~others & ~self._context.nodes.named([self._pod.node])
        return Refusal(Reason.NO_PLACE, why_unfit(moment, others) or self._context.why_closed(closed))

    def _forecast(self, wanted: Mask) -> Landing | Refusal:
        context, hold = self._context, self._proposal.hold
        held = context.steered if hold is None else context.steered | hold
        base = held if context.steers else context.steered
        forecast = self._forecaster.forecast(base)
        if forecast.lands_in(wanted):
            return self._landing(forecast, wanted, ())
        steering = self._steer(wanted, held)
        too_many = steering and np.count_nonzero(steering[1] & ~held) > context.spec.steering.max_nodes
        if steering and context.steers and not too_many:
            return self._landing(steering[0], wanted, tuple(context.nodes.names_of(steering[1] & ~held)))
        winner = next(node for node in forecast.nodes if not wanted[node])
        why = self._forecaster.why_preferred(winner, wanted, base)
        if steering and not too_many:
            lacks_right = context.spec.steering.mode == "SoftTaint"
            return Refusal(Reason.NEEDS_STEERING, why + "; steering needs deploy/steering applied" * lacks_right)
        if too_many:
            why += "; steering.maxNodes is too low to fix it"
        elif context.steers or "TaintToleration" in why:
            why += "; steering would not fix it"
        return Refusal(Reason.WOULD_RETURN if winner == context.node_of(self._pod) else Reason.WOULD_LAND_BADLY, why)

    def _steer(self, wanted: Mask, held: Mask) -> tuple[Forecast, Mask] | None:
        """Taint the source, then each unwanted node that still wins, until the forecast is good."""
        steered = held | self._context.nodes.named([self._pod.node])
        for _ in range(_MOST_STEERING_ROUNDS):
            forecast = self._forecaster.forecast(steered)
            if forecast.lands_in(wanted):
                return forecast, steered
            rivals = self._forecaster.rivals(wanted, steered) & ~steered
            if not rivals.any():
                break
            steered = steered | rivals
        return None

    def _landing(self, forecast: Forecast, wanted: Mask, steered: tuple[str, ...]) -> Landing:
        sure = wanted & self._forecaster.feasible
        booked = next((node for node in forecast.nodes if sure[node]), int(np.argmax(sure)))
        return Landing(booked, tuple(forecast.nodes), wanted, steered)
