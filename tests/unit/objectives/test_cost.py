"""The objective Cost, and what consolidation claims beside an autoscaler."""

from dataclasses import replace

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.ledger import encoding, transitions
from descheduler_operator.ledger.history import Account, History, Outcome
from descheduler_operator.planning.findings import Kind
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import node
from tests.support.autoscalers import GENERAL, autoscaler_status, node_claim, node_group, node_pool
from tests.support.deployments import deployed
from tests.support.flights import with_sent
from tests.support.objectives import wanting
from tests.support.scaling import scaler
from tests.support.shapes import STEERING, on_nodes, taint
from tests.support.virtual import simulated
from tests.support.world import NOW, UNPACED, World, reasons, retiring

COST = wanting("Cost") | {"steering": STEERING, "safeguards": UNPACED}
WHEN_EMPTY = node_pool(disruption={"consolidationPolicy": "WhenEmpty"})


def managed(name, cpu="4", labels=None, **options):
    return node(name, cpu, labels=GENERAL | (labels or {}), **options)


def emptied(world, now=NOW, **spec):
    """The nodes that a plan begins to empty, which must be its findings too."""
    plan = world.plan({}, now, **COST | spec)
    sources = sorted({move.pod.node for move in plan.moves})
    assert sorted(case.name for case in plan.findings[Kind.FREEABLE]) == sources
    return sources


def three_nodes(make=managed):
    """The pod of a fits on either of the others, which hold one that may not move."""
    world = World(*map(make, "abc")).run("web", dict.fromkeys("abc", 1), cpu="500m")
    return world.run("db-b", {"b": 1}).run("db-c", {"c": 1})


def test_it_acts_only_where_an_autoscaler_is_to_be_seen():
    assert (emptied(three_nodes()), emptied(three_nodes(node))) == (["a"], [])
    assert "No autoscaler" in three_nodes(node).plan({}, **COST).strategies[0].summary


def test_a_node_is_no_finding_where_the_scheduler_would_undo_the_work():
    assert emptied(three_nodes().add(managed("empty")), steering={}) == []


def test_moves_that_are_each_harmless_do_not_gather_replicas_together():
    assert len(emptied(World(*map(managed, "abc")).run("web", dict.fromkeys("abc", 1)))) == 1


def test_no_workload_loses_its_second_zone():
    world = World(managed("a", zone="x"), managed("b", zone="y"), managed("c", zone="y"))
    assert emptied(world.run("web", dict.fromkeys("abc", 1)).run("db-b", {"b": 1}).run("db-c", {"c": 1})) == []


def test_no_pod_leaves_the_nodes_that_it_prefers():
    world = World(managed("a", labels={"fast": "yes"}), managed("b"), managed("c")).run("db-c", {"c": 1})
    world.run("web", dict.fromkeys("abc", 1), affinity=on_nodes("fast", "yes", weight=1)).run("db-b", {"b": 1})
    assert emptied(world) == []


@pytest.mark.parametrize(("cores_used", "nodes"), [(None, []), (1, ["a"]), (3.3, [])])
def test_no_node_is_made_hot_by_its_reading_or_else_by_its_requests(cores_used, nodes):
    world = three_nodes().run("full", {"b": 1, "c": 1}, cpu="2500m")
    if cores_used:
        samples = {name: (Sample(NOW, NOW, {"cpu": 1000 * cores_used, "memory": 0}),) for name in "bc"}
        world.usage = Usage(kubernetes=Readings(nodes=samples, pods={"default/web-0": {"cpu": 500, "memory": 0}}))
    assert emptied(world) == nodes


def test_in_karpenters_stead_it_fills_a_node_as_karpenter_would():
    assert emptied(three_nodes().add(WHEN_EMPTY).run("full", {"b": 1, "c": 1}, cpu="2500m")) == ["a"]


@pytest.mark.parametrize(("pods", "cpu", "nodes"), [(20, "4", ["a"]), (21, "4", []), (21, "8", ["a"])])
def test_a_dearer_node_is_worth_more_evictions(pods, cpu, nodes):
    world = World(managed("a", cpu), managed("b"), managed("c")).run("web", {"a": pods, "b": 1, "c": 1}, cpu="10m")
    assert emptied(world.run("db-b", {"b": 1}).run("db-c", {"c": 1})) == nodes


