"""What strategies and checks may read: the cluster as the moves booked so far will leave it."""

from collections.abc import Iterable, Sequence

from propcache import cached_property

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.nodes import Figures, Indices, Mask
from descheduler_operator.cluster.overlay import Layer
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import top_owner
from descheduler_operator.ledger.history import Account, History
from descheduler_operator.owners.model import to_be_placed
from descheduler_operator.planning.context import Options, taint_time, too_many_unhealthy
from descheduler_operator.planning.destinations import Destinations, UpstreamDestinations
from descheduler_operator.planning.draft import Draft, find
from descheduler_operator.planning.plan import Move
from descheduler_operator.policy.spec import Spec
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.forecast import Forecaster


class View:
    """Nothing here books anything. Masks are shared, so a caller must not change one."""

    def __init__(self, draft: Draft, spec: Spec, history: History, now: float, options: Options) -> None:
        self._draft, self._overlay = draft, draft.overlay
        self.snapshot, self.in_flight = draft.snapshot, draft.in_flight
        self.spec, self.history, self.now, self.options = spec, history, now, options
        self.nodes, self.safeguards = self.snapshot.nodes, spec.safeguards
        self.account = history.accounts.get(options.policy, Account())
        self.selected_nodes: Mask = self.nodes.selected(selectors.parse(spec.node_selector))
        self.cycle_nodes: Mask = self.nodes.ready & self.selected_nodes

    # Pods

    def find(self, uids: Iterable[str]) -> list[Pod]:
        return find(self.snapshot, uids)

    def node_of(self, pod: Pod) -> int:
        return self.nodes.index[pod.node]

    def owner_kinds(self, pod: Pod) -> set[str]:
        """Of its direct owners and its top-level one."""
        top = [top_owner(self.snapshot.records, pod)] if pod.owners else []
        return {owner.kind for owner in (*pod.owners, *top)}

    def is_evicted(self, pod: Pod) -> bool:
        """By this plan, or by a move that is in flight."""
        return pod.uid in self._draft.evicted

    def staying_on(self, node: int) -> list[Pod]:
        evicted = self._draft.evicted
        return [pod for pod in self.snapshot.pods.on_node(node) if pod.live and pod.uid not in evicted]

    def settled(self, slots: Indices) -> Indices:
        """The nodes on which these pods will be once every move is over."""
        return self._overlay.settled(slots)

    @cached_property
    def stranded(self) -> list[Pod]:
        """The pods of nodes that are NotReady or gone."""
        pods, nodes = self.snapshot.pods, self.nodes
        lost = [*(nodes.index[name] for name in nodes.names_of(~nodes.ready)), nodes.size]
        unreadable = {odd.name for odd in self.snapshot.unreadable if odd.kind == "Node"}  # which may be quite well
        return [pod for node in lost for pod in pods.on_node(node) if pod.node and pod.node not in unreadable]

    # Moves

    @property
    def moves(self) -> Sequence[Move]:
        return self._draft.plan.moves

    @property
    def changes(self) -> int:
        """A number that grows with every booking and every rollback, to key a cache by."""
        return len(self._overlay.touched)

    @cached_property
    def in_flux(self) -> bool:
        """Whether a replacement is still starting, or a pod that we evicted is still shutting down."""
        lately = self.now - seconds(self.safeguards.ready_timeout)  # a pod that is slower to stop holds nobody up
        evicted = self.find(flight.pod_uid for flight in self.in_flight.recent if flight.started > lately)
        return bool(self.in_flight.open) or any(pod.terminating for pod in evicted)

    # Load

    def requested(self, resource: str) -> Figures:
        return self._overlay.requested(resource, Layer.STAYING, Layer.ARRIVING)

    @cached_property
    def _terminating(self) -> list[Pod]:
        pods, nodes = self.snapshot.pods, self.nodes.index
        return [pod for pod in pods.at(pods.not_live) if not pod.finished and pod.node in nodes]

    def departing(self) -> list[Pod]:
        """The pods that others have stopped, whose measured load is about to go."""
        ours = {flight.pod_uid for flight in self.in_flight.recent}
        return [pod for pod in self._terminating if pod.uid not in ours]

    def loaded_by(self, move: Move) -> str:
        """The node on which a moved pod's measured load counts, if any."""
        return move.booked

    # The scheduler

    def moment(self, pod: Pod, *, others_held: bool = False) -> Moment:
        """For the filters: the pod is placed after its own room, and by default all leaving pods', has come free."""
        return Moment(self._overlay, pod, to_be_placed(self.snapshot, pod), others_held=others_held)

    def can_forecast(self, pod: Pod) -> bool:
        return self.spec.scoring(pod.template.scheduler_name) is not None and not pod.template.has_unknown_devices

    def packs(self, scheduler: str) -> bool:
        return self.spec.packs(scheduler, seen_to_pack=self.history.scoring.packs)

    def forecaster(self, pod: Pod, *, surge: bool = False, packing: bool | None = None) -> Forecaster:
        packing = self.packs(pod.template.scheduler_name) if packing is None else packing
        return Forecaster(self._overlay, pod, packing=packing, grace=self.spec.grace_period_seconds, surge=surge)

    @property
    def steers(self) -> bool:
        return self.spec.steering.mode == "SoftTaint" and self.options.can_steer

    @cached_property
    def steered(self) -> Mask:
        """The nodes that carry our taint for earlier work."""
        return self.nodes.named([*self.history.held_nodes(self.now), *self._steered_by_no_stored_goal])

    def steered_without(self, step: str) -> Mask:
        """Those that would still carry it, were the step to drop its goals."""
        held = self.history.held_nodes(self.now, but_for=(self.options.policy, step))
        return self.nodes.named([*held, *self._steered_by_no_stored_goal])

    @cached_property
    def _steered_by_no_stored_goal(self) -> list[str]:
        strays = (
            node.name
            for node in self.nodes.records
            if node.name not in self.history.taints and taint_time(node.steered_until or "") > self.now
        )
        return [*self.in_flight.newly_held, *strays]

    # Nodes

    @cached_property
    def destinations(self) -> Destinations:
        return Destinations(self._draft, self.now - seconds(self.safeguards.deletion_candidate_age))

    @cached_property
    def nodes_unsettled(self) -> bool:
        since = self.account.nodes_unhealthy_at
        settling = since is not None and self.now < since + seconds(self.safeguards.settle_time)
        return settling or too_many_unhealthy(self.nodes.records, self.safeguards)


class UpstreamView(View):
    """The cluster as upstream sees it: only ready nodes, no steering, and no replacement arriving anywhere."""

    @cached_property
    def stranded(self) -> list[Pod]:
        return []

    def requested(self, resource: str) -> Figures:
        """Upstream also counts the pods that were terminating already."""
        requested = self._overlay.requested(resource, Layer.STAYING)
        for pod in self._terminating:
            requested[self.node_of(pod)] += pod.template.holds.get(resource, 0)
        return requested

    def departing(self) -> list[Pod]:
        return []

    def loaded_by(self, move: Move) -> str:
        return ""

    @property
    def steers(self) -> bool:
        return False

    @cached_property
    def destinations(self) -> Destinations:
        return UpstreamDestinations(self._draft, self.now - seconds(self.safeguards.deletion_candidate_age))
