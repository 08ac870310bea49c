"""What one step of a policy carries from cycle to cycle, and what it tells the user."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace
from propcache import cached_property

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.ledger.goals import Goal, Savings
from descheduler_operator.planning.candidate import Turn
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.in_flight import Flight
from descheduler_operator.planning.plan import HeldNode, Note, WaitingPod


class Notebook:
    def __init__(self, turn: Turn, draft: Draft) -> None:
        self._view, self._step, self._draft = turn.view, turn.step, draft
        self.goals = turn.goals  # from earlier cycles

    @cached_property
    def flights(self) -> list[Flight]:
        """The step's own recent moves."""
        own = self._view.options.policy, self._step.key
        return [flight for flight in self._view.in_flight.recent if (flight.policy, flight.step) == own]

    # Work that takes several cycles

    def keep(self, goal: Goal, resumed: Goal | None = None) -> None:
        """Keep work for later cycles. Only an eviction puts off a resumed goal's expiry."""
        patience = seconds(self._view.safeguards.goal_timeout)
        expires = resumed.expires if resumed else self._view.now + patience
        self._draft.plan.goals.append(replace(goal, step=self._step.key, expires=expires, patience=patience))

    def reserve(self, nodes: Iterable[str]) -> None:
        """Keep later moves off these nodes, whose room is for a pending pod."""
        self._draft.reserved = self._draft.reserved | self._view.nodes.named(nodes)

    def release(self, nodes: Iterable[str]) -> None:
        self._draft.reserved = self._draft.reserved & ~self._view.nodes.named(nodes)

    # What the user is told

    def report(self, finding: Note | HeldNode | WaitingPod) -> None:
        plan = self._draft.plan
        match finding:
            case Note():
                plan.note(finding)
            case HeldNode():
                plan.held_nodes.append(finding)
            case WaitingPod():
                plan.waiting_pods.append(finding)

    def report_freed(self, freed: Sequence[str], savings: Savings, currency: str, *, is_priced_exactly: bool) -> None:
        plan = self._draft.plan
        plan.freed_nodes += [node for node in freed if node not in plan.freed_nodes]
        if so_far := plan.savings:
            savings = replace(
                savings, prices={**so_far.prices, **savings.prices}, filled={**so_far.filled, **savings.filled}
            )
        plan.savings, plan.currency, plan.is_priced_exactly = savings, currency, is_priced_exactly
