"""What the model makes of the autoscalers' labels and objects."""

import pytest

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.sandbox.objects import node
from tests.support.world import World

GENERAL = {"karpenter.sh/nodepool": "general"}
ITS_POD = {"container": {"image": "example.test/autoscaling/cluster-autoscaler:v1.34.0"}}


def removable(world):
    snapshot = world.snapshot()
    return snapshot.nodes.names_of(autoscalers_in(snapshot).removable)


def why_kept(world, name):
    snapshot = world.snapshot()
    return autoscalers_in(snapshot).why_kept(snapshot.nodes.index[name])


def test_where_no_autoscaler_is_seen_no_node_is_known_to_go_or_to_stay():
    world = World("a", node("b", labels={"eks.amazonaws.com/nodegroup": "base"}))
    world.run("dns", {"a": 1}, container={"image": "example.test/cluster-proportional-autoscaler:1"})
    assert (removable(world), why_kept(world, "a"), why_kept(world, "b")) == ([], "", "")


def test_karpenter_removes_only_the_nodes_that_carry_its_label():
    world = World("fixed", node("its", labels=GENERAL))
    assert (removable(world), why_kept(world, "fixed")) == (["its"], "Karpenter does not manage it")


@pytest.mark.parametrize(
    "labels",
    [
        {"node-role.kubernetes.io/control-plane": ""},
        {"type": "virtual-kubelet"},
        {"node-role.kubernetes.io/master": ""},
    ],
)
def test_control_plane_and_virtual_nodes_always_stay(labels):
    world = World("a", node("special", labels=labels))
    assert why_kept(world, "special")
    assert removable(world.run("autoscaler", {"a": 1}, **ITS_POD)) == ["a"]


def test_a_daemon_pod_that_must_not_be_disrupted_pins_a_node_of_karpenter():
    world = World(node("a", labels=GENERAL), node("b", labels=GENERAL))
    world.run("agent", {"a": 1}, kind="DaemonSet", annotations={"karpenter.sh/do-not-disrupt": "true"})
    assert removable(world) == ["b"]


def test_cluster_autoscaler_keeps_a_node_that_its_daemons_half_fill():
    world = World("a", node("large", "16")).run("agent", {"a": 1, "large": 1}, kind="DaemonSet", cpu="2100m")
    assert removable(world.run("autoscaler", {"a": 1}, **ITS_POD)) == ["large"]
