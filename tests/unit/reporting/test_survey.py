"""The findings that `advise`, status and the metrics share."""

import pytest

from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.engine import cycle
from descheduler_operator.planning.findings import Kind
from descheduler_operator.policy.status import timestamp
from descheduler_operator.reporting.remedies import REMEDIES
from descheduler_operator.sandbox.objects import node
from descheduler_operator.simulation.advice.policy import AdvisedPolicy
from tests.support.advice import MESSY_NOW, messy
from tests.support.counting import Census
from tests.support.shapes import apart, budget, near, on_nodes, spread, taint
from tests.support.world import NOW, World, terminating


def survey(snapshot, now):
    return cycle.findings(snapshot, AdvisedPolicy().spec, now)


def found(world):
    return {kind: [case.name for case in cases] for kind, cases in survey(world.snapshot(), NOW).items() if cases}


@pytest.mark.parametrize(("nodes", "variant"), [(30, 1), (60, 2), (150, 3)])
def test_the_counts_match_those_made_from_the_raw_json(nodes, variant):
    snapshot, _ = snapshot_file.load(messy(nodes, variant), "messy")
    counts = {kind.value: len(cases) for kind, cases in survey(snapshot, MESSY_NOW).items() if cases}
    counts.pop("FreeableNodes", None)  # only a planner can count those
    assert counts == Census(messy(nodes, variant)).counts()


def test_a_cluster_without_nodes_has_no_findings():
    assert not any(survey(Snapshot({}), NOW).values())


def test_one_node_or_one_zone_is_a_finding_only_where_there_is_another():
    assert found(World("a").run("web", {"a": 2})) == {}
    one_zone = World(node("a", zone="x"), node("b", zone="x")).run("web", {"a": 1, "b": 1}).run("db", {"a": 1})
    assert found(one_zone) == {}
    assert found(one_zone.add(node("c", zone="y")))["AllInOneZone"] == ["default/ReplicaSet/web"]


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("NodeAffinityBroken", {"affinity": on_nodes("disk", "ssd")}),
        ("NodeAffinityBroken", {"nodeSelector": {"disk": "ssd"}}),
        ("OffPreferredNodes", {"affinity": on_nodes("disk", "ssd", weight=1)}),
        ("AntiAffinityBroken", {"affinity": apart("db")}),
        ("PodAffinityBroken", {"affinity": near("cache")}),
    ],
)
def test_a_broken_rule_is_found_even_where_the_pod_may_not_move(kind, rule):
    world = World("a", node("b", labels={"disk": "ssd"})).run("db", {"a": 1}).run("cache", {"b": 1})
    world.run("web", {"a": 1}, annotations={"descheduler-operator.io/do-not-evict": "true"}, **rule)
    assert found(world) == {kind: ["default/web-0"]}


def test_a_taint_that_comes_and_goes_is_no_finding():
    world = World(node("a", taints=[taint()]), node("b", taints=[taint("node.kubernetes.io/disk-pressure")]))
    assert found(world.run("web", {"a": 1, "b": 1})) == {"TaintNotTolerated": ["default/web-0"]}


def test_hot_nodes_are_found_by_requests_and_by_usage():
    world = World("idle", "hidden", "both", "unread").run("web", {"idle": 1, "both": 1, "unread": 1}, cpu="3600m")
    used = {"idle": 400, "hidden": 3900, "both": 3700}
    samples = {name: (Sample(NOW, NOW, {"cpu": cpu, "memory": 0}),) for name, cpu in used.items()}
    world.usage = Usage(kubernetes=Readings(nodes=samples))
    assert found(world) == {
        "HotByUsage": ["hidden", "both"],
        "HotByRequests": ["unread"],
        "RequestsDisagreeWithUsage": ["idle"],
    }


def test_a_budget_that_is_only_spent_for_now_is_not_too_strict():
    world = World("a", "b").run("web", {"a": 1, "b": 1}).run("api", {"a": 1, "b": 1})
    world.add(budget("web", status={"desiredHealthy": 1}), budget("api", status={"desiredHealthy": 2}))
    assert found(world) == {"BudgetsNeverAllow": ["default/api"]}
    assert found(world.add(budget("web", "again")))["PodsBlockDrain"] == ["default/web-0", "default/web-1"]


def test_replicas_on_one_node_are_one_fault_whatever_else_that_breaks():
    world = World(node("a", zone="x"), node("b", zone="y"))
    world.run("dns", {"a": 2}, affinity=apart("dns", weight=100), topologySpreadConstraints=[spread("dns")])
    world.run("web", {"a": 2}, affinity=apart("web"))
    assert found(world) == {"AllOnOneNode": ["default/ReplicaSet/dns", "default/ReplicaSet/web"]}


def test_a_lost_node_and_its_pods_are_found_but_not_its_own_agents():
    world = World("a", "b", "c").run("web", {"a": 1, "b": 1}, cpu="3900m").run("agent", {"a": 1}, kind="DaemonSet")
    world.run("db", {"a": 1}, kind="StatefulSet", metadata=terminating())
    world.named("Node", "a")["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert found(world) == {
        "NodesNotReady": ["a"],
        "PodsOnLostNodes": ["default/db-0", "default/web-0"],
        "HotByRequests": ["b"],
    }


def test_a_pending_pod_that_no_move_would_help_is_given_its_cause():
    world = World("a", "b").run("huge", {"": 1}, cpu="64").run("lost", {"": 1}, nodeSelector={"pool": "gone"})
    assert list(map(str, survey(world.snapshot(), NOW)[Kind.UNSCHEDULABLE])) == [
        "default/huge-0 (no room on 2 nodes)",
        "default/lost-0 (node affinity on 2 nodes)",
    ]


def waiting(reason):
    return {"waiting": {"reason": reason}}


@pytest.mark.parametrize(
    ("group", "state", "restarts", "age", "kind"),
    [
        ("containerStatuses", waiting("CrashLoopBackOff"), 1, 60, "CrashLooping"),
        ("initContainerStatuses", waiting("CrashLoopBackOff"), 9, 3600, "CrashLooping"),
        ("containerStatuses", {"terminated": {"exitCode": 1}}, 600, 3600, "CrashLooping"),
        ("containerStatuses", {"terminated": {"exitCode": 1}}, 0, 60, None),
        ("containerStatuses", waiting("CreateContainerConfigError"), 0, 60, "CannotStart"),
        ("containerStatuses", waiting("ContainerCreating"), 0, 3600, "CannotStart"),
        ("containerStatuses", waiting("ContainerCreating"), 0, 60, None),
    ],
)
def test_a_pod_that_cannot_start_or_keeps_crashing_is_told_from_one_that_is_starting(group, state, restarts, age, kind):
    status = {"phase": "Pending", "conditions": [], "startTime": timestamp(NOW - age)}
    status[group] = [{"name": "app", "state": state, "restartCount": restarts}]
    assert found(World("a").run("web", {"a": 1}, status=status)) == ({kind: ["default/web-0"]} if kind else {})


def test_a_service_wholly_on_spot_is_found_but_not_batch_work():
    world = World("steady", *(node(name, labels={"cloud.google.com/gke-spot": "true"}) for name in "ab"))
    world.run("exposed", {"a": 1, "b": 1}).run("mixed", {"a": 1, "steady": 1})
    assert found(world.run("batch", {"a": 1}, restartPolicy="Never")) == {"AllOnSpot": ["default/ReplicaSet/exposed"]}


def test_every_kind_has_a_remedy():
    assert list(REMEDIES) == list(Kind)
