"""One policy's timer, and the story of one cycle."""

import logging
import time
from functools import partial

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.controller.executor import Executor, Run
from descheduler_operator.controller.ledger import Ledger, LedgerLost
from descheduler_operator.controller.policies import Policy, until_set
from descheduler_operator.controller.report import CycleReport
from descheduler_operator.controller.services import Services
from descheduler_operator.engine import cycle
from descheduler_operator.kube.api import ApiError
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.history import Account, Counters
from descheduler_operator.planning.plan import Note, Plan
from descheduler_operator.policy.spec import Spec

log = logging.getLogger(__name__)

_TICK_SECONDS, _RETRY_SECONDS, _RETRY_STALLED_SECONDS = 0.25, 2, 30


class Timer:
    def __init__(
        self, services: Services, ledger: Ledger, executor: Executor, policy: Policy, account: Account
    ) -> None:
        self._services, self._ledger, self._executor = services, ledger, executor
        self._policy, self._account = policy, account
        self._inherits = True  # until it has run a cycle, it may be finishing a predecessor's

    async def run(self) -> None:
        policy, due, ran = self._policy, 0.0, 0
        while True:
            if policy.generation != ran:
                due = 0
            if not self._may_run():
                due = due if self._services.caches.problem else 0
            elif policy.spec and time.time() >= due:
                ran, started = policy.generation, time.time()
                due = started + await self._try_cycle(policy.spec)
            await until_set(policy.wake, _TICK_SECONDS if due <= time.time() else min(1, due - time.time()))

    def _may_run(self) -> bool:
        """Also keeps status true while no cycle runs."""
        policy, caches = self._policy, self._services.caches
        before = (policy.blocked, policy.next_window, policy.observed_generation)
        policy.next_window = policy.closed_until()
        resting = not policy.spec or policy.spec.suspend or self._services.pause.active
        resting = resting or (policy.next_window is not None and policy.is_live)
        stale = f"the caches are stale: {caches.problem}" if caches.failing and not resting else ""
        if stale or resting or policy.blocked.startswith("the caches"):
            policy.blocked = stale
        if resting or stale:
            policy.observed_generation = policy.generation
        if before != (policy.blocked, policy.next_window, policy.observed_generation):
            policy.status_due.set()
        return not resting and not caches.problem

    async def _try_cycle(self, spec: Spec) -> float:
        """The time from this start to the next."""
        policy, generation, interval = self._policy, self._policy.generation, seconds(spec.interval)
        try:
            await self._cycle(spec, generation)
        except BadInput as error:
            if policy.generation == generation:
                policy.fault = str(error)
            interval = min(interval, _RETRY_STALLED_SECONDS)
        except ApiError as error:
            log.warning("Cycle interrupted", extra={"policy": policy.name, "error": str(error)})
            policy.blocked, interval, self._inherits = str(error), min(interval, _RETRY_SECONDS), True
        except LedgerLost:
            raise
        except Exception as error:  # a bug that one policy meets must not stop the others
            log.exception("Cycle failed", extra={"policy": policy.name})
            policy.blocked = f"an internal error ({type(error).__name__}); see the operator's log"
        policy.observed_generation = generation
        policy.status_due.set()
        return interval

    async def _cycle(self, spec: Spec, generation: int) -> None:
        services, executor, policy = self._services, self._executor, self._policy
        await services.policies.refresh(policy)
        if policy.deleted or policy.generation != generation:
            return
        options = await self._rights(spec)
        run = Run(
            policy, spec, generation, options, await services.usage.read(spec, services.caches.nodes), time.monotonic()
        )

        async with executor.turn:
            started, clock = time.time(), time.perf_counter()
            self._open_counters(spec, generation, started)
            plan = await executor.think(run, partial(cycle.plan, options=options, stopwatch=time.perf_counter))
            duration = time.perf_counter() - clock
            if policy.deleted or policy.generation != generation:
                return
            if not spec.dry_run:
                self._account.goals, self._account.freed_nodes = plan.goals, plan.freed_nodes

        report = self._publish(run, plan, started, duration)
        if plan.moves and not spec.dry_run:
            moves, plan = plan.moves, Plan()  # lets the reports of 5,000 nodes go
            try:
                await executor.drain(run, moves, report)
            finally:
                report.finish(run.why_short)

    async def _rights(self, spec: Spec) -> Options:
        api = self._services.api
        return Options(
            policy=self._policy.name,
            can_steer=spec.steering.mode == "Disabled" or await api.may("patch", "", "nodes"),
            can_surge=spec.safeguards.single_replica != "Surge" or await api.may("patch", "apps", "deployments"),
        )

    def _open_counters(self, spec: Spec, generation: int, now: float) -> None:
        """A restart or a retry runs a cycle at once, but within the interval it gets no fresh limits."""
        old = self._account.counters
        if not (self._inherits and old and old.generation == generation and now < old.started + seconds(spec.interval)):
            self._account.counters = Counters(started=now, generation=generation)
        self._inherits = False

    def _publish(self, run: Run, plan: Plan, started: float, duration: float) -> CycleReport:
        policy = self._policy
        for granted, what, resource in (
            (run.options.can_steer, "steering", "nodes"),
            (run.options.can_surge, "surge", "deployments"),
        ):
            if not granted:
                advice = f"run `kubectl apply -k deploy/{what}`, or set the Helm value {what}.enabled"
                plan.notes.insert(
                    0,
                    Note("RightMissing", f"The operator may not patch {resource}, which {what} needs: {advice}.", True),
                )
        policy.fault, policy.blocked, policy.observed_generation = "", "", run.generation
        policy.trouble = policy.trouble if plan.moves else ""
        policy.report = CycleReport.of(plan, started=started, seconds=duration, dry_run=run.spec.dry_run)
        self._executor.audit.planned(policy, plan, duration)
        policy.status_due.set()
        return policy.report
