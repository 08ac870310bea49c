"""Finds the node on which a waiting pod's place takes the fewest evictions."""

import hashlib
import heapq
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.packing.bookings import holds
from descheduler_operator.packing.clearing import Clearing, Task
from descheduler_operator.packing.fewest_pods import LowerBound, fewest
from descheduler_operator.packing.pending_pods import Need, Needs
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Obstacle

# The nodes tried in vain for pods of one size: so many until a cycle has had its share of those, and then a few.
# So the search is bounded, and yet no pod can use it up for another.
_MISSES_FOR_A_SIZE, _MISSES_IN_ALL, _MISSES_AFTER_THAT = 60, 180, 2
# Once our own moves have used up the large gaps, one more place takes nearly every small pod of a node.
_NEVER_TOO_DEAR, _DEAR_FACTOR = 5, 1.5
_FIRST_OPTIONS = 16
_TOO_LITTLE_LEFT = "the free room that is left would not hold it, even if gathered"


class _Option(NamedTuple):
    evictions: float  # at least
    shortage: float  # how much the node lacks, in shares of the waiting pod
    node: int
    only_small: bool = False  # of its pods, those that fit the room that is not booked


@dataclass
class Search:
    """For the waiting pods of one size and priority that the same nodes suit."""

    need: Need
    untried: Iterator[_Option]  # the best first
    options: list[_Option] = field(default_factory=list)  # a heap
    misses: int = 0  # nodes whose pods had no room elsewhere
    refusals: int = 0  # places in a row that the planner refused
    why: str = "no node has enough pods that may move"

    def best(self) -> _Option | None:
        """With one more of the untried for each that is taken, the heap always has the best of those."""
        if option := next(self.untried, None):
            self.offer(option)
        return heapq.heappop(self.options) if self.options else None

    def offer(self, option: _Option) -> None:
        heapq.heappush(self.options, option)


