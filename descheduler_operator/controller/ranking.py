"""Writes the deletion costs that the core asks for. It is a task beside the driver, so no eviction waits for it."""

import asyncio
import gc
import logging
import time
from collections import deque

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.driver import Driver
from descheduler_operator.engine import ranks
from descheduler_operator.engine.state import Policy
from descheduler_operator.kube.api import ApiError
from descheduler_operator.kube.ranks import may_rank, set_rank
from descheduler_operator.ledger.history import History

log = logging.getLogger(__name__)

# They share the rate. One alone would fall far short of it behind a slow admission webhook.
_WRITERS = 8


async def keep_replicas_ranked(driver: Driver) -> None:
    while True:
        if driver.state and _may_write(driver):
            await _one_period(driver, dict(driver.policies.by_name), driver.state.history)
        else:
            await driver.decided.next(1)  # a pause may end by time alone


async def _one_period(driver: Driver, policies: dict[str, Policy], history: History) -> None:
    ends = time.monotonic() + ranks.period(policies, 0)
    try:
        if ranks.has_work(driver.situation()) and await may_rank(driver.api):
            started = time.monotonic()
            writes = await _think(driver, policies, history)
            ends = time.monotonic() + ranks.period(policies, time.monotonic() - started)
            await _write(driver, policies, writes, ends)
    except ApiError as error:
        log.warning("Cannot rank replicas", extra={"error": str(error)})
    await driver.changes.until(lambda: driver.policies.by_name != policies, ends - time.monotonic())


def _may_write(driver: Driver) -> bool:
    return ranks.may_write(driver.situation(), driver.now())


async def _think(driver: Driver, policies: dict[str, Policy], history: History) -> list[ranks.Write]:
    records, now = driver.caches.stores.copy(), driver.now()

    def think() -> list[ranks.Write]:
        gc.collect()  # the last snapshot's caches refer to it, and the next cycle's collection may be hours away
        return ranks.writes(Snapshot(records, version=driver.version), policies, history, now)

    return await asyncio.to_thread(think)


async def _write(driver: Driver, policies: dict[str, Policy], writes: list[ranks.Write], ends: float) -> None:
    waiting, refusing, written = deque(writes), set[str](), list[ranks.Write]()

    async def take_turns() -> None:
        while waiting and _may_write(driver) and driver.policies.by_name == policies and time.monotonic() < ends:
            write = waiting.popleft()
            pod = driver.caches.stores.pods.same(write.pod.key, write.pod.uid)
            if pod is None or pod.namespace in refusing or not ranks.is_still_due(write, pod):
                continue
            next_turn = time.monotonic() + _WRITERS / ranks.WRITES_A_SECOND
            try:
                await set_rank(driver.api, pod, write.rank)
                written.append(write)
            except ApiError as error:
                log.warning("Cannot rank a replica", extra={"pod": pod.key, "error": str(error)})
                refusing.add(pod.namespace)  # one team's webhook must not stop the others' ranks
                if error.status in (0, 401, 429):
                    waiting.clear()
            await asyncio.sleep(next_turn - time.monotonic())

    await asyncio.gather(*(take_turns() for _ in range(_WRITERS)))
    if written:
        log.info("Replicas ranked", extra={"written": len(written), "left": len(writes) - len(written)})
