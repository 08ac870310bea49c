"""The messy cluster, and a policy that was tuned for it."""

from functools import cache

from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox import objects
from tests.support.messy import NOW, as_json
from tests.support.shapes import NODE_AFFINITY, PREFERRED, SPREAD

MESSY_NOW, MESSY_TIME = NOW, timestamp(NOW)
TUNED = objects.policy(
    {
        "DefaultEvictor": {"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}},
        SPREAD: {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
        NODE_AFFINITY: {"nodeAffinityType": [PREFERRED]},
    }
)


@cache
def messy(nodes, seed=1):
    """As a snapshot file."""
    return as_json(nodes, seed).encode()
