"""What a plan says about nodes, and its sentences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from descheduler_operator.cluster.names import DEFAULT_SCHEDULER
from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.planning.load import Load, MeasuredLoad
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import NodeClass, NodeReport, Note, Plan, Spared
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.planning.view import View
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.policy.unmatchable import unmatchable
from descheduler_operator.reporting.input_notes import matching_nothing

_HOT_PERCENT = 85
_WIDE_GAP_POINTS = 25
# Every node has such pods, so they are seldom the news.
_COMMONPLACE = (Reason.DAEMON_SET, Reason.MIRROR_POD, Reason.TERMINATING)
Columns = dict[str, Figures]


@dataclass(frozen=True)
class _Figures:
    requested: Columns
    used: Columns  # NaN where there is no reading


class NodeReports:
    """Made before the first move, so that it has the loads both before and after."""

    def __init__(self, view: View, plan: Plan, judges: list[Bands]) -> None:
        self._view, self._plan = view, plan
        nodes = view.nodes
        named = [name for bands in judges if bands.load.label == "requested" for name in bands.resources]
        self._resources = list(dict.fromkeys(["cpu", "memory", "pods", *named]))
        self._requests = Load(view)
        self._measured = [bands.load for bands in judges if isinstance(bands.load, MeasuredLoad)]
        self._measured.append(MeasuredLoad(view, view.snapshot.usage.kubernetes))
        self._before = self._figures()
        self._classes = np.full(nodes.size, NodeClass.UNJUDGED, object)
        self._judged_by = np.full(nodes.size, "", object)
        self._extremity = np.abs(
            self._before.requested["cpu"] - np.mean(self._before.requested["cpu"] if nodes.size else 0)
        )
        for bands in reversed([bands for bands in judges if bands.resources]):
            self._classify(bands)

    def _classify(self, bands: Bands) -> None:
        over, under = bands.over(), bands.under()
        for node_class, nodes in (
            (NodeClass.UNMEASURED, bands.scope),
            (NodeClass.APPROPRIATE, bands.judged),
            (NodeClass.UNDERUTILIZED, under),
            (NodeClass.OVERUTILIZED, over),
        ):
            self._classes[nodes] = np.array([node_class], object)
        self._judged_by[bands.scope] = bands.load.label
        self._extremity[over] = 2000 + bands.above(bands.high)[over]
        self._extremity[under] = 1000 - bands.above(bands.low)[under]

    def _figures(self) -> _Figures:
        used = {
            name: np.where(load.known, load.percent(name), np.nan)
            for load in self._measured
            for name in load.resources
            if load.known.any()
        }
        return _Figures({name: self._requests.percent(name) for name in self._resources}, used)

    def finish(self) -> list[NodeReport]:
        """The most extreme first, overloaded and idle nodes in turn."""
        self._compare_requests_with_usage()
        after, names = self._figures(), self._view.nodes.names
        columns = (self._before.requested, self._before.used, after.requested, after.used)
        requested, used, requested_after, used_after = (_rows(part, len(names)) for part in columns)
        order = np.argsort(-self._extremity, kind="stable")
        turn = np.full(len(names), len(names))
        for node_class in (NodeClass.OVERUTILIZED, NodeClass.UNDERUTILIZED):
            members = order[self._classes[order] == node_class]
            turn[members] = np.arange(members.size)
        return [
            NodeReport(
                name=names[node],
                node_class=NodeClass(self._classes[node]),
                judged_by=self._judged_by[node],
                requested=requested[node],
                used=used[node],
                requested_after=requested_after[node],
                used_after=used_after[node],
            )
            for node in order[np.argsort(turn[order], kind="stable")].tolist()
        ]

    def _compare_requests_with_usage(self) -> None:
        on_requests: Mask = self._judged_by == "requested"
        advice = "To balance on measured load, set metricsUtilization.source to KubernetesMetrics"
        advice += " and list it in metricsProviders."
        for name in self._before.used.keys() & self._before.requested.keys():
            requested, used = self._before.requested[name], np.nan_to_num(self._before.used[name], nan=-1)
            hot = on_requests & (used >= _HOT_PERCENT) & (self._classes != NodeClass.OVERUTILIZED) & (used > requested)
            idle = on_requests & (used >= 0) & (requested - used >= _WIDE_GAP_POINTS)
            for reason, nodes, gap in (("HiddenLoad", hot, used), ("RequestsExceedUsage", idle, requested - used)):
                if nodes.any():
                    node, others = int(np.argmax(np.where(nodes, gap, -1))), int(nodes.sum()) - 1
                    likewise = f" (likewise {others} more)" if others else ""
                    so = ", so the node counts as fine" if nodes is hot else ""
                    text = (
                        f"Node {self._view.nodes.names[node]} has {requested[node]:.0f}% of its {name} requested "
                        f"and {used[node]:.0f}% used{likewise}. This policy judges "
                        f"requested{so}; kubectl top shows used. {advice}"
                    )
                    self._plan.note(Note(reason, text, warning=nodes is hot))


def _rows(columns: Columns, size: int) -> list[dict[str, float]]:
    lists = {name: np.round(column, 1).tolist() for name, column in columns.items()}
    return [{name: values[node] for name, values in lists.items() if values[node] >= 0} for node in range(size)]


def say_which_nodes_are_left_out(view: View, plan: Plan) -> None:
    nodes = view.nodes
    for node in np.flatnonzero(nodes.cordoned | ~view.destinations.receivers | view.destinations.reserved).tolist():
        plan.closed_nodes[nodes.names[node]] = view.destinations.closure(node)
    plan.unseen_nodes = dict.fromkeys(nodes.names_of(~nodes.ready), "it is NotReady")
    plan.unseen_nodes |= dict.fromkeys(nodes.names_of(~view.selected_nodes), "it is outside spec.nodeSelector")


def note_the_unusual(view: View, plan: Plan) -> None:
    snapshot = view.snapshot
    if snapshot.unreadable:
        text = listing([str(odd) for odd in snapshot.unreadable], 3)
        plan.note(Note("UnreadableObjects", f"Left out, since we cannot read them: {text}.", degraded=True))
    if typos := [message for step in view.spec.steps() for message in unmatchable(step.args)]:
        plan.note(Note("NeverMatches", f"{listing(typos, 3)}."))
    for note in matching_nothing(snapshot, view.spec):
        plan.note(note)
    if blind := [move.pod.key for move in plan.moves if move.blind]:
        text = f"{listing(blind)} has a scheduler or devices that we do not know, so its placement cannot be forecast."
        plan.note(Note("NotForecast", f"{text} Such pods move one at a time, judged by their outcome.", warning=False))
    if view.spec.leaves_open(DEFAULT_SCHEDULER) and view.packs(DEFAULT_SCHEDULER):
        text = "Replacements land on the fullest nodes, so moves are now forecast for a scheduler that packs."
        plan.note(Note("SchedulerPacks", f"{text} Set spec.schedulers to {{{DEFAULT_SCHEDULER}: Packing}}."))
    if undone := [spared for spared in plan.spared if spared.refusal.reason is Reason.MOVES_UNDONE]:
        plan.note(Note("MovesUndone", f"{undone[0].pod.key} {undone[0].refusal.message}. {Reason.MOVES_UNDONE.hint}"))


def by_reason(spared: Sequence[Spared]) -> list[list[Spared]]:
    """Each pod once under each of its reasons, the commonest reason first."""
    groups: dict[Reason, dict[str, Spared]] = {}
    for entry in spared:
        groups.setdefault(entry.refusal.reason, {}).setdefault(entry.pod.uid, entry)
    ranked = sorted(groups, key=lambda reason: (reason in _COMMONPLACE, -len(groups[reason]), reason))
    return [list(groups[reason].values()) for reason in ranked]


def finding(sentences: Sequence[str]) -> str:
    """One sentence for a step, from one for each of its concerns. Those that found nothing give way."""
    first, *others = [each for each in sentences if not each.startswith("Found 0 ")] or (
        sentences if len(sentences) == 1 else ["Found nothing to cure"]
    )
    return "; ".join([first, *(each[0].lower() + each[1:] for each in others)])


def strategy_summary(finding: str, evicted: int, spared: Sequence[Spared]) -> str:
    parts = [finding, f"{count(evicted, 'pod')} to evict"] if evicted else [finding]
    # Pods that nobody can act on are named only when they are all that a strategy found.
    telling = [entry for entry in spared if entry.refusal.reason not in _COMMONPLACE]
    if groups := by_reason(telling if telling or evicted else spared):
        counts = listing([f"{len(group):,} {group[0].refusal.reason}" for group in groups], 4)
        example = groups[0][0]
        parts.append(
            f"spared {counts}" + ("" if evicted else f", such as {example.pod.key}, which {example.refusal.message}")
        )
    return "; ".join(parts) + "."


def runs_only_objectives(plan: Plan) -> bool:
    return {result.name for result in plan.strategies} <= set(Objective)


def heading_of_steps(plan: Plan) -> str:
    return "Objectives" if plan.strategies and runs_only_objectives(plan) else "Strategies"


def cycle_summary(plan: Plan) -> str:
    if plan.moves:
        counts = Counter(move.strategy for move in plan.moves)
        which = listing([f"{number:,} for {name}" for name, number in counts.most_common()], 3)
        return f"Planned {count(len(plan.moves), 'eviction')}: {which}."
    if not plan.strategies:
        return "Nothing to evict: the policy enables no strategy."
    one, several = ("objective", "objectives") if runs_only_objectives(plan) else ("strategy", "strategies")
    if runs_only_objectives(plan) and not plan.spared:
        return "Nothing to evict: no objective found a move."
    telling = by_reason(plan.spared)[0][0].strategy if plan.spared else None
    result = max(plan.strategies, key=lambda result: (result.name == telling, result.name.endswith("Utilization")))
    others = len(plan.strategies) - 1
    rest = f"; nor did the other {one if others == 1 else f'{others} {several}'} find a move" if others else ""
    return f"Nothing to evict ({result.name}): {result.summary[0].lower()}{result.summary[1:-1]}{rest}."
