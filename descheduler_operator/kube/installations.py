"""Finds where the operator is installed. An emergency stop in another namespace would stop nothing."""

from dataclasses import dataclass

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import Api, ApiError

LEDGER = f"{names.PRODUCT}-ledger"
_OURS = {"labelSelector": f"app.kubernetes.io/name={names.PRODUCT}"}
# An operator that runs as a process has only a ledger, and one that has not started yet has none.
_SIGNS = (
    ("/api/v1", "configmaps", {"fieldSelector": f"metadata.name={LEDGER}"}),
    ("/apis/apps/v1", "deployments", _OURS),
    ("/apis/batch/v1", "cronjobs", _OURS),
)


@dataclass(frozen=True)
class Installations:
    namespaces: list[str]
    certain: bool  # false when the user may not list ConfigMaps there, so that an operator may have gone unseen


async def find(api: Api, within: str | None = None) -> Installations:
    """In one namespace, or in all."""
    scope = f"/namespaces/{within}" if within else ""
    found: set[str] = set()
    forbidden = set()
    for root, plural, selector in _SIGNS:
        try:
            listed = await api.call("GET", f"{root}{scope}/{plural}", query=selector)
        except ApiError as error:
            if error.status != 403:
                raise
            forbidden.add(plural)
        else:
            found.update(item["metadata"]["namespace"] for item in listed["items"])
    return Installations(sorted(found), certain="configmaps" not in forbidden)
