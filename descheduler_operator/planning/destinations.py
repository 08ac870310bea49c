"""Which nodes a pod may be moved to, and why not to the others."""

from propcache import cached_property

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.autoscalers.upgrades import next_in_line
from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.planning.context import taint_time
from descheduler_operator.planning.draft import Draft
from descheduler_operator.policy.objectives import Objective

_UNNEEDED = (
    f"replacements avoid {{node}} for its taint {names.DELETION_CANDIDATE_TAINT}; while that is newer than "
    "safeguards.deletionCandidateAge, it takes a pod only for a broken rule, or for availability that no other node "
    "could give even if it had room"
)


class Destinations:
    def __init__(self, draft: Draft, marked_since: float) -> None:
        """An autoscaler's mark from before `marked_since` counts for nothing."""
        self._draft, self._snapshot, self._nodes = draft, draft.snapshot, draft.snapshot.nodes
        self._marked_since = marked_since

    @property
    def reserved(self) -> Mask:
        """The nodes on which room is being made for a pending pod."""
        return self._draft.reserved

    @property
    def being_removed(self) -> Mask:
        return autoscalers_in(self._snapshot).being_removed

    @cached_property
    def unneeded(self) -> Mask:
        """The nodes that Cluster Autoscaler has marked for removal. A mark that is old shows that it did not go on."""
        marks = self._nodes.count_taints(
            lambda taint: taint.key == names.DELETION_CANDIDATE_TAINT and taint_time(taint.value) > self._marked_since
        )
        return marks > 0

    @property
    def next_in_line(self) -> Mask:
        """The nodes that an upgrade will drain next."""
        return self._snapshot.derived(next_in_line)

    @cached_property
    def _closures(self) -> dict[str, Mask]:
        """Each reason for which a node is no destination, with the nodes that it holds for."""
        unreadable = self._nodes.named(pod.node for pod in self._snapshot.unreadable_pods)
        return {
            "{node} is NotReady": ~self._nodes.ready,
            "{node} is being removed": self.being_removed,
            _UNNEEDED: self.unneeded,
            "{node} has a pod that we cannot read, so its load is unknown": unreadable,
        }

    @cached_property
    def receivers(self) -> Mask:
        """The nodes on which a landing can be a gain."""
        return self._open_despite()

    def receivers_for(self, objective: Objective) -> Mask:
        """A drain, a broken rule or availability matters more than the removal of a node that is unneeded."""
        return self._receivers_and_unneeded if objective.rank <= Objective.AVAILABILITY.rank else self.receivers

    @cached_property
    def _receivers_and_unneeded(self) -> Mask:
        return self._open_despite(_UNNEEDED)

    def _open_despite(self, *overruled: str) -> Mask:
        receivers = self._nodes.everywhere
        for why, closed in self._closures.items():
            if why not in overruled:
                receivers = receivers & ~closed
        return receivers

    def why_closed(self, closed: Mask) -> str:
        """Why the first of these nodes is no destination."""
        if not closed.any():
            return "there is no other node"
        node = int(closed.argmax())
        return self.closure(node) or f"{self._nodes.names[node]} awaits a reading"

    def closure(self, node: int) -> str:
        """Why the node is no destination. Empty when it is open."""
        reasons = {
            "{node} is cordoned": self._nodes.cordoned,
            **self._closures,
            "{node} is kept for a pending pod": self.reserved,
            "{node} is next in line in an upgrade": self.next_in_line,
        }
        return next((text.format(node=self._nodes.names[node]) for text, mask in reasons.items() if mask[node]), "")


class UpstreamDestinations(Destinations):
    @cached_property
    def _closures(self) -> dict[str, Mask]:
        return {"{node} is NotReady": ~self._nodes.ready}
