"""The questions that planning, follow-up and simulation ask about owners."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from descheduler_operator.cluster.kinds import Records, Unreadable
from descheduler_operator.cluster.quotas import Quotas
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import Template
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.cluster.workloads import is_built_in
from descheduler_operator.owners.admission import under_quotas
from descheduler_operator.owners.base import Cost, Due, Harm, Outlook, Owner, Succession, When
from descheduler_operator.owners.daemon_sets import DaemonSetOwner
from descheduler_operator.owners.gangs import gang_of
from descheduler_operator.owners.jobs import JobOwner
from descheduler_operator.owners.machines import MachineOwner, UnreadMachine
from descheduler_operator.owners.replica_sets import ReplicaSetOwner
from descheduler_operator.owners.stateful_sets import StatefulSetOwner

_MODELS: dict[str, Callable[[str, Sequence[Pod], Any], Owner]] = {
    "ReplicaSet": ReplicaSetOwner,
    "ReplicationController": ReplicaSetOwner,
    "StatefulSet": StatefulSetOwner,
    "DaemonSet": DaemonSetOwner,
    "Job": JobOwner,
}


def succession(records: Records, pod: Pod, siblings: Sequence[Pod]) -> Succession:
    """What follows if the pod is evicted now. `siblings` are its owner's pods, with or without it."""
    pods = [pod, *(sibling for sibling in siblings if sibling.uid != pod.uid)]
    return _succession(records, Quotas(records), pod, _owner(records, pod.namespace, pod.owner, pods))


def succession_in(snapshot: Snapshot, pod: Pod) -> Succession:
    """The same for a pod of a snapshot, where each owner is studied only once."""
    return snapshot.derived(_Successions).of(pod)


def to_be_placed(snapshot: Snapshot, pod: Pod) -> Template:
    """What the scheduler will next see of the pod: its replacement, or the pod itself while it is unscheduled."""
    return succession_in(snapshot, pod).template if pod.node else pod.template


def outlook(records: Records, namespace: str, owner: OwnerReference | None, name: str, pods: Sequence[Pod]) -> Outlook:
    """Whether the evicted pod of this name is still to be replaced. `pods` are those that its owner has now."""
    return _owner(records, namespace, owner, pods).outlook(name)


def _owner(records: Records, namespace: str, reference: OwnerReference | None, pods: Sequence[Pod]) -> Owner:
    if reference is None:
        return Owner("", pods, Outlook(Due.NO, "it has no owner"))
    kind = reference.kind
    is_machine = kind == "VirtualMachineInstance" and reference.api_version.startswith("kubevirt.io/")
    if not is_machine and not (is_built_in(reference) and kind in _MODELS):
        return Owner(kind, pods, Outlook(Due.UNKNOWN, f"we do not model its {kind}"))
    record = records.get(kind, {}).get(f"{namespace}/{reference.name}")
    if isinstance(record, Unreadable):
        return Owner(kind, pods, Outlook(Due.HELD_UP, f"its {kind} has a field that we cannot read, so we cannot tell"))
    if kind not in records:
        return (UnreadMachine if is_machine else Owner)(kind, pods, Outlook(Due.UNKNOWN, f"we cannot read its {kind}"))
    is_another = record is not None and reference.uid and record.metadata.uid not in ("", reference.uid)
    if record is None or is_another or record.metadata.deletion_timestamp:
        return Owner(kind, pods, Outlook(Due.NO, f"its {kind} is gone, or being deleted"))
    if is_machine:
        return MachineOwner(kind, pods, record, records.get("Node", {}))
    return _MODELS[kind](kind, pods, record)


def _succession(records: Records, quotas: Quotas, pod: Pod, owner: Owner) -> Succession:
    if pod.unreadable:
        return Succession(Outlook(Due.HELD_UP, f"it has a field that we cannot read ({pod.unreadable})"), pod.template)
    if pod.finished:
        return Succession(Outlook(Due.NO, "it has finished"), pod.template, When.AFTER_EXIT)
    found = owner.succession(pod)
    found = under_quotas(found, pod, quotas.of(found.template))
    gang = None if found.when is When.BEFORE_EXIT else gang_of(records, pod)
    return replace(found, costs=(Cost(Harm.STOPS_GANG, gang), *found.costs)) if gang else found


class _Successions:
    def __init__(self, snapshot: Snapshot) -> None:
        # The snapshot's `records` leave unreadable objects out, but an owner that we cannot read is not gone.
        self._records, self._pods, self._quotas = snapshot.given, snapshot.pods, snapshot.quotas
        self._owners: dict[tuple[str, OwnerReference | None], Owner] = {}
        self._known: dict[str, Succession] = {}

    def of(self, pod: Pod) -> Succession:
        if pod.uid not in self._known:
            self._known[pod.uid] = _succession(self._records, self._quotas, pod, self._owner_of(pod))
        return self._known[pod.uid]

    def _owner_of(self, pod: Pod) -> Owner:
        key = pod.namespace, pod.owner
        if key not in self._owners:
            named = self._pods.at(self._pods.by_owner.get(pod.owner.uid, ())) if pod.owner else []
            pods = [each for each in named if (each.namespace, each.owner) == key]
            self._owners[key] = _owner(self._records, pod.namespace, pod.owner, pods)
        return self._owners[key]
