"""Puts our taint on a node, or takes it off."""

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import MERGE_PATCH, Api, ApiError

_TRIES = 8


async def set_steering(api: Api, node_name: str, expires: float | None) -> None:
    """Taints are one list, so the patch carries the version that we read: nobody else's taint can be lost."""
    path = f"/api/v1/nodes/{node_name}"
    ours = [{"key": names.STEERING_TAINT, "value": str(int(expires)), "effect": "PreferNoSchedule"}] if expires else []
    for tries_left in reversed(range(_TRIES)):
        node = await api.find(path)
        before = node["spec"].get("taints", []) if node else []
        after = [taint for taint in before if taint["key"] != names.STEERING_TAINT] + ours
        if node is None or after == before:
            return
        patch = {"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": after}}
        try:
            await api.call("PATCH", path, patch, content_type=MERGE_PATCH)
        except ApiError as error:
            if error.status not in (404, 409) or not tries_left:
                raise
        else:
            return
