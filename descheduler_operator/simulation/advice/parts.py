"""The parts of a policy: each is a strategy with its arguments, and the finding that it cures."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from descheduler_operator.planning.findings import HOT_PERCENT, Case, Kind
from descheduler_operator.simulation.advice.pools import Pool

CONSOLIDATION = "consolidation"  # the profile that runs as a policy of its own
_PLACEMENT, PREFERENCES = "placement", "preferences"
_MOST_NAMESPACES = 12
_UNDONE_BY_PACKING = (Kind.SKEWED, Kind.OFF_PREFERRED, Kind.ONE_NODE)


@dataclass(frozen=True)
class Part:
    cures: Kind
    strategy: str
    purpose: str  # a sentence, for the comment above it
    args: dict[str, Any] = field(default_factory=dict)
    pool: Pool | None = None
    profile: str = _PLACEMENT  # a profile takes each strategy once
    when_idle: bool = False  # so that it takes no room from the workloads' own rules


RULES = {
    part.cures: part
    for part in (
        Part(
            Kind.WAITING_FOR_ROOM,
            "MakeRoomForPendingPods",
            "Gathers scattered room on one node, for a pod that fits nowhere.",
        ),
        Part(
            Kind.WRONG_NODE,
            "RemovePodsViolatingNodeAffinity",
            "Moves pods whose node no longer matches their nodeSelector or required affinity.",
            {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"], "includeNodeSelector": True},
            profile="required-nodes",
        ),
        Part(
            Kind.TAINTED_NODE,
            "RemovePodsViolatingNodeTaints",
            "Moves pods off nodes whose taints they do not tolerate.",
        ),
        Part(Kind.NEAR_A_RIVAL, "RemovePodsViolatingInterPodAntiAffinity", "Parts pods that must not run together."),
        Part(Kind.FAR_FROM_PARTNER, "RemovePodsViolatingPodAffinity", "Reunites pods that must run together."),
        Part(
            Kind.OFF_PREFERRED,
            "RemovePodsViolatingNodeAffinity",
            "Moves pods to the nodes that they prefer.",
            {"nodeAffinityType": ["preferredDuringSchedulingIgnoredDuringExecution"]},
        ),
        Part(
            Kind.SKEWED,
            "RemovePodsViolatingTopologySpreadConstraint",
            "Keeps workloads spread as their constraints ask.",
            {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
        ),
        Part(Kind.FAILED, "RemoveFailedPods", "Removes failed pods that are over an hour old."),
    )
}


def duplicates(cases: Iterable[Case]) -> Part:
    """It parts any two replicas on a node, far more than these cases need, so it is kept to their namespaces."""
    namespaces = sorted({namespace for case in cases for namespace in case.namespaces})
    args = {"namespaces": {"include": namespaces}} if len(namespaces) <= _MOST_NAMESPACES else {}
    purpose = "Spreads out replicas that share a node."
    return Part(Kind.ONE_NODE, "RemoveDuplicates", purpose, args, profile="replicas", when_idle=True)


def after_spread(part: Part) -> Part:
    """The scheduler follows a preference onto a busy node, but repairs a skew only while the right nodes are idler."""
    return replace(part, profile=PREFERENCES, when_idle=True) if part.cures is Kind.OFF_PREFERRED else part


def as_a_guard(part: Part, profile: str = _PLACEMENT) -> Part:
    """Beside the profile's other strategies, where it stops the moves that it would have to undo."""
    return replace(part, profile=profile, when_idle=False)


def relief(cures: Kind, pool: Pool, selector: str, under: int) -> Part:
    """Takes pods from a pool's hot nodes to those at or below `under` percent. Only a real overload is urgent."""
    measured = cures is Kind.HOT_BY_USAGE
    args: dict[str, Any] = {"nodeSelector": selector} if selector else {}
    args |= {"metricsUtilization": {"source": "KubernetesMetrics"}} if measured else {}
    args |= {"thresholds": _both(under), "targetThresholds": _both(HOT_PERCENT)}
    where = f" in pool {pool.name}" if pool.name else ""
    name = "-".join(filter(None, ("usage" if measured else "requests", pool.name)))
    return Part(cures, "LowNodeUtilization", f"Relieves hot nodes{where}.", args, pool, name, when_idle=not measured)


def consolidation(under: int, node_cost: float, beside: Iterable[Part]) -> tuple[Part, ...]:
    """Strategies heed each other only within a policy, so it takes along those whose work it could undo."""
    purpose = "Empties the light nodes that are worth their evictions, for your autoscaler to remove."
    args = {"thresholds": _both(under), "minSavingsPerEviction": round(node_cost / Kind.FREEABLE.worth, 4)}
    packing = Part(Kind.FREEABLE, "HighNodeUtilization", purpose, args, profile=CONSOLIDATION)
    return packing, *(as_a_guard(part, CONSOLIDATION) for part in beside if part.cures in _UNDONE_BY_PACKING)


def _both(percent: int) -> dict[str, int]:
    return {"cpu": percent, "memory": percent}
