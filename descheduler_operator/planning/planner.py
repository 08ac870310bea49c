"""A strategy proposes, and the planner decides. What it accepts is booked, and all later proposals see that."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning import landing, savings, tracing
from descheduler_operator.planning.allowances import TRIAL, Allowances
from descheduler_operator.planning.case import Case, Charge, Landing, Turn
from descheduler_operator.planning.checks import Check, Checks
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.history import Goal
from descheduler_operator.planning.plan import HeldNode, Move, Note, Spared, WaitingPod
from descheduler_operator.planning.prices import Prices
from descheduler_operator.planning.proposal import Decision, Proposal
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.scheduler.samples import sample_size

_YES = Decision()
_COST_OF_A_MOVE_UNDONE = 4  # in forecasts: its own, and those that it earned


class Enough(Exception):
    """A recheck has all the moves that it asked for."""


class Planner:
    """All that one strategy may touch. It reads `view`, and changes the plan only through these methods."""

    def __init__(self, turn: Turn, checks: Checks, draft: Draft, allowances: Allowances) -> None:
        self._turn, self._draft, self._allowances = turn, draft, allowances
        self._checks_of_the_pod, self._checks = checks.of_the_pod, (*checks.of_the_pod, *checks.of_the_move)
        self.view, self.step, self.scope = turn.view, turn.step, turn.scope
        self.goals = turn.goals
        self._spared: dict[str, Spared] = {}
        self._accepted = 0  # in rehearsals too

    # Deciding

    def propose(self, proposal: Proposal, *, second_best: Mask | None = None) -> Decision:
        """Accept and book the proposal, or record why its pod is spared.

        No forecast counts on a node of `second_best`, but a pod that lands on one has not moved in vain.
        """
        pod, options, in_earnest = proposal.pod, self.view.options, not self._turn.rehearsing
        if in_earnest and options.among is not None and pod.uid not in options.among:
            return Decision(Refusal(Reason.NOT_EXAMINED))
        case, passed = Case(self._turn, proposal), list[str]()
        decision = self._pass_through(self._checks, case, passed)
        if in_earnest and pod.uid == options.traced:
            tracing.record_proposal(self._draft.plan, case, passed)
        if decision.refusal is not None:
            return self.spare(pod, decision.refusal)
        if second_best is not None and case.landing.wanted is not None:
            case.landing = replace(case.landing, wanted=case.landing.wanted | second_best)
        self._allowances.spend(case.charges)
        self._draft.book(_move(case))
        self._accepted += 1
        if in_earnest and len(self.view.moves) == options.most:
            raise Enough
        return decision

    def _pass_through(self, checks: Sequence[Check], case: Case, passed: list[str]) -> Decision:
        finished = case.pod.finished
        for name, run, even_if_finished in checks:
            if finished and not even_if_finished:
                continue
            for finding in run(case):
                if not isinstance(finding, Charge):
                    return Decision(finding)
                if not self._allowances.affords(finding, unspent=self._turn.rehearsing):
                    return Decision(finding.refusal)
                case.charges.append(finding)
            passed.append(name)
        return _YES

    def spare(self, pod: Pod, refusal: Refusal) -> Decision:
        """Record that the strategy wanted the pod, or would have looked at it, and leaves it."""
        if not self._turn.rehearsing:
            step = self.step
            self._spared[pod.uid] = Spared(pod, step.profile.name, step.name, refusal, self.view.options.policy)
        return Decision(refusal)

    @property
    def spared(self) -> list[Spared]:
        return list(self._spared.values())

    # Questions, which book nothing

    def may_move(self, pod: Pod) -> Decision:
        """Whether nothing holds the pod, wherever it might go."""
        return self._pass_through(self._checks_of_the_pod, Case(self._turn, Proposal(pod, "")), [])

    def could_have_a_turn(self, pod: Pod) -> Decision:
        """Whether its limits and budgets would let it go, were it the plan's only move."""
        with self.rehearsal():
            return self.has_a_turn(pod)

    def has_a_turn(self, pod: Pod) -> Decision:
        """Whether it may go now, if it has somewhere to go."""
        before_the_forecast = list(takewhile(lambda check: check.run is not landing.forecast, self._checks))
        return self._pass_through(before_the_forecast, Case(self._turn, Proposal(pod, "")), [])

    def movable(self, pods: Iterable[Pod], may_move: Callable[[Pod], Decision] | None = None) -> list[Pod]:
        """Those that nothing holds. The others are counted as spared."""
        movable = []
        for pod in pods:
            if (refusal := (may_move or self.may_move)(pod).refusal) is None:
                movable.append(pod)
            else:
                self.spare(pod, refusal)
        return movable

    def is_protected(self, pod: Pod) -> bool:
        return next(self._turn.protections.refusals(pod), None) is not None

    def fits(self, pod: Pod, *needs: Mask) -> bool:
        """Whether it passes nodeFit and fits a node of each of `needs`."""
        masks = [*needs, *self._turn.node_fit]
        return not masks or isinstance(landing.by_fit_alone(self.view, pod, masks), Landing)

    def is_moving(self, workload: Workload) -> bool:
        """Whether the workload waits only for moves of ours, which will end."""
        return workload.key in self.view.in_flight.open_workloads or self._allowances.has_spent_on(workload)

    @property
    def is_full(self) -> bool:
        """Whether the plan already has more moves than one cycle can make."""
        return self._turn.is_full

    @property
    def is_short_of_forecasts(self) -> bool:
        return self._turn.ration.is_short

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Try moves without pacing, as if there were all the cycles that they need, then undo them."""
        overlay = self._draft.overlay
        mark, self._turn.rehearsing = overlay.mark(), True
        try:
            yield
        finally:
            self._turn.rehearsing = False
            overlay.rollback(mark)

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back whatever is accepted from now on. Those forecasts were then in vain."""
        overlay = self._draft.overlay
        mark, accepted, ration = overlay.mark(), self._accepted, self._turn.ration

        def undo() -> None:
            overlay.rollback(mark)
            for _ in range(_COST_OF_A_MOVE_UNDONE * (self._accepted - accepted)):
                ration.count(paid_off=False)

        return undo

    # Work that takes several cycles

    def keep_goal(
        self,
        sources: list[str],
        resumed: Goal | None,
        *,
        destinations: Sequence[str] = (),
        steered: Sequence[str] = (),
        remaining: int = 0,
        waiting_uid: str = "",
        bookings: Mapping[str, str] = {},
    ) -> None:
        """Keep work for later cycles. Only an eviction puts off a resumed goal's expiry."""
        patience = seconds(self.view.safeguards.goal_timeout)
        goal = Goal(
            step=self.step.key,
            sources=sources,
            expires=resumed.expires if resumed else self.view.now + patience,
            patience=patience,
            destinations=list(destinations),
            steered=list(steered),
            remaining=remaining,
            waiting_uid=waiting_uid,
            bookings=bookings,
        )
        self._draft.plan.goals.append(goal)

    def reserve(self, nodes: Iterable[str]) -> None:
        """Keep later moves off these nodes, whose room is for a pending pod."""
        self._draft.reserved = self._draft.reserved | self.view.nodes.named(nodes)

    def release(self, nodes: Iterable[str]) -> None:
        self._draft.reserved = self._draft.reserved & ~self.view.nodes.named(nodes)

    # What the user is told

    def report(self, finding: Note | HeldNode | WaitingPod) -> None:
        plan = self._draft.plan
        match finding:
            case Note():
                plan.note(finding)
            case HeldNode():
                plan.held_nodes.append(finding)
            case WaitingPod():
                plan.waiting_pods.append(finding)

    def report_freed(self, freed: Sequence[str], emptying: Sequence[str], prices: Prices) -> None:
        plan = self._draft.plan
        plan.freed_nodes += [node for node in freed if node not in plan.freed_nodes]
        plan.savings = savings.updated(plan.savings, self.view, self.step.key, prices, [*freed, *emptying])
        plan.currency = prices.currency
        plan.is_priced_exactly = not prices.is_estimate(self.view.nodes.names_of(self.view.selected_nodes))


