"""What `advise` finds, before any policy is tried."""

import pytest

from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.sandbox.objects import node
from descheduler_operator.simulation.advice.survey import survey
from tests.support.advice import MESSY_NOW, messy
from tests.support.counting import Census
from tests.support.shapes import apart, budget, near, on_nodes, taint
from tests.support.world import NOW, World


def found(world):
    return {kind: [case.name for case in cases] for kind, cases in survey(world.snapshot(), NOW).items() if cases}


@pytest.mark.parametrize(("nodes", "variant"), [(30, 1), (60, 2), (150, 1), (150, 3), (400, 4)])
def test_the_counts_match_those_made_from_the_raw_json(nodes, variant):
    snapshot, _ = snapshot_file.load(messy(nodes, variant), "messy")
    counts = {kind.value: len(cases) for kind, cases in survey(snapshot, MESSY_NOW).items() if cases}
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
        "HotByRequests": ["idle", "unread"],
    }


def test_a_budget_that_is_only_spent_for_now_is_not_too_strict():
    world = World("a", "b").run("web", {"a": 1, "b": 1}).run("api", {"a": 1, "b": 1})
    world.add(budget("web", status={"desiredHealthy": 1}), budget("api", status={"desiredHealthy": 2}))
    assert found(world) == {"BudgetsNeverAllow": ["default/api"]}
    assert found(world.add(budget("web", "again")))["PodsBlockDrain"] == ["default/web-0", "default/web-1"]
