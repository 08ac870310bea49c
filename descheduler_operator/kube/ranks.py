"""Gives a pod our deletion cost, or takes it back."""

from collections.abc import Mapping

import msgspec

from descheduler_operator.cluster import names, scaling, wire
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.records import Pod
from descheduler_operator.kube.api import MERGE_PATCH, Api, ApiError
from descheduler_operator.kube.listing import batches

_TRIES = 8


async def may_rank(api: Api) -> bool:
    """deploy/surge grants `patch` too, so deploy/steering marks its grant with a verb of our own."""
    return await api.may(verb="rank", resource="pods") and await api.may(verb="patch", resource="pods")


async def set_rank(api: Api, pod: Pod, rank: int) -> None:
    """A pod that has changed or gone since the cache saw it is left as it is."""
    annotations = dict.fromkeys((names.DELETION_COST, names.RANK), str(rank) if rank else None)
    await _annotate(api, _path(pod.namespace, pod.name), pod.version, annotations)


async def remove_all(api: Api) -> int:
    """Gives the number of pods that had one."""
    ranked = []
    async for _, items in batches(api, KINDS["Pod"].path):
        listed = (msgspec.json.decode(raw, type=wire.Object).metadata for raw in items)
        ranked += [(_path(m.namespace, m.name), m.resource_version, ours) for m in listed if (ours := _ours(m))]
    for path, version, ours in ranked:
        await _remove(api, path, version, ours)
    return len(ranked)


async def _remove(api: Api, path: str, version: str, ours: list[str]) -> None:
    for _ in range(_TRIES):
        if not ours or await _annotate(api, path, version, dict.fromkeys(ours)) or not (pod := await api.find(path)):
            return
        metadata = msgspec.convert(pod, wire.Object).metadata
        version, ours = metadata.resource_version, _ours(metadata)
    raise ApiError(409, f"{path} keeps changing")


def _ours(metadata: wire.Metadata) -> list[str]:
    return scaling.ours_among(metadata.annotations)


def _path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


async def _annotate(api: Api, path: str, version: str, annotations: Mapping[str, str | None]) -> bool:
    """The patch carries the version that we read, so it cannot overwrite a cost that we have not seen."""
    patch = {"metadata": {"resourceVersion": version, "annotations": annotations}}
    try:
        await api.raw("PATCH", path, body=patch, content_type=MERGE_PATCH, background=True)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return False
    return True
