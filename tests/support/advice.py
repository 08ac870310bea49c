"""The messy cluster."""

from functools import cache

from descheduler_operator.policy.status import timestamp
from tests.support.messy import NOW, as_json

MESSY_NOW, MESSY_TIME = NOW, timestamp(NOW)


@cache
def messy(nodes, seed=1):
    """As a snapshot file."""
    return as_json(nodes, seed).encode()
