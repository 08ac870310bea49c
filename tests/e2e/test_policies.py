"""A policy's life: applied, edited, suspended and deleted."""

import json
import time

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.controller.policies import PATH
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.programs import SandboxError
from tests.support.cluster import EVICTED, nodes, outcomes, refuses_unknown_keys
from tests.support.collector import Collector, attributes
from tests.support.paths import ROOT
from tests.support.proxy import EVICTION
from tests.support.shapes import TAINTS, budget, low
from tests.support.world import UNPACED


def retiring(cluster, replicas=4, *extra):
    return cluster.begin([*nodes("a", "b"), deployment("web", replicas), *extra], {"web": {"a": replicas}}, ["a"])


@pytest.fixture
def collector(monkeypatch):
    """The standard variables name it, for the operators that the test starts."""
    with (collector := Collector()).over_http() as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
        yield collector


def test_a_dry_run_changes_no_pod_and_an_edit_runs_at_once(cluster, collector):
    operator = retiring(cluster)
    cluster.apply(TAINTS, interval="1h", dryRun=True, safeguards={"maxUnavailablePerWorkload": 2})
    cluster.kubectl("wait", "--for=condition=Ready", "deschedulerpolicy/default")
    status = cluster.status()
    assert (status["mode"], status["lastCycle"]["evicted"], status["totals"]["evicted"]) == ("DryRun", 2, 0)
    time.sleep(2)
    assert cluster.gone() == operator.metric(EVICTED) == 0

    cluster.edit(dryRun=False)
    status = cluster.until(lambda status: outcomes(status)["Moved"] == 2, seconds=20)
    assert status["lastCycle"]["evicted"] == status["lastCycle"]["strategies"][0]["evicted"] == cluster.gone() == 2
    labels = {
        "result": "success",
        "strategy": next(iter(TAINTS)),
        "profile": "default",
        "namespace": "default",
        "node": "a",
    }
    assert operator.metric(EVICTED, policy="default", **labels) == 2
    for name in ("loop", "descheduler_loop", "strategy", "descheduler_strategy"):
        assert operator.metric(f"descheduler_{name}_duration_seconds_count", policy="default") == 2
    assert "\ndescheduler_pods_evicted{" in operator.get("/metrics")[1]
    assert [event["involvedObject"]["kind"] for event in cluster.events(next(iter(TAINTS)))] == ["Pod", "Pod"]

    head, row = cluster.kubectl("get", "dsp", "-o", "wide").splitlines()
    assert head.split() == ["NAME", "READY", "MODE", "LAST", "RUN", "EVICTIONS", "AGE", "SUMMARY"]
    assert row.split()[:3] + row.split()[4:5] == ["default", "True", "Active", "2"]
    assert row.endswith("Evicted 2 pods: 2 for RemovePodsViolatingNodeTaints.")

    assert operator.stop() == 0  # which sends the last spans
    assert collector.resource["service.name"] == names.PRODUCT
    assert sorted(attributes(span)["dryRun"] for span in collector.named("cycle")) == [False, True]
    assert [attributes(span)["outcome"] for span in collector.named("eviction")] == ["Moved", "Moved"]


def test_a_suspension_takes_hold_in_the_middle_of_a_cycle(cluster):
    retiring(cluster, 8)
    cluster.kubelets.start_seconds = lambda _: 3
    cluster.apply(TAINTS, interval="1h", safeguards=UNPACED | {"maxInFlight": 1})
    assert cluster.until(lambda status: status["totals"]["evicted"] == 1)["lastCycle"]["planned"] == 7
    cluster.edit(suspend=True)
    cluster.until(lambda status: status["mode"] == "Suspended" and outcomes(status)["Moved"])
    time.sleep(3)
    assert cluster.gone() == 1


def test_a_deleted_policy_stops_and_never_hangs(cluster):
    operator = retiring(cluster, 8)
    cluster.kubelets.start_seconds = lambda _: 2
    cluster.apply(TAINTS, safeguards={"maxUnavailablePerWorkload": 1})
    cluster.apply(TAINTS, "other", dryRun=True)
    cluster.until(lambda status: status["totals"]["evicted"] == 1)
    cluster.kubectl("delete", "deschedulerpolicy", "default", "--timeout=5s")
    time.sleep(5)
    assert cluster.gone() == 1
    assert 'policy="default"' not in operator.get("/metrics")[1]
    assert operator.stop() == 0
    assert "finalizers" not in cluster.client.call("GET", f"{PATH}/other")["metadata"]
    cluster.kubectl("delete", "deschedulerpolicy", "other", "--timeout=5s")


def test_two_policies_share_a_workloads_availability(cluster):
    retiring(cluster)
    with cluster.least_ready() as least:
        cluster.apply(TAINTS, "one")
        cluster.apply(low(1, 2), "two")
        wait_for(lambda: cluster.counts()["a"] == 0, "the node to empty")
        total = sum(cluster.settle(name)["totals"]["evicted"] for name in ("one", "two"))
    assert (least["web"], total) == (3, 4)


