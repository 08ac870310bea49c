"""What a strategy hands to the planner."""

from dataclasses import dataclass, field

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.history import Intent


@dataclass(frozen=True, slots=True)
class Proposal:
    pod: Pod
    reason: str
    figures: dict[str, float] = field(default_factory=dict)
    intent: Intent = Intent.MOVE
    gain: Mask | None = None  # the nodes on which landing reduces the problem; None means any other node
    must_fit: Mask | None = None  # it must fit one of these, even with safeguards off
    breaks_hard_rule: bool = False  # so it cannot come back, and no other strategy can want it back
    hold: Mask | None = None  # nodes that the strategy's goal keeps steered
    problem: tuple[str, float] | None = None  # what it cures and how bad that is, to notice when it returns
