"""Histories for the planner to read."""

from descheduler_operator.ledger.history import Attempt, History
from tests.support.world import NOW


def with_sent(move, **fields):
    """A history in which the move has been sent, and is still open unless `fields` say otherwise."""
    attempt = Attempt(
        id=move.pod.name,
        policy=move.policy,
        strategy=move.strategy,
        step=move.step,
        intent=move.intent,
        pod_uid=move.pod.uid,
        namespace=move.pod.namespace,
        name=move.pod.name,
        top_owner=move.workload.owner,
        source=move.pod.node,
        booked=move.booked,
        usage=move.usage,
        started=NOW,
        **fields,
    )
    return History(attempts=[attempt])
