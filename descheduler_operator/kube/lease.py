"""Leader election. The client library's has no deadlines and does not stop the leader's work, so this is ours."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.changes import Changes

log = logging.getLogger(__name__)

_CALL_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Which Lease, and its times in seconds."""

    name: str = names.PRODUCT
    namespace: str | None = None  # by default, our own
    duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2


class Leadership:
    """Without an election, the only replica always leads."""

    @property
    def held(self) -> bool:
        return True

    async def run(self) -> None:
        pass

    async def release(self) -> None:
        pass


class Lease(Leadership):
    def __init__(self, api: Api, identity: str, changes: Changes, terms: Timing) -> None:
        self._api, self._identity, self._changes, self._terms = api, identity, changes, terms
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{terms.namespace or api.namespace}/leases"
        self._path = f"{self._collection}/{terms.name}"
        self._held_until = 0.0
        # Another holder's time is counted from when we saw it renew, so the two clocks need not agree.
        self._seen: tuple[Any, float] = (None, 0)

    @property
    def held(self) -> bool:
        return time.monotonic() < self._held_until

    async def run(self) -> None:
        while True:
            try:
                async with asyncio.timeout(2 * _CALL_SECONDS):
                    await self._claim()
            except (ApiError, TimeoutError) as error:
                log.warning("Cannot renew the Lease", extra={"error": str(error) or "timed out"})
            self._changes.announce()
            await asyncio.sleep(self._terms.retry_period if self.held else 1)

    async def _claim(self) -> None:
        started, now = time.monotonic(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = await self._api.find(self._path, timeout=_CALL_SECONDS, urgent=True)
        spec = lease["spec"] if lease else {}
        if spec != self._seen[0]:
            self._seen = (spec, time.monotonic())
        duration = math.ceil(self._terms.duration)
        renewed = {"holderIdentity": self._identity, "leaseDurationSeconds": duration, "renewTime": now}
        if spec.get("holderIdentity") != self._identity:
            self._held_until = 0
            if spec.get("holderIdentity") and started < self._seen[1] + spec.get("leaseDurationSeconds", duration):
                return
            renewed |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        body = (lease or {"metadata": {"name": self._terms.name}}) | {"spec": spec | renewed}
        method, path = ("PUT", self._path) if lease else ("POST", self._collection)
        await self._api.call(method, path, body, timeout=_CALL_SECONDS, urgent=True)
        self._held_until = started + self._terms.renew_deadline
        asyncio.get_running_loop().call_later(self._terms.renew_deadline, self._changes.announce)  # if it runs out

    async def release(self) -> None:
        self._held_until = 0
        lease = await self._api.find(self._path, timeout=_CALL_SECONDS, urgent=True)
        if lease and lease["spec"].get("holderIdentity") == self._identity:
            lease["spec"]["holderIdentity"] = ""
            await self._api.call("PUT", self._path, lease, timeout=_CALL_SECONDS, urgent=True)
