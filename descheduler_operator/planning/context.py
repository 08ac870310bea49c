"""What a driver tells the planner, and the two facts about nodes that both must read alike."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from descheduler_operator.cluster.records import Node
from descheduler_operator.planning.reasons import Refusal
from descheduler_operator.policy.base import share_of
from descheduler_operator.policy.spec import Safeguards

InVain = Mapping[tuple[str, str, str], Refusal]  # by profile, objective and the pod's UID


@dataclass(frozen=True, kw_only=True)
class Options:
    policy: str = "default"
    can_steer: bool = True  # whether the operator holds the opt-in rights
    can_surge: bool = True
    can_rank: bool = True
    forbidden: frozenset[str] = frozenset()  # the kinds that the driver may not read
    is_read: bool = True  # a plan that nobody reads has no findings, and does not list every pod that waits
    nodes_can_go: bool = True  # in a simulation no autoscaler removes a node, and that is no fault
    in_vain: InVain = field(default_factory=dict)  # an earlier plan's refusals, which are to stand
    traced: str | None = None  # the UID of a pod whose every step the plan records, for `explain`


def taint_time(value: str) -> float:
    """The Unix time in a taint's value. Anything else reads as long ago."""
    return float(value) if value.isascii() and value.isdigit() else 0


def too_many_unhealthy(nodes: Collection[Node], safeguards: Safeguards) -> bool:
    unhealthy = sum(node.cordoned or not node.ready for node in nodes)
    return unhealthy > max(1, share_of(safeguards.max_unhealthy_nodes, len(nodes)))