@pytest.mark.parametrize(("by_cost", "nodes"), [(False, ["a"]), (True, [])])
def test_a_node_that_it_has_filled_itself_is_emptied_again_only_in_karpenters_stead(by_cost, nodes):
    world = three_nodes()
    world.named("Node", "b")["spec"]["taints"] = [taint()]
    move = world.plan({}, **wanting("Rules")).moves[0]
    move = replace(move, step="0/Cost") if by_cost else move
    world.history = with_sent(move, landed="a", outcome=Outcome.MOVED, closed=NOW)
    assert emptied(world) == nodes and reasons(world.plan({}, **COST))["NodeFilled"] == by_cost
    assert emptied(world.add(WHEN_EMPTY)) == ["a"]


def test_a_simulation_does_not_blame_a_pool_for_the_nodes_that_it_never_removes():
    world = three_nodes().add(retiring("old")).run("late", {"old": 2}, status={"startTime": timestamp(NOW)})
    profile = wanting("Rules", "Cost")["profiles"][0]
    evictor = {"name": "DefaultEvictor", "args": {"minPodAge": "3h"}}
    result = simulated(world, {}, **COST | {"profiles": [profile | {"pluginConfig": [evictor]}]})
    assert "a" in result.freed_nodes and result.seconds > 3 * 3600
    assert "NodeNotRemoved" not in [note.reason for note in result.last_plan.notes]


def test_where_steering_cannot_keep_a_pod_off_every_light_node_it_keeps_it_off_the_dearest():
    light = [managed("b-dear", "16", zone="b"), managed("b-cheap1", zone="b"), managed("b-cheap2", zone="b")]
    world = World(managed("a", zone="a"), managed("b-full", zone="b"), *light)
    world.run("web", {"a": 2}).run("db", {"b-full": 1}, cpu="2")

    def expected(most):
        (move,) = world.plan({}, **wanting("Availability", "Cost"), steering=STEERING | {"maxNodes": most}).moves
        return set(move.expected)

    assert expected(4) == {"b-full"} and expected(2) == {"b-cheap1", "b-cheap2"}


def test_a_higher_cure_takes_the_pod_from_a_light_node_to_one_that_stays():
    world = World(*(managed(name, zone=name[0]) for name in ("a1", "a2", "b1", "b2")))
    world.run("web", {"a1": 1, "a2": 1}).run("db-a", {"a1": 1}).run("db-b", {"b2": 1}, cpu="2")
    plan = world.plan({}, **wanting("Availability", "Cost"), steering=STEERING)
    assert [(move.pod.node, move.expected) for move in plan.moves] == [("a2", ("b2",))]


@pytest.mark.parametrize(("strayed", "expected"), [(True, "b-full"), (False, "b-light")])
def test_a_pod_that_has_strayed_onto_a_light_node_draws_no_other_after_it(strayed, expected):
    world = World(managed("a", zone="a"), managed("b-full", zone="b"), managed("b-light", zone="b"))
    world.run("web", {"a": 2}).run("db", {"b-full": 1}, cpu="2").run("api", {"a": 2})
    spec = wanting("Availability", "Cost") | {"steering": STEERING}
    move = next(move for move in world.plan({}, **spec).moves if move.pod.name.startswith("api"))
    starting = world.pod(move.pod.name)
    starting["spec"]["nodeName"] = "b-light"
    starting["status"] = {"phase": "Pending", "startTime": timestamp(NOW)}
    world.history = with_sent(move, landed="b-light", in_vain=strayed)
    assert [move.expected for move in world.plan({}, **spec).moves] == [(expected,)]


def test_a_group_is_not_emptied_below_its_minimum():
    def freed_with(least):
        nodes = [f"work-{number}" for number in range(5)]
        world = World(*nodes, autoscaler_status(node_group("work", 5, least)))
        return len(emptied(world.run("web", dict.fromkeys(nodes, 1))))

    assert [freed_with(least) for least in (0, 4, 5)] == [3, 1, 0]


