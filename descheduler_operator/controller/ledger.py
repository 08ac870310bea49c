"""The history, kept in a ConfigMap so that it survives a restart or a change of leader."""

import asyncio
import base64
import gzip
import time
from typing import Any

import msgspec

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.planning import bookkeeping
from descheduler_operator.planning.history import History

NAME = f"{names.PRODUCT}-ledger"
FORMAT_VERSION = "1"
_KEY = "history.json.gz"


class LedgerLost(Exception):
    """Someone else wrote the ledger, so what we hold is out of date."""


def decode(config_map: dict[str, Any]) -> History:
    version = config_map.get("data", {}).get("version")
    try:
        if version != FORMAT_VERSION:
            raise ValueError(f"its format is {version}, and this release reads {FORMAT_VERSION}")
        return msgspec.json.decode(gzip.decompress(base64.b64decode(config_map["binaryData"][_KEY])), type=History)
    except (ValueError, KeyError, OSError, EOFError) as error:
        raise ApiError(0, f"the ConfigMap {NAME} is unreadable ({error}); delete it to start afresh") from error


class Ledger:
    def __init__(self, api: Api) -> None:
        self._api, self._collection = api, f"/api/v1/namespaces/{api.namespace}/configmaps"
        self._lock, self._version, self._saved = asyncio.Lock(), "", b""
        self.history = History()
        self.loaded = False

    async def load(self) -> None:
        found = await self._api.find(f"{self._collection}/{NAME}")
        if found:
            self.history, self._version = decode(found), found["metadata"]["resourceVersion"]
        await self.save()  # proves that we may write, and turns away a former leader's next write
        self.loaded = True

    def copy(self) -> History:
        return msgspec.msgpack.decode(msgspec.msgpack.encode(self.history), type=History)

    async def save(self) -> None:
        # A write that is abandoned half way would leave us with a version that is out of date.
        await asyncio.shield(self._save())

    async def _save(self) -> None:
        async with self._lock:
            bookkeeping.prune(self.history, time.time())
            encoded = msgspec.json.encode(self.history)
            if encoded == self._saved:
                return
            metadata = {"name": NAME, "resourceVersion": self._version}
            packed = base64.b64encode(gzip.compress(encoded, 4)).decode()
            body = {"metadata": metadata, "data": {"version": FORMAT_VERSION}, "binaryData": {_KEY: packed}}
            method, path = ("PUT", f"{self._collection}/{NAME}") if self._version else ("POST", self._collection)
            try:
                self._version = (await self._api.call(method, path, body))["metadata"]["resourceVersion"]
            except ApiError as error:
                if error.status == 409:
                    raise LedgerLost from error
                if error.status == 404:
                    self._version = ""  # it was deleted, and the next write makes it again
                raise
            self._saved = encoded
