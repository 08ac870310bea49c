"""Where a replacement lands, and whether that is worth the eviction."""

import numpy as np
import pytest

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import node
from descheduler_operator.scheduler.forecast import Forecast
from tests.support import shapes
from tests.support.flights import with_sent
from tests.support.shapes import STEERING, TAINTS, low, taint
from tests.support.world import World, evicted, reasons, terminating

RESTARTS = {"RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 10}}
UNREADY = {"conditions": [{"type": "Ready", "status": "False"}]}
CRASHES = {"containerStatuses": [{"name": "app", "restartCount": 40}]}
STUCK = {
    "phase": "Pending",
    "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}],
}


def test_every_tied_node_must_be_a_gain():
    world = World("a", "b", node("twin", labels={"pool": "other"})).run("web", {"a": 4}, cpu="700m")
    assert world.plan(low()).moves[0].expected == ("b", "twin")
    assert reasons(world.plan(low(nodeSelector="!pool"))) == {"NeedsSteering": 4}
    assert world.plan(low(nodeSelector="!pool"), steering=STEERING).moves[0].steered == ("a", "twin")
    assert reasons(world.plan(low(nodeSelector="!pool"), steering=STEERING | {"maxNodes": 1})) == {"WouldLandBadly": 4}


def test_a_replica_sets_pod_holds_its_room_and_a_stateful_sets_does_not():
    def plan(kind):
        world = World("a", "b").run(
            "web", {"a": 2}, kind=kind, cpu="1600m", affinity=shapes.on_nodes(names.HOSTNAME, "a", weight=9)
        )
        return world.plan(low())

    assert (evicted(plan("ReplicaSet")), reasons(plan("StatefulSet"))) == (["web-0"], {"NeedsSteering": 2})


@pytest.mark.parametrize("mark", ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", None])
def test_a_node_that_is_being_removed_is_no_destination(mark):
    going = node("b", taints=[taint(mark, "PreferNoSchedule")] if mark else [])
    going["metadata"] |= {} if mark else terminating()
    assert reasons(World(node("a", taints=[taint()]), going).run("web", {"a": 2}).plan(TAINTS)) == {"NoPlace": 2}


def test_a_strategy_heeds_those_of_a_higher_rank_and_outranks_the_others():
    plugins = low() | {shapes.NODE_AFFINITY: {"nodeAffinityType": [shapes.PREFERRED]}}
    prefers_a = shapes.on_nodes(names.HOSTNAME, "a", weight=1)
    hot = World("a", "b").run("web", {"a": 4}, cpu="700m", affinity=prefers_a).plan(plugins, steering=STEERING)
    assert [move.strategy for move in hot.moves] == ["LowNodeUtilization"]
    relieved = World("a", "b").run("web", {"a": 3, "b": 1}, cpu="700m", affinity=prefers_a)
    assert reasons(relieved.run("more", {"a": 1}, cpu="100m").plan(plugins))["StrategiesConflict"] == 1


def test_the_room_and_availability_of_a_move_in_flight_stay_booked():
    world = (
        World(node("a", taints=[taint()]), node("b", "1")).run("one", {"a": 2}, cpu="1").run("two", {"a": 2}, cpu="1")
    )
    world.history = with_sent(world.plan(TAINTS).moves[0])
    assert reasons(world.plan(TAINTS)) == {"MaxUnavailable": 1, "NoPlace": 2}


@pytest.mark.parametrize(("bad_scans", "lands"), [(0, True), (2, True), (3, False)])
def test_on_a_sampled_cluster_95_percent_of_scans_must_land_well(bad_scans, lands):
    winners = np.array([1] * bad_scans + [0] * (40 - bad_scans))
    assert Forecast([(np.arange(40), winners)]).lands_in(np.array([True, False])) is lands


def beside_busy_nodes(*statuses, **options):
    """web-0 is on the emptiest node, which the scheduler likes best. The statuses go to web-0, web-1 and so on."""
    world = World("a", "b", "c", "d").run("tenant", {"b": 1, "c": 1, "d": 1}, cpu="2")
    world.run("web", {"a": 1, "b": 1, "c": 1, "d": 1}, **options)
    for number, status in enumerate(statuses):
        world.pod(f"web-{number}")["status"] |= status
    return world


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet"])
@pytest.mark.parametrize(
    ("status", "plugins"),
    [
        (CRASHES | UNREADY, RESTARTS),
        (CRASHES, RESTARTS),
        (STUCK | UNREADY, {"PodLifeTime": {"states": ["ContainerCreating"]}}),
    ],
    ids=["crashing", "ready between crashes", "stuck"],
)
def test_a_pod_that_ails_alone_is_steered_off_its_host(status, plugins, kind):
    world = beside_busy_nodes(status, kind=kind)
    (steered,), (plain,) = world.plan(plugins, steering=STEERING).moves, world.plan(plugins).moves
    assert (steered.steered, set(steered.expected)) == (("a",), {"b", "c", "d"})
    assert (plain.steered, plain.expected) == ((), ("a",))


def test_it_keeps_off_another_faulty_host_too():
    plan = beside_busy_nodes(CRASHES, CRASHES).plan(RESTARTS, steering=STEERING)
    assert set(plan.moves[0].expected) == {"c", "d"}


def test_a_host_is_not_blamed_when_the_siblings_ail_too_or_the_pod_is_only_old():
    everywhere = beside_busy_nodes(*[CRASHES | UNREADY] * 4).plan(RESTARTS, steering=STEERING)
    aged = beside_busy_nodes().plan(
        {"PodLifeTime": {"maxPodLifeTimeSeconds": 1, "labelSelector": shapes.selecting("web")}}, steering=STEERING
    )
    assert [(move.pod.node, move.steered) for move in everywhere.moves + aged.moves] == [("a", ())] * 2


def test_a_pod_that_steering_cannot_move_is_still_restarted():
    world = beside_busy_nodes(CRASHES, tolerations=[{"operator": "Exists"}])
    assert [(move.expected, move.steered) for move in world.plan(RESTARTS, steering=STEERING).moves] == [(("a",), ())]
