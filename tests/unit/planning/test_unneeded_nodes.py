"""A node that Cluster Autoscaler has marked for removal takes a pod only for a broken rule or availability."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import node
from tests.support.objectives import wanting
from tests.support.shapes import TAINTS, taint
from tests.support.world import NOW, World

STEERING = {"mode": "SoftTaint"}
MARK = taint(names.DELETION_CANDIDATE_TAINT, "PreferNoSchedule", str(int(NOW - 60)))
DUPLICATES = {"RemoveDuplicates": {}}


def booked(plan):
    return [move.booked for move in plan.moves]


@pytest.mark.parametrize("plugins", [TAINTS, TAINTS | {"DefaultEvictor": {"nodeFit": True}}])
@pytest.mark.parametrize(("others", "expected"), [([], "marked"), (["staying"], "staying")])
def test_a_pod_that_breaks_a_rule_goes_there_if_no_other_node_will_do(plugins, others, expected):
    world = World(node("a", taints=[taint()]), node("marked", "64", taints=[MARK]), *others).run("web", {"a": 2})
    assert booked(world.plan(plugins, steering=STEERING)) == [expected]


def returning_zone():
    nodes = [node(name, labels={names.ZONE: "one"}) for name in "ab"]
    return World(*nodes, node("marked", labels={names.ZONE: "two"}, taints=[MARK])).run("web", {"a": 1, "b": 1})


def test_a_workload_in_one_zone_is_steered_into_a_zone_that_has_returned():
    assert booked(returning_zone().plan({}, steering=STEERING, **wanting("Availability"))) == ["marked"]


def test_but_not_where_that_zone_has_a_node_that_stays_and_is_only_full():
    world = returning_zone().add(node("full", labels={names.ZONE: "two"})).run("db", {"full": 1}, cpu="4")
    plan = world.plan({}, steering=STEERING, **wanting("Availability"))
    assert not plan.moves and names.DELETION_CANDIDATE_TAINT in plan.spared[0].refusal.detail


def test_without_steering_the_refusal_names_the_mark():
    refusals = [spared.refusal for spared in returning_zone().plan({}, **wanting("Availability")).spared]
    assert refusals and all(names.DELETION_CANDIDATE_TAINT in refusal.detail for refusal in refusals)


@pytest.mark.parametrize(("layout", "expected"), [({"a": 2}, ["marked"]), ({"a": 2, "b": 1}, [])])
def test_replicas_are_shared_with_it_only_if_they_would_all_be_on_one_node(layout, expected):
    world = World(*layout, node("marked", taints=[MARK])).run("web", layout)
    assert booked(world.plan(DUPLICATES, steering=STEERING)) == expected


@pytest.mark.parametrize("others", [[], ["b"]])
def test_a_preference_gives_way_to_the_mark_and_says_so(others):
    term = {"weight": 100, "preference": {"matchExpressions": [{"key": "fast", "operator": "Exists"}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    world = World("a", *others, node("marked", labels={"fast": "yes"}, taints=[MARK]))
    plan = world.run("web", {"a": 2}, affinity=affinity).plan({}, steering=STEERING, **wanting("Preferences"))
    assert not plan.moves and plan.spared
    assert all("safeguards.deletionCandidateAge" in spared.refusal.detail for spared in plan.spared)
