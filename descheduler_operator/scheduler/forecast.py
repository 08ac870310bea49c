"""Where a pod's replacement will land."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures, Indices, Mask
from descheduler_operator.cluster.overlay import Layer, Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import When
from descheduler_operator.owners.model import succession_in
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import AT_ANY_MOMENT, AT_EACH_MOMENT, fit
from descheduler_operator.scheduler.samples import SCAN_POSITIONS, Samples
from descheduler_operator.scheduler.scores import Scores

_CONFIDENCE, _LIKELIER_THAN_NOT = 0.95, 0.5
# With a grace period this short, the old pod may be gone before its replacement is scheduled.
_SHORT_GRACE_SECONDS = 1


@dataclass(frozen=True)
class Forecast:
    """For each possible moment, the winners as pairs of scan position and node."""

    outcomes: list[tuple[Indices, Indices]]
    samples: Sequence[Samples] = ()  # of each moment

    @cached_property
    def nodes(self) -> list[int]:
        """Likeliest first."""
        chances = [1 / np.bincount(positions)[positions] for positions, _ in self.outcomes]
        chance = np.bincount(np.concatenate([nodes for _, nodes in self.outcomes]), np.concatenate(chances))
        possible = np.flatnonzero(chance > 0)
        nodes: list[int] = possible[np.argsort(-chance[possible].round(9), kind="stable")].tolist()
        return nodes

    def lands_in(self, wanted: Mask, harmless: Mask | None = None) -> bool:
        """Ties break at random, so a scan position counts only if all of its winners are wanted.

        A sample that holds no wanted node is bad luck, which neither steering nor waiting changes. Given `harmless`,
        that is put up with where the pod then lands on one of those, so long as a gain is likelier than not.
        """
        for moment, (positions, nodes) in enumerate(self.outcomes):
            lost, of_all = ~wanted[nodes], positions[-1] + 1
            if not _are_too_many(positions[lost], of_all):
                continue
            if harmless is None or _are_too_many(positions[lost], of_all, _LIKELIER_THAN_NOT):
                return False
            unlucky = _is_bad_luck(self.samples[moment], positions, nodes, wanted, harmless)
            if _are_too_many(positions[lost & ~unlucky], of_all):
                return False
        return True


class _Contest:
    """The feasible nodes' scores, at some scan positions."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores

    def winners(self, steered: Mask) -> tuple[Indices, Indices]:
        totals = self._scores.total(steered)
        return self._scores.samples.where(totals == totals.max(axis=1, keepdims=True))

    @property
    def samples(self) -> Samples:
        return self._scores.samples

    def rivals(self, wanted: Mask, steered: Mask) -> Mask:
        """The unwanted nodes that score at least as well as the best wanted one of some sample."""
        totals, samples = self._scores.total(steered), self._scores.samples
        good = samples.rows(wanted) > 0
        best = np.where(good, totals, -1).max(axis=1, keepdims=True)
        rivals = np.zeros_like(wanted)
        rivals[samples.where(~good & (totals >= best) & (best >= 0))[1]] = True
        return rivals


class Glance(_Contest):
    """A few of one moment's scan positions. That is enough to show that a move fails, but not that it works."""

    def sure_rival(self, wanted: Mask, steered: Mask, harmless: Mask | None = None) -> int | None:
        """An unwanted winner, if such nodes already win at more positions than a whole forecast may lose."""
        positions, nodes = self.winners(steered)
        unwanted = ~wanted[nodes]
        if harmless is not None:
            unwanted &= ~_is_bad_luck(self.samples, positions, nodes, wanted, harmless)
        of_all = SCAN_POSITIONS if positions[-1] else 1
        return int(nodes[unwanted][0]) if _are_too_many(positions[unwanted], of_all) else None


def _is_bad_luck(samples: Samples, positions: Indices, winners: Indices, wanted: Mask, harmless: Mask) -> Mask:
    """For each winner, whether it is harmless and the scheduler saw no wanted node beside it."""
    saw_none: Mask = samples.rows(wanted).max(axis=1) == 0
    return saw_none[positions] & harmless[winners]


