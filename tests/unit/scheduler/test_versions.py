"""The scores that differ between versions. The figures are worked out from the scheduler's formulas."""

import pytest

from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.sandbox.objects import node
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.forecast import Placement
from tests.support.world import World


def balance(version, **requests):
    """On a node that is empty, and on one with half of its CPU taken."""
    world = World(node("empty", "4", "8Gi"), node("lopsided", "4", "8Gi"))
    world.run("load", {"lopsided": 1}, cpu="2", memory="0").run("new", {"": 1}, **requests)
    return score("NodeResourcesBalancedAllocation", world, version)


def score(name, world, version):
    snapshot = Snapshot(world.snapshot().records, version=version)
    pod = snapshot.of_kind("Pod")["default/new-0"]
    scores = Placement(Moment(Overlay(snapshot), pod, pod.template), packing=False).scores(snapshot.nodes.nowhere)
    return scores[name].tolist()


@pytest.mark.parametrize(("version", "scores"), [(30, [100, 75]), (32, [100, 75]), (33, [0, 0]), (36, [0, 0])])
def test_a_pod_without_requests_is_scored_only_before_1_33(version, scores):
    assert balance(version, cpu="0", memory="0") == scores


@pytest.mark.parametrize(("version", "scores"), [(30, [87, 87]), (None, [87, 87]), (35, [87, 87]), (36, [68, 81])])
def test_from_1_36_the_change_in_balance_is_scored(version, scores):
    assert balance(version, cpu="0", memory="2Gi") == scores


SIDECAR = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1", "memory": "2Gi"}}}
SETUP = {"name": "setup", "resources": {"requests": {"cpu": "2"}}}


@pytest.mark.parametrize(
    ("init_containers", "before", "since"),
    [([SIDECAR], 75, 50), ([SIDECAR, SETUP], 50, 37), ([SETUP, SIDECAR], 62, 50), ([SETUP], 62, 62)],
)
def test_before_1_32_a_sidecar_on_a_node_is_scored_as_an_init_container(init_containers, before, since):
    world = World(node("n", "4", "8Gi"))
    world.run("load", {"n": 1}, cpu="1", memory="2Gi", initContainers=init_containers)
    world.run("new", {"": 1}, cpu="0", memory="0")
    assert [score("NodeResourcesFit", world, version) for version in (31, 32)] == [[before], [since]]
    assert world.snapshot().of_kind("Pod")["default/load-0"].template.requests.keys() == {"cpu", "memory", "pods"}
