"""Our taint is on only while it is needed, and goals last only as long as the spec that they serve."""

import math

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.engine.steps import Recheck, Send, Steer
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import STEERING, TAINTS, high, low, on_nodes, taint
from tests.support.virtual import Virtual, simulated
from tests.support.world import NOW, World, retiring

HOUR = 3600


def shunned(*nodes, **options):
    """The idle node's soft taint sends replacements back, unless the full one is steered."""
    world = World("a", node("b", taints=[taint("spot", "PreferNoSchedule")]), *nodes)
    return world.run("db", {"a": 4}, cpu="700m", kind="StatefulSet", **options)


def test_the_taint_is_written_down_then_placed_then_seen_and_only_then_is_the_pod_evicted():
    virtual = Virtual(shunned()).apply(low(), steering=STEERING)
    steer = virtual.run(before=Steer)
    assert list(steer.changes) == list(virtual.stored.taints) == ["a"] and virtual.sent == []
    virtual.run(before=Send)
    assert virtual.tainted == ["a"] and virtual.now > NOW


def test_no_pod_is_evicted_when_its_taint_cannot_be_placed():
    virtual = Virtual(shunned()).apply(low(), steering=STEERING)
    virtual.cannot_steer = True
    virtual.run(30)
    assert virtual.sent == [] and virtual.state.timers["default"].trouble == "injected"


@pytest.mark.parametrize("ending", ["bound", "pause", "shutdown", "deletion", "suspension", "restart"])
def test_the_taint_comes_off(ending):
    virtual = Virtual(shunned(), stop_seconds=20).apply(low(), steering=STEERING)
    virtual.run(5)
    assert virtual.tainted == ["a"]
    match ending:
        case "pause" | "shutdown":
            virtual.facts = {"paused_until": math.inf} if ending == "pause" else {"stopping": True}
        case "deletion":
            virtual.policies.clear()
        case "suspension":
            virtual.apply(low(), steering=STEERING, suspend=True)
        case "restart":
            virtual.crash()
    virtual.run(17 if ending in ("bound", "restart") else 2)
    assert virtual.tainted == [] and not virtual.stored.taints


def test_a_stray_taint_is_swept_when_it_expires():
    virtual = Virtual(World("a", "b"))
    virtual.cluster.steer({"a": NOW + 100})
    virtual.run(99)
    assert virtual.tainted == ["a"]
    virtual.run(2)
    assert virtual.tainted == []


def test_a_steered_pod_that_is_slow_to_land_holds_up_no_other_policy():
    world = shunned(node("x", taints=[taint()]), node("y", "50m"), terminationGracePeriodSeconds=HOUR)
    world.run("web", {"x": 2}, cpu="10m", nodeSelector={"kubernetes.io/hostname": "y"})
    virtual = Virtual(world, stop_seconds=HOUR).apply(low(), "slow", steering=STEERING)
    virtual.run(1)
    virtual.apply(TAINTS, "other")
    virtual.run(60)
    assert virtual.tainted == ["a"]
    assert [(a.policy, a.outcome) for a in virtual.history.attempts] == [("slow", "InProgress"), ("other", "Moved")]


def test_a_move_whose_forecast_anothers_taint_would_spoil_waits_for_that_one_alone():
    world = shunned(node("x", taints=[taint()]), terminationGracePeriodSeconds=100)
    world.run("web", {"x": 2}, cpu="10m", nodeSelector={"kubernetes.io/hostname": "a"})
    virtual = Virtual(world, stop_seconds=100).apply(low(), "slow", steering=STEERING)
    virtual.run(1)
    virtual.apply(TAINTS, "other")
    virtual.run(200)
    slow, other = virtual.history.attempts
    assert other.started >= slow.landed_at and other.outcome == "Moved"


def half_emptied():
    world = World("a", "b", "c").run("web", {"a": 2, "b": 2}, cpu="800m").run("small", {"c": 4}, cpu="100m")
    virtual = Virtual(world).apply(high(20), steering=STEERING)
    virtual.run(60)
    assert len(virtual.sent) == 1 and virtual.tainted == ["c"]
    return virtual


@pytest.mark.parametrize("plugins", [high(1), high(20, numberOfNodes=2)], ids=["threshold", "numberOfNodes"])
@pytest.mark.parametrize("while_down", [False, True])
def test_an_edit_ends_a_goal_that_the_new_spec_would_not_set(plugins, while_down):
    virtual = half_emptied()
    if while_down:
        virtual.crash()
    virtual.apply(plugins, steering=STEERING)
    virtual.run(HOUR / 2)
    assert len(virtual.sent) == 1 and virtual.tainted == [] and not virtual.stored.accounts["default"].goals


def test_an_edit_of_the_pace_keeps_the_goal():
    virtual = half_emptied()
    virtual.apply(high(20), steering=STEERING, interval="1m", maxNoOfPodsToEvictTotal=0)
    expires = virtual.history.accounts["default"].goals[0].expires
    virtual.run(200)
    assert [goal.expires for goal in virtual.history.accounts["default"].goals] == [expires]


def test_once_a_move_clashes_with_another_the_rest_are_checked_only_after_that_one_is_placed():
    """On so many nodes moves go in waves. Web is to land on x, which each of the others must have tainted."""
    shy = node("y", labels={"wanted": "yes"}, taints=[taint("spot", "PreferNoSchedule")])
    world = World("x", shy, retiring("old"), *(node(f"tiny{number}", "10m") for number in range(100)))
    world.run("web", {"old": 1, "x": 1})
    for number in range(4):
        world.run(f"app{number}", {"x": 1, "y": 1}, affinity=on_nodes("wanted", "yes", weight=1))
    preferring = {"nodeAffinityType": ["preferredDuringSchedulingIgnoredDuringExecution"]}
    virtual = Virtual(world).apply(TAINTS | {"RemovePodsViolatingNodeAffinity": preferring}, steering=STEERING)
    virtual.run(before=Send)
    assert [pending.move.pod.name for pending in virtual.state.wave] == ["web-0"]
    virtual.run(before=Recheck)
    assert [attempt.landed for attempt in virtual.history.attempts] == ["x"]
    virtual.run(60)
    assert virtual.outcomes == ["Moved"] * 5


def test_no_pod_is_sent_to_a_node_that_an_autoscaler_is_about_to_remove():
    def marked(name, cpu, age):
        return node(name, cpu, taints=[taint(names.DELETION_CANDIDATE_TAINT, "PreferNoSchedule", str(int(NOW - age)))])

    world = World("a", marked("old", "4", HOUR), marked("young", "16", 60)).run("web", {"a": 4}, cpu="700m")
    assert [eviction.to for eviction in simulated(world, low(), steering=STEERING).evictions] == ["old"]
