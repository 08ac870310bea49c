"""No eviction takes a workload down. tests/unit/owners/test_both_kinds.py varies the kind of owner."""

import math
import time

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import deployment, node, pod_template
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import PODS, nodes, outcomes
from tests.support.shapes import TAINTS, budget, resource

NOT_READY = [{"type": "Ready", "status": "False"}]


def unordered(app, replicas):
    """An OrderedReady StatefulSet loses one pod at a time, whatever the limits allow."""
    return deployment(app, replicas, kind="StatefulSet", spec={"podManagementPolicy": "Parallel"})


def spared(status):
    return {entry["reason"]: entry["count"] for entry in status["lastCycle"]["spared"]}


def test_slow_pods_are_moved_within_max_unavailable(cluster):
    cluster.begin([*nodes("a", "b"), unordered("web", 8)], {"web": {"a": 5, "b": 3}}, ["a"])
    cluster.kubelets.start_seconds = lambda _: 2
    with cluster.least_ready() as least:
        cluster.apply(TAINTS)
        wait_for(lambda: cluster.counts()["a"] == 0, "the node to empty")
        assert outcomes(cluster.settle()) == {"Moved": 5}
    assert least["web"] == 6


def test_crash_loopers_are_restarted_a_few_a_cycle_and_failed_pods_all_at_once(cluster):
    failed = [resource("v1", "Pod", f"failed{n}", "default", **pod_template("failed", nodeName="a")) for n in range(3)]
    cluster.begin([*nodes("a", "b"), deployment("web", 8), *failed], {"web": {"a": 8}})
    looping = [{"name": "app", "restartCount": 20, "image": "x", "imageID": "x", "ready": False}]
    for pod in cluster.pods_of("web"):
        cluster.set_status(pod, conditions=NOT_READY, containerStatuses=looping)
    for pod in cluster.pods_of("failed"):
        cluster.set_status(pod, phase="Failed", conditions=NOT_READY)
    plugins = {
        "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 10},
        "RemoveFailedPods": {"minPodLifetimeSeconds": 0},
    }
    cluster.apply(plugins | {"DefaultEvictor": {"evictFailedBarePods": True}}, interval="1h")
    status = cluster.until(lambda status: outcomes(status) == {"Restarted": 2, "Removed": 3})
    assert spared(status) == {"MaxUnavailable": 6}


def test_workloads_in_a_rollout_are_left_alone_whoever_owns_their_replica_sets(cluster):
    argo = {"apiVersion": "example.test/v1", "kind": "Rollout", "name": "canary", "uid": "1", "controller": True}
    sets = [deployment(app, 2, kind="ReplicaSet") for app in ("stable", "preview")]
    for replica_set in sets:
        replica_set["metadata"]["ownerReferences"] = [argo]
    staged = deployment("db", 4, kind="StatefulSet", spec={"updateStrategy": {"rollingUpdate": {"partition": 3}}})
    layout = {"web": {"a": 4}, "db": {"a": 4}, "stable": {"a": 2}, "preview": {"a": 2}}
    careful = deployment(
        "web",
        4,
        spec={
            "minReadySeconds": 3000,
            "progressDeadlineSeconds": 4000,
            "strategy": {"rollingUpdate": {"maxUnavailable": 0}},
        },
    )
    cluster.begin([*nodes("a", "b"), careful, staged, *sets], layout, ["a"])
    cluster.kubectl("rollout", "restart", "deployment/web", "statefulset/db")
    wait_for(
        lambda: all(any(p.node == "b" and p.ready for p in cluster.pods_of(app)) for app in ("web", "db")), "new pods"
    )
    cluster.apply(TAINTS)
    status = cluster.settle()
    assert (status["totals"]["evicted"], spared(status)) == (0, {"Rollout": 11})


