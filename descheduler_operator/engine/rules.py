"""The one choice between our rules and upstream's. No other code asks whether the safeguards are on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from descheduler_operator.checks import order
from descheduler_operator.planning.candidate import Checks
from descheduler_operator.planning.view import UpstreamView, View
from descheduler_operator.policy.spec import Spec
from descheduler_operator.strategies import (
    duplicates,
    failed_pods,
    high_utilization,
    lifetime,
    low_utilization,
    make_room,
    node_affinity,
    pod_affinity,
    pod_anti_affinity,
    restarts,
    schedule,
    taints,
    topology_spread,
)
from descheduler_operator.strategies.base import Strategy
from descheduler_operator.strategies.upstream import placement, utilization


@dataclass(frozen=True)
class Rules:
    view: type[View]  # how the cluster is seen
    checks: Checks  # what a proposal must pass
    strategies: Mapping[str, type[Strategy[Any]]]  # by plugin


def _by_name(*strategies: type[Strategy[Any]]) -> dict[str, type[Strategy[Any]]]:
    return {strategy.__name__: strategy for strategy in strategies}


_OURS = _by_name(
    duplicates.RemoveDuplicates,
    failed_pods.RemoveFailedPods,
    high_utilization.HighNodeUtilization,
    lifetime.PodLifeTime,
    low_utilization.LowNodeUtilization,
    make_room.MakeRoomForPendingPods,
    node_affinity.RemovePodsViolatingNodeAffinity,
    pod_affinity.RemovePodsViolatingPodAffinity,
    pod_anti_affinity.RemovePodsViolatingInterPodAntiAffinity,
    restarts.RemovePodsHavingTooManyRestarts,
    schedule.RestartOnSchedule,
    taints.RemovePodsViolatingNodeTaints,
    topology_spread.RemovePodsViolatingTopologySpreadConstraint,
)
_WHERE_UPSTREAM_DIFFERS = _by_name(
    placement.RemoveDuplicates,
    placement.RemovePodsViolatingNodeAffinity,
    placement.RemovePodsViolatingNodeTaints,
    placement.RemovePodsViolatingTopologySpreadConstraint,
    utilization.HighNodeUtilization,
    utilization.LowNodeUtilization,
)

SAFEGUARDED = Rules(View, order.SAFEGUARDED, _OURS)
UPSTREAM = Rules(UpstreamView, order.UPSTREAM, _OURS | _WHERE_UPSTREAM_DIFFERS)


def rules_of(spec: Spec) -> Rules:
    return SAFEGUARDED if spec.safeguards.enabled else UPSTREAM
