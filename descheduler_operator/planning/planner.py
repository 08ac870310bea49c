"""A strategy proposes, and the planner decides. What it accepts is booked, and all later proposals see that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning import tracing
from descheduler_operator.planning.allowances import Allowances
from descheduler_operator.planning.candidate import Candidate, Charge, Check, Checks, Turn
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.notebook import Notebook
from descheduler_operator.planning.plan import Move, Spared
from descheduler_operator.planning.proposal import Decision, Proposal
from descheduler_operator.planning.ranking import Ranked
from descheduler_operator.planning.reasons import Refusal
from descheduler_operator.scheduler.samples import sample_size

_YES = Decision()
_COST_OF_A_MOVE_UNDONE = 4  # in forecasts: its own, and those that it earned


class Planner:
    """All that one strategy may touch. It reads `view`, and changes the plan only through this and `notebook`."""

    def __init__(self, turn: Turn, checks: Checks, draft: Draft, allowances: Allowances) -> None:
        self._turn, self._draft, self._allowances = turn, draft, allowances
        self._checks_of_the_pod, self._checks_of_its_turn = checks.of_the_pod, checks.of_the_pod + checks.of_its_turn
        self._checks = self._checks_of_its_turn + checks.of_its_landing
        self.view, self.step, self.scope = turn.view, turn.step, turn.scope
        self.notebook, self._name = Notebook(turn, draft), (turn.step.profile.name, turn.step.name)
        self._spared: dict[str, Spared] = {}
        self._accepted = 0  # in rehearsals too

    # Deciding

    def propose(self, proposal: Proposal) -> Decision:
        """Accept and book the proposal, or record why its pod is spared."""
        candidate, passed = Candidate(self._turn, proposal), list[str]()
        decision = self._pass_through(self._checks, candidate, passed)
        self._trace(candidate, passed)
        if decision.refusal is not None:
            return self.spare(proposal.pod, decision.refusal)
        if proposal.second_best is not None and candidate.landing.wanted is not None:
            candidate.landing = replace(candidate.landing, wanted=candidate.landing.wanted | proposal.second_best)
        self._allowances.spend(candidate.charges)
        self._draft.book(_move(candidate))
        self._accepted += 1
        return decision

    def sound_out(self, proposal: Proposal) -> Decision:
        """As `propose`, but a proposal that passes is neither booked nor traced."""
        candidate, passed = Candidate(self._turn, proposal), list[str]()
        if (refusal := self._pass_through(self._checks, candidate, passed).refusal) is None:
            return _YES
        self._trace(candidate, passed)
        return self.spare(proposal.pod, refusal)

    def _trace(self, candidate: Candidate, passed: list[str]) -> None:
        if candidate.pod.uid == self.view.options.traced and not self._turn.rehearsing:
            tracing.record_proposal(self._draft.plan, candidate, passed)

    def _pass_through(self, checks: Sequence[Check], candidate: Candidate, passed: list[str]) -> Decision:
        finished = candidate.pod.finished
        if (earlier := self._refused_earlier(candidate.pod)) is not None:
            return Decision(earlier)
        for name, run, even_if_finished in checks:
            if finished and not even_if_finished:
                continue
            for finding in run(candidate):
                if not isinstance(finding, Charge):
                    return Decision(finding)
                if not self._allowances.affords(finding, unspent=self._turn.rehearsing):
                    return Decision(finding.refusal)
                candidate.charges.append(finding)
            passed.append(name)
        return _YES

    def _refused_earlier(self, pod: Pod) -> Refusal | None:
        return self.view.options.in_vain.get((*self._name, pod.uid))

    def is_worth_a_look(self, pod: Pod) -> bool:
        """Not while an earlier plan's refusal stands. The pod is then spared again."""
        if (earlier := self._refused_earlier(pod)) is not None:
            self.spare(pod, earlier)
        return earlier is None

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

    def harms(self, pod: Pod, asker: Ranked) -> Iterator[tuple[str, Mask]]:
        """Each concern that the asker must heed, with the nodes on which the pod would make it worse."""
        return self._turn.ranking.harms(pod, self.step, asker)

    def side_effects(self, pod: Pod, asker: Ranked) -> Figures | None:
        """By node, what the pod would do there to the policy's other concerns. Lower is better."""
        return self._turn.ranking.side_effects(pod, self.step, asker)

    @property
    def must_wait(self) -> bool:
        """Whether the step is to leave this cycle to those before it."""
        return self._turn.must_wait

    def may_move(self, pod: Pod) -> Decision:
        """Whether nothing holds the pod, wherever it might go."""
        return self._pass_through(self._checks_of_the_pod, Candidate(self._turn, Proposal(pod, "")), [])

    def could_have_a_turn(self, pod: Pod) -> Decision:
        """Whether its limits and budgets would let it go, were it the plan's only move."""
        with self.rehearsal():
            return self.has_a_turn(pod)

    def has_a_turn(self, pod: Pod) -> Decision:
        """Whether it may go now, if it has somewhere to go."""
        return self._pass_through(self._checks_of_its_turn, Candidate(self._turn, Proposal(pod, "")), [])

    def would_follow(self, proposal: Proposal, *, after: Proposal) -> bool:
        """Whether both would be accepted, the one once the other's pod has stopped."""
        with self.rehearsal():
            if not self.propose(after):
                return False
            self._draft.overlay.remove(after.pod)
            return self.propose(proposal).accepted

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

    def is_moving(self, workload: Workload) -> bool:
        """Whether the workload waits only for moves of ours, which will end."""
        return workload.key in self.view.in_flight.open_workloads or self._allowances.has_spent_on(workload)

    @property
    def is_full(self) -> bool:
        """Whether the plan already has more moves than one cycle can make."""
        return self._turn.is_full

    @property
    def is_short_of_forecasts(self) -> bool:
        return self._turn.forecast_limit.is_short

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
        mark, accepted, forecast_limit = overlay.mark(), self._accepted, self._turn.forecast_limit

        def undo() -> None:
            overlay.rollback(mark)
            for _ in range(_COST_OF_A_MOVE_UNDONE * (self._accepted - accepted)):
                forecast_limit.count(paid_off=False)

        return undo


def _move(candidate: Candidate) -> Move:
    view, step, pod, landing = candidate.view, candidate.turn.step, candidate.pod, candidate.landing
    nodes, requested = view.nodes, {name: float(pod.template.asks.get(name, 0)) for name in ("cpu", "memory")}
    return Move(
        pod=pod,
        workload=candidate.workload,
        policy=view.options.policy,
        profile=step.profile.name,
        strategy=step.name,
        step=step.key,
        intent=candidate.intent,
        reason=candidate.proposal.reason,
        figures=candidate.proposal.figures,
        expected=tuple(map(nodes.names.__getitem__, landing.expected)),
        probe=landing.probe,
        booked="" if landing.booked is None else nodes.names[landing.booked],
        pays_off=None if landing.wanted is None else partial(_is_among, nodes.index, landing.wanted),
        steered=landing.steered,
        usage=view.snapshot.usage.kubernetes.pods.get(pod.key, requested) if pod.live else {},
        surge=candidate.surge,
        sampled=sample_size(nodes.size) < nodes.size,
        blind=landing.blind,
        provisioning=landing.provisioning,
        trial=candidate.is_trial,
        problems=candidate.problems,
    )


def _is_among(index: dict[str, int], wanted: Mask, node: str) -> bool:
    """A node that joined after the forecast gets the benefit of the doubt."""
    return node not in index or bool(wanted[index[node]])
