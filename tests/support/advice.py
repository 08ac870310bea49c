"""The messy cluster, and a policy that was tuned for it."""

import subprocess
import sys
from datetime import datetime
from functools import cache

from descheduler_operator.sandbox import objects
from tests.support.paths import ROOT
from tests.support.shapes import NODE_AFFINITY, PREFERRED, SPREAD

MESSY_TIME = "2026-12-26T07:00:00Z"
MESSY_NOW = datetime.fromisoformat(MESSY_TIME).timestamp()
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
    return subprocess.check_output([sys.executable, ROOT / "tests/support/messy.py", str(nodes), str(seed)])
