"""Nodes that carry too much, by what is requested or by what is used."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Figures, Mask, overlap
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.usage import Readings
from descheduler_operator.ledger.goals import Relief
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.packing.fewest_pods import fewest
from descheduler_operator.planning.load import Load, MeasuredLoad, QueriedLoad
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Decision, Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import utilization
from descheduler_operator.policy.objectives import Objective

Size = dict[str, float]
# On so many nodes, the most loaded, a plan lists every pod that is held. On the rest, those that it would have taken.
_NODES_ACCOUNTED_IN_FULL = 50


class Overload(Concern):
    """Moves pods from the nodes above one threshold to those below another."""

    objective, about = Objective.LOAD, "a node would be overloaded"

    def __init__(self, planner: Planner, args: utilization.LowNodeUtilization) -> None:
        super().__init__(planner)
        self.args = args
        # These two are the same until the next move is booked.
        self._takers = lru_cache(64)(self._nodes_that_can_take)
        self._description = lru_cache(1)(lambda _changes, node: self._describe(node))
        self._may_move = cache(lambda pod: bool(planner.movable([pod])))
        self._nodes_to_account_for = _NODES_ACCOUNTED_IN_FULL

    @cached_property
    def _load(self) -> Load:
        usage, query = self.view.snapshot.usage, self.args.query
        if query:
            return QueriedLoad(self.view, usage.prometheus.get(query.key, Readings(error="Prometheus was not read")))
        return MeasuredLoad(self.view, usage.kubernetes) if self.args.source else Load(self.view)

    @cached_property
    def bands(self) -> Bands:  # type: ignore[override]
        args = self.args
        return Bands(
            self.planner, self._load, args.thresholds, args.target_thresholds, deviation=args.use_deviation_thresholds
        )

    @cached_property
    def _open(self) -> Mask:
        return self.bands.judged & self.view.destinations.receivers & ~self.nodes.cordoned & ~self._load.lost

    def cure(self) -> str:
        bands = self.bands
        bands.report_what_is_missing()
        if not bands.can_judge:
            return bands.why_it_cannot_judge()
        over, under, resumed = bands.over(), bands.under() & self._open, self._unfinished_goal()
        sources, destinations = self._sources_and_destinations
        unfinished = self._relieve(bands.ranked(sources, -bands.above(bands.high)), destinations)
        unfinished += self.nodes.names_of(
            self.nodes.named(resumed.sources if resumed else ()) & (over | self._load.lost)
        )
        if unfinished:
            goal = Relief(sources=sorted(set(unfinished)), destinations=self.nodes.names_of(destinations))
            self.notebook.keep(goal, resumed)
        return self._finding(over, under, sources)

    @cached_property
    def _sources_and_destinations(self) -> tuple[Mask, Mask]:
        load, under, resumed = self._load, self.bands.under() & self._open, self._unfinished_goal()
        triggered = under.sum() > max(0, self.args.number_of_nodes)
        # The first moves can lift a destination out of the underutilized class. The goal still stands.
        begun = self.nodes.named(resumed.sources if resumed else ())
        destinations = (under & triggered) | (self.nodes.named(resumed.destinations if resumed else ()) & self._open)
        sources = self.bands.over() & (begun | triggered) & ~load.gained & ~self._left_to_an_autoscaler()
        return (sources, destinations) if load.sizes_pods else (sources & ~load.lost, destinations & under)

    def again(self, pod: Pod) -> bool:
        (sources, destinations), node = self._sources_and_destinations, self.nodes.index.get(pod.node)
        if node is None or not sources[node]:
            return False
        if not self._load.sizes_pods:
            free = self._without_a_move(node, destinations)
            return self._ask(self.planner.propose, pod, free, free).accepted
        relieves = any(self._size(pod)[name] for name in self.bands.excess(node))
        return relieves and self._ask(self.planner.propose, pod, self._takers_of(pod), destinations).accepted

    def _unfinished_goal(self) -> Relief | None:
        return next((goal for goal in self.notebook.goals if isinstance(goal, Relief)), None)

    def _left_to_an_autoscaler(self) -> Mask:
        return self.view.destinations.being_removed

    def _finding(self, over: Mask, under: Mask, sources: Mask) -> str:
        bands = self.bands
        worst = bands.ranked(bands.judged, -bands.above(bands.high))[0]
        if not over.any():
            resource, phrase, _ = bands.describe(worst, bands.high)
            target = f"targetThresholds.{resource} allows {bands.high[resource]:.3g}%"
            return f"No node is overutilized: at most, {phrase}, and {target}"
        found = f"{count(int(over.sum()), 'node')} overutilized ({listing(self.nodes.names_of(over), 3)})"
        if (over & ~sources & (self._load.lost | self._load.gained)).any():
            return f"{found}, waiting for a reading taken after the last move"
        if sources.any():
            return f"{found} and {under.sum()} underutilized, by what is {self._load.label}"
        if not under.any() and bands.under().any():
            why = self.view.destinations.why_closed(bands.under())
            return f"{found}, but no underutilized node is a destination: {why}"
        if not under.any():
            return bands.why_none_is_under(self._open)
        if under.sum() <= self.args.number_of_nodes:
            return f"{found}, but {under.sum()} underutilized is not more than numberOfNodes"
        return f"{found}, which an autoscaler is removing"

    def _relieve(self, sources: list[int], destinations: Mask) -> list[str]:
        """The nodes on which work was begun, or must wait."""
        relieve = self._relieve_by_size if self._load.sizes_pods else self._relieve_by_one
        return [self.nodes.names[node] for node in sources if relieve(node, destinations)]

    def _selected(self, node: int) -> list[Pod]:
        pods = self.view.staying_on(node)
        for pod in pods:
            if pod.namespace in self.args.evictable_namespaces.exclude:
                self.planner.spare(pod, Refusal(Reason.NOT_SELECTED, "evictableNamespaces"))
        return [pod for pod in pods if pod.namespace not in self.args.evictable_namespaces.exclude]

    def _candidates(self, node: int) -> list[Pod]:
        return list(filter(self._may_move, self._selected(node)))

    def _describe(self, node: int) -> tuple[str, dict[str, float]]:
        resource, phrase, figures = self.bands.describe(node, self.bands.high)
        return f"{phrase}, above the target of {self.bands.high[resource]:.3g}%", figures

    def _size(self, pod: Pod) -> Size:
        return {name: self._load.size(pod, name) or 0 for name in self.bands.resources}

    def _size_on_arrival(self, pod: Pod) -> Size:
        return {name: self._load.size_on_arrival(pod, name) for name in self.bands.resources}

    def _ask(self, ask: Callable[[Proposal], Decision], pod: Pod, gain: Mask, destinations: Mask) -> Decision:
        if not overlap(gain, destinations):
            too_large = Refusal(Reason.NO_GAIN, "it would take each destination over target")
            return self.planner.spare(pod, too_large) if self._may_move(pod) else self.planner.may_move(pod)
        reason, figures = self._description(self.view.changes, self.view.node_of(pod))
        percent, target = figures.values()
        return ask(
            Proposal(pod, reason, figures, gain=gain, must_fit=destinations, problem=(pod.node, percent - target))
        )

    def _relieve_by_size(self, node: int, destinations: Mask) -> bool:
        if self.planner.is_full:
            for pod in self.view.staying_on(node):
                self.planner.spare(pod, Refusal(Reason.NOT_EXAMINED))
            return True
        excess, begun, sounded = self.bands.excess(node), False, False
        pods = self._candidates(node) if self._nodes_to_account_for > 0 else self._selected(node)
        self._nodes_to_account_for -= 1
        sizes = {pod: self._size(pod) for pod in pods}
        while excess and (going := self._next_to_go(sizes, excess)):
            size = sizes.pop(going)
            decision = self._ask(self.planner.propose, going, self._takers_of(going), destinations)
            begun |= decision.accepted or decision.only_waits
            # A pod that only waits for our own moves will have its turn. Evicting others meanwhile is waste.
            if decision.accepted or self._will_follow(going, decision):
                excess = {name: left - size[name] for name, left in excess.items() if left > size[name]}
            elif not sounded:
                begun |= any(refused.only_waits for refused in self._drop_the_refused(sizes, destinations))
                sounded = True
        return begun

    def _drop_the_refused(self, sizes: dict[Pod, Size], destinations: Mask) -> list[Decision]:
        """Up to the first pod that could go. Where none can, that saves choosing anew after each refusal."""
        refused = []
        for pod in list(sizes):
            decision = self._ask(self.planner.sound_out, pod, self._takers_of(pod), destinations)
            if decision.accepted or self._will_follow(pod, decision):
                break
            refused.append(decision)
            del sizes[pod]
        return refused

    def _takers_of(self, pod: Pod) -> Mask:
        return self._takers(self.view.changes, *self._size_on_arrival(pod).values())

    def _nodes_that_can_take(self, _changes: int, *size: float) -> Mask:
        return self.bands.within_target(dict(zip(self.bands.resources, size, strict=True))) & self._open

    def _will_follow(self, pod: Pod, decision: Decision) -> bool:
        return decision.refused_for(
            Reason.MAX_UNAVAILABLE, Reason.DISRUPTION_BUDGET, Reason.ONE_AT_A_TIME
        ) and self.planner.is_moving(self.view.snapshot.workloads.of(pod))

    def _next_to_go(self, sizes: dict[Pod, Size], excess: Size) -> Pod | None:
        """The largest of the fewest pods that would do. Those that cannot help are taken out of `sizes`."""
        for pod in [pod for pod, size in sizes.items() if not any(size[name] for name in excess)]:
            unread = self._load.size(pod, next(iter(excess))) is None
            detail = "it has no usage reading" if unread else f"it has no {' or '.join(excess)} {self._load.label}"
            if self._may_move(pod):
                self.planner.spare(pod, Refusal(Reason.NO_RELIEF, detail))
            del sizes[pod]
        while sizes:
            pods = [pod for pod in sizes if names.PREFER_NO_EVICTION not in pod.template.annotations] or list(sizes)
            goal = np.array([min(left, sum(sizes[pod][name] for pod in pods)) for name, left in excess.items()])
            chosen = fewest(pods, lambda pod: [sizes[pod][name] for name in excess], goal * (1 - 1e-9)) or pods
            if not (held := [pod for pod in chosen if not self._may_move(pod)]):
                return chosen[0]
            for pod in held:
                del sizes[pod]
        return None

    def _relieve_by_one(self, node: int, destinations: Mask) -> bool:
        free, used = self._without_a_move(node, destinations), self.view.snapshot.usage.kubernetes.pods
        if any(move.pod.node == self.nodes.names[node] for move in self.view.moves):
            return False

        def rank(pod: Pod) -> tuple[object, ...]:
            priority, cost, *rest = eviction_order(pod)
            return priority, cost, -used.get(pod.key, pod.template.asks).get("cpu", 0), *rest

        return any(
            self._ask(self.planner.propose, pod, free, free).accepted
            for pod in sorted(self._candidates(node), key=rank)
        )

    def _without_a_move(self, source: int, destinations: Mask) -> Mask:
        """Prometheus sizes no pod, so one pod leaves a node, and one arrives on a node, until the next reading."""
        if any(move.pod.node == self.nodes.names[source] for move in self.view.moves):
            return self.nodes.nowhere
        return destinations & ~self._load.gained & ~self.nodes.named(move.booked for move in self.view.moves)

    def change(self, pod: Pod) -> Figures | None:
        return self._change_by(self.bands, pod)

    def _change_by(self, bands: Bands, pod: Pod) -> Figures | None:
        here = self.view.node_of(pod)
        if not bands.can_judge:
            return None
        size = self._size(pod)
        relieves = bool(bands.judged[here]) and any(size[name] for name in bands.excess(here))
        if not relieves and not self._would_act(here, size):
            return None
        overloaded = bands.judged & ~bands.within_target(self._size_on_arrival(pod))
        return np.where(overloaded, 1.0, -float(relieves))

    def _would_act(self, source: int, size: Size) -> bool:
        """An overload matters only if there would then be somewhere to move it."""
        relieved = self.bands.under({name: -amount for name, amount in size.items()})[source]
        return bool((self.bands.under() & self._open).sum() + relieved > max(0, self.args.number_of_nodes))
