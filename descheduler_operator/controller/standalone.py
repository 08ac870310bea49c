"""Runs policies from a file, with no CRD: on an interval, or until one cycle's work is done."""

import asyncio
import logging
import ssl
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from descheduler_operator import __version__
from descheduler_operator.cluster.errors import BadInput, Failure
from descheduler_operator.controller import command_ledger, driving, rights
from descheduler_operator.controller.conditions import health_of_policies
from descheduler_operator.controller.driver import Driver, Listener
from descheduler_operator.controller.emergency_stop import EmergencyStop, StoredEmergencyStop
from descheduler_operator.controller.ledger import Ledger
from descheduler_operator.controller.operator import Operator, collect_garbage_seldom, new_identity
from descheduler_operator.controller.policies import Policies
from descheduler_operator.controller.routes import start_server
from descheduler_operator.engine import news, triggers
from descheduler_operator.engine.state import Policy
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.kube.changes import Changes
from descheduler_operator.kube.lease import Leadership, Lease, Timing
from descheduler_operator.policy.spec import Spec
from descheduler_operator.reporting.summaries import by_reason

log = logging.getLogger(__name__)

_MOST_LOGGED = 1000


@dataclass(frozen=True, kw_only=True)
class Server:
    host: str
    port: int
    tls: ssl.SSLContext
    has_metrics: bool


@dataclass(frozen=True, kw_only=True)
class Settings:
    specs: Mapping[str, Spec]
    interval: float  # 0 for a single run
    time_limit: float  # of a single run
    dry_run: bool
    target: Target
    qps: float
    burst: int | None
    send_token_to: Sequence[str]
    lease: Timing
    elects: bool
    server: Server | None

    @property
    def evicts(self) -> bool:
        return not (self.dry_run or all(spec.dry_run for spec in self.specs.values()))


def policies_of(settings: Settings, now: float) -> list[Policy]:
    policies = []
    for name, spec in settings.specs.items():
        spec = spec.model_copy(update={"dry_run": settings.dry_run or spec.dry_run})
        if settings.interval:
            minutes, seconds = divmod(max(1, settings.interval), 60)  # a duration's numbers have at most six digits
            spec = spec.model_copy(update={"interval": f"{minutes:.0f}m{seconds:.3f}s"})
            policies.append(Policy(name=name, spec=spec))
        else:
            policies.append(driving.single_run(name, spec, now))
    return policies


async def run(settings: Settings, listeners: Sequence[Listener]) -> None:
    """Returns when a single run is over, or on SIGTERM or SIGINT."""
    collect_garbage_seldom()
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(Api.connect(settings.target, qps=settings.qps, burst=settings.burst))
        api.compress = False  # next to the API server, bandwidth is cheaper than CPU
        about = {"version": __version__, "cluster": api.cluster, "namespace": api.namespace}
        log.info("Descheduler started", extra=about | {"dryRun": not settings.evicts})
        operator, tally = await _assemble(api, settings), RunSummary()
        operator.driver.listeners += [tally.hear, _log_the_plan, *listeners]
        if server := settings.server:
            registry = operator.metrics.registry if server.has_metrics else None
            runner = await start_server(registry, operator.problem, server.host, server.port, server.tls)
            stack.push_async_callback(runner.cleanup)
        async with driving.running(operator):
            ending = await _work(operator.driver, settings)
            health = {
                each.timer.policy.name: each for each in health_of_policies(operator.driver, operator.audit.reports)
            }
            stopped_by = operator.problem() or operator.driver.ledger_problem
            under_way = len(operator.driver.state.history.open_attempts) if operator.driver.state else 0
    summaries = {name: each.summary for name, each in health.items()}
    log.info(
        "Descheduler finished", extra={"ending": ending, **tally.fields, "open": under_way, "lastCycle": summaries}
    )
    if faults := [each.timer.fault for each in health.values() if each.timer.fault]:
        raise BadInput(*faults)
    if ending == driving.Ending.TIME_LIMIT:
        blocked = [stopped_by, *(each.timer.blocked for each in health.values())]
        if why := next(filter(None, blocked), None):
            raise Failure(why)


