"""What moving a pod would do to the policy's other concerns."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.view import View
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.policy.spec import Step

# No objective has this many concerns, so those of one rank outweigh all that are below it.
_RANK_FACTOR = 16.0


class Ranked(Protocol):
    """The part of a concern that others consult."""

    objective: Objective
    about: str

    def change(self, pod: Pod) -> Figures | None: ...


class Entry(NamedTuple):
    step: Step
    concern: Ranked
    is_listed: bool  # an objective that is not listed binds only the other objectives


class Ranking:
    def __init__(self, view: View) -> None:
        self._view = view
        self.entries: list[Entry] = []
        self._known: dict[tuple[int, Pod], Figures | None] = {}
        self._known_at = -1

    def harms(self, pod: Pod, step: Step, asker: Ranked) -> Iterator[tuple[str, Mask]]:
        """Each concern of the asker's rank or above, with the nodes on which the pod would make it worse."""
        for entry in self._known_to(step, asker):
            concern = entry.concern
            if _binds(entry, step, asker) and (change := self._change(concern, pod)) is not None:
                yield f"{entry.step.name}: {concern.about}", change > 0

    def side_effects(self, pod: Pod, step: Step, asker: Ranked) -> Figures | None:
        """By node, what the move does to all other concerns, in one figure that follows their rank. Lower is better."""
        total = None
        for _, concern, _ in self._known_to(step, asker):
            if (change := self._change(concern, pod)) is not None:
                weighted = np.clip(change, -1, 1) / _RANK_FACTOR**concern.objective.rank
                total = weighted if total is None else total + weighted
        return total

    def _known_to(self, step: Step, asker: Ranked) -> Iterator[Entry]:
        return (entry for entry in self.entries if entry.concern is not asker and (entry.is_listed or step.objective))

    def _change(self, concern: Ranked, pod: Pod) -> Figures | None:
        """A pod is asked about when it is chosen, and again when it is proposed."""
        if self._known_at != self._view.changes or len(self._known) > 1000:
            self._known, self._known_at = {}, self._view.changes
        if (key := (id(concern), pod)) not in self._known:
            self._known[key] = concern.change(pod)
        return self._known[key]


def _binds(entry: Entry, step: Step, asker: Ranked) -> bool:
    """A whenIdle profile ranks below those before it. Among objectives, only their own rank counts."""
    if entry.step.idle_order != step.idle_order and not (entry.step.objective and step.objective):
        return entry.step.idle_order < step.idle_order
    return entry.concern.objective.rank <= asker.objective.rank
