"""A cycle in which hundreds of forecasts fail stays short, and still finds the move that pays off."""

import random

import numpy as np
import pytest

from descheduler_operator.ledger.history import Account, Counters, History
from descheduler_operator.planning import forecast_limit
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.sandbox import objects
from descheduler_operator.scheduler.forecast import Forecast, Forecaster, Glance
from descheduler_operator.scheduler.samples import SCAN_POSITIONS
from tests.support import haystack, paper, shapes
from tests.support.world import NOW, World, evicted, reasons, retiring


@pytest.mark.parametrize("now", [NOW, NOW + 300, NOW + 7777.7])
def test_any_cycle_finds_the_needles_and_scores_few_of_the_others(now, monkeypatch):
    scored, forecast = set(), Forecaster.forecast
    monkeypatch.setattr(Forecaster, "forecast", lambda self, steered: scored.add(self) or forecast(self, steered))
    plan = World(*haystack.haystack(100)).plan(haystack.PLUGINS, now, **haystack.SPEC)
    assert set(evicted(plan)) == haystack.NEEDLES
    assert reasons(plan)["NoPlace"] == 900
    assert len(plan.spared) > 2600 and len(scored) < 310


@pytest.mark.parametrize("single_runs", [False, True])
def test_with_no_forecasts_to_spare_every_pod_is_still_examined_within_three_cycles(single_runs, monkeypatch):
    monkeypatch.setattr(forecast_limit, "_VAIN_IN_FULL", 0)
    monkeypatch.setattr(forecast_limit, "_VAIN_AFTER_A_GLANCE", 0)
    world, plans = World(*haystack.haystack(100)), []
    for cycle in range(3):
        counters = Counters(started=NOW, generation=cycle if single_runs else 1)
        world.history = History(accounts={"default": Account(counters=counters)})
        interval = "100000h" if single_runs else "5m"
        plans.append(world.plan(haystack.PLUGINS, NOW + 299 + 300 * cycle, interval=interval, **haystack.SPEC))
    put_off = [{s.pod.key for s in plan.spared if s.refusal.reason is Reason.NOT_EXAMINED} for plan in plans]
    assert all(put_off) and not set.intersection(*put_off)
    assert {name for plan in plans for name in evicted(plan)} == haystack.NEEDLES


@pytest.mark.parametrize(("size", "steering"), [(60, {}), (200, {}), (200, shapes.STEERING | {"maxNodes": 3})])
def test_a_glance_rules_out_no_pod_that_a_whole_forecast_would_move(size, steering, monkeypatch):
    rng = random.Random(size)
    nodes = [objects.node(paper.node_name(number), rng.choice(["8", "16"]), "64Gi") for number in range(size)]
    world = World(*nodes)
    for number in range(3 * size):
        cpu, memory = f"{rng.randint(100, 1200)}m", f"{rng.randint(100, 9000)}Mi"
        world.add(*paper.workload(f"app{number}", rng.sample(range(size), 2), cpu=cpu, memory=memory))
    monkeypatch.setattr(forecast_limit.ForecastLimit, "verdict_on_a_replica", lambda *_: None)
    monkeypatch.setattr(forecast_limit.ForecastLimit, "admits", lambda *_: True)
    plans = []
    for is_short in (False, True):
        monkeypatch.setattr(forecast_limit.ForecastLimit, "is_short", is_short)
        plans.append(world.plan(shapes.low(15, 40), steering=steering))
    whole, glanced = plans
    assert evicted(whole) and evicted(glanced) == evicted(whole)
    ruled_out = [s for s in glanced.spared if s.refusal.reason is Reason.WOULD_LAND_BADLY and not s.refusal.detail]
    assert ruled_out


def test_a_glance_allows_for_the_scan_positions_that_a_forecast_may_lose():
    def glance_and_forecast(lost):
        """Each scan position has one winner, which is an unwanted node at the first so many."""
        positions = np.arange(SCAN_POSITIONS)
        nodes = (positions >= lost).astype(int)
        glance = Glance(None)
        glance.winners = lambda _: (positions[:5], nodes[:5])
        wanted = np.array([False, True])
        return glance.sure_rival(wanted, None), Forecast([(positions, nodes)]).lands_in(wanted)

    assert glance_and_forecast(2) == (None, True)
    assert glance_and_forecast(3) == (0, False)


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
