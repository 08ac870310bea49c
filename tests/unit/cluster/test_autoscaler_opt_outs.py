"""What Karpenter's and Cluster Autoscaler's annotations ask."""

import pytest

from descheduler_operator.cluster.autoscaler_opt_outs import OptOut, autoscaler_opt_outs
from descheduler_operator.cluster.names import DO_NOT_DISRUPT, SAFE_TO_EVICT
from tests.support.world import NOW, World


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        (DO_NOT_DISRUPT, "true", [OptOut(DO_NOT_DISRUPT)]),
        (DO_NOT_DISRUPT, "false", []),
        (DO_NOT_DISRUPT, "24h", []),
        (DO_NOT_DISRUPT, "24h30m", [OptOut(DO_NOT_DISRUPT, NOW + 1800)]),
        (DO_NOT_DISRUPT, "999999h" * 100, [OptOut(DO_NOT_DISRUPT)]),
        (DO_NOT_DISRUPT, "1d", [OptOut(DO_NOT_DISRUPT, well_formed=False)]),
        (SAFE_TO_EVICT, "false", [OptOut(SAFE_TO_EVICT)]),
        (SAFE_TO_EVICT, "on-completion", [OptOut(SAFE_TO_EVICT)]),
        (SAFE_TO_EVICT, "true", []),
    ],
    ids=lambda value: str(value)[-14:],
)
def test_what_holds_a_pod_that_started_a_day_ago(key, value, expected):
    (pod,) = World("a").run("web", {"a": 1}, annotations={key: value}).snapshot().pods.records
    assert autoscaler_opt_outs(pod, NOW) == expected
