"""The caches: one informer for each kind, which lists, watches, and lists again when it falls behind.

A quiet watch proves nothing, since its connection may be dead. One that the server ends on time proves that we missed
nothing up to its start. So watches are short, and a one-second watch serves to catch up before an eviction.
"""

import asyncio
import logging
import math
import random
import time
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from descheduler_operator.cluster import nesting
from descheduler_operator.cluster.stores import Store, Stores
from descheduler_operator.kube.api import Api, ApiError, ListMetadata
from descheduler_operator.kube.changes import Changes
from descheduler_operator.kube.listing import Event, batches, events, path_of

log = logging.getLogger(__name__)

_WATCH_SECONDS, _CATCH_UP_SECONDS, _LATE_SECONDS = 15, 1, 5
_MOST_BACKOFF_SECONDS, _ABSENT_SECONDS = 10, 30
# The API server keeps little more than a minute of events. A list that takes longer than this is watched as it loads.
SLOW_LIST_SECONDS = 10
_DECISIVE_KINDS = ("Pod", "Node", "PodDisruptionBudget")

Apply = Callable[[str, Any], None]  # takes a key and its record, or None when the object was deleted


class _Versioned(msgspec.Struct):
    metadata: ListMetadata


class Informer:
    def __init__(self, api: Api, store: Store, changes: Changes | None = None, *, optional: bool = False) -> None:
        self._api, self.store, self._kind, self._optional = api, store, store.kind, optional
        self._changes, self.version = changes or Changes(), ""
        self._path = store.kind.path
        self.current_at = -math.inf  # on the monotonic clock; nothing that happened before this time is missing
        self.failure = ""
        self.absence = 0  # the status with which an optional kind was refused: 403 or 404
        self._wanted_at = -math.inf
        self._long_watch: asyncio.Timeout | None = None

    @property
    def is_loading(self) -> bool:
        return not (self.store.known or self.absence)

    @property
    def staleness(self) -> str:
        """Why it can no longer be trusted, or nothing."""
        is_behind = self.store.known and time.monotonic() > self.current_at + 2 * (_WATCH_SECONDS + _LATE_SECONDS)
        return self.failure or (f"the watch of {self._kind.plural} is behind" if is_behind else "")

    def catch_up(self) -> None:
        """Trade the running watch for a short one."""
        self._wanted_at = time.monotonic()
        if self._long_watch and not self._long_watch.expired():
            self._long_watch.reschedule(0)

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                if not self.version:
                    await self._list()
                await self._stay_current()
                failures = 0
            except Exception as error:
                failures += 1
                wait = self._fail(error, failures)
                self._changes.announce()
                await asyncio.sleep(wait)

    def _fail(self, error: Exception, failures: int) -> float:
        """How long to wait before the next try."""
        refusal = error if isinstance(error, ApiError) else self._as_a_gap(error)
        if self._optional and refusal.status in (403, 404):
            self.store.forget()
            self.version, self.failure, self.absence = "", "", refusal.status
            return _ABSENT_SECONDS
        if not self.absence:
            self.failure = f"cannot {'watch' if self.version else 'list'} {self._kind.plural}: {refusal}"
            level = logging.INFO if failures == 1 else logging.WARNING
            log.log(level, "Cache is stale", extra={"problem": self.failure})
        if refusal.status == 410 or "too large resource version" in refusal.message.lower():
            self.version = ""
        backoff: float = min(_MOST_BACKOFF_SECONDS, 0.1 * 2 ** min(failures, 10))
        return refusal.retry_after or backoff * random.uniform(0.5, 1)

    def _as_a_gap(self, error: Exception) -> ApiError:
        """An event was not taken in, so the cache is stale until it is listed again."""
        if isinstance(error, msgspec.DecodeError):
            return ApiError(410, "a line of the watch is not JSON")
        log.error("Informer failed", extra={"kind": self._kind.plural}, exc_info=error)
        return ApiError(410, f"an internal error ({type(error).__name__})")

    async def _list(self) -> None:
        """The pages of a slow list may be of different times. The events since the first page put that right."""
        listed: dict[str, Any] = {}
        changed: dict[str, Any] = {}
        started, meanwhile = time.monotonic(), None
        self._path = await path_of(self._api, self._kind)
        # The watch that follows makes up for a cached list's lag. A later list must not take us back in time.
        pages = batches(
            self._api, self._path, query=self._kind.query, cached=not self.store.known, outlast_compaction=True
        )
        try:
            async for version, items in pages:
                self.version = self.version or version
                listed.update(map(self._kind.read, items))
                if meanwhile is None and time.monotonic() > started + SLOW_LIST_SECONDS:
                    meanwhile = asyncio.create_task(self._watch_until_it_fails(changed.__setitem__))
        except BaseException:
            self.version = ""
            raise
        finally:
            if meanwhile:
                meanwhile.cancel()
        self.store.replace({key: record for key, record in (listed | changed).items() if record is not None})
        self._succeed(started)

    async def _watch_until_it_fails(self, apply: Apply) -> None:
        """After a failure the ordinary watch takes over from the last version that was seen."""
        try:
            while await self._watch(_WATCH_SECONDS, apply):
                pass
        except (ApiError, msgspec.DecodeError) as error:
            log.info("Cannot watch during a list", extra={"kind": self._kind.plural, "error": str(error)})

    async def _stay_current(self) -> None:
        started = time.monotonic()
        if self.failure or self.current_at < max(self._wanted_at, started - _WATCH_SECONDS - _LATE_SECONDS):
            version = self.version
            if await self._watch(_CATCH_UP_SECONDS, self._apply):
                self._succeed(started)
            elif self.version == version:  # the server also ends a watch that a burst has outrun, but that one gets on
                raise ApiError(0, "the server, or a proxy before it, ends each watch at once")
            return
        try:
            async with asyncio.timeout(None) as self._long_watch:
                ended_on_time = await self._watch(_WATCH_SECONDS, self._apply)
        except TimeoutError:
            return  # traded for a short one
        finally:
            self._long_watch = None
        if ended_on_time:
            self._succeed(started)
        else:
            self._wanted_at = time.monotonic()

    async def _watch(self, seconds: int, apply: Apply) -> bool:
        """Whether it lasted as long as we asked."""
        query = {"watch": 1, "resourceVersion": self.version, "allowWatchBookmarks": 1, "timeoutSeconds": seconds}
        urgent, started = seconds == _CATCH_UP_SECONDS, time.monotonic()
        async with self._api.open(
            "GET", self._path, query=query | self._kind.query, timeout=seconds + _LATE_SECONDS, urgent=urgent
        ) as response:
            async for event in events(response.content.iter_any()):
                self.take(event, apply)
        return time.monotonic() - started > 0.9 * seconds

    def take(self, event: Event, apply: Apply | None = None) -> None:
        if event.type != "BOOKMARK":
            key, record = self._kind.read(event.object)
            (apply or self._apply)(key, None if event.type == "DELETED" else record)
        self.version = nesting.decode(event.object, _Versioned).metadata.version

    def _apply(self, key: str, record: Any) -> None:
        if record is None:
            self.store.drop(key)
        else:
            self.store.put(key, record)
        self._changes.announce()

    def _succeed(self, current_at: float) -> None:
        self.failure, self.absence, self.current_at = "", 0, current_at
        self._changes.announce()


