"""Each objective's concerns, in the order in which they are cured."""

from collections.abc import Callable

from descheduler_operator.objectives.clean_up import FailedPods
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.objectives.cost import Cost
from descheduler_operator.objectives.drains import Drains
from descheduler_operator.objectives.giving_way import GivingWay
from descheduler_operator.objectives.hot_nodes import HotByRequests, HotByUsage
from descheduler_operator.objectives.node_affinity import PreferredNodes, RequiredNodes
from descheduler_operator.objectives.pod_affinity import RequiredDistance, RequiredPartners
from descheduler_operator.objectives.pod_preferences import PreferredDistance, PreferredPartners
from descheduler_operator.objectives.replicas import OneNode, OneZone
from descheduler_operator.objectives.room import Room
from descheduler_operator.objectives.spread import TopologySpread
from descheduler_operator.objectives.taints import Taints
from descheduler_operator.planning.planner import Planner
from descheduler_operator.policy import arguments
from descheduler_operator.policy.objectives import Objective


def _availability(planner: Planner) -> list[Concern]:
    """A move that repairs a spread, or leaves a zone, mostly cures those after it too."""
    concerns = [TopologySpread(planner, hard=False), OneZone(planner), OneNode(planner), PreferredDistance(planner)]
    return [*concerns, GivingWay(planner, concerns)]


CONCERNS: dict[Objective, Callable[[Planner], list[Concern]]] = {
    Objective.DRAINS: lambda planner: [Drains(planner)],
    Objective.RULES: lambda planner: [
        Taints(planner, arguments.RemovePodsViolatingNodeTaints()),
        RequiredNodes(planner),
        RequiredDistance(planner),
        RequiredPartners(planner),
        TopologySpread(planner, hard=True),
    ],
    Objective.AVAILABILITY: _availability,
    Objective.ROOM: lambda planner: [Room(planner, arguments.MakeRoomForPendingPods())],
    Objective.LOAD: lambda planner: [HotByUsage(planner), HotByRequests(planner)],
    Objective.PREFERENCES: lambda planner: [PreferredNodes(planner), PreferredPartners(planner)],
    Objective.COST: lambda planner: [Cost(planner)],
    Objective.CLEAN_UP: lambda planner: [FailedPods(planner, arguments.RemoveFailedPods())],
}
