"""MakeRoomForPendingPods."""

import tracemalloc
from collections import Counter

import pytest

from descheduler_operator.cluster.names import HOSTNAME, ZONE
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.goals import MakingRoom
from descheduler_operator.ledger.history import Account, History
from descheduler_operator.planning.context import Options
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import node, policy
from tests.bench import optimum
from tests.bench.optimum_clusters import GPU, Size, crowded
from tests.bench.optimum_programs import fewest_evictions
from tests.support.shapes import STEERING, apart, on_nodes
from tests.support.virtual import simulated
from tests.support.world import NOW, UNPACED, World, evicted

ROOM = {"MakeRoomForPendingPods": {}}


def test_room_is_not_made_too_early_or_against_preemption():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 1}, cpu="3")
    assert len(world.plan(ROOM, steering=STEERING).moves) == 1
    assert not world.plan(ROOM, NOW - 86400 + 299, steering=STEERING).moves
    world.pod("big-0")["status"]["nominatedNodeName"] = "a"
    assert not world.plan(ROOM, steering=STEERING).moves


def states(plan):
    return Counter(waiting.state for waiting in plan.waiting_pods)


def test_pods_that_fit_no_node_are_named_and_starve_no_other():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1")
    for number in range(30):
        world.run(f"giant{number}", {"": 1}, cpu=str(64 + number), priority=9)
    plan = world.run("big", {"": 1}, cpu="3").plan(ROOM, steering=STEERING)
    assert (len(plan.moves), states(plan)) == (1, {"OutOfReach": 30, "MakingRoom": 1})
    assert plan.waiting_pods[-1].message == "no node would suit it even when empty"


def test_scarce_room_goes_to_the_highest_priority_and_is_not_promised_twice():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1")
    world.run("batch", {"": 2}, cpu="3", priority=1).run("vital", {"": 1}, cpu="3", priority=9)
    plan = world.plan(ROOM, steering=STEERING, safeguards=UNPACED)
    assert len(plan.moves) == 1
    assert [waiting.pod for waiting in plan.waiting_pods if waiting.state == "MakingRoom"] == ["default/vital-0"]


def test_while_a_place_is_unfinished_no_other_is_left_so():
    world = World(*"abcd").run("big", {"": 2}, cpu="4")
    for name in "abcd":
        world.run(f"web-{name}", {name: 2}, cpu="900m")
    plan = world.plan(ROOM, steering=STEERING)
    assert (len(plan.moves), states(plan)) == (1, {"MakingRoom": 2})
    assert [len(goal.bookings) for goal in plan.goals] == [2, 2]


def test_a_place_that_another_waiting_pod_takes_is_done():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 2}, cpu="3")
    first = world.plan(ROOM, steering=STEERING)
    world.carry_out(first)
    world.history = History(accounts={"default": Account(goals=first.goals)})
    assert first.goals[0].waiting_uid == "default/big-0"
    world.pod("big-1")["spec"]["nodeName"] = first.moves[0].pod.node
    later = world.plan(ROOM, steering=STEERING)
    assert (later.moves, later.goals) == ([], [])


def test_room_that_is_free_stays_steered_until_its_pod_takes_it():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 1}, cpu="3")
    first = world.plan(ROOM, steering=STEERING)
    world.carry_out(first)
    world.history = History(accounts={"default": Account(goals=first.goals)})
    later = world.plan(ROOM, steering=STEERING)
    assert not later.moves
    assert [goal.steered for goal in later.goals] == [[first.moves[0].pod.node]]


def test_of_equally_few_pods_the_smallest_go():
    world = World("a", "b").run("large", {"a": 1, "b": 1}, cpu="1500m").run("small", {"a": 1, "b": 1}, cpu="500m")
    assert evicted(world.run("big", {"": 1}, cpu="2500m").plan(ROOM, steering=STEERING)) == ["small-0"]


