"""Our taint goes on only while it is needed, and moves that do not pay off are not repeated."""

import random
import threading
import time
from contextlib import suppress
from itertools import count

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import ApiError
from descheduler_operator.sandbox.objects import deployment, node, policy
from descheduler_operator.sandbox.processes import wait_for
from tests.support import generated
from tests.support.cluster import assert_agrees, nodes, outcomes
from tests.support.shapes import PACKING, STEERING, TAINTS, low, taint

ONLY_FIT = {"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "NodeResourcesFit"}]}}
SPOT = taint("spot", "PreferNoSchedule")


def shunned(cluster, **options):
    """The idle node's soft taint sends replacements back, unless the full one is steered."""
    web = deployment("web", 4, cpu="700m", tolerations=[{"key": "theirs", "operator": "Exists"}], **options)
    operator = cluster.begin([node("a"), node("b"), web], {"web": {"a": 4}})
    cluster.set_taints("a", taint("theirs", "PreferNoSchedule"))
    cluster.set_taints("b", SPOT)
    return operator


def held_mid_move(cluster):
    """Steering is on a node, and stays on since nothing gets bound."""
    cluster.grant("steering")
    operator = shunned(cluster)
    cluster.plane.stop("kube-scheduler")
    cluster.apply(low(), steering=STEERING)
    cluster.until(lambda status: outcomes(status) == {"InProgress": 1})
    assert list(cluster.taints()) == ["a"]
    return operator


def test_without_the_right_the_policy_says_what_to_apply(cluster):
    shunned(cluster)
    cluster.apply(low(), steering=STEERING)
    message = cluster.condition("Degraded")["message"]
    assert "may not patch nodes" in message and "kubectl apply -k deploy/steering" in message
    assert "deploy/steering" in cluster.spared("NeedsSteering")["message"]
    cluster.grant("steering")
    cluster.until(lambda status: outcomes(status) == {"Moved": 1})
    assert cluster.condition("Degraded", False)


@pytest.mark.parametrize("ending", ["bound", "shutdown", "restart", "cleanup"])
def test_the_taint_comes_off(cluster, ending):
    operator = held_mid_move(cluster)
    ours = cluster.taints()["a"]
    assert ours["effect"] == "PreferNoSchedule" and 0 < int(ours["value"]) - time.time() <= 150
    match ending:
        case "bound":
            cluster.plane.start_scheduler()
        case "shutdown":
            assert operator.stop() == 0
        case "restart":
            operator.process.kill()
            cluster.plane.start_scheduler()
            cluster.start_operator().ready()
        case "cleanup":
            operator.process.kill()
            assert cluster.command("cleanup").stdout.splitlines()[1:] == ["Removed our taint from 1 node."]
    wait_for(lambda: not cluster.taints(), "the taint to come off", 10)
    assert list(cluster.taints("theirs")) == ["a"]


def test_a_start_sweeps_expired_taints_and_our_strategies_ignore_the_rest(cluster):
    cluster.grant("steering")
    cluster.lay_out([*nodes("a", "b", "c"), deployment("web", 4)], {"web": {"a": 2, "b": 2}})
    for name, expiry in (("a", time.time() - 5), ("b", time.time() + 3600)):
        cluster.set_taints(name, taint(names.STEERING_TAINT, "PreferNoSchedule", str(int(expiry))))
    cluster.start_operator().ready()
    cluster.apply({next(iter(TAINTS)): {"includePreferNoSchedule": True}})
    assert cluster.settle()["totals"]["evicted"] == 0
    assert list(cluster.taints()) == ["b"]


def test_a_taint_that_arrives_between_our_read_and_our_patch_is_kept(cluster, proxy):
    cluster.grant("steering")
    shunned(cluster).process.kill()
    slow = proxy.inject("GET /api/v1/nodes/a$", times=1, delay=2)
    cluster.start_operator(server=proxy.url).ready()
    cluster.apply(low(), steering=STEERING)
    wait_for(lambda: slow.hits, "the read")
    time.sleep(0.5)
    cluster.kubectl("taint", "node", "a", "late:PreferNoSchedule")
    assert outcomes(cluster.settle()) == {"Moved": 1}
    assert (list(cluster.taints("late")), cluster.taints()) == (["a"], {})
    assert len(proxy.seen("PATCH /api/v1/nodes/a")) == 3  # refused, placed, lifted


def test_a_stateful_sets_pod_is_steered_until_its_replacement_exists(cluster):
    cluster.grant("steering")
    shunned(cluster, kind="StatefulSet")
    cluster.kubelets.stop_seconds = 12
    cluster.apply(low(), steering=STEERING)
    assert outcomes(cluster.settle()) == {"Moved": 1}


def test_a_scheduler_set_against_the_forecast_leads_to_longer_and_longer_back_offs(cluster):
    profiles = [{"schedulerName": "default-scheduler", "plugins": ONLY_FIT, "pluginConfig": [PACKING]}]
    operator = cluster.begin([*nodes("a", "b"), deployment("web", 6, cpu="500m")], {"web": {"a": 6}}, profiles=profiles)
    cluster.apply(low(), safeguards={"initialBackoff": "5s"})
    cluster.until(lambda status: outcomes(status) == {"Returned": 2})
    backoff = wait_for(
        lambda: next((b for b in cluster.ledger().backoffs.values() if b.count == 2), None), "the ledger"
    )
    assert 6 < backoff.until - time.time() <= 10
    time.sleep(4)
    assert (
        cluster.status()["totals"]["evicted"]
        == operator.metric("descheduler_operator_forecasts_total", result="miss")
        == 2
    )
    assert "Returned; left alone until" in cluster.spared("BackedOff")["message"]


def test_an_autoscaler_that_packs_what_we_spread_leads_to_a_back_off(cluster):
    cluster.begin([*nodes("a", "spare0"), deployment("web", 4, cpu="700m")], {"web": {"a": 4}})
    stop = threading.Event()

    def pack():
        """Removes the spare node once it is in use, and adds a new one when its pod is back."""
        for number in count():
            while not any(pod.ready and pod.node != "a" for pod in cluster.pods_of("web")):
                if stop.wait(0.1):
                    return
            time.sleep(1)
            cluster.set_taints(f"spare{number}", taint("ToBeDeletedByClusterAutoscaler"))
            cluster.kubectl("delete", "pods", f"--field-selector=spec.nodeName=spare{number}")
            with suppress(ApiError):
                cluster.client.call("DELETE", f"/api/v1/nodes/spare{number}")
            cluster.client.create(node(f"spare{number + 1}"))

    autoscaler = threading.Thread(target=pack)
    autoscaler.start()
    try:
        cluster.apply(low())
        assert "something is undoing our moves" in cluster.spared("MovesUndone")["message"]
        assert cluster.settle(cycles=4)["totals"]["evicted"] == 4
    finally:
        stop.set()
        autoscaler.join()
    assert cluster.events("MovesUndone")


def test_with_every_strategy_on_a_generated_cluster_settles_as_simulated(cluster, live_seed):
    generated_nodes, workloads, layout = generated.disordered(random.Random(live_seed))
    cluster.grant("steering")
    operator = cluster.begin([*generated_nodes, *workloads], layout)
    everything = policy(generated.EVERY_STRATEGY, interval="1s", steering=STEERING if live_seed % 2 else {})
    simulation = cluster.simulate(everything)
    with cluster.least_ready() as least:
        cluster.client.create(everything)
        settled = cluster.settle(seconds=240)["totals"]
        assert cluster.settle(cycles=10)["totals"] == settled
    assert_agrees(simulation, settled["evicted"])
    assert settled["outcomes"].keys() <= {"Moved"}
    assert min(least.values()) >= 1
    assert operator.metric("descheduler_operator_forecasts_total", result="miss") == 0
    assert cluster.taints() == {}
