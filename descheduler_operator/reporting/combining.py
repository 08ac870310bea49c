"""Several policies' plans, made in turn, as one plan to show."""

from collections.abc import Sequence
from dataclasses import replace

from descheduler_operator.planning.plan import NodeClass, NodeReport, Plan, Trace
from descheduler_operator.reporting.summaries import cycle_summary


def combine(plans: Sequence[Plan]) -> Plan:
    """It has no goals, since those belong to one policy each."""
    if len(plans) == 1:
        return plans[0]
    whole = Plan(nodes=_nodes(plans), trace=_trace(plans))
    whole.findings = next((plan.findings for plan in plans if plan.findings is not None), None)
    moved = {move.pod.uid for plan in plans for move in plan.moves}
    for plan in plans:
        whole.moves += plan.moves
        whole.spared += [entry for entry in plan.spared if entry.pod.uid not in moved]
        whole.strategies += plan.strategies
        whole.freed_nodes += plan.freed_nodes
        whole.held_nodes += plan.held_nodes
        whole.waiting_pods += plan.waiting_pods
        whole.closed_nodes |= plan.closed_nodes
        for note in plan.notes:
            whole.note(note)
    whole.unseen_nodes = {
        node: why for node, why in plans[0].unseen_nodes.items() if all(node in plan.unseen_nodes for plan in plans)
    }
    whole.summary = cycle_summary(whole)
    return whole


def _nodes(plans: Sequence[Plan]) -> list[NodeReport]:
    """The load before the first policy and after the last. The first policy that judges a node gives its class."""
    merged: dict[str, NodeReport] = {}
    for report in (report for plan in plans for report in plan.nodes):
        earlier = merged.get(report.name, report)
        merged[report.name] = replace(
            report if earlier.node_class is NodeClass.UNJUDGED else earlier,
            requested=report.requested | earlier.requested,
            used=report.used | earlier.used,
            requested_after=earlier.requested_after | report.requested_after,
            used_after=earlier.used_after | report.used_after,
        )
    extremes = (NodeClass.OVERUTILIZED, NodeClass.UNDERUTILIZED)
    return sorted(merged.values(), key=lambda report: report.node_class not in extremes)


def _trace(plans: Sequence[Plan]) -> Trace:
    """The last forecast is the one that decided: once a pod is evicted, no later policy forecasts it."""
    deciding = next((plan.trace for plan in reversed(plans) if plan.trace.was_forecast), plans[0].trace)
    return replace(deciding, steps={key: step for plan in plans for key, step in plan.trace.steps.items()})
