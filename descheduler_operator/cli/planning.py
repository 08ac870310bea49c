"""`plan`, `explain` and `snapshot`. They change nothing."""

import asyncio
import gc
import json
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from descheduler_operator.cli import options, rendering, terminal
from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.engine import explain as explaining
from descheduler_operator.planning.context import Context, Options
from descheduler_operator.planning.history import History
from descheduler_operator.planning.plan import Note, Plan
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.windows import next_opening


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class Subject(StrEnum):
    POD = "pod"
    NODE = "node"


@dataclass
class Inputs:
    filename: str | None
    policy: str | None
    snapshot: str | None
    now: str | None
    no_safeguards: bool
    kubeconfig: str | None
    context: str | None
    namespace: str | None
    send_token_to: list[str] | None

    def gather(self) -> Context:
        if self.filename and self.policy:
            raise BadInput("give -f or --policy, not both")
        if self.filename == self.snapshot == "-":
            raise BadInput("only one of -f and --snapshot can be standard input")
        now, loaded = self._time(), options.read_policy(self.filename) if self.filename else None
        gc.disable()  # loading makes millions of objects and no garbage
        snapshot, taken = snapshot_file.load(*options.read(self.snapshot)) if self.snapshot else (None, None)
        name, spec, history = (loaded.name, loaded.spec, History()) if loaded else ("", None, History())
        if spec is None or snapshot is None:
            name, spec, snapshot, history = asyncio.run(self._from_cluster(name, spec, snapshot))
        spec = spec.without_safeguards() if self.no_safeguards else spec
        return Context(snapshot, spec, history, now or taken or time.time(), Options(policy=name))

    def _time(self) -> float | None:
        try:
            moment = datetime.fromisoformat(self.now) if self.now else None
        except ValueError as error:
            raise BadInput(f"--now: {self.now!r} is not a time such as 2026-01-31T12:00:00Z") from error
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None

    async def _from_cluster(
        self, name: str, spec: Spec | None, snapshot: Snapshot | None
    ) -> tuple[str, Spec, Snapshot, History]:
        # The client library takes a second to import, which planning from files does without.
        from descheduler_operator.cli import live
        from descheduler_operator.kube.api import Api, Target

        async with Api.connect(Target(self.kubeconfig, self.context), namespace=self.namespace) as api:
            history = History()
            if spec is None:
                name, spec = await live.policy(api, self.policy)
                history = history if snapshot else await live.history(api)
            if snapshot is None:
                records = await live.records(api)
                usage = await live.usage(api, [spec], records, self.send_token_to or (), with_pods=bool(spec.measured))
                snapshot = Snapshot(records, usage)
        return name, spec, snapshot, history


def _plan(context: Context) -> Plan:
    result = cycle.plan(context.snapshot, context.spec, context.history, context.now, context.options)
    if missing := [kind.plural for name, kind in KINDS.items() if name not in context.snapshot.records]:
        effect = "Without its owner, a workload's size is its number of pods."
        result.notes.append(Note("KindsMissing", f"The input has no {', '.join(missing)}. {effect}"))
    if context.spec.suspend or next_opening(context.spec.windows, context.now) > context.now:
        result.notes.append(
            Note(
                "NotNow",
                "The policy is suspended or outside its windows, so the operator would not run this cycle now.",
            )
        )
    return result


def plan(
    filename: options.OptionalFile = None,
    policy: options.PolicyName = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    no_safeguards: options.NoSafeguards = False,
    output: Annotated[Format, Option("--output", "-o", help="json lists everything.")] = Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
) -> None:
    """Show what one cycle would do. Needs read access only."""
    inputs = Inputs(filename, policy, snapshot, now, no_safeguards, kubeconfig, context, namespace, send_token_to)
    result = _plan(inputs.gather())
    if output is Format.JSON:
        print(json.dumps(rendering.as_json(result), indent=2))
    else:
        rendering.show(result)


def explain(
    subject: Subject,
    name: Annotated[str, Argument(help="NAMESPACE/NAME of a pod, or the name of a node.")],
    filename: options.OptionalFile = None,
    policy: options.PolicyName = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    no_safeguards: options.NoSafeguards = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
) -> None:
    """Say why one pod is moved or left, or what happens to one node."""
    if subject is Subject.POD and "/" not in name:
        raise BadInput(f"name the pod as NAMESPACE/NAME, such as default/{name}")
    inputs = Inputs(filename, policy, snapshot, now, no_safeguards, kubeconfig, context, namespace, send_token_to)
    gathered = inputs.gather()
    walk = explaining.pod if subject is Subject.POD else explaining.node
    for section in walk(gathered, _plan(gathered), name):
        terminal.heading(section.heading)
        for line in section.lines:
            terminal.indented(line)
        terminal.out.print()


def snapshot(
    filename: Annotated[
        str | None, Option("--filename", "-f", help="Also record this policy's Prometheus readings.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write. By default, standard output.")
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
) -> None:
    """Write the cluster's state for --snapshot, without env values, args or unrelated annotations."""
    from descheduler_operator.cli import live
    from descheduler_operator.kube.api import Api, Target

    given = [options.read_policy(filename).spec] if filename else []

    async def capture() -> bytes:
        async with Api.connect(Target(kubeconfig, context), namespace=namespace) as api:
            return await live.capture(api, given or await live.valid_policies(api), send_token_to or ())

    data = asyncio.run(capture()) + b"\n"
    output.write_bytes(data) if output else sys.stdout.buffer.write(data)
