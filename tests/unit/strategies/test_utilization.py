"""Relieving nodes and consolidating them."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.ledger.history import Account, History, Outcome
from descheduler_operator.sandbox.objects import node
from tests.support.flights import with_sent
from tests.support.shapes import STEERING, high, low
from tests.support.world import NOW, World, evicted, reasons, terminating

MEASURED = {"metricsProviders": [{"source": "KubernetesMetrics"}], "steering": STEERING}
ON_METRICS = low(metricsUtilization={"source": "KubernetesMetrics"})


def test_of_equally_few_evictions_the_lowest_priority_goes_and_then_the_lowest_cost():
    world = World("a", "b").run("vital", {"a": 2}, cpu="700m", priority=9).run("web", {"a": 2}, cpu="700m", priority=0)
    world.pod("web-1")["metadata"]["annotations"][names.DELETION_COST] = "-1"
    assert evicted(world.plan(low())) == ["web-1"]


def test_no_small_pod_goes_in_place_of_a_large_one_that_only_waits_its_turn():
    world = World("a", "b", "c").run("large", {"a": 4}, cpu="800m").run("small", {"a": 8}, cpu="100m")
    assert evicted(world.plan(low())) == ["large-0"]


def test_a_goal_is_finished_though_its_destination_is_no_longer_underutilized():
    world = World("a", "b").run("web", {"a": 4}, cpu="900m")
    first = world.plan(low())
    assert world.carry_out(first) == 1 and not world.plan(low()).moves
    world.history = History(accounts={"default": Account(goals=first.goals)})
    assert len(world.plan(low()).moves) == 1 and not world.plan(low(), NOW + 3601).moves


def test_a_destination_is_left_within_target():
    assert reasons(World(node("a", "8"), "b").run("web", {"a": 2}, cpu="2500m").plan(low())) == {"NoGain": 2}


def test_a_packing_scheduler_needs_no_steering_to_consolidate():
    def plan(scheduler, **spec):
        world = (
            World("a", "b")
            .run("big", {"a": 2}, cpu="1")
            .run("web", {"b": 1, "a": 1}, kind="Job", schedulerName=scheduler)
        )
        return world.plan(high(), safeguards={"extraOwnerKinds": ["Job"]}, **spec)

    assert reasons(plan("default-scheduler")) == {"NeedsSteering": 1}
    assert plan("gke.io/optimize-utilization-scheduler").moves[0].expected == ("a",)
    assert plan("mine", schedulers={"mine": "Packing"}).moves[0].expected == ("a",)
    assert plan("mine").moves[0].blind


def test_number_of_nodes_holds_for_consolidation():
    world = World("a", "b", "c").run("web", {"a": 1, "b": 1, "c": 6}, cpu="300m")
    assert [len(world.plan(high(numberOfNodes=n), steering=STEERING).moves) for n in (1, 2)] == [2, 0]


def test_a_move_counts_as_made_until_the_readings_cover_it():
    def read(time, **cpu):
        samples = {name: (Sample(time - 15, time, {"cpu": used, "memory": 0}),) for name, used in cpu.items()}
        world.usage = Usage(
            kubernetes=Readings(nodes=samples, pods={f"default/web-{n}": {"cpu": 700} for n in range(4)})
        )
        return world.plan(ON_METRICS, time, **MEASURED)

    world = World("a", "b", "c").run("web", {"a": 4})
    plan = read(NOW, a=2800, b=0, c=0)
    world.carry_out(plan)
    world.history = with_sent(plan.moves[0], outcome=Outcome.MOVED, closed=NOW + 5)
    assert not read(NOW + 10, a=2800, b=0, c=0).moves
    assert len(read(NOW + 30, a=2800, b=700, c=0).moves) == 1


def test_a_terminating_pod_is_no_load_but_still_takes_room():
    world = World("a", "b").run("web", {"a": 4}, cpu="700m").run("old", {"b": 1}, metadata=terminating(), cpu="3500m")
    plan = world.plan(low())
    assert (plan.nodes[1].node_class, reasons(plan)) == ("Underutilized", {"NoPlace": 4})


@pytest.mark.parametrize(("age", "moves"), [(180, 1), (181, 0)])
def test_a_reading_older_than_three_minutes_moves_nothing(age, moves):
    def reading(age, cpu):
        return (Sample(NOW - age - 15, NOW - age, {"cpu": cpu, "memory": 0}),)

    world = World("a", "b").run("web", {"a": 4})
    pods = {f"default/web-{number}": {"cpu": 700} for number in range(4)}
    world.usage = Usage(kubernetes=Readings(nodes={"a": reading(age, 2800), "b": reading(0, 0)}, pods=pods))
    plan = world.plan(ON_METRICS, **MEASURED)
    assert (len(plan.moves), [note.reason for note in plan.notes]) == (moves, [] if moves else ["ReadingsMissing"])


def kept(name, annotation=names.SCALE_DOWN_DISABLED):
    marked = node(name)
    marked["metadata"]["annotations"] = {annotation: "true"}
    return marked


@pytest.mark.parametrize("annotation", [names.SCALE_DOWN_DISABLED, names.DO_NOT_DISRUPT])
def test_a_node_that_its_autoscaler_keeps_is_not_emptied(annotation):
    plan = World(kept("a", annotation), "b").run("web", {"a": 2, "b": 6}, cpu="300m").plan(high(), steering=STEERING)
    assert (evicted(plan), reasons(plan)) == ([], {"NodeKept": 2})
    assert [(held.node, held.refusal.detail) for held in plan.held_nodes] == [("a", annotation)]


def test_a_kept_node_takes_the_pods_of_one_that_can_go_even_when_it_is_empty():
    plan = World("a", kept("b")).run("web", {"a": 2}).plan(high(), steering=STEERING)
    assert [(move.pod.node, move.expected) for move in plan.moves] == [("a", ("b",))]


def test_emptying_stops_when_the_node_becomes_kept():
    world = World("a", "b").run("web", {"a": 3}).run("big", {"b": 2}, cpu="1")
    first = world.plan(high(), steering=STEERING)
    world.carry_out(first)
    world.history = History(accounts={"default": Account(goals=first.goals)})
    assert world.plan(high(), steering=STEERING).moves
    world.resources[0] = kept("a")
    later = world.plan(high(), steering=STEERING)
    assert (later.moves, later.goals) == ([], [])


def test_each_pool_is_balanced_by_its_own_thresholds_and_owner_kinds():
    kinds = {"strict": "ReplicaSet", "lax": "ReplicaSet", "stateful": "StatefulSet"}
    world = World(*(node(f"{pool}{n}", labels={"pool": pool}) for pool in kinds for n in (1, 2)))
    mesh = [{"name": "mesh", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}]
    for pool, kind in kinds.items():
        world.run(pool, {f"{pool}1": 4}, kind=kind, cpu="700m", nodeSelector={"pool": pool}, volumes=mesh)
    overlooked = {"PodsWithLocalStorage": {"ignoredVolumeNames": ["mesh"], "ignoreMemoryBacked": True}}

    def plan(pool, target):
        strategy = low(20, target, nodeSelector=f"pool={pool}", ownerKinds={"include": ["ReplicaSet"]})
        return world.plan(strategy | {"DefaultEvictor": {"podProtections": {"config": overlooked}}})

    assert (evicted(plan("strict", 60)), evicted(plan("lax", 90))) == (["strict-0"], [])
    assert reasons(plan("stateful", 60)) == {"NotSelected": 4}


def test_a_node_whose_pods_cannot_go_lists_each_with_its_own_reason():
    world = World(node("a", "8"), "b").run("large", {"a": 2}, cpu="2500m").run("solo", {"a": 1}, cpu="500m")
    world.run("fond", {"a": 2}, cpu="500m", nodeSelector={names.HOSTNAME: "a"})
    assert reasons(world.plan(low())) == {"NoGain": 2, "LastReadyPod": 1, "NoPlace": 2}
