"""Who else wants the quota that a replacement counts on. Whether it is enough at all is the model of owners' to say."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from descheduler_operator.cluster import quotas
from descheduler_operator.cluster.objects import Quota
from descheduler_operator.cluster.requests import Amounts
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import Template
from descheduler_operator.owners.base import Due, When
from descheduler_operator.planning.candidate import Candidate, Charge
from descheduler_operator.planning.reasons import Reason, Refusal

_COUNTING_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")


def taken_by_another(candidate: Candidate) -> Iterator[Refusal]:
    """A full quota's next free share goes to whoever asks first, which need not be the evicted pod's owner."""
    pod, snapshot = candidate.pod, candidate.view.snapshot
    for quota in _covering(candidate):
        if quotas.room_for(quota, quotas.usage(candidate.succession.template)):
            continue
        for uid, name, template in snapshot.derived(_short_of_pods).get(pod.namespace, ()):
            is_another = pod.owner is None or pod.owner.uid != uid
            if is_another and (template is None or _would_get_in(quota, template, pod.template)):
                yield Refusal(Reason.NO_REPLACEMENT, f"{name} is waiting for ResourceQuota {quota.metadata.name} too")


def shares(candidate: Candidate) -> Iterator[Refusal | Charge]:
    """A replacement that starts beside the old pod, or is larger, draws on what the quota has to spare."""
    succession = candidate.succession
    for quota in _covering(candidate):
        new, old = quotas.usage(succession.template), quotas.usage(candidate.pod.template)
        if candidate.surge and (why := next(quotas.objections(quota, succession.template, None), None)):
            yield Refusal(Reason.SURGE_UNSAFE, why)
        if any(taken > old.get(name, 0) and name in quota.status.hard for name, taken in new.items()):
            at_once = 1.0
        elif succession.when is When.AFTER_EXIT:
            continue
        else:  # a charge is one unit, so each move counts as the largest that there could be
            at_once = quotas.room_for(quota, candidate.view.snapshot.derived(_Largest).in_(quota.metadata.namespace))
        if at_once != math.inf:
            refusal = Refusal(Reason.ONE_AT_A_TIME, f"other moves take the room in ResourceQuota {quota.metadata.name}")
            yield Charge(("quota", f"{quota.metadata.namespace}/{quota.metadata.name}"), max(1, int(at_once)), refusal)


def _covering(candidate: Candidate) -> list[Quota]:
    succession = candidate.succession
    return [] if succession.due is Due.NO else candidate.view.snapshot.quotas.of(succession.template)


def _would_get_in(quota: Quota, rival: Template, leaving: Template) -> bool:
    return quotas.covers(quota, rival) and not any(quotas.objections(quota, rival, leaving))


def _short_of_pods(snapshot: Snapshot) -> dict[str, list[tuple[str, str, Template | None]]]:
    """By namespace, each owner that has made fewer pods than it wants: its UID, its name, and what they are like."""
    short, pods = defaultdict(list), snapshot.pods
    for kind in _COUNTING_KINDS:
        for controller in snapshot.of_kind(kind).values():
            metadata = controller.metadata
            made = [pod for pod in pods.at(pods.by_owner.get(metadata.uid, ())) if not pod.finished]
            if metadata.uid and len(made) < (controller.desired or 0) and not metadata.deletion_timestamp:
                template = made[0].template if made else None
                short[metadata.namespace].append((metadata.uid, f"{kind} {metadata.name}", template))
    return short


class _Largest:
    def __init__(self, snapshot: Snapshot) -> None:
        self._pods = snapshot.pods
        self.in_ = cache(self._in)

    def _in(self, namespace: str) -> Amounts:
        """The most of each thing that any one pod there takes."""
        most: Amounts = {}
        for template in self._pods.by_namespace.get(namespace, ()):
            most |= {name: max(taken, most.get(name, 0)) for name, taken in quotas.usage(template).items()}
        return most