def test_a_dry_run_books_budgets_as_the_live_run_does(cluster):
    workload = deployment("web", 8)
    operator = cluster.begin([*nodes("a", "b"), workload, budget("web", maxUnavailable=3)], {"web": {"a": 8}}, ["a"])
    cluster.kubectl("wait", "--for=jsonpath={.status.disruptionsAllowed}=3", "pdb/web")
    cluster.apply(TAINTS, interval="1h", dryRun=True, safeguards={"maxUnavailablePerWorkload": "100%"})
    dry = cluster.until(lambda status: status["lastCycle"])["lastCycle"]
    cluster.edit(dryRun=False)
    live = cluster.until(lambda status: outcomes(status) == {"Moved": 3})
    assert {move.split()[0] for move in dry["moves"]} == {eviction["pod"] for eviction in live["recentEvictions"]}
    assert spared(live) == {"DisruptionBudget": 5}
    assert operator.metric("descheduler_pods_evicted_total", result="error") == 0


def test_without_a_place_a_pod_goes_only_for_an_autoscaler_and_one_at_a_time(cluster):
    workload = deployment("web", 3, cpu="1", terminationGracePeriodSeconds=2)
    cluster.begin([node("a"), node("b", "500m"), workload], {"web": {"a": 3}}, ["a"])
    settings = {"maxUnavailablePerWorkload": 2, "schedulingTimeout": "1s"}
    cluster.apply(TAINTS, safeguards=settings)
    assert "no room on 1 node" in cluster.spared("NoPlace")["message"]
    cluster.edit(safeguards={"assumeNodeProvisioning": True})
    cluster.spared("OneAtATime")
    time.sleep(6)
    assert outcomes(cluster.status()) == {"InProgress": 1}
    cluster.client.create(node("c"))
    cluster.until(lambda status: outcomes(status) == {"Moved": 3})


def test_opt_outs_always_hold(cluster):
    marks = {
        "karpenter": {names.DO_NOT_DISRUPT: "true"},
        "autoscaler": {names.SAFE_TO_EVICT: "false"},
        "ours": {names.DO_NOT_EVICT: "true"},
    }
    workloads = [deployment(app, 2, annotations=mark | {names.EVICT: "true"}) for app, mark in marks.items()]
    layout = {app: {"a": 1, "b": 1} for app in (*marks, "plain")}
    cluster.begin([*nodes("a", "b"), *workloads, deployment("plain", 2)], layout, ["a"])
    cluster.kubectl("annotate", "namespace", "default", f"{names.DO_NOT_EVICT}=true")
    try:
        cluster.apply(TAINTS, safeguards={"enabled": False})
        assert spared(cluster.settle()) == {"OptedOut": 4}
    finally:
        cluster.kubectl("annotate", "namespace", "default", f"{names.DO_NOT_EVICT}-")
    status = cluster.until(lambda status: outcomes(status) == {"Moved": 1} and spared(status) == {"OptedOut": 3})
    assert status["recentEvictions"][0]["pod"].startswith("default/plain-")


def test_a_planned_move_is_checked_again_before_it_is_sent(cluster):
    workloads = [deployment(app, 2, kind="StatefulSet") for app in ("first", "second", "third")]
    cluster.begin(
        [*nodes("a", "b"), *workloads], {app: {"a": 1, "b": 1} for app in ("first", "second", "third")}, ["a"]
    )
    cluster.kubelets.start_seconds = lambda _: math.inf
    cluster.apply(TAINTS, interval="1h", safeguards={"maxInFlight": 1})
    assert cluster.until(lambda status: status["totals"]["evicted"] == 1)["lastCycle"]["planned"] == 3
    cluster.set_status(next(pod for pod in cluster.pods_of("second") if pod.node == "b"), conditions=NOT_READY)
    wanted = next(pod for pod in cluster.pods_of("third") if pod.node == "a")
    cluster.client.patch(f"{PODS}/{wanted.name}", {"metadata": {"annotations": {names.DO_NOT_EVICT: "true"}}})
    cluster.kubelets.reset()
    cluster.until(lambda status: status["summary"].startswith("Evicted 1 of the 3 planned"))
    assert cluster.gone() == 1