def test_only_pods_of_no_higher_priority_give_way():
    world = World("a", "b").run("vital", {"a": 1, "b": 1}, cpu="1", priority=9).run("big", {"": 1}, cpu="3500m")
    plan = world.plan(ROOM, steering=STEERING)
    assert not plan.moves and "higher priority" in plan.waiting_pods[0].message
    world = World("a", "b").run("vital", {"a": 1, "b": 1}, cpu="1", priority=9).run("web", {"a": 2, "b": 2}, cpu="500m")
    plan = world.run("big", {"": 1}, cpu="3").plan(ROOM, steering=STEERING, safeguards=UNPACED)
    assert evicted(plan) == ["web-0", "web-1"]


def test_a_place_is_not_finished_for_a_pod_of_a_lower_priority():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1", priority=5)
    world.run("big", {"": 1}, cpu="3", priority=9).run("filler", {"": 1}, cpu="3")
    world.history = History(accounts={"default": Account(goals=world.plan(ROOM, steering=STEERING).goals)})
    world.resources.remove(world.pod("big-0"))
    assert not world.plan(ROOM, steering=STEERING).moves


PORT = {"container": {"ports": [{"containerPort": 80, "hostPort": 80}]}}


@pytest.mark.parametrize(
    ("rival", "waiting"),
    [({}, {"affinity": apart("cache")}), ({"affinity": apart("db")}, {}), (PORT, PORT)],
    ids=["its own anti-affinity", "the other's anti-affinity", "a host port"],
)
def test_the_pod_that_keeps_it_out_moves_unless_it_may_not(rival, waiting):
    def plan_with(**more):
        world = World("a", "b", "c").run("cache", {"a": 1, "b": 1}, **rival, **more)
        return world.run("db", {"": 1}, nodeSelector={HOSTNAME: "a"}, **waiting).plan(ROOM, steering=STEERING)

    assert [(move.pod.name, move.booked) for move in plan_with().moves] == [("cache-0", "c")]
    for held in (plan_with(priority=9), plan_with(annotations={"descheduler-operator.io/do-not-evict": "true"})):
        assert not held.moves and "keeps it out" in held.waiting_pods[0].message


def test_a_rival_leaves_the_whole_zone_and_room_is_made_too():
    world = World(node("a", zone="x"), node("a2", "16", zone="x"), node("b", zone="y"))
    world.run("cache", {"a2": 1, "b": 1}).run("web", {"a": 1, "b": 1}, cpu="1")
    world.run("db", {"": 1}, cpu="3500m", affinity=apart("cache", ZONE) | on_nodes(HOSTNAME, "a"))
    plan = world.plan(ROOM, steering=STEERING)
    assert {move.pod.name: move.booked for move in plan.moves} == {"cache-0": "b", "web-0": "a2"}
    world.history = History(accounts={"default": Account(goals=plan.goals)})
    assert sorted(evicted(world.plan(ROOM, steering=STEERING))) == ["cache-0", "web-0"]


def test_a_waiting_pod_is_not_named_in_another_namespace():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 1}, cpu="3", namespace="other")
    assert world.plan(ROOM, steering=STEERING).moves[0].reason.startswith("a pending pod of another namespace")


@pytest.mark.parametrize(("nodes", "cores"), [(8, 12), (24, 8)])
def test_it_takes_hardly_more_evictions_than_an_integer_program(nodes, cores):
    layout, size = crowded(nodes, 0.7, seed=1), Size(1000 * cores, 1024)
    evictions, moved_twice, placed = optimum.make_room(layout, size, waiting=30)
    assert placed >= layout.free[:, 0].sum() // size.millicores - 1 and not moved_twice
    assert evictions <= optimum.MOST_EVICTIONS * fewest_evictions(layout, size, placed).bound


def two_places_of_which_one_is_open():
    """Node a is clear for big-2, and b has a pod to lose for big-1. The scheduler may bind any of the three."""
    world = World("a", "b", "c", "d").run("web", {"a": 1, "b": 2}, cpu="1").run("db", {"c": 1, "d": 1}, cpu="2")
    world.run("big", {"": 3}, cpu="3")
    (step,) = {goal.step for goal in world.plan(ROOM, steering=STEERING).goals}
    common = {"step": step, "expires": NOW + 600, "patience": 600}
    goals = [
        MakingRoom(sources=["a"], steered=["a"], waiting_uid="default/big-2", **common),
        MakingRoom(sources=["b"], steered=["b"], waiting_uid="default/big-1", remaining=1, **common),
    ]
    world.history = History(accounts={"default": Account(goals=goals)})
    return world


