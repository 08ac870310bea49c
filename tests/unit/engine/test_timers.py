"""When cycles start: on the interval, in windows, and early on a trigger."""

import math

import pytest

from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.engine import decide
from descheduler_operator.engine.steps import PlanCycle
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import STEERING, TAINTS, low, taint
from tests.support.virtual import Virtual
from tests.support.world import NOW, World

# NOW is 08:00 UTC.
AT_NINE = [{"schedule": "0 9 * * *", "duration": "30m"}]
HOUR = 3600


def retiring(replicas=8):
    return World(node("a", taints=[taint()]), "b").run("web", {"a": replicas})


def crowded():
    return World("a").run("web", {"a": 4}, cpu="700m")


def join(virtual, name):
    (record,) = World(name).snapshot().of_kind(KINDS["Node"].name).values()
    virtual.cluster.stores.nodes.put(name, record)


def test_without_triggers_a_policy_keeps_to_its_interval():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.run(100)
    join(virtual, "new")
    virtual.run(550)
    assert virtual.cycles == [(0, "Interval"), (300, "Interval"), (600, "Interval")]


def test_an_edit_runs_at_once():
    virtual = Virtual(retiring()).apply(TAINTS, dryRun=True)
    virtual.run(10)
    virtual.apply(TAINTS).run(10)
    assert virtual.cycles == [(0, "Interval"), (10, "Interval")]


def test_a_policy_evicts_only_inside_its_window_and_a_dry_run_at_any_time():
    virtual = Virtual(retiring(40)).apply(TAINTS, windows=AT_NINE, safeguards={"maxUnavailablePerWorkload": 1})
    virtual.run(10)
    assert virtual.state.timers["default"].next_window == NOW + HOUR
    virtual.run(3 * HOUR)
    assert [attempt.started - NOW for attempt in virtual.sent] == list(range(HOUR, HOUR + 1800, 300))
    virtual.apply(TAINTS, windows=AT_NINE, dryRun=True).run()
    assert virtual.cycles[-1][0] == 3 * HOUR + 10


def test_a_window_that_closes_stops_the_cycle_that_is_running():
    settings = {"maxInFlight": 1, "maxUnavailablePerWorkload": "100%"}
    virtual = Virtual(retiring()).apply(TAINTS, windows=[AT_NINE[0] | {"duration": "70s"}], safeguards=settings)
    virtual.run(2 * HOUR)
    assert len(virtual.sent) == 3


def test_a_timed_pause_ends_by_itself():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.facts["paused_until"] = NOW + 77
    virtual.run(100)
    assert virtual.cycles == [(77, "Interval")]


def test_a_new_node_gets_its_first_pod_within_seconds():
    virtual = Virtual(crowded()).apply(low(), triggers=["NodeChanged"])
    virtual.run(100)
    join(virtual, "new")
    virtual.run(15)
    assert virtual.cycles == [(0, "Interval"), (102, "NodeChanged")] and len(virtual.sent) == 1


@pytest.mark.parametrize(
    ("change", "triggers"),
    [
        ({"labels": {"pool": "other"}}, True),
        ({"taints": (Taint("retiring", "NoSchedule"),)}, True),
        ({"steered_until": str(int(NOW + HOUR))}, False),
        ({"images": (("example.test/app:1", 1),)}, False),
        ({"ready": False}, False),
    ],
)
def test_which_changes_of_a_node_start_a_cycle(change, triggers):
    virtual = Virtual(World("a", "b")).apply(low(), triggers=["NodeChanged"])
    virtual.run(20)
    virtual.change_node("a", **change)
    virtual.run(20)
    assert len(virtual.cycles) == 1 + triggers


def test_our_own_taints_trigger_nothing():
    world = World("a", node("b", taints=[taint("spot", "PreferNoSchedule")])).run("web", {"a": 4}, cpu="700m")
    virtual = Virtual(world).apply(low(), steering=STEERING, triggers=["NodeChanged"])
    virtual.run(200)
    assert virtual.sent[0].steered and len(virtual.cycles) == 1


