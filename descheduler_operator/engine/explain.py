"""Walks through the checks for one pod or one node."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.records import Pod
from descheduler_operator.engine.cycle import strategies_of
from descheduler_operator.planning.context import Context
from descheduler_operator.planning.landing import can_forecast, forecaster_of
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import Plan
from descheduler_operator.policy.faults import nearest
from descheduler_operator.scheduler.filters import failures

_BEST = 5


class Section(NamedTuple):
    heading: str
    lines: list[str]


def pod(context: Context, plan: Plan, key: str) -> list[Section]:
    """`context` is a fresh one, so the filters and scores are of the cluster before any planned move."""
    pods = context.snapshot.of_kind("Pod")
    if key not in pods:
        namesakes = [known for known in pods if known.startswith(key.split("/")[0] + "/")][:2000]
        raise BadInput(f"there is no pod {key}" + (f"; the nearest is {nearest(key, namesakes)}" if namesakes else ""))
    subject: Pod = pods[key]
    workload = context.snapshot.workloads.of(subject)
    facts = [
        f"{subject.phase}, {'Ready' if subject.ready else 'not Ready'}, on {subject.node or 'no node'}",
        f"{workload.owner.kind} {workload.owner.name} has {workload.available} of {workload.desired} pods available",
        f"Verdict: {_verdict(plan, subject)}",
    ]
    sections = [Section(f"Pod {key}", facts), Section("Strategies", list(_by_strategy(context, plan, subject)))]
    return sections if subject.finished or subject.unreadable else sections + _placement(context, subject)


def _verdict(plan: Plan, subject: Pod) -> str:
    for move in plan.moves:
        if move.pod is subject:
            destination = f"; expected on {listing(move.expected)}" * bool(move.expected)
            steering = f", with {listing(move.steered)} steered" * bool(move.steered)
            return f"evicted by {move.strategy}, since {move.reason}{destination}{steering}"
    spared = next((spared for spared in plan.spared if spared.pod is subject), None)
    return f"stays; it {spared.refusal.message}" if spared else "stays; no strategy needs it to go"


def _by_strategy(context: Context, plan: Plan, subject: Pod) -> Iterator[str]:
    for strategy, result in zip(strategies_of(context), plan.strategies, strict=True):
        step = strategy.planner.step
        name = f"{step.name} (profile {step.profile.name})" if step.profile.name else step.name
        mine = (s for s in plan.spared if s.pod is subject and (s.profile, s.strategy) == (result.profile, result.name))
        if move := next((move for move in plan.moves if move.pod is subject and move.step == step.key), None):
            yield f"{name}: evicts it, since {move.reason}. It passes every protection, limit and safeguard."
        elif spared := next(mine, None):
            yield f"{name}: {spared.refusal.reason}: it {spared.refusal.message}. {spared.refusal.reason.hint}"
        elif not strategy.looks_at(subject):
            yield f"{name}: does not look at it: its node is not ready, or it is outside the selectors."
        else:
            refusal = strategy.planner.objection(subject)
            held = f", and could not have it: it {refusal.message}" if refusal else ""
            yield f"{name}: does not need it to go{held}."


def _placement(context: Context, subject: Pod) -> list[Section]:
    nodes, placement = context.nodes, forecaster_of(context, subject).placements[0]
    lines = [
        f"{name}: {listing(nodes.names_of(mask), 10)}"
        for name, mask in failures(placement.moment, nodes.everywhere).items()
    ]
    lines.append(f"fits: {listing(nodes.names_of(placement.feasible), 10) or 'no node'}")
    sections = [Section("Filters for its replacement", lines)]
    if not can_forecast(context, subject):
        return [*sections, Section("Scores", ["Its scheduler or its resource claims cannot be forecast."])]
    if not placement.feasible.any():
        return sections
    scores = placement.scores(context.steered)
    totals = np.nan_to_num(np.add.reduce(list(scores.values())), nan=-1)
    best = [node for node in np.argsort(-totals, kind="stable")[:_BEST].tolist() if placement.feasible[node]]
    lines = [
        f"{nodes.names[node]}{' (its own)' * (nodes.names[node] == subject.node)}: {totals[node]:.0f} = "
        + " + ".join(f"{name} {score[node]:.0f}" for name, score in scores.items() if score[node])
        for node in best
    ]
    return [*sections, Section("Scores of the best nodes, unsteered", lines)]


def node(context: Context, plan: Plan, name: str) -> list[Section]:
    if name not in context.nodes.index:
        raise BadInput(f"there is no node {name}; the nearest is {nearest(name, context.nodes.names)}")
    index, report = context.nodes.index[name], next(report for report in plan.nodes if report.name == name)
    record = context.nodes.records[index]
    facts = [f"{report.node_class}" + f", judged by what is {report.judged_by}" * bool(report.judged_by)]
    for label, before, after in (
        ("requested", report.requested, report.requested_after),
        ("used", report.used, report.used_after),
    ):
        figures = (f"{r} {p:g}%" + f" -> {after[r]:g}%" * (after[r] != p) for r, p in before.items())
        facts.append(f"{label}: {', '.join(figures) or 'not measured'}")
    facts += [
        text
        for holds, text in (
            (
                not context.cycle_nodes[index],
                "It is NotReady or outside spec.nodeSelector, so its pods are left alone.",
            ),
            (record.cordoned, "It is cordoned."),
            (
                record.ready and not context.receivers[index],
                "It is no destination: it is, or may soon be, being removed.",
            ),
            (record.taints, f"Taints: {', '.join(map(str, record.taints))}"),
        )
        if holds
    ]
    arriving = [f"{move.pod.key} from {move.pod.node}" for move in plan.moves if move.booked == name]
    facts += [f"Held by {held.pod}, which {held.refusal.message}" for held in plan.held_nodes if held.node == name]
    pods = sorted(context.snapshot.pods.on_node(index), key=lambda pod: pod.key)
    return [
        Section(f"Node {name}", facts),
        Section("Strategies", [f"{result.name}: {result.summary}" for result in plan.strategies]),
        Section(f"Its {count(len(pods), 'pod')}", [f"{pod.key}: {_verdict(plan, pod)}" for pod in pods]),
        Section("Expected to arrive", arriving or ["none"]),
    ]
