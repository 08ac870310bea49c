"""No move lands on a node that an upgrade will drain next, unless a drain would otherwise stop."""

import pytest

from descheduler_operator.autoscalers.upgrades import next_in_line
from descheduler_operator.sandbox.objects import node
from tests.support.deployments import deployed
from tests.support.objectives import wanting
from tests.support.shapes import TAINTS, budget, taint
from tests.support.world import World

OLD, NEW = "v1.33.9-gke.100", "v1.33.10-gke.2"
STRICT = {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}


def at(version, name, cpu="4", pool="general", **spec):
    made = node(name, cpu, labels={"cloud.google.com/gke-nodepool": pool}, **spec)
    made["status"]["nodeInfo"] = {"kubeletVersion": version}
    return made


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (at(OLD, "first", unschedulable=True), ["marked", "old"]),
        (at(NEW, "first", unschedulable=True), ["marked"]),
        (at(OLD, "first", unschedulable=True, taints=[taint("ToBeDeletedByClusterAutoscaler")]), []),
        (at(OLD, "first"), []),
    ],
)
def test_only_a_drain_that_is_under_way_puts_nodes_in_line(first, expected):
    marked = at(NEW, "marked", taints=[taint("kops.k8s.io/scheduled-for-update", "PreferNoSchedule")])
    snapshot = World(first, at(OLD, "old"), at(NEW, "new"), at(OLD, "other", pool="gpu"), marked).snapshot()
    assert sorted(snapshot.nodes.names_of(next_in_line(snapshot))) == expected


def upgrading(*others):
    """The scheduler prefers the old node, which is the roomiest."""
    return World(at(OLD, "first", unschedulable=True), at(OLD, "old", "64"), at(NEW, "new"), *others)


@pytest.mark.parametrize(("steering", "booked"), [({}, []), ({"mode": "SoftTaint"}, ["new"])])
def test_an_ordinary_move_keeps_off_them(steering, booked):
    world = upgrading(at(NEW, "a", taints=[taint()])).run("web", {"a": 1, "first": 1}, cpu="1")
    assert [move.booked for move in world.plan(TAINTS, steering=steering).moves] == booked


@pytest.mark.parametrize(("steering", "booked"), [({}, "old"), ({"mode": "SoftTaint"}, "new")])
def test_a_drain_goes_on_all_the_same_and_is_content_with_either(steering, booked):
    world = deployed(upgrading(budget("web", status=STRICT)), "web", {"first": 1}, cpu="1")
    (move,) = world.plan({}, **wanting("Drains"), steering=steering).moves
    assert move.booked == booked and move.pays_off("old") and move.pays_off("new")
