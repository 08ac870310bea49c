"""Kopf runs the operator. These handlers are its table of contents."""

import asyncio
import itertools
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import kopf
from aiohttp.web import AppRunner

from descheduler_operator import __version__
from descheduler_operator.cluster import names
from descheduler_operator.controller import traces
from descheduler_operator.controller.annotation_warnings import warn_of_annotations
from descheduler_operator.controller.emergency_stop import StoredEmergencyStop
from descheduler_operator.controller.ledger import StoredLedger
from descheduler_operator.controller.operator import Operator, collect_garbage_seldom, new_identity
from descheduler_operator.controller.policies import PolicyResources
from descheduler_operator.controller.ranking import keep_replicas_ranked
from descheduler_operator.controller.records import RecordWriter
from descheduler_operator.controller.routes import start_server
from descheduler_operator.controller.status import StatusWriter
from descheduler_operator.controller.trace_settings import TraceSettings
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.kube.changes import Changes
from descheduler_operator.kube.kopf_login import kopf_login
from descheduler_operator.kube.lease import Leadership, Lease, Timing

log = logging.getLogger(__name__)
registry = kopf.OperatorRegistry()

_RETRY_SECONDS, _FLUSH_SECONDS = 2, 2


@dataclass(frozen=True, kw_only=True)
class Settings:
    target: Target
    host: str
    port: int
    namespace: str | None
    leader_elect: bool
    qps: float
    send_token_to: Sequence[str]


@dataclass
class Memo:
    """What Kopf hands to each handler."""

    settings: Settings
    operator: Operator
    policies: PolicyResources
    records: RecordWriter
    server: AppRunner | None = None
    cannot_serve: OSError | None = None
    logins: int = 0
    stop_kopf: asyncio.Event = field(default_factory=asyncio.Event)


@kopf.on.startup(registry=registry)
async def start_up(settings: kopf.OperatorSettings, memo: Memo, **_: Any) -> None:
    """Opens our routes, and starts the caches, the election and the driver."""
    settings.scanning.disabled = True
    settings.posting.enabled = False  # `kubectl describe` would not show Kopf's events about a cluster-scoped object
    settings.persistence.finalizer = f"{names.GROUP}/unused"  # or Kopf strips other operators' default one
    settings.process.ultimate_exiting_timeout = None
    settings.watching.server_timeout, settings.watching.client_timeout = 60, 70
    settings.networking.error_backoffs = itertools.repeat(_RETRY_SECONDS)  # by default, a long outage would stop it

    operator, policies = memo.operator, memo.policies
    try:
        memo.server = await start_server(
            operator.metrics.registry, operator.problem, memo.settings.host, memo.settings.port
        )
    except OSError as error:
        memo.cannot_serve = error  # raised here, it would have Kopf try again for ever
        memo.stop_kopf.set()
        return
    operator.start()
    driver, tasks = operator.driver, operator.tasks
    tasks.start("policies", partial(policies.resync, after_each=operator.keep_a_timer_for_each_policy))
    tasks.start("status", StatusWriter(driver, policies, operator.audit.reports, operator.events).run)
    tasks.start("ranks", partial(keep_replicas_ranked, driver))
    tasks.start("records", memo.records.run)
    tasks.start("annotation warnings", partial(warn_of_annotations, driver, operator.events))


@kopf.on.login(registry=registry)
async def log_in(memo: Memo, **_: Any) -> kopf.AiohttpSession:
    """Lends Kopf our connection, once our CRD is served. Without it, Kopf would warn once and then idle for ever."""
    if memo.logins:
        await asyncio.sleep(_RETRY_SECONDS)  # a token that keeps being refused must not make a tight loop
    memo.logins += 1
    await memo.operator.driver.changes.until(lambda: not memo.policies.problem)
    return kopf_login(memo.operator.driver.api)


# Kopf's timers, daemons and deletion handlers add a finalizer. This one does not, so deleting never waits for us.
@kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)
async def policy_appears_changes_or_goes(event: kopf.RawEvent, memo: Memo, **_: Any) -> None:
    """Its timer starts or stops with it."""
    resource: dict[str, Any] = dict(event["object"])
    if event["type"] == "DELETED":
        memo.policies.forget(resource["metadata"]["name"], resource["metadata"]["uid"])
    else:
        memo.policies.observe(resource)
    memo.operator.keep_a_timer_for_each_policy()


@kopf.on.cleanup(registry=registry)
async def clean_up(memo: Memo, **_: Any) -> None:
    """Finishes the eviction in hand, lifts our taints, writes the ledger and gives up the Lease."""
    await memo.operator.stop()
    with suppress(TimeoutError):
        await asyncio.wait_for(memo.records.flush(), _FLUSH_SECONDS)
    if memo.server:
        await memo.server.cleanup()
    memo.stop_kopf.set()  # or Kopf gives its own watcher of this flag five seconds to end


async def run(settings: Settings) -> None:
    """Returns on SIGTERM or SIGINT, which Kopf handles."""
    collect_garbage_seldom()
    async with Api.connect(settings.target, namespace=settings.namespace, qps=settings.qps) as api:
        api.compress = False  # next to the API server, bandwidth is cheaper than CPU
        memo = _assemble(api, settings)
        log.info("Operator started", extra={"version": __version__, "cluster": api.cluster, "namespace": api.namespace})
        with traces.listeners(TraceSettings()) as tracing:
            memo.operator.driver.listeners += tracing
            while not await _run_kopf(memo):
                log.warning("The policy watch stopped, and starts again")
        if memo.cannot_serve:
            raise memo.cannot_serve
    log.info("Operator stopped")


def _assemble(api: Api, settings: Settings) -> Memo:
    changes = Changes()
    policies = PolicyResources(api, changes)
    operator = Operator(
        api,
        changes,
        policies=policies,
        ledger=StoredLedger(api),
        emergency_stop=StoredEmergencyStop(api, changes),
        leadership=Lease(api, new_identity(), changes, Timing()) if settings.leader_elect else Leadership(),
        send_token_to=settings.send_token_to,
    )
    records = RecordWriter(operator.driver, operator.audit, operator.metrics.registry)
    operator.driver.listeners.append(records.hear)
    return Memo(settings, operator, policies, records)


async def _run_kopf(memo: Memo) -> bool:
    """False when Kopf gave up by itself, as it does when the CRD is deleted. It has cleaned up even then."""
    identity: Any = names.PRODUCT  # without one, Kopf looks up a user name, which the image's UID lacks
    memo.stop_kopf.clear()
    try:
        await kopf.operator(
            registry=registry,
            memo=memo,
            standalone=True,
            clusterwide=True,
            identity=identity,
            stop_flag=memo.stop_kopf,
        )
    except Exception:
        return memo.cannot_serve is not None
    return True
