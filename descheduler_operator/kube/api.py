"""Requests to the API server. The client library has no time-outs, retries or rate limit, so they are here."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import yaml
from kubernetes_asyncio import client, config

from descheduler_operator import __version__
from descheduler_operator.cluster.errors import BadInput, Failure

TIMEOUT_SECONDS = 15
MERGE_PATCH, JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"
MOST_REPLY_BYTES = 64 * 2**20
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_CREDENTIALS_LAST_SECONDS = 300
_TRIES = 3


@dataclass
class ApiError(Failure):
    """A refusal, or with status 0 a reply that never came."""

    status: int
    message: str
    causes: list[str] = field(default_factory=list)
    retry_after: float | None = None

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Target:
    """Which cluster, found as kubectl finds it."""

    kubeconfig: str | None = None
    context: str | None = None

    @property
    def files(self) -> str:
        return self.kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")

    @property
    def in_cluster(self) -> bool:
        has_file = self.kubeconfig or any(Path(name).is_file() for name in self.files.split(os.pathsep))
        return not has_file and "KUBERNETES_SERVICE_HOST" in os.environ

    async def load(self, configuration: client.Configuration) -> str:
        """Fill in the server and credentials, and give the namespace that goes with them."""
        try:
            if self.in_cluster:
                config.load_incluster_config(client_configuration=configuration)
                return (await asyncio.to_thread(_OWN_NAMESPACE.read_text)).strip()
            loader = await config.load_kube_config(self.files, self.context, configuration, persist_config=False)
        except (config.ConfigException, OSError, yaml.YAMLError, TypeError, ValueError) as error:
            cause = "it is not valid YAML" if isinstance(error, yaml.YAMLError) else error  # YAML errors quote the file
            raise BadInput(f"cannot find a cluster in {self.files}: {cause}") from None
        return str((loader.current_context or {})["context"].get("namespace") or "default")


async def read_at_most(response: aiohttp.ClientResponse, limit: int = MOST_REPLY_BYTES) -> bytes:
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise ApiError(0, f"the reply is larger than the limit of {limit // 2**20} MiB")
    return b"".join(chunks)


class Api:
    def __init__(self, target: Target, configuration: client.Configuration, namespace: str, qps: float) -> None:
        self.configuration, self.namespace, self._target = configuration, namespace, target
        self._client = client.ApiClient(configuration)
        self._qps, self._next_turn = qps, 0.0
        self._credentials_expire = time.monotonic() + _CREDENTIALS_LAST_SECONDS
        self.compress = True

    @classmethod
    @asynccontextmanager
    async def connect(cls, target: Target, *, namespace: str | None = None, qps: float = 50) -> AsyncIterator["Api"]:
        configuration = client.Configuration()
        own_namespace = await target.load(configuration)
        try:
            api = cls(target, configuration, namespace or own_namespace, qps)
        except OSError as error:
            raise BadInput(f"cannot use the certificates in {target.files}: {error}") from None
        try:
            yield api
        finally:
            await api._client.close()

    async def authorization(self, *, renew: bool = False) -> str | None:
        """The library reads a token file or an exec plugin only once, so we ask it again now and then."""
        if renew or time.monotonic() > self._credentials_expire:
            self._credentials_expire = time.monotonic() + _CREDENTIALS_LAST_SECONDS
            try:
                await self._target.load(self.configuration)
            except BadInput as error:
                raise ApiError(401, str(error)) from None
        header: str | None = await self.configuration.get_api_key_with_prefix("BearerToken")
        return header.strip() if header else None

    async def _wait_for_turn(self) -> None:
        """An even rate, after a burst of two seconds' worth."""
        now = time.monotonic()
        self._next_turn = max(self._next_turn, now - 2) + 1 / self._qps
        if self._next_turn > now:
            await asyncio.sleep(self._next_turn - now)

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
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """One try. An urgent request skips the rate limit's queue."""
        if not urgent:
            await self._wait_for_turn()
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "gzip" if self.compress else "identity",
            "Content-Type": content_type,
            "User-Agent": f"descheduler-operator/{__version__}",
        }
        if authorization := await self.authorization():
            headers["Authorization"] = authorization
        try:
            response: Any = await self._client.rest_client.request(
                method,
                f"{self.configuration.host}{path}",
                query_params=dict(query),
                headers=headers,
                body=body,
                _preload_content=False,
                _request_timeout=timeout,
            )
            async with response:
                if response.status >= 300:
                    raise await self._refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            # Some of aiohttp's errors quote the request's headers, so only a connection error's own text is used.
            cause = str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
            raise ApiError(0, f"no reply from the API server to {method} {path}: {cause}") from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> ApiError:
        if response.status == 401:
            self._credentials_expire = 0
        wait = response.headers.get("Retry-After", "")
        error = ApiError(
            response.status, f"{response.status} {response.reason}", [], min(int(wait), 60) if wait.isdigit() else None
        )
        try:
            status = msgspec.json.decode(await read_at_most(response, 2**20), type=_Status)
        except msgspec.DecodeError:
            return error
        error.message = status.message[:600] or error.message
        error.causes = [cause.get("reason", "") for cause in status.details.causes]
        return error

    async def raw(self, method: str, path: str, **options: Any) -> bytes:
        """Tries again when the server did nothing and asks us to."""
        for tries_left in reversed(range(_TRIES)):
            try:
                async with self.open(method, path, **options) as response:
                    return await read_at_most(response)
            except ApiError as error:
                if error.status not in (401, 429) or not tries_left:
                    raise
                await asyncio.sleep(error.retry_after or 0.2)
        raise AssertionError("unreachable")

    async def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        try:
            return msgspec.json.decode(await self.raw(method, path, body=body, **options))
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

    async def may(self, verb: str, group: str, resource: str) -> bool:
        review = {"spec": {"resourceAttributes": {"verb": verb, "group": group, "resource": resource}}}
        reply = await self.call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        return bool(reply["status"]["allowed"])


class _Details(msgspec.Struct):
    causes: list[dict[str, str]] = []


class _Status(msgspec.Struct):
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)
