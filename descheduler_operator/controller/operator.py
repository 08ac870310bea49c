"""The operator's parts, and the tasks that run them. Every replica keeps warm caches, and only the leader evicts."""

import asyncio
import gc
import logging
import socket
import uuid
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from descheduler_operator.controller.audit import Audit
from descheduler_operator.controller.cycle_inputs import read_inputs_when_due
from descheduler_operator.controller.driver import Driver
from descheduler_operator.controller.emergency_stop import EmergencyStop
from descheduler_operator.controller.gauges import Gauges
from descheduler_operator.controller.ledger import Ledger
from descheduler_operator.controller.metrics import Metrics
from descheduler_operator.controller.policies import Policies
from descheduler_operator.controller.tasks import Tasks
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.changes import Changes
from descheduler_operator.kube.events import Events
from descheduler_operator.kube.informers import Caches
from descheduler_operator.kube.lease import Leadership
from descheduler_operator.kube.usage import UsageSources

log = logging.getLogger(__name__)

SUPPORTED_MINORS = range(30, 36)
_VERSION_LASTS_SECONDS, _RETRY_SECONDS = 600, 5
# A request has 15 seconds, and a pod 30 to stop.
_WIND_DOWN_SECONDS, _FLUSH_SECONDS = 20, 3


def collect_garbage_seldom() -> None:
    """Each cycle starts with a collection. More of them would only walk the libraries and the caches again."""
    gc.freeze()
    gc.set_threshold(250_000)  # more objects than a plan for 5,000 nodes makes


def new_identity() -> str:
    return f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"


def warn_if_unsupported(minor: int | None) -> None:
    if minor is not None and minor not in SUPPORTED_MINORS:
        supported = f"1.{SUPPORTED_MINORS[0]} to 1.{SUPPORTED_MINORS[-1]}"
        log.warning("Unsupported Kubernetes version", extra={"found": f"1.{minor}", "supported": supported})


class Operator:
    def __init__(
        self,
        api: Api,
        changes: Changes,
        *,
        policies: Policies,
        ledger: Ledger,
        emergency_stop: EmergencyStop,
        leadership: Leadership,
        send_token_to: Collection[str] = (),
        may_be_forbidden: Collection[str] = (),
    ) -> None:
        caches = Caches(api, changes, may_be_forbidden)
        self.events, self.usage = Events(api), UsageSources(api, send_token_to)
        self.metrics = Metrics(lambda: caches.stores.nodes.records)
        self.audit = Audit(self.events, self.metrics, policies, caches)
        self.driver = Driver(
            api=api,
            changes=changes,
            caches=caches,
            policies=policies,
            ledger=ledger,
            emergency_stop=emergency_stop,
            leadership=leadership,
            listeners=[self.audit.hear],
        )
        self.metrics.registry.register(Gauges(self.driver, self.audit.reports))
        self.tasks = Tasks()
        self._timers: dict[str, asyncio.Task[None]] = {}
        self._driving: asyncio.Task[None] | None = None

    def problem(self) -> str:
        """Why this replica is not ready, or nothing."""
        return self.driver.policies.problem or self.driver.caches.problem

    def start(self) -> None:
        driver = self.driver
        driver.stopping = False
        self.tasks.start("version", self._keep_the_version)
        self.tasks.start("caches", driver.caches.run)
        self.tasks.start("lease", driver.leadership.run)
        self.tasks.start("pause", driver.emergency_stop.run)
        self.tasks.start("usage", self.usage.metrics_api.run)
        self.tasks.start("events", self.events.run)
        self.tasks.start("standby", self._forget_reports_as_a_standby)
        self._driving = self.tasks.start("driver", driver.run)
        self.keep_a_timer_for_each_policy()

    def keep_a_timer_for_each_policy(self) -> None:
        policies = self.driver.policies.by_name
        for name in self._timers.keys() - policies.keys():
            self._timers.pop(name).cancel()
        for name in policies.keys() - self._timers.keys():
            work = partial(read_inputs_when_due, self.driver, self.usage, name)
            self._timers[name] = self.tasks.start(f"timer of {name}", work)

    async def stop(self) -> None:
        """No eviction ends half way: the request in hand is answered and written down, and our taints come off."""
        if self._driving and not self._driving.done():
            self.driver.stop()
            await asyncio.wait([self._driving], timeout=_WIND_DOWN_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.events.flush(), _FLUSH_SECONDS)
        await self.tasks.cancel()
        self._timers.clear()
        with suppress(ApiError):
            await self.driver.leadership.release()

    async def _forget_reports_as_a_standby(self) -> None:
        """Should it lead again, the last cycle will have been another's."""
        while True:
            await self.driver.decided.until(lambda: self.driver.state is None and self.audit.reports)
            self.audit.reports.clear()

    async def _keep_the_version(self) -> None:
        """Control planes are upgraded under us, and the scheduler's scores change with them."""
        while True:
            try:
                minor = await self.driver.api.minor_version()
            except ApiError:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if minor != self.driver.version:
                warn_if_unsupported(minor)
            self.driver.version = minor
            await asyncio.sleep(_VERSION_LASTS_SECONDS)
