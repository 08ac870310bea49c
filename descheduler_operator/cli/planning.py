"""`plan`, `explain` and `snapshot`. They change nothing."""

import asyncio
import gc
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from descheduler_operator.cli import options, rendering, terminal
from descheduler_operator.cli.messages import tell
from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.names import API_VERSION, PLURAL
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.plan import Note, Plan
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.windows import next_opening
from descheduler_operator.reporting import explain as explaining

if TYPE_CHECKING:
    from descheduler_operator.kube.api import Api


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class Subject(StrEnum):
    POD = "pod"
    NODE = "node"


Files = Annotated[
    list[str] | None,
    Option(
        "--filename",
        "-f",
        help="Our resources, or upstream's policy in any form that people keep it in. - is standard input. Repeatable.",
    ),
]
PolicyNames = Annotated[
    list[str] | None,
    Option("--policy", help="A policy in the cluster, in place of -f. Repeatable. By default, all of them."),
]
Policies = list[tuple[str, Spec]]


class Gathered(NamedTuple):
    snapshot: Snapshot
    policies: Policies  # no name twice
    history: History
    now: float


@dataclass
class Inputs:
    """The options that `plan`, `explain`, `simulate` and `advise` share."""

    filenames: list[str] | None
    policy_names: list[str] | None
    snapshot: str | None
    now: str | None
    no_safeguards: bool
    kubeconfig: str | None
    context: str | None
    namespace: str | None
    send_token_to: list[str] | None
    chart_version: str | None = None
    for_advice: bool = False  # which needs no policy nor the right to list any, and wants each pod's measured load

    def gather(self) -> Gathered:
        if self.filenames and self.policy_names:
            raise BadInput("give -f or --policy, not both")
        if [*(self.filenames or ()), self.snapshot].count("-") > 1:
            raise BadInput("only one of -f and --snapshot can be standard input")
        now, policies, history = self._time(), self._from_files(), History()
        gc.disable()  # loading makes millions of objects and no garbage
        snapshot, taken = snapshot_file.load(*options.read(self.snapshot)) if self.snapshot else (None, None)
        if snapshot is None or not (policies or self.for_advice):
            policies, snapshot, history = asyncio.run(self._from_cluster(policies, snapshot))
        if self.no_safeguards:
            policies = [(name, spec.without_safeguards()) for name, spec in policies]
        return Gathered(snapshot, policies, history, now or taken or time.time())

    def _time(self) -> float | None:
        try:
            moment = datetime.fromisoformat(self.now) if self.now else None
        except ValueError as error:
            raise BadInput(f"--now: {self.now!r} is not a time such as 2026-01-31T12:00:00Z") from error
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None

    def _from_files(self) -> Policies:
        """Upstream's files carry no name, so a name that is taken gets a number."""
        policies: dict[str, Spec] = {}
        for filename in dict.fromkeys(self.filenames or ()):
            for loaded in options.read_policies(filename, self.chart_version):
                names = chain([loaded.name], (f"{loaded.name}-{number}" for number in count(2)))
                policies[next(name for name in names if name not in policies)] = loaded.spec
        return list(policies.items())

    async def _from_cluster(self, policies: Policies, snapshot: Snapshot | None) -> tuple[Policies, Snapshot, History]:
        # The client library takes a second to import, which planning from files does without.
        from descheduler_operator.cli import live
        from descheduler_operator.kube.api import Api, Target

        async with Api.connect(Target(self.kubeconfig, self.context), namespace=self.namespace) as api:
            history = History()
            if not policies:
                policies = await self._policies_in(api)
                if policies and snapshot is None:
                    history = await live.history(api)
            if snapshot is None:
                records, specs = await live.records(api), [spec for _, spec in policies]
                with_pods = self.for_advice or any(spec.measured for spec in specs)
                usage = await live.usage(api, specs, records, self.send_token_to or (), with_pods=with_pods)
                snapshot = Snapshot(records, usage, await api.minor_version())
        return policies, snapshot, history

    async def _policies_in(self, api: "Api") -> Policies:
        from descheduler_operator.kube.api import ApiError

        try:
            found = await api.find(f"/apis/{API_VERSION}/{PLURAL}")
        except ApiError:
            if self.for_advice:
                return []
            raise
        resources = found["items"] if found else []
        return _valid_policies(resources) if self.for_advice else chosen_policies(resources, self.policy_names or [])


