"""HighNodeUtilization. With safeguards on, it plans whole nodes: half an emptied node saves nothing."""

import numpy as np

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.bands import Bands
from descheduler_operator.planning.history import Goal, Intent
from descheduler_operator.planning.load import Load
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import HeldNode
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.pools import Pools
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.reasons import PACING, Reason, Refusal
from descheduler_operator.policy import utilization
from descheduler_operator.scheduler.filters import fit, why_unfit
from descheduler_operator.scheduler.moment import Moment
from descheduler_operator.strategies.base import Strategy

# Bounds the fit tests of one cycle on a large cluster that is too full to consolidate.
_MOST_NODES_TRIED = 200


def _keeps_its_node(pod: Pod) -> bool:
    return not (pod.is_daemon or pod.is_static)


class HighNodeUtilization(Strategy[utilization.HighNodeUtilization]):
    bands: Bands

    def __init__(self, planner: Planner, args: utilization.HighNodeUtilization) -> None:
        super().__init__(planner, args)
        self.bands = Bands(planner, Load(self.context), args.thresholds)
        self._goal = next(iter(planner.goals), None)
        self._emptying = self.nodes.named(self._goal.sources if self._goal else ())
        self._is_keeper = np.array([_keeps_its_node(pod) for pod in self.pods.records], np.bool_)

    def run(self) -> str:
        bands = self.bands
        if obstacle := bands.obstacle():
            return obstacle
        under = bands.under()
        light = bands.ranked(under, bands.above(dict.fromkeys(bands.resources, 0)))
        if self.context.guarded and self._resume():
            return f"Emptying {listing(self.nodes.names_of(self._emptying))}"
        if not light:
            return bands.why_none_is_under(bands.judged)
        found = f"{count(len(light), 'node')} underutilized"
        if len(light) <= self.args.number_of_nodes:
            return f"{found}, which is not more than numberOfNodes"
        if not self.context.guarded:
            return self._as_upstream(light, bands.judged & ~under & ~self.nodes.cordoned) or found
        chosen = self._rehearsed(self._packable(light))
        self._empty(chosen, None)
        names = [self.nodes.names[node] for node in chosen]
        return f"{found}; emptying {listing(names)}" if chosen else f"{found}, and none in use can be emptied"

    def _as_upstream(self, light: list[int], destinations: Mask) -> str | None:
        if not destinations.any():
            return "Every schedulable node is underutilized, so none is a destination"
        pools = Pools(self.planner, self.bands, destinations)
        for node in light:
            pods = self.context.staying_on(node)
            pods = [pod for pod in pods if not ((refusal := self._objection(pod)) and self.planner.spare(pod, refusal))]
            pools.drain(pods, *self._describe(node), done=lambda: False)
        return None

    def _describe(self, node: int) -> tuple[str, dict[str, float]]:
        resource, phrase, figures = self.bands.describe(node, self.bands.low)
        return f"{phrase}, at or below the threshold of {self.bands.low[resource]:.3g}%", figures

    def _objection(self, pod: Pod) -> Refusal | None:
        if pod.namespace in self.args.evictable_namespaces.exclude:
            return Refusal(Reason.NOT_SELECTED, "evictableNamespaces")
        if self.args.eviction_modes and (pod.template.listed_requests | {"pods"}).isdisjoint(self.args.thresholds):
            return Refusal(Reason.NOT_SELECTED, "evictionModes")
        return self.planner.objection(pod)

    def _keepers(self, node: int) -> list[Pod]:
        """The pods that keep a node in use, largest first, since those are the hardest to place."""
        pods = [pod for pod in self.context.staying_on(node) if _keeps_its_node(pod)]
        return sorted(pods, key=lambda pod: ([-pod.template.asks.get(name, 0) for name in ("cpu", "memory")], pod.key))

    def _in_use(self) -> Mask:
        return np.bincount(self.context.overlay.settled(np.flatnonzero(self._is_keeper)), minlength=self.nodes.size) > 0

    def _hold(self, node: int, pod: Pod, refusal: Refusal) -> None:
        self.context.plan.held_nodes.append(HeldNode(self.nodes.names[node], pod.key, refusal))
        for other in self._keepers(node):
            own = refusal if other is pod else self._objection(other)
            self.planner.spare(other, own or Refusal(Reason.NODE_HELD, pod.key))

    def _packable(self, light: list[int]) -> list[int]:
        """The lightest nodes whose pods all fit on the rest, when the fullest nodes are filled first."""
        context, chosen = self.context, list[int]()
        staying = self.bands.judged & context.receivers & self._in_use()
        received = self.nodes.named(move.booked for move in context.plan.moves)
        moved_once = {
            a.replacement_uid
            for a in context.history.attempts
            if a.intent is Intent.MOVE and a.step == self.planner.step.key
        }
        start, held, tried = context.overlay.mark(), [], 0
        for node in light:
            pods = self._keepers(node)
            if not pods or received[node] or context.being_removed[node] or any(pod.uid in moved_once for pod in pods):
                continue
            obstacle = next(((pod, refusal) for pod in pods if (refusal := self._objection(pod))), None)
            if obstacle is None:
                if (tried := tried + 1) > _MOST_NODES_TRIED or len(chosen) == context.spec.steering.max_nodes:
                    break
                obstacle = self._pack(pods, staying & ~self.nodes.named([self.nodes.names[node]]), received)
            if obstacle:
                held.append((node, *obstacle))
            else:
                chosen.append(node)
                staying[node] = False
        context.overlay.rollback(start)
        for entry in held:
            self._hold(*entry)
        return chosen

    def _pack(self, pods: list[Pod], targets: Mask, received: Mask) -> tuple[Pod, Refusal] | None:
        overlay, booked = self.context.overlay, []
        mark, fullness = overlay.mark(), self.bands.above(dict.fromkeys(self.bands.resources, 0))
        for pod in pods:
            moment = Moment(overlay, pod, pod.template)
            feasible = fit(moment) & targets
            if not feasible.any():
                why = why_unfit(moment, targets) or "no other node stays in use"
                overlay.rollback(mark)
                return pod, Refusal(Reason.NO_PLACE, why)
            booked.append(self.nodes.size - 1 - int(np.argmax(np.where(feasible, fullness, -1)[::-1])))
            overlay.evict(pod)
            overlay.land(pod, booked[-1])
        received[booked] = True
        return None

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
            failed = []
            with self.planner.rehearsal():
                for node, proposals in self._proposals(nodes)[0].items():
                    mark = self.context.overlay.mark()
                    if failure := self.planner.first_refused(proposals):
                        self.context.overlay.rollback(mark)
                        failed.append((node, *failure))
            if not failed:
                break
            # A node that is given up becomes a destination, which may be all that the lighter ones need.
            for entry in failed[len(failed) // 2 :]:
                nodes.remove(entry[0])
                self._hold(*entry)
        return nodes

    def _resume(self) -> bool:
        """Go on with an unfinished goal, and report the nodes that earlier ones freed."""
        context, in_use = self.context, self._in_use()
        freed = self.nodes.named(context.account.freed_nodes) | self._emptying
        going = self.nodes.named(a.source for a in context.open_attempts if a.step == self.planner.step.key)
        context.plan.freed_nodes += self.nodes.names_of(freed & ~in_use & ~going & self.planner.nodes)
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
                refusal = self.planner.propose(proposal)
                # While earlier moves are under way, a forecast that fails now may well succeed later.
                if refusal and refusal.reason not in PACING and not self.context.in_flux:
                    self._emptying[node] = clear[node] = False
                    self._hold(node, proposal.pod, refusal)
                    break
        if self._emptying.any():
            goal = self.planner.new_goal(self.nodes.names_of(self._emptying), resumed)
            goal.remaining = sum(len(proposals) for node, proposals in by_node.items() if self._emptying[node])
            goal.steered = self.nodes.names_of(clear) if self.context.steers else []

    def wants_back(self, pod: Pod) -> Mask | None:
        """On a node that is being emptied, or that would still be light enough to be."""
        if self.bands.under()[self.context.node_of(pod)]:
            return self._emptying
        return self._emptying | self.bands.under(
            {name: pod.template.asks.get(name, 0) for name in self.bands.resources}
        )
