"""What consolidation has bought. A freed node saves nothing until it is removed, and then only until one is added."""

from functools import cached_property

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.ledger.goals import Emptying, Fleet, Savings
from descheduler_operator.packing.prices import Prices
from descheduler_operator.planning.plan import Note
from descheduler_operator.planning.planner import Planner
from descheduler_operator.policy.status import timestamp


class Bookkeeper:
    def __init__(self, planner: Planner, prices: Prices) -> None:
        self._planner, self._view, self._prices = planner, planner.view, prices
        self._known, self._autoscalers = self._view.account.savings, autoscalers_in(self._view.snapshot)
        self._window = seconds(self._view.safeguards.recurrence_window)

    @cached_property
    def filled(self) -> dict[str, float]:
        """By node, until when the pods that were moved there must be left alone. An objective minds all moves."""
        view = self._view
        flights = view.in_flight.recent if self._planner.step.objective else self._planner.flights
        filled = {**self._known.filled, **{flight.destination: flight.started + self._window for flight in flights}}
        return {node: until for node, until in filled.items() if until > view.now and node in view.nodes.index}

    # Pools whose autoscaler does not remove what we free

    @cached_property
    def _stopped(self) -> dict[str, float]:
        view, stopped = self._view, dict(self._known.stopped)
        patience = seconds(view.safeguards.goal_timeout)
        for name, freed_at in self._known.freed_at.items():
            node = view.nodes.index.get(name)
            if node is None or not self._autoscalers.removable[node] or self._autoscalers.being_removed[node]:
                continue
            pool = self._autoscalers.pool_of(node)
            if pool and view.now > freed_at + pool.waits + patience:
                stopped[pool.name] = view.now + self._window
        return {pool: until for pool, until in stopped.items() if until > view.now}

    def why_stopped(self, node: int) -> str:
        pool = self._autoscalers.pool_of(node) if self._stopped else None
        return f"a node that we emptied in {pool.name} was not removed" if pool and pool.name in self._stopped else ""

    # The figures

    def report(self, freed: Mask, emptying: Mask) -> None:
        view, prices, known = self._view, self._prices, self._known
        nodes, ours = view.nodes, view.nodes.names_of(freed | emptying)
        credited, without_us, saved = self._removals()
        savings = Savings(
            # A node is judged once, while its pods are still there.
            prices={node: known.prices.get(node, self._saved_by(nodes.index[node])) for node in ours},
            removed_nodes=saved.nodes,
            removed_per_hour=saved.per_hour,
            credited=credited,
            without_us=without_us,
            filled=self.filled,
            freed_at={node: known.freed_at.get(node, view.now) for node in nodes.names_of(freed)},
            stopped=self._stopped,
        )
        is_exact = not prices.is_estimate(nodes.names_of(view.selected_nodes))
        self._planner.report_freed(nodes.names_of(freed), savings, prices.currency, is_priced_exactly=is_exact)
        for pool, until in self._stopped.items():
            message = (
                f"A node that we emptied in {pool} was not removed, so we empty no other until {timestamp(until)}."
            )
            self._planner.report(Note("NodeNotRemoved", message))

    def _saved_by(self, node: int) -> float:
        """We take no credit for a node that its autoscaler would have drained by itself."""
        return 0 if self._autoscalers.drained_anyway[node] else round(float(self._prices.per_hour[node]), 6)

    def _removals(self) -> tuple[Fleet, Fleet, Fleet]:
        """The nodes that were removed after we freed them, the cluster before that work, and what is still saved."""
        view, known = self._view, self._known
        selected = view.nodes.names_of(view.selected_nodes)
        now = Fleet(len(selected), self._prices.total(selected))
        freed, existing = {*view.account.freed_nodes}, view.snapshot.given.get("Node", {})
        # An autoscaler may remove a node before the next cycle has seen it empty.
        begun = {flight.source for flight in view.in_flight.recent if flight.policy == view.options.policy}
        freed |= begun & {node for goal in view.account.goals if isinstance(goal, Emptying) for node in goal.sources}
        gone = [price for node, price in known.prices.items() if price and node in freed and node not in existing]
        credited = Fleet(known.credited.nodes + len(gone), round(known.credited.per_hour + sum(gone), 6))
        per_hour = round(min(credited.per_hour, known.without_us.per_hour - now.per_hour), 6)
        if per_hour > 0:
            fewer = max(0, min(credited.nodes, known.without_us.nodes - now.nodes))
            return credited, known.without_us, Fleet(fewer, per_hour)
        # Nothing is saved. Unless some of its nodes may yet be removed, the next saving counts from here.
        is_at_work = known.without_us.nodes and any(node in existing for node in known.prices)
        return (credited, known.without_us, Fleet()) if is_at_work else (Fleet(), now, Fleet())
