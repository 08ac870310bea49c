"""RemovePodsViolatingNodeTaints."""

import pytest

from descheduler_operator.sandbox.objects import node
from tests.support.shapes import TAINTS, taint
from tests.support.world import World, evicted, reasons


@pytest.mark.parametrize(
    "key",
    [
        "node.kubernetes.io/memory-pressure",
        "node.kubernetes.io/disk-pressure",
        "node.kubernetes.io/pid-pressure",
        "node.kubernetes.io/not-ready",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "cni.istio.io/not-ready",
        "node.cilium.io/agent-not-ready",
        "ebs.csi.aws.com/agent-not-ready",
    ],
)
def test_a_taint_that_comes_and_goes_drains_only_when_it_is_named(key):
    world = World(node("a", taints=[taint(key)]), "b").run("web", {"a": 1, "b": 1})
    assert reasons(world.plan(TAINTS)) == {"TaintOfAnotherActor": 1}
    assert evicted(world.plan({"RemovePodsViolatingNodeTaints": {"includedTaints": [key]}})) == ["web-0"]


def test_a_passing_taint_does_not_hide_a_lasting_one():
    world = World(node("a", taints=[taint("node.kubernetes.io/disk-pressure"), taint("retiring")]), "b")
    (move,) = world.run("web", {"a": 1, "b": 1}).plan(TAINTS).moves
    assert "retiring" in move.reason
