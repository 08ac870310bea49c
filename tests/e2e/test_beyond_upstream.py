"""Consolidation, making room and pod affinity. The unit tests of the strategies vary them."""

import math
import os
import time

import pytest

from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import wait_for
from tests.bench import optimum, optimum_clusters
from tests.bench.optimum_programs import fewest_evictions
from tests.support.cluster import nodes, outcomes
from tests.support.shapes import ANTI_AFFINITY, POD_AFFINITY, STEERING, apart, high, near

ROOM = {"MakeRoomForPendingPods": {"minPendingSeconds": 2}}


def run_to_the_end(cluster, plugins, cycles=2, **spec):
    """Returns the settled status, having checked that nothing was wasted and nothing went down."""
    with cluster.least_ready() as least:
        running = {pod.template.labels["app"] for pod in cluster.kubelets.pods if pod.ready}
        cluster.apply(plugins, **spec)
        status = cluster.settle(cycles=cycles)
    assert all(least[app] >= 1 for app in running)
    assert set(outcomes(status)) <= {"Moved"}
    assert status["totals"]["evicted"] == cluster.gone()  # so no pod moved twice
    assert cluster.taints() == {}
    return status


def test_consolidation_frees_nodes_when_every_node_is_light(cluster):
    cluster.grant("steering")
    agent = deployment("agent", 0, kind="DaemonSet")
    del agent["spec"]["replicas"]
    light = ("a", "b", "c", "d", "e")
    cluster.begin([*nodes(*light, "empty"), deployment("web", 10, cpu="500m")], {"web": dict.fromkeys(light, 2)})
    cluster.client.create(agent)
    wait_for(lambda: sum(pod.ready for pod in cluster.pods_of("agent")) == 6, "the agents")
    status = run_to_the_end(cluster, high(), steering=STEERING)
    assert status["totals"]["evicted"] == 6
    assert set(cluster.counts("web")) | set(status["freedNodes"]) == set(light) and len(status["freedNodes"]) == 3
    assert len(cluster.client.items("/api/v1/nodes")) == 6
    assert (status["savings"]["freedPerHour"], status["savings"]["removedPerHour"]) == (0.576, 0)
    cluster.client.call("DELETE", f"/api/v1/nodes/{status['freedNodes'][0]}")
    cluster.until(lambda status: (status["savings"]["freedNodes"], status["savings"]["removedNodes"]) == (2, 1))
    assert cluster.operators[0].metric("descheduler_operator_removed_cost_per_hour") == 0.192


def begin_with(cluster, layout):
    cluster.grant("steering")
    workloads = list(layout.workloads())
    cluster.begin(
        [*layout.node_objects(), *(workload for workload, _ in workloads)],
        {workload["metadata"]["name"]: places for workload, places in workloads},
    )


def settle_with(cluster, plugins):
    cluster.apply(plugins, **optimum.SETTINGS)
    status = cluster.settle(cycles=3, seconds=300)
    assert status["totals"]["evicted"] == cluster.gone()  # so no pod moved twice
    return status


def test_consolidating_forty_nodes_ends_as_simulate_said(cluster):
    """On a slice of Alibaba's trace if GPU_TRACE names its folder, and else on a generated cluster."""
    folder = os.environ.get("GPU_TRACE")
    sizes = optimum_clusters.read_trace(folder) if folder else optimum_clusters.generated_sizes(1)
    layout = optimum_clusters.thinned(*sizes, 40, seed=1)
    said = optimum.consolidate(layout, minimum=0)
    begin_with(cluster, layout)
    status = settle_with(cluster, optimum.packing_plugins(0))
    print(f"Simulated: {said}. Live: {status['totals']['evicted']} evictions, {status['savings']}.")
    assert status["savings"]["freedPerHour"] == pytest.approx(said.gain, rel=0.03)


def test_room_for_thirty_pods_takes_hardly_more_evictions_than_the_optimum(cluster, thorough):
    layout = optimum_clusters.crowded(24 if thorough else 6, 0.7, seed=1, pods_each=15)
    size = optimum_clusters.Size(8000, 1024)
    begin_with(cluster, layout)
    cluster.client.create(optimum_clusters.deployment("big", size, 30))
    wait_for(lambda: sum(bool(pod.conditions) for pod in cluster.pods_of("big")) == 30, "the scheduler's verdicts")
    evictions = settle_with(cluster, {"MakeRoomForPendingPods": {"minPendingSeconds": 0}})["totals"]["evicted"]
    placed = cluster.counts("big").total() - cluster.counts("big")[""]
    least = fewest_evictions(layout, size, placed).bound
    print(f"Placed {placed} pods with {evictions} evictions. The bound is {least}.")
    assert placed >= 0.8 * (layout.free[:, 0].sum() // size.millicores)
    assert evictions <= optimum.MOST_EVICTIONS * least


def test_steering_holds_emptied_nodes_until_the_goal_times_out(cluster):
    cluster.grant("steering")
    cluster.begin([*nodes("a", "b", "empty"), deployment("web", 7, cpu="400m")], {"web": {"a": 5, "b": 2}})
    cluster.kubelets.start_seconds = lambda _: math.inf
    cluster.apply(high(), steering=STEERING, safeguards={"goalTimeout": "8s"})
    cluster.spared("MaxUnavailable")
    time.sleep(4)
    assert set(cluster.taints()) == {"b", "empty"}
    wait_for(lambda: not cluster.taints(), "the goal to time out", 15)
    assert cluster.gone() == 1


def waiting(cluster, **size):
    cluster.client.create(deployment("big", 1, **size))
    wait_for(lambda: any(pod.conditions for pod in cluster.pods_of("big")), "the scheduler's verdict")


def test_room_is_made_for_a_pod_that_wants_three_cpus(cluster):
    cluster.grant("steering")
    cluster.begin([*nodes("a", "b"), deployment("web", 4, cpu="1")], {"web": {"a": 2, "b": 2}})
    waiting(cluster, cpu="3")
    status = run_to_the_end(cluster, ROOM, cycles=4, steering=STEERING)
    assert status["totals"]["evicted"] == 1
    assert [(entry["pod"], entry["state"]) for entry in status["waitingPods"]] == [
        (cluster.pods_of("big")[0].key, "Running")
    ]


def test_a_pod_follows_its_partner_and_replicas_that_prefer_it_part(cluster):
    web, twins = (
        deployment("web", 2, cpu="500m", affinity=near("cache")),
        deployment("twins", 2, affinity=apart("twins", weight=100)),
    )
    cluster.begin(
        [*nodes("a", "b", "c"), deployment("cache", 1), web, twins],
        {"cache": {"b": 1}, "web": {"a": 2}, "twins": {"c": 2}},
    )
    status = run_to_the_end(cluster, {POD_AFFINITY: {}, ANTI_AFFINITY: {"includePreferred": True}})
    assert (status["totals"]["evicted"], cluster.counts("web"), len(cluster.counts("twins"))) == (3, {"b": 2}, 2)
