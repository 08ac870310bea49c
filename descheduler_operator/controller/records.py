"""Writes an EvictionRecord for each eviction, and deletes old ones. It never holds the driver up."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import prometheus_client

from descheduler_operator.cluster import names
from descheduler_operator.controller.audit import Audit
from descheduler_operator.controller.driver import Driver
from descheduler_operator.controller.report import clipped
from descheduler_operator.engine import news
from descheduler_operator.kube.api import MERGE_PATCH, ApiError
from descheduler_operator.kube.changes import Changes
from descheduler_operator.ledger.history import Attempt
from descheduler_operator.planning.plan import Note
from descheduler_operator.policy import records
from descheduler_operator.policy.status import timestamp

log = logging.getLogger(__name__)

KEPT_SECONDS, MOST_IN_A_NAMESPACE, MOST_IN_THE_CLUSTER = 7 * 86400, 1000, 10_000
_MOST_WAITING, _MOST_TRIES, _MOST_TAKEN_OVER, _PAGE_SIZE = 5000, 5, 100, 500
_RETRY_SECONDS, _LIST_EVERY_SECONDS = 5, 3600
_NOT_WRITTEN = "RecordsNotWritten"
Key = tuple[str, str]  # a record's namespace and name


def record_of(attempt: Attempt) -> dict[str, Any]:
    policy = attempt.policy.partition(" ")[0]  # the history marks the name of a policy that is deleted
    spec = {
        "id": attempt.id,
        "time": timestamp(attempt.started),
        "pod": attempt.name,
        "podUID": attempt.pod_uid,
        "workload": f"{attempt.top_owner.kind}/{attempt.top_owner.name}",
        "policy": policy,
        "strategy": attempt.strategy,
        "reason": clipped(attempt.reason),
        "method": attempt.method,
        "from": attempt.source,
    }
    status = records.RecordStatus(
        outcome=attempt.outcome.value,
        to=attempt.landed or None,
        message=clipped(attempt.message) or None,
        finish_time=timestamp(attempt.closed) if attempt.closed else None,
    )
    labels = {
        records.POD_LABEL: attempt.name,
        records.WORKLOAD_LABEL: attempt.top_owner.name,
        records.POLICY_LABEL: policy,
    }
    return {
        "apiVersion": names.API_VERSION,
        "kind": records.KIND,
        "metadata": {
            "name": _key_of(attempt)[1],
            "labels": {key: records.label_value(name) for key, name in labels.items()},
        },
        "spec": records.RecordSpec.model_validate(spec).model_dump(by_alias=True),
        "status": status.model_dump(by_alias=True, exclude_none=True),
    }


def _key_of(attempt: Attempt) -> Key:
    return attempt.namespace, f"{attempt.name[:200].rstrip('.-')}-{attempt.id}"


def surplus(times: Mapping[Key, float], now: float) -> list[Key]:
    """The records to delete. Over the cluster's cap, the namespaces with the most lose their oldest."""
    rank, ranked, old = Counter[str](), [], []
    for key, made in sorted(times.items(), key=lambda item: item[1], reverse=True):
        rank[key[0]] += 1
        if made < now - KEPT_SECONDS or rank[key[0]] > MOST_IN_A_NAMESPACE:
            old.append(key)
        else:
            ranked.append((rank[key[0]], -made, key))
    return old + [key for _, _, key in sorted(ranked)[MOST_IN_THE_CLUSTER:]]