class PlaceFinder:
    def __init__(self, planner: Planner, needs: Needs, clearing: Clearing, free: Figures) -> None:
        """`free` is each node's room, less what other waiting pods are about to take."""
        view, sizing, self._needs = planner.view, needs.sizing, needs
        self._planner, self._view, self._sizing, self._clearing, self._free = planner, view, sizing, clearing, free
        self._bound = LowerBound(view, sizing)
        self.out_of_reach: dict[Pod, str] = {}  # the waiting pods without a place, and why
        self._searches: dict[Hashable, Search] = {}
        self._misses, self._movable = 0, set[Pod]()
        self.minds_what_holds_pods = True
        # Neither a pod that this step has moved already, nor one that has turned out to be held, is chosen.
        self._staying = {flight.replacement_uid for flight in planner.notebook.flights}
        since = view.now - seconds(view.safeguards.recurrence_window)
        lately = [flight for flight in planner.notebook.flights if flight.started > since]
        self._worked_on = view.nodes.named(node for flight in lately for node in (flight.source, flight.destination))
        usual = len(lately) / max(1, len({flight.source for flight in lately}))
        self._too_dear = max(_NEVER_TOO_DEAR, _DEAR_FACTOR * usual)

    def try_again_without(self, obstacle: Obstacle, waiting: Pod, node: int) -> None:
        """One of the pods that were chosen cannot go, but the node's others may do."""
        self._staying.add(obstacle.pod.uid)
        if search := self.search_for(waiting):
            search.why = f"{obstacle.pod.key} {obstacle.refusal.message}"
            search.offer(_Option(0, 0, node))

    def search_for(self, pod: Pod) -> Search | None:
        """None for a pod that can be ruled out without looking at any node's pods."""
        need = self._needs.of(pod)
        if need not in self._searches:
            suitable = self._suitable(need)
            if not suitable.any():
                self.out_of_reach[pod] = "no node would suit it even when empty"
                return None
            if (self._clearing.packing.spare < need.size).any():
                self.out_of_reach.setdefault(pod, _TOO_LITTLE_LEFT)
                return None
            # Sizes that differ only in what no node lacks share a search.
            digest = hashlib.sha256(need.lacking(self._free).tobytes() + suitable.tobytes()).digest()
            alike = digest, need.priority, need if need.has_rivals else None
            self._searches[need] = self._searches.setdefault(alike, Search(need, self._options(need, suitable)))
        return self._searches[need]

    def _options(self, need: Need, untried: Mask) -> Iterator[_Option]:
        """Ever more at a time: most searches end within a few nodes, and each waiting pod may have one of its own."""
        most = _FIRST_OPTIONS
        while options := self._best_options(need, untried, most):
            untried[[option.node for option in options]] = False
            most *= 4
            yield from options

    def _best_options(self, need: Need, among: Mask, most: int) -> list[_Option]:
        lacking = need.lacking(self._free)
        least = np.maximum(self._bound.at_least(lacking), need.least_rivals())
        shares = (lacking / np.maximum(need.size, 1)[:, None]).sum(axis=0)
        nodes = np.flatnonzero(among & (least > 0) & (least < np.inf))
        nodes = nodes[np.lexsort((shares[nodes], least[nodes]))[:most]]
        return list(map(_Option, least[nodes].tolist(), shares[nodes].tolist(), nodes.tolist()))

    def _suitable(self, need: Need) -> Mask:
        usable = self._planner.scope.nodes & self._view.destinations.receivers & ~self._view.destinations.reserved
        return holds(self._sizing.capacity, need.size) & need.suitable & usable

    def cheapest(self, waiting: Pod, search: Search, task_for: Callable[[int, list[Pod]], Task]) -> Task | None:
        """A node is looked at only when no other could take fewer evictions."""
        clearing, packing = self._clearing, self._clearing.packing
        if (packing.spare < self._sizing.item(waiting).size).any():
            search.why = _TOO_LITTLE_LEFT
            return None
        while self._may_go_on(search) and (option := search.best()):
            evictions, _, node, only_small = option
            if node in clearing.tasks or clearing.kept_clear[node] or node in clearing.changed:
                continue
            if self._worked_on[node] and evictions > self._too_dear:
                search.why = "one more place would take far more evictions than those lately made"
                continue
            room = packing.room if only_small else self._free
            pods = self._to_move(node, search, room[:, packing.is_open & (np.arange(self._view.nodes.size) != node)])
            if pods is None:
                continue
            if len(pods) > evictions:
                search.offer(option._replace(evictions=len(pods)))
            elif clearing.try_to_add(task := task_for(node, pods)):
                return task
            else:
                self._miss(search)
                if not only_small:
                    search.offer(option._replace(only_small=True))
        return None

    def _to_move(self, node: int, search: Search, gaps: Figures) -> list[Pod] | None:
        """Its rivals, and the fewest other pods that may move and that each fit one of the gaps."""
        rivals = search.need.rivals(node)
        if rivals is None or not all(self._gives_way(rival, search) for rival in rivals):
            return None
        lacking = search.need.lacking_on(node, self._free) - self._sizing.held_on(node, rivals)
        if (lacking <= 0).all():
            return list(rivals) or None
        present = [pod for pod in self._view.staying_on(node) if pod not in rivals and self._is_free_to_go(pod)]
        pods = list(filter(search.need.outranks, present))
        largest = gaps.max(axis=1, initial=0)
        small = [pod for pod in pods if (self._sizing.item(pod).size <= largest).all()]
        while chosen := fewest(small, self._sizing.held, lacking):
            if not (held := self._held_among(chosen) or set(filter(self._has_nowhere_to_go, chosen))):
                return [*rivals, *chosen]
            small = [pod for pod in small if pod not in held]
        if fewest(list(filter(self._is_free_to_go, pods)), self._sizing.held, lacking):
            self._miss(search)
        elif len(pods) < len(present) and search.why == Search.why:
            search.why += ", since pods of a higher priority than its own stay"
        return None

    def _is_free_to_go(self, pod: Pod) -> bool:
        return pod.uid not in self._staying and not self._clearing.is_to_move(pod)

    def _has_nowhere_to_go(self, pod: Pod) -> bool:
        others = self._clearing.packing.is_open & ~self._view.nodes.named([pod.node])
        return not (self._sizing.item(pod).allowed() & others).any()

    def _held_among(self, pods: list[Pod]) -> set[Pod]:
        new = [pod for pod in pods if pod not in self._movable]
        ask = self._planner.may_move if self._view.in_flux else self._planner.could_have_a_turn
        if self.minds_what_holds_pods:
            self._movable.update(self._planner.movable(new, ask))
        else:
            self._movable.update(pod for pod in new if pod.is_tenant)
        held = set(pods) - self._movable
        self._staying |= {pod.uid for pod in held}
        return held

    def _gives_way(self, rival: Pod, search: Search) -> bool:
        if not search.need.outranks(rival):
            search.why = "a pod of a higher priority keeps it out, by anti-affinity or a host port"
        elif self._is_free_to_go(rival) and not self._held_among([rival]):
            return True
        elif search.why == Search.why:
            search.why = "a pod that cannot move keeps it out, by anti-affinity or a host port"
        return False

    def _may_go_on(self, search: Search) -> bool:
        allowed = _MISSES_FOR_A_SIZE if self._misses < _MISSES_IN_ALL else _MISSES_AFTER_THAT
        return search.misses < allowed and not self.has_had_its_forecasts(search)

    def has_had_its_forecasts(self, search: Search) -> bool:
        return self._planner.is_short_of_forecasts and search.refusals >= _MISSES_AFTER_THAT

    def _miss(self, search: Search) -> None:
        search.misses, self._misses = search.misses + 1, self._misses + 1
        search.why = "the pods that would have to move have no room elsewhere"
