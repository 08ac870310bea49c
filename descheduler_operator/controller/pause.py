"""The emergency stop: a ConfigMap that no shipped manifest declares, so no GitOps tool reverts it."""

import math
import time
from datetime import datetime
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.policy.status import timestamp

NAME = f"{names.PRODUCT}-pause"


def _collection(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps"


def _end_of(config_map: dict[str, Any] | None) -> float:
    if config_map is None:
        return 0
    try:
        return datetime.fromisoformat(config_map["data"]["until"]).timestamp()
    except (KeyError, ValueError):
        return math.inf  # when unsure, stay stopped


class Pause:
    def __init__(self, api: Api) -> None:
        self._api, self.until = api, 0.0

    async def refresh(self) -> None:
        self.until = _end_of(await self._api.find(f"{_collection(self._api.namespace)}/{NAME}", urgent=True))

    @property
    def active(self) -> bool:
        return time.time() < self.until

    def __str__(self) -> str:
        end = "`descheduler-operator resume`" if self.until == math.inf else timestamp(self.until)
        return f"Every policy is paused until {end}."


async def begin(api: Api, namespace: str, until: float | None) -> None:
    body = {
        "metadata": {"name": NAME},
        "data": {"since": timestamp(time.time())} | ({"until": timestamp(until)} if until else {}),
    }
    path = f"{_collection(namespace)}/{NAME}"
    await (api.call("PUT", path, body) if await api.find(path) else api.call("POST", _collection(namespace), body))


async def end(api: Api, namespace: str) -> bool:
    try:
        await api.call("DELETE", f"{_collection(namespace)}/{NAME}")
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return True
