"""`plan`, `explain` and `snapshot`. They change nothing."""

import asyncio
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from descheduler_operator.cli import options, rendering, terminal
from descheduler_operator.cli.inputs import Gathered, Inputs, PolicyNames
from descheduler_operator.cli.messages import tell
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.engine import cycle
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.plan import Note, Plan
from descheduler_operator.policy.windows import next_opening
from descheduler_operator.reporting import explain as explaining
from descheduler_operator.reporting.input_notes import kinds_missing
from descheduler_operator.simulation import pending


class Subject(StrEnum):
    POD = "pod"
    NODE = "node"


def _plan(gathered: Gathered, traced: str | None = None) -> Plan:
    snapshot, policies, history, now = gathered
    result = cycle.plan_in_turn(snapshot, policies, history, now, Options(traced=traced))
    result.notes += kinds_missing(snapshot)
    for name, spec in policies:
        if spec.suspend or next_opening(spec.windows, now) > now:
            which = "The policy" if len(policies) == 1 else f"Policy {name}"
            text = f"{which} is suspended or outside its windows, so the operator would not run this cycle now."
            result.note(Note("NotNow", text))
    return result


def plan(
    filename: options.OptionalFiles = None,
    policy: PolicyNames = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    no_safeguards: options.NoSafeguards = False,
    scheduler: options.Schedulers = None,
    output: options.Output = options.Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
    chart_version: options.ChartVersion = None,
) -> None:
    """Show what one cycle of each policy would do. Needs read access only."""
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
    result = _plan(inputs.gather())
    if output is options.Format.JSON:
        terminal.print_json(rendering.as_json(result))
    else:
        rendering.show(result)


def explain(
    subject: Subject,
    name: Annotated[str, Argument(help="NAMESPACE/NAME of a pod, or the name of a node.")],
    filename: options.OptionalFiles = None,
    policy: PolicyNames = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    no_safeguards: options.NoSafeguards = False,
    scheduler: options.Schedulers = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
    chart_version: options.ChartVersion = None,
) -> None:
    """Say why one pod is Pending, is moved, is left or was evicted, or what happens to one node."""
    if subject is Subject.POD and "/" not in name:
        raise BadInput(f"name the pod as NAMESPACE/NAME, such as default/{name}")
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
    if subject is Subject.NODE:
        gathered = inputs.gather()
        sections = explaining.node(gathered.snapshot, _plan(gathered), name)
    else:
        sections = _about_a_pod(inputs, name) if snapshot else _about_a_live_pod(inputs, name)
    for section in sections:
        terminal.heading(section.heading)
        for line in section.lines:
            terminal.indented(line)
        terminal.out.print()


def _about_a_pod(inputs: Inputs, key: str) -> list[explaining.Section]:
    gathered = inputs.gather(needs_a_policy=False)
    pod, sections = explaining.find_pod(gathered.snapshot, key), []
    if pod.phase == "Pending" and not pod.unreadable:
        sections = pending.explain(gathered.snapshot, pod, gathered.now)
        if not gathered.policies:
            return sections
    planned = _plan(inputs.with_a_policy(gathered), traced=pod.uid)
    return sections + explaining.pod(gathered.snapshot, planned, pod, gathered.now)


def _about_a_live_pod(inputs: Inputs, key: str) -> list[explaining.Section]:
    """Its records come first, since they take only the rights of its own namespace."""
    from descheduler_operator.cli.records import past_of
    from descheduler_operator.kube.api import ApiError, Target

    evictions, is_gone = asyncio.run(past_of(Target(inputs.kubeconfig, inputs.context), key))
    if evictions and is_gone:
        return evictions
    try:
        return [*_about_a_pod(inputs, key), *evictions]
    except ApiError as error:
        if error.status != 403:
            raise
        if is_gone:
            raise BadInput(f"there is no pod {key}, and no record that we evicted it") from error
        if not evictions:
            raise BadInput(f"we have no record of {key}, and to say more takes cluster-wide rights: {error}") from error
    tell("note", "A pod of this name is running. To explain that one takes cluster-wide rights.")
    return evictions


def snapshot(
    filename: Annotated[
        list[str] | None, Option("--filename", "-f", help="Record these policies' Prometheus readings. Repeatable.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write. By default, standard output.")
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
    chart_version: options.ChartVersion = None,
) -> None:
    """Write the cluster's state for --snapshot, without env values, args or unrelated annotations."""
    from descheduler_operator.cli import live
    from descheduler_operator.kube.api import Api, Target

    given = [loaded.spec for loaded in options.read_policies(filename or (), chart_version)]

    async def capture() -> bytes:
        async with Api.connect(Target(kubeconfig, context), namespace=namespace) as api:
            return await live.capture(api, given or await live.valid_policies(api), send_token_to or ())

    data = asyncio.run(capture()) + b"\n"
    if output:
        output.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
