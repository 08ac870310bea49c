"""What we may do. Upstream's RBAC and that of our earlier releases grant less than ours, and each gap has its price."""

import asyncio
import logging
from collections.abc import Collection, Iterator
from typing import NamedTuple

from descheduler_operator.cluster.errors import Failure
from descheduler_operator.cluster.kinds import KINDS, NATIVE_POD_GROUP
from descheduler_operator.kube import pause
from descheduler_operator.kube.api import Api
from descheduler_operator.kube.installations import LEDGER
from descheduler_operator.planning.phrases import listing
from descheduler_operator.planning.plan import Note

log = logging.getLogger(__name__)

_ESSENTIAL_KINDS = ("Node", "Pod", "Namespace")
DISPENSABLE_KINDS = tuple(kind for kind in KINDS if kind not in _ESSENTIAL_KINDS)
_COSTS = {
    ("Deployment", "ReplicaSet", "ReplicationController"): (
        "their pods are judged by their siblings, and annotations on these owners protect nothing"
    ),
    ("StatefulSet", "Job"): "their running pods are left alone",
    ("DaemonSet",): "annotations on these owners protect nothing",
    ("PersistentVolumeClaim", "PersistentVolume", "StorageClass"): "running pods with claims are left alone",
    ("CSIStorageCapacity", "CSIDriver", "CSINode", "VolumeAttachment"): "forecasts miss limits on volumes",
    ("Service",): "forecasts miss how the scheduler spreads a Service's pods",
    ("PodDisruptionBudget",): "plans miss them, though the API server still enforces them",
    ("PriorityClass",): "priorityThreshold.name cannot be used",
    ("ResourceQuota",): "a quota may refuse a replacement",
    ("DeviceClass", "ResourceClaim", "ResourceSlice"): "pods with devices are not moved",
    ("NetworkPolicy",): "no pod is surged",
    ("HorizontalPodAutoscaler",): "no workload is known to scale",
    ("CronJob",): "their own annotations protect nothing",
    ("PodGroup", NATIVE_POD_GROUP): "every pod of a group is taken for a gang's",
    ("VirtualMachineInstance",): "virtual machines are left alone",
    ("NodePool", "NodeClaim", "ConfigMap"): "autoscalers are judged by node labels",
}


class Right(NamedTuple):
    verb: str
    resource: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    group: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {'/'.join(filter(None, (self.resource, self.subresource, self.name)))}"


async def _missing(api: Api, *rights: Right) -> str:
    """Those that we lack, for a message."""
    allowed = await asyncio.gather(*(api.may(**right._asdict()) for right in rights))
    return ", ".join(str(right) for right, has_it in zip(rights, allowed, strict=True) if not has_it)


async def require_the_essentials(api: Api) -> None:
    """Evictions may be granted one namespace at a time, so their refusals are reported as they come."""
    rights = (Right(verb, KINDS[kind].plural) for kind in _ESSENTIAL_KINDS for verb in ("list", "watch"))
    if missing := await _missing(api, *rights):
        raise Failure(f"nothing can be planned without the right to {missing}")


async def missing_for_the_config_map(api: Api) -> str:
    anywhere = Right("create", "configmaps", namespace=api.namespace)
    named = (anywhere._replace(verb=verb, name=LEDGER) for verb in ("get", "update"))
    return await _missing(api, anywhere, *named)


async def missing_for_the_lease(api: Api, namespace: str, name: str) -> str:
    anywhere = Right("create", "leases", namespace=namespace, group="coordination.k8s.io")
    named = (anywhere._replace(verb=verb, name=name) for verb in ("get", "patch"))
    return await _missing(api, anywhere, *named)


async def may_read_the_pause(api: Api) -> bool:
    if missing := await _missing(api, Right("get", "configmaps", namespace=api.namespace, name=pause.NAME)):
        warn(f"{missing} in {api.namespace}", "`kubectl deschedule pause` does not stop this process")
    return not missing


async def require_for_a_drain(api: Api, namespaces: Collection[str]) -> None:
    """Asked before the cordon, so that no drain stops half way for want of a right."""
    await require_the_essentials(api)
    if await _missing(api, Right("patch", "nodes")):
        raise Failure("you may not patch nodes, which a cordon takes")
    lacks = await asyncio.gather(*(_missing(api, Right("create", "pods", "eviction", each)) for each in namespaces))
    if closed := sorted(namespace for namespace, missing in zip(namespaces, lacks, strict=True) if missing):
        raise Failure(f"you may not create pods/eviction in {listing(closed)}")


async def may_hand_over(api: Api) -> bool:
    return not await _missing(api, Right("get", "pods"), Right("patch", "pods"))


def _gaps(forbidden: Collection[str]) -> Iterator[tuple[str, str]]:
    """What cannot be read, and the cost of that."""
    for group, cost in _COSTS.items():
        kinds = (KINDS[name] for name in group if name in forbidden)
        if unseen := dict.fromkeys(f"{kind.plural}/{kind.only[1]}" if kind.only else kind.plural for kind in kinds):
            yield ", ".join(unseen), cost


def warn_of_forbidden(kinds: Collection[str]) -> None:
    for unseen, cost in _gaps(kinds):
        warn(f"list and watch {unseen}", cost)


def notes_on_forbidden(kinds: Collection[str]) -> list[Note]:
    gaps = "; ".join(f"{unseen} ({cost})" for unseen, cost in _gaps(kinds))
    message = f"Apply this release's manifests. Until then the operator may not read {gaps}."
    return [Note("CannotSee", message)] if gaps else []


def warn(rights: str, cost: str) -> None:
    log.warning("Rights are missing", extra={"rights": rights, "cost": cost})
