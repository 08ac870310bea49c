"""`kubectl describe deschedulerpolicy` is enough to tell why nothing was evicted."""

import json
import time

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import deployment, node, policy
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import nodes
from tests.support.shapes import TAINTS, low, on_nodes, taint

SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def described(cluster):
    """What kubectl shows, as status and as events, with its line wrapping undone."""
    assert cluster.settle(cycles=1)["totals"]["evicted"] == 0
    status, events = " ".join(cluster.kubectl("describe", "deschedulerpolicy", "default").split()).split(" Events: ")
    return status, events


def test_it_counts_the_pods_that_each_protection_holds(cluster):
    workloads = [deployment("cache", 3, cpu="700m", volumes=SCRATCH), deployment("solo", 1, cpu="700m")]
    operator = cluster.begin([*nodes("a", "b"), *workloads], {"cache": {"a": 3}, "solo": {"a": 1}})
    cluster.apply(low())
    status, events = described(cluster)
    assert f"Count: 3 Examples: {' '.join(pod.key for pod in cluster.pods_of('cache'))}" in status
    assert "Add PodsWithLocalStorage to podProtections.defaultDisabled" in status
    assert "spared 3 PodsWithLocalStorage, 1 LastReadyPod" in events
    assert operator.metric("descheduler_operator_spared_pods", reason="PodsWithLocalStorage") == 3
    (merged,) = wait_for(
        lambda: [event for event in cluster.events("NothingToEvict") if event["count"] >= 3], "repeats"
    )
    assert cluster.events("NothingToEvict") == [merged]


def test_it_says_that_pods_relieve_nothing_or_why_they_would_come_back(cluster):
    homebound = deployment("fond", 2, cpu="1300m", affinity=on_nodes(names.HOSTNAME, "a", weight=100))
    operator = cluster.begin(
        [*nodes("a", "b"), homebound, deployment("light", 2, cpu=None)], {"fond": {"a": 2}, "light": {"a": 2}}
    )
    cluster.apply(low())
    status, events = described(cluster)
    assert "so moving it relieves nothing (it has no cpu requested)" in status
    assert "the scheduler prefers a to b, by 200 points of NodeAffinity" in status
    assert "NodeAffinity" in events
    assert operator.metric("descheduler_operator_spared_pods", reason="NoRelief") == 2


def test_it_names_the_node_that_is_nearest_to_underutilized(cluster):
    operator = cluster.begin([*nodes("a", "b", "c"), deployment("web", 6, cpu="1")], {"web": {"a": 3, "b": 2, "c": 1}})
    cluster.apply(low())
    sentence = "the nearest, c, has 25% of its cpu requested, above the threshold of 20%; change thresholds.cpu"
    assert all(sentence in part for part in described(cluster))
    assert operator.metric("descheduler_operator_nodes", **{"class": "Appropriate"}) == 2


def test_it_shows_requested_beside_used_and_which_it_judges(cluster):
    cluster.lay_out([node("a"), deployment("web", 2, cpu="920m")], {"web": {"a": 2}})
    cluster.measure({"web": 20})
    operator = cluster.start_operator().ready()
    cluster.apply(low())
    sentence = "Node a has 46% of its cpu requested and 1% used. This policy judges requested; kubectl top shows used."
    assert all(sentence in part for part in described(cluster))
    (report,) = cluster.status()["nodes"]
    assert (report["requested"]["cpu"], report["used"]["cpu"], report["judgedBy"]) == (46, 1, "requested")
    assert cluster.kubectl("top", "node", "--no-headers").split()[2] == "1%"
    assert (
        operator.metric("descheduler_operator_node_load_percent", figure="used", resource="cpu", statistic="max") == 1
    )


def test_it_warns_of_a_hot_node_that_requests_little(cluster):
    cluster.lay_out([*nodes("a", "b"), deployment("web", 2, cpu="500m")], {"web": {"a": 2}})
    cluster.measure({"web": 1980})
    operator = cluster.start_operator().ready()
    cluster.apply(low())
    status, events = described(cluster)
    assert "Node a has 25% of its cpu requested and 99% used" in status
    assert "set metricsUtilization.source to KubernetesMetrics" in status
    assert "Warning HiddenLoad" in events
    assert operator.metric("descheduler_operator_notes", reason="HiddenLoad") == 1


def test_it_names_the_autoscalers_taint_and_whether_steering_would_help(cluster):
    operator = cluster.begin([*nodes("a", "b"), deployment("web", 4, cpu="700m")], {"web": {"a": 4}})
    candidate = taint(names.DELETION_CANDIDATE_TAINT, "PreferNoSchedule", "1700000000")
    cluster.set_taints("b", candidate)
    cluster.apply(low())
    status, events = described(cluster)
    assert all(
        f"replacements avoid b for its taint {names.DELETION_CANDIDATE_TAINT}=1700000000" in part
        for part in (status, events)
    )
    assert "Set steering.mode to SoftTaint" in status
    assert operator.metric("descheduler_operator_spared_pods", reason="NeedsSteering") == 4
    assert cluster.condition("Degraded", False)  # the lack of metrics.k8s.io is no fault here

    cluster.set_taints("b", candidate, *(taint(f"soft{n}", "PreferNoSchedule") for n in range(8)))
    assert "steering would not fix it" in cluster.spared("WouldReturn")["message"]
    cluster.set_taints("b", candidate | {"value": str(int(time.time()))})
    summary = cluster.until(lambda status: "safeguards.deletionCandidateAge" in status["summary"])["summary"]
    assert f"replacements avoid b for its taint {names.DELETION_CANDIDATE_TAINT}" in summary


def test_a_threshold_on_a_resource_that_no_node_has_is_reported(cluster):
    cluster.begin(nodes("a", "b"), {})
    cluster.apply(low(resource="memroy"))
    assert "a threshold on memroy, which no node has; the nearest is memory" in cluster.condition("Degraded")["message"]


def test_text_from_a_policy_stays_text(cluster):
    name = 'x"} 1\n2026 ERROR [red]forged\x1b[2J'
    hostile = policy(TAINTS, interval="1s")
    hostile["spec"]["profiles"][0]["name"] = name
    operator = cluster.start_operator("--log-format=text")
    cluster.lay_out([*nodes("a", "b"), deployment("web", 2)], {"web": {"a": 1, "b": 1}}, ["a"])
    pod = next(pod for pod in cluster.pods_of("web") if pod.node == "a")
    shown = cluster.command("explain", "pod", pod.key, "-f", "-", stdin=json.dumps(hostile).encode()).stdout
    assert "[red]forged\\x1b[2J" in shown and "\x1b" not in shown
    cluster.client.create(hostile)
    cluster.settle()
    assert operator.metric("descheduler_pods_evicted_total", profile=name) == 1
    log = operator.process.log.read_text()
    assert f"profile={json.dumps(name)}" in log and "\x1b" not in log and "\n2026 ERROR" not in log
