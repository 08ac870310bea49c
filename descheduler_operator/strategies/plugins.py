"""Each plugin's concerns, given its arguments."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from descheduler_operator.objectives.clean_up import FailedPods
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.objectives.load import Overload
from descheduler_operator.objectives.node_affinity import PreferredNodes, RequiredNodes
from descheduler_operator.objectives.pod_affinity import RequiredDistance, RequiredPartners
from descheduler_operator.objectives.pod_preferences import PreferredDistance, PreferredPartners
from descheduler_operator.objectives.room import Room
from descheduler_operator.objectives.spread import TopologySpread
from descheduler_operator.objectives.taints import Taints
from descheduler_operator.planning.planner import Planner
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.duplicates import RemoveDuplicates
from descheduler_operator.strategies.high_utilization import HighNodeUtilization
from descheduler_operator.strategies.lifetime import PodLifeTime
from descheduler_operator.strategies.restarts import RemovePodsHavingTooManyRestarts
from descheduler_operator.strategies.schedule import RestartOnSchedule

Plugin = Callable[[Planner, Any], Iterable[Concern]]


def only(concern: Callable[[Planner, Any], Concern]) -> Plugin:
    return lambda planner, args: [concern(planner, args)]


def node_affinity(required: type[RequiredNodes], preferred: type[PreferredNodes]) -> Plugin:
    def concerns(planner: Planner, args: arguments.RemovePodsViolatingNodeAffinity) -> Iterator[Concern]:
        is_required = [kind.startswith("required") for kind in args.node_affinity_type]
        # A nodeSelector is a hard rule, so it is repaired with the required affinity, or else first.
        if args.include_node_selector and not any(is_required):
            yield required(planner, by_affinity=False)
        for each in dict.fromkeys(is_required):
            yield required(planner, by_selector=args.include_node_selector) if each else preferred(planner)

    return concerns


def _required_and_preferred(required: type[Concern], preferred: type[Concern]) -> Plugin:
    return lambda planner, args: [required(planner), *([preferred(planner)] if args.include_preferred else [])]


def _spread(planner: Planner, args: arguments.RemovePodsViolatingTopologySpreadConstraint) -> list[Concern]:
    kinds = sorted(set(args.constraints or ["DoNotSchedule"]))
    return [TopologySpread(planner, hard=kind == "DoNotSchedule") for kind in kinds]


PLUGINS: dict[str, Plugin] = {
    "HighNodeUtilization": only(HighNodeUtilization),
    "LowNodeUtilization": only(Overload),
    "MakeRoomForPendingPods": only(Room),
    "PodLifeTime": only(PodLifeTime),
    "RemoveDuplicates": only(RemoveDuplicates),
    "RemoveFailedPods": only(FailedPods),
    "RemovePodsHavingTooManyRestarts": only(RemovePodsHavingTooManyRestarts),
    "RemovePodsViolatingInterPodAntiAffinity": _required_and_preferred(RequiredDistance, PreferredDistance),
    "RemovePodsViolatingNodeAffinity": node_affinity(RequiredNodes, PreferredNodes),
    "RemovePodsViolatingNodeTaints": only(Taints),
    "RemovePodsViolatingPodAffinity": _required_and_preferred(RequiredPartners, PreferredPartners),
    "RemovePodsViolatingTopologySpreadConstraint": _spread,
    "RestartOnSchedule": only(RestartOnSchedule),
}
