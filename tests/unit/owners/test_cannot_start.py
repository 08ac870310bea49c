"""Replacements that a quota would refuse, or that would wait for a disk for ever."""

import pytest

from descheduler_operator.cluster.names import HOSTNAME
from descheduler_operator.owners.base import When
from descheduler_operator.owners.model import succession_in
from tests.support.shapes import TAINTS, mounting, resource, volume
from tests.support.world import UNPACED, World, evicted, reasons, retiring

OLD = {"PodLifeTime": {"maxPodLifeTimeSeconds": 60}}
SIZED = {"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}}


def quota(name, used, hard, **spec):
    status = {"hard": {name: hard}, "used": {name: used}}
    return resource("v1", "ResourceQuota", "team", "default", spec=spec, status=status)


def of_priority(name):
    return {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [name]}]}


def team(*more, replicas=2):
    world = World(retiring("a", "16"), "b", "c", *more)
    return world.run("web", {"a": replicas}, container=SIZED, priorityClassName="gold")


@pytest.mark.parametrize(
    ("limit", "moves"),
    [
        (quota("count/pods", "2", "1"), False),
        (quota("requests.cpu", "2", "2"), True),
        (quota("cpu", "2", "1900m"), False),
        (quota("limits.cpu", "4", "4"), True),
        (quota("limits.cpu", "4", "3"), False),
        (quota("limits.memory", "0", "9Gi"), False),  # its containers set none
        (quota("requests.example.test/gpu", "2", "1"), True),
        (quota("pods", "2", "1e30"), True),
        (quota("pods", "2", "1", scopes=["BestEffort"]), True),
        (quota("pods", "2", "1", scopes=["Terminating"]), True),
        (quota("pods", "2", "1", scopes=["CrossNamespacePodAffinity"]), True),
        (quota("pods", "2", "1", scopes=["NotTerminating", "NotBestEffort"]), False),
        (quota("pods", "2", "1", scopeSelector=of_priority("gold")), False),
        (quota("pods", "2", "1", scopeSelector=of_priority("tin")), True),
    ],
)
def test_a_pod_stays_if_a_quota_would_refuse_its_replacement(limit, moves):
    plan = team(limit).plan(TAINTS)
    assert (evicted(plan), reasons(plan)) == (
        (["web-0"], {"MaxUnavailable": 1}) if moves else ([], {"NoReplacement": 2})
    )


@pytest.mark.parametrize(("hard", "when"), [("2", When.AFTER_EXIT), ("3", When.AT_ONCE)])
def test_under_a_full_quota_the_replacement_comes_once_the_old_pod_has_gone(hard, when):
    snapshot = team(quota("pods", "2", hard)).snapshot()
    assert succession_in(snapshot, snapshot.pods.records[0]).when is when


@pytest.mark.parametrize(("hard", "moves"), [("5", 4), ("7", 2), ("9", 4)])
def test_replacements_that_start_at_once_share_what_a_quota_has_to_spare(hard, moves):
    assert len(team(quota("pods", "5", hard), replicas=5).plan(TAINTS, safeguards=UNPACED).moves) == moves


def test_two_pods_that_come_back_larger_do_not_count_on_the_same_room():
    world = team(quota("requests.cpu", "300m", "1300m"), replicas=3)
    for name in ("web-0", "web-1", "web-2"):
        world.pod(name)["metadata"]["generation"] = 2
        world.pod(name)["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "100m"}}
    plan = world.plan(TAINTS, safeguards=UNPACED)
    assert (evicted(plan), reasons(plan)) == (["web-0"], {"OneAtATime": 2})


@pytest.mark.parametrize(("rivals_cpu", "moves"), [("1", []), ("2", ["web-0"])])
def test_a_full_quotas_share_is_not_given_up_to_a_workload_that_waits_for_it(rivals_cpu, moves):
    world = team(quota("requests.cpu", "4", "4")).run("rival", {"b": 1}, cpu=rivals_cpu, spec={"replicas": 2})
    world.named("ReplicaSet", "rival")["metadata"]["uid"] = "default/rival"
    assert evicted(world.plan(TAINTS)) == moves


def sharing_a_disk(*more, **web):
    return World("a", "b", *volume("files"), *more).run("web", {"a": 2}, volumes=mounting("files"), **web)


def test_a_restart_too_waits_for_the_pod_that_keeps_its_disk_unless_it_must_come_back_beside_it():
    assert reasons(sharing_a_disk().plan(OLD)) == {"NoReplacement": 2}
    assert evicted(sharing_a_disk(nodeSelector={HOSTNAME: "a"}).plan(OLD)) == ["web-0"]


def test_a_volume_that_is_never_attached_holds_nobody():
    driver = resource("storage.k8s.io/v1", "CSIDriver", "disk.example.test", spec={"attachRequired": False})
    assert evicted(sharing_a_disk(driver).plan(OLD)) == ["web-0"]
