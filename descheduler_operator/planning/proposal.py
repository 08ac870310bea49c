"""What a strategy hands to the planner, and what it gets back."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.reasons import PACING, Reason, Refusal


def is_unready(pod: Pod) -> bool:
    return not pod.ready


class Proposal(Struct, frozen=True):
    pod: Pod
    reason: str
    figures: dict[str, float] = {}
    intent: Intent = Intent.MOVE
    gain: Mask | None = None  # the nodes on which landing reduces the problem; None means any other node
    second_best: Mask | None = None  # no forecast counts on these, but a pod that lands there has not moved in vain
    must_fit: Mask | None = None  # it must fit one of these, even with safeguards off
    breaks_hard_rule: bool = False  # so it cannot come back, and no other strategy can want it back
    new_node_would_do: bool = False  # a node that an autoscaler adds would be a gain, as for any hard rule
    needs_surge: bool = False  # an eviction would not do
    hold: Mask | None = None  # nodes that the strategy's goal keeps steered
    problem: tuple[str, float] | None = None  # what it cures and how bad that is, to notice when it returns
    is_ailing: Callable[[Pod], bool] = is_unready  # for a restart: the symptom by which a faulty host is told


class Decision(Struct, frozen=True):
    """The planner's answer. It is true when the answer is yes."""

    refusal: Refusal | None = None

    @property
    def accepted(self) -> bool:
        return self.refusal is None

    def __bool__(self) -> bool:
        return self.accepted

    def refused_for(self, *reasons: Reason) -> bool:
        return self.refusal is not None and self.refusal.reason in reasons

    @property
    def only_waits(self) -> bool:
        """Whether it was refused for something that a later cycle cures."""
        return self.refused_for(*PACING)


class Obstacle(NamedTuple):
    """The pod that stops work on several, and why it stays."""

    pod: Pod
    refusal: Refusal
