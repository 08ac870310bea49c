"""Upstream's utilization strategies, which keep no goals and count no replacement."""

from functools import partial

from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.ledger.goals import Relief
from descheduler_operator.objectives.load import Overload
from descheduler_operator.strategies import high_utilization
from descheduler_operator.strategies.upstream.pools import Pools


class LowNodeUtilization(Overload):
    def _unfinished_goal(self) -> Relief | None:
        return None

    def _left_to_an_autoscaler(self) -> Mask:
        return self.nodes.nowhere

    def _relieve(self, sources: list[int], destinations: Mask) -> list[str]:
        pools = Pools(self.planner, self.bands, destinations)
        for node in sources:
            pools.drain(self._candidates(node), *self._describe(node), done=partial(self._is_relieved, node))
        return []

    def _is_relieved(self, node: int) -> bool:
        return not self.bands.excess(node)


class HighNodeUtilization(high_utilization.HighNodeUtilization):
    """It takes whatever pods it may, even where that frees no node."""

    def _resume(self) -> bool:
        return False

    def _consolidate(self, light: list[int], found: str) -> str:
        destinations = self.bands.judged & ~self.bands.under() & ~self.nodes.cordoned
        if not destinations.any():
            return "Every schedulable node is underutilized, so none is a destination"
        pools = Pools(self.planner, self.bands, destinations)
        for node in light:
            pods = self.planner.movable(self.view.staying_on(node), self._may_move)
            pools.drain(pods, *self._describe(node), done=lambda: False)
        return found
