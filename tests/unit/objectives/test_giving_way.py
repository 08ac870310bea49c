"""A pod that may run anywhere gives way to one that needs a full zone."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import node
from tests.support.objectives import wanting
from tests.support.scaling import scaler
from tests.support.shapes import on_nodes, spread
from tests.support.virtual import Virtual
from tests.support.world import NOW, World, evicted, reasons

AVAILABILITY = wanting("Availability") | {"triggers": ["MoveFinished"], "steering": {"mode": "SoftTaint"}}


def full_zone(web_cpu="1", **cache):
    """web needs a pod in the zone c, whose one node is full of db and cache."""
    world = World(node("a", "8", zone="a"), node("b", "8", zone="b"), node("c", "4", zone="c"))
    world.run("web", {"a": 2, "b": 1}, cpu=web_cpu, topologySpreadConstraints=[spread("web", hard=False)])
    return world.run("db", {"c": 1}, cpu="3").run("cache", {"a": 1, "b": 1, "c": 1}, cpu="1", **cache)


def test_one_pod_gives_way_and_the_other_waits_for_its_room():
    plan = full_zone().plan({}, **AVAILABILITY)
    assert evicted(plan) == ["cache-2"] and "needs its room, since the skew" in plan.moves[0].reason
    assert "room for it is coming free on c" in [spared.refusal.detail for spared in plan.spared]


def test_the_other_follows_within_the_interval_and_nothing_else_moves():
    virtual = Virtual(full_zone(), stop_seconds=30, ready_seconds=5).apply({}, **AVAILABILITY)
    virtual.run(120)
    assert [(each.name[:3], each.landed == "c") for each in virtual.history.attempts] == [("cac", False), ("web", True)]
    virtual.run(900)
    assert len(virtual.sent) == 2


@pytest.mark.parametrize(
    "world",
    [
        full_zone(web_cpu="2"),
        full_zone(annotations={names.SAFE_TO_EVICT: "false"}),
        full_zone(priority=1000),
        full_zone(topologySpreadConstraints=[spread("cache", hard=False)]),
        full_zone()
        .run("peak", {"a": 1, "c": 1}, cpu="0", metadata={"creationTimestamp": timestamp(NOW - 3600)})
        .add(scaler("peak", 1, 9)),
    ],
    ids=[
        "its going is not enough",
        "it may not move",
        "it has a higher priority",
        "its own spread would break",
        "a scale-down frees room there",
    ],
)
def test_no_pod_gives_way_when(world):
    plan = world.plan({}, **AVAILABILITY)
    assert not plan.moves and reasons(plan)["NoGain"]


def test_no_pod_gives_way_to_one_that_would_not_follow():
    world = full_zone()
    for name in ("web-0", "web-1", "web-2"):
        world.pod(name)["spec"]["affinity"] = on_nodes(names.ZONE, "a", weight=100)
    world.named("ReplicaSet", "web")["spec"]["template"]["spec"]["affinity"] = on_nodes(names.ZONE, "a", weight=100)
    assert not world.plan({}, **wanting("Availability")).moves
    assert evicted(world.plan({}, **AVAILABILITY)) == ["cache-2"]
