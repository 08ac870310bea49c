"""`run` and `cleanup`."""

import asyncio
import re
from enum import StrEnum
from typing import Annotated

from typer import Option

from descheduler_operator.cli import options
from descheduler_operator.cli.messages import printable
from descheduler_operator.cluster.errors import BadInput, Failure
from descheduler_operator.controller import leftovers
from descheduler_operator.kube import logs, ranks
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.planning.phrases import count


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
    from descheduler_operator.controller import handlers  # with Kopf, which `cleanup` does without

    address = re.fullmatch(r"\[?(.*?)\]?:([0-9]{1,5})", listen)
    if not address or int(address[2]) > 65535:
        raise BadInput(f"--listen: {listen!r} is not HOST:PORT, such as 127.0.0.1:8080 or :8080")
    logs.configure(as_json=log_format is LogFormat.JSON, level=log_level)
    settings = handlers.Settings(
        target=Target(kubeconfig, context),
        host=address[1],
        port=int(address[2]),
        namespace=namespace,
        leader_elect=leader_elect,
        qps=qps,
        send_token_to=send_token_to or (),
    )
    asyncio.run(handlers.run(settings))


def cleanup(
    namespace: options.Namespace = None, kubeconfig: options.Kubeconfig = None, context: options.KubeContext = None
) -> None:
    """Attach detached pods again, and remove our taints and deletion costs. For when the operator is gone."""

    async def work() -> None:
        async with Api.connect(Target(kubeconfig, context)) as api:
            print(printable(f"Cluster: {api.cluster}"))
            attached, faults = await leftovers.attach_pods(api)
            if attached:
                print(f"Attached {count(attached, 'pod')} again.")
            print(f"Removed our taint from {count(await leftovers.lift_taints(api), 'node')}.")
            if ranked := await ranks.remove_all(api):
                print(f"Removed our deletion cost from {count(ranked, 'pod')}.")
            if faults:
                raise Failure("\n".join(faults))

    asyncio.run(work())
