"""Plans one cycle. The operator, a dry run, `plan`, `explain` and `simulate` all come through here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from descheduler_operator.checks.limits import spent_so_far
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine.rules import rules_of
from descheduler_operator.ledger.history import History
from descheduler_operator.planning import tracing
from descheduler_operator.planning.allowances import Allowances
from descheduler_operator.planning.candidate import Turn
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.in_flight import InFlight
from descheduler_operator.planning.plan import Move, Plan, StepTrace, StrategyResult
from descheduler_operator.planning.planner import Enough, Planner
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.spec import Spec, Step
from descheduler_operator.reporting import summaries
from descheduler_operator.reporting.combining import combine
from descheduler_operator.strategies.base import Strategy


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
    snapshot: Snapshot, policies: Sequence[tuple[str, Spec]], history: History, now: float, traced: str | None = None
) -> Plan:
    """One cycle of each named policy, as one plan. A later policy takes the moves of the earlier ones as in flight."""
    plans: list[Plan] = []
    for name, spec in policies:
        plans.append(_Cycle(snapshot, spec, history, now, Options(policy=name, traced=traced), plans).run(float))
    return combine(plans)


def recheck(snapshot: Snapshot, spec: Spec, history: History, now: float, options: Options) -> list[Move]:
    """The first moves among `options.among` that are still worth making."""
    cycle = _Cycle(snapshot, spec, history, now, options)
    with suppress(Enough):
        for strategy in cycle.strategies:
            strategy.run()
    return cycle.plan.moves


class _Cycle:
    """Every profile's deschedule plugins, then the balance plugins, and whenIdle profiles last. All share one draft."""

    def __init__(
        self,
        snapshot: Snapshot,
        spec: Spec,
        history: History,
        now: float,
        options: Options,
        earlier: Sequence[Plan] = (),
    ) -> None:
        rules, draft = rules_of(spec), Draft(snapshot, InFlight(history, earlier, now))
        self.view, self.plan = rules.view(draft, spec, history, now, options), draft.plan
        allowances = Allowances(spent_so_far(self.view, draft), draft.overlay)
        self.strategies: list[Strategy[Any]] = []
        for step in spec.steps():
            turn = Turn(self.view, step, partial(self._objections, step))
            planner = Planner(turn, rules.checks, draft, allowances)
            self.strategies.append(rules.strategies[step.name](planner, step.args))

    def _objections(self, asker: Step, pod: Pod) -> Iterator[tuple[str, Mask]]:
        for other in self.strategies:
            step = other.planner.step
            if step.key != asker.key and step.rank <= asker.rank and (unwanted := other.wants_back(pod)) is not None:
                yield step.name, unwanted

    def run(self, stopwatch: Callable[[], float]) -> Plan:
        view, result = self.view, self.plan
        nodes = summaries.NodeReports(view, result, [strategy.bands for strategy in self.strategies if strategy.bands])
        traced = view.find([view.options.traced] if view.options.traced else [])
        for pod in traced:
            self._begin_trace(pod)
        findings = []
        for strategy in self.strategies:
            before, started = len(result.moves), stopwatch()
            findings.append((strategy.run(), len(result.moves) - before, stopwatch() - started))
        self._spare_the_stranded()
        for pod in traced:
            self._end_trace(pod)
        moved = {move.pod.uid for move in result.moves}
        for strategy, finding in zip(self.strategies, findings, strict=True):
            self._sum_up(strategy.planner, moved, *finding)
        result.nodes = nodes.finish()
        summaries.say_which_nodes_are_left_out(view, result)
        summaries.note_the_unusual(view, result)
        result.summary = summaries.cycle_summary(result)
        return result

    def _begin_trace(self, pod: Pod) -> None:
        tracing.record_start(self.plan, self.view, pod)
        for strategy in self.strategies:
            planner = strategy.planner
            self.plan.trace.steps[self.view.options.policy, planner.step.key] = StepTrace(
                held=planner.may_move(pod).refusal
            )

    def _end_trace(self, pod: Pod) -> None:
        steps = self.plan.trace.steps
        for strategy in self.strategies:
            key = self.view.options.policy, strategy.planner.step.key
            spared = next((entry.refusal for entry in strategy.planner.spared if entry.pod is pod), None)
            steps[key] = replace(steps[key], unseen=strategy.why_unseen(pod), spared=spared)

    def _spare_the_stranded(self) -> None:
        """No strategy sees a running pod on a lost node. The first that would have looked at it accounts for it."""
        for pod in sorted(self.view.stranded, key=lambda pod: pod.key):
            first = next((strategy for strategy in self.strategies if pod in strategy.scope.stranded), None)
            if first and not pod.finished:
                first.planner.spare(pod, Refusal(Reason.NODE_LOST, first.scope.why_not_covered(pod)))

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
