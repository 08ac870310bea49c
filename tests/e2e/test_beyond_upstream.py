"""Consolidation, making room, pod affinity, surges and scoping. Each has a twin whose result is out of reach."""

import math
import os
import time

import pytest

from descheduler_operator.sandbox.objects import deployment, node
from descheduler_operator.sandbox.processes import wait_for
from tests.bench import optimum, optimum_clusters
from tests.bench.optimum_programs import fewest_evictions
from tests.support import shapes
from tests.support.cluster import nodes, outcomes
from tests.support.shapes import ANTI_AFFINITY, POD_AFFINITY, STEERING, TAINTS, apart, high, low, near

ROOM = {"MakeRoomForPendingPods": {"minPendingSeconds": 2}}
SURGE = {"singleReplica": "Surge"}
GPU = "example.test/gpu"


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


def test_a_profile_with_when_idle_starts_once_the_other_has_finished(cluster):
    workloads = deployment("web", 3), deployment("twins", 2, cpu="1")
    cluster.begin([*nodes("old", "a", "b"), *workloads], {"web": {"old": 3}, "twins": {"a": 2}})
    cluster.kubectl("taint", "node", "old", "retiring:NoSchedule")
    duplicates = {"RemoveDuplicates": {"labelSelector": shapes.selecting("twins")}}
    status = run_to_the_end(cluster, {}, **shapes.in_turn(TAINTS, duplicates))
    newest_first = [eviction["strategy"] for eviction in status["recentEvictions"]]
    assert newest_first == [*duplicates, *[*TAINTS] * 3] and cluster.counts("twins") == {"a": 1, "b": 1}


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


@pytest.mark.parametrize("pods_each", [15, 30])
def test_room_for_thirty_pods_takes_hardly_more_evictions_than_the_optimum(cluster, thorough, pods_each):
    layout = optimum_clusters.crowded(24 if thorough else 6, 0.7, seed=1, pods_each=pods_each)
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


def test_consolidation_starts_on_no_node_that_it_cannot_finish(cluster):
    cluster.grant("steering")
    workloads = [deployment("web", 6, cpu="500m"), deployment("solo", 1), deployment("wide", 2, memory="9Gi")]
    cluster.begin(
        [*nodes("a", "b", "c"), *workloads],
        {"web": {"a": 4, "b": 1, "c": 1}, "solo": {"b": 1}, "wide": {"a": 1, "c": 1}},
    )
    cluster.client.create(deployment("ballast", 1, memory="8Gi", cpu=None, nodeName="b"))
    wait_for(lambda: any(pod.ready for pod in cluster.pods_of("ballast")), "the ballast")
    status = run_to_the_end(cluster, high(), steering=STEERING)
    assert status["totals"]["evicted"] == 0
    held = {entry["name"]: (entry["pod"].split("-")[0], entry["reason"]) for entry in status["heldNodes"]}
    assert held == {"b": ("default/solo", "LastReadyPod"), "c": ("default/wide", "NoPlace")}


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


def test_room_is_made_for_a_pod_that_wants_four_gpus(cluster):
    cluster.grant("steering")
    gpus = lambda number: {"container": {"resources": {"limits": {GPU: str(number)}}}}  # noqa: E731
    cluster.begin(
        [*nodes("a", "b", "c", "d", resources={GPU: "4"}), deployment("train", 12, **gpus(1))],
        {"train": dict.fromkeys("abcd", 3)},
    )
    waiting(cluster, **gpus(4))
    status = run_to_the_end(cluster, ROOM, cycles=4, steering=STEERING, safeguards={"maxUnavailablePerWorkload": 1})
    assert status["totals"]["evicted"] == 3
    assert cluster.pods_of("big")[0].ready


def test_no_room_is_made_when_the_displaced_pods_have_nowhere_to_go(cluster):
    cluster.begin([*nodes("a", "b"), deployment("web", 2, cpu="2500m")], {"web": {"a": 1, "b": 1}})
    waiting(cluster, cpu="3")
    status = run_to_the_end(cluster, ROOM, cycles=4)
    assert (status["totals"]["evicted"], status["waitingPods"][0]["state"]) == (0, "OutOfReach")