def test_a_bad_policy_stalls_alone_and_recovers_when_corrected(cluster):
    retiring(cluster, 2)
    cluster.apply(TAINTS, "bad", nodeSelector="pool in general")
    cluster.apply(TAINTS | {"DefaultEvictor": {"priorityThreshold": {"name": "absent"}}}, "classless")
    cluster.apply(TAINTS, "good", dryRun=True)
    assert cluster.condition("Stalled", name="bad")["message"].startswith("spec.nodeSelector: 'pool in general' is not")
    message = cluster.condition("Stalled", name="classless")["message"]
    assert message.startswith("spec.profiles[0].pluginConfig[1].args.priorityThreshold.name: there is no PriorityClass")
    assert cluster.condition("Ready", False, "bad") and cluster.condition("Ready", name="good")
    assert cluster.gone() == 0
    cluster.edit("bad", nodeSelector=None)
    assert cluster.settle("bad")["totals"]["evicted"] == 2


def test_a_misspelt_dry_run_never_runs_live(cluster):
    retiring(cluster)
    typo = json.dumps(objects.policy(TAINTS, dryrun=True))
    with pytest.raises(SandboxError, match=r"spec\.dryrun is unknown here: write dryRun"):
        cluster.kubectl("apply", "--validate=false", "-f", "-", stdin=typo)

    cluster.kubectl("delete", "validatingadmissionpolicybinding", f"known-keys.{names.GROUP}")
    try:
        wait_for(lambda: not refuses_unknown_keys(cluster.client), "admission to let go")
        cluster.kubectl("apply", "--validate=false", "-f", "-", stdin=typo)
        assert cluster.condition("Stalled")["message"] == "spec.dryrun: unknown key; the nearest valid one is dryRun"
    finally:
        cluster.kubectl("apply", "-k", ROOT / "crds")
        wait_for(lambda: refuses_unknown_keys(cluster.client), "admission to resume")
    assert cluster.gone() == 0


def test_a_budgets_refusal_is_a_normal_result(cluster):
    operator = retiring(cluster, 4, budget("web", minAvailable=4))
    cluster.apply(TAINTS, interval="1h", safeguards={"enabled": False}, evictionFailureEventNotification=True)
    status = cluster.until(
        lambda status: status["lastCycle"]["spared"][:1] and status["lastCycle"]["spared"][0]["count"] == 4
    )
    assert status["lastCycle"]["spared"][0]["reason"] == "DisruptionBudget"
    assert cluster.condition("Ready") and cluster.condition("Degraded", False)
    assert cluster.gone() == operator.metric(EVICTED, result="success") == 0
    assert operator.metric(EVICTED, result="error") == 4
    wait_for(lambda: len(cluster.events("EvictionFailed")) == 4, "the events")


def test_limits_and_the_grace_period_reach_the_api(cluster):
    operator = retiring(cluster)
    cluster.kubelets.stop_seconds = 600
    cluster.apply(
        TAINTS, interval="1h", safeguards={"enabled": False}, maxNoOfPodsToEvictPerNode=3, gracePeriodSeconds=77
    )
    cluster.until(lambda status: outcomes(status)["Moved"] == 3)
    pods = cluster.client.items("/api/v1/namespaces/default/pods")
    stopping = [pod["metadata"] for pod in pods if "deletionTimestamp" in pod["metadata"]]
    assert [metadata["deletionGracePeriodSeconds"] for metadata in stopping] == [77, 77, 77]
    assert operator.metric(EVICTED, result="maximum number of evicted pods per node reached") == 1


def test_no_cycle_runs_before_the_caches_have_synced(cluster, proxy):
    cluster.lay_out([*nodes("a", "b"), deployment("web", 2)], {"web": {"a": 2}}, ["a"])
    cluster.apply(TAINTS)
    slow = proxy.inject(r"GET /apis/policy/v1/poddisruptionbudgets\?limit=500", delay=6)
    operator = cluster.start_operator(server=proxy.url)
    wait_for(lambda: slow.hits, "the list")
    time.sleep(3)
    assert operator.get("/readyz") == (503, "poddisruptionbudgets are not listed yet\n")
    assert operator.get("/healthz")[0] == 200
    assert not operator.records("Cycle planned") and not proxy.seen(EVICTION)
    assert cluster.settle()["totals"]["evicted"] == 2
    assert len(proxy.seen(r"GET /api/v1/(pods|nodes)\?limit")) == 2  # cycles list nothing


def test_outside_its_windows_a_policy_says_when_the_next_opens(cluster):
    retiring(cluster)
    opens = (time.time() // 3600 + 3) * 3600
    cluster.apply(TAINTS, windows=[{"schedule": f"0 {time.gmtime(opens).tm_hour} * * *", "duration": "1h"}])
    status = cluster.until(lambda status: status["nextWindow"] == timestamp(opens))
    assert status["summary"] == f"Outside its windows; the next opens at {timestamp(opens)}."
    time.sleep(2)
    assert cluster.gone() == 0
    cluster.edit(windows=[{"schedule": "* * * * *", "duration": "5m", "timeZone": "Asia/Kolkata"}])
    assert "nextWindow" not in cluster.until(lambda status: status["totals"]["evicted"])