def test_a_dear_node_is_traded_for_a_cheap_and_empty_one_over_several_cycles():
    world = World(managed("dear", "32"), managed("cheap"), managed("full")).run("web", {"dear": 3, "full": 1}, cpu="1")
    result = simulated(world.run("db", {"full": 1}, cpu="2"), {}, **wanting("Cost"), steering=STEERING)
    assert result.settled and result.freed_nodes == ["dear"]


def test_an_empty_node_that_no_pod_could_enter_gets_no_taint():
    plan = three_nodes().add(managed("open"), managed("dedicated", taints=[taint()])).plan({}, **COST)
    assert plan.goals[0].steered == ["a", "open"]


def next_cycle(world, now=NOW, **spec):
    plan = world.plan({}, now, **COST | spec)
    history = world.history if world.history.accounts else History(accounts={"default": Account()})
    planned = transitions.planned(history, "default", plan.goals, plan.freed_nodes, plan.savings)
    world.history = encoding.decode(encoding.encode(planned))
    world.carry_out(plan)
    return plan


def after_freeing_a(*objects):
    world = three_nodes().add(*objects)
    next_cycle(world)
    assert next_cycle(world).freed_nodes == ["a"]
    return world


def saved(world):
    savings = next_cycle(world).savings
    return savings.removed_nodes, savings.removed_per_hour


def marked(world, name, age=60):
    mark = taint(names.DELETION_CANDIDATE_TAINT, "PreferNoSchedule", str(int(NOW - age)))
    world.named("Node", name)["spec"]["taints"] = [mark]
    return world


def beside_cluster_autoscaler(pods_on_d=1):
    world = three_nodes(node).add(node("d"), autoscaler_status())
    return deployed(world, "api", {"d": pods_on_d}) if pods_on_d else world


@pytest.mark.parametrize(("pods", "age", "nodes"), [(1, 60, []), (0, 60, ["a"]), (1, 7200, ["a"])])
def test_it_waits_while_cluster_autoscaler_is_about_to_drain_a_node(pods, age, nodes):
    world = marked(beside_cluster_autoscaler(pods), "d", age)
    assert emptied(world) == nodes
    assert ("at work" in world.plan({}, **COST).strategies[0].summary) == (not nodes)


@pytest.mark.parametrize(("later", "waits"), [(60, True), (2000, False)])
def test_it_waits_and_our_taint_stands_in_while_a_handover_has_taken_the_mark_off(later, waits):
    both = COST | wanting("Drains", "Cost")
    first, world = marked(beside_cluster_autoscaler(), "d"), beside_cluster_autoscaler()
    next_cycle(first, **both)
    world.history = first.history
    assert first.history.held_nodes(NOW).keys() == {"d"}
    assert (not next_cycle(world, NOW + later, **both).moves) == waits
    assert (world.history.held_nodes(NOW + later).keys() == {"d"}) == waits


@pytest.mark.parametrize(
    ("pool", "age", "nodes"), [(node_pool(), 60, []), (node_pool(), 7200, ["a"]), (WHEN_EMPTY, 60, ["a"])]
)
def test_a_karpenter_that_consolidates_has_the_first_turn_after_pods_come_or_go(pool, age, nodes):
    claims = (node_claim(name, nodeName=name, lastPodEventTime=timestamp(NOW - age)) for name in "abc")
    assert emptied(three_nodes().add(pool, *claims)) == nodes


@pytest.mark.parametrize(("age", "nodes"), [(3600, []), (2 * 86400, ["night"])])
def test_no_pod_is_moved_to_a_node_that_will_go_with_a_peak(age, nodes):
    world = World(managed("night"), managed("peak"), managed("full")).run("db", {"full": 1}, cpu="4")
    world.run("api", {"night": 1, "full": 1}, cpu="10m").add(scaler("web", 1, 20))
    world.run("web", {"peak": 5}, metadata={"creationTimestamp": timestamp(NOW - age)}).run("cache", {"peak": 1})
    assert emptied(world) == nodes