class RecordWriter:
    def __init__(self, driver: Driver, audit: Audit, registry: prometheus_client.CollectorRegistry) -> None:
        self._driver, self._audit, self._heard = driver, audit, Changes()
        self._waiting: dict[Key, Attempt] = {}  # each as it was last heard of
        self._tries = Counter[Key]()
        self._reported: set[Key] = set()  # given up while their move was open, whose end brings them back
        self._times: dict[Key, float] = {}  # of the records that exist
        self._listed_at = -math.inf
        self._lost = prometheus_client.Counter(
            "descheduler_operator_records_lost", "EvictionRecords that could not be written.", registry=registry
        )

    def hear(self, item: news.News) -> None:
        if isinstance(item, news.Confirmed | news.Closed):
            self._waiting[_key_of(item.attempt)] = item.attempt
            if len(self._waiting) > _MOST_WAITING:
                self._give_up(next(iter(self._waiting)), "too many records are waiting to be written")
            self._heard.announce()

    async def run(self) -> None:
        while True:
            if self._driver.state is None:
                self._listed_at = -math.inf  # another replica writes them meanwhile
                await self._driver.decided.until(lambda: self._driver.state is not None)
                self._take_over()
            if await self._keep_the_list() and await self._write_and_prune():
                await self._heard.until(lambda: self._waiting, _RETRY_SECONDS)
            else:
                await asyncio.sleep(_RETRY_SECONDS)

    def _take_over(self) -> None:
        """A leader that crashed may not have written its last records."""
        attempts = self._driver.state.history.attempts if self._driver.state else ()
        for attempt in attempts[-_MOST_TAKEN_OVER:]:
            if attempt.confirmed and attempt.started > self._driver.now() - KEPT_SECONDS:
                self._waiting[_key_of(attempt)] = attempt

    async def flush(self) -> bool:
        """Gives each waiting record one try, so that a namespace that refuses them holds up no other."""
        return all([await self._write(key) for key in list(self._waiting)])

    async def _write_and_prune(self) -> bool:
        due = bool(self._waiting) or min(self._times.values(), default=math.inf) < self._driver.now() - KEPT_SECONDS
        is_written = await self.flush()
        too_many = surplus(self._times, self._driver.now()) if due else []
        is_pruned = all([await self._delete(key) for key in too_many])
        await asyncio.sleep(0.5)  # so that a stream of evictions is pruned for in batches
        return is_written and is_pruned

    async def _keep_the_list(self) -> bool:
        """Listing also tells whether the CRD and our rights are there."""
        if time.monotonic() < self._listed_at + _LIST_EVERY_SECONDS:
            return True
        try:
            self._times, self._listed_at = await self._list(), time.monotonic()
        except ApiError as error:
            if error.status in (403, 404):
                what = "The operator has no right to" if error.status == 403 else "There is no CRD for"
                text = f"{what} {records.PLURAL}, so evictions go unrecorded: apply this release's manifests."
                self._audit.lasting_note(_NOT_WRITTEN, Note(_NOT_WRITTEN, text, degraded=True))
            return False
        self._audit.lasting_note(_NOT_WRITTEN, None)
        return True

    async def _list(self) -> dict[Key, float]:
        times, query = {}, {"limit": str(_PAGE_SIZE)}
        while True:
            page = await self._driver.api.call("GET", records.PATH, query=query, background=True)
            for item in page["items"]:
                key = item["metadata"]["namespace"], item["metadata"]["name"]
                times[key] = datetime.fromisoformat(item["spec"]["time"].upper()).timestamp()
            if not page["metadata"].get("continue"):
                return times
            query["continue"] = page["metadata"]["continue"]

    async def _write(self, key: Key) -> bool:
        if (attempt := self._waiting.get(key)) is None:
            return True
        try:
            await self._put(key, record_of(attempt))
        except (ApiError, ValueError) as error:  # a record that our own model refuses must not hold up the rest
            if not self._tries:
                self._listed_at = -math.inf  # the CRD or our rights may have gone
            self._tries[key] += 1
            if self._tries[key] >= _MOST_TRIES:
                self._give_up(key, str(error))
            return False
        self._times[key] = attempt.started
        self._tries.pop(key, None)
        self._reported.discard(key)
        if self._waiting.get(key) is attempt:
            del self._waiting[key]
        return True

    async def _put(self, key: Key, record: dict[str, Any]) -> None:
        api, path = self._driver.api, records.path_in(key[0])
        if key not in self._times:
            try:
                await api.call("POST", path, record, background=True)
            except ApiError as error:
                if error.status != 409:
                    raise
            else:
                return
        self._times.pop(key, None)  # should someone have deleted it, the next try makes it again
        await api.call("PATCH", f"{path}/{key[1]}", record, content_type=MERGE_PATCH, background=True)

    async def _delete(self, key: Key) -> bool:
        try:
            await self._driver.api.call("DELETE", f"{records.path_in(key[0])}/{key[1]}", background=True)
        except ApiError as error:
            if error.status != 404:
                log.warning("Cannot delete an eviction record", extra={"record": "/".join(key), "error": str(error)})
                return False
        self._times.pop(key, None)
        return True

    def _give_up(self, key: Key, why: str) -> None:
        self._tries.pop(key, None)
        if (attempt := self._waiting.pop(key, None)) is None:
            return
        if key not in self._reported:
            self._lost.inc()
            log.warning("Cannot write an eviction record", extra={"id": attempt.id, "pod": attempt.pod, "error": why})
            message = f"An eviction in the namespace {attempt.namespace} has no record. The operator's log says why."
            self._audit.tell_policy(attempt.policy, _NOT_WRITTEN, message, warning=True)
        if attempt.is_open:
            self._reported.add(key)
        else:
            self._reported.discard(key)
