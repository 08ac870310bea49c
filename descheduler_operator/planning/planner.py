"""A strategy proposes, and the planner decides. What it accepts is booked, and all later proposals see that."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning import safeguards
from descheduler_operator.planning.allowances import BLIND, PROVISIONING, TRIAL, Allowances, Charge
from descheduler_operator.planning.context import Context
from descheduler_operator.planning.history import Goal, Intent
from descheduler_operator.planning.landing import Approach, Landing, Objections, by_fit_alone
from descheduler_operator.planning.plan import Move, Spared
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import Protections
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.spec import Step
from descheduler_operator.scheduler.samples import sample_size

# A strategy may make this many forecasts in vain, and a few more for each that pays off. After that it
# examines a different one in so many pods each cycle. This bounds a cycle on a large cluster where nothing can move.
_VAIN_FORECASTS, _VAIN_PER_MOVE, _THEN_ONE_IN = 300, 3, 200
# Nor is there a point in forecasting more moves than maxInFlight lets through before the next cycle plans afresh.
_MOST_FORECAST_MOVES = 2000


class Enough(Exception):
    """A recheck has all the moves that it asked for."""


class Planner:
    """The planner as one step of the policy sees it."""

    def __init__(self, context: Context, allowances: Allowances, step: Step, objections: Objections) -> None:
        self.context, self.step, self.allowances, self._objections = context, step, allowances, objections
        self.protections = Protections(context, step)
        self.nodes: Mask = context.cycle_nodes & context.nodes.selected(selectors.parse(step.args.node_selector))
        self.goals = [goal for goal in context.goals if goal.step == step.key]
        self.spared: dict[str, Spared] = {}
        evictor = step.profile.evictor
        fit_nodes = context.cycle_nodes & context.nodes.selected(selectors.parse(evictor.node_selector))
        self._node_fit = [fit_nodes] if evictor.node_fit else []
        self._rehearsing = False
        self._forecasts_left = _VAIN_FORECASTS

    def spare(self, pod: Pod, refusal: Refusal) -> Refusal:
        if not self._rehearsing:
            self.spared[pod.uid] = Spared(pod, self.step.profile.name, self.step.name, refusal)
        return refusal

    def objection(self, pod: Pod, intent: Intent = Intent.MOVE) -> Refusal | None:
        """What holds the pod wherever it might go."""
        if refusal := self.protections.refusal(pod):
            return refusal
        context, workload = self.context, self.context.snapshot.workloads.of(pod)
        refusal = safeguards.backoff(context, workload)
        if refusal or not context.guarded or pod.finished:
            return refusal
        return next(safeguards.refusals(context, pod, workload, intent), None)

    def movable(self, pods: list[Pod]) -> list[Pod]:
        """Those that nothing holds. The others are counted as spared."""
        return [pod for pod in pods if not ((refusal := self.objection(pod)) and self.spare(pod, refusal))]

    def fits(self, pod: Pod, *needs: Mask) -> bool:
        """Whether it passes nodeFit and fits a node of each of `needs`. Books nothing."""
        masks = [*needs, *self._node_fit]
        return not masks or isinstance(by_fit_alone(self.context, pod, masks), Landing)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Try moves without pacing, as if there were all the cycles that they need, then undo them."""
        mark, self._rehearsing = self.context.overlay.mark(), True
        try:
            yield
        finally:
            self._rehearsing = False
            self.context.overlay.rollback(mark)

    def new_goal(self, sources: list[str], resumed: Goal | None) -> Goal:
        """Keep work for later cycles. Only an eviction puts off a resumed goal's expiry."""
        patience = seconds(self.context.safeguards.goal_timeout)
        expires = resumed.expires if resumed else self.context.now + patience
        goal = Goal(step=self.step.key, sources=sources, expires=expires, patience=patience)
        self.context.plan.goals.append(goal)
        return goal

    def propose(self, proposal: Proposal) -> Refusal | None:
        """Accept and book the proposal, or say why not."""
        context, pod, options = self.context, proposal.pod, self.context.options
        if options.among is not None and pod.uid not in options.among and not self._rehearsing:
            return Refusal(Reason.NOT_EXAMINED)
        if refusal := self.objection(pod, proposal.intent) or self._decide(proposal):
            return self.spare(pod, refusal)
        if not self._rehearsing and len(context.plan.moves) == options.most:
            raise Enough
        return None

    def first_refused(self, proposals: Iterable[Proposal]) -> tuple[Pod, Refusal] | None:
        """Propose each in turn, and stop at the first refusal."""
        return next(((proposal.pod, refusal) for proposal in proposals if (refusal := self.propose(proposal))), None)

    def _decide(self, proposal: Proposal) -> Refusal | None:
        context, pod = self.context, proposal.pod
        workload = context.snapshot.workloads.of(pod)
        intent = proposal.intent if pod.owner and not pod.finished else Intent.CLEAN_UP
        judged = context.guarded and intent is Intent.MOVE
        if judged and (refusal := safeguards.recurrence(context, workload, self._problems(proposal))):
            return refusal
        surge = safeguards.needs_surge(context, pod, workload, intent)
        last = safeguards.may_be_last(context, pod, intent)
        charges = self.allowances.charges(pod, workload, self.step, surge=surge, may_be_last=last)
        charges += [TRIAL] * (context.guarded and pod.ready and context.history.next_trial is not None)
        if refusal := self.allowances.refusal(charges, unspent=self._rehearsing):
            return refusal
        landing = self._land(proposal, intent, surge=surge)
        if isinstance(landing, Refusal):
            return landing
        charges += [BLIND] * landing.blind + [PROVISIONING] * landing.provisioning
        if refusal := self.allowances.refusal(charges, unspent=self._rehearsing):
            return refusal
        self._book(self._move(proposal, workload, intent, landing, charges, surge=surge), landing, charges)
        return None

    def _land(self, proposal: Proposal, intent: Intent, *, surge: bool) -> Landing | Refusal:
        context, pod = self.context, proposal.pod
        if pod.finished or (context.guarded and intent is Intent.CLEAN_UP):
            return Landing()
        if not context.guarded:
            if proposal.intent is Intent.MOVE and np.count_nonzero(context.cycle_nodes) < 2:
                return Refusal(Reason.NO_PLACE, "the policy has only one ready node")
            needs = [*([] if proposal.must_fit is None else [proposal.must_fit]), *self._node_fit]
            return by_fit_alone(context, pod, needs) if needs else Landing()
        if not self._has_time_for(pod):
            return Refusal(Reason.NOT_EXAMINED)
        approach = Approach(context, proposal, surge=surge)
        landing = approach.move(self._objections) if intent is Intent.MOVE else approach.restart()
        if isinstance(landing, Landing) and self._node_fit and not self._passes_node_fit(pod, landing):
            landing = Refusal(Reason.NO_PLACE, "nodeFit finds none among the policy's and DefaultEvictor's nodes")
        self._forecasts_left += _VAIN_PER_MOVE if isinstance(landing, Landing) else -1
        return landing

    def _passes_node_fit(self, pod: Pod, landing: Landing) -> bool:
        booked = landing.booked
        known = booked is not None and self._node_fit[0][booked] and self.context.nodes.names[booked] != pod.node
        return bool(known) or self.fits(pod)

    @property
    def is_full(self) -> bool:
        return len(self.context.plan.moves) >= _MOST_FORECAST_MOVES and not self._rehearsing

    def _has_time_for(self, pod: Pod) -> bool:
        if self.is_full:
            return False
        if self._forecasts_left > 0 or self.context.options.among is not None:
            return True
        return zlib.crc32(f"{pod.uid} {self.context.now}".encode()) % _THEN_ONE_IN == 0

    def _problems(self, proposal: Proposal) -> dict[str, float]:
        if proposal.problem is None:
            return {}
        return {f"{self.context.options.policy} {self.step.key} {proposal.problem[0]}": proposal.problem[1]}

    def _move(
        self,
        proposal: Proposal,
        workload: Workload,
        intent: Intent,
        landing: Landing,
        charges: list[Charge],
        *,
        surge: bool,
    ) -> Move:
        nodes, pod = self.context.nodes, proposal.pod
        requested = {name: float(pod.template.asks.get(name, 0)) for name in ("cpu", "memory")}
        return Move(
            pod=pod,
            workload=workload,
            profile=self.step.profile.name,
            strategy=self.step.name,
            step=self.step.key,
            intent=intent,
            reason=proposal.reason,
            figures=proposal.figures,
            expected=tuple(map(nodes.names.__getitem__, landing.expected)),
            booked="" if landing.booked is None else nodes.names[landing.booked],
            pays_off=None if landing.wanted is None else partial(_is_among, nodes.index, landing.wanted),
            steered=landing.steered,
            usage=self.context.snapshot.usage.kubernetes.pods.get(pod.key, requested) if pod.live else {},
            surge=surge,
            sampled=sample_size(nodes.size) < nodes.size,
            blind=landing.blind,
            provisioning=landing.provisioning,
            trial=TRIAL in charges,
            problems=self._problems(proposal),
        )

    def _book(self, move: Move, landing: Landing, charges: list[Charge]) -> None:
        context, overlay = self.context, self.context.overlay
        self.allowances.spend(charges)
        overlay.evict(move.pod)
        if landing.booked is not None:
            overlay.land(move.pod, landing.booked)
        context.evicted.add(move.pod.uid)
        context.plan.moves.append(move)
        overlay.on_rollback(partial(context.evicted.discard, move.pod.uid))
        overlay.on_rollback(context.plan.moves.pop)


def _is_among(index: dict[str, int], wanted: Mask, node: str) -> bool:
    """A node that joined after the forecast gets the benefit of the doubt."""
    return node not in index or bool(wanted[index[node]])
