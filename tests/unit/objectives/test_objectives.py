"""What each objective cures, which pod and place it chooses, and what holds it back."""

import pytest

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.names import HOSTNAME
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.planning.findings import Kind
from descheduler_operator.sandbox.objects import node
from tests.support.objectives import wanting
from tests.support.shapes import STEERING, TAINTS, apart, on_nodes, spread, taint
from tests.support.virtual import Virtual, simulated, spec_of
from tests.support.world import NOW, World, evicted, reasons, retiring

SPOT, PACKED = {"spot": "yes"}, {"karpenter.sh/nodepool": "general"}
PREFERS_SPOT = on_nodes("spot", "yes", weight=100)


def in_zones(*names):
    return [node(name, zone=name[0]) for name in names]


def found(plan):
    return {kind: [case.name for case in cases] for kind, cases in plan.findings.items() if cases}


def moves(plan):
    return [(move.strategy, move.pod.name, move.booked) for move in plan.moves]


def test_replicas_on_one_node_are_one_finding_and_one_move_takes_one_to_another_zone():
    plan = World(*in_zones("a1", "a2", "b1")).run("web", {"a1": 2}).plan({}, **wanting("Availability"))
    assert found(plan) == {Kind.ONE_NODE: ["default/ReplicaSet/web"]}
    assert moves(plan) == [("Availability", "web-0", "b1")]
    assert plan.moves[0].reason == "all 2 replicas are in one zone, a"


def test_where_no_other_zone_will_do_they_are_still_parted():
    world = World(*in_zones("a1", "a2", "b1")).run("web", {"a1": 2}, affinity=on_nodes(HOSTNAME, "a1", "a2"))
    assert moves(world.plan({}, **wanting("Availability"))) == [("Availability", "web-0", "a2")]


def test_batch_work_and_single_replicas_are_no_finding():
    world = World(*in_zones("a1", "b1")).run("one", {"a1": 1}).run("batch", {"a1": 2}, restartPolicy="Never")
    assert found(world.plan({}, **wanting("Availability"))) == {}


def test_an_objective_heeds_a_higher_one_that_is_not_listed_and_names_it():
    world = World(node("a1", zone="a"), node("b1", zone="b", labels=SPOT))
    plan = world.run("web", {"a1": 1, "b1": 1}, affinity=PREFERS_SPOT).plan({}, **wanting("Preferences"))
    assert not plan.moves
    assert [each.refusal.detail for each in plan.spared] == ["Availability: every replica would be in one zone"]


def test_an_objective_that_is_not_listed_is_reported_and_not_cured():
    plan = World(retiring("old"), "a", "b").run("web", {"old": 1, "a": 1}).plan({}, **wanting("CleanUp"))
    assert not plan.moves and found(plan) == {Kind.TAINTED_NODE: ["default/web-0"]}


def test_a_policy_of_plugins_has_no_findings():
    assert World(retiring("old"), "a").run("web", {"old": 1, "a": 1}).plan(TAINTS).findings is None


def test_the_order_in_which_objectives_are_written_means_nothing():
    steps = spec_of({}, **wanting("Cost", "CleanUp", "Load", "Rules", "Preferences")).steps()
    assert [step.name for step in steps] == ["Rules", "Load", "CleanUp", "Preferences", "Cost"]


def test_the_pod_that_repairs_a_spread_is_the_one_that_also_reaches_its_pool():
    world = World(node("a1", zone="a", labels=SPOT), node("a2", zone="a"), node("b1", zone="b", labels=SPOT))
    world.run("web", {"a1": 1, "a2": 1}, affinity=PREFERS_SPOT, topologySpreadConstraints=[spread("web")])
    assert moves(world.plan({}, **wanting("Rules"))) == [("Rules", "web-1", "b1")]


def test_steering_takes_the_place_that_leaves_no_node_hot():
    def world():
        nodes = node("a1", zone="a"), node("b1", zone="b", labels=SPOT), node("b2", zone="b")
        world = World(*nodes).run("base", {"b1": 1}, cpu="3300m")
        return world.run("web", {"a1": 2}, cpu="500m", affinity=PREFERS_SPOT, topologySpreadConstraints=[spread("web")])

    assert world().plan({}, **wanting("Rules")).moves[0].expected == ("b1",)
    (steered,) = world().plan({}, **wanting("Rules"), steering=STEERING).moves
    assert steered.expected == ("b2",) and steered.pays_off("b1")


def test_where_room_is_short_the_cure_that_takes_least_of_it_comes_first():
    world = World(node("a1", "8", zone="a"), node("b1", "1", zone="b"))
    for app, cpu in (("big", "900m"), ("small", "400m"), ("tiny", "200m")):
        world.run(app, {"a1": 2}, cpu=cpu, topologySpreadConstraints=[spread(app)])
    assert evicted(world.plan({}, **wanting("Rules"))) == ["tiny-0", "small-0"]


def test_preferences_wait_while_a_higher_objective_moves_pods():
    world = World(retiring("old"), "a", node("s1", labels=SPOT), node("s2", labels=SPOT)).run("web", {"old": 1, "a": 1})
    world.run("cheap", {"a": 1, "s1": 1}, affinity=PREFERS_SPOT)
    plan = world.plan({}, **wanting("Rules", "Preferences"))
    assert evicted(plan) == ["web-0"] and reasons(plan) == {"NotIdle": 1}
    result = simulated(world, {}, **wanting("Rules", "Preferences"))
    assert [each.move.strategy for each in result.evictions] == ["Rules", "Preferences"]


