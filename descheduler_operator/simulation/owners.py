"""The virtual owners. They make the pods that our model of owners says they would, and keep their own records."""

import dataclasses
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Job
from descheduler_operator.cluster.records import Condition, Pod
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.cluster.template_hash import without_hash
from descheduler_operator.cluster.templates import Template
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.cluster.workloads import controller_of
from descheduler_operator.engine.steps import Attach, Detach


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


def detached(pod: Pod, request: Detach) -> Pod:
    labels = without_hash(pod.template.labels) | {names.DETACHED: request.template_hash}
    annotations = pod.template.annotations | {names.DETACHED_UNTIL: str(int(request.until))}
    return _patched(pod, labels, annotations, request.replica_set_uid, controller=False)


def attached(pod: Pod, request: Attach) -> Pod:
    labels = {key: value for key, value in pod.template.labels.items() if key != names.DETACHED}
    annotations = {key: value for key, value in pod.template.annotations.items() if key != names.DETACHED_UNTIL}
    labels[names.TEMPLATE_HASH] = request.template_hash
    return _patched(pod, labels, annotations, request.replica_set_uid, controller=True)


def _patched(pod: Pod, labels: dict[str, str], annotations: dict[str, str], uid: str, *, controller: bool) -> Pod:
    return replace(
        pod,
        template=dataclasses.replace(pod.template, labels=labels, annotations=annotations),
        owners=tuple(replace(each, controller=controller) if each.uid == uid else each for each in pod.owners),
    )


def surplus(stores: Stores, namespace: str, replica_set: OwnerReference) -> list[Pod]:
    """The pods that a ReplicaSet deletes: those without a node, then those that are not Ready, then the newest."""
    found = controller_of(stores.records, namespace, replica_set)
    counted = [pod for pod in stores.pods.owned_by(replica_set.uid) if pod.live and not pod.detached]
    best_first = sorted(counted, key=lambda pod: (not pod.node, not pod.ready, -pod.deletion_cost, pod.created))
    return best_first[(found.desired or 0) if found else 0 :]
