"""Lists in pages, and the lines of a watch. Objects stay undecoded until their reader wants them."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping

import msgspec

from descheduler_operator.cluster import nesting
from descheduler_operator.cluster.kinds import Kind
from descheduler_operator.kube.api import Api, ApiError, ListMetadata

PAGE_SIZE = 500
_PAGE_SECONDS = 65
# metrics-server ignores the page size, and its one reply for 150,000 pods takes about 90 MiB.
_MOST_PAGE_BYTES = 512 * 2**20
# Decoding this many pods takes a few milliseconds. Probes and the Lease get a turn between batches.
_BATCH = 50


class _Page(msgspec.Struct):
    metadata: ListMetadata = msgspec.field(default_factory=ListMetadata)
    items: list[msgspec.Raw] | None = None


class Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


async def path_of(api: Api, kind: Kind) -> str:
    """Where this cluster serves the kind, or a 404. A list cannot tell: RBAC refuses what is not there, too."""
    if not kind.optional:
        return kind.path
    for path in kind.paths:
        try:
            found = await api.find(path.rpartition("/")[0].partition("/namespaces/")[0])
        except ApiError as error:
            if error.status != 403:
                raise
            return path
        if found and any(resource["name"] == kind.plural for resource in found.get("resources") or ()):
            return path
    raise ApiError(404, f"the cluster has no {kind.plural}")


async def batches(
    api: Api,
    path: str,
    timeout: float = _PAGE_SECONDS,
    *,
    query: Mapping[str, str] = {},
    cached: bool = False,
    outlast_compaction: bool = False,
) -> AsyncIterator[tuple[str, list[msgspec.Raw]]]:
    """The list's version, with its objects a few at a time. The next page loads meanwhile.

    A `cached` list may be a little behind, but spares etcd. Version 0 would do that too, but ignores the page size.
    With `outlast_compaction`, a list whose version etcd has dropped goes on at a newer one, so its pages may disagree.
    """
    first: dict[str, object] = {"resourceVersion": 1, "resourceVersionMatch": "NotOlderThan"} if cached else {}

    async def fetch(token: str) -> _Page:
        paged = {"limit": PAGE_SIZE, **({"continue": token} if token else first), **query}
        try:
            body = await api.raw("GET", path, query=paged, timeout=timeout, most_bytes=_MOST_PAGE_BYTES)
            return nesting.decode(body, _Page)
        except msgspec.DecodeError as error:
            raise ApiError(0, f"the reply to GET {path} is not a list") from error
        except ApiError as error:
            if outlast_compaction and error.status == 410 and error.continue_token not in ("", token):
                return await fetch(error.continue_token)
            raise

    loading: asyncio.Task[_Page] | None = asyncio.create_task(fetch(""))
    try:
        while loading:
            page = await loading
            loading = asyncio.create_task(fetch(page.metadata.token)) if page.metadata.token else None
            items = page.items or []
            for start in range(0, max(len(items), 1), _BATCH):
                await asyncio.sleep(0)
                yield page.metadata.version, items[start : start + _BATCH]
    finally:
        if loading:
            loading.cancel()


async def events(chunks: AsyncIterable[bytes]) -> AsyncIterator[Event]:
    """A last line that was cut short is dropped. The next watch starts before it."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for number, line in enumerate(filter(bytes.strip, lines), 1):
            event = nesting.decode(line, Event)
            if event.type == "ERROR":  # a watch that fails says so inside a reply of 200
                status = msgspec.json.decode(event.object, type=dict)
                raise ApiError(status.get("code", 500), status.get("message", ""))
            yield event
            if number % _BATCH == 0:
                await asyncio.sleep(0)
