"""Detaches a pod from its ReplicaSet, and attaches it again.

Owner references are one list, so each patch carries the version that we read: nobody else's change can be lost, and
no patch can reach a later pod of the same name.
"""

from collections.abc import Callable
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.engine.steps import Attach, Detach
from descheduler_operator.kube.api import MERGE_PATCH, Api, ApiError

_TRIES = 8
Metadata = dict[str, Any]


async def detach(api: Api, request: Detach) -> None:
    """Raises a 409 for a pod that is no longer its ReplicaSet's, such as one that someone else has detached."""

    def changes(metadata: Metadata) -> Metadata:
        owners, labels = metadata.get("ownerReferences", []), metadata.get("labels", {})
        is_controlled = any(owner["uid"] == request.replica_set_uid and owner.get("controller") for owner in owners)
        is_counted = labels.get(names.TEMPLATE_HASH) == request.template_hash and "deletionTimestamp" not in metadata
        if not (is_controlled and is_counted):
            raise ApiError(409, "its ReplicaSet no longer counts it")
        return {
            "labels": {names.TEMPLATE_HASH: None, names.DETACHED: request.template_hash},
            "annotations": {names.DETACHED_UNTIL: str(int(request.until))},
            "ownerReferences": _with_controller(owners, request.replica_set_uid, controller=False),
        }

    await _patch(api, request, changes)


async def attach(api: Api, request: Attach) -> None:
    """Changes nothing on a pod that is attached."""

    def changes(metadata: Metadata) -> Metadata:
        owners, labels = metadata.get("ownerReferences", []), metadata.get("labels", {})
        if names.DETACHED not in labels:
            return {}
        template_hash = labels.get(names.TEMPLATE_HASH, labels[names.DETACHED])
        back: Metadata = {
            "labels": {names.TEMPLATE_HASH: template_hash, names.DETACHED: None},
            "annotations": {names.DETACHED_UNTIL: None},
        }
        if owners and not any(owner.get("controller") for owner in owners):  # a pod can have only one
            back["ownerReferences"] = _with_controller(owners, request.replica_set_uid, controller=True)
        return back

    await _patch(api, request, changes)


def _with_controller(owners: list[dict[str, Any]], uid: str, *, controller: bool) -> list[dict[str, Any]]:
    return [owner | {"controller": controller} if owner["uid"] == uid else owner for owner in owners]


async def _patch(api: Api, pod: Detach | Attach, changes: Callable[[Metadata], Metadata]) -> None:
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"
    for _ in range(_TRIES):
        metadata = (await api.call("GET", path))["metadata"]
        if metadata["uid"] != pod.uid:
            raise ApiError(404, "another pod has taken its name")
        if not (patch := changes(metadata)):
            return
        patch["resourceVersion"] = metadata["resourceVersion"]
        try:
            await api.raw("PATCH", path, body={"metadata": patch}, content_type=MERGE_PATCH)
        except ApiError as error:
            if error.status != 409:
                raise
        else:
            return
    raise ApiError(429, "the pod keeps changing")  # which is worth another try, unlike a pod that is gone
