"""What the model makes of the autoscalers' labels and objects."""

import pytest

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.sandbox.objects import node
from tests.support.autoscalers import GENERAL, autoscaler_status, node_claim, node_group, node_pool
from tests.support.world import World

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


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ({"replicas": 2}, "the NodePool general is static"),
        ({"disruption": {"consolidateAfter": "Never"}}, "the NodePool general has consolidateAfter: Never"),
        ({"disruption": {"budgets": [{"nodes": "0"}]}}, "the NodePool general has a budget of no nodes"),
        ({"disruption": {"budgets": [{"nodes": "0", "reasons": ["Underutilized"]}]}}, ""),
        ({"disruption": {"budgets": [{"nodes": "0", "schedule": "@daily", "duration": "1h"}]}}, ""),
    ],
)
def test_a_node_pool_may_keep_even_its_empty_nodes(spec, why):
    assert why_kept(World(node("a", labels=GENERAL), node_pool(**spec)), "a") == why


def test_karpenter_keeps_a_node_that_has_no_claim():
    world = World(node("a", labels=GENERAL), node("b", labels=GENERAL), node_claim("claim", nodeName="a"))
    assert removable(world) == ["a"]


@pytest.mark.parametrize(
    ("group", "member"),
    [
        ("aks-work-17816125-vmss", node("aks-work-17816125-vmss000001")),
        ("https://example.test/zones/a/instanceGroups/gke-prod-work-40ce0341-grp", node("gke-prod-work-40ce0341-t28s")),
        ("eks-work-2-8cc3a1", node("ip-10-0-0-1", labels={"eks.amazonaws.com/nodegroup": "work-2"})),
    ],
)
def test_cluster_autoscaler_removes_the_nodes_of_its_groups_down_to_their_minimum(group, member):
    fixed, name = node("fixed", labels={"eks.amazonaws.com/nodegroup": "work"}), member["metadata"]["name"]
    assert removable(World(fixed, member, autoscaler_status(node_group(group, 1)))) == [name]
    at_least_one = World(fixed, member, autoscaler_status(node_group(group, 1, least=1)))
    assert why_kept(at_least_one, name).endswith("is at its minimum")


@pytest.mark.parametrize("text", [None, "Cluster-autoscaler status at 2022-07-01:\n  Health: Healthy: yes", "&a [*a]"])
def test_a_status_that_does_not_account_for_the_nodes_rules_none_out(text):
    status = autoscaler_status(node_group("named-like-no-node", 1))
    status["data"]["status"] = text or status["data"]["status"]
    assert removable(World("a", "b", status)) == ["a", "b"]
