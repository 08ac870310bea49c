"""One spell as the leader: it holds the ledger, keeps one timer a policy, and tidies up after evictions."""

import asyncio
import logging
import time
from contextlib import suppress

from descheduler_operator.controller import status
from descheduler_operator.controller.executor import Executor
from descheduler_operator.controller.ledger import Ledger, LedgerLost
from descheduler_operator.controller.policies import Policy, until_set
from descheduler_operator.controller.services import Services
from descheduler_operator.controller.timer import Timer
from descheduler_operator.kube.api import ApiError
from descheduler_operator.planning.context import too_many_unhealthy
from descheduler_operator.planning.history import Account, History

log = logging.getLogger(__name__)

_FOLLOW_SECONDS, _TIDY_SECONDS, _RETRY_SECONDS = 0.1, 1, 2
_WIND_DOWN_SECONDS = 10


class Term:
    def __init__(self, services: Services) -> None:
        self._services, self.ledger = services, Ledger(services.api)
        self._executor: Executor | None = None

    async def run(self) -> None:
        """Returns when the Lease or the ledger is lost."""
        try:
            async with asyncio.TaskGroup() as group:
                work = group.create_task(self._work())
                while self._services.leadership.held:  # noqa: ASYNC110
                    await asyncio.sleep(_FOLLOW_SECONDS)
                work.cancel()
        except* LedgerLost:
            log.warning("The ledger changed under us, and is read again")
        finally:
            for policy in self._services.policies.by_name.values():
                policy.report, policy.observed_generation = None, 0

    async def wind_down(self) -> None:
        if self._executor and self._services.leadership.held:
            with suppress(ApiError, LedgerLost, TimeoutError):
                async with asyncio.timeout(_WIND_DOWN_SECONDS):
                    await self._executor.steering.sync(lift_all=True)
                    await self.ledger.save()
                    await self._services.events.flush()

    async def _work(self) -> None:
        await self._load()
        executor = self._executor = Executor(self._services, self.ledger)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow(executor))
            group.create_task(self._tidy(executor))
            await self._keep_timers(group, executor)

    async def _load(self) -> None:
        services = self._services
        while True:
            try:
                await services.pause.refresh()
                if not services.policies.problem:
                    return await self.ledger.load()
                await asyncio.sleep(_FOLLOW_SECONDS)
            except ApiError as error:
                log.warning("Cannot open the ledger", extra={"error": str(error)})
                for policy in list(services.policies.by_name.values()):
                    policy.blocked, policy.observed_generation = (f"cannot open the ledger: {error}", policy.generation)
                    with suppress(ApiError):
                        await status.write(services, policy, History(accounts={policy.name: _from_status(policy)}))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _keep_timers(self, group: asyncio.TaskGroup, executor: Executor) -> None:
        services, history = self._services, self.ledger.history
        running: dict[Policy, list[asyncio.Task[None]]] = {}
        while True:
            policies = services.policies.by_name
            for policy in [policy for policy in running if policy.deleted]:
                for task in running.pop(policy):
                    task.cancel()
            for name, account in list(history.accounts.items()):
                if name not in policies or policies[name].uid != account.uid:
                    self._close_account(name)
            for policy in policies.values():
                if policy not in running:
                    account = history.accounts.setdefault(policy.name, _from_status(policy))
                    timer = Timer(services, self.ledger, executor, policy, account)
                    running[policy] = [
                        group.create_task(timer.run()),
                        group.create_task(status.keep_written(services, policy, history)),
                    ]
            await until_set(services.policies.changed, _TIDY_SECONDS)

    def _close_account(self, name: str) -> None:
        """Its evictions are still followed and still count for availability, but no longer as this name's."""
        del self.ledger.history.accounts[name]
        self._services.metrics.forget(name)
        for attempt in self.ledger.history.attempts:
            if attempt.policy == name:
                attempt.policy = f"{name} (deleted)"

    async def _follow(self, executor: Executor) -> None:
        while True:
            await executor.follow_up.look()
            await asyncio.sleep(_FOLLOW_SECONDS)

    async def _tidy(self, executor: Executor) -> None:
        services, last_error = self._services, ""
        while True:
            errors = []
            for chore in (services.pause.refresh, executor.steering.sync, self.ledger.save):
                try:
                    await chore()
                except ApiError as error:
                    errors.append(str(error))
            if errors and errors[0] != last_error:
                log.warning("Cannot tidy up", extra={"error": errors[0]})
            last_error = errors[0] if errors else ""
            self._watch_node_health()
            await asyncio.sleep(_TIDY_SECONDS)

    def _watch_node_health(self) -> None:
        """Between cycles too, so that an outage shorter than the interval is still followed by a wait."""
        nodes = self._services.caches.nodes.values()
        for name, account in self.ledger.history.accounts.items():
            policy = self._services.policies.by_name.get(name)
            if policy and policy.spec and too_many_unhealthy(nodes, policy.spec.safeguards):
                account.nodes_unhealthy_at = round(time.time())


def _from_status(policy: Policy) -> Account:
    totals = policy.stored_status.get("totals", {})
    return Account(uid=policy.uid, evicted=totals.get("evicted", 0), outcomes=dict(totals.get("outcomes", {})))