def _move(case: Case) -> Move:
    view, step, pod, landing = case.view, case.turn.step, case.pod, case.landing
    nodes, requested = view.nodes, {name: float(pod.template.asks.get(name, 0)) for name in ("cpu", "memory")}
    return Move(
        pod=pod,
        workload=case.workload,
        policy=view.options.policy,
        profile=step.profile.name,
        strategy=step.name,
        step=step.key,
        intent=case.intent,
        reason=case.proposal.reason,
        figures=case.proposal.figures,
        expected=tuple(map(nodes.names.__getitem__, landing.expected)),
        booked="" if landing.booked is None else nodes.names[landing.booked],
        pays_off=None if landing.wanted is None else partial(_is_among, nodes.index, landing.wanted),
        steered=landing.steered,
        usage=view.snapshot.usage.kubernetes.pods.get(pod.key, requested) if pod.live else {},
        surge=case.surge,
        sampled=sample_size(nodes.size) < nodes.size,
        blind=landing.blind,
        provisioning=landing.provisioning,
        trial=TRIAL in case.charges,
        problems=case.problems,
    )


def _is_among(index: dict[str, int], wanted: Mask, node: str) -> bool:
    """A node that joined after the forecast gets the benefit of the doubt."""
    return node not in index or bool(wanted[index[node]])
