"""The caches: one informer for each kind, which lists, watches, and lists again when it falls behind."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from typing import Any

import msgspec

from descheduler_operator.cluster.kinds import KINDS, Identity, Kind, Records
from descheduler_operator.cluster.records import Node, Pod
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.listing import Event, batches, events

log = logging.getLogger(__name__)

# A watch that the server ends on time proves that we missed nothing, where a quiet one proves nothing.
# So watches are short, and a one-second watch serves to catch up before an eviction.
_WATCH_SECONDS, _CATCH_UP_SECONDS, _LATE_SECONDS = 15, 1, 5
_MOST_BACKOFF_SECONDS = 10
_DECISIVE_KINDS = ("Pod", "Node", "PodDisruptionBudget")


class Store:
    def __init__(self, kind: Kind) -> None:
        self.kind, self.version = kind, ""
        self.records: dict[str, Any] = {}

    def replace(self, records: dict[str, Any], version: str) -> None:
        self.records, self.version = records, version

    def put(self, key: str, record: Any) -> None:
        self.records[key] = record

    def drop(self, key: str) -> None:
        self.records.pop(key, None)

    def apply(self, event: Event) -> None:
        if event.type == "ERROR":
            status = msgspec.json.decode(event.object, type=dict)
            raise ApiError(status.get("code", 500), status.get("message", ""))
        if event.type != "BOOKMARK":
            key, record = self.kind.read(event.object)
            self.drop(key) if event.type == "DELETED" else self.put(key, record)
        self.version = msgspec.json.decode(event.object, type=Identity).metadata.resource_version


class PodStore(Store):
    """Also finds pods by owner, to follow an eviction without a snapshot."""

    def __init__(self, kind: Kind) -> None:
        super().__init__(kind)
        self._by_owner: dict[str, set[str]] = defaultdict(set)

    def replace(self, records: dict[str, Any], version: str) -> None:
        super().replace(records, version)
        self._by_owner.clear()
        for key, pod in records.items():
            if pod.owners:
                self._by_owner[pod.owners[0].uid].add(key)

    def put(self, key: str, record: Pod) -> None:
        self.drop(key)
        self.records[key] = record
        if record.owner:
            self._by_owner[record.owner.uid].add(key)

    def drop(self, key: str) -> None:
        if (pod := self.records.pop(key, None)) and pod.owner:
            self._by_owner[pod.owner.uid].discard(key)
            if not self._by_owner[pod.owner.uid]:
                del self._by_owner[pod.owner.uid]

    def owned_by(self, uid: str) -> list[Pod]:
        return [self.records[key] for key in self._by_owner.get(uid, ())]

    def same(self, key: str, uid: str) -> Pod | None:
        pod: Pod | None = self.records.get(key)
        return pod if pod and pod.uid == uid else None


class Informer:
    def __init__(self, api: Api, store: Store) -> None:
        self._api, self.store = api, store
        self._problem = f"{store.kind.plural} are not listed yet"
        self.failing = False
        self.current_at = 0.0  # nothing that happened before this time is missing
        self._hurry, self._watch_timer = False, asyncio.timeout(None)
        self._watching = False

    @property
    def problem(self) -> str:
        overdue = time.monotonic() > self.current_at + 2 * (_WATCH_SECONDS + _LATE_SECONDS)
        return self._problem or (f"the watch of {self.store.kind.plural} is behind" if overdue else "")

    def hurry(self) -> None:
        """Trade the running watch for a short one."""
        if self._watching and not self._hurry and not self._watch_timer.expired():
            self._watch_timer.reschedule(0)
        self._hurry = True

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                if not self.store.version:
                    await self._list()
                await self._watch()
                failures = 0
            except (ApiError, msgspec.DecodeError) as error:
                failures += 1
                await asyncio.sleep(self._fail(error, failures))

    def _fail(self, error: ApiError | msgspec.DecodeError, failures: int) -> float:
        plural, verb = self.store.kind.plural, "watch" if self.store.version else "list"
        refusal = error if isinstance(error, ApiError) else ApiError(410, "a line of the watch is not JSON")
        if refusal.status == 410 or "too large resource version" in refusal.message.lower():
            self.store.version = ""
        self._problem, self.failing = f"cannot {verb} {plural}: {refusal}", True
        log.log(logging.INFO if failures == 1 else logging.WARNING, "Cache is stale", extra={"problem": self._problem})
        return refusal.retry_after or min(_MOST_BACKOFF_SECONDS, 0.1 * 2 ** min(failures, 10)) * random.uniform(0.5, 1)

    async def _list(self) -> None:
        records: dict[str, Any] = {}
        version = ""
        # The watch that follows makes up for a cached list's lag. A later list must not take us back in time.
        async for version, items in batches(self._api, self.store.kind.path, cached=not self.current_at):  # noqa: B007
            records.update(map(self.store.kind.read, items))
        self.store.replace(records, version)
        self._succeed(time.monotonic())

    async def _watch(self) -> None:
        short = self._hurry or self.failing
        seconds, started = _CATCH_UP_SECONDS if short else _WATCH_SECONDS, time.monotonic()
        query = {"watch": 1, "resourceVersion": self.store.version, "allowWatchBookmarks": 1, "timeoutSeconds": seconds}
        try:
            async with asyncio.timeout(None) as self._watch_timer:
                self._watching, self._hurry = not short, False
                path, limit = self.store.kind.path, seconds + _LATE_SECONDS
                async with self._api.open("GET", path, query=query, timeout=limit, urgent=short) as response:
                    async for event in events(response.content.iter_any()):
                        self.store.apply(event)
        except TimeoutError:
            return  # hurried
        finally:
            self._watching = False
        self._succeed(started)
        await asyncio.sleep(max(0, started + 0.2 - time.monotonic()))  # a server may end every watch at once

    def _succeed(self, current_at: float) -> None:
        self._problem, self.failing, self.current_at = "", False, current_at


class Caches:
    def __init__(self, api: Api) -> None:
        self.pods = PodStore(KINDS["Pod"])
        self._informers = {
            name: Informer(api, self.pods if name == "Pod" else Store(kind)) for name, kind in KINDS.items()
        }

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in self._informers.values():
                group.create_task(informer.run())

    @property
    def problem(self) -> str:
        """Why the caches cannot be trusted now, or nothing."""
        ranked = sorted(self._informers.values(), key=lambda informer: not informer.failing)
        return next((informer.problem for informer in ranked if informer.problem), "")

    @property
    def failing(self) -> bool:
        """As against merely loading for the first time."""
        return any(
            informer.failing or (informer.current_at and informer.problem) for informer in self._informers.values()
        )

    @property
    def live(self) -> Records:
        """Changes with every event, so only for use between two awaits."""
        return {name: informer.store.records for name, informer in self._informers.items()}

    @property
    def nodes(self) -> dict[str, Node]:
        return {name: node for name, node in self._informers["Node"].store.records.items() if isinstance(node, Node)}

    def copy(self) -> Records:
        return {kind: dict(records) for kind, records in self.live.items()}

    async def catch_up(self, since: float) -> bool:
        """Wait until the caches that an eviction rests on have missed nothing up to `since`."""
        informers = [self._informers[kind] for kind in _DECISIVE_KINDS]
        for informer in informers:
            if informer.current_at < since:
                informer.hurry()
        while not self.problem and any(informer.current_at < since for informer in informers):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return not self.problem