def chosen_policies(resources: list[dict[str, Any]], names: list[str]) -> Policies:
    """The named policies, or else all that the operator can run."""
    by_name = {resource["metadata"]["name"]: resource for resource in resources}
    if not by_name or not by_name.keys() >= set(names):
        known = ", ".join(by_name) or "none"
        raise BadInput(f"give -f FILE, or --policy with the name of a policy in the cluster (it has {known})")
    if names or len(by_name) == 1:
        return [(name, read_resource(by_name[name])) for name in dict.fromkeys(names or by_name)]
    if not (policies := _valid_policies(resources)):
        raise BadInput("no policy in the cluster is valid")
    return policies


def _valid_policies(resources: list[dict[str, Any]]) -> Policies:
    """Those that really evict have their turn first."""
    policies = []
    for resource in resources:
        name = resource["metadata"]["name"]
        try:
            policies.append((name, read_resource(resource)))
        except BadInput as error:
            tell("warning", f"policy {name} is left out, since it is invalid: {error.args[0]}")
    return sorted(policies, key=lambda policy: (policy[1].suspend or policy[1].dry_run, policy[0]))


def _plan(gathered: Gathered, traced: str | None = None) -> Plan:
    snapshot, policies, history, now = gathered
    result = cycle.plan_in_turn(snapshot, policies, history, now, traced)
    if missing := [kind.plural for name, kind in KINDS.items() if name not in snapshot.records and not kind.optional]:
        effect = "Without its owner, a workload's size is its number of pods."
        result.note(Note("KindsMissing", f"The input has no {', '.join(missing)}. {effect}"))
    for name, spec in policies:
        if spec.suspend or next_opening(spec.windows, now) > now:
            which = "The policy" if len(policies) == 1 else f"Policy {name}"
            text = f"{which} is suspended or outside its windows, so the operator would not run this cycle now."
            result.note(Note("NotNow", text))
    return result


def plan(
    filename: Files = None,
    policy: PolicyNames = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    no_safeguards: options.NoSafeguards = False,
    output: Annotated[Format, Option("--output", "-o", help="json lists everything.")] = Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
    chart_version: options.ChartVersion = None,
) -> None:
    """Show what one cycle of each policy would do. Needs read access only."""
    inputs = Inputs(
        filename, policy, snapshot, now, no_safeguards, kubeconfig, context, namespace, send_token_to, chart_version
    )
    result = _plan(inputs.gather())
    if output is Format.JSON:
        terminal.print_json(rendering.as_json(result))
    else:
        rendering.show(result)


def explain(
    subject: Subject,
    name: Annotated[str, Argument(help="NAMESPACE/NAME of a pod, or the name of a node.")],
    filename: Files = None,
    policy: PolicyNames = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    no_safeguards: options.NoSafeguards = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
    chart_version: options.ChartVersion = None,
) -> None:
    """Say why one pod is moved, is left or was evicted, or what happens to one node."""
    if subject is Subject.POD and "/" not in name:
        raise BadInput(f"name the pod as NAMESPACE/NAME, such as default/{name}")
    inputs = Inputs(
        filename, policy, snapshot, now, no_safeguards, kubeconfig, context, namespace, send_token_to, chart_version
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
    gathered = inputs.gather()
    pod = explaining.find_pod(gathered.snapshot, key)
    return explaining.pod(gathered.snapshot, _plan(gathered, traced=pod.uid), pod)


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
        str | None, Option("--filename", "-f", help="Also record this policy's Prometheus readings.")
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

    given = [loaded.spec for loaded in options.read_policies(filename, chart_version)] if filename else []

    async def capture() -> bytes:
        async with Api.connect(Target(kubeconfig, context), namespace=namespace) as api:
            return await live.capture(api, given or await live.valid_policies(api), send_token_to or ())

    data = asyncio.run(capture()) + b"\n"
    if output:
        output.write_bytes(data)
    else:
        sys.stdout.buffer.write(data)
