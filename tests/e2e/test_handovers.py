"""A surge starts the new pod before it evicts the old, and whatever happens meanwhile, no pod stays detached."""

import asyncio
import math

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.controller import ledger
from descheduler_operator.controller.policies import PATH
from descheduler_operator.engine.steps import Answer, Attach, Detach
from descheduler_operator.kube import evictions
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import EVICTED, OURS, PODS, nodes, outcomes
from tests.support.proxy import EVICTION
from tests.support.shapes import TAINTS, budget

SURGE = {"singleReplica": "Surge"}
POD_PATCH = "PATCH .*/pods/"


def to_be_surged(cluster, *apps, extra=()):
    """Their replacements do not start until `cluster.kubelets.reset()`."""
    cluster.grant("surge")
    workloads = [deployment(app, 1) for app in apps]
    cluster.lay_out([*nodes("a", "b"), *workloads, *extra], {app: {"a": 1} for app in apps}, ["a"])
    cluster.kubelets.start_seconds = lambda _: math.inf


def half_way(cluster, app):
    """Waits for the detached pod and its placed replacement."""

    def find():
        old, new = ([p for p in cluster.pods_of(app) if p.node and p.detached is is_old] for is_old in (True, False))
        return old and new and (old[0], new[0])

    return wait_for(find, f"a handover of {app}")


def test_a_single_replica_whose_budget_allows_nothing_moves_with_no_gap_and_no_revision(cluster):
    to_be_surged(cluster, "solo", extra=[budget("solo", maxUnavailable=0)])
    operator = cluster.start_operator()
    with cluster.least_ready() as least:
        cluster.apply(TAINTS, safeguards=SURGE)
        old, _ = half_way(cluster, "solo")
        with pytest.raises(Exception, match="declare no controller"):
            cluster.kubectl("drain", "a", "--dry-run=client")
        cluster.kubelets.reset()
        status = cluster.settle()
    cluster.wait_until_whole({"solo": 1})
    assert (outcomes(status), cluster.counts(), least) == ({"Moved": 1}, {"b": 1}, {"solo": 1})
    assert cluster.pods_of("solo")[0].owner.uid == old.owner.uid
    assert cluster.kubectl("get", "deployment", "solo", "-o", "jsonpath={.metadata.generation}") == "1"
    assert operator.metric(EVICTED, result="success") == 1


def test_a_patch_reaches_no_other_pod_and_loses_nobody_elses_change(cluster, proxy):
    to_be_surged(cluster, "solo")
    (pod,) = cluster.pods_of("solo")
    kubeconfig = cluster.plane.write_kubeconfig("patcher", {"token": cluster.token()}, server=proxy.url)
    about = {"namespace": "default", "name": pod.name, "uid": pod.uid, "replica_set_uid": pod.owner.uid}
    about["template_hash"] = pod.template.labels[names.TEMPLATE_HASH]
    path, anchor = f"{PODS}/{pod.name}", cluster.client.call("GET", "/api/v1/nodes/a")["metadata"]
    owners = cluster.client.call("GET", path)["metadata"]["ownerReferences"]
    owners.append({"apiVersion": "v1", "kind": "Node", "name": "a", "uid": anchor["uid"]})

    async def answers():
        async with Api.connect(Target(str(kubeconfig))) as api:

            async def send(request):
                return (await evictions.send(api, request)).answer

            assert await send(Detach(**about | {"uid": "another"}, until=1)) is Answer.GONE
            slow = proxy.inject("GET .*/pods/", times=1, delay=1)
            detaching = asyncio.create_task(send(Detach(**about, until=1)))
            await asyncio.to_thread(wait_for, lambda: slow.hits, "the read")
            await asyncio.sleep(0.3)
            cluster.client.patch(path, {"metadata": {"ownerReferences": owners}})
            return [await detaching, *[await send(each) for each in (Detach(**about, until=2), *[Attach(**about)] * 2)]]

    assert asyncio.run(answers()) == [Answer.ACCEPTED, Answer.GONE, Answer.ACCEPTED, Answer.ACCEPTED]
    assert cluster.client.call("GET", path)["metadata"]["ownerReferences"] == owners
    cluster.wait_until_whole({"solo": 1})
    assert cluster.gone() == 0


