"""The objective Room. What it shares with MakeRoomForPendingPods is tested there."""

import pytest

from descheduler_operator.planning.findings import Kind
from descheduler_operator.sandbox.objects import node
from tests.support.autoscalers import GENERAL, autoscaler_status, node_claim, node_group
from tests.support.objectives import wanting
from tests.support.shapes import STEERING, on_nodes
from tests.support.virtual import simulated
from tests.support.world import NOW, World, evicted

ROOM = wanting("Room") | {"steering": STEERING}
SIZE = {"cpu": "4", "pods": "110"}


def scattered(*objects, **options):
    world = World(*objects).run("web", {"work-1": 2, "work-2": 2}, cpu="1", **options)
    return world.add(node("work-1"), node("work-2")).run("big", {"": 1}, cpu="3")


def test_its_cases_are_the_pods_that_moves_would_let_in_whatever_holds_those():
    world = scattered(annotations={"descheduler-operator.io/do-not-evict": "true"}).run("giant", {"": 1}, cpu="64")
    plan = world.plan({}, NOW - 86400, **ROOM)
    found = {kind: [case.name for case in plan.findings[kind]] for kind in (Kind.WAITING_FOR_ROOM, Kind.UNSCHEDULABLE)}
    assert found == {Kind.WAITING_FOR_ROOM: ["default/big-0"], Kind.UNSCHEDULABLE: ["default/giant-0"]}
    assert not plan.moves


def test_it_takes_the_pod_whose_going_gathers_no_replicas():
    world = World("a", "b").run("pair", {"a": 1, "b": 1}, cpu="500m").run("web", {"a": 2, "b": 2}, cpu="600m")
    assert evicted(world.run("big", {"": 1}, cpu="2800m").plan({}, **ROOM))[0].startswith("web")


@pytest.mark.parametrize(
    ("published", "moves"),
    [
        (node_claim("new", allocatable=SIZE), 0),
        (node_claim("small", allocatable=SIZE | {"cpu": "2"}), 1),
        (node_claim("stuck", NOW - 1000, allocatable=SIZE), 1),
        (autoscaler_status(node_group("work", 2, adding=1)), 0),
        (autoscaler_status(node_group("work", 2)), 1),
    ],
)
def test_no_room_is_made_for_a_pod_whose_node_is_on_its_way(published, moves):
    assert len(scattered(published).plan({}, **ROOM).moves) == moves


def test_a_pod_that_is_tied_to_its_node_gets_in_by_one_eviction_for_a_new_node():
    world = World(node("a", labels=GENERAL), node("b", labels=GENERAL)).run("web", {"a": 4, "b": 4}, cpu="950m")
    world.run("agent", {"": 1}, cpu="300m", affinity=on_nodes("kubernetes.io/hostname", "a"))
    assert not world.plan({}, **ROOM).moves
    result = simulated(world, {}, **ROOM, safeguards={"assumeNodeProvisioning": True})
    assert len(result.evictions) == 1 and result.after.of_kind("Pod")["default/agent-0"].node == "a"
