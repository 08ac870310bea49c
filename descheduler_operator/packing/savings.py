"""What consolidation has bought. A freed node saves nothing until someone removes it, so the two are kept apart."""

from collections.abc import Iterable

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.ledger.goals import Savings
from descheduler_operator.packing.prices import Prices
from descheduler_operator.planning.view import View


def filled_nodes(view: View, step: str) -> dict[str, float]:
    """By node, until when the pods that the step moved there must be left alone."""
    window = seconds(view.safeguards.recurrence_window)
    ours = (f for f in view.in_flight.recent if f.step == step and f.policy == view.options.policy)
    filled = {**view.account.savings.filled, **{flight.destination: flight.started + window for flight in ours}}
    return {node: until for node, until in filled.items() if until > view.now and node in view.nodes.index}


def updated(view: View, step: str, prices: Prices, nodes: Iterable[str]) -> Savings:
    """`nodes` are those that the step has freed, or is about to."""
    so_far = _with_the_removed(view)
    return Savings(
        prices={node: round(float(prices.per_hour[view.nodes.index[node]]), 6) for node in nodes},
        removed_nodes=so_far.removed_nodes,
        removed_per_hour=so_far.removed_per_hour,
        filled=filled_nodes(view, step),
    )


def _with_the_removed(view: View) -> Savings:
    known, existing = view.account.savings, view.snapshot.given.get("Node", {})
    freed = {*view.account.freed_nodes}
    # An autoscaler may remove a node before the next cycle has seen it empty.
    freed |= {node for goal in view.account.goals if not goal.waiting_uid for node in goal.sources} & {
        flight.source for flight in view.in_flight.recent if flight.policy == view.options.policy
    }
    removed = [price for node, price in known.prices.items() if node in freed and node not in existing]
    return Savings(
        removed_nodes=known.removed_nodes + len(removed),
        removed_per_hour=round(known.removed_per_hour + sum(removed), 6),
    )
