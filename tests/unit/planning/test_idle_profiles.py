"""A profile with whenIdle waits for the profiles that run before it."""

import pytest

from descheduler_operator.cluster.names import HOSTNAME
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import NODE_AFFINITY, PREFERRED, STEERING, TAINTS, high, in_turn, on_nodes
from tests.support.virtual import Virtual, simulated
from tests.support.world import OFF, World, evicted, reasons, retiring

DUPLICATES = {"RemoveDuplicates": {"labelSelector": {"matchLabels": {"app": "twins"}}}}
PREFERENCES = {NODE_AFFINITY: {"nodeAffinityType": [PREFERRED]}}


def two_jobs(under_the_taint=1):
    world = World(retiring("old"), "a", "b").run("twins", {"a": 2}, cpu="1")
    return world.run("web", {"old": under_the_taint, "a": 1})


def strategies(result):
    return [eviction.move.strategy for eviction in result.evictions]


@pytest.mark.parametrize("mode", [{}, OFF])
def test_it_waits_while_another_profile_has_a_pod_to_move_and_says_so(mode):
    assert evicted(two_jobs().plan(TAINTS | DUPLICATES, **mode)) == ["web-0", "twins-0"]
    plan = two_jobs().plan({}, **in_turn(TAINTS, DUPLICATES), **mode)
    assert evicted(plan) == ["web-0"] and set(reasons(plan)) == {"NotIdle"}
    assert evicted(two_jobs(0).plan({}, **in_turn(TAINTS, DUPLICATES), **mode)) == ["twins-0"]


def test_it_runs_last_wherever_it_is_written():
    ordinary, idle = in_turn(DUPLICATES, TAINTS)["profiles"]
    assert evicted(two_jobs().plan({}, profiles=[idle, ordinary])) == ["twins-0"]


def test_it_waits_for_open_moves_too_and_the_last_of_them_starts_its_cycle():
    virtual = Virtual(two_jobs()).apply({}, **in_turn(TAINTS, DUPLICATES), interval="10s")
    virtual.run(25)
    assert virtual.evicted == ["web-0"] and len(virtual.cycles) == 3
    hurried = simulated(two_jobs(), {}, **in_turn(TAINTS, DUPLICATES), triggers=["MoveFinished"])
    assert [(e.move.pod.name, e.seconds) for e in hurried.evictions] == [("web-0", 0), ("twins-0", 31)]


def test_several_take_turns_in_the_order_in_which_they_are_written():
    result = simulated(two_jobs(4), {}, **in_turn(PREFERENCES, TAINTS, DUPLICATES))
    assert strategies(result) == [*TAINTS] * 4 + [*DUPLICATES]


def test_clean_ups_and_other_policies_do_not_hold_it_up():
    world = two_jobs(0).run("dead", {"a": 1}, status={"phase": "Failed"})
    assert evicted(world.plan({}, **in_turn({"RemoveFailedPods": {}}, DUPLICATES))) == ["dead-0", "twins-0"]
    virtual = Virtual(two_jobs()).apply(TAINTS, name="other")
    virtual.run(5)
    virtual.apply({}, **in_turn(PREFERENCES, DUPLICATES)).run(5)
    assert virtual.evicted == ["web-0", "twins-0"]


def test_it_heeds_the_profiles_before_it_and_they_do_not_heed_it():
    world = World("a", node("spot", labels={"spot": "yes"}))
    world.run("twins", {"a": 1, "spot": 1}, affinity=on_nodes("spot", "yes", weight=100))
    assert reasons(world.plan(PREFERENCES | DUPLICATES)) == {"StrategiesConflict": 1}
    result = simulated(world, {}, **in_turn(PREFERENCES, DUPLICATES))
    assert result.settled and strategies(result) == [NODE_AFFINITY]
    assert reasons(result.last_plan) == {"StrategiesConflict": 2}


def test_it_holds_no_node_while_it_waits_but_finishes_one_that_it_has_begun_to_empty():
    def world():
        world = World("light", "busy", retiring("old")).run("base", {"busy": 2}, cpu="1")
        return world.run("few", {"light": 3}, affinity=on_nodes(HOSTNAME, "light", "busy"))

    spec = in_turn(TAINTS, high()) | {"steering": STEERING}
    waiting = world().run("web", {"old": 1, "busy": 1}).plan({}, **spec)
    assert evicted(waiting) == ["web-0"] and not waiting.goals

    virtual = Virtual(world().add(node("fresh")).run("web", {"fresh": 4}, cpu="400m")).apply({}, **spec)
    virtual.run(100)
    assert virtual.evicted == ["few-0"]
    virtual.change_node("fresh", taints=virtual.cluster.stores.nodes.readable["old"].taints)
    virtual.run(250)
    assert virtual.evicted == ["few-0", "web-0", "few-1"]
