"""Counts what a plan's evictions spend of each limit and budget."""

from collections import Counter
from functools import partial

from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning.candidate import Charge

OVER_TIME = "over time"  # the kind of charge that the next cycle does not renew


class Allowances:
    def __init__(self, spent: Counter[tuple[str, str]], overlay: Overlay) -> None:
        self._overlay, self._spent, self._at_start = overlay, spent, spent.copy()

    def affords(self, charge: Charge, *, unspent: bool) -> bool:
        """With `unspent`, as if the plan had made no move yet: whether the pod could ever have its turn.

        A budget has to last for all of the moves, or a node would be left half emptied.
        """
        spent = self._at_start if unspent and charge.key[0] != OVER_TIME else self._spent
        return charge.allowed is None or spent[charge.key] < charge.allowed

    def spend(self, charges: list[Charge]) -> None:
        keys = [charge.key for charge in charges]
        self._spent.update(keys)
        self._overlay.on_rollback(partial(self._spent.subtract, keys))

    def has_spent_on(self, workload: Workload) -> bool:
        return self._spent["available", workload.key] > 0
