"""`drain`."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from descheduler_operator.cli import drain_output, options
from descheduler_operator.cli.inputs import Inputs, nodes_named, nodes_selected
from descheduler_operator.cli.simulating import showing_progress
from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.simulation.drain import Forecast, forecast

_FORCE = "Also evict pods that will not come back as they were, such as those with no controller, and running Jobs."
_GAPS = "Also evict a service's last Ready pod where the new one cannot start first, such as a StatefulSet's only one."


def drain(
    nodes: Annotated[list[str] | None, Argument(metavar="NODE...", show_default=False)] = None,
    selector: Annotated[str | None, Option("--selector", "-l", help="Drain the nodes with these labels.")] = None,
    pod_selector: Annotated[str, Option("--pod-selector", help="Move only the pods with these labels.")] = "",
    dry_run: Annotated[bool, Option("--dry-run", help="Only say whether it would finish, and how.")] = False,
    delete_emptydir_data: Annotated[bool, Option("--delete-emptydir-data", help="Also move pods with one.")] = False,
    force: Annotated[bool, Option("--force", help=_FORCE)] = False,
    allow_gaps: Annotated[bool, Option("--allow-gaps", help=_GAPS)] = False,
    timeout: Annotated[str, Option("--timeout", help="Give up after this long, such as 30m. 0 is never.")] = "0",
    grace_period: Annotated[int, Option("--grace-period", help="Seconds for each pod to stop. -1 is its own.")] = -1,
    ignore_daemonsets: Annotated[bool, Option("--ignore-daemonsets", help="Their pods always stay.")] = True,
    output: options.Output = options.Format.TABLE,
    scheduler: options.Schedulers = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
) -> None:
    """Cordon nodes and empty them, with your own rights. It starts nothing that its forecast does not finish."""
    if bool(nodes) == (selector is not None):
        raise BadInput("name the nodes to drain, or give --selector, but not both")
    if (snapshot or now) and not (dry_run and snapshot):
        raise BadInput("--snapshot needs --dry-run" if snapshot else "--now needs --snapshot")
    try:
        limit = seconds(timeout) or None
    except ValueError as error:
        raise BadInput(f"--timeout: {error}") from error
    try:
        pods = selectors.parse(pod_selector)
    except ValueError as error:
        raise BadInput(f"--pod-selector: {error}") from error

    told = options.schedulers(scheduler)

    def spec_for(cluster: Snapshot, hands_over: bool, schedulers: Mapping[str, str]) -> DrainSpec:
        named = (name.removeprefix("node/") for name in nodes or ())  # as `kubectl get -o name` prints them
        return DrainSpec.of(
            nodes_named(cluster, named) if selector is None else nodes_selected(cluster, selector, "--selector"),
            pod_selector=pods,
            force=force,
            deletes_local_data=delete_emptydir_data,
            allows_gaps=allow_gaps,
            hands_over=hands_over,
            grace_seconds=grace_period if grace_period >= 0 else None,
            schedulers={**schedulers, **told},
        )

    printer = drain_output.Printer(as_json=output is options.Format.JSON)
    if snapshot:
        saved = Inputs(snapshot=snapshot, now=now).gather(needs_a_policy=False)
        spec = spec_for(saved.snapshot, True, {})
        printer.forecast(_forecast(saved.snapshot, spec, saved.now), spec, saved.snapshot)
    else:
        # The client library takes a second to import, which a forecast from a file does without.
        from descheduler_operator.cli import live_drain
        from descheduler_operator.kube.api import Target

        target = Target(kubeconfig, context)
        cluster, spec = asyncio.run(live_drain.look(target, spec_for, dry_run=dry_run))
        expected = _forecast(cluster, spec, time.time())  # outside the event loop, so that Ctrl-C ends it at once
        if dry_run or not expected.finishes:
            printer.forecast(expected, spec, cluster, was_refused=not dry_run)
            raise Exit(0 if dry_run else 1)
        raise Exit(0 if asyncio.run(live_drain.carry_out(target, spec, expected, printer, limit)) else 1)


def _forecast(cluster: Snapshot, spec: DrainSpec, now: float) -> Forecast:
    with showing_progress() as progress:
        return forecast(cluster, spec, now, partial(progress, "the drain"))
