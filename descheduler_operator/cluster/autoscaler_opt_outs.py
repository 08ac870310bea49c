"""The annotations with which a pod asks Karpenter or Cluster Autoscaler to leave it running. We obey them too."""

import math
from typing import NamedTuple

from descheduler_operator.cluster import names, wire
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod


class OptOut(NamedTuple):
    key: str
    until: float = math.inf
    well_formed: bool = True  # we obey a garbled one, but its autoscaler does not


def autoscaler_opt_outs(pod: Pod, now: float) -> list[OptOut]:
    """Those that hold the pod now."""
    annotations = pod.template.annotations
    if not annotations:
        return []
    found = []
    if (written := annotations.get(names.DO_NOT_DISRUPT, "false")).lower() != "false":
        found.append(_do_not_disrupt(written, pod.started))
    if (written := annotations.get(names.SAFE_TO_EVICT, "")).lower() in ("false", "on-completion"):
        found.append(OptOut(names.SAFE_TO_EVICT, well_formed=written.islower()))
    return [opt_out for opt_out in found if opt_out.until > now]


def _do_not_disrupt(written: str, started: float | None) -> OptOut:
    """A duration counts from the pod's start."""
    try:
        until = seconds(written) + (math.inf if started is None else started)
    except ValueError:
        return OptOut(names.DO_NOT_DISRUPT, well_formed=written == "true")
    return OptOut(names.DO_NOT_DISRUPT, until if until < wire.LAST_MOMENT else math.inf)
