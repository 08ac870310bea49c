"""PodLifeTime."""

import pytest

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import policy
from tests.support.world import World, evicted


def with_container(**state):
    return {"containerStatuses": [{"name": "app", "state": state}]}


@pytest.mark.parametrize(
    ("state", "status"),
    [
        *(
            (reason, {"phase": "Failed", "reason": reason})
            for reason in ("OutOfcpu", "OutOfnvidia.com/gpu", "OutOfhugepages-2Mi", "Terminated", "NodeShutdown")
        ),
        *(
            (reason, with_container(waiting={"reason": reason}))
            for reason in ("RunContainerError", "ErrImageNeverPull", "PostStartHookError")
        ),
        ("ContainerStatusUnknown", with_container(terminated={"reason": "ContainerStatusUnknown", "exitCode": 137})),
    ],
)
def test_it_picks_a_pod_by_any_state_that_a_kubelet_reports(state, status):
    world = World("a", "b").run("web", {"a": 1, "b": 3})
    world.pod("web-0")["status"] |= status
    assert evicted(world.plan({"PodLifeTime": {"states": [state]}})) == ["web-0"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("OutOfCPU", "OutOfcpu"),
        ("OutOfmemroy", "OutOfmemory"),
        ("ContainerStatusUnkown", "ContainerStatusUnknown"),
        ("pending", "Pending"),
    ],
)
def test_a_misspelt_state_is_refused_with_the_right_spelling(written, meant):
    with pytest.raises(BadInput, match=f"the nearest valid one is {meant}$"):
        read_resource(policy({"PodLifeTime": {"states": [written]}}))
