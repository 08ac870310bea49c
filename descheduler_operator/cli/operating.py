"""`run`, `pause`, `resume` and `cleanup`. Each imports the client library itself, which keeps other commands quick."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from descheduler_operator.cli import options
from descheduler_operator.cli.terminal import tell
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.planning.phrases import count
from descheduler_operator.policy.status import timestamp

if TYPE_CHECKING:
    from descheduler_operator.kube.api import Api


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


def run(
    listen: Annotated[str, Option(help="HOST:PORT for /metrics, /healthz and /readyz.")] = ":8080",
    leader_elect: Annotated[bool, Option("--leader-elect", help="Evict only while holding the Lease.")] = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    send_token_to: options.SendTokenTo = None,
    qps: Annotated[float, Option(min=1, help="The most requests a second to the API server.")] = 50,
    log_format: Annotated[LogFormat, Option(help="The form of each log line.")] = LogFormat.TEXT,
    log_level: Annotated[LogLevel, Option(help="The least level to log.")] = LogLevel.INFO,
) -> None:
    """Run the operator."""
    from descheduler_operator.controller import operator
    from descheduler_operator.kube import logs
    from descheduler_operator.kube.api import Target

    address = re.fullmatch(r"\[?(.*?)\]?:([0-9]{1,5})", listen)
    if not address or int(address[2]) > 65535:
        raise BadInput(f"--listen: {listen!r} is not HOST:PORT, such as 127.0.0.1:8080 or :8080")
    logs.configure(as_json=log_format is LogFormat.JSON, level=log_level)
    settings = operator.Settings(
        target=Target(kubeconfig, context),
        host=address[1],
        port=int(address[2]),
        namespace=namespace,
        leader_elect=leader_elect,
        qps=qps,
        send_token_to=send_token_to or (),
    )
    asyncio.run(operator.run(settings))


def _with_api(kubeconfig: str | None, context: str | None, work: Callable[["Api"], Awaitable[None]]) -> None:
    from descheduler_operator.kube.api import Api, Target

    async def connected() -> None:
        async with Api.connect(Target(kubeconfig, context)) as api:
            await work(api)

    asyncio.run(connected())


async def _operator_namespaces(api: "Api", given: str | None) -> list[str]:
    """An emergency stop in the wrong namespace would stop nothing, so it is looked for and not assumed."""
    from descheduler_operator.cli import live
    from descheduler_operator.kube.api import ApiError

    if given:
        return [given]
    try:
        found = list(await live.ledgers(api))
    except ApiError as error:
        if error.status != 403:
            raise
        found = []
    if not found:
        tell(
            "warning", f"found no operator's ledger, so using the namespace {api.namespace}; --namespace names another"
        )
    return found or [api.namespace]


def pause(
    duration: Annotated[str | None, Option("--for", help="Such as 30m or 2h. By default, until `resume`.")] = None,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
) -> None:
    """Stop every policy now, and lift our taints."""
    from descheduler_operator.controller.pause import begin

    try:
        until = time.time() + seconds(duration) + 1 if duration is not None else None
    except ValueError as error:
        raise BadInput(f"--for: {error}") from error

    async def work(api: "Api") -> None:
        for name in await _operator_namespaces(api, namespace):
            await begin(api, name, until)
            print(f"Paused the operator in {name} until {timestamp(until) if until else '`resume`'}.")

    _with_api(kubeconfig, context, work)


def resume(
    namespace: options.Namespace = None, kubeconfig: options.Kubeconfig = None, context: options.KubeContext = None
) -> None:
    """End a pause."""
    from descheduler_operator.controller.pause import end

    async def work(api: "Api") -> None:
        for name in await _operator_namespaces(api, namespace):
            print(
                f"Resumed the operator in {name}."
                if await end(api, name)
                else f"The operator in {name} was not paused."
            )

    _with_api(kubeconfig, context, work)


def cleanup(
    namespace: options.Namespace = None, kubeconfig: options.Kubeconfig = None, context: options.KubeContext = None
) -> None:
    """Remove our taints from every node, with your own rights. For when the operator is gone."""
    import msgspec

    from descheduler_operator.cluster.kinds import KINDS
    from descheduler_operator.cluster.names import STEERING_TAINT
    from descheduler_operator.cluster.records import WireNode
    from descheduler_operator.kube.listing import batches
    from descheduler_operator.kube.taints import set_steering

    async def work(api: "Api") -> None:
        listed = [raw async for _, items in batches(api, KINDS["Node"].path) for raw in items]
        nodes = [msgspec.json.decode(raw, type=WireNode) for raw in listed]
        tainted = [node for node in nodes if any(taint.key == STEERING_TAINT for taint in node.spec.taints)]
        for node in tainted:
            await set_steering(api, node.metadata.name, None)
        print(f"Removed our taint from {count(len(tainted), 'node')}.")

    _with_api(kubeconfig, context, work)
