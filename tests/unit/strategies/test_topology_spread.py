"""RemovePodsViolatingTopologySpreadConstraint."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import node
from tests.support import shapes
from tests.support.shapes import SPREAD, spread, taint
from tests.support.world import UNPACED, World, reasons

PROVISIONING = {"assumeNodeProvisioning": True}


def test_one_eviction_repairs_two_spread_constraints():
    world = World(*(node(name, zone=name[0]) for name in ("a1", "a2", "b1", "b2")))
    world.run(
        "web", {"a1": 1, "a2": 2, "b1": 1}, topologySpreadConstraints=[spread("web"), spread("web", names.HOSTNAME)]
    )
    assert [(m.pod.node, m.expected) for m in world.plan({SPREAD: {}}, safeguards=UNPACED).moves] == [("a2", ("b2",))]


def test_spread_takes_the_fewest_moves():
    world = World(*(node(name, zone=name) for name in "abc")).run(
        "web", {"a": 7}, topologySpreadConstraints=[spread("web")]
    )
    assert len(world.plan({SPREAD: {}}, safeguards=UNPACED).moves) == 4


def with_a_full_zone(full=None, **options):
    world = World(node("a", zone="1"), full or node("b", zone="2")).run("tenant", {"b": 1}, cpu="4")
    return world.run("web", {"a": 8}, topologySpreadConstraints=[spread("web")], **options)


def in_too_few_zones(hard=True, **options):
    rule = spread("web", hard=hard, minDomains=3)
    world = World(node("a", zone="1"), node("b", zone="2"))
    return world.run("web", {"a": 4, "b": 4}, topologySpreadConstraints=[rule], **options)


@pytest.mark.parametrize("build", [with_a_full_zone, in_too_few_zones])
def test_one_pod_at_a_time_goes_to_wait_for_a_node_in_the_short_zone(build):
    plan = build().plan({SPREAD: {}}, safeguards=PROVISIONING)
    assert [move.provisioning for move in plan.moves] == [True] and "OneAtATime" in reasons(plan)
    assert reasons(build().plan({SPREAD: {}})) == {"NoPlace": 8}


@pytest.mark.parametrize(
    "world",
    [
        with_a_full_zone(volumes=shapes.mounting("data")).add(*shapes.volume("data", zone="1", mode="ReadWriteMany")),
        with_a_full_zone(node("b", zone="2", taints=[taint()])),
        with_a_full_zone(node("b", zone="2", unschedulable=True)),
        in_too_few_zones(affinity=shapes.on_nodes(names.ZONE, "1", "2")),
        in_too_few_zones(volumes=shapes.mounting("data")).add(*shapes.volume("data", zone="1")),
        in_too_few_zones(hard=False),
    ],
    ids=["volume elsewhere", "tainted", "cordoned", "affinity for those zones", "volume in a zone", "soft"],
)
def test_no_pod_goes_to_wait_for_a_node_that_would_not_take_it(world):
    assert not world.plan({SPREAD: {"constraints": ["DoNotSchedule", "ScheduleAnyway"]}}, safeguards=PROVISIONING).moves
