"""Pods that ask to be near others, or apart from them."""

import pytest

from descheduler_operator.sandbox.objects import node
from tests.support.shapes import ANTI_AFFINITY, POD_AFFINITY, apart, near
from tests.support.virtual import simulated
from tests.support.world import World

PREFERRED_TOO = {"includePreferred": True}


def landings(world, plugins):
    return [eviction.to for eviction in simulated(world, plugins).evictions]


@pytest.mark.parametrize(("partners_node_cpu", "expected"), [("4", ["b", "b"]), ("250m", [])])
def test_a_pod_follows_its_partner_if_there_is_room(partners_node_cpu, expected):
    world = World("a", node("b", partners_node_cpu), "c").run("cache", {"b": 1})
    assert landings(world.run("web", {"a": 2}, cpu="500m", affinity=near("cache")), {POD_AFFINITY: {}}) == expected


def test_preferred_affinity_is_repaired_only_when_asked():
    world = World("a", "b").run("cache", {"b": 1}).run("web", {"a": 1, "b": 1}, affinity=near("cache", weight=100))
    assert (landings(world, {POD_AFFINITY: {}}), landings(world, {POD_AFFINITY: PREFERRED_TOO})) == ([], ["b"])


@pytest.mark.parametrize(("layout", "expected"), [({"a": 2}, ["b"]), ({"a": 2, "b": 1, "c": 1, "d": 1}, [])])
def test_replicas_that_prefer_to_be_apart_move_only_to_a_better_node(layout, expected):
    world = World(*sorted({"a", "b", *layout})).run("web", layout, affinity=apart("web", weight=100))
    assert landings(world, {ANTI_AFFINITY: PREFERRED_TOO}) == expected