def test_the_operator_is_killed_at_each_step_of_a_handover(cluster, proxy):
    def kill_when(has_happened, fault=None):
        operator = cluster.start_operator(server=proxy.url)
        wait_for(has_happened, "the next step")
        operator.process.kill()
        if fault:
            fault.times = 0

    def kill_at(pattern, **what):
        fault = proxy.inject(pattern, **what)
        kill_when(lambda: fault.hits, fault)

    to_be_surged(cluster, "solo")
    cluster.apply(TAINTS, safeguards=SURGE)
    with cluster.least_ready() as least:
        kill_at("GET .*/pods/", delay=30)  # it is in the ledger, and not begun
        kill_at(POD_PATCH, delay=30)  # the pod is detached, and the reply is lost
        _, new = half_way(cluster, "solo")
        kill_when(lambda: any(attempt.landed for attempt in cluster.ledger().open_attempts))
        cluster.kubelets.reset()
        kill_at(EVICTION, status=500)  # the new pod has taken over
        kill_at(EVICTION, delay=30)  # the old one is evicted, and the reply is lost
        cluster.start_operator()
        status = cluster.until(lambda status: outcomes(status) == {"Moved": 1})
    cluster.wait_until_whole({"solo": 1})
    assert (least, status["totals"]["evicted"], cluster.pods_of("solo")[0].uid) == ({"solo": 1}, 1, new.uid)


def test_a_replacement_that_does_not_start_is_given_up_though_the_operator_is_killed_meanwhile(cluster, proxy):
    to_be_surged(cluster, "solo")
    proxy.inject(POD_PATCH, times=1)
    attaching = proxy.inject(POD_PATCH, status=500)
    operator = cluster.start_operator(server=proxy.url)
    cluster.apply(TAINTS, safeguards=SURGE | {"readyTimeout": "2s"})
    wait_for(lambda: attaching.hits, "the attachment")
    operator.process.kill()
    cluster.start_operator()
    (eviction,) = cluster.until(lambda status: outcomes(status) == {"Failed": 1})["recentEvictions"]
    cluster.wait_until_whole({"solo": 1})
    assert cluster.gone() == 0 and "attached again" in eviction["message"]


def test_a_pause_a_deleted_policy_and_a_stop_each_give_the_pod_back(cluster):
    to_be_surged(cluster, "solo")
    operator = cluster.start_operator()
    cluster.apply(TAINTS, safeguards=SURGE)
    half_way(cluster, "solo")
    assert "has acknowledged" in cluster.command("pause").stdout
    assert not cluster.kubectl("get", "pods", f"--selector={names.DETACHED}", "-o", "name")
    cluster.wait_until_whole({"solo": 1})

    cluster.command("resume")
    half_way(cluster, "solo")
    cluster.client.call("DELETE", f"{PATH}/default")
    cluster.wait_until_whole({"solo": 1})

    cluster.apply(TAINTS, safeguards=SURGE)
    half_way(cluster, "solo")
    assert operator.stop() == 0
    cluster.wait_until_whole({"solo": 1})
    assert cluster.gone() == 0


def test_whatever_others_do_half_way_every_deployment_ends_with_exactly_its_replicas(cluster):
    wanted = {"rolled": 1, "to-zero": 0, "grown": 2, "deleted": 0, "old-evicted": 1, "new-evicted": 1}
    to_be_surged(cluster, *wanted)
    cluster.start_operator()
    cluster.apply(TAINTS, safeguards=SURGE)
    pairs = {app: half_way(cluster, app) for app in wanted}
    cluster.kubectl("set", "image", "deployment/rolled", "app=example.test/app:2")
    cluster.kubectl("scale", "deployment/to-zero", "--replicas=0")
    cluster.kubectl("scale", "deployment/grown", "--replicas=2")
    cluster.kubectl("delete", "deployment/deleted")
    for pod in (pairs["old-evicted"][0], pairs["new-evicted"][1]):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        cluster.client.call("POST", f"{PODS}/{pod.name}/eviction", eviction)
    with cluster.least_ready() as least:
        cluster.kubelets.reset()
        cluster.wait_until_whole(wanted)
        cluster.settle()
    assert cluster.pods_of("rolled")[0].template.images == ("example.test/app:2",)
    assert least.items() >= {"rolled": 1, "grown": 1, "new-evicted": 1}.items()
    assert cluster.counts().keys() == {"b"} and not cluster.ledger().halts


def test_without_the_ledger_cleanup_attaches_at_once_and_a_successor_when_the_time_is_up(cluster):
    to_be_surged(cluster, "solo")

    def crash_half_way():
        operator = cluster.start_operator()
        cluster.apply(TAINTS, safeguards=SURGE)
        old, _ = half_way(cluster, "solo")
        operator.process.kill()
        cluster.client.call("DELETE", f"{OURS}/configmaps/{ledger.NAME}")
        cluster.client.call("DELETE", f"{PATH}/default")
        return old

    crash_half_way()
    assert "Attached 1 pod" in cluster.command("cleanup").stdout
    cluster.wait_until_whole({"solo": 1})

    old = crash_half_way()
    cluster.client.patch(f"{PODS}/{old.name}", {"metadata": {"annotations": {names.DETACHED_UNTIL: "1"}}})
    cluster.start_operator()
    cluster.wait_until_whole({"solo": 1})
    assert cluster.gone() == 0