def test_two_hundred_nodes_that_join_over_a_minute_make_a_handful_of_cycles():
    virtual = Virtual(World("a")).apply(low(), triggers=["NodeChanged"])
    virtual.run(20)
    for number in range(200):
        join(virtual, f"new{number}")
        virtual.run(0.3)
    virtual.run(60)
    assert 2 <= len(virtual.cycles[1:]) <= 7 and virtual.cycles[-1][0] >= 80


def test_the_wait_after_an_outage_holds_and_its_end_starts_a_cycle():
    world = World("a", "b", "c").run("web", {"a": 4}, cpu="700m")
    virtual = Virtual(world)
    for name in "bc":
        virtual.change_node(name, ready=False)
    virtual.apply(low(), triggers=["NodeChanged"], interval="1h").run(100)
    for name in "bc":
        virtual.change_node(name, ready=True)
    virtual.run(600)
    assert virtual.sent[0].started == NOW + 100 + 300


def test_a_pod_that_has_waited_long_enough_for_room_starts_a_cycle():
    world = World("a").run("big", {"": 1}, cpu="64", status={"conditions": []})
    room = {"MakeRoomForPendingPods": {"minPendingSeconds": 40}}
    virtual = Virtual(world).apply(room, triggers=["PodUnschedulable"], interval="1h")
    virtual.run(600)
    assert virtual.cycles == [(0, "Interval"), (42, "PodUnschedulable")]


def test_a_stream_of_unschedulable_pods_starts_one_cycle_in_ten_seconds():
    world = World("a")
    for number in range(60):
        refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        conditions = [refused | {"lastTransitionTime": timestamp(NOW + number)}]
        world.run(f"big{number}", {"": 1}, cpu="64", status={"conditions": conditions})
    room = {"MakeRoomForPendingPods": {"minPendingSeconds": 40}}
    virtual = Virtual(world).apply(room, triggers=["PodUnschedulable"], interval="1h")
    virtual.run(600)
    assert [time for time, _ in virtual.cycles[1:]] == list(range(42, 103, 10))


def test_paced_work_goes_on_as_moves_end_and_then_the_policy_is_at_rest():
    virtual = Virtual(retiring()).apply(TAINTS, triggers=["MoveFinished"], interval="1h")
    virtual.run(31.5)
    assert not decide.is_at_rest(virtual.state)
    virtual.run(100)
    assert virtual.outcomes == ["Moved"] * 8 and decide.is_at_rest(virtual.state)
    assert virtual.cycles == [(0, "Interval"), (31, "MoveFinished"), (62, "MoveFinished"), (93, "MoveFinished")]


@pytest.mark.parametrize("triggers", [["MoveFinished"], []])
def test_a_cycle_that_stale_caches_cut_short_goes_on_within_its_limits(triggers):
    virtual = Virtual(retiring()).apply(TAINTS, triggers=triggers, interval="30m", maxNoOfPodsToEvictTotal=2)
    virtual.carry_out(virtual.run(before=PlanCycle))
    virtual.facts["stale"] = "a watch timed out"
    virtual.run(10)
    virtual.facts.clear()
    virtual.run(600)
    assert virtual.outcomes == ["Moved"] * 2


def test_a_triggered_cycle_gets_no_fresh_limits_and_does_not_put_off_the_next_interval():
    virtual = Virtual(retiring()).apply(TAINTS, triggers=["MoveFinished", "NodeChanged"], maxNoOfPodsToEvictTotal=3)
    virtual.run(100)
    join(virtual, "new")
    virtual.run(199)
    assert len(virtual.sent) == 3 and virtual.cycles[-1][1] == "NodeChanged"
    virtual.run(299)
    assert len(virtual.sent) == 6 and (300, "Interval") in virtual.cycles


@pytest.mark.parametrize("rest", ["window", "pause"])
def test_no_trigger_gets_past_a_window_or_a_pause(rest):
    virtual = Virtual(crowded()).apply(low(), triggers=["NodeChanged"], windows=AT_NINE if rest == "window" else [])
    virtual.run(10)
    virtual.facts["paused_until"] = math.inf if rest == "pause" else 0
    join(virtual, "new")
    virtual.run(100)
    assert virtual.sent == []
