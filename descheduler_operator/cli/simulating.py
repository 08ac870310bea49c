"""`simulate`."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from rich.table import Table
from typer import Option

from descheduler_operator.cli import gate, losing, options, rendering
from descheduler_operator.cli.inputs import Inputs, PolicyNames
from descheduler_operator.cli.terminal import err, heading, indented, out, plain, print_json
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.ledger.history import Outcome
from descheduler_operator.planning.phrases import count, duration, listing
from descheduler_operator.policy.spec import Spec
from descheduler_operator.reporting.input_notes import kinds_missing
from descheduler_operator.simulation import run
from descheduler_operator.simulation.result import NodeChange, Simulation

_MOST_NODES = 12
_NEXT = "Then the policies run."
_PROGRESS_EVERY_SECONDS = 5
_WASTE = {
    Outcome.RETURNED: "came back to the same node",
    Outcome.PENDING: "left Pending",
    Outcome.FAILED: "not replaced",
}


def _in_a_folder(file: Path | None) -> Path | None:
    """Checked before the work, which may take minutes."""
    if file and not file.parent.is_dir():
        raise BadInput(f"--html: there is no folder {file.parent}")
    return file


Html = Annotated[
    Path | None, Option("--html", dir_okay=False, callback=_in_a_folder, help="Also write a report to this file.")
]


def simulate(
    filename: options.OptionalFiles = None,
    policy: PolicyNames = None,
    lose: losing.Lose = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    no_safeguards: options.NoSafeguards = False,
    scheduler: options.Schedulers = None,
    output: options.Output = options.Format.TABLE,
    html: Html = None,
    fail_on: Annotated[list[str] | None, gate.option(["outages", "looping"])] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
    chart_version: options.ChartVersion = None,
) -> None:
    """Run the policies on a model of the cluster until it is quiet. Needs read access only, and changes nothing."""
    inputs = Inputs(
        filenames=filename,
        policy_names=policy,
        snapshot=snapshot,
        now=now,
        no_safeguards=no_safeguards,
        kubeconfig=kubeconfig,
        context=context,
        namespace=namespace,
        send_token_to=send_token_to,
        chart_version=chart_version,
        schedulers=options.schedulers(scheduler),
    )
    gathered = inputs.gather(needs_a_policy=not lose)
    cluster, policies, history, start = gathered
    running = policies or [("none", Spec().with_schedulers(inputs.schedulers))]
    with showing_progress() as progress:
        if loss := losing.simulate(gathered._replace(policies=running), lose) if lose else None:
            cluster, start = loss.after, loss.now
        what = partial(progress, listing([name for name, _ in policies], 3))
        simulation = run.simulate(cluster, running, history, start, progress=what)
    simulation.last_plan.notes += kinds_missing(gathered.snapshot)
    if html:
        from descheduler_operator.cli.report import page

        html.write_text(page.of_simulation(simulation, policies, start, loss), encoding="utf-8")
    if output is options.Format.JSON:
        result = as_json(simulation)
        if loss:
            summary = f"{loss.summary} {_NEXT} {simulation.summary}" if policies else loss.summary
            result |= {"summary": summary, "loss": losing.as_json(loss)}
        print_json(result)
    elif not loss:
        show(simulation)
    elif policies:
        losing.show(loss)
        out.print(_NEXT)
        show(simulation)
    else:
        losing.show(loss)
        _show_notes(simulation)
    outages, looping = simulation.outages + (len(loss.down) if loss else 0), len(simulation.looping)
    gate.close_on(fail_on, {"outages": outages, "looping": looping or int(not simulation.settled)})


@contextmanager
def showing_progress() -> Iterator[Callable[[str, int, float], None]]:
    """On standard error: one line that changes on a terminal, and otherwise a line every few seconds."""
    # Loading made no garbage, but each virtual cycle leaves a snapshot behind.
    gc.freeze()
    gc.set_threshold(300_000, 2, 2)
    gc.enable()
    next_line = time.monotonic() + _PROGRESS_EVERY_SECONDS
    with err.status("Simulating") as status:

        def report(what: str, evictions: int, seconds: float) -> None:
            nonlocal next_line
            line = f"Simulating {what}: {count(evictions, 'eviction')} in {duration(seconds)} of the cluster's time"
            if err.is_terminal:
                status.update(plain(line))
            elif time.monotonic() > next_line:
                next_line = time.monotonic() + _PROGRESS_EVERY_SECONDS
                err.print(plain(line), soft_wrap=True)

        yield report


def as_json(simulation: Simulation) -> dict[str, Any]:
    return {
        "summary": simulation.summary,
        "settled": simulation.settled,
        "cycles": simulation.cycles,
        "seconds": round(simulation.seconds, 1),
        "outages": simulation.outages,
        "outcomes": {outcome.value: number for outcome, number in simulation.outcomes.items()},
        "looping": simulation.looping,
        "restarting": simulation.restarting,
        "refused": simulation.refused,
        "freedNodes": simulation.freed_nodes,
        "savingsPerHour": round(simulation.savings_per_hour, 4),
        "savingsAreEstimated": simulation.savings_are_estimated,
        "currency": simulation.costs.currency,
        "evictions": [
            rendering.eviction_as_json(eviction.move)
            | {
                "cycle": eviction.cycle,
                "seconds": round(eviction.seconds, 1),
                "outcome": eviction.outcome.value,
                "to": eviction.to,
                "outage": eviction.is_outage,
                "inVain": eviction.in_vain,
            }
            for eviction in simulation.evictions
        ],
        "spared": [rendering.spared_as_json(spared) for spared in simulation.last_plan.spared],
        "pendingPods": sorted(pod.key for pod in simulation.after.unscheduled),
        "nodes": [_node_as_json(node) for node in simulation.nodes],
        "zones": [
            {
                "name": zone.name,
                "nodes": zone.nodes,
                "pods": zone.pods,
                "podsAfter": zone.pods_after,
                "requested": {"cpu": zone.cpu_percent},
                "requestedAfter": {"cpu": zone.cpu_percent_after},
            }
            for zone in simulation.zones
        ],
        "notes": [note.message for note in simulation.last_plan.notes],
        "assumptions": simulation.assumptions.sentences,
    }


def _node_as_json(node: NodeChange) -> dict[str, Any]:
    return {
        "name": node.name,
        "zone": node.zone,
        "class": node.before.node_class.value,
        "classAfter": node.after.node_class.value,
        "judgedBy": node.before.judged_by,
        "pods": node.pods,
        "podsAfter": node.pods_after,
        "requested": node.before.requested,
        "used": node.before.used,
        "requestedAfter": node.after.requested,
        "usedAfter": node.after.used,
    }


def _show_notes(simulation: Simulation) -> None:
    for note in simulation.last_plan.notes:
        indented(f"Note: {note.message}", "yellow")


def show(simulation: Simulation) -> None:
    heading(simulation.summary)
    for line in _results(simulation):
        indented(line)
    out.print()
    if simulation.evictions:
        _show_zones(simulation)
        _show_nodes(simulation.nodes)
    heading("At the end")
    last = simulation.last_plan
    for result in last.strategies:
        indented(f"{last.name_of(result)}: {result.summary}")
    _show_notes(simulation)
    out.print()
    rendering.show_spared(last.spared, "Left unfixed")
    heading("It assumes")
    for sentence in simulation.assumptions.sentences:
        indented(sentence, "dim")


def _results(simulation: Simulation) -> Iterator[str]:
    outcomes = simulation.outcomes
    if simulation.evictions:
        waste = [f"{outcomes[outcome]:,} {what}" for outcome, what in _WASTE.items() if outcomes[outcome]]
        waste += [f"{simulation.misses:,} landed on a node that is no better"] if simulation.misses else []
        yield f"Wasted evictions: {', '.join(waste) or 'none'}."
        down = sorted({eviction.move.workload.key for eviction in simulation.evictions if eviction.is_outage})
        yield f"Outages: {simulation.outages:,}, of {listing(down, 3)}." if down else "Outages: none."
    if refused := simulation.refused:
        yield f"The API server goes on refusing to evict {count(len(refused), 'pod')}: {listing(refused, 3)}."
    if freed := simulation.freed_nodes:
        yield f"Freed {count(len(freed), 'node')}: {listing(freed, 3)}."
        if simulation.savings_per_hour > 0:
            yield f"Once they are removed, that saves {simulation.savings_in_words}."
    pending, pending_after = len(simulation.before.unscheduled), len(simulation.after.unscheduled)
    if pending or pending_after:
        yield f"Pods without a node: {pending:,} before, {pending_after:,} after."


def _table(*heads: str) -> Table:
    table = Table(*heads, box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    return table


def _change(before: float, after: float, unit: str = "") -> str:
    return f"{before:,.0f}{unit} -> {after:,.0f}{unit}"


def _show_zones(simulation: Simulation) -> None:
    if any(zone.name for zone in simulation.zones):
        table = _table("Zone", "Nodes", "Pods", "CPU requested")
        for zone in simulation.zones:
            changes = _change(zone.pods, zone.pods_after), _change(zone.cpu_percent, zone.cpu_percent_after, "%")
            table.add_row(plain(zone.name or "(none)"), f"{zone.nodes:,}", *changes)
        out.print(table)
        out.print()


def _show_nodes(nodes: list[NodeChange]) -> None:
    """Those that change most."""

    def shift(node: NodeChange) -> tuple[float, int]:
        points = max(abs(now - node.after.requested[name]) for name, now in node.before.requested.items())
        return points, abs(node.pods - node.pods_after)

    shown = sorted(nodes, key=shift, reverse=True)[:_MOST_NODES]
    measured = sorted({name for node in shown for name in node.before.used if name != "memory"})
    table = _table("Node", "Pods", "CPU requested", "Memory requested", *(f"{name} used" for name in measured))
    for node in sorted(shown, key=lambda node: node.name):
        before, after = node.before, node.after
        figures = [(before.requested[name], after.requested[name]) for name in ("cpu", "memory")]
        figures += [(before.used.get(name, 0), after.used.get(name, 0)) for name in measured]
        table.add_row(plain(node.name), _change(node.pods, node.pods_after), *(_change(*pair, "%") for pair in figures))
    out.print(table)
    rendering.show_more(len(nodes) - len(shown), "node")
