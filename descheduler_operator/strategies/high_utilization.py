"""HighNodeUtilization: consolidation of the nodes that are at or below the user's thresholds."""

from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures
from descheduler_operator.cluster.records import Pod
from descheduler_operator.objectives.consolidation import Consolidation, Description
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.planning.load import Load
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Decision
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import utilization


class HighNodeUtilization(Consolidation):
    def __init__(self, planner: Planner, args: utilization.HighNodeUtilization) -> None:
        super().__init__(planner)
        self.args = args

    @cached_property
    def bands(self) -> Bands:  # type: ignore[override]
        return Bands(self.planner, Load(self.view), self.args.thresholds)

    @property
    def _least_for_an_eviction(self) -> float:
        return self.args.min_savings_per_eviction

    def cure(self) -> str:
        self.bands.report_what_is_missing()
        return super().cure()

    def _begin(self) -> str:
        bands = self.bands
        if not bands.can_judge:
            return bands.why_it_cannot_judge()
        light = bands.ranked(bands.under(), bands.above(dict.fromkeys(bands.resources, 0)))
        if not light:
            return bands.why_none_is_under(bands.judged)
        found = f"{count(len(light), 'node')} underutilized"
        if len(light) <= self.args.number_of_nodes:
            return f"{found}, which is not more than numberOfNodes"
        return self._consolidate(light, found)

    def _consolidate(self, light: list[int], found: str) -> str:
        if self._waits_its_turn(light):
            return found
        choice, busy = self._new_choice(), self._busy()
        for node in light:
            if not busy[node]:
                self._consider(choice, node)
        self._search(choice, self._empty)
        self._report_held(choice.held)
        emptied = self.nodes.names_of(self._emptying)
        return f"{found}; emptying {listing(emptied)}" if emptied else f"{found}, and none in use can be emptied"

    def _describe(self, node: int) -> Description:
        resource, phrase, figures = self.bands.describe(node, self.bands.low)
        return f"{phrase}, at or below the threshold of {self.bands.low[resource]:.3g}%", figures

    def _may_move(self, pod: Pod) -> Decision:
        if pod.namespace in self.args.evictable_namespaces.exclude:
            return Decision(Refusal(Reason.NOT_SELECTED, "evictableNamespaces"))
        if self.args.eviction_modes and (pod.template.listed_requests | {"pods"}).isdisjoint(self.args.thresholds):
            return Decision(Refusal(Reason.NOT_SELECTED, "evictionModes"))
        return self.planner.may_move(pod)

    def change(self, pod: Pod) -> Figures | None:
        """It is worse on a node that is being emptied, or that would still be light enough to be."""
        if (self.bands.under() & ~self._kept)[self.view.node_of(pod)]:
            return self._emptying.astype(float)
        size = {name: self.bands.load.size_on_arrival(pod, name) for name in self.bands.resources}
        return (self._emptying | (self.bands.under(size) & ~self._kept)).astype(float)
