"""Whether a proposed pod's replacement will land well, and what steering that takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from descheduler_operator.checks import probes
from descheduler_operator.cluster.nodes import Mask, overlap
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.candidate import Candidate, Landing
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.planning.view import View
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import fit, why_unfit
from descheduler_operator.scheduler.forecast import Forecast, Forecaster, Glance
from descheduler_operator.scheduler.samples import sample_size

_MOST_STEERING_ROUNDS = 4


def forecast(candidate: Candidate) -> Iterator[Refusal]:
    """The check of where the replacement lands. It leaves its finding in `candidate.landing`."""
    turn = candidate.turn
    if candidate.intent is Intent.CLEAN_UP:
        return
    if turn.is_full:
        yield Refusal(Reason.NOT_EXAMINED)
        return
    if (
        turn.forecast_limit.is_short
        and (verdict := turn.forecast_limit.verdict_on_a_replica(candidate.proposal)) is not None
    ):
        yield verdict
        return
    candidate.forecaster = candidate.view.forecaster(candidate.pod, surge=candidate.surge)
    approach = _Approach(candidate, candidate.forecaster)
    found = approach.move() if candidate.intent is Intent.MOVE else approach.restart()
    if isinstance(found, Landing) and turn.scope.node_fit and not _passes_node_fit(candidate, found):
        found = Refusal(Reason.NO_PLACE, "nodeFit finds none among the policy's and DefaultEvictor's nodes")
    if isinstance(found, Landing) or found.reason is not Reason.NOT_EXAMINED:
        turn.count_forecast(paid_off=isinstance(found, Landing), after_a_glance=approach.looked_promising)
    if isinstance(found, Landing) and found.expected and probes.is_due(candidate):
        found = replace(found, probe=probes.of(candidate, found))
    yield from _conclude(candidate, found)


def fit_alone(candidate: Candidate) -> Iterator[Refusal]:
    """Upstream's check, which asks only whether the pod fits somewhere."""
    view, proposal = candidate.view, candidate.proposal
    if proposal.intent is Intent.MOVE and np.count_nonzero(view.cycle_nodes) < 2:
        yield Refusal(Reason.NO_PLACE, "the policy has only one ready node")
    elif needs := [mask for mask in (proposal.must_fit, *candidate.turn.scope.node_fit) if mask is not None]:
        yield from _conclude(candidate, by_fit_alone(view, candidate.pod, needs, view.destinations.receivers))


def _conclude(candidate: Candidate, found: Landing | Refusal) -> Iterator[Refusal]:
    if isinstance(found, Landing):
        candidate.landing = found
    else:
        yield found


def _passes_node_fit(candidate: Candidate, landing: Landing) -> bool:
    booked, node_fit = landing.booked, candidate.turn.scope.node_fit
    if booked is not None and node_fit[0][booked] and candidate.view.nodes.names[booked] != candidate.pod.node:
        return True
    return isinstance(by_fit_alone(candidate.view, candidate.pod, node_fit, _elsewhere(candidate)), Landing)


def roomiest(moment: Moment, among: Mask) -> int:
    """The node to book when there is no forecast."""
    nodes = moment.nodes
    shares = [moment.requested(name) / np.maximum(nodes.allocatable(name), 1) for name in moment.template.requests]
    return int(np.argmin(np.where(among, np.max(shares, axis=0), np.inf)))


def _elsewhere(candidate: Candidate) -> Mask:
    """An autoscaler may drain an unneeded node all the same. So availability takes one only for want of any other."""
    view, pod, gain, objective = candidate.view, candidate.pod, candidate.proposal.gain, candidate.turn.asker.objective
    nodes, others = view.nodes, ~view.nodes.named([pod.node])
    if objective is Objective.AVAILABILITY and gain is not None and view.destinations.unneeded.any():
        suitable = nodes.obeying(pod.template.node_rule) & nodes.tolerated(pod.template.tolerations) & ~nodes.cordoned
        if (gain & suitable & others & view.destinations.receivers).any():
            return others & view.destinations.receivers
    return others & view.destinations.receivers_for(objective)


