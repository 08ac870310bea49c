"""Puts into words what a plan records about one pod or one node. It decides nothing itself."""

from collections.abc import Iterator
from typing import NamedTuple

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.ledger.history import Intent
from descheduler_operator.owners.base import Due, Harm, Succession, When
from descheduler_operator.owners.model import succession_in
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import Move, Plan, StrategyResult, Trace, WaitingPod
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.faults import nearest
from descheduler_operator.reporting.summaries import heading_of_steps

_WHEN = {
    When.AT_ONCE: "without waiting for it to stop",
    When.AFTER_EXIT: "once it has stopped",
    When.BEFORE_EXIT: "by a live migration, before it stops",
}
_NOT_SURE_TO_RETURN = {
    Due.NO: "It would not be replaced",
    Due.HELD_UP: "Its replacement would be held up",
    Due.UNKNOWN: "We assume that it would be replaced",
}
_HARMS = {
    Harm.FAILS_JOB: "Its Job would fail",
    Harm.CHANGES_REVISION: "Its revision would change",
    Harm.STOPS_GANG: "Its gang might stop",
    Harm.STOPS_MACHINE: "Its machine would shut down",
}


class Section(NamedTuple):
    heading: str
    lines: list[str]


def find_pod(snapshot: Snapshot, key: str) -> Pod:
    pods: dict[str, Pod] = snapshot.of_kind("Pod")
    if key not in pods:
        namesakes = [known for known in pods if known.startswith(key.split("/")[0] + "/")][:2000]
        raise BadInput(f"there is no pod {key}" + (f"; the nearest is {nearest(key, namesakes)}" if namesakes else ""))
    return pods[key]


def pod(snapshot: Snapshot, plan: Plan, subject: Pod, now: float) -> list[Section]:
    """The plan must have been made with the pod traced."""
    if subject.unreadable:
        return [
            Section(f"Pod {subject.key}", [f"Verdict: stays; it {Reason.UNREADABLE.meaning} ({subject.unreadable})"])
        ]
    workload = snapshot.workloads.of(subject)
    available = f"{workload.available_at(now)} of {workload.desired} pods available"
    facts = [
        f"{subject.phase}, {'Ready' if subject.ready else 'not Ready'}, on {subject.node or 'no node'}",
        f"{workload.owner.kind} {workload.owner.name} has {available}",
        f"Verdict: {_verdict(plan, subject)}",
    ]
    steps = [f"{_title(plan, result)}: {_at_step(plan, result, subject)}" for result in plan.strategies]
    sections = [Section(f"Pod {subject.key}", facts), Section(heading_of_steps(plan), steps)]
    if not any(move.pod is subject and move.surge for move in plan.moves):
        sections.append(Section("If it is evicted", list(_aftermath(subject, succession_in(snapshot, subject)))))
    return [*sections, *_weighing(plan.trace, subject)]


def _aftermath(subject: Pod, succession: Succession) -> Iterator[str]:
    due, why = succession.outlook
    if due is Due.YES:
        delay = f", after up to {succession.delay:g} s" if succession.delay else ""
        yield f"Its owner would replace it {_WHEN[succession.when]}{delay}."
    else:
        yield f"{_NOT_SURE_TO_RETURN[due]}: {why}."
    before, after = subject.template.requests, succession.template.requests
    if changed := [name for name in before | after if before.get(name) != after.get(name)]:
        yield f"Its replacement would request another amount of {listing(changed)}, as its owner's template says."
    if succession.spends_retry and due is Due.YES:
        left = "" if succession.retries_left is None else f", of {succession.retries_left} left"
        yield f"That would take one of its Job's retries{left}."
    yield from (f"{_HARMS[harm]}: {why}." for harm, why in succession.costs)


def _verdict(plan: Plan, subject: Pod) -> str:
    for move in plan.moves:
        if move.pod is subject:
            return f"{'surged' if move.surge else 'evicted'} by {move.strategy}, since {move.reason}{_sequel(move)}"
    for waiting in plan.waiting_pods:
        if waiting.pod == subject.key and not subject.node:
            return f"waits; {_prospect(waiting)}"
    for spared in plan.spared:
        if spared.pod is subject:
            return f"stays; it {spared.refusal.message}"
    return "stays; nothing needs it to go"


def _sequel(move: Move) -> str:
    parts = []
    if move.surge:
        parts.append("; its Deployment starts the new pod first")
    if move.expected:
        parts.append(f"; expected on {listing(move.expected)}")
    elif move.provisioning:
        parts.append("; its replacement waits for a new node")
    elif move.intent is Intent.CLEAN_UP:
        parts.append("; it needs no replacement")
    if move.steered:
        parts.append(f", with {listing(move.steered)} steered")
    return "".join(parts)


def _prospect(waiting: WaitingPod) -> str:
    if waiting.node:
        return f"room is being made for it on {waiting.node}: {waiting.message}"
    return f"no room can be made for it: {waiting.message}"


