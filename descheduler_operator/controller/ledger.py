"""The history, kept in a ConfigMap so that it survives a restart or a change of leader."""

import base64
import zlib
from typing import Any

from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.installations import LEDGER
from descheduler_operator.ledger import encoding, retention
from descheduler_operator.ledger.history import History

NAME = LEDGER
_KEY = "history.json.gz"


class LedgerLost(Exception):
    """Someone else wrote the ledger, so what we hold is out of date."""


def decode(config_map: dict[str, Any]) -> History:
    version, written = config_map.get("data", {}).get("version"), config_map.get("binaryData", {}).get(_KEY, "")
    return read(version, written, f"the ConfigMap {NAME}")


def read(version: str | None, written: str, place: str) -> History:
    """`written` is in base64."""
    try:
        if version != encoding.VERSION:
            raise ValueError(f"its format is {version}, and this release reads {encoding.VERSION}")
        return encoding.decode(base64.b64decode(written))
    except (ValueError, TypeError, OSError, EOFError, RecursionError, zlib.error) as error:
        raise ApiError(0, f"{place} is unreadable ({error}); delete it to start afresh") from error


class Ledger:
    """One that lasts as long as the process."""

    most_bytes = retention.MOST_BYTES

    def __init__(self) -> None:
        self._history = History()

    async def open(self) -> History:
        return self._history

    async def save(self, history: History) -> None:
        self._history = history


class StoredLedger(Ledger):
    def __init__(self, api: Api) -> None:
        self._api, self._collection = api, f"/api/v1/namespaces/{api.namespace}/configmaps"
        self._version, self._saved = "", b""

    async def open(self) -> History:
        return await self._take_over(*await self._find())

    async def _find(self) -> tuple[str, History]:
        found = await self._api.find(f"{self._collection}/{NAME}")
        return (found["metadata"]["resourceVersion"], decode(found)) if found else ("", History())

    async def _take_over(self, version: str, history: History) -> History:
        self._version, self._saved = version, b""
        await self.save(history)  # proves that we may write, and turns away a former leader's next write
        return history

    async def save(self, history: History) -> None:
        encoded = encoding.encode(history)
        if encoded == self._saved:
            return
        body = {
            # The API server keeps the version of an object that a write leaves as it was, so each write differs.
            "metadata": {"name": NAME, "resourceVersion": self._version},
            "data": {"version": encoding.VERSION, "follows": self._version},
            "binaryData": {_KEY: base64.b64encode(encoded).decode()},
        }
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
