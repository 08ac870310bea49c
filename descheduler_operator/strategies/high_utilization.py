"""HighNodeUtilization. It plans whole nodes: half an emptied node saves nothing."""

import numpy as np

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Node, Pod
from descheduler_operator.planning.bands import Bands
from descheduler_operator.planning.history import Goal, Intent
from descheduler_operator.planning.load import Load
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import HeldNode
from descheduler_operator.planning.planner import Planner, Rehearsal
from descheduler_operator.planning.proposal import Decision, Obstacle, Proposal
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import utilization
from descheduler_operator.scheduler.filters import fit, why_unfit
from descheduler_operator.strategies.base import Strategy

# Bounds the fit tests of one cycle on a large cluster that is too full to consolidate.
_MOST_NODES_TRIED = 200


def _keeps_its_node(pod: Pod) -> bool:
    return not (pod.is_daemon or pod.is_static)


def _keeping_annotation(node: Node) -> str:
    """The annotation by which an autoscaler is told never to remove the node, if it has one."""
    keys = (names.DO_NOT_DISRUPT, names.SCALE_DOWN_DISABLED)
    return next((key for key in keys if node.annotations.get(key) == "true"), "")


class HighNodeUtilization(Strategy[utilization.HighNodeUtilization]):
    bands: Bands

    def __init__(self, planner: Planner, args: utilization.HighNodeUtilization) -> None:
        super().__init__(planner, args)
        self.bands = Bands(planner, Load(self.view), args.thresholds)
        self._goal = next(iter(planner.goals), None)
        self._kept = self.nodes.where(_keeping_annotation)
        self._emptying = self.nodes.named(self._goal.sources if self._goal else ()) & ~self._kept
        self._is_keeper = np.array([_keeps_its_node(pod) for pod in self.pods.records], np.bool_)

    def run(self) -> str:
        bands = self.bands
        bands.report_what_is_missing()
        if not bands.can_judge:
            return bands.why_it_cannot_judge()
        light = bands.ranked(bands.under(), bands.above(dict.fromkeys(bands.resources, 0)))
        if self._resume():
            return f"Emptying {listing(self.nodes.names_of(self._emptying))}"
        if not light:
            return bands.why_none_is_under(bands.judged)
        found = f"{count(len(light), 'node')} underutilized"
        if len(light) <= self.args.number_of_nodes:
            return f"{found}, which is not more than numberOfNodes"
        return self._consolidate(light, found)

    def _consolidate(self, light: list[int], found: str) -> str:
        chosen = self._rehearsed(self._packable(light))
        self._empty(chosen, None)
        emptied = [self.nodes.names[node] for node in chosen]
        return f"{found}; emptying {listing(emptied)}" if chosen else f"{found}, and none in use can be emptied"

    def _describe(self, node: int) -> tuple[str, dict[str, float]]:
        resource, phrase, figures = self.bands.describe(node, self.bands.low)
        return f"{phrase}, at or below the threshold of {self.bands.low[resource]:.3g}%", figures

    def _may_move(self, pod: Pod) -> Decision:
        if pod.namespace in self.args.evictable_namespaces.exclude:
            return Decision(Refusal(Reason.NOT_SELECTED, "evictableNamespaces"))
        if self.args.eviction_modes and (pod.template.listed_requests | {"pods"}).isdisjoint(self.args.thresholds):
            return Decision(Refusal(Reason.NOT_SELECTED, "evictionModes"))
        return self.planner.may_move(pod)

    def _keepers(self, node: int) -> list[Pod]:
        """The pods that keep a node in use, largest first, since those are the hardest to place."""
        pods = [pod for pod in self.view.staying_on(node) if _keeps_its_node(pod)]
        return sorted(pods, key=lambda pod: ([-pod.template.asks.get(name, 0) for name in ("cpu", "memory")], pod.key))

    def _in_use(self) -> Mask:
        """A node that its autoscaler will keep counts even when empty, since it is paid for anyway."""
        keepers = np.bincount(self.view.settled(np.flatnonzero(self._is_keeper)), minlength=self.nodes.size)
        return (keepers > 0) | self._kept

    def _hold(self, node: int, obstacle: Obstacle) -> None:
        self.planner.report(HeldNode(self.nodes.names[node], obstacle.pod.key, obstacle.refusal))
        for pod in self._keepers(node):
            own = obstacle.refusal if pod is obstacle.pod or self._kept[node] else self._may_move(pod).refusal
            self.planner.spare(pod, Refusal(Reason.NODE_HELD, obstacle.pod.key) if own is None else own)

    def _immovable(self, node: int, pods: list[Pod]) -> list[Obstacle]:
        """The first of the node's pods that is held, if any is."""
        if self._kept[node]:
            return [Obstacle(pods[0], Refusal(Reason.NODE_KEPT, _keeping_annotation(self.nodes.records[node])))]
        for pod in pods:
            if (refusal := self._may_move(pod).refusal) is not None:
                return [Obstacle(pod, refusal)]
        return []

    def _packable(self, light: list[int]) -> list[int]:
        """The lightest nodes whose pods all fit on the rest, when the fullest nodes are filled first."""
        view, chosen = self.view, list[int]()
        staying = self.bands.judged & view.receivers & self._in_use()
        received = self.nodes.named(move.booked for move in view.moves)
        moved_once = {
            flight.replacement_uid
            for flight in view.in_flight.recent
            if flight.intent is Intent.MOVE and flight.step == self.planner.step.key
        }
        held, tried = dict[int, Obstacle](), 0
        with self.planner.rehearsal() as rehearsal:
            for node in light:
                pods = self._keepers(node)
                if not pods or received[node] or view.being_removed[node] or any(p.uid in moved_once for p in pods):
                    continue
                obstacles = self._immovable(node, pods)
                if not obstacles:
                    if (tried := tried + 1) > _MOST_NODES_TRIED or len(chosen) == view.spec.steering.max_nodes:
                        break
                    targets = staying & ~self.nodes.named([self.nodes.names[node]])
                    obstacles = self._left_over(rehearsal, pods, targets, received)
                if obstacles:
                    held[node] = obstacles[0]
                else:
                    chosen.append(node)
                    staying[node] = False
        for node, obstacle in held.items():
            self._hold(node, obstacle)
        return chosen

    def _left_over(self, rehearsal: Rehearsal, pods: list[Pod], targets: Mask, received: Mask) -> list[Obstacle]:
        """Pack all of the pods onto the targets, or none. Gives the first that has no place."""
        undo, booked = rehearsal.checkpoint(), []
        fullness = self.bands.above(dict.fromkeys(self.bands.resources, 0))
        for pod in pods:
            moment = self.view.moment(pod)
            feasible = fit(moment) & targets
            if not feasible.any():
                why = why_unfit(moment, targets) or "no other node stays in use"
                undo()
                return [Obstacle(pod, Refusal(Reason.NO_PLACE, why))]
            booked.append(self.nodes.size - 1 - int(np.argmax(np.where(feasible, fullness, -1)[::-1])))
            rehearsal.place(pod, booked[-1])
        received[booked] = True
        return []

    def _proposals(self, nodes: list[int]) -> tuple[dict[int, list[Proposal]], Mask]:
        """The proposals that empty these nodes, and all the nodes that must be kept clear meanwhile."""
        clear = self.bands.judged & ~self._in_use()
        clear[nodes] = True
        gain = self.bands.judged & ~clear
        by_node = {}
        for node in nodes:
            reason, figures = self._describe(node)
            pods = self._keepers(node)
            by_node[node] = [
                Proposal(pod, reason, figures, gain=gain, hold=clear, problem=(pod.node, len(pods) - done))
                for done, pod in enumerate(pods)
            ]
        return by_node, clear

    def _rehearsed(self, nodes: list[int]) -> list[int]:
        """Those that the scheduler, steered if it may be, would really leave empty."""
        while nodes:
            with self.planner.rehearsal() as rehearsal:
                by_node = self._proposals(nodes)[0]
                failed = [(node, obstacle) for node in by_node for obstacle in rehearsal.obstacles(by_node[node])]
            if not failed:
                break
            # A node that is given up becomes a destination, which may be all that the lighter ones need.
            for node, obstacle in failed[len(failed) // 2 :]:
                nodes.remove(node)
                self._hold(node, obstacle)
        return nodes

    def _resume(self) -> bool:
        """Go on with an unfinished goal, and report the nodes that earlier ones freed."""
        view, in_use = self.view, self._in_use()
        freed = self.nodes.named(view.account.freed_nodes) | self._emptying
        going = self.nodes.named(f.source for f in view.in_flight.open if f.step == self.planner.step.key)
        self.planner.report_freed(self.nodes.names_of(freed & ~in_use & ~going & self.scope.nodes))
        if not (self._emptying & self.bands.judged & (in_use | going)).any():
            self._emptying = self.nodes.nowhere
            return False
        self._empty(np.flatnonzero(self._emptying & self.bands.judged).tolist(), self._goal)
        return True

    def _empty(self, nodes: list[int], resumed: Goal | None) -> None:
        by_node, clear = self._proposals(nodes)
        self._emptying = self.nodes.named(self.nodes.names[node] for node in nodes)
        for node, proposals in by_node.items():
            for proposal in proposals:
                decision = self.planner.propose(proposal)
                # While earlier moves are under way, a forecast that fails now may well succeed later.
                if decision.refusal is not None and not decision.only_waits and not self.view.in_flux:
                    self._emptying[node] = clear[node] = False
                    self._hold(node, Obstacle(proposal.pod, decision.refusal))
                    break
        if self._emptying.any():
            self.planner.keep_goal(
                self.nodes.names_of(self._emptying),
                resumed,
                steered=self.nodes.names_of(clear) if self.view.steers else [],
                remaining=sum(len(proposals) for node, proposals in by_node.items() if self._emptying[node]),
            )

    def wants_back(self, pod: Pod) -> Mask | None:
        """On a node that is being emptied, or that would still be light enough to be."""
        if (self.bands.under() & ~self._kept)[self.view.node_of(pod)]:
            return self._emptying
        size = {name: self.bands.load.size_on_arrival(pod, name) for name in self.bands.resources}
        return self._emptying | (self.bands.under(size) & ~self._kept)
