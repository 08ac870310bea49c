"""A plan, for people and for programs."""

from collections.abc import Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from descheduler_operator.cli.terminal import heading, indented, out, plain
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import Move, NodeClass, NodeReport, Plan, Spared
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.reporting.summaries import by_reason, heading_of_steps

_MOST_NODES, _MOST_MOVES, _BAR = 12, 20, 10
_PAST_HELP = (Reason.MIRROR_POD, Reason.TERMINATING)
_CLASSES = {
    NodeClass.OVERUTILIZED: ("over", "red"),
    NodeClass.UNDERUTILIZED: ("under", "cyan"),
    NodeClass.APPROPRIATE: ("fine", "green"),
    NodeClass.UNMEASURED: ("unread", "yellow"),
}


def eviction_as_json(move: Move) -> dict[str, Any]:
    return {
        "namespace": move.pod.namespace,
        "pod": move.pod.name,
        "node": move.pod.node,
        "policy": move.policy,
        "profile": move.profile,
        "strategy": move.strategy,
        "reason": move.reason,
        "expectedNodes": list(move.expected),
        "steeredNodes": list(move.steered),
        "intent": move.intent.value,
        "surge": move.surge,
    }


def spared_as_json(spared: Spared) -> dict[str, Any]:
    return {
        "namespace": spared.pod.namespace,
        "pod": spared.pod.name,
        "node": spared.pod.node,
        "policy": spared.policy,
        "strategy": spared.strategy,
        "reason": spared.refusal.reason.value,
        "message": spared.refusal.message,
        "hint": spared.refusal.reason.hint,
    }


def as_json(plan: Plan) -> dict[str, Any]:
    return {
        "summary": plan.summary,
        "evictions": [eviction_as_json(move) for move in plan.moves],
        "spared": [spared_as_json(spared) for spared in plan.spared],
        "nodes": [
            {
                "name": node.name,
                "class": node.node_class.value,
                "judgedBy": node.judged_by,
                "requested": node.requested,
                "used": node.used,
                "requestedAfter": node.requested_after,
                "usedAfter": node.used_after,
            }
            for node in plan.nodes
        ],
        "strategies": [
            {"policy": r.policy, "profile": r.profile, "name": r.name, "evicted": r.evicted, "summary": r.summary}
            for r in plan.strategies
        ],
        "notes": [note.message for note in plan.notes],
    }


def show(plan: Plan) -> None:
    heading(plan.summary)
    for note in plan.notes:
        indented(f"Note: {note.message}", "yellow")
    out.print()
    if plan.moves:
        heading(f"Evictions ({len(plan.moves):,})")
        for move in plan.moves[:_MOST_MOVES]:
            indented(f"{move.pod.key}: {move.pod.node or 'unscheduled'} -> {_destination(move)}")
            indented(f"{plan.name_of(move)}: {move.reason}", "dim", 4)
        show_more(len(plan.moves) - _MOST_MOVES, "eviction")
    show_spared(plan.spared, "Spared")
    heading(heading_of_steps(plan))
    for result in plan.strategies:
        indented(f"{plan.name_of(result)}: {result.summary}")
    # Load explains nothing where no strategy judges it.
    if judged := [node for node in plan.nodes if node.node_class is not NodeClass.UNJUDGED]:
        out.print()
        _show_nodes(judged)


def worth_telling(spared: list[Spared]) -> list[list[Spared]]:
    """By reason, less the pods that nobody would want moved."""
    return by_reason([entry for entry in spared if not (entry.pod.is_daemon or entry.refusal.reason in _PAST_HELP)])


def show_spared(spared: list[Spared], title: str, hints: Mapping[Reason, str] = {}) -> None:
    if groups := worth_telling(spared):
        heading(title)
        for group in groups:
            first = group[0]
            indented(f"{len(group):,} {first.refusal.reason}, such as {first.pod.key}: it {first.refusal.message}")
            indented(hints.get(first.refusal.reason, first.refusal.reason.hint), "dim", 4)
        out.print()


def show_more(number: int, noun: str) -> None:
    if number > 0:
        indented(f"and {count(number, f'more {noun}')}; -o json lists all", "dim")
    out.print()


def _destination(move: Move) -> str:
    if move.intent is Intent.CLEAN_UP:
        return "removed"
    if not move.expected:
        return "a new node" if move.provisioning else "not forecast"
    where = " or ".join(move.expected) if len(move.expected) <= 3 else f"one of {listing(move.expected, 2)}"
    if move.steered:
        where += f", steering {listing(move.steered, 3)}"
    return f"{where}, by a surge" if move.surge else where


def _bar(percent: float, style: str) -> Text:
    filled = min(_BAR, round(percent * _BAR / 100))
    return Text.assemble(("█" * filled, style), ("░" * (_BAR - filled), "dim"), f"{percent:4.0f}%")


def _show_nodes(nodes: list[NodeReport]) -> None:
    table = Table("Node", "", "Load", "Now", "After", box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.columns[0].overflow = "fold"
    for column in table.columns[1:]:
        column.no_wrap = True
    for node in sorted(nodes[:_MOST_NODES], key=lambda node: (list(_CLASSES).index(node.node_class), node.name)):
        label, style = _CLASSES[node.node_class]
        rows = [(f"{name} requested", now, node.requested_after[name]) for name, now in node.requested.items()]
        rows = [row for row in rows if row[0] != "pods requested" or row[1] >= 50]
        rows += [(f"{name} used", now, node.used_after[name]) for name, now in node.used.items()]
        for number, (figure, now, after) in enumerate(rows):
            first = [plain(node.name), Text(label, style)] if number == 0 else [Text(), Text()]
            table.add_row(*first, plain(figure[-22:]), _bar(now, style), _bar(after, ""))
    out.print(table)
    show_more(len(nodes) - _MOST_NODES, "node")
