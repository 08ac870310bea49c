"""The emergency stop: a ConfigMap that no shipped manifest declares, so no GitOps tool reverts it.

The operator may read it but not change it. It acknowledges by creating a second ConfigMap that the pause owns,
which Kubernetes deletes along with the pause.
"""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.listing import events

NAME = f"{names.PRODUCT}-pause"
_TRIES = 5


@dataclass(frozen=True)
class Pause:
    until: float  # infinite for a pause that only `resume` ends
    since: float
    by: str  # empty when it is not known
    uid: str = ""

    def holds(self, now: float) -> bool:
        return now < self.until

    def __str__(self) -> str:
        """Such as "until `resume`, by alice since 2026-01-31T12:00:00Z"."""
        end = "`resume`" if self.until == math.inf else _written(self.until)
        who = f"by {self.by} " if self.by else ""
        return f"until {end}, {who}since {_written(self.since)}"


def _written(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _moment(text: str, otherwise: float) -> float:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).timestamp() if moment.tzinfo else moment.replace(tzinfo=UTC).timestamp()
    return otherwise


def _collection(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps"


def _acknowledgement(pause: Pause) -> str:
    return f"{NAME}-seen-{pause.uid}"


def _decode(config_map: dict[str, Any]) -> Pause:
    data, metadata = config_map.get("data", {}), config_map["metadata"]
    return Pause(
        until=_moment(data.get("until", ""), math.inf),  # when unsure, stay stopped
        since=_moment(data.get("since", ""), _moment(metadata["creationTimestamp"], 0)),
        by=data.get("by", "")[:256],
        uid=metadata["uid"],
    )


async def read(api: Api) -> Pause | None:
    """The pause in the operator's own namespace. It may have run out: ask `holds`."""
    found = await api.find(f"{_collection(api.namespace)}/{NAME}", urgent=True)
    return _decode(found) if found else None


async def acknowledge(api: Api, pause: Pause) -> None:
    """For the leader, once it has stopped evicting and lifted its taints. Calling it again is harmless."""
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": NAME, "uid": pause.uid}
    body = {"metadata": {"name": _acknowledgement(pause), "ownerReferences": [owner]}}
    try:
        await api.call("POST", _collection(api.namespace), body, urgent=True)
    except ApiError as error:
        if error.status != 409:
            raise


async def is_acknowledged(api: Api, namespace: str, pause: Pause, seconds: int) -> bool:
    """Waits that long for the operator."""
    named: dict[str, object] = {"fieldSelector": f"metadata.name={_acknowledgement(pause)}"}
    # A watch without a version would spare this list, but fails at random on etcd before 3.4.31 and 3.5.13.
    listed = await api.call("GET", _collection(namespace), query=named)
    if listed["items"]:
        return True
    query = named | {"watch": 1, "resourceVersion": listed["metadata"]["resourceVersion"], "timeoutSeconds": seconds}
    async with api.open("GET", _collection(namespace), query=query, timeout=seconds + 5) as response:
        async for event in events(response.content.iter_any()):
            if event.type == "ADDED":
                return True
    return False


async def who_am_i(api: Api) -> str:
    """Nothing here may hold up an emergency stop, so the answer may be empty."""
    with suppress(ApiError, KeyError, TimeoutError):
        asking = api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return str((await asyncio.wait_for(asking, 2))["status"]["userInfo"]["username"])
    return ""


async def begin(api: Api, namespace: str, until: float, by: str) -> Pause:
    """The pause that now stands: this one, or a longer one that was there."""
    for _ in range(_TRIES - 1):
        try:
            return await _begin(api, namespace, until, by)
        except ApiError as error:
            if error.status not in (404, 409):  # someone else paused or resumed at the same moment
                raise
    return await _begin(api, namespace, until, by)


async def _begin(api: Api, namespace: str, until: float, by: str) -> Pause:
    path, now = f"{_collection(namespace)}/{NAME}", time.time()
    data = {"since": _written(now), "by": by} | ({} if until == math.inf else {"until": _written(until)})
    if found := await api.find(path):
        standing = _decode(found)
        if standing.until >= until:
            return standing
        if standing.holds(now):
            longer = found | {"data": data | {"since": _written(standing.since)}}
            return _decode(await api.call("PUT", path, longer))
        # A pause that has run out goes, and takes its acknowledgement with it.
        await api.call("DELETE", path, {"preconditions": {"resourceVersion": found["metadata"]["resourceVersion"]}})
    return _decode(await api.call("POST", _collection(namespace), {"metadata": {"name": NAME}, "data": data}))


async def end(api: Api, namespace: str) -> Pause | None:
    """The pause that was ended, if one held."""
    path = f"{_collection(namespace)}/{NAME}"
    if not (found := await api.find(path)):
        return None
    try:
        await api.call("DELETE", path)
    except ApiError as error:
        if error.status != 404:
            raise
    return ended if (ended := _decode(found)).holds(time.time()) else None