def test_an_open_place_stays_steered_while_another_is_worked_on():
    history = two_places_of_which_one_is_open().history
    assert set(history.held_nodes(NOW)) == {"a", "b"}
    assert History(accounts={"default": Account(goals=history.accounts["default"].goals[:1])}).held_nodes(NOW) == {}


@pytest.mark.parametrize("has_history", [True, False])
def test_room_that_awaits_any_waiting_pod_is_steered_as_the_forecasts_assume(has_history):
    world = two_places_of_which_one_is_open()
    world.history = world.history if has_history else History()
    plan = world.plan(ROOM, steering=STEERING)
    assert [move.pod.node for move in plan.moves] == ["b"]
    assert set(History(accounts={"default": Account(goals=plan.goals)}).held_nodes(NOW)) == {"a", "b"}


def test_a_recheck_steers_room_that_came_free_after_the_plan():
    world = World("a", "b", "c").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 2}, cpu="3")
    first = world.run("db", {"c": 2}, cpu="2").plan(ROOM, steering=STEERING)
    world.history = History(accounts={"default": Account(goals=first.goals)})
    for name in ("db-0", "db-1"):
        world.pod(name)["status"]["phase"] = "Succeeded"
    spec = read_resource(policy(ROOM, steering=STEERING))
    again = cycle.validate(world.snapshot(), spec, world.history, NOW, Options(), first.moves, 1)
    assert [move.steered for move in first.moves] == [()]
    assert [move.steered for move in again] == [("c",)]


def test_a_pod_is_reported_however_many_of_its_places_are_refused():
    names = [f"n{number}" for number in range(30)]
    (waiting,) = (
        World(*names).run("web", dict.fromkeys(names, 1), cpu="2").run("big", {"": 1}, cpu="3").plan(ROOM).waiting_pods
    )
    assert waiting.state == "OutOfReach" and "unless the scheduler is steered" in waiting.message


def test_a_waiting_pod_of_a_size_of_its_own_keeps_no_list_of_all_nodes():
    def bytes_to_plan(sizes):
        names = [f"n{number}" for number in range(500)]
        world = World(*names).run("web", dict.fromkeys(names, 1), cpu="2")
        for number in range(sizes):
            world.run(f"big{number}", {"": 1}, cpu=f"{2100 + number}m")
        snapshot, spec = world.snapshot(), read_resource(policy(ROOM, steering=STEERING))
        tracemalloc.start()
        try:
            assert len(cycle.plan(snapshot, spec, History(), NOW).waiting_pods) == sizes
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert (bytes_to_plan(25) - bytes_to_plan(5)) / 20 < 80 * 500  # such a list takes 170 bytes a node


def test_room_is_made_for_a_pod_that_wants_four_gpus():
    def gpus(number):
        return {"container": {"resources": {"limits": {GPU: str(number)}, "requests": {GPU: str(number)}}}}

    world = World(*(node(name, resources={GPU: "4"}) for name in "abcd"))
    world.run("train", dict.fromkeys("abcd", 3), **gpus(1)).run("big", {"": 1}, **gpus(4))
    result = simulated(world, ROOM, steering=STEERING, safeguards={"maxUnavailablePerWorkload": 1})
    assert (len(result.evictions), result.after.unscheduled) == (3, [])


def test_no_room_is_made_when_the_displaced_pods_have_nowhere_to_go():
    plan = World("a", "b").run("web", {"a": 1, "b": 1}, cpu="2500m").run("big", {"": 1}, cpu="3").plan(ROOM)
    assert (plan.moves, [each.state for each in plan.waiting_pods]) == ([], ["OutOfReach"])
