"""What consolidation has bought. A freed node saves nothing until it is removed, and then only until one is added."""

import numpy as np
from propcache import cached_property

from descheduler_operator.autoscalers.base import Pool, tenant_slots
from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.ledger.goals import Emptying, Fleet, Savings
from descheduler_operator.packing.prices import Prices
from descheduler_operator.planning.plan import Note
from descheduler_operator.planning.planner import Planner


class Bookkeeper:
    def __init__(self, planner: Planner, prices: Prices) -> None:
        self._planner, self._view, self._prices = planner, planner.view, prices
        self._known, self._autoscalers = self._view.account.savings, autoscalers_in(self._view.snapshot)
        self._window = seconds(self._view.safeguards.recurrence_window)

    @cached_property
    def filled(self) -> dict[str, float]:
        """By node, until when the pods that it moved there must be left alone."""
        view, flights = self._view, self._planner.notebook.flights
        filled = {**self._known.filled, **{flight.destination: flight.started + self._window for flight in flights}}
        # In an autoscaler's stead, one pod that has moved must not keep a node that a scale-down has all but emptied.
        holds = ~self._autoscalers.left_to_us if self._planner.step.objective else view.nodes.everywhere
        held = set(view.nodes.names_of(holds))
        return {node: until for node, until in filled.items() if until > view.now and node in held}

    @cached_property
    def _gone(self) -> set[str]:
        """The nodes that we freed, and that were removed since the last cycle."""
        view = self._view
        # An autoscaler may remove a node before the next cycle has seen it empty.
        begun = {flight.source for flight in view.in_flight.recent if flight.policy == view.options.policy}
        emptying = {node for goal in view.account.goals if isinstance(goal, Emptying) for node in goal.sources}
        return {*view.account.freed_nodes, *(begun & emptying)} - view.snapshot.given.get("Node", {}).keys()

    # Pools whose autoscaler does not remove what we free

    @cached_property
    def _last_removal(self) -> float:
        return self._view.now if self._gone else self._known.last_removal

    @cached_property
    def _awaited(self) -> dict[str, float]:
        """By node, when it was freed. One that has filled up again counts too, unless others have gone since."""
        still_empty = set(self._view.account.freed_nodes)
        return {
            name: freed_at
            for name, freed_at in self._known.freed_at.items()
            if name in self._view.nodes.index and (name in still_empty or freed_at > self._last_removal)
        }

    @cached_property
    def _overdue(self) -> dict[str, Pool | None]:
        """By node, the pool that was to remove it, if any was."""
        view, autoscalers, overdue = self._view, self._autoscalers, dict[str, Pool | None]()
        for name, freed_at in self._awaited.items() if view.options.nodes_can_go else ():
            node = view.nodes.index[name]
            pool = autoscalers.pool_of(node) if autoscalers.removable[node] else None
            patience = seconds(view.safeguards.goal_timeout) + (pool.waits if pool else 0)
            if view.now > freed_at + patience and not autoscalers.being_removed[node]:
                overdue[name] = pool
        return overdue

    @cached_property
    def _stopped(self) -> dict[str, float]:
        now = self._view.now
        stopped = {**self._known.stopped, **{pool.name: now + self._window for pool in self._overdue.values() if pool}}
        return {pool: until for pool, until in stopped.items() if until > now}

    def why_stopped(self, node: int) -> str:
        pool = self._autoscalers.pool_of(node) if self._stopped else None
        return f"a node that we emptied in {pool.name} was not removed" if pool and pool.name in self._stopped else ""

    # The figures

    def report(self, freed: Mask, emptying: Mask) -> None:
        view, prices, known = self._view, self._prices, self._known
        nodes, ours = view.nodes, view.nodes.names_of(freed | emptying)
        credited, without_us, saved = self._removals()
        refilled = {node: freed_at for node, freed_at in self._awaited.items() if node not in self._overdue}
        savings = Savings(
            # A node is judged once, while its pods are still there.
            prices={node: known.prices.get(node, self._saved_by(nodes.index[node])) for node in ours},
            removed_nodes=saved.nodes,
            removed_per_hour=saved.per_hour,
            credited=credited,
            without_us=without_us,
            filled=self.filled,
            freed_at=refilled | {node: self._awaited.get(node, view.now) for node in nodes.names_of(freed)},
            last_removal=self._last_removal,
            stopped=self._stopped,
        )
        is_exact = not prices.is_estimate(nodes.names_of(view.selected_nodes))
        self._planner.notebook.report_freed(nodes.names_of(freed), savings, prices.currency, is_priced_exactly=is_exact)
        for pool in self._stopped:
            message = (
                f"A node that we emptied in {pool} was not removed; its autoscaler's events may say why. No other is "
                "emptied there while it stays empty, nor for safeguards.recurrenceWindow after."
            )
            self._planner.notebook.report(Note("NodeNotRemoved", message))

    def _saved_by(self, node: int) -> float:
        """We take no credit for a node that its autoscaler would have drained by itself."""
        return 0 if self._autoscalers.drained_anyway[node] else round(float(self._prices.per_hour[node]), 6)

    def _removals(self) -> tuple[Fleet, Fleet, Fleet]:
        """The nodes that were removed after we freed them, the cluster without that work, and what is still saved."""
        view, known = self._view, self._known
        now = self._fleet(view.selected_nodes)
        gone = [price for node in self._gone if (price := known.prices.get(node))]
        credited = Fleet(known.credited.nodes + len(gone), round(known.credited.per_hour + sum(gone), 6))
        # Nodes that go for any other reason would have gone without us too, and make up for none that is added.
        without_us = Fleet(
            min(known.without_us.nodes, now.nodes + credited.nodes),
            round(min(known.without_us.per_hour, now.per_hour + credited.per_hour), 6),
        )
        if (per_hour := round(without_us.per_hour - now.per_hour, 6)) > 0:
            return credited, without_us, Fleet(max(0, without_us.nodes - now.nodes), per_hour)
        if without_us.nodes and any(node in view.nodes.index for node in known.prices):
            return credited, without_us, Fleet()  # some of its nodes may yet be removed
        # The next saving counts from here. An empty node would go anyway, so one that we take into use is added.
        pods, tenants = view.snapshot.pods, view.snapshot.derived(tenant_slots).copy()
        tenants[pods.not_live] = False
        in_use = np.isin(np.arange(view.nodes.size), pods.node_of[tenants])
        return Fleet(), self._fleet(view.selected_nodes & (in_use | ~self._autoscalers.removable)), Fleet()

    def _fleet(self, nodes: Mask) -> Fleet:
        return Fleet(int(np.count_nonzero(nodes)), round(float(self._prices.per_hour[nodes].sum()), 6))
