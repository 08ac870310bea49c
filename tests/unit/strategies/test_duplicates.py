"""RemoveDuplicates."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import node
from tests.support import shapes
from tests.support.shapes import STEERING
from tests.support.world import World

DUPLICATES = {"RemoveDuplicates": {}}


@pytest.mark.parametrize(
    ("layout", "tenant", "settled"),
    [
        ({"a": 4, "b": 2}, "4", [3, 3, 0]),
        ({"a": 8}, "4", [4, 4, 0]),
        ({"a": 7}, "3900m", [3, 3, 1]),
        ({"a": 6, "b": 2, "c": 1}, "3900m", [4, 4, 1]),
        ({"a": 3, "b": 2}, "4", [3, 2, 0]),
    ],
)
def test_a_full_node_takes_no_part_in_the_even_share(layout, tenant, settled):
    world = World("a", "b", "c").run("tenant", {"c": 1}, cpu=tenant).run("web", layout)
    moves = sum(world.carry_out(world.plan(DUPLICATES, steering=STEERING)) for _ in range(8))
    hosts = [world.pod(f"web-{number}")["spec"]["nodeName"] for number in range(sum(layout.values()))]
    assert [hosts.count(name) for name in "abc"] == settled
    assert moves == layout["a"] - settled[0]


def test_nor_does_a_node_that_the_pods_volume_cannot_reach():
    world = World(node("a", zone="1"), node("b", zone="1"), node("c", zone="2"))
    world.add(*shapes.volume("data", zone="1", mode="ReadWriteMany"))
    world.run("web", {"a": 4, "b": 2}, volumes=shapes.mounting("data"))
    assert [move.expected for move in world.plan(DUPLICATES).moves] == [("b",)]


def test_no_other_strategy_undoes_a_share_that_a_full_node_has_raised():
    world = World("a", "b", "c").run("tenant", {"c": 1}, cpu="4")
    world.run("web", {"a": 3, "b": 3}, affinity=shapes.on_nodes(names.HOSTNAME, "a", weight=50))
    preferring = {shapes.NODE_AFFINITY: {"nodeAffinityType": [shapes.PREFERRED]}}
    assert world.plan(preferring).moves and not world.plan(preferring | DUPLICATES).moves
