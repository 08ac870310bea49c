"""steering.scaleDown: the order of replicas, and the writes that bring it about."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from descheduler_operator.autoscalers.low_tide import low_tide_in
from descheduler_operator.cluster import names
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.engine import ranks
from descheduler_operator.engine.deletion_costs import HIGHEST, costs_for
from descheduler_operator.engine.state import Policy, Situation
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import node, policy
from tests.support.autoscalers import GENERAL
from tests.support.objectives import wanting
from tests.support.scaling import scaler
from tests.support.shapes import apart, on_nodes, spread, taint
from tests.support.world import NOW, World

NODES = ("a1", "a2", "b1", "b2", "c1", "c2")


def policies(**spec):
    spec = {"steering": {"scaleDown": True}} | wanting("Cost") | spec
    return {"default": Policy(name="default", spec=read_resource(policy({}, **spec)))}


def zoned(node_names=NODES):
    return World(*(node(name, zone=name[0]) for name in node_names))


def web_on_every_node(**options):
    return zoned().run("web", dict.fromkeys(NODES, 1), **options).add(scaler("web", 2, 20))


def annotations(world, name):
    return world.pod(name)["metadata"]["annotations"]


def due(world, given=None):
    return ranks.writes(world.snapshot(), policies() if given is None else given, world.history, NOW)


def rank(world, given=None):
    writes = due(world, given)
    for pod, value in writes:
        for key in (names.DELETION_COST, names.RANK):
            annotations(world, pod.name).pop(key, None)
            annotations(world, pod.name).update({key: str(value)} if value else {})
    return len(writes)


def survivors(world, app="web"):
    """Their nodes, the last to go first."""
    pods = (pod for pod in world.snapshot().pods.records if pod.template.labels["app"] == app)
    return [pod.node for pod in sorted(pods, key=lambda pod: -pod.rank)]


def test_the_survivors_sit_beside_the_pods_that_no_scale_down_removes():
    world = web_on_every_node().run("db", {"a2": 2, "b1": 2, "c2": 2}, kind="StatefulSet")
    world.run("report", {"a1": 9}, restartPolicy="Never")
    assert rank(world) == 5
    assert survivors(world)[:3] == ["a2", "b1", "c2"]


def test_workloads_gather_on_the_same_nodes():
    world = zoned(["a1", "a2", "a3"])
    for app, other in (("web", "a1"), ("api", "a3"), ("shop", "a3")):
        world.run(app, {"a2": 1, other: 1}).add(scaler(app, 1, 9))
    rank(world)
    assert {survivors(world, app)[0] for app in ("web", "api", "shop")} == {"a2"}


def autoscaled():
    """Each zone needs one node at night. The first of each holds what no scale-down removes."""
    world = World(*(node(name, zone=name[0], labels=GENERAL) for name in NODES))
    return world.run("db", {"a1": 3, "b1": 3, "c1": 3}, kind="StatefulSet")


@pytest.mark.parametrize(("asks", "third"), [(False, "a1"), (True, "c2")])
def test_even_zones_outrank_the_nodes_that_stay_only_for_a_workload_that_asks(asks, third):
    constraints = [spread("web", hard=False)] if asks else []
    world = autoscaled().run("web", {"a1": 2, "b1": 1, "c2": 1}, topologySpreadConstraints=constraints)
    rank(world.add(scaler("web", 3, 9)))
    assert survivors(world)[:3] == ["a1", "b1", third]


def test_a_second_zone_outranks_them_for_any_workload():
    world = autoscaled().run("web", {"a1": 3, "c2": 1}).add(scaler("web", 2, 9))
    rank(world)
    assert survivors(world)[:2] == ["a1", "c2"]


@pytest.mark.parametrize(("cpu", "staying"), [("100m", ["a1", "b1", "c1"]), ("2", ["a1", "b1", "c1", "c2"])])
def test_each_zone_keeps_the_nodes_that_its_own_pods_need(cpu, staying):
    snapshot = autoscaled().run("api", {"c2": 2}, cpu=cpu).snapshot()
    assert snapshot.nodes.names_of(low_tide_in(snapshot, NOW).stays) == staying


def test_beside_an_autoscaler_too_a_second_look_writes_nothing(seed):
    draw, world = random.Random(seed), autoscaled()
    for app in ("web", "api", "shop", "cart", "mail"):
        constraints = [spread(app, hard=False)] * draw.randint(0, 1)
        layout = Counter(draw.choices(NODES, k=draw.randint(2, 9)))
        world.run(app, layout, cpu="500m", topologySpreadConstraints=constraints).add(
            scaler(app, draw.randint(1, 5), 30)
        )
    assert rank(world) and due(world) == []


def test_a_node_that_its_autoscaler_keeps_is_surer_to_stay_than_a_full_one():
    world = web_on_every_node().run("db", {"a1": 5})
    world.named("Node", "a2")["metadata"]["annotations"] = {names.SCALE_DOWN_DISABLED: "true"}
    rank(world)
    assert survivors(world)[0] == "a2"


def test_so_is_one_with_a_pod_that_forbids_its_drain():
    world = web_on_every_node().run("db", {"a1": 5}).run("pin", {"a2": 1}, annotations={names.SAFE_TO_EVICT: "false"})
    rank(world)
    assert survivors(world)[0] == "a2"


def test_the_survivors_of_every_workload_are_written_before_any_surplus():
    world = zoned()
    for app, least in (("web", 1), ("api", 5)):
        world.run(app, dict.fromkeys(NODES, 1)).add(scaler(app, least, 20))
    assert Counter(write.pod.template.labels["app"] for write in due(world)[:6]) == {"web": 1, "api": 5}


@pytest.mark.parametrize("spec", [{"unschedulable": True}, {"taints": [taint()]}])
def test_a_replica_that_must_leave_its_node_goes_first(spec):
    world = web_on_every_node().run("db", {"a1": 5})
    world.named("Node", "a1")["spec"] = spec
    rank(world)
    assert survivors(world)[-1] == "a1"


def test_a_preference_outranks_cost():
    world = web_on_every_node(affinity=on_nodes(names.HOSTNAME, "c2", weight=1)).run("db", {"c1": 5})
    rank(world)
    assert survivors(world)[0] == "c2"


def test_two_survivors_never_share_a_node():
    world = World("a", "b").run("web", {"a": 3, "b": 1}).run("db", {"a": 5}).add(scaler("web", 2, 9))
    rank(world)
    assert survivors(world) == ["a", "b", "a", "a"]


@pytest.mark.parametrize(
    "rule",
    [{"topologySpreadConstraints": [spread("web", names.HOSTNAME)]}, {"affinity": apart("web", weight=1)}],
    ids=["constraint", "anti-affinity"],
)
def test_a_workloads_own_rule_outranks_even_zones(rule):
    node_names = ["a1", "a2", "a3", "a4", "b1"]
    world = zoned(node_names).run("web", dict.fromkeys(node_names, 2), **rule).add(scaler("web", 2, 20))
    rank(world)
    assert sorted(survivors(world)[:5]) == node_names


def test_every_smaller_size_is_as_even_as_it_can_be_and_a_second_look_writes_nothing(seed):
    draw, world, apps = random.Random(seed), zoned(), ("web", "api", "shop", "cart")
    for app in apps:
        layout = Counter(draw.choices(NODES, k=draw.randint(2, 14)))
        world.run(app, layout, topologySpreadConstraints=[spread(app, hard=draw.random() < 0.5)])
        world.add(scaler(app, draw.randint(1, 4), 30))
    rank(world.run("db", Counter(draw.choices(NODES, k=4))))
    assert due(world) == []
    for app in apps:
        zones = [name[0] for name in survivors(world, app)]
        for size in range(1, len(zones)):
            kept = Counter(zones[:size])
            assert all(max(kept.values()) - kept[zone] <= 1 for zone in zones[size:])


def test_a_scale_down_needs_no_writes_and_a_new_replica_one():
    world = web_on_every_node()
    rank(world)
    first_to_go = next(name for name in (f"web-{n}" for n in range(6)) if not annotations(world, name))
    gone = world.pod(first_to_go)
    world.resources.remove(gone)
    assert due(world) == []
    world.add(gone, node("d1", zone="d"))
    gone["spec"]["nodeName"] = "d1"
    assert [write.pod.name for write in due(world)] == [first_to_go]


def test_a_replaced_pod_of_a_wide_workload_takes_few_writes_and_every_size_stays_even():
    node_names = [f"{zone}{number}" for zone in "abc" for number in range(200)]
    world = zoned(node_names).run("web", dict.fromkeys(node_names, 1)).add(scaler("web", 50, 900))
    rank(world)
    annotations(world, "web-1").clear()
    world.pod("web-1")["spec"]["nodeName"] = "a99"
    assert rank(world) < 50 and due(world) == []
    zones = [name[0] for name in survivors(world)]
    assert all(len(set(zones[start : start + 3])) == 3 for start in range(0, 600, 3))


def test_our_costs_split_no_template_and_are_no_teams_wish():
    world = web_on_every_node()
    before = world.snapshot().pods.records
    rank(world)
    after = world.snapshot().pods.records
    assert {pod.template for pod in after} == {before[0].template}
    assert list(map(eviction_order, after)) == list(map(eviction_order, before))


def test_a_cost_that_someone_changes_is_theirs_and_their_workload_is_given_back():
    world = web_on_every_node()
    (write, *_) = due(world)
    rank(world)
    annotations(world, write.pod.name)[names.DELETION_COST] = "100"
    changed = next(pod for pod in world.snapshot().pods.records if pod.name == write.pod.name)
    assert changed.deletion_cost == 100 and not ranks.is_still_due(write, changed)
    rank(world)
    assert [annotations(world, f"web-{n}").get(names.DELETION_COST) for n in range(6)].count(None) == 5
    assert annotations(world, write.pod.name)[names.DELETION_COST] == "100"


@pytest.mark.parametrize(
    "world",
    [
        zoned().run("web", {"a1": 2, "b1": 2}),
        zoned().run("web", {"a1": 2, "b1": 2}).add(scaler("web", 4, 4)),
        zoned().run("web", {"a1": 2, "b1": 2}, kind="StatefulSet").add(scaler("web", 1, 9, "StatefulSet")),
        web_on_every_node(annotations={names.DELETION_COST: "0"}),
    ],
    ids=["no autoscaler", "a fixed size", "a StatefulSet", "a cost in its template"],
)
def test_what_is_not_ranked(world):
    assert due(world) == []


def test_nothing_is_written_during_a_handover():
    world = web_on_every_node()
    world.pod("web-0")["metadata"]["labels"][names.DETACHED] = "hash"
    assert due(world) == []


def test_a_policy_ranks_only_what_it_looks_at():
    assert due(web_on_every_node(), policies(nodeSelector="pool=other")) == []


@pytest.mark.parametrize("resting", [{"dryRun": True}, {"suspend": True}])
def test_a_resting_policy_neither_ranks_nor_takes_back(resting):
    world = web_on_every_node()
    assert rank(world, policies(**resting)) == 0
    assert rank(world) and rank(world, policies(**resting)) == 0


def test_ranks_are_taken_back_once_no_policy_asks_for_them():
    world = web_on_every_node()
    rank(world)
    assert rank(world, {"default": Policy(name="default", spec=None, fault="a typo")}) == 0
    assert ranks.has_work(Situation(cluster=Stores(world.snapshot().given), policies={}))
    assert rank(world, {}) == 5
    assert not ranks.has_work(Situation(cluster=Stores(world.snapshot().given), policies={}))


@pytest.mark.parametrize("change", [{"paused_until": NOW + 1}, {"leading": False}, {"stale": "x"}, {"stopping": True}])
def test_what_stops_the_writes(change):
    situation = Situation(cluster=Stores(), policies=policies())
    assert ranks.may_write(situation, NOW) and not ranks.may_write(replace(situation, **change), NOW)


def test_costs_rise_stay_small_and_change_as_seldom_as_they_can():
    def can_keep(present, places):
        anchors = [(-1, -1), *((place, present[place]) for place in places), (len(present), HIGHEST)]
        return all(high - low >= end - start for (start, low), (end, high) in combinations(anchors, 2))

    draw = random.Random(1)
    for _ in range(300):
        present = draw.choices([0, 0, 1, 2, 3, 5, 9, 500, HIGHEST - 1, HIGHEST + 5], k=draw.randint(1, 6))
        costs, places = costs_for(present), range(len(present))
        assert costs == sorted(set(costs)) and costs[0] >= 0 and costs[-1] < HIGHEST
        most = max(n for n in range(7) for some in combinations(places, n) if can_keep(present, some))
        assert sum(costs[place] == present[place] for place in places) == most
