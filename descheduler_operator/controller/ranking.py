"""Writes the deletion costs that the core asks for. It is a task beside the driver, so no eviction waits for it."""

import asyncio
import gc
import logging
import time

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.driver import Driver
from descheduler_operator.engine import ranks
from descheduler_operator.engine.state import Policy
from descheduler_operator.kube.api import ApiError
from descheduler_operator.kube.ranks import may_rank, set_rank
from descheduler_operator.ledger.history import History

log = logging.getLogger(__name__)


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
    written, refusing = 0, set[str]()
    for write in writes:
        if not _may_write(driver) or driver.policies.by_name != policies or time.monotonic() > ends:
            break
        pod = driver.caches.stores.pods.same(write.pod.key, write.pod.uid)
        if pod is None or pod.namespace in refusing or not ranks.is_still_due(write, pod):
            continue
        next_turn = time.monotonic() + 1 / ranks.WRITES_A_SECOND
        try:
            await set_rank(driver.api, pod, write.rank)
            written += 1
        except ApiError as error:
            if error.status in (0, 401, 429):
                raise
            refusing.add(pod.namespace)  # one team's webhook must not stop the others' ranks
            log.warning("Cannot rank a replica", extra={"pod": pod.key, "error": str(error)})
        await asyncio.sleep(next_turn - time.monotonic())
    if written:
        log.info("Replicas ranked", extra={"written": written, "left": len(writes) - written})
