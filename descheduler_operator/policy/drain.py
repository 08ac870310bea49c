"""The policy that `drain` runs. It exists only inside that command: no file or resource can hold one."""

from collections.abc import Collection, Mapping
from typing import Self

from descheduler_operator.cluster.selectors import EVERYTHING, Selector
from descheduler_operator.policy.arguments import Arguments
from descheduler_operator.policy.evictor import EVICTOR
from descheduler_operator.policy.spec import Spec, Step

NAME = "Drain"
_UNPROTECTED = {"podProtections": {"defaultDisabled": ["SystemCriticalPods", "PodsWithLocalStorage", "FailedBarePods"]}}


class DrainSpec(Spec):
    nodes: frozenset[str]
    pod_selector: Selector
    force: bool
    deletes_local_data: bool
    allows_gaps: bool
    luck: int = 0  # for a forecast: which of the nodes that the scheduler scores alike it is taken to pick

    @classmethod
    def of(
        cls,
        nodes: Collection[str],
        *,
        pod_selector: Selector = EVERYTHING,
        force: bool = False,
        deletes_local_data: bool = False,
        allows_gaps: bool = False,
        hands_over: bool = True,
        grace_seconds: int | None = None,
        schedulers: Mapping[str, str] = {},
    ) -> Self:
        safeguards = {
            "alwaysSurge": hands_over,
            "singleReplica": "Evict" if allows_gaps else "Surge" if hands_over else "Skip",
            "maxUnhealthyNodes": "100%",  # it cordons them itself
        }
        return cls.model_validate(
            {
                "nodes": frozenset(nodes),
                "podSelector": pod_selector,
                "force": force,
                "deletesLocalData": deletes_local_data,
                "allowsGaps": allows_gaps,
                "profiles": [{"name": "drain", "pluginConfig": [{"name": EVICTOR, "args": _UNPROTECTED}]}],
                "interval": "5s",  # nothing tells it when a disruption budget allows one more
                "triggers": ["MoveFinished"],
                "safeguards": safeguards,
                "steering": {"mode": "SoftTaint"},  # only ever off the nodes that an upgrade will drain next
                "gracePeriodSeconds": grace_seconds,
                "schedulers": dict(schedulers),
            }
        )

    def steps(self) -> list[Step]:
        return [Step(self.profiles[0], NAME, Arguments(), path="", key=NAME, idle_order=0)]
