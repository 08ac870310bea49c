"""Every eviction is followed to its outcome, and a bad one is not repeated."""

import math
import time
from datetime import datetime

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import EVICTED, PODS, nodes, outcomes
from tests.support.shapes import TAINTS, resource
from tests.support.webhooks import intercept_evictions

IMPATIENT = {"readyTimeout": "2s", "schedulingTimeout": "2s"}


def one_on_each(cluster, *apps, **options):
    workloads = [deployment(app, 2, terminationGracePeriodSeconds=2, **options) for app in apps]
    return cluster.begin([*nodes("a", "b"), *workloads], {app: {"a": 1, "b": 1} for app in apps}, ["a"])


def test_a_replacement_that_never_starts_fails_and_the_back_off_survives_a_restart(cluster):
    operator = cluster.begin([*nodes("a", "b"), deployment("web", 4)], {"web": {"a": 4}}, ["a"])
    cluster.kubelets.start_seconds = lambda _: math.inf
    cluster.apply(TAINTS, safeguards=IMPATIENT)
    (eviction,) = cluster.until(lambda status: outcomes(status) == {"Failed": 1})["recentEvictions"]
    assert "was not Ready in time; its workload is left alone until 20" in eviction["message"]
    assert operator.metric("descheduler_operator_outcomes_total", outcome="Failed") == 1
    wait_for(lambda: cluster.ledger().backoffs, "the ledger")
    operator.process.kill()
    cluster.kubelets.reset()
    successor = cluster.start_operator().ready()
    wait_for(lambda: len(successor.records("Cycle planned")) > 2, "cycles")
    assert eviction["message"][-20:] in cluster.spared("BackedOff")["message"]
    assert (cluster.gone(), cluster.status()["totals"]) == (1, {"evicted": 1, "outcomes": {"Failed": 1}})


def test_a_replacement_that_is_never_scheduled_is_pending(cluster):
    one_on_each(cluster, "web", kind="StatefulSet")
    cluster.plane.stop("kube-scheduler")
    cluster.apply(TAINTS, safeguards=IMPATIENT)
    status = cluster.until(lambda status: outcomes(status) == {"Pending": 1})
    assert "left alone until" in status["recentEvictions"][0]["message"]
    (event,) = wait_for(
        lambda: [e for e in cluster.events("ReplacementPending") if e["involvedObject"]["kind"] == "StatefulSet"],
        "the event",
    )
    assert event["type"] == "Warning"


def test_a_replacement_that_is_never_created_fails(cluster):
    one_on_each(cluster, "web")
    quota = {"hard": {"pods": "9"}}  # admission refuses every pod while a quota's use is unknown
    cluster.client.create(resource("v1", "ResourceQuota", "unknown", "default", spec=quota, status=quota))
    cluster.apply(TAINTS, safeguards=IMPATIENT)
    status = cluster.until(lambda status: outcomes(status) == {"Failed": 1})
    assert status["recentEvictions"][0]["message"].startswith("no replacement was created in time")


def test_each_attempt_and_outcome_is_logged_and_the_owner_hears_of_it(cluster):
    operator = one_on_each(cluster, "web")
    pod = next(pod for pod in cluster.pods_of("web") if pod.node == "a")
    cluster.apply(TAINTS)
    (eviction,) = cluster.settle()["recentEvictions"]
    (attempted,), (finished,) = operator.records("Eviction attempted"), operator.records("Eviction finished")
    shared = {
        "id": eviction["id"],
        "pod": pod.key,
        "podUID": pod.uid,
        "owner": "Deployment/web",
        "policy": "default",
        "generation": 1,
    }
    shared |= {"strategy": next(iter(TAINTS)), "figures": {"untoleratedTaints": 1}, "node": "a", "expectedNodes": ["b"]}
    assert attempted | shared | {"result": "Accepted"} == attempted
    assert finished | shared | {"outcome": "Moved", "actualNode": "b"} == finished
    assert abs(datetime.fromisoformat(attempted["time"]).timestamp() - time.time()) < 60
    assert eviction["id"] in cluster.kubectl("describe", "deployment", "web")


def deny_evictions(cluster, code, message):
    """Returns the list of the evictions that the webhook has seen."""
    seen = []

    def review(request):
        seen.append(request["object"])
        return {"code": code, "message": message}

    intercept_evictions(cluster, review)
    return seen


@pytest.mark.parametrize(("code", "kind"), [(400, "Deployment"), (429, "StatefulSet"), (500, "Deployment")])
def test_a_webhooks_denial_spends_the_limit_and_is_backed_off_from(cluster, kind, code):
    one_on_each(cluster, "first", "second", kind=kind)
    uid = next(pod.uid for pod in cluster.pods_of("first") if pod.node == "a")
    seen = deny_evictions(cluster, code, "will be rolled by its operator")
    cluster.apply(TAINTS, interval="1h", maxNoOfPodsToEvictTotal=1)
    cluster.spared("AdmissionDenied")
    wait_for(lambda: cluster.ledger().backoffs, "the ledger")
    assert cluster.ledger().accounts["default"].counters.total == 1
    assert [eviction["deleteOptions"]["preconditions"] for eviction in seen] == [{"uid": uid}]
    cluster.edit(interval="1s")
    assert cluster.settle()["totals"]["evicted"] == 0
    assert (len(seen), cluster.spared("AdmissionDenied")["count"]) == (2, 2)


def test_an_eviction_that_a_webhook_finishes_holds_its_limit_until_it_ends(cluster):
    operator = one_on_each(cluster, "first", "second", annotations={names.REQUEST_EVICT_ONLY: ""})
    seen = deny_evictions(cluster, 429, "Eviction triggered evacuation of VMI")
    cluster.apply(TAINTS, maxNoOfPodsToEvictPerNode=1)
    cluster.until(lambda status: outcomes(status) == {"InProgress": 1})
    assert seen[0]["metadata"]["annotations"]["requested-by"] == "sigs.k8s.io/descheduler"  # or it is a drain's
    path = f"{PODS}/{seen[0]['metadata']['name']}"
    cluster.client.patch(path, {"metadata": {"annotations": {names.EVICTION_IN_PROGRESS: ""}}})
    time.sleep(4)
    assert (len(seen), operator.metric(EVICTED, result="background"), operator.metric(EVICTED, result="success")) == (
        1,
        1,
        0,
    )
    cluster.client.call("DELETE", path)
    cluster.until(lambda status: outcomes(status) == {"Removed": 1, "InProgress": 1})
    assert operator.metric(EVICTED, result="success") == 1