async def _assemble(api: Api, settings: Settings) -> Operator:
    """A dry run takes neither the ledger nor the Lease, so it can run beside an installation that evicts."""
    await rights.require_the_essentials(api)
    changes, elects = Changes(), settings.elects and settings.evicts
    ledger = await command_ledger.best(api, settings.lease) if settings.evicts else Ledger()
    has_pause = settings.evicts and await rights.may_read_the_pause(api)
    return Operator(
        api,
        changes,
        policies=Policies(*policies_of(settings, api.clock.now())),
        ledger=ledger,
        emergency_stop=StoredEmergencyStop(api, changes) if has_pause else EmergencyStop(),
        leadership=Lease(api, new_identity(), changes, settings.lease) if elects else Leadership(),
        send_token_to=settings.send_token_to,
        may_be_forbidden=rights.DISPENSABLE_KINDS,
    )


async def _work(driver: Driver, settings: Settings) -> str:
    """Why it ended."""
    warning = asyncio.create_task(_warn_of_forbidden_kinds(driver))
    try:
        ending = await driving.wait_until(
            driver,
            lambda: _has_a_fault(driver) or (not settings.interval and driving.is_at_rest(driver)),
            None if settings.interval else settings.time_limit,
        )
    finally:
        warning.cancel()
    return "InvalidPolicy" if _has_a_fault(driver) else ending


async def _warn_of_forbidden_kinds(driver: Driver) -> None:
    await driver.changes.until(lambda: not driver.caches.loading)
    rights.warn_of_forbidden(driver.caches.forbidden)


def _has_a_fault(driver: Driver) -> bool:
    """There is no status to show it in, so a policy that names what the cluster lacks ends the process."""
    return driver.state is not None and any(timer.fault for timer in driver.state.timers.values())


def _log_the_plan(item: news.News) -> None:
    """What the operator would put in status. A triggered cycle would only repeat most of it."""
    if not isinstance(item, news.Planned) or item.trigger != triggers.INTERVAL:
        return
    about, plan = {"policy": item.policy}, item.plan
    for note in plan.notes:
        level = logging.WARNING if note.warning else logging.INFO
        log.log(level, "Note", extra=about | {"reason": note.reason, "detail": note.message})
    for result in plan.strategies:
        log.info("Strategy ran", extra=about | {"strategy": result.name, "summary": result.summary})
    for group in by_reason(plan.spared):
        pod, refusal = group[0].pod, group[0].refusal
        why = {"reason": refusal.reason, "count": len(group), "example": f"{pod.key} {refusal.message}"}
        log.info("Pods spared", extra=about | why | {"hint": refusal.reason.hint})
    for move in plan.moves[:_MOST_LOGGED] if item.dry_run else ():
        fields = {"pod": move.pod.key, "node": move.pod.node, "strategy": move.strategy, "reason": move.reason}
        log.info("Would evict", extra=about | fields | {"expectedNodes": move.expected[:10]})


@dataclass
class RunSummary:
    """What this process has done."""

    cycles: int = 0
    evicted: Counter[str] = field(default_factory=Counter)  # by strategy
    outcomes: Counter[str] = field(default_factory=Counter)

    def hear(self, item: news.News) -> None:
        match item:
            case news.Planned():
                self.cycles += 1
            case news.Confirmed(attempt):
                self.evicted[attempt.strategy] += 1
            case news.Closed(attempt):
                self.outcomes[attempt.outcome.value] += 1

    @property
    def fields(self) -> dict[str, Any]:
        evicted = {"evicted": self.evicted.total(), "byStrategy": dict(self.evicted)}
        return {"cycles": self.cycles, **evicted, "outcomes": dict(self.outcomes)}
