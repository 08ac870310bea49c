"""Single rules of the planner, on paper."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.planning import bookkeeping
from descheduler_operator.planning.history import Account, Outcome
from descheduler_operator.policy.spec import Spec
from descheduler_operator.sandbox.objects import node
from tests.support import shapes
from tests.support.shapes import SPREAD, STEERING, TAINTS, apart, high, low, resource, spread, taint
from tests.support.world import NOW, UNPACED, World, evicted, reasons, terminating

MEASURED = {"metricsProviders": [{"source": "KubernetesMetrics"}], "steering": STEERING}
ON_METRICS = low(metricsUtilization={"source": "KubernetesMetrics"})
ROOM = {"MakeRoomForPendingPods": {}}


def send(world, move, now=NOW):
    attempt = bookkeeping.new_attempt(move, Spec(), identifier=move.pod.name, policy="default", generation=1, now=now)
    bookkeeping.begin(world.history, attempt)
    bookkeeping.confirm(world.history, attempt, now)
    return attempt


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
    world.history.accounts["default"] = Account(goals=first.goals)
    assert len(world.plan(low()).moves) == 1 and not world.plan(low(), NOW + 3601).moves


def test_a_destination_is_left_within_target():
    assert reasons(World(node("a", "8"), "b").run("web", {"a": 2}, cpu="2500m").plan(low())) == {"NoGain": 2}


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


@pytest.mark.parametrize("mark", ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", None])
def test_a_node_that_is_being_removed_is_no_destination(mark):
    going = node("b", taints=[taint(mark, "PreferNoSchedule")] if mark else [])
    going["metadata"] |= {} if mark else terminating()
    assert reasons(World(node("a", taints=[taint()]), going).run("web", {"a": 2}).plan(TAINTS)) == {"NoPlace": 2}


def test_no_move_is_made_that_another_strategy_would_undo():
    world = World("a", "b").run("web", {"a": 4}, cpu="700m", affinity=shapes.on_nodes(names.HOSTNAME, "a", weight=1))
    plan = world.plan(low() | {shapes.NODE_AFFINITY: {"nodeAffinityType": [shapes.PREFERRED]}}, steering=STEERING)
    assert reasons(plan) == {"StrategiesConflict": 4}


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


def test_a_move_counts_as_made_until_the_readings_cover_it():
    def read(time, **cpu):
        samples = {name: (Sample(time - 15, time, {"cpu": used, "memory": 0}),) for name, used in cpu.items()}
        world.usage = Usage(
            kubernetes=Readings(nodes=samples, pods={f"default/web-{n}": {"cpu": 700} for n in range(4)})
        )
        return world.plan(ON_METRICS, time, **MEASURED)

    world = World("a", "b", "c").run("web", {"a": 4})
    plan = read(NOW, a=2800, b=0, c=0)
    attempt = send(world, plan.moves[0])
    world.carry_out(plan)
    bookkeeping.close(world.history, attempt, Outcome.MOVED, "", NOW + 5)
    assert not read(NOW + 10, a=2800, b=0, c=0).moves
    assert len(read(NOW + 30, a=2800, b=700, c=0).moves) == 1


def test_a_terminating_pod_is_no_load_but_still_takes_room():
    world = World("a", "b").run("web", {"a": 4}, cpu="700m").run("old", {"b": 1}, metadata=terminating(), cpu="3500m")
    plan = world.plan(low())
    assert (plan.nodes[1].node_class, reasons(plan)) == ("Underutilized", {"NoPlace": 4})


def test_the_room_and_availability_of_a_move_in_flight_stay_booked():
    world = (
        World(node("a", taints=[taint()]), node("b", "1")).run("one", {"a": 2}, cpu="1").run("two", {"a": 2}, cpu="1")
    )
    send(world, world.plan(TAINTS).moves[0])
    assert reasons(world.plan(TAINTS)) == {"MaxUnavailable": 1, "NoPlace": 2}


def test_room_is_not_made_too_early_or_against_preemption():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 1}, cpu="3")
    assert len(world.plan(ROOM, steering=STEERING).moves) == 1
    assert not world.plan(ROOM, NOW - 86400 + 299, steering=STEERING).moves
    world.pod("big-0")["status"]["nominatedNodeName"] = "a"
    assert not world.plan(ROOM, steering=STEERING).moves


def test_an_owner_kind_matches_the_direct_or_the_top_level_owner():
    nightly = {"ownerReferences": [{"kind": "CronJob", "name": "nightly", "controller": True}]}
    owned = {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "run", "uid": "1"}]}
    world = World("a", resource("batch/v1", "Job", "run", "default", metadata=nightly)).run(
        "run", {"a": 1}, {"phase": "Failed"}, owned
    )
    choices = ({"include": ["CronJob"]}, {"include": ["Job"]}, {"include": ["Deployment"]}, {"exclude": ["CronJob"]})
    assert [len(world.plan({"RemoveFailedPods": {"ownerKinds": kinds}}).moves) for kinds in choices] == [1, 1, 0, 0]


def test_a_pod_that_is_being_shrunk_holds_its_old_size():
    shrinking = {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "3950m"}}}]}
    assert World("a", "b", "c").run("web", {"a": 1}).run("other", {"b": 1}, shrinking).fits("web-0") == ["a", "c"]


def test_room_that_preemption_has_promised_is_left_to_pods_of_equal_priority():
    for priority, fitting in ((0, ["a"]), (-1, ["a", "b"])):
        world = (
            World("a", "b")
            .run("web", {"a": 1})
            .run("next", {"": 1}, {"nominatedNodeName": "b"}, cpu="4", priority=priority)
        )
        assert world.fits("web-0") == fitting


def test_a_template_that_names_its_node_fits_no_other():
    assert World("a", "b").run("web", {"a": 1}, nodeName="a").fits("web-0") == ["a"]


def test_others_anti_affinity_keeps_a_pod_out_of_a_whole_zone():
    world = World(node("a", zone="1"), node("b", zone="2"), node("c", zone="2"), "d").run("web", {"a": 1})
    assert world.run("loner", {"b": 1}, affinity=apart("web", names.ZONE)).fits("web-0") == ["a", "d"]


def test_a_new_volume_needs_a_topology_with_capacity():
    storage = "storage.k8s.io/v1"
    topologies = [{"matchLabelExpressions": [{"key": names.ZONE, "values": ["a", "b"]}]}]
    claim = {"storageClassName": "fast", "resources": {"requests": {"storage": "2Gi"}}}
    world = World(*(node(name, zone=name) for name in "abc"))
    world.run("web", {"a": 1}, volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}])
    world.add(
        resource(
            storage,
            "StorageClass",
            "fast",
            provisioner="p",
            volumeBindingMode="WaitForFirstConsumer",
            allowedTopologies=topologies,
        )
    )
    assert world.fits("web-0") == ["a", "b"]
    world.add(resource(storage, "CSIDriver", "p", spec={"storageCapacity": True}))
    for zone, size in (("a", "1Gi"), ("b", "2Gi"), ("c", "2Gi")):
        world.add(
            resource(
                storage,
                "CSIStorageCapacity",
                zone,
                "x",
                storageClassName="fast",
                capacity=size,
                nodeTopology={"matchLabels": {names.ZONE: zone}},
            )
        )
    assert world.fits("web-0") == ["b"]
