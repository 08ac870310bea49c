"""A cycle's plan, cut down to what status and metrics show. The plan itself would keep its snapshot alive."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from descheduler_operator.engine.news import Planned
from descheduler_operator.planning.findings import Survey
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import Move, NodeReport, Note, Plan, Spared
from descheduler_operator.policy import status
from descheduler_operator.reporting.summaries import by_reason

_MOST_NODES, _MOST_LISTED, _MOST_EXAMPLES, _MOST_STRATEGIES, _MOST_RESOURCES = 20, 20, 3, 32, 6
_MOST_NOTES, _MOST_WAITING = 10, 10
_MOST_NAMESPACES_A_KIND = 100


def clipped(text: str, most: int = 500) -> str:
    """By bytes, since that is what the size of status is measured in."""
    encoded = text.encode(errors="replace")
    return text if len(encoded) <= most else encoded[: most - 3].decode(errors="ignore") + "..."


@dataclass
class CycleReport:
    started: float
    last_cycle: status.LastCycle
    steps: list[str]
    by_strategy: str  # such as "2 for RemoveDuplicates"
    notes: list[Note]
    findings: list[status.FindingStatus]
    findings_by_namespace: dict[tuple[str, str], int]  # by kind and namespace
    nodes: list[status.NodeStatus]
    freed_nodes: list[str]
    held_nodes: list[status.HeldNodeStatus]
    waiting_pods: list[status.WaitingPodStatus]
    savings: status.SavingsStatus | None
    omitted: dict[str, int]
    node_classes: Counter[str]
    load: dict[tuple[str, str, str], float]  # by figure, resource and statistic

    @classmethod
    def of(cls, planned: Planned) -> Self:
        plan, started, dry_run = planned.plan, planned.started, planned.dry_run
        shown = sorted(plan.strategies, key=lambda result: not result.evicted)[:_MOST_STRATEGIES]
        shown = [result for result in plan.strategies if result in shown]
        moves = Counter(move.strategy for move in plan.moves)
        last_cycle = status.LastCycle(
            start_time=status.timestamp(started),
            trigger=planned.trigger,
            duration_seconds=round(planned.seconds, 3),
            evicted=len(plan.moves) if dry_run else 0,
            planned=len(plan.moves),
            summary=clipped(f"Dry run: {plan.summary}" if dry_run else plan.summary, 1000),
            strategies=[
                status.StrategyStatus(
                    profile=clipped(r.profile, 100),
                    name=r.name,
                    evicted=r.evicted if dry_run else 0,
                    summary=clipped(r.summary, 700),
                )
                for r in shown
            ],
            spared=[_spared(group) for group in by_reason(plan.spared)],
            notes=[clipped(note.message) for note in plan.notes[:_MOST_NOTES]],
            moves=[clipped(_describe(move), 300) for move in plan.moves[:_MOST_LISTED]],
        )
        return cls(
            started=started,
            last_cycle=last_cycle,
            steps=[result.step for result in shown],
            by_strategy=listing([f"{number:,} for {name}" for name, number in moves.most_common()], 3),
            notes=plan.notes[:_MOST_NOTES],
            findings=_findings(plan.findings or {}),
            findings_by_namespace=_by_namespace(plan.findings or {}),
            nodes=[_node(node) for node in plan.nodes[:_MOST_NODES]],
            freed_nodes=plan.freed_nodes[-_MOST_LISTED:],
            held_nodes=[
                status.HeldNodeStatus(
                    name=h.node, pod=h.pod, reason=h.refusal.reason, message=clipped(h.refusal.message, 250)
                )
                for h in plan.held_nodes[:_MOST_LISTED]
            ],
            waiting_pods=[
                status.WaitingPodStatus(pod=w.pod, state=w.state, node=w.node, message=clipped(w.message, 250))
                for w in plan.waiting_pods[:_MOST_WAITING]
            ],
            savings=_savings(plan),
            omitted=_omitted(plan),
            node_classes=Counter(node.node_class.value for node in plan.nodes),
            load=_load(plan.nodes),
        )

    def count_eviction(self, step: str) -> None:
        self.last_cycle.evicted += 1
        if step in self.steps:
            self.last_cycle.strategies[self.steps.index(step)].evicted += 1

    def count_refusal(self, spared: Spared) -> None:
        known = next((entry for entry in self.last_cycle.spared if entry.reason == spared.refusal.reason), None)
        if known:
            known.count += 1
        else:
            self.last_cycle.spared.append(_spared([spared]))

    def finish(self, why_short: str) -> None:
        """Say what became of the plan."""
        cycle, what = self.last_cycle, self.by_strategy
        if cycle.evicted >= cycle.planned:
            cycle.summary = f"Evicted {count(cycle.evicted, 'pod')}: {what}."
        else:
            cycle.summary = clipped(
                f"Evicted {cycle.evicted} of the {cycle.planned} planned ({what}): {why_short}.", 1000
            )


def _findings(found: Survey) -> list[status.FindingStatus]:
    return [
        status.FindingStatus(
            kind=kind.value, count=len(cases), examples=[clipped(str(case), 160) for case in cases[:_MOST_EXAMPLES]]
        )
        for kind, cases in found.items()
        if cases
    ]


def _by_namespace(found: Survey) -> dict[tuple[str, str], int]:
    """Each case counts once. Nodes, and the namespaces past the limit, count under "", which every kind has."""
    counts = {}
    for kind, cases in found.items():
        namespaces = Counter(() if kind.is_about_nodes else sorted(case.namespaces[0] for case in cases))
        named = dict(namespaces.most_common(_MOST_NAMESPACES_A_KIND))
        for namespace, number in {**named, "": len(cases) - sum(named.values())}.items():
            counts[kind.value, namespace] = number
    return counts


def _savings(plan: Plan) -> status.SavingsStatus | None:
    if plan.savings is None:
        return None
    return status.SavingsStatus(
        currency=plan.currency,
        freed_nodes=len(plan.freed_nodes),
        freed_per_hour=round(sum(plan.savings.prices[node] for node in plan.freed_nodes), 4),
        removed_nodes=plan.savings.removed_nodes,
        removed_per_hour=round(plan.savings.removed_per_hour, 4),
        estimated=not plan.is_priced_exactly,
    )


def _omitted(plan: Plan) -> dict[str, int]:
    beyond = {
        "lastCycle.strategies": len(plan.strategies) - _MOST_STRATEGIES,
        "lastCycle.notes": len(plan.notes) - _MOST_NOTES,
        "lastCycle.moves": len(plan.moves) - _MOST_LISTED,
        "nodes": len(plan.nodes) - _MOST_NODES,
        "freedNodes": len(plan.freed_nodes) - _MOST_LISTED,
        "heldNodes": len(plan.held_nodes) - _MOST_LISTED,
        "waitingPods": len(plan.waiting_pods) - _MOST_WAITING,
    }
    return {name: number for name, number in beyond.items() if number > 0}


def _describe(move: Move) -> str:
    destination = f" to {listing(move.expected, 3)}" if move.expected else ""
    return f"{move.pod.key} from {move.pod.node}{destination}: {move.reason}"


def _spared(group: list[Spared]) -> status.SparedStatus:
    first = group[0]
    return status.SparedStatus(
        reason=first.refusal.reason,
        count=len(group),
        examples=[clipped(entry.pod.key, 160) for entry in group[:_MOST_EXAMPLES]],
        message=clipped(f"{first.pod.key} {first.refusal.message}"),
        hint=first.refusal.reason.hint,
    )


def _node(node: NodeReport) -> status.NodeStatus:
    requested = dict(list(node.requested.items())[:_MOST_RESOURCES])
    fields = {"name": node.name, "class": node.node_class.value, "judgedBy": node.judged_by or None}
    return status.NodeStatus.model_validate(fields | {"requested": requested, "used": node.used or None})


def _load(nodes: list[NodeReport]) -> dict[tuple[str, str, str], float]:
    load = {}
    for figure, rows in (("requested", [n.requested for n in nodes]), ("used", [n.used for n in nodes])):
        for resource in set().union(*rows):
            values = [row[resource] for row in rows if resource in row]
            for statistic, value in (("min", min(values)), ("mean", fmean(values)), ("max", max(values))):
                load[figure, resource, statistic] = value
    return load
