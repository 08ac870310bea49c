"""The objective Load: no node is hot. It has one threshold, and any node that stays below it may take a pod."""

from collections.abc import Iterator

from propcache import cached_property

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.objectives.load import Overload, Size
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.planning.findings import HOT_PERCENT, Case, Kind
from descheduler_operator.planning.load import Load, MeasuredLoad
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.view import View
from descheduler_operator.policy.utilization import LowNodeUtilization

_HOT = dict.fromkeys(("cpu", "memory"), float(HOT_PERCENT))
_ARGUMENTS = LowNodeUtilization.model_validate({"thresholds": dict.fromkeys(_HOT, 0), "targetThresholds": _HOT})


def capped_by_requests(view: View, unmeasured: Mask) -> Mask:
    """Without a reading only requests can show that a node is hot. In an autoscaler's stead, we pack as it would."""
    return unmeasured & ~autoscalers_in(view.snapshot).left_to_us


def without_a_reading(view: View) -> Mask:
    return ~MeasuredLoad(view, view.snapshot.usage.kubernetes).known


class HotByUsage(Overload):
    kind, about = Kind.HOT_BY_USAGE, "a node would be hot"

    def __init__(self, planner: Planner) -> None:
        super().__init__(planner, _ARGUMENTS)

    @cached_property
    def _load(self) -> Load:
        return MeasuredLoad(self.view, self.view.snapshot.usage.kubernetes)

    @cached_property
    def bands(self) -> Bands:  # type: ignore[override]
        bands = Bands(self.planner, self._load, _ARGUMENTS.thresholds, _HOT)
        bands.scope = bands.judged  # a node without a reading is the other concern's, and no fault
        return bands

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        for node in self._hottest_first(self.bands.over()):
            resource, _, figures = self.bands.describe(node, _HOT)
            yield self.kind, Case.of_node(self.view.snapshot, node, f"{figures[f'{resource}Percent']:.0f}% {resource}")

    def cure(self) -> str:
        hot, (sources, destinations) = self.bands.over() & self.scope.nodes, self._sources_and_destinations
        self._relieve(self._hottest_first(sources), destinations)
        found = f"Found {count(int(hot.sum()), 'node')} over {HOT_PERCENT}% {self._load.label}"
        if (hot & self._load.gained).any():
            return f"{found}, waiting for a reading taken after the last move"
        return f"{found} ({listing(self.nodes.names_of(hot), 3)})" if hot.any() else found

    def _hottest_first(self, nodes: Mask) -> list[int]:
        return self.bands.ranked(nodes, -self.bands.above(self.bands.high)) if nodes.any() else []

    @cached_property
    def _sources_and_destinations(self) -> tuple[Mask, Mask]:
        return self.bands.over() & self.scope.nodes & ~self._load.gained & ~self._left_to_an_autoscaler(), self._open

    def _would_act(self, source: int, size: Size) -> bool:
        return True


class HotByRequests(HotByUsage):
    """Requests stand in where there is no reading. On a node that something packs, they are high by design."""

    kind = Kind.HOT_BY_REQUESTS

    @cached_property
    def _load(self) -> Load:
        return self._requests_of(self._unmeasured & ~autoscalers_in(self.view.snapshot).removable)

    def change(self, pod: Pod) -> Figures | None:
        """A node that its autoscaler has packed needs no relief, but we do not make one hot ourselves."""
        return self._change_by(self._bands_with_packed_nodes, pod)

    @cached_property
    def _bands_with_packed_nodes(self) -> Bands:
        capped = capped_by_requests(self.view, self._unmeasured)
        return Bands(self.planner, self._requests_of(capped), _ARGUMENTS.thresholds, _HOT)

    @cached_property
    def _unmeasured(self) -> Mask:
        return without_a_reading(self.view)

    def _requests_of(self, nodes: Mask) -> Load:
        load = Load(self.view)
        load.known = nodes
        return load