def with_a_goal(world):
    plan = world.plan({}, **COST)
    assert plan.goals[0].sources == ["a"]
    world.history = transitions.planned(History(accounts={"default": Account()}), "default", plan.goals, [], None)
    return plan


def test_a_node_that_is_not_begun_is_dropped_once_the_autoscaler_sets_to_work():
    world = beside_cluster_autoscaler()
    with_a_goal(world)
    assert world.plan({}, **COST).moves
    assert not marked(world, "d").plan({}, **COST).moves


def test_no_pod_goes_to_its_booked_node_once_a_scale_down_has_emptied_that():
    world = three_nodes()
    booked = with_a_goal(world).moves[0].booked
    for pod in [each for each in world.resources if each["kind"] == "Pod" and each["spec"]["nodeName"] == booked]:
        pod["spec"]["nodeName"] = "d"
    (move,) = world.add(managed("d")).plan({}, **COST).moves
    assert move.booked != booked


def test_a_saving_ends_when_a_node_is_added_and_does_not_come_back():
    world = after_freeing_a(WHEN_EMPTY)
    world.resources.remove(world.named("Node", "a"))
    assert [saved(world), saved(world)] == [(1, 0.192)] * 2
    assert saved(world.add(managed("new"))) == (0, 0)
    world.resources.remove(world.named("Node", "new"))
    assert saved(world) == (0, 0)


def test_nodes_that_go_without_us_make_up_for_none_that_is_added():
    world = three_nodes().add(WHEN_EMPTY, managed("peak")).run("batch", {"peak": 1})
    next_cycle(world), next_cycle(world)
    for gone in (world.named("Node", "a"), world.named("Node", "peak"), world.pod("batch-0")):
        world.resources.remove(gone)
    assert saved(world) == (1, 0.192)
    assert saved(world.add(managed("new"))) == (0, 0)


def test_a_trade_saves_only_what_the_cheap_node_does_not_cost():
    world = World(managed("dear", "32"), managed("cheap"), WHEN_EMPTY).run("web", {"dear": 1})
    spec = {"safeguards": {"singleReplica": "Evict"}, "costs": {"perHour": {"cpu": 1}}}
    next_cycle(world, **spec), next_cycle(world, **spec)
    world.resources.remove(world.named("Node", "dear"))
    savings = next_cycle(world, **spec).savings
    assert (savings.removed_nodes, savings.removed_per_hour) == (0, 32 - 4)


def test_no_saving_is_claimed_for_a_node_that_its_autoscaler_would_have_drained():
    world = after_freeing_a(node_pool())
    world.resources.remove(world.named("Node", "a"))
    assert saved(world) == (0, 0)


def test_a_pool_whose_freed_node_stays_is_left_alone_for_a_while():
    world, later = after_freeing_a(WHEN_EMPTY), NOW + 3601
    assert not next_cycle(world, NOW + 3599).notes
    assert [note.reason for note in next_cycle(world, later).notes] == ["NodeNotRemoved"]
    world.run("api", dict.fromkeys("abc", 1))
    assert next_cycle(world, later).held_nodes[0].refusal.detail.endswith("the NodePool general was not removed")
    assert not next_cycle(world, later).moves
    assert next_cycle(world, later + 7 * 3600).moves


@pytest.mark.parametrize(("another_went", "notes"), [(False, ["NodeNotRemoved"]), (True, [])])
def test_so_is_one_whose_freed_node_fills_up_again_unless_others_go(another_went, notes):
    world = three_nodes().add(WHEN_EMPTY, managed("d")).run("api", {"d": 1, "b": 1, "c": 1})
    next_cycle(world)
    assert next_cycle(world).freed_nodes == ["a", "d"]
    world.run("db-a", {"a": 1})
    if another_went:
        world.resources.remove(world.named("Node", "d"))
    else:
        world.run("db-d", {"d": 1})
    assert not next_cycle(world, NOW + 60).notes
    assert [note.reason for note in next_cycle(world, NOW + 3601).notes] == notes
    assert not next_cycle(world, NOW + 3601 + 6 * 3600).notes
