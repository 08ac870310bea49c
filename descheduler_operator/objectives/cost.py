"""The objective Cost: no node stays in use whose pods fit elsewhere, and which an autoscaler would then remove."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from propcache import cached_property

from descheduler_operator.autoscalers.low_tide import LowTide, low_tide_in
from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.goals import KeepingClear
from descheduler_operator.objectives.consolidation import Consolidation, Description
from descheduler_operator.objectives.hot_nodes import capped_by_requests, without_a_reading
from descheduler_operator.packing.bookings import holds
from descheduler_operator.packing.node_choice import Chosen, NodeChoice, once_for_replicas
from descheduler_operator.packing.sizing import Sizing, harmed_by
from descheduler_operator.planning.findings import HOT_PERCENT, Case, Kind
from descheduler_operator.planning.load import Load
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.proposal import Obstacle
from descheduler_operator.planning.reasons import Reason, Refusal

# Freeing a node of the cluster's median price is worth this many evictions, and a dearer one more.
_EVICTIONS_FOR_A_NODE = 20
_LIGHT_PERCENT = 50  # two such nodes could be one
# Nodes are looked at, the best first, until they would use the spare room this many times over, or so many are held.
_CANDIDATES_TO_ROOM, _MOST_WITHOUT_A_PLACE = 3, 200
_MOST_ASKED_IF_HELD = 200  # of the light nodes, since every recheck asks


class Cost(Consolidation):
    def cases(self) -> Iterator[tuple[Kind, Case]]:
        if not self._acts:
            return
        tenants = self._tenant_counts()
        for node in self._rest_of_the_goal().nodes or self._freeable[0].nodes:
            if tenants[node]:
                yield Kind.FREEABLE, Case.of_node(self.view.snapshot, node, count(int(tenants[node]), "pod"))

    def cure(self) -> str:
        if not autoscalers_in(self.view.snapshot).seen:
            return "No autoscaler is to be seen, so an emptied node would save nothing"
        return super().cure()

    def change(self, pod: Pod) -> Figures | None:
        """It is better to leave a light node, and worse to land on one or on an empty one. The dearer, the more so."""
        if not self._acts or not self.scope.nodes[here := self.view.node_of(pod)]:
            return None
        light, pods_before = self._light
        light = light & (self.view.requested("pods") <= pods_before)  # a node that takes a pod stays
        light |= self._low_tide.serves_a_peak | (self.view.destinations.unneeded & ~self._low_tide.stays)
        at_stake: Figures = light * self._prices.per_hour / (self._prices.per_hour.max() or 1)
        return at_stake - float(at_stake[here])

    @property
    def _acts(self) -> bool:
        return bool(autoscalers_in(self.view.snapshot).removable.any())

    @property
    def _low_tide(self) -> LowTide:
        return low_tide_in(self.view.snapshot, self.view.now)

    @cached_property
    def _least_for_an_eviction(self) -> float:
        removable = autoscalers_in(self.view.snapshot).removable
        return float(np.median(self._prices.per_hour[removable])) / _EVICTIONS_FOR_A_NODE if self._acts else 0

    @cached_property
    def _usable(self) -> Mask:
        return (
            self.scope.nodes
            & self.view.destinations.receivers
            & ~autoscalers_in(self.view.snapshot).control_plane_or_virtual
        )

    @cached_property
    def _sizing(self) -> Sizing:
        capped = capped_by_requests(self.view, without_a_reading(self.view))
        headroom = np.where(capped, 1 - HOT_PERCENT / 100, 0)
        return Sizing(self.view, partial(harmed_by, self.planner, self), headroom)

    @cached_property
    def _requested(self) -> Figures:
        """By node, in percent of the resource that has the most."""
        requested: Figures = np.maximum(Load(self.view).percent("cpu"), Load(self.view).percent("memory"))
        return requested

    def _describe(self, node: int) -> Description:
        percent = round(float(self._requested[node]), 1)
        reason = f"the pods of {self.nodes.names[node]} fit elsewhere, and its autoscaler would then remove it"
        return reason, {"requestedPercent": percent}

    def _worth_emptying(self) -> Mask:
        pays = self._prices.per_hour >= self._least_for_an_eviction * self._tenant_counts() * (1 - 1e-9)
        return pays & autoscalers_in(self.view.snapshot).removable & self.scope.nodes

    @cached_property
    def _light(self) -> tuple[Mask, Figures]:
        """The nodes that are empty or may well be emptied, and the number of pods that each had then."""
        light = self._worth_emptying() & (self._requested <= _LIGHT_PERCENT) & ~self._low_tide.stays
        # A pod that has strayed will move on, and must not draw others after it.
        light &= ~self._busy(by_strays=False) & ~self.nodes.named(self._bookkeeper.filled)
        may_move = once_for_replicas(self._may_move)
        for node in np.flatnonzero(light & self._in_use())[:_MOST_ASKED_IF_HELD].tolist():
            light[node] = all(answer or answer.only_waits for answer in map(may_move, self._tenants(node)))
        return light | self._emptying, self.view.requested("pods")

    @cached_property
    def _left_to_their_autoscaler(self) -> Mask:
        """While it drains nodes of its own choice, we would fill those and take the room that it needs."""
        view, left = self.view, self.nodes.nowhere
        lately = view.now - seconds(view.safeguards.deletion_candidate_age)
        goals = (goal for goal in view.in_flight.goals if isinstance(goal, KeepingClear))
        unmarked_by_us = (node for goal in goals for node, time in goal.marked_at.items() if time > lately)
        ours = self.nodes.named(self._goal.sources if self._goal else ())
        going = (view.destinations.unneeded | self.nodes.named(unmarked_by_us)) & (self._tenant_counts() > 0) & ~ours
        for autoscaler in autoscalers_in(view.snapshot).seen:
            if (going & autoscaler.drains).any():
                left = np.logical_or.reduce([left, *(pool.nodes for pool in autoscaler.pools)])
            elif autoscaler.stirred_at > lately:
                left = left | autoscaler.drains
        return left

    def _rest_of_the_goal(self) -> Chosen:
        """A scale-down may since have set the autoscaler to work, or emptied a node that was to take pods."""
        nodes, bookings = super()._rest_of_the_goal()
        if not nodes:
            return Chosen([], {})
        begun, prices = self.nodes.named(flight.source for flight in self.notebook.flights), self._prices.per_hour
        worth_filling = set(self.nodes.names_of(self._in_use() | (prices < prices[nodes].max())))
        return Chosen(
            [node for node in nodes if begun[node] or not self._left_to_their_autoscaler[node]],
            {uid: node for uid, node in bookings.items() if node in worth_filling},
        )

    def _begin(self) -> str:
        if self._waits_its_turn(np.flatnonzero(self._worth_emptying() & ~self._busy()).tolist()):
            return "No node is emptied while higher objectives move pods"
        freeable, choice = self._find_freeable() if self.view.moves else self._freeable
        if freeable.nodes:
            self._empty(freeable, choice.held)
        self._report_held(choice.held)
        emptied = self.nodes.names_of(self._emptying)
        if not emptied and self._left_to_their_autoscaler.any():
            return "No node is emptied while its autoscaler is at work itself"
        return f"Emptying {listing(emptied)}" if emptied else "Found no node that is worth emptying and can be emptied"

    @cached_property
    def _freeable(self) -> tuple[Chosen, NodeChoice]:
        """Before any move."""
        return self._find_freeable()

    def _find_freeable(self) -> tuple[Chosen, NodeChoice]:
        choice, tenants = self._new_choice(), self._tenant_counts()
        ours_to_empty = ~self._busy() & ~self._left_to_their_autoscaler
        worth_it = np.flatnonzero(self._worth_emptying() & (tenants > 0) & ours_to_empty)
        saved = self._prices.per_hour[worth_it] / tenants[worth_it]
        if worth_it.size:
            # A node that mostly serves a peak may go with it, and a pod that was moved there would move again.
            choice.destinations &= 2 * self._low_tide.surplus <= tenants
            self._consider_enough(choice, worth_it[np.argsort(-saved, kind="stable")].tolist())
        return self._search(choice, self._rehearse), choice

    def _consider_enough(self, choice: NodeChoice, best_first: list[int]) -> None:
        """A settled cluster has many nodes that would be worth emptying, and little room. It must cost little."""
        room = np.maximum(self._sizing.free(), 0)
        usable = self._usable & ~self.view.destinations.reserved & ~self.nodes.cordoned
        spare, used, without_a_place = room @ usable, np.zeros(len(room)), 0
        for node in best_first:
            if not self._consider(choice, node):
                continue
            pods = choice.candidates[node]
            if homeless := next((pod for pod in pods if not self._has_a_gap(pod, room, usable)), None):
                why = "none that it may move to has room, short of being hot, without harm to a higher objective"
                choice.held[node] = Obstacle(homeless, Refusal(Reason.NO_PLACE, why))
                without_a_place += 1
            else:
                used += self._sizing.held_on(node, pods) + room[:, node]
            if without_a_place >= _MOST_WITHOUT_A_PLACE or (used > _CANDIDATES_TO_ROOM * spare).any():
                break
        choice.drop_the_held()

    def _has_a_gap(self, pod: Pod, room: Figures, usable: Mask) -> bool:
        size, allowed, _ = self._sizing.item(pod)
        gaps = holds(room, size) & usable
        gaps[self.view.node_of(pod)] = False
        return bool(gaps.any() and (gaps & allowed()).any())

    def _rehearse(self, chosen: Chosen, held: dict[int, Obstacle]) -> Chosen:
        """The bookings judge each pod alone. Only a rehearsal shows what the moves do together, and where they land."""
        clearing = self._clearing(chosen)
        clearing.rehearse_all()
        held |= clearing.given_up
        return Chosen([node for node in chosen.nodes if node not in clearing.given_up], chosen.bookings)
