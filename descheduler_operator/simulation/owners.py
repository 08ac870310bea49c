"""The virtual owners. They make the pods that our model of owners says they would, and keep their own records."""

import copy
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Controller, Job
from descheduler_operator.cluster.records import Condition, Pod
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.cluster.templates import Template
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.cluster.workloads import controller_of


def with_condition(pod: Pod, kind: str, status: str, reason: str, now: float) -> Pod:
    others = [condition for condition in pod.conditions if condition.type != kind]
    condition = Condition(kind, status, reason, datetime.fromtimestamp(now, UTC))
    return replace(pod, packed_conditions=msgspec.msgpack.encode([*others, condition]))


def new_pod(old: Pod, template: Template, owners: tuple[OwnerReference, ...], number: int, now: float) -> Pod:
    """It keeps the name of the pod that it replaces, so that one pod can be followed through a simulation."""
    return Pod(
        uid=f"simulated-{number}-{now:.0f}",
        name=old.name,
        node="",
        template=template,
        owners=owners,
        phase="Pending",
        created=now,
    )


def spend_a_retry(stores: Stores, pod: Pod) -> None:
    job = controller_of(stores.records, pod.namespace, pod.owner) if pod.owner else None
    if isinstance(job, Job):
        spent = replace(job, status=replace(job.status, failed=job.status.failed + 1))
        stores.by_kind["Job"].put(f"{pod.namespace}/{job.metadata.name}", spent)


def mark_template(stores: Stores, namespace: str, deployment: OwnerReference, value: str | None) -> None:
    if found := copy.deepcopy(controller_of(stores.records, namespace, deployment)):
        found.spec.template.metadata.annotations = {} if value is None else {names.MOVED_AT: value}
        stores.by_kind["Deployment"].put(f"{namespace}/{deployment.name}", found)


def new_replica_set(stores: Stores, pod: Pod, number: int) -> OwnerReference | None:
    """The one that a Deployment makes when its template changes."""
    old: Controller | None = controller_of(stores.records, pod.namespace, pod.owner) if pod.owner else None
    if old is None or pod.owner is None:
        return None
    name = f"{old.metadata.name}-{number}"
    new = replace(old, metadata=replace(old.metadata, name=name, uid=name))
    stores.by_kind["ReplicaSet"].put(f"{pod.namespace}/{name}", new)
    return replace(pod.owner, name=name, uid=name)


def scale_to_zero(stores: Stores, namespace: str, replica_set: OwnerReference | None) -> None:
    if replica_set and (found := controller_of(stores.records, namespace, replica_set)):
        scaled = replace(found, spec=replace(found.spec, replicas=0))
        stores.by_kind["ReplicaSet"].put(f"{namespace}/{replica_set.name}", scaled)
