"""What `explain pod` can say with the rights of one namespace: the pod's EvictionRecords."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.names import NAMESPACE_PATTERN
from descheduler_operator.kube.api import Api, ApiError, Target
from descheduler_operator.policy import records
from descheduler_operator.reporting.explain import Section

_MOST_SHOWN = 5
_OUTCOMES = {
    "InProgress": "Its replacement is not Ready yet",
    "Moved": "Its replacement became Ready",
    "Restarted": "Its replacement became Ready",
    "Removed": "It needed no replacement",
    "Returned": "Its replacement came back to the same node",
    "Pending": "Its replacement found no node",
    "Failed": "Its replacement did not start",
}


class Past(NamedTuple):
    evictions: list[Section]  # the latest first. A StatefulSet's pod can have several
    is_gone: bool


async def past_of(target: Target, key: str) -> Past:
    namespace, _, name = key.partition("/")
    if not (re.fullmatch(NAMESPACE_PATTERN, namespace) and re.fullmatch("[a-z0-9]([-.a-z0-9]*[a-z0-9])?", name)):
        raise BadInput(f"{key[:320]!r} is not a pod's NAMESPACE/NAME")
    found, is_gone = [], False
    async with Api.connect(target) as api:
        with suppress(ApiError):  # the CRD or the right may be missing, and a live pod can be explained without
            query = {"labelSelector": f"{records.POD_LABEL}={records.label_value(name)}"}
            found = (await api.call("GET", records.path_in(namespace), query=query))["items"]
            pod = await api.find(f"/api/v1/namespaces/{namespace}/pods/{name}")
            is_gone = pod is None or "deletionTimestamp" in pod["metadata"]
    found.sort(key=lambda record: record["spec"]["time"], reverse=True)
    return Past([_section(key, record) for record in found[:_MOST_SHOWN]], is_gone)


def _section(key: str, record: dict[str, Any]) -> Section:
    spec, status = records.RecordSpec.model_validate(record["spec"]), record.get("status", {})
    verb = {"Surge": "replaced", "Migration": "migrated"}.get(spec.method, "evicted")
    outcome = status.get("outcome", "InProgress")
    ending = f"Outcome: {outcome}. {_OUTCOMES.get(outcome, '')}"
    if "to" in status:
        ending += f" on {status['to']}"
    if "message" in status:
        ending += f" ({status['message']})"
    lines = [
        f"Why: {spec.reason}.",
        f"It belonged to {spec.workload}, and ran on {spec.source or 'no node'}.",
        f"The policy {spec.policy} chose it, by {spec.strategy} (id {spec.id}).",
        f"{ending}.",
    ]
    return Section(f"Pod {key} was {verb} at {spec.time}", lines)
