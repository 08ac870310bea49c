"""What the commands that plan start from: a cluster, live or saved, and policies from files or from the cluster."""

import asyncio
import gc
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from descheduler_operator.cli import options
from descheduler_operator.cli.messages import tell
from descheduler_operator.cluster import selectors, snapshot_file
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.names import API_VERSION, PLURAL
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import nearest, read_resource
from descheduler_operator.policy.spec import Spec

if TYPE_CHECKING:
    from descheduler_operator.kube.api import Api

PolicyNames = Annotated[
    list[str] | None,
    Option("--policy", help="A policy in the cluster, in place of -f. Repeatable. By default, all of them."),
]
Policies = list[tuple[str, Spec]]
# A compressed one is opened only to say that it must be unpacked.
_FILE_OF_A_DUMP = re.compile(r"[^.].*\.(json|ya?ml)(\.(gz|xz|bz2|zst))?", re.IGNORECASE)


class Gathered(NamedTuple):
    snapshot: Snapshot
    policies: Policies  # no name twice
    history: History
    now: float


@dataclass(kw_only=True)
class Inputs:
    """The options that `plan`, `explain`, `simulate`, `advise` and `drain` share."""

    filenames: list[str] | None = None
    policy_names: list[str] | None = None
    snapshot: str | None = None
    now: str | None = None
    no_safeguards: bool = False
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    send_token_to: list[str] | None = None
    chart_version: str | None = None
    schedulers: dict[str, str] = field(default_factory=dict)  # these override the policies'
    for_advice: bool = False  # which needs no policy, and wants each pod's measured load

    def gather(self, *, needs_a_policy: bool = True) -> Gathered:
        """What needs no policy takes a live cluster's if it may, and with a snapshot asks no cluster."""
        if self.filenames and self.policy_names:
            raise BadInput("give -f or --policy, not both")
        if [*(self.filenames or ()), self.snapshot].count("-") > 1:
            raise BadInput("only one of -f and --snapshot can be standard input")
        is_needed = bool(self.policy_names) or (needs_a_policy and not self.for_advice)
        now, history = self._time(), History()
        policies = [(each.name, each.spec) for each in options.read_policies(self.filenames or (), self.chart_version)]
        gc.disable()  # loading makes millions of objects and no garbage
        snapshot, taken = _read_snapshot(self.snapshot) if self.snapshot else (None, None)
        if snapshot is None or (is_needed and not policies):
            policies, snapshot, history = asyncio.run(self._from_cluster(policies, snapshot, is_needed=is_needed))
        return Gathered(snapshot, self._as_asked(policies), history, now or taken or time.time())

    def with_a_policy(self, gathered: Gathered) -> Gathered:
        """For a command that learns only from the cluster that it needs one."""
        if gathered.policies:
            return gathered
        policies, _, _ = asyncio.run(self._from_cluster([], gathered.snapshot, is_needed=True))
        return gathered._replace(policies=self._as_asked(policies))

    def _as_asked(self, policies: Policies) -> Policies:
        told = ((name, spec.with_schedulers(self.schedulers)) for name, spec in policies)
        return [(name, spec.without_safeguards() if self.no_safeguards else spec) for name, spec in told]

    def _time(self) -> float | None:
        try:
            moment = datetime.fromisoformat(self.now) if self.now else None
        except ValueError as error:
            raise BadInput(f"--now: {self.now!r} is not a time such as 2026-01-31T12:00:00Z") from error
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None

    async def _from_cluster(
        self, policies: Policies, snapshot: Snapshot | None, *, is_needed: bool
    ) -> tuple[Policies, Snapshot, History]:
        # The client library takes a second to import, which planning from files does without.
        from descheduler_operator.cli import live
        from descheduler_operator.kube.api import Api, Target

        async with Api.connect(Target(self.kubeconfig, self.context), namespace=self.namespace) as api:
            history = History()
            if not policies:
                if self.snapshot:
                    tell("note", f"With no -f, the policies are read from {api.cluster}, and not from the snapshot.")
                policies = await self._policies_in(api, is_needed=is_needed)
                if policies and snapshot is None:
                    history = await live.history(api)
            if snapshot is None:
                records, specs = await live.records(api), [spec for _, spec in policies]
                with_pods = self.for_advice or any(spec.measured or spec.has_objectives for spec in specs)
                usage = await live.usage(api, specs, records, self.send_token_to or (), with_pods=with_pods)
                snapshot = Snapshot(records, usage, await api.minor_version())
        return policies, snapshot, history

    async def _policies_in(self, api: "Api", *, is_needed: bool) -> Policies:
        from descheduler_operator.kube.api import ApiError

        try:
            found = await api.find(f"/apis/{API_VERSION}/{PLURAL}")
        except ApiError:
            if is_needed:
                raise
            return []
        resources = found["items"] if found else []
        return chosen_policies(resources, self.policy_names or []) if is_needed else _valid_policies(resources)


def nodes_named(snapshot: Snapshot, names: Iterable[str]) -> set[str]:
    for name in (wanted := set(names)) - snapshot.nodes.index.keys():
        hint = f"; the nearest is {nearest(name, snapshot.nodes.names)}" if snapshot.nodes.size else ""
        raise BadInput(f"there is no node {name!r}{hint}")
    return wanted


def nodes_selected(snapshot: Snapshot, text: str, flag: str) -> set[str]:
    try:
        selector = selectors.parse(text)
    except ValueError as error:
        raise BadInput(f"{flag}: {error}") from error
    if not selector or not (nodes := snapshot.nodes.names_of(snapshot.nodes.selected(selector))):
        raise BadInput(f"{flag}: {text!r} selects no node")
    return set(nodes)


def _read_snapshot(name: str) -> tuple[Snapshot, float | None]:
    if name != "-" and Path(name).is_dir():
        return snapshot_file.load_folder(_files_in(name), name, partial(tell, "warning"))
    return snapshot_file.load(*options.read(name))


def _files_in(top: str) -> Iterator[tuple[str, bytes]]:
    def refuse(error: OSError) -> None:
        raise BadInput(f"{error.filename}: {error.strerror}")

    for folder, below, names in os.walk(top, onerror=refuse):
        below.sort()
        for name in sorted(filter(_FILE_OF_A_DUMP.fullmatch, names)):
            if (path := Path(folder, name)).is_file():
                yield str(path), options.read(str(path))[0]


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
