"""Events, sent in the background so that they never hold up an eviction."""

import asyncio
import logging
import socket
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from descheduler_operator.cluster import names
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.kube.api import MERGE_PATCH, Api, ApiError
from descheduler_operator.policy.status import timestamp

log = logging.getLogger(__name__)

_MOST_QUEUED, _MOST_SERIES, _MOST_MESSAGE_BYTES = 2000, 1000, 1024
# A repeat is written at once the first few times, then at most this often.
_PROMPT_REPEATS, _REPEAT_SECONDS = 3, 60


class Notice(NamedTuple):
    about: OwnerReference
    namespace: str  # empty for a policy
    reason: str
    message: str
    warning: bool = False


@dataclass
class _Series:
    name: str
    message: str = ""
    count: int = 0
    written: float = 0


class Events:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue: asyncio.Queue[tuple[Notice, _Series]] = asyncio.Queue(_MOST_QUEUED)
        self._series: dict[tuple[str, str], _Series] = {}
        self._needs_the_newer_api = False

    def post(self, notice: Notice, *, merge: bool = False) -> None:
        """With `merge`, all notices of one reason about one object are one Event with a count."""
        series = _Series(f"{notice.about.name[:200].rstrip('.-')}.{uuid.uuid4().hex[:16]}")
        if merge:
            key = notice.about.uid, notice.reason
            series = self._series[key] = self._series.pop(key, series)
            if len(self._series) > _MOST_SERIES:
                del self._series[next(iter(self._series))]
        series.count += 1
        now = self._api.clock.now()
        due = series.count <= _PROMPT_REPEATS or now > series.written + _REPEAT_SECONDS
        if due or series.message != notice.message:
            series.message, series.written = notice.message, now
            with suppress(asyncio.QueueFull):
                self._queue.put_nowait((notice, series))

    async def run(self) -> None:
        while True:
            notice, series = await self._queue.get()
            try:
                await self._write_where_we_may(notice, series)
            except ApiError as error:
                log.warning("Cannot write an event", extra={"reason": notice.reason, "error": str(error)})
            finally:
                self._queue.task_done()

    async def flush(self) -> None:
        await self._queue.join()

    async def _write_where_we_may(self, notice: Notice, series: _Series) -> None:
        """Upstream's RBAC grants only events.k8s.io, which is another view of the same Events."""
        if not self._needs_the_newer_api:
            try:
                await self._write(notice, series)
            except ApiError as error:
                if error.status != 403:
                    raise
            else:
                return
        await self._write_to_the_newer_api(notice, series)
        self._needs_the_newer_api = True

    async def _write_to_the_newer_api(self, notice: Notice, series: _Series) -> None:
        """Repeats are not merged, since that RBAC has no patch."""
        event = _about(notice, "regarding") | {
            "metadata": {"name": f"{series.name}.{uuid.uuid4().hex[:4]}"},
            "note": _clipped(notice.message),
            "reportingController": names.PRODUCT,
            "reportingInstance": socket.gethostname(),
            "eventTime": timestamp(series.written).replace("Z", ".000000Z"),
        }
        await self._api.call(
            "POST", f"/apis/events.k8s.io/v1/namespaces/{notice.namespace or 'default'}/events", event, background=True
        )

    async def _write(self, notice: Notice, series: _Series) -> None:
        now = timestamp(series.written)
        path = f"/api/v1/namespaces/{notice.namespace or 'default'}/events"
        latest = {"message": _clipped(notice.message), "count": series.count, "lastTimestamp": now}
        if series.count > 1:
            try:
                await self._api.call(
                    "PATCH", f"{path}/{series.name}", latest, content_type=MERGE_PATCH, background=True
                )
            except ApiError as error:
                if error.status != 404:  # events expire
                    raise
            else:
                return
        event = _about(notice, "involvedObject") | {
            "metadata": {"name": series.name},
            "source": {"component": names.PRODUCT},
            "reportingComponent": names.PRODUCT,
            "firstTimestamp": now,
        }
        await self._api.call("POST", path, event | latest, background=True)


def _clipped(message: str) -> str:
    return message.encode()[:_MOST_MESSAGE_BYTES].decode(errors="ignore")


def _about(notice: Notice, key: str) -> dict[str, object]:
    """What the two APIs have in common, but for the name of one key."""
    about = notice.about
    reference = {"apiVersion": about.api_version, "kind": about.kind, "name": about.name, "uid": about.uid}
    return {
        key: reference | {"namespace": notice.namespace},
        "reason": notice.reason,
        "type": "Warning" if notice.warning else "Normal",
        "action": "Descheduled" if notice.namespace else "Planned",
    }
