"""The virtual disruption controller, and the part of the Eviction API that consults it."""

from msgspec.structs import replace

from descheduler_operator.cluster.kinds import key_of
from descheduler_operator.cluster.objects import Budget
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.stores import Store


class Budgets:
    def __init__(self, start: Snapshot, store: Store) -> None:
        self._start, self._store = start, store
        self._gained: dict[str, int] = {}  # by budget, the healthy pods that it has gained since the start

    def refuses(self, pod: Pod) -> bool:
        if pod.phase != "Running":
            return False
        budgets: list[Budget] = [self._store.records[key_of(b.metadata)] for b in self._start.budgets_of(pod.template)]
        return len(budgets) > 1 or any(b.status.disruptions_allowed <= 0 and b.charges(pod.ready) for b in budgets)

    def count(self, pod: Pod, change: int) -> None:
        """The pod has become available, or has ceased to be."""
        for budget in self._start.budgets_of(pod.template):
            key, first = key_of(budget.metadata), budget.status
            gained = self._gained[key] = self._gained.get(key, 0) + change
            slack = first.disruptions_allowed or min(0, first.current_healthy - first.desired_healthy)
            status = replace(
                first, current_healthy=first.current_healthy + gained, disruptions_allowed=max(0, slack + gained)
            )
            self._store.put(key, replace(budget, status=status))
