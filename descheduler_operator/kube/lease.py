"""Leader election. The client library's has no deadlines and does not stop the leader's work, so this is ours."""

import asyncio
import logging
import time
from datetime import UTC, datetime
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.changes import Changes

log = logging.getLogger(__name__)

LEASE_SECONDS, _RENEW_DEADLINE_SECONDS, _RETRY_SECONDS, _CALL_SECONDS = 15, 10, 2, 3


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
    def __init__(self, api: Api, identity: str, changes: Changes) -> None:
        self._api, self._identity, self._changes = api, identity, changes
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{api.namespace}/leases"
        self._path = f"{self._collection}/{names.PRODUCT}"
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
            await asyncio.sleep(_RETRY_SECONDS if self.held else 1)

    async def _claim(self) -> None:
        started, now = time.monotonic(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = await self._api.find(self._path, timeout=_CALL_SECONDS, urgent=True)
        spec = lease["spec"] if lease else {}
        if spec != self._seen[0]:
            self._seen = (spec, time.monotonic())
        renewed = {"holderIdentity": self._identity, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        if spec.get("holderIdentity") != self._identity:
            self._held_until = 0
            if spec.get("holderIdentity") and started < self._seen[1] + spec.get("leaseDurationSeconds", LEASE_SECONDS):
                return
            renewed |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        body = (lease or {"metadata": {"name": names.PRODUCT}}) | {"spec": spec | renewed}
        method, path = ("PUT", self._path) if lease else ("POST", self._collection)
        await self._api.call(method, path, body, timeout=_CALL_SECONDS, urgent=True)
        self._held_until = started + _RENEW_DEADLINE_SECONDS
        asyncio.get_running_loop().call_later(_RENEW_DEADLINE_SECONDS, self._changes.announce)  # in case it has run out

    async def release(self) -> None:
        self._held_until = 0
        lease = await self._api.find(self._path, timeout=_CALL_SECONDS, urgent=True)
        if lease and lease["spec"].get("holderIdentity") == self._identity:
            lease["spec"]["holderIdentity"] = ""
            await self._api.call("PUT", self._path, lease, timeout=_CALL_SECONDS, urgent=True)
