"""Reads a cluster once, for the commands that are not the operator. Nothing here writes."""

import time
from collections.abc import AsyncIterator, Collection
from contextlib import suppress

import msgspec
from rich.progress import Progress, SpinnerColumn, TextColumn

from descheduler_operator.cli.terminal import err
from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.kinds import KINDS, Kind, Records
from descheduler_operator.cluster.records import Node
from descheduler_operator.cluster.usage import Usage
from descheduler_operator.controller import ledger
from descheduler_operator.controller.policies import PATH
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.listing import batches, path_of
from descheduler_operator.kube.usage import UsageSources
from descheduler_operator.ledger import transitions
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.spec import Spec

_ESSENTIAL = ("Node", "Pod")


async def _objects(api: Api) -> AsyncIterator[tuple[Kind, list[msgspec.Raw]]]:
    """A kind that we may not list is left out, unless nothing can be done without it."""
    columns = (SpinnerColumn(), TextColumn("Loading {task.description}: {task.completed:,.0f}"))
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as progress:
        task = progress.add_task("", total=None)
        for kind in KINDS.values():
            progress.update(task, description=kind.plural, completed=0)
            loaded = 0
            try:
                async for _, items in batches(api, await path_of(api, kind), query=kind.query):
                    loaded += len(items)
                    progress.update(task, completed=loaded)
                    if items and loaded % 10_000 == 0 and not err.is_terminal:
                        err.print(f"Loading {kind.plural}: {loaded:,}")
                    yield kind, items
            except ApiError as error:
                if kind.name in _ESSENTIAL or error.status not in (403, 404) or loaded:
                    raise


async def records(api: Api) -> Records:
    found: Records = {}
    async for kind, items in _objects(api):
        found.setdefault(kind.name, {}).update(map(kind.read, items))
    return found


async def usage(
    api: Api, specs: list[Spec], nodes: Records, send_token_to: Collection[str], *, with_pods: bool
) -> Usage:
    """One reading, where the operator would take the median of several."""
    sources = UsageSources(api, send_token_to)
    await sources.metrics_api.poll()
    readable = {name: node for name, node in nodes["Node"].items() if isinstance(node, Node)}
    prometheus = {key: reading for spec in specs for key, reading in (await sources.query(spec, readable)).items()}
    kubernetes = await sources.metrics_api.with_pods() if with_pods else sources.metrics_api.latest
    return Usage(kubernetes=kubernetes, prometheus=prometheus)


async def capture(api: Api, specs: list[Spec], send_token_to: Collection[str]) -> bytes:
    items: list[msgspec.Raw] = []
    nodes: Records = {"Node": {}}
    listed = set()
    async for kind, raws in _objects(api):
        listed.add(kind.name)
        items += [snapshot_file.dump_item(kind, raw) for raw in raws]
        if kind.name == "Node":
            nodes["Node"].update(map(kind.read, raws))
    measured = await usage(api, specs, nodes, send_token_to, with_pods=True)
    return snapshot_file.dump(items, sorted(listed), measured, time.time(), await api.minor_version())


async def valid_policies(api: Api) -> list[Spec]:
    specs = []
    with suppress(ApiError):
        for resource in (await api.call("GET", PATH))["items"]:
            with suppress(BadInput):
                specs.append(read_resource(resource))
    return specs


async def history(api: Api) -> History:
    """The operator's back-offs and moves in flight, if we may read them, as a new cycle would see them."""
    with suppress(ApiError):
        listed = await api.call("GET", "/api/v1/configmaps", query={"fieldSelector": f"metadata.name={ledger.NAME}"})
        for config_map in listed["items"]:
            with suppress(ApiError):  # an unreadable one
                return transitions.intervals_ended(ledger.decode(config_map))
    return History()
