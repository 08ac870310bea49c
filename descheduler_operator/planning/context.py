"""What all strategies of one cycle share: the inputs, and everything booked so far."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Node, Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning.history import Account, Attempt, History
from descheduler_operator.planning.plan import Note, Plan
from descheduler_operator.policy.base import share_of
from descheduler_operator.policy.spec import Safeguards, Spec


@dataclass(frozen=True, kw_only=True)
class Options:
    policy: str = "default"
    can_steer: bool = True  # whether the operator holds the opt-in rights
    can_surge: bool = True
    # A recheck, just before evicting, plans again with only these pods and stops at so many moves.
    among: Collection[str] | None = None
    most: int | None = None


def taint_time(value: str) -> float:
    """The Unix time in a taint's value. Anything else reads as long ago."""
    return float(value) if value.isascii() and value.isdigit() else 0


def too_many_unhealthy(nodes: Collection[Node], safeguards: Safeguards) -> bool:
    unhealthy = sum(node.cordoned or not node.ready for node in nodes)
    return unhealthy > max(1, share_of(safeguards.max_unhealthy_nodes, len(nodes)))


@dataclass
class Context:
    snapshot: Snapshot
    spec: Spec
    history: History
    now: float
    options: Options = field(default_factory=Options)
    plan: Plan = field(default_factory=Plan)

    def __post_init__(self) -> None:
        self.nodes, self.safeguards = self.snapshot.nodes, self.spec.safeguards
        self.guarded: bool = self.safeguards.enabled
        self.account = self.history.accounts.get(self.options.policy, Account())
        self.goals = [goal for goal in self.account.goals if goal.expires > self.now]
        self.cycle_nodes: Mask = self.nodes.ready & self.nodes.selected(selectors.parse(self.spec.node_selector))
        self.open_attempts = self.history.open_attempts
        self.overlay = Overlay(self.snapshot)
        self.in_background = self.snapshot.pods.having(
            lambda template: {names.REQUEST_EVICT_ONLY, names.EVICTION_IN_PROGRESS} <= template.annotations.keys()
        )
        self.evicted = {attempt.pod_uid for attempt in self.open_attempts} | {pod.uid for pod in self.in_background}
        for pod in self.find(self.evicted):
            self.overlay.evict(pod)
        for attempt in self.open_attempts:
            self._book_replacement(attempt)
        waiting = {pod.uid for pod in self.snapshot.unscheduled}
        self.reserved: Mask = self.nodes.named(
            node
            for account in self.history.accounts.values()
            for goal in account.goals
            if goal.waiting_uid in waiting and goal.expires > self.now
            for node in goal.sources
        )

    def find(self, uids: Iterable[str]) -> list[Pod]:
        pods = self.snapshot.pods
        return pods.at(pods.slot[uid] for uid in uids if uid in pods.slot)

    def _book_replacement(self, attempt: Attempt) -> None:
        if attempt.awaits_node and attempt.booked in self.nodes.index:
            for pod in self.find([attempt.replacement_uid, attempt.pod_uid])[:1]:
                if pod.uid == attempt.pod_uid or not pod.node:
                    self.overlay.land(pod, self.nodes.index[attempt.booked])

    def node_of(self, pod: Pod) -> int:
        return self.nodes.index[pod.node]

    def staying_on(self, node: int) -> list[Pod]:
        return [pod for pod in self.snapshot.pods.on_node(node) if pod.live and pod.uid not in self.evicted]

    def note(self, reason: str, message: str, *, degraded: bool = False, warning: bool = True) -> None:
        if (note := Note(reason, message, degraded, warning)) not in self.plan.notes:
            self.plan.notes.append(note)

    @property
    def steers(self) -> bool:
        return self.guarded and self.spec.steering.mode == "SoftTaint" and self.options.can_steer

    @cached_property
    def in_flux(self) -> bool:
        """Whether a replacement is still starting, or a pod that we evicted is still shutting down."""
        return bool(self.open_attempts or self.find(attempt.pod_uid for attempt in self.history.attempts))

    @cached_property
    def steered(self) -> Mask:
        """The nodes that will carry our taint whatever this plan decides."""
        strays = (
            node.name
            for node in self.nodes.records
            if node.name not in self.history.taints and taint_time(node.steered_until or "") > self.now
        )
        return self.nodes.named([*self.history.held_nodes(self.now), *strays])

    @cached_property
    def being_removed(self) -> Mask:
        removal = self.nodes.count_taints(lambda taint: taint.key in names.REMOVAL_TAINTS)
        return (removal > 0) | self.nodes.where(lambda node: node.deleting)

    @cached_property
    def receivers(self) -> Mask:
        """The nodes on which a landing can be a gain."""
        if not self.guarded:
            return self.nodes.ready
        lately = self.now - seconds(self.safeguards.deletion_candidate_age)
        candidates = self.nodes.count_taints(
            lambda taint: taint.key == names.DELETION_CANDIDATE_TAINT and taint_time(taint.value) > lately
        )
        unknown_load = self.nodes.named(pod.node for pod in self.snapshot.pods.records if pod.unreadable)
        receivers: Mask = self.nodes.ready & ~self.being_removed & (candidates == 0) & ~unknown_load
        return receivers

    def why_closed(self, closed: Mask) -> str:
        """Why the first of these nodes is no destination."""
        if not closed.any():
            return "there is no other node"
        node = self.nodes.records[int(closed.argmax())]
        marks = {taint.key: taint for taint in node.taints}
        if node.cordoned or not node.ready:
            return f"{node.name} is {'cordoned' if node.cordoned else 'NotReady'}"
        if self.being_removed[self.nodes.index[node.name]]:
            return f"{node.name} is being removed"
        if names.DELETION_CANDIDATE_TAINT in marks and not self.receivers[self.nodes.index[node.name]]:
            return (
                f"replacements avoid {node.name} for its taint {marks[names.DELETION_CANDIDATE_TAINT]}, and steering "
                "would not fix it while that is newer than safeguards.deletionCandidateAge"
            )
        return f"{node.name} is kept for a pending pod, has an unreadable pod, or awaits a reading"

    @cached_property
    def nodes_unsettled(self) -> bool:
        since = self.account.nodes_unhealthy_at
        settling = since is not None and self.now < since + seconds(self.safeguards.settle_time)
        return settling or too_many_unhealthy(self.nodes.records, self.safeguards)