def by_fit_alone(view: View, pod: Pod, needs: list[Mask], receivers: Mask) -> Landing | Refusal:
    """The pod must fit another node in each of `needs`."""
    moment = view.moment(pod, others_held=True)
    others = receivers & ~view.nodes.named([pod.node])
    feasible = fit(moment) & others
    for nodes in needs:
        if not overlap(feasible, nodes):
            return Refusal(Reason.NO_GAIN if feasible.any() else Reason.NO_PLACE, why_unfit(moment, others & nodes))
    return Landing(booked=roomiest(moment, feasible & needs[0]))


class _Approach:
    """One proposal under the safeguards."""

    def __init__(self, candidate: Candidate, forecaster: Forecaster) -> None:
        self._candidate, self._forecaster = candidate, forecaster
        self._view, self._proposal, self._pod = candidate.view, candidate.proposal, candidate.pod
        self._blind = not candidate.view.can_forecast(candidate.pod)
        self._forecast_limit = candidate.turn.forecast_limit
        self._harmless: Mask | None = None  # see `Forecast.lands_in`
        self.looked_promising = False  # at a glance, which it gets once forecasts are rationed

    def restart(self) -> Landing | Refusal:
        view, forecaster = self._view, self._forecaster
        if view.steers and (escape := self._off_a_faulty_host()):
            return escape
        if forecaster.feasible.any():
            if self._blind:
                return Landing(roomiest(forecaster.placements[0].moment, forecaster.feasible))
            expected = forecaster.forecast(view.steered).nodes
            return Landing(expected[0], tuple(expected))
        # It may have to wait for the room that it leaves.
        moment = view.moment(self._pod)
        if not self._candidate.leaves_no_gap and (feasible := fit(moment)).any():
            return Landing(roomiest(moment, feasible))
        return Refusal(Reason.NO_PLACE, self._why_unfit(view.nodes.everywhere))

    def _off_a_faulty_host(self) -> Landing | None:
        """When the pod ails and most of its siblings on other nodes do not, its node is the likely cause."""
        view, pod, is_ailing = self._view, self._pod, self._proposal.is_ailing
        if not pod.node or not is_ailing(pod):
            return None
        siblings = [other for other in self._candidate.workload.pods if other.live and other.node not in ("", pod.node)]
        ailing = [other for other in siblings if is_ailing(other)]
        if 2 * len(ailing) >= len(siblings):
            return None
        wanted = (
            _elsewhere(self._candidate)
            & ~view.destinations.reserved
            & ~view.nodes.named(other.node for other in ailing)
        )
        if not (within_reach := wanted & self._forecaster.feasible).any():
            return None
        if self._blind:
            return Landing(roomiest(self._forecaster.placements[0].moment, within_reach), steered=(pod.node,))
        found = self._forecast(wanted)
        return found if isinstance(found, Landing) else None

    def move(self) -> Landing | Refusal:
        """A pod that lands on a node which is next in line moves twice. Only a drain that would stop accepts that."""
        view = self._view
        others = _elsewhere(self._candidate) & ~view.destinations.reserved
        found = self._move_to(others & ~view.destinations.next_in_line)
        if not (view.nodes.cordoned[view.node_of(self._pod)] and view.destinations.next_in_line.any()):
            return found
        if isinstance(found, Refusal):
            return self._move_to(others)
        return (
            found
            if found.wanted is None
            else replace(found, wanted=found.wanted | (others & view.destinations.next_in_line))
        )

    def _move_to(self, others: Mask) -> Landing | Refusal:
        proposal = self._proposal
        needed, feasible = self._needed_of(others), self._forecaster.feasible
        if not overlap(needed, feasible):
            return self._without_a_place(others, needed)
        wanted = others if proposal.gain is None else others & proposal.gain
        turn, unharmed = self._candidate.turn, others | self._view.nodes.named([self._pod.node])
        for concern, harmed in (
            () if proposal.breaks_hard_rule else turn.ranking.harms(self._pod, turn.step, turn.asker)
        ):
            wanted, unharmed = wanted & ~harmed, unharmed & ~harmed
            if not overlap(wanted, feasible):
                return Refusal(Reason.CONFLICT, concern)
        if self._blind:
            return Landing(
                roomiest(self._forecaster.placements[0].moment, wanted & feasible), wanted=wanted, blind=True
            )
        self._harmless = self._where_bad_luck_may_land_it(unharmed)
        if not self._forecast_limit.is_short:
            return self._forecast(wanted)
        found = self._forecast_if_promising(wanted)
        if isinstance(found, Refusal):
            self._for_its_replicas_too(Refusal(Reason.NOT_EXAMINED))  # their scores are alike, not equal
        return found

    def _where_bad_luck_may_land_it(self, unharmed: Mask) -> Mask | None:
        """A zone that has few nodes is missing from many of the scheduler's samples, and would never get its share.

        So a surge takes that chance, since it can be taken back, and so does availability, which is worth a second try.
        """
        turn, nodes = self._candidate.turn, self._view.nodes
        if sample_size(nodes.size) == nodes.size:
            return None
        if self._candidate.surge:
            return nodes.everywhere
        if turn.step.objective is not Objective.AVAILABILITY:
            return None
        own = turn.asker.change(self._pod)
        return unharmed if own is None else unharmed & (own <= 0)

    def _needed_of(self, nodes: Mask) -> Mask:
        """Those of which the pod must fit one."""
        for mask in (self._proposal.gain, self._proposal.must_fit):
            nodes = nodes if mask is None else nodes & mask
        return nodes

    def _forecast_if_promising(self, wanted: Mask) -> Landing | Refusal:
        view, glance = self._view, self._forecaster.glance()
        held = self._held if view.steers else view.steered
        winner = None if self._candidate.surge else glance.sure_rival(wanted, held, self._harmless)
        if winner is not None and not self._steering_may_help(glance, wanted):
            return Refusal(self._why_it_fails(winner))
        if not self._forecast_limit.admits(self._pod):
            return Refusal(Reason.NOT_EXAMINED)
        self.looked_promising = True
        return self._forecast(wanted)

    def _steering_may_help(self, glance: Glance, wanted: Mask) -> bool:
        """The first round of `_steer`: later rounds only add taints."""
        if not self._view.steers:
            return False
        steered = self._held | self._view.nodes.named([self._pod.node])
        needs_few = not self._are_too_many(steered | glance.rivals(wanted, steered))
        return needs_few or glance.sure_rival(wanted, steered, self._harmless) is None

    @property
    def _held(self) -> Mask:
        """The nodes that are steered whether this move is made or not."""
        hold = self._proposal.hold
        return self._view.steered if hold is None else self._candidate.turn.steered_by_others | hold

    def _are_too_many(self, steered: Mask) -> bool:
        return int(np.count_nonzero(steered & ~self._held)) > self._view.spec.steering.max_nodes

    def _why_it_fails(self, winner: int) -> Reason:
        return Reason.WOULD_RETURN if winner == self._view.node_of(self._pod) else Reason.WOULD_LAND_BADLY

    def _for_its_replicas_too(self, refusal: Refusal) -> Refusal:
        """Unless the pod's own place bears on it: its going may free room, or its node be wanted."""
        pod, forecaster, gain = self._pod, self._forecaster, self._proposal.gain
        frees_room = not all(placement.moment.own_room_held for placement in forecaster.placements)
        here = self._view.node_of(pod)
        could_be_wanted = forecaster.feasible[here] and (gain is None or gain[here])
        if not (frees_room or could_be_wanted):
            self._forecast_limit.remember_for_replicas(self._proposal, refusal)
        return refusal

    def _why_unfit(self, among: Mask) -> str:
        """Working this out takes longer than the fit test, so only the first few hundred pods are told."""
        return "" if self._forecast_limit.is_short else why_unfit(self._forecaster.placements[0].moment, among)

    def _without_a_place(self, others: Mask, needed: Mask) -> Landing | Refusal:
        placements = self._forecaster.placements
        strays = any((placement.feasible & ~needed).any() for placement in placements)
        new_node_would_do = self._proposal.breaks_hard_rule or self._proposal.new_node_would_do
        if new_node_would_do and self._view.safeguards.assume_node_provisioning and not strays:
            return Landing(provisioning=True)
        if self._forecast_limit.is_short:
            fits_another = overlap(others, self._forecaster.feasible)
            return self._for_its_replicas_too(Refusal(Reason.NO_GAIN if fits_another else Reason.NO_PLACE))
        closed = ~others & ~self._view.nodes.named([self._pod.node])
        fits_another = overlap(others, self._forecaster.feasible)
        if (would_do := self._needed_of(closed) & self._forecaster.feasible).any():
            return Refusal(
                Reason.NO_GAIN if fits_another else Reason.NO_PLACE, self._view.destinations.why_closed(would_do)
            )
        if fits_another:
            return Refusal(Reason.NO_GAIN, self._why_unfit(needed))
        return Refusal(Reason.NO_PLACE, self._why_unfit(others) or self._view.destinations.why_closed(closed))

    def _forecast(self, wanted: Mask) -> Landing | Refusal:
        view, held = self._view, self._held
        base = held if view.steers else view.steered
        forecast = self._forecaster.forecast(base)
        if forecast.lands_in(wanted, self._harmless):
            return self._with_the_best_side_effects(forecast, wanted, base)
        steering = self._steer(wanted, held, self._harmless)
        too_many = steering and self._are_too_many(steering[1])
        if steering and view.steers and not too_many:
            return self._with_the_best_side_effects(steering[0], wanted, steering[1])
        winner = next(node for node in forecast.nodes if not wanted[node])
        why = self._forecaster.why_preferred(winner, wanted, base)
        if steering and not too_many:
            if view.spec.steering.mode == "SoftTaint":
                why += "; steering needs deploy/steering applied"
            return Refusal(Reason.NEEDS_STEERING, why)
        if too_many:
            why += "; steering.maxNodes is too low to fix it"
        elif view.steers or self._avoids_for_a_taint(winner, wanted):
            why += "; steering would not fix it"
        return Refusal(self._why_it_fails(winner), why)

    def _with_the_best_side_effects(self, forecast: Forecast, wanted: Mask, steered: Mask) -> Landing:
        """Of the places that cure as much, an objective steers to those that help the others. A goal books its own."""
        turn = self._candidate.turn
        can_choose = self._view.steers and self._proposal.hold is None and turn.step.objective is not None
        effects = turn.ranking.side_effects(self._pod, turn.step, turn.asker) if can_choose else None
        if effects is None or self._candidate.intent is not Intent.MOVE:
            return self._landing(forecast, wanted, steered)
        staying = wanted & ~self._view.destinations.unneeded  # no side effect is worth keeping a node for
        otherwise = wanted if self._harmless is None else wanted | self._harmless
        levels = np.unique(effects[staying & self._forecaster.feasible])[:-1]
        # The best level mostly works. Where it does not, halving finds the best that takes few enough taints.
        low, high, best = 0, len(levels), (forecast, steered)
        while low < high:
            tried = (low + high) // 2 if low else 0
            better = staying & (effects <= levels[tried])
            is_there = forecast.lands_in(better, otherwise)
            found = (forecast, steered) if is_there else self._steer(better, self._held, otherwise)
            if found and not self._are_too_many(found[1]) and found[0].lands_in(wanted, self._harmless):
                best, high = found, tried
            else:
                low = tried + 1
        return self._landing(best[0], wanted, best[1])

    def _avoids_for_a_taint(self, winner: int, wanted: Mask) -> bool:
        """Whether each wanted node has more soft taints against the pod than the winner has."""
        against = self._view.nodes.untolerated(self._pod.template.tolerations, "PreferNoSchedule")
        return bool(against[wanted & self._forecaster.feasible].min() > against[winner])

    def _steer(self, wanted: Mask, held: Mask, harmless: Mask | None) -> tuple[Forecast, Mask] | None:
        """Taint the source, then each unwanted node that still wins, until the forecast is good."""
        steered = held | self._view.nodes.named([self._pod.node])
        for _ in range(_MOST_STEERING_ROUNDS):
            forecast = self._forecaster.forecast(steered)
            if forecast.lands_in(wanted, harmless):
                return forecast, steered
            rivals = self._forecaster.rivals(wanted, steered) & ~steered
            if not rivals.any():
                break
            steered = steered | rivals
        return None

    def _landing(self, forecast: Forecast, wanted: Mask, steered: Mask) -> Landing:
        view = self._view
        # The strategy's goal will steer what it holds. A recheck stores no goal, so there the move must.
        by_others = view.steered if self._candidate.turn.is_recheck else self._held
        sure = wanted & self._forecaster.feasible
        booked = next((node for node in forecast.nodes if sure[node]), int(np.argmax(sure)))
        return Landing(booked, tuple(forecast.nodes), wanted, tuple(view.nodes.names_of(steered & ~by_others)))