def test_a_preferred_anti_affinity_is_a_matter_of_availability():
    world = World("a", "b", "c").run("web", {"a": 2, "b": 1}, affinity=apart("web", weight=50))
    assert moves(world.plan({}, **wanting("Availability"))) == [("Availability", "web-0", "c")]


def test_a_pod_that_another_pods_constraint_counts_is_not_moved_against_it():
    world = World(node("a1", zone="a"), node("b1", zone="b", labels=SPOT), node("a2", zone="a"))
    world.run("guest", {"a1": 1}, labels={"app": "web"}, affinity=PREFERS_SPOT)
    world.run("web", {"b1": 1}, topologySpreadConstraints=[spread("web", hard=False)])
    plan = world.plan({}, **wanting("Preferences"), safeguards={"singleReplica": "Evict"})
    assert [each.refusal.detail for each in plan.spared] == ["Availability: its topology spread"]


def test_a_soft_spread_is_not_skewed_by_a_zone_that_the_pod_may_not_enter():
    world = World(*in_zones("a1", "b1"), node("c1", zone="c", taints=[taint()]))
    world.run("web", {"a1": 2, "b1": 2}, topologySpreadConstraints=[spread("web", hard=False)])
    assert found(world.plan({}, **wanting("Availability"))) == {}


def crowded(labels=()):
    return World(*(node(name, labels=dict(labels)) for name in "ab")).run("web", {"a": 4, "b": 1}, cpu="900m")


def measured(world, **millicores):
    nodes = {name: (Sample(NOW, NOW, {"cpu": cpu, "memory": 0}),) for name, cpu in millicores.items()}
    pods = {f"default/web-{n}": {"cpu": millicores["a"] / 4, "memory": 0} for n in range(5)}
    world.usage = Usage(kubernetes=Readings(nodes=nodes, pods=pods))
    return world


@pytest.mark.parametrize(
    ("world", "kind"),
    [
        (crowded(), Kind.HOT_BY_REQUESTS),
        (crowded(PACKED), None),
        (measured(crowded(), a=1000, b=300), None),
        (measured(crowded(PACKED), a=3900, b=300), Kind.HOT_BY_USAGE),
    ],
    ids=["no reading", "no reading, but packed", "idle by its reading", "hot by its reading, though packed"],
)
def test_requests_stand_in_for_load_only_where_there_is_no_reading_and_nothing_packs(world, kind):
    plan = world.plan({}, **wanting("Load"))
    assert found(plan).keys() & {Kind.HOT_BY_REQUESTS, Kind.HOT_BY_USAGE} == ({kind} if kind else set())
    assert moves(plan) == ([("Load", "web-0", "b")] if kind else [])
    assert not any(note.degraded for note in plan.notes)


def test_a_profile_takes_an_evictor_and_stands_beside_plugins():
    only_web = {"name": "DefaultEvictor", "args": {"labelSelector": {"matchLabels": {"app": "web"}}}}
    plugins = {
        "pluginConfig": [{"name": "RemoveFailedPods"}],
        "plugins": {"deschedule": {"enabled": ["RemoveFailedPods"]}},
    }
    world = World("a", "b").run("web", {"a": 2}).run("db", {"a": 2}).run("dead", {"a": 1}, status={"phase": "Failed"})
    plan = world.plan({}, profiles=[plugins, {"objectives": ["Availability"], "pluginConfig": [only_web]}])
    assert evicted(plan) == ["web-0", "dead-0"] and reasons(plan) == {"NotSelected": 2}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (wanting("availability"), "the nearest valid one is Availability"),
        (wanting("Rules") | {"safeguards": {"enabled": False}}, "need the safeguards enabled"),
        (
            {"profiles": [{"objectives": ["Rules"], "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}]},
            "list objectives or enable plugins, not both",
        ),
    ],
)
def test_a_policy_that_cannot_mean_what_it_says_is_refused(spec, message):
    with pytest.raises(BadInput, match=message):
        spec_of({}, **spec)


def test_a_soft_cure_with_no_good_landing_is_forecast_again_by_the_next_interval_and_not_after_each_move():
    world = World(node("a1", "16", zone="a"), node("b1", zone="b", taints=[taint()]))
    world.run("web", {"b1": 4}, cpu="900m")
    world.run(
        "big", {"a1": 2}, cpu="3", tolerations=[{"operator": "Exists"}], affinity=on_nodes(HOSTNAME, "b1", weight=1)
    )
    virtual = Virtual(world).apply({}, **wanting("Rules", "Availability"), interval="10m", triggers=["MoveFinished"])
    virtual.run(599)
    assert [name[:3] for name in virtual.evicted] == ["web"] * 4
    virtual.run(60)
    assert [name[:3] for name in virtual.evicted[4:]] == ["big"]


@pytest.mark.parametrize(("cpu", "moved"), [("2500m", ["web-0"]), ("3300m", [])])
def test_a_preference_makes_no_packed_node_hot(cpu, moved):
    world = World(node("a", labels=PACKED), node("b", labels=PACKED | SPOT)).run("base", {"b": 1}, cpu=cpu)
    plan = world.run("web", {"a": 3}, cpu="500m", affinity=PREFERS_SPOT).plan({}, **wanting("Preferences"))
    assert evicted(plan) == moved
    assert moved or {each.refusal.detail for each in plan.spared} == {"Load: a node would be hot"}
