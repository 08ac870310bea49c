"""The operator's process. Every replica keeps warm caches, and the leader runs a Term."""

import asyncio
import gc
import logging
import re
import signal
import socket
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from descheduler_operator import __version__
from descheduler_operator.controller.gauges import Gauges
from descheduler_operator.controller.handlers import run_kopf
from descheduler_operator.controller.metrics import Metrics
from descheduler_operator.controller.pause import Pause
from descheduler_operator.controller.policies import Policies
from descheduler_operator.controller.server import serving
from descheduler_operator.controller.services import Services
from descheduler_operator.controller.term import Term
from descheduler_operator.kube.api import Api, ApiError, Target
from descheduler_operator.kube.events import Events
from descheduler_operator.kube.informers import Caches
from descheduler_operator.kube.lease import Leadership, Lease
from descheduler_operator.kube.usage import UsageSources
from descheduler_operator.planning.history import History

log = logging.getLogger(__name__)

SUPPORTED_MINORS = range(30, 36)


@dataclass(frozen=True, kw_only=True)
class Settings:
    target: Target
    host: str
    port: int
    namespace: str | None
    leader_elect: bool
    qps: float
    send_token_to: Sequence[str]


def collect_garbage_seldom() -> None:
    """Each cycle starts with a collection. More of them would only walk the libraries and the caches again."""
    gc.freeze()
    gc.set_threshold(250_000)  # more objects than a plan for 5,000 nodes makes


async def run(settings: Settings) -> None:
    """Returns on SIGTERM or SIGINT. A task that crashes ends the process, so that the kubelet restarts it."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    collect_garbage_seldom()
    async with Api.connect(settings.target, namespace=settings.namespace, qps=settings.qps) as api:
        api.compress = False  # next to the API server, bandwidth is cheaper than CPU
        operator = Operator(api, settings)
        async with serving(operator.services, settings.host, settings.port):
            log.info("Operator started", extra={"version": __version__, "namespace": api.namespace})
            await operator.run(stop)
    log.info("Operator stopped")


class Operator:
    def __init__(self, api: Api, settings: Settings) -> None:
        caches, identity = Caches(api), f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self.services = Services(
            api=api,
            caches=caches,
            usage=UsageSources(api, settings.send_token_to),
            policies=Policies(api),
            leadership=Lease(api, identity) if settings.leader_elect else Leadership(),
            pause=Pause(api),
            events=Events(api),
            metrics=Metrics(lambda: caches.live["Node"]),
        )
        self.services.metrics.registry.register(Gauges(self.services, self._history))
        self._term: Term | None = None
        self._kopf_started = asyncio.Event()

    def _history(self) -> History | None:
        return self._term.ledger.history if self._term and self.services.leadership.held else None

    async def run(self, stop: asyncio.Event) -> None:
        services = self.services
        async with asyncio.TaskGroup() as group:
            background = [
                group.create_task(work)
                for work in (
                    run_kopf(services.api, services.policies, self._kopf_started.set),
                    services.policies.resync(),
                    self._run_caches(),
                    services.usage.metrics_api.run(),
                    services.events.run(),
                    services.leadership.run(),
                    self._check_version(),
                )
            ]
            leading = group.create_task(self._lead())
            await stop.wait()
            leading.cancel()
            await asyncio.wait([leading])
            if self._term:
                await self._term.wind_down()
            for task in background:
                task.cancel()
        with suppress(ApiError):
            await services.leadership.release()

    async def _run_caches(self) -> None:
        await self._kopf_started.wait()
        await self.services.caches.run()

    async def _lead(self) -> None:
        while True:
            if self.services.leadership.held:
                log.info("Leading")
                self._term = Term(self.services)
                await self._term.run()
                self._term = None
                log.warning("No longer leading")
            await asyncio.sleep(0.1)

    async def _check_version(self) -> None:
        with suppress(ApiError):
            version = await self.services.api.call("GET", "/version")
            minor = re.match(r"[0-9]+", version.get("minor", ""))
            if not minor or int(minor[0]) not in SUPPORTED_MINORS:
                supported = f"1.{SUPPORTED_MINORS[0]} to 1.{SUPPORTED_MINORS[-1]}"
                log.warning(
                    "Unsupported Kubernetes version", extra={"found": version.get("gitVersion"), "supported": supported}
                )
