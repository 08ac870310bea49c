"""Plans one cycle. The operator, a dry run, `plan` and `explain` all come through here."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning import reports
from descheduler_operator.planning.allowances import Allowances
from descheduler_operator.planning.context import Context, Options
from descheduler_operator.planning.history import History
from descheduler_operator.planning.plan import Move, Plan, StrategyResult
from descheduler_operator.planning.planner import Enough, Planner
from descheduler_operator.policy.spec import Spec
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
    context = Context(snapshot, spec, history, now, options or Options())
    result, strategies = context.plan, strategies_of(context)
    nodes = reports.NodeReports(context, [strategy.bands for strategy in strategies if strategy.bands])
    findings = []
    for strategy in strategies:
        before, started = len(result.moves), stopwatch()
        findings.append((strategy.run(), len(result.moves) - before, stopwatch() - started))
    moved = {move.pod.uid for move in result.moves}
    for strategy, (finding, evicted, seconds) in zip(strategies, findings, strict=True):
        step = strategy.planner.step
        spared = [entry for uid, entry in strategy.planner.spared.items() if uid not in moved]
        summary = reports.strategy_summary(finding, evicted, spared)
        result.spared += spared
        result.strategies.append(
            StrategyResult(
                profile=step.profile.name,
                name=step.name,
                step=step.key,
                evicted=evicted,
                summary=summary,
                seconds=seconds,
            )
        )
    result.nodes = nodes.finish()
    reports.note_the_unusual(context)
    result.summary = reports.cycle_summary(result)
    return result


def recheck(snapshot: Snapshot, spec: Spec, history: History, now: float, options: Options) -> list[Move]:
    """The first moves among `options.among` that are still worth making."""
    context = Context(snapshot, spec, history, now, options)
    with suppress(Enough):
        for strategy in strategies_of(context):
            strategy.run()
    return context.plan.moves


def strategies_of(context: Context) -> list[Strategy[Any]]:
    """Every profile's deschedule plugins, then the balance plugins. All share one set of allowances."""
    allowances = Allowances(context)
    strategies: list[Strategy[Any]] = []

    def objections(asker: str, pod: Pod) -> Iterator[tuple[str, Mask]]:
        for other in strategies:
            if other.planner.step.key != asker and (unwanted := other.wants_back(pod)) is not None:
                yield other.planner.step.name, unwanted

    for step in context.spec.steps():
        planner = Planner(context, allowances, step, partial(objections, step.key))
        strategies.append(Strategy.by_name[step.name](planner, step.args))
    return strategies
