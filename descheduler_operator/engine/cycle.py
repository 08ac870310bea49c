"""Plans one cycle. The operator, a dry run, `plan`, `explain` and `simulate` all come through here."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from descheduler_operator.checks.limits import spent_so_far
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine.rules import rules_of
from descheduler_operator.ledger.history import History
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.objectives.ranks import CONCERNS
from descheduler_operator.planning import tracing
from descheduler_operator.planning.allowances import Allowances
from descheduler_operator.planning.candidate import Turn
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.findings import Survey
from descheduler_operator.planning.in_flight import InFlight
from descheduler_operator.planning.plan import Move, Plan, StepTrace, StrategyResult
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.ranking import Entry, Ranking
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.policy.spec import Spec, Step
from descheduler_operator.reporting import summaries
from descheduler_operator.reporting.combining import combine
from descheduler_operator.reporting.survey import survey


def plan(
    snapshot: Snapshot,
    spec: Spec,
    history: History,
    now: float,
    options: Options | None = None,
    stopwatch: Callable[[], float] = float,
) -> Plan:
    """Raises BadInput when the policy names something that the cluster lacks."""
    return _Cycle(snapshot, spec, history, now, options or Options()).run(stopwatch)


def plan_in_turn(
    snapshot: Snapshot,
    policies: Sequence[tuple[str, Spec]],
    history: History,
    now: float,
    options: Options | None = None,
) -> Plan:
    """One cycle of each named policy, as one plan. A later policy takes the moves of the earlier ones as in flight."""
    plans: list[Plan] = []
    for name, spec in policies:
        plans.append(_Cycle(snapshot, spec, history, now, replace(options or Options(), policy=name), plans).run(float))
    return combine(plans)


def findings(snapshot: Snapshot, spec: Spec, now: float, but_for: Collection[Objective] = ()) -> Survey:
    """What is wrong with the cluster, as a policy with objectives sees it."""
    return _Cycle(snapshot, spec, History(), now, Options()).survey(but_for)


def validate(
    snapshot: Snapshot, spec: Spec, history: History, now: float, options: Options, moves: Iterable[Move], most: int
) -> list[Move]:
    """The first of an earlier plan's moves that are still worth making. Each passes every check again."""
    cycle = _Cycle(snapshot, spec, history, now, options, is_recheck=True)
    by_step = {work.planner.step.key: work for work in cycle.works}
    for move in moves:
        for pod in cycle.view.find([move.pod.uid]):
            by_step[move.step].again(pod)
        valid = cycle.plan.moves
        if len(valid) >= most or any(valid[-1].clashes(earlier) for earlier in valid[:-1]):
            break
    return cycle.plan.moves


class _Work(NamedTuple):
    """One step of the policy, and its concerns."""

    turn: Turn
    planner: Planner
    concerns: list[Concern]

    def cure(self) -> str:
        return summaries.finding([concern.cure() for concern in self.concerns_in_turn()])

    def again(self, pod: Pod) -> bool:
        return any(concern.again(pod) for concern in self.concerns_in_turn())

    def why_unseen(self, pod: Pod) -> str:
        return min((concern.why_unseen(pod) for concern in self.concerns), default="")

    def concerns_in_turn(self) -> Iterator[Concern]:
        for concern in self.concerns:
            self.turn.asker = concern
            yield concern


class _Cycle:
    """The policy's steps, in their order. All share one draft."""

    def __init__(
        self,
        snapshot: Snapshot,
        spec: Spec,
        history: History,
        now: float,
        options: Options,
        earlier: Sequence[Plan] = (),
        *,
        is_recheck: bool = False,
    ) -> None:
        rules, draft = rules_of(spec), Draft(snapshot, InFlight(history, earlier, now))
        self.view, self.plan = rules.view(draft, spec, history, now, options), draft.plan
        allowances, ranking = Allowances(spent_so_far(self.view, draft), draft.overlay), Ranking(self.view)

        def work_of(step: Step, *, is_listed: bool) -> _Work:
            turn = Turn(self.view, step, ranking, is_recheck=is_recheck)
            planner = Planner(turn, rules.checks, draft, allowances)
            made = (
                CONCERNS[step.objective](planner) if step.objective else rules.strategies[step.name](planner, step.args)
            )
            concerns = list(made)
            ranking.entries += [Entry(step, concern, is_listed) for concern in concerns]
            return _Work(turn, planner, concerns)

        self.works = [work_of(step, is_listed=True) for step in spec.steps()]
        self._only_heeded = [work_of(step, is_listed=False) for step in spec.unlisted_objectives()]

    def survey(self, but_for: Collection[Objective] = ()) -> Survey:
        """Where several profiles list an objective, the first speaks for it."""
        by_objective = {work.planner.step.objective: work for work in reversed([*self.works, *self._only_heeded])}
        asked = (each for each in Objective if each in by_objective and each not in but_for)
        concerns = (concern for each in asked for concern in by_objective[each].concerns_in_turn())
        return survey(self.view, [case for concern in concerns for case in concern.cases()])

    def run(self, stopwatch: Callable[[], float]) -> Plan:
        view, result = self.view, self.plan
        nodes = summaries.NodeReports(view, result, [c.bands for work in self.works for c in work.concerns if c.bands])
        if view.spec.has_objectives and view.options.is_read:
            result.findings = self.survey()
        traced = view.find([view.options.traced] if view.options.traced else [])
        for pod in traced:
            self._begin_trace(pod)
        sentences = []
        for work in self.works:
            before, started = len(result.moves), stopwatch()
            sentences.append((work.cure(), len(result.moves) - before, stopwatch() - started))
        self._spare_the_stranded()
        for pod in traced:
            self._end_trace(pod)
        moved = {move.pod.uid for move in result.moves}
        for work, sentence in zip(self.works, sentences, strict=True):
            self._sum_up(work.planner, moved, *sentence)
        result.nodes = nodes.finish()
        summaries.say_which_nodes_are_left_out(view, result)
        summaries.note_the_unusual(view, result)
        result.summary = summaries.cycle_summary(result)
        return result

    def _begin_trace(self, pod: Pod) -> None:
        tracing.record_start(self.plan, self.view, pod)
        for _, planner, _ in self.works:
            key = self.view.options.policy, planner.step.key
            self.plan.trace.steps[key] = StepTrace(held=planner.may_move(pod).refusal)

    def _end_trace(self, pod: Pod) -> None:
        steps = self.plan.trace.steps
        for work in self.works:
            key = self.view.options.policy, work.planner.step.key
            spared = next((entry.refusal for entry in work.planner.spared if entry.pod is pod), None)
            steps[key] = replace(steps[key], unseen=work.why_unseen(pod), spared=spared)

    def _spare_the_stranded(self) -> None:
        """No step sees a running pod on a lost node. The first that would have looked at it accounts for it."""
        for pod in sorted(self.view.stranded, key=lambda pod: pod.key):
            first = next((work.planner for work in self.works if pod in work.planner.scope.stranded), None)
            if first and not pod.finished:
                first.spare(pod, Refusal(Reason.NODE_LOST, first.scope.why_not_covered(pod)))

    def _sum_up(self, planner: Planner, moved: set[str], finding: str, evicted: int, seconds: float) -> None:
        step = planner.step
        spared = [entry for entry in planner.spared if entry.pod.uid not in moved]
        self.plan.spared += spared
        self.plan.strategies.append(
            StrategyResult(
                policy=self.view.options.policy,
                profile=step.profile.name,
                name=step.name,
                step=step.key,
                evicted=evicted,
                summary=summaries.strategy_summary(finding, evicted, spared),
                seconds=seconds,
            )
        )
