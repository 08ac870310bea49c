"""A pod is available once it has been Ready for its owner's minReadySeconds."""

import math

import pytest

from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.workloads import available_from
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox import objects
from tests.support.world import NOW, World


def ready_for(seconds):
    return [{"type": "Ready", "status": "True", "lastTransitionTime": timestamp(NOW - seconds)}]


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController"])
def test_a_pod_counts_only_after_min_ready_seconds(kind):
    owner = objects.deployment("web", 3, kind=kind) | {"apiVersion": KINDS[kind].api_version}
    world = World("a").place(owner, {"a": 3})
    world.named(kind, "web")["spec"] |= {"minReadySeconds": 60, "selector": {}}
    world.pod("web-0")["status"]["conditions"] = ready_for(60)
    world.pod("web-1")["status"]["conditions"] = ready_for(5)
    world.pod("web-2")["status"]["conditions"] = []
    snapshot = world.snapshot()
    pods = snapshot.pods.records
    workload = snapshot.workloads.of(pods[0])

    assert [available_from(snapshot.records, pod) for pod in pods] == [NOW, NOW + 55, math.inf]
    assert [workload.available_at(NOW + later) for later in (-1, 0, 55, 9999)] == [0, 1, 2, 2]
    assert [workload.next_available(NOW + later) for later in (0, 55)] == [NOW + 55, None]


def test_without_min_ready_seconds_a_node_whose_clock_is_ahead_delays_nothing():
    snapshot = World("a").run("web", {"a": 1}, status={"conditions": ready_for(-300)}).snapshot()
    assert snapshot.workloads.of(snapshot.pods.records[0]).available_at(NOW) == 1
