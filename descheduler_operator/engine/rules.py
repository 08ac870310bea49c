"""The one choice between our rules and upstream's. No other code asks whether the safeguards are on."""

from collections.abc import Mapping
from dataclasses import dataclass

from descheduler_operator.checks import draining, order
from descheduler_operator.planning.candidate import Checks
from descheduler_operator.planning.view import UpstreamView, View
from descheduler_operator.policy import drain
from descheduler_operator.policy.spec import Spec
from descheduler_operator.strategies.drain import Drain
from descheduler_operator.strategies.plugins import PLUGINS, Plugin, node_affinity, only
from descheduler_operator.strategies.upstream import placement, utilization


@dataclass(frozen=True)
class Rules:
    view: type[View]  # how the cluster is seen
    checks: Checks  # what a proposal must pass
    strategies: Mapping[str, Plugin]


_WHERE_UPSTREAM_DIFFERS = {
    "HighNodeUtilization": only(utilization.HighNodeUtilization),
    "LowNodeUtilization": only(utilization.LowNodeUtilization),
    "RemoveDuplicates": only(placement.RemoveDuplicates),
    "RemovePodsViolatingNodeAffinity": node_affinity(placement.RequiredNodes, placement.PreferredNodes),
    "RemovePodsViolatingNodeTaints": only(placement.Taints),
    "RemovePodsViolatingTopologySpreadConstraint": only(placement.TopologySpread),
}
SAFEGUARDED = Rules(View, order.SAFEGUARDED, PLUGINS)
UPSTREAM = Rules(UpstreamView, order.UPSTREAM, PLUGINS | _WHERE_UPSTREAM_DIFFERS)
DRAINING = Rules(View, draining.CHECKS, {drain.NAME: lambda planner, _: [Drain(planner)]})


def rules_of(spec: Spec) -> Rules:
    if isinstance(spec, drain.DrainSpec):
        return DRAINING
    return SAFEGUARDED if spec.safeguards.enabled else UPSTREAM