@pytest.mark.parametrize(("partners_node_cpu", "evictions"), [("4", 2), ("250m", 0)])
def test_a_pod_follows_its_partner_if_there_is_room(cluster, partners_node_cpu, evictions):
    workloads = [deployment("cache", 1), deployment("web", 2, cpu="500m", affinity=near("cache"))]
    cluster.begin(
        [node("a"), node("b", partners_node_cpu), node("c"), *workloads], {"cache": {"b": 1}, "web": {"a": 2}}
    )
    assert run_to_the_end(cluster, {POD_AFFINITY: {}})["totals"]["evicted"] == evictions == cluster.counts("web")["b"]


def test_preferred_affinity_is_repaired_only_when_asked(cluster):
    workloads = [deployment("cache", 1), deployment("web", 2, affinity=near("cache", weight=100))]
    cluster.begin([*nodes("a", "b"), *workloads], {"cache": {"b": 1}, "web": {"a": 1, "b": 1}})
    cluster.apply({POD_AFFINITY: {}}, "required-only")
    assert cluster.settle("required-only")["totals"]["evicted"] == 0
    assert run_to_the_end(cluster, {POD_AFFINITY: {"includePreferred": True}})["totals"]["evicted"] == 1


@pytest.mark.parametrize(("layout", "evictions"), [({"a": 2}, 1), ({"a": 2, "b": 1, "c": 1, "d": 1}, 0)])
def test_replicas_that_prefer_to_be_apart_move_only_to_a_better_node(cluster, layout, evictions):
    web = deployment("web", sum(layout.values()), affinity=apart("web", weight=100))
    cluster.begin([*nodes(*sorted({"a", "b", *layout})), web], {"web": layout})
    assert run_to_the_end(cluster, {ANTI_AFFINITY: {"includePreferred": True}})["totals"]["evicted"] == evictions


def test_an_unsafe_surge_is_refused_with_its_cause(cluster):
    cluster.grant("surge")
    unsafe = {
        "strategy is Recreate": deployment("recreate", 1, spec={"strategy": {"type": "Recreate"}}),
        "maxSurge is 0": deployment(
            "gap", 1, spec={"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
        ),
        "only one node can mount": deployment("disk", 1, volumes=shapes.mounting("data")),
        "a StatefulSet": deployment("db", 1, kind="StatefulSet"),
    }
    layout = {workload["metadata"]["name"]: {"a": 1} for workload in unsafe.values()}
    cluster.begin([*nodes("a", "b"), *shapes.volume("data"), *unsafe.values()], layout, ["a"])
    assert run_to_the_end(cluster, TAINTS, safeguards=SURGE)["totals"]["evicted"] == 0
    assert cluster.spared("SurgeUnsafe")["count"] == len(unsafe)
    lines = " ".join(cluster.command("explain", "node", "a").stdout.split()).split("default/")
    for words, workload in unsafe.items():
        assert any(
            line.startswith(workload["metadata"]["name"]) and ": stays" in line and words in line for line in lines
        )


def test_each_pool_is_balanced_by_its_own_thresholds_and_owner_kinds(cluster):
    pools = [node(f"{pool}{n}", labels={"pool": pool}) for pool in ("strict", "lax", "stateful") for n in (1, 2)]
    mesh = [{"name": "mesh", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}]
    kinds = {"strict": "Deployment", "lax": "Deployment", "stateful": "StatefulSet"}
    workloads = [
        deployment(pool, 4, kind=kind, cpu="700m", nodeSelector={"pool": pool}, volumes=mesh)
        for pool, kind in kinds.items()
    ]
    cluster.begin([*pools, *workloads], {pool: {f"{pool}1": 4} for pool in kinds})
    overlooked = {"PodsWithLocalStorage": {"ignoredVolumeNames": ["mesh"], "ignoreMemoryBacked": True}}
    for pool, target in (("strict", 60), ("lax", 90), ("stateful", 60)):
        strategy = low(20, target, nodeSelector=f"pool={pool}", ownerKinds={"include": ["Deployment"]})
        cluster.apply(strategy | {"DefaultEvictor": {"podProtections": {"config": overlooked}}}, pool)
    assert {pool: outcomes(cluster.settle(pool)) for pool in kinds} == {
        "strict": {"Moved": 1},
        "lax": {},
        "stateful": {},
    }
    assert cluster.spared("NotSelected", "stateful")["count"] == 4