def _title(plan: Plan, result: StrategyResult) -> str:
    where = [f"policy {result.policy}"] if plan.has_several_policies else []
    if result.profile:
        where.append(f"profile {result.profile}")
    return f"{result.name} ({', '.join(where)})" if where else result.name


def _at_step(plan: Plan, result: StrategyResult, subject: Pod) -> str:
    key = result.policy, result.step
    trace = plan.trace.steps[key]
    passed = f" It passes: {', '.join(trace.passed)}." if trace.passed else ""
    move = next((move for move in plan.moves if move.pod is subject), None)
    if move and (move.policy, move.step) == key:
        return f"{'surges' if move.surge else 'evicts'} it, since {move.reason}.{passed}"
    for waiting in plan.waiting_pods:
        if waiting.pod == subject.key and (waiting.policy, waiting.step) == key and not subject.node:
            return f"{_prospect(waiting)}."
    if trace.spared is not None:
        return f"{trace.spared.reason}: it {trace.spared.message}. {trace.spared.reason.hint}{passed}"
    if trace.unseen:
        return f"does not look at it: {trace.unseen}."
    if move:
        return f"leaves it to {move.strategy}."
    if trace.held is not None:
        return f"does not need it to go, and could not have it: it {trace.held.message}."
    return "does not need it to go."


def _weighing(trace: Trace, subject: Pod) -> Iterator[Section]:
    weighing = trace.weighing
    if weighing is None:
        return
    lines = [f"{name}: {listing(nodes, 10)}" for name, nodes in weighing.failed.items()]
    lines.append(f"fits: {listing(weighing.feasible, 10) or 'no node'}")
    when = "when it was proposed" if trace.was_forecast else "before any move"
    yield Section(f"Filters for {'its replacement' if subject.node else 'it'}, {when}", lines)
    if weighing.scores is None:
        yield Section("Scores", ["Its scheduler or its resource claims cannot be forecast."])
    elif weighing.scores:
        lines = [
            f"{node}{' (its own)' if node == subject.node else ''}: {sum(scores.values()):.0f} = "
            + " + ".join(f"{plugin} {score:.0f}" for plugin, score in scores.items())
            for node, scores in weighing.scores.items()
        ]
        steering = f"with {listing(weighing.steered)} steered" if weighing.steered else "unsteered"
        yield Section(f"Scores of the best nodes, {steering}", lines)


def node(snapshot: Snapshot, plan: Plan, name: str) -> list[Section]:
    nodes = snapshot.nodes
    if name in nodes.index:
        pods, facts = snapshot.pods.on_node(nodes.index[name]), list(_about_node(snapshot, plan, name))
    else:
        pods = [pod for pod in snapshot.pods.on_node(nodes.size) if pod.node and pod.node == name]
        facts = ["It no longer exists, or cannot be read, but these pods still name it."]
        if not pods:
            raise BadInput(f"there is no node {name}; the nearest is {nearest(name, nodes.names)}")
    arriving = [f"{move.pod.key} from {move.pod.node or 'no node'}" for move in plan.moves if move.booked == name]
    arriving += [f"{waiting.pod}: {waiting.message}" for waiting in plan.waiting_pods if waiting.node == name]
    verdicts = [f"{pod.key}: {_verdict(plan, pod)}" for pod in sorted(pods, key=lambda pod: pod.key)]
    return [
        Section(f"Node {name}", facts),
        Section(heading_of_steps(plan), [f"{plan.name_of(result)}: {result.summary}" for result in plan.strategies]),
        Section(f"Its {count(len(pods), 'pod')}", verdicts),
        Section("Expected to arrive", arriving or ["none"]),
    ]


def _about_node(snapshot: Snapshot, plan: Plan, name: str) -> Iterator[str]:
    report = next(report for report in plan.nodes if report.name == name)
    yield f"{report.node_class}, judged by what is {report.judged_by}" if report.judged_by else str(report.node_class)
    yield f"requested: {_change(report.requested, report.requested_after)}"
    yield f"used: {_change(report.used, report.used_after)}"
    if name in plan.unseen_nodes:
        yield f"Its running pods are left alone: {plan.unseen_nodes[name]}."
    if name in plan.closed_nodes:
        yield f"It is no destination: {plan.closed_nodes[name]}."
    if taints := snapshot.nodes.records[snapshot.nodes.index[name]].taints:
        yield f"Taints: {', '.join(map(str, taints))}"
    yield from (f"Held by {held.pod}, which {held.refusal.message}" for held in plan.held_nodes if held.node == name)


def _change(before: dict[str, float], after: dict[str, float]) -> str:
    figures = (
        f"{name} {percent:g}%" if after[name] == percent else f"{name} {percent:g}% -> {after[name]:g}%"
        for name, percent in before.items()
    )
    return ", ".join(figures) or "not measured"
