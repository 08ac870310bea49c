"""Shares maxInFlight, so that a namespace or a policy whose moves are stuck leaves the others a slot."""

from collections import Counter
from collections.abc import Iterable

from descheduler_operator.engine.state import State
from descheduler_operator.ledger.shares import left_for
from descheduler_operator.planning.phrases import listing
from descheduler_operator.planning.plan import Move

_UNGUARDED_WAVE = 50


class Slots:
    """As one policy's run finds them."""

    def __init__(self, state: State, name: str) -> None:
        safeguards, attempts = state.runs[name].spec.safeguards, state.history.open_attempts
        self._are_counted, self._most = safeguards.enabled, safeguards.max_in_flight
        self._by_namespace = Counter(attempt.namespace for attempt in attempts)
        self._free = max(0, self._most - len(attempts))
        self.room = self._free if safeguards.enabled else _UNGUARDED_WAVE  # for the policy as a whole
        if safeguards.enabled and any(timer.is_live for other, timer in state.timers.items() if other != name):
            self.room = left_for(sum(attempt.policy == name for attempt in attempts), self._free)

    @property
    def namespaces_at_their_share(self) -> list[str]:
        held = self._by_namespace.items() if self._are_counted else ()
        return sorted(namespace for namespace, number in held if not left_for(number, self._free))

    def admit(self, moves: Iterable[Move]) -> list[Move]:
        """The first of them. None overtakes another, since each was forecast with those before it booked."""
        admitted: list[Move] = []
        held = self._by_namespace.copy()
        for move in moves:
            has_its_share = self._are_counted and not left_for(held[move.pod.namespace], self._free - len(admitted))
            if len(admitted) == self.room or has_its_share:
                break
            admitted.append(move)
            held[move.pod.namespace] += 1
        return admitted

    @property
    def why_none(self) -> str:
        """For status."""
        if not self._free:
            return f"a slot: maxInFlight is {self._most}, and that many moves are open"
        whose = f"the namespace {listing(self.namespaces_at_their_share)}" if self.room else "this policy"
        return f"a slot: {whose} has its share of maxInFlight ({self._most}) open"
