"""Requests to the API server. The client library has no time-outs, retries or rate limit, so they are here."""

import asyncio
import io
import math
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import msgspec
from multidict import CIMultiDict

from descheduler_operator.cluster import nesting
from descheduler_operator.cluster.errors import BadInput, Failure
from descheduler_operator.kube.clock import ClusterClock
from descheduler_operator.kube.connection import Connection
from descheduler_operator.kube.kubeconfig import Target as Target

TIMEOUT_SECONDS = 15
MERGE_PATCH, JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"
MOST_REPLY_BYTES = 64 * 2**20
_BURST_SECONDS = 2
_TRIES, _LONGEST_RETRY_SECONDS = 3, 60


@dataclass
class ApiError(Failure):
    """A refusal, or with status 0 a reply that never came."""

    status: int
    message: str
    causes: list[str] = field(default_factory=list)
    retry_after: float | None = None
    continue_token: str = ""  # what the server offers in place of one that has expired

    def __str__(self) -> str:
        return self.message


async def read_at_most(response: aiohttp.ClientResponse, limit: int = MOST_REPLY_BYTES) -> bytes:
    body = io.BytesIO()  # which hands over its bytes without a second copy
    async for chunk in response.content.iter_any():
        body.write(chunk)
        if body.tell() > limit:
            raise ApiError(0, f"the reply is larger than the limit of {limit // 2**20} MiB")
    return body.getvalue()


def _cause(error: Exception) -> str:
    """Some of aiohttp's errors quote the request's headers, so only a connection error's own text is used."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    return str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__


class _Rate:
    """An even rate, after a burst."""

    def __init__(self, qps: float, burst: int | None) -> None:
        self._gap, self._next_turn = 1 / qps, -math.inf
        self._burst_seconds = _BURST_SECONDS if burst is None else burst / qps

    async def wait_for_turn(self) -> None:
        now = time.monotonic()
        self._next_turn = max(self._next_turn, now - self._burst_seconds) + self._gap
        if self._next_turn > now:
            await asyncio.sleep(self._next_turn - now)


class Api:
    def __init__(self, connection: Connection, namespace: str, qps: float, burst: int | None) -> None:
        self.connection, self.namespace = connection, namespace
        self._rate, self._background_rate = _Rate(qps, burst), _Rate(qps, burst)
        self.clock = ClusterClock()
        self.compress = not connection.access.cluster.disable_compression

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, target: Target, *, namespace: str | None = None, qps: float = 50, burst: int | None = None
    ) -> AsyncIterator["Api"]:
        """`burst` requests may go at once, and the rest at `qps` a second. By default it is two seconds' worth."""
        connection = await Connection.open(target)
        try:
            yield cls(connection, namespace or connection.access.namespace, qps, burst)
        finally:
            await connection.client.close()

    @property
    def cluster(self) -> str:
        """Such as "context prod at https://10.0.0.1:6443"."""
        return self.connection.description

    async def headers(self) -> CIMultiDict[str]:
        try:
            return await self.connection.headers()
        except BadInput as error:
            raise ApiError(401, str(error)) from None

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] = {},
        body: Any = None,
        content_type: str = "application/json",
        timeout: float = TIMEOUT_SECONDS,
        urgent: bool = False,
        background: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """One try. An urgent request skips the rate limit's queue, and background requests have one of their own."""
        if not urgent:
            await (self._background_rate if background else self._rate).wait_for_turn()
        headers: Any = await self.headers()
        headers["Accept"], headers["Content-Type"] = "application/json", content_type
        headers["Accept-Encoding"] = "gzip" if self.compress else "identity"
        try:
            response: Any = await self.connection.client.rest_client.request(
                method,
                f"{self.connection.access.server}{path}",
                query_params=dict(query),
                headers=headers,
                body=body,
                _preload_content=False,
                _request_timeout=timeout,
            )
            async with response:
                self.clock.hear(response.headers.get("Date", ""))
                if response.status >= 300:
                    raise await self._refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"no reply from the API server to {method} {path}: {_cause(error)}") from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> ApiError:
        if response.status == 401:
            self.connection.refused()
        wait = response.headers.get("Retry-After", "")
        retry_after = min(int(wait), _LONGEST_RETRY_SECONDS) if wait.isdecimal() else None
        error = ApiError(response.status, f"{response.status} {response.reason}", retry_after=retry_after)
        try:
            status = msgspec.json.decode(await read_at_most(response, 2**20), type=_Status)
        except msgspec.DecodeError:
            return error
        error.message = status.message[:600] or error.message
        error.causes = [cause.get("reason", "") for cause in status.details.causes]
        error.continue_token = status.metadata.token
        return error

    async def raw(self, method: str, path: str, *, most_bytes: int = MOST_REPLY_BYTES, **options: Any) -> bytes:
        """Tries again when the server did nothing and asks us to."""

        async def once() -> bytes:
            async with self.open(method, path, **options) as response:
                return await read_at_most(response, most_bytes)

        for _ in range(_TRIES - 1):
            try:
                return await once()
            except ApiError as error:
                if error.status not in (401, 429):
                    raise
                await asyncio.sleep(error.retry_after or 0.2)
        return await once()

    async def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        try:
            return nesting.decode(await self.raw(method, path, body=body, **options), object)
        except msgspec.DecodeError as error:
            raise ApiError(0, f"the reply to {method} {path} is not JSON") from error

    async def find(self, path: str, **options: Any) -> Any:
        """The object, or None when there is none."""
        try:
            return await self.call("GET", path, **options)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def minor_version(self) -> int | None:
        """34 for Kubernetes 1.34, or None when the server does not say. Clouds add a plus, as in "34+"."""
        try:
            version = await self.call("GET", "/version")
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return None
        minor = re.match("[0-9]+", version.get("emulationMinor") or version.get("minor") or "")
        return int(minor[0]) if minor else None

    async def may(self, **attributes: str) -> bool:
        """Takes the fields of a SelfSubjectAccessReview's resourceAttributes, such as `verb` and `resource`."""
        review = {"spec": {"resourceAttributes": attributes}}
        reply = await self.call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        return bool(reply["status"]["allowed"])


class _Details(msgspec.Struct):
    causes: list[dict[str, str]] = []


class ListMetadata(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str = ""
    token: str = ""


class _Status(msgspec.Struct):
    message: str = ""
    metadata: ListMetadata = msgspec.field(default_factory=ListMetadata)
    details: _Details = msgspec.field(default_factory=_Details)
