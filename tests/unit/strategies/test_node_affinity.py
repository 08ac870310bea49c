"""RemovePodsViolatingNodeAffinity."""

import pytest

from descheduler_operator.sandbox.objects import node
from tests.support import shapes
from tests.support.world import OFF, World, reasons


@pytest.mark.parametrize("rules", [{}, OFF])
@pytest.mark.parametrize("kind", [shapes.REQUIRED, shapes.PREFERRED])
def test_a_node_selector_is_repaired_only_when_asked(kind, rules):
    world = World("a", node("b", labels={"disk": "ssd"})).run("web", {"a": 1, "b": 1}, nodeSelector={"disk": "ssd"})
    args = {"nodeAffinityType": [kind]}
    assert not world.plan({shapes.NODE_AFFINITY: args}, **rules).moves
    (move,) = world.plan({shapes.NODE_AFFINITY: args | {"includeNodeSelector": True}}, **rules).moves
    assert (move.booked, move.reason) == ("b", "a does not match its nodeSelector")


def test_a_pod_whose_node_selector_matches_no_node_stays():
    world = World("a", "b").run("web", {"a": 2}, nodeSelector={"disk": "ssd"})
    args = {"nodeAffinityType": [shapes.REQUIRED], "includeNodeSelector": True}
    assert reasons(world.plan({shapes.NODE_AFFINITY: args})) == {"NoPlace": 2}
