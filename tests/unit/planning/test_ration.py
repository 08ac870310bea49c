"""A cycle in which hundreds of forecasts fail stays short, and still finds the move that pays off."""

import pytest

from descheduler_operator.sandbox import objects
from descheduler_operator.scheduler.forecast import Forecaster
from tests.support import haystack, paper, shapes
from tests.support.world import NOW, World, evicted, reasons, retiring


@pytest.mark.parametrize("now", [NOW, NOW + 300, NOW + 7777.7])
def test_any_cycle_finds_the_needles_and_scores_few_of_the_others(now, monkeypatch):
    scored, forecast = set(), Forecaster.forecast
    monkeypatch.setattr(Forecaster, "forecast", lambda self, steered: scored.add(self) or forecast(self, steered))
    plan = World(*haystack.haystack(100)).plan(haystack.PLUGINS, now, **haystack.SPEC)
    assert set(evicted(plan)) == haystack.NEEDLES
    assert reasons(plan)["NoPlace"] == 900
    assert reasons(plan)["NotExamined"] > 1300 and len(scored) < 450


def test_among_pods_that_fit_nowhere_one_that_differs_only_in_size_moves():
    world = World(retiring("old", cpu="1000"), objects.node("new", "1"))
    world.run("a-large", {"old": 400}, cpu="1001m").run("z-small", {"old": 2}, cpu="1000m")
    plan = world.plan(shapes.TAINTS)
    assert evicted(plan) == ["z-small-0"] and reasons(plan)["NoPlace"] == 400


def test_pods_that_differ_only_in_where_their_volumes_are_do_not_share_a_verdict():
    world = World(objects.node("node-00000", zone="a", taints=[shapes.taint()]), objects.node("new", zone="b"))
    world.add(*shapes.volume("in-a", "a", "ReadWriteMany"), *shapes.volume("in-b", "b", "ReadWriteMany"))
    world.add(*paper.workload("hay", [0] * 400, cpu="1m", volumes=shapes.mounting("in-a")))
    world.add(*paper.workload("needle", [0, 0], cpu="1m", volumes=shapes.mounting("in-b")))
    assert evicted(world.plan(shapes.TAINTS)) == ["needle-0"]
