"""MakeRoomForPendingPods."""

from tests.support.shapes import STEERING
from tests.support.world import NOW, World

ROOM = {"MakeRoomForPendingPods": {}}


def test_room_is_not_made_too_early_or_against_preemption():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 1}, cpu="3")
    assert len(world.plan(ROOM, steering=STEERING).moves) == 1
    assert not world.plan(ROOM, NOW - 86400 + 299, steering=STEERING).moves
    world.pod("big-0")["status"]["nominatedNodeName"] = "a"
    assert not world.plan(ROOM, steering=STEERING).moves
