"""What is read of a HorizontalPodAutoscaler, and the deletion cost by which we steer the scale-down that it orders."""

import re
from datetime import datetime

from msgspec import field
from msgspec.structs import replace

from descheduler_operator.cluster import names, wire


class _Target(wire.Wire):
    kind: str = ""
    name: str = ""


class _ScalerSpec(wire.Wire):
    scale_target_ref: _Target = field(default_factory=_Target)
    min_replicas: int = 1
    max_replicas: int = 0


class _ScalerStatus(wire.Wire):
    current_replicas: int = 0
    desired_replicas: int = 0
    last_scale_time: datetime | None = None


class HorizontalPodAutoscaler(wire.Object):
    spec: _ScalerSpec = field(default_factory=_ScalerSpec)
    status: _ScalerStatus = field(default_factory=_ScalerStatus)


def rank_in(annotations: dict[str, str]) -> int:
    """The deletion cost if it is ours, or else 0. We write it twice, so a value that anyone changes becomes theirs."""
    rank = annotations.get(names.RANK, "")
    return int(rank) if rank == annotations.get(names.DELETION_COST) and re.fullmatch("[1-9][0-9]{0,8}", rank) else 0


def ours_among(annotations: dict[str, str]) -> list[str]:
    if names.RANK not in annotations:
        return []
    return [names.RANK, names.DELETION_COST] if rank_in(annotations) else [names.RANK]


def unranked(pod: wire.Pod) -> wire.Pod:
    """As its team made it. So replicas still share one Template, and our cost is never taken for the team's."""
    if not (ours := ours_among(pod.metadata.annotations)):
        return pod
    theirs = {key: value for key, value in pod.metadata.annotations.items() if key not in ours}
    return replace(pod, metadata=replace(pod.metadata, annotations=theirs))
