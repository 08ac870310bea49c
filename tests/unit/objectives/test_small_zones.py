"""A zone with few nodes is missing from some of the scheduler's samples."""

import pytest

from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.ledger.history import Outcome
from descheduler_operator.sandbox.objects import node
from descheduler_operator.scheduler.forecast import Forecaster
from tests.support.deployments import deployed
from tests.support.objectives import wanting
from tests.support.shapes import on_nodes, spread
from tests.support.virtual import Virtual, simulated
from tests.support.world import World

SKEWED = {"a1": 1, "a2": 1, "b1": 1}
SOFT_SPREAD = {"RemovePodsViolatingTopologySpreadConstraint": {"constraints": ["ScheduleAnyway"]}}


def zones(a=90, b=90, c=25):
    sizes = {"a": a, "b": b, "c": c}
    return World(*(node(f"{zone}{number}", zone=zone) for zone, size in sizes.items() for number in range(size)))


def skewed(world, app="web"):
    return deployed(world, app, SKEWED, topologySpreadConstraints=[spread(app, hard=False)])


def zones_booked(plan):
    return [move.booked[0] for move in plan.moves]


def test_availability_takes_the_chance_while_a_gain_is_likelier_than_not():
    assert zones_booked(skewed(zones()).plan({}, **wanting("Availability"))) == ["c"]
    plan = skewed(zones(300, 300, 3)).plan({}, **wanting("Availability"))
    assert not plan.moves and "the scheduler samples nodes" in plan.spared[0].refusal.detail


@pytest.mark.parametrize(("c", "surges", "moves"), [(50, False, 1), (25, False, 0), (25, True, 1)])
def test_a_strategy_takes_it_only_by_a_surge(c, surges, moves):
    assert zones_booked(skewed(zones(c=c)).plan(SOFT_SPREAD, safeguards={"alwaysSurge": surges})) == ["c"] * moves


@pytest.mark.parametrize(("c", "moves"), [(50, True), (25, False)])
def test_a_lower_objective_does_not_take_it(c, moves):
    world = deployed(
        zones(c=c), "web", {"a1": 2, "b1": 2}, affinity=on_nodes("topology.kubernetes.io/zone", "c", weight=100)
    )
    assert bool(world.plan({}, **wanting("Preferences")).moves) == moves


def test_it_is_not_taken_where_a_miss_would_do_harm():
    snapshot = skewed(zones()).snapshot()
    nodes = snapshot.nodes
    forecast = Forecaster(Overlay(snapshot), snapshot.pods.records[0]).forecast(nodes.nowhere)
    in_c = nodes.where(lambda node: node.name.startswith("c"))
    assert forecast.lands_in(in_c, harmless=nodes.everywhere) and not forecast.lands_in(in_c, harmless=in_c)


def many_skewed():
    world = zones()
    for number in range(12):
        skewed(world, f"app{number}")
    return world


def test_a_simulation_misses_as_the_scheduler_would_and_tries_again():
    result = simulated(many_skewed(), {}, **wanting("Availability"))
    misses = [eviction for eviction in result.evictions if eviction.in_vain]
    assert result.settled and 0 < len(misses) == result.misses == len(result.evictions) - 12
    assert all(eviction.to[0] != "c" for eviction in misses) and not result.last_plan.spared


def test_a_miss_that_the_forecast_allowed_for_backs_nobody_off():
    virtual = Virtual(many_skewed()).apply({}, **wanting("Availability"))
    virtual.run(200)
    misses = [attempt for attempt in virtual.history.attempts if attempt.in_vain]
    assert {attempt.outcome for attempt in misses} == {Outcome.MOVED} and not virtual.history.backoffs
    assert "happened to sample no better one" in misses[0].message