def _are_too_many(lost: Indices, positions: int, confidence: float = _CONFIDENCE) -> bool:
    return len(set(lost.tolist())) > (1 - confidence) * positions


class Placement(_Contest):
    """One moment's scheduling decision."""

    def __init__(self, moment: Moment, *, packing: bool, other: "Placement | None" = None) -> None:
        """`other` places the same pod at another moment."""
        self._suitable: Mask = other._suitable if other else fit(moment, AT_ANY_MOMENT)
        self.moment, self.feasible = moment, self._suitable & fit(moment, AT_EACH_MOMENT)
        twin = other._scores if other and np.array_equal(other.feasible, self.feasible) else None
        super().__init__(Scores(moment, self.feasible, packing=packing, twin=twin))

    def glance(self) -> Glance:
        return Glance(self._scores.at_a_few_positions())

    def scores(self, steered: Mask) -> dict[str, Figures]:
        """Each plugin's score by node, were all feasible nodes scored. NaN on the others."""
        by_node = {}
        for name, row in self._scores.weighted(Samples.whole(np.flatnonzero(self.feasible)), steered).items():
            by_node[name] = np.full(self.feasible.size, np.nan)
            by_node[name][self.feasible] = row[0]
        return by_node


class Forecaster:
    """Forecasts one pod's replacement.

    Other terminating pods may or may not be gone by then, so there can be two moments. A move must work in both.
    """

    def __init__(
        self, overlay: Overlay, pod: Pod, *, packing: bool = False, grace: int | None = None, surge: bool = False
    ) -> None:
        succession = succession_in(overlay.snapshot, pod)
        grace = pod.template.grace_seconds if grace is None else grace
        overlaps = surge or succession.when is When.BEFORE_EXIT
        may_be_held = overlaps or succession.when is When.AT_ONCE
        is_held = overlaps or (may_be_held and grace > _SHORT_GRACE_SECONDS and not succession.delay)
        others_leaving = bool(overlay.load("pods", (Layer.LEAVING,)).any())
        moments = dict.fromkeys([(may_be_held, others_leaving), (is_held, False)])
        self.placements: list[Placement] = []
        for own, others in moments:
            moment = Moment(overlay, pod, succession.template, own, others, overlaps=overlaps, detaches=surge)
            self.placements.append(Placement(moment, packing=packing, other=next(iter(self.placements), None)))
        self.feasible: Mask = self.placements[0].feasible & self.placements[-1].feasible

    def glance(self) -> Glance:
        """Far cheaper than a forecast. Only for a pod that has a feasible node."""
        return self.placements[-1].glance()

    def forecast(self, steered: Mask) -> Forecast:
        """Only for a pod that has a feasible node."""
        placements = self.placements
        return Forecast([each.winners(steered) for each in placements], [each.samples for each in placements])

    def rivals(self, wanted: Mask, steered: Mask) -> Mask:
        rivals: Mask = np.logical_or.reduce([placement.rivals(wanted, steered) for placement in self.placements])
        return rivals

    def why_preferred(self, winner: int, wanted: Mask, steered: Mask) -> str:
        """The score by which `winner` most leads the best wanted node."""
        placement = next(placement for placement in self.placements if placement.feasible[winner])
        scores = placement.scores(steered)
        totals = np.add.reduce(list(scores.values()))
        best = int(np.argmax(np.where(wanted & self.feasible, totals, -1)))
        plugin = max(scores, key=lambda name: scores[name][winner] - scores[name][best])
        lead, names = scores[plugin][winner] - scores[plugin][best], placement.moment.nodes.names
        if totals[winner] < totals[best]:
            return f"the scheduler samples nodes, and would often miss {names[best]}"
        if lead <= 0:
            return f"the scheduler scores {names[winner]} and {names[best]} alike"
        why = f"the scheduler prefers {names[winner]} to {names[best]}, by {lead:.0f} points of {plugin}"
        template, node = placement.moment.template, placement.moment.nodes.records[best]
        soft = [str(taint) for taint in node.taints if not template.tolerates(taint)]
        if plugin == "TaintToleration" and soft:
            return f"{why}: replacements avoid {node.name} for its taint {', '.join(soft)}"
        return why