class Caches:
    def __init__(self, api: Api, changes: Changes, may_be_forbidden: Collection[str] = ()) -> None:
        """Beside the optional kinds, those of `may_be_forbidden` are done without when we may not list them."""
        self.stores = Stores()
        self._informers = {
            name: Informer(api, store, changes, optional=store.kind.optional or name in may_be_forbidden)
            for name, store in self.stores.by_kind.items()
        }

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in self._informers.values():
                group.create_task(informer.run())

    @property
    def loading(self) -> str:
        """What has not been listed yet, or nothing."""
        kind = next((informer.store.kind for informer in self._informers.values() if informer.is_loading), None)
        return f"{kind.plural} are not listed yet" if kind else ""

    @property
    def stale(self) -> str:
        """Why the caches can no longer be trusted, or nothing."""
        ranked = sorted(self._informers.values(), key=lambda informer: not informer.failure)
        return next(filter(None, (informer.staleness for informer in ranked)), "")

    @property
    def problem(self) -> str:
        return self.stale or self.loading

    @property
    def forbidden(self) -> list[str]:
        """The kinds that we do without for lack of the right."""
        return [name for name, informer in self._informers.items() if informer.absence == 403]

    @property
    def current_at(self) -> float:
        """The caches that an eviction rests on have missed nothing before this time, on the monotonic clock."""
        return min(informer.current_at for informer in self._decisive)

    def catch_up(self) -> None:
        for informer in self._decisive:
            informer.catch_up()

    @property
    def _decisive(self) -> list[Informer]:
        return [self._informers[kind] for kind in _DECISIVE_KINDS if not self._informers[kind].absence]
