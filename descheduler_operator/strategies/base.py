"""What a strategy is."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.planning.planner import Planner
from descheduler_operator.policy.arguments import Arguments

Args = TypeVar("Args", bound=Arguments)


class Strategy(Generic[Args]):
    """One rule, for one cycle. It reads `view`, and proposes pods to `planner`. A subclass is named for its plugin."""

    bands: Bands | None = None  # how it classes nodes, if it does

    def __init__(self, planner: Planner, args: Args) -> None:
        self.planner, self.args, self.view, self.scope = planner, args, planner.view, planner.scope
        self.nodes, self.pods = planner.view.nodes, planner.view.snapshot.pods

    def run(self) -> str:
        """Propose pods to the planner, and say what was found in a sentence without its full stop."""
        raise NotImplementedError

    def wants_back(self, pod: Pod) -> Mask | None:
        """The nodes on which another strategy must not land the pod, since this one would undo the move."""
        return None

    def looks_at(self, pod: Pod) -> bool:
        return self.scope.covers(pod)

    def why_unseen(self, pod: Pod) -> str:
        """For `explain`, after the run: why it did not look at the pod. Empty when it did."""
        return "" if self.looks_at(pod) else self.scope.why_not_covered(pod)

    def is_owned_by(self, pod: Pod, kinds: list[str]) -> bool:
        """Directly, or at the top."""
        return bool(kinds) and not self.view.owner_kinds(pod).isdisjoint(kinds)

    def within_scope(self, pods: Iterable[Pod], *, finished: bool = False) -> list[Pod]:
        """Those on its nodes and in its scope that are not leaving already, in a fixed order."""
        is_evicted = self.view.is_evicted
        present = (p for p in pods if not p.terminating and (finished or not p.finished) and not is_evicted(p))
        return sorted(filter(self.looks_at, present), key=lambda pod: (pod.namespace, pod.name))
