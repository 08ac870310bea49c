"""Soft cures wait out a peak, and leave to a scale-down what it will remove."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import node
from tests.support.autoscalers import GENERAL
from tests.support.objectives import wanting
from tests.support.scaling import scaler
from tests.support.shapes import on_nodes, spread, taint
from tests.support.world import NOW, UNPACED, World, evicted, reasons

AN_HOUR_OLD, JUST_MADE = ({"creationTimestamp": timestamp(NOW - age)} for age in (3600, 10))
SOFT = [spread("web", hard=False)]


def web(layout, metadata=None, **options):
    return World(*(node(zone, "16", zone=zone) for zone in "abc")).run("web", layout, metadata=metadata, **options)


def skewed(metadata=None):
    return web({"a": 5, "b": 2, "c": 2}, metadata, topologySpreadConstraints=SOFT)


def plan(world, objective="Availability", now=NOW):
    return world.plan({}, now, safeguards=UNPACED, **wanting(objective))


@pytest.mark.parametrize(
    ("metadata", "autoscaler", "words"),
    [
        (None, scaler("web", 3, 9), "at its maxReplicas"),
        (None, scaler("web", 3, 20, currentReplicas=9, desiredReplicas=12), "scaling up"),
        (JUST_MADE, scaler("web", 3, 20), "gained a replica"),
        (AN_HOUR_OLD, scaler("web", 3, 20), "scaled down to 3"),
        (None, scaler("web", 3, 20, currentReplicas=9, desiredReplicas=6), "scaled down to 6"),
    ],
)
def test_a_soft_spread_waits(metadata, autoscaler, words):
    planned = plan(skewed(metadata).add(autoscaler))
    assert not planned.moves and reasons(planned).keys() == {"Scaling"}
    assert words in planned.spared[0].refusal.message


@pytest.mark.parametrize(
    ("metadata", "autoscaler"),
    [
        (None, scaler("web", 3, 20)),
        (JUST_MADE, scaler("web", 3, 20, currentReplicas=9, desiredReplicas=9, lastScaleTime=timestamp(NOW - 90000))),
        (JUST_MADE, scaler("web", 9, 20)),
        (JUST_MADE, scaler("web", 9, 9)),
    ],
    ids=["a size that has lasted a day", "just rolled out at such a size", "at its minimum", "a fixed size"],
)
def test_a_steady_workload_is_cured(metadata, autoscaler):
    assert len(plan(skewed(metadata).add(autoscaler)).moves) == 2


def test_a_hard_rule_does_not_wait():
    world = web({"a": 1, "b": 1}, JUST_MADE).add(scaler("web", 1, 2))
    world.named("Node", "a")["spec"]["taints"] = [taint()]
    assert evicted(plan(world, "Rules")) == ["web-0"]


@pytest.mark.parametrize(("layout", "least", "moves"), [({"a": 6}, 1, 1), ({"a": 6, "b": 6}, 6, 2)])
def test_only_what_no_scale_down_would_cure_is_cured_at_a_peak(layout, least, moves):
    world = web(layout, AN_HOUR_OLD, topologySpreadConstraints=SOFT).add(scaler("web", least, 20))
    assert len(plan(world).moves) == moves


def test_only_the_replicas_that_will_survive_are_moved_for_a_preference():
    world = web({"a": 2, "b": 2}, AN_HOUR_OLD, affinity=on_nodes(names.ZONE, "c", weight=100)).add(scaler("web", 1, 20))
    world.pod("web-3")["metadata"]["annotations"] = {names.DELETION_COST: "9", names.RANK: "9"}
    planned = plan(world, "Preferences")
    assert evicted(planned) == ["web-3"] and reasons(planned) == {"Scaling": 3}


@pytest.mark.parametrize("per", ["Workload", "Namespace", "Policy"])
def test_a_peak_does_not_raise_a_budget_in_percent(per):
    world = web({"a": 4, "b": 4, "c": 4}).add(scaler("web", 4, 20))
    restarts, budgets = {"PodLifeTime": {"maxPodLifeTimeSeconds": 3600}}, [{"per": per, "max": "50%", "every": "24h"}]
    assert len(world.plan(restarts, budgets=budgets, safeguards=UNPACED).moves) == 2


def at_a_peak(layout):
    """The node c1 stays but is full, and c2 holds only what a scale-down will remove."""
    world = World(*(node(name, "4", zone=name[0], labels=GENERAL) for name in ("a1", "b1", "c1", "c2")))
    world.run("db", {"c1": 1}, cpu="3950m").run("api", layout, topologySpreadConstraints=[spread("api", hard=False)])
    world.run("web", {"a1": 1, "c2": 2}, metadata=AN_HOUR_OLD).add(scaler("web", 1, 9))
    return world


def test_a_skew_waits_while_only_a_node_of_the_peak_has_room():
    planned = plan(at_a_peak({"a1": 2, "b1": 1}))
    assert not planned.moves and "serves a peak" in planned.spared[0].refusal.detail


def test_a_workload_in_one_zone_does_not_wait_for_the_peak_to_pass():
    world = at_a_peak({"a1": 3}).run("filler", {"b1": 1}, cpu="4")
    assert [move.booked for move in plan(world).moves] == ["c2"]
