"""Consolidating by worth, and saying what it bought."""

from dataclasses import replace

import pytest

from descheduler_operator.controller.report import CycleReport
from descheduler_operator.engine import cycle
from descheduler_operator.engine.news import Planned
from descheduler_operator.ledger import encoding, transitions
from descheduler_operator.ledger.history import Account, History, Outcome
from descheduler_operator.packing.prices import Prices
from descheduler_operator.planning.context import Options
from descheduler_operator.policy.costs import Costs
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.objects import node
from tests.bench import optimum
from tests.bench.optimum_clusters import GPU, generated_sizes, thinned
from tests.bench.optimum_programs import most_worth
from tests.support.flights import with_sent
from tests.support.shapes import STEERING, high
from tests.support.world import NOW, UNPACED, World, reasons

ANY = high(100)
AT_ONCE = {"steering": STEERING, "safeguards": UNPACED}
SPOT = {"karpenter.sh/capacity-type": "spot"}


def sources(plan):
    return list(dict.fromkeys(move.pod.node for move in plan.moves))


def priced(**prices):
    return {"nodes": [{"nodeSelector": f"kubernetes.io/hostname={n}", "perHour": p} for n, p in prices.items()]}


def remember(world, plan):
    """Through the ledger's format, as after a restart."""
    history = world.history if world.history.accounts else History(accounts={"default": Account()})
    world.history = encoding.decode(
        encoding.encode(transitions.planned(history, "default", plan.goals, plan.freed_nodes, plan.savings))
    )


def status_of(plan):
    return CycleReport.of(Planned(policy="default", plan=plan, trigger="", started=NOW, seconds=0, dry_run=False))


@pytest.mark.parametrize(
    "labels",
    [
        SPOT,
        {"eks.amazonaws.com/capacityType": "SPOT"},
        {"cloud.google.com/gke-spot": "true"},
        {"cloud.google.com/gke-preemptible": "true"},
        {"kubernetes.azure.com/scalesetpriority": "spot"},
    ],
)
def test_a_node_costs_its_resources_and_a_spot_node_a_share_of_that(labels):
    nodes = World("a", node("b", labels=labels), node("c", resources={GPU: "2"})).snapshot().nodes
    assert Prices(nodes, Costs()).per_hour.tolist() == pytest.approx([0.192, 0.192 * 0.35, 0.192 + 1.9])


def test_the_first_exact_price_holds_and_is_no_estimate():
    costs = {"nodes": [{"nodeSelector": "size=big", "perHour": 2}, {"nodeSelector": "size", "perHour": 1}]}
    world = World(node("a", labels={"size": "big", **SPOT}), node("b", labels={"size": "small"}), "c")
    prices = Prices(world.snapshot().nodes, Costs.model_validate(costs))
    assert (prices.total("ab"), prices.is_estimate("ab"), prices.is_estimate("bc")) == (3, False, True)


@pytest.mark.parametrize("costs", [{"perHour": {"gpu": 1}}, {"perHour": {"cpu": -1}}, {"spotFactor": 35}])
def test_prices_that_cannot_be_meant_are_refused(costs):
    with pytest.raises(ValueError, match=next(iter(costs))):
        Costs.model_validate(costs)


def test_a_dear_node_is_not_kept_in_use_to_free_a_cheap_one():
    world = World("dear", node("spot", labels=SPOT)).run("web", {"dear": 2, "spot": 1}, cpu="500m")
    assert sources(world.plan(ANY, **AT_ONCE)) == ["dear"]


def test_the_nodes_that_save_the_most_for_each_eviction_go_first():
    world = World("a", "b", "c", node("big", "16")).run("web", {"a": 2, "b": 1, "c": 3, "big": 20}, cpu="500m")
    costs = priced(a=1, b=0.6, c=3, big=0.1)
    assert sources(world.plan(ANY, costs=costs, **AT_ONCE)) == ["c", "b", "a"]
    assert sources(world.plan(ANY, costs=costs, maxNoOfPodsToEvictTotal=3, **AT_ONCE)) == ["c"]
    choosy = world.plan(high(100, minSavingsPerEviction=0.6), costs=costs, **AT_ONCE)
    assert (sources(choosy), reasons(choosy)) == (["c", "b"], {"SavesTooLittle": 22})


@pytest.mark.parametrize(("most", "moves"), [(2, 0), (3, 1)])
def test_a_node_is_not_begun_unless_the_budget_lasts_for_all_of_its_pods(most, moves):
    """Only one of the three may go now, and the others are rehearsed."""
    world = World("a", "b").run("web", {"a": 3, "b": 3}, cpu="250m").run("db", {"b": 1}, cpu="1")
    budgets = [{"per": "Workload", "max": most, "every": "24h"}]
    assert len(world.plan(ANY, steering=STEERING, budgets=budgets).moves) == moves


def test_another_policys_moves_under_the_same_step_are_not_taken_for_its_own():
    world = World("a", "b").run("web", {"a": 1, "b": 2}, cpu="500m")
    first = world.plan(ANY, **AT_ONCE)
    world.carry_out(first)
    theirs = with_sent(replace(first.moves[0], policy="other"), landed="b")
    world.history = History(attempts=theirs.attempts, accounts={"default": Account(freed_nodes=["a"])})
    assert world.plan(ANY, **AT_ONCE).freed_nodes == ["a"]


def test_a_node_that_waits_its_turn_to_be_emptied_is_not_filled():
    world = World("a", "b", "c").run("web", {"a": 1, "b": 2, "c": 4}, cpu="500m")
    plan = world.plan(ANY, steering=STEERING | {"maxNodes": 1}, safeguards=UNPACED)
    assert [(move.pod.node, move.expected) for move in plan.moves] == [("a", ("c",))]
    assert plan.goals[0].sources == ["a", "b"]


@pytest.mark.parametrize(("cpu", "moves"), [("1", 1), ("2", 0)])
def test_no_gpu_is_stranded_behind_a_nodes_last_cpus(cpu, moves):
    world = World("a", node("gpu", "5", resources={GPU: "2"})).run("web", {"a": 1}, cpu=cpu)
    world.run("train", {"gpu": 1}, container={"resources": {"requests": {"cpu": "2", GPU: "1"}}})
    assert len(world.plan(ANY, steering=STEERING, safeguards={"singleReplica": "Evict"}).moves) == moves


def test_a_node_that_took_pods_is_not_emptied_by_a_later_goal():
    world = World("a", "b").run("web", {"a": 1, "b": 2}, cpu="500m")
    first = world.plan(ANY, **AT_ONCE)
    world.carry_out(first)
    world.history = with_sent(first.moves[0], outcome=Outcome.MOVED, closed=NOW)
    remember(world, world.plan(ANY, **AT_ONCE))
    world.history = History(accounts=world.history.accounts)  # the ledger keeps only so many attempts
    world.add(node("c", "16")).run("big", {"c": 1}, cpu="8")
    assert reasons(world.plan(ANY, **AT_ONCE))["NodeFilled"] == 3
    assert sources(world.plan(ANY, NOW + 7 * 3600, **AT_ONCE)) == ["b"]


def test_a_node_of_the_goal_stays_once_a_replacement_has_strayed_onto_it():
    world = World("a", "b", "c").run("web", {"a": 1, "b": 2, "c": 4}, cpu="500m")
    one_node = {"steering": STEERING | {"maxNodes": 1}, "safeguards": UNPACED}
    first = world.plan(ANY, **one_node)
    assert first.goals[0].sources == ["a", "b"]
    world.pod(first.moves[0].pod.name)["spec"]["nodeName"] = "b"
    strayed = with_sent(first.moves[0], landed="b", outcome=Outcome.MOVED, closed=NOW)
    world.history = History(attempts=strayed.attempts, accounts={"default": Account(goals=first.goals)})
    assert "b" not in sources(world.plan(ANY, **one_node))


def test_a_node_that_is_given_up_to_take_a_pod_no_longer_counts_as_steered():
    """Were it still tainted, the scheduler would prefer the larger empty node, and both nodes would be lost."""
    world = World("a", "b", "c", node("empty", "16")).run("web", {"a": 1, "b": 1}, cpu="1").run("db", {"c": 1}, cpu="1")
    settings = AT_ONCE | {"costs": priced(a=2, b=1, c=0.1, empty=1)}
    remember(world, world.plan(ANY, **settings))
    assert set(world.history.held_nodes(NOW)) == {"a", "b", "empty"}
    world.run("late", {"c": 1}, cpu="3")
    assert [(move.pod.node, move.expected) for move in world.plan(ANY, **settings).moves] == [("a", ("b",))]


def test_a_recheck_goes_on_with_a_goal_and_starts_none():
    world = World("a", "b").run("web", {"a": 1, "b": 2}, cpu="500m")
    plan, spec = world.plan(ANY, **AT_ONCE), read_resource(objects.policy(ANY, **AT_ONCE))
    assert not cycle.validate(world.snapshot(), spec, world.history, NOW, Options(), plan.moves, 1)
    remember(world, plan)
    again = cycle.validate(world.snapshot(), spec, world.history, NOW, Options(), plan.moves, 1)
    assert [move.booked for move in again] == ["b"]


def test_a_saving_is_real_once_the_freed_node_is_removed_and_is_counted_once():
    def next_cycle():
        remember(world, plan := world.plan(ANY, costs=priced(a=2, b=1), **AT_ONCE))
        world.carry_out(plan)
        savings = status_of(plan).savings
        assert not savings.estimated
        return savings.freed_nodes, savings.freed_per_hour, savings.removed_nodes, savings.removed_per_hour

    world = World("a", "b").run("web", {"a": 1, "b": 2}, cpu="500m")
    assert [next_cycle(), next_cycle()] == [(0, 0, 0, 0), (1, 2, 0, 0)]
    world.named("Node", "a")["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert next_cycle() == (1, 2, 0, 0)
    world.resources.remove(world.named("Node", "a"))
    assert [next_cycle(), next_cycle()] == [(0, 0, 1, 2)] * 2


def test_a_capped_list_says_how_much_it_leaves_out():
    world = World(*(f"n{number}" for number in range(23)))
    assert status_of(world.plan(ANY)).omitted == {"nodes": 3}


@pytest.mark.parametrize(("minimum", "scheduler"), [(0, "Spreading"), (0, "Packing"), (10, "Spreading")])
def test_it_frees_nearly_what_an_integer_program_does_with_as_many_evictions(minimum, scheduler):
    layout = thinned(*generated_sizes(1), 20, seed=1)
    evictions, moved_twice, worth = optimum.consolidate(layout, minimum, scheduler)
    assert evictions and not moved_twice
    assert worth >= optimum.OF_THE_OPTIMUM * most_worth(layout, evictions).bound
    assert minimum or worth >= optimum.OF_THE_UNLIMITED * most_worth(layout).bound


def test_it_starts_on_no_node_that_it_cannot_finish():
    world = World("a", "b", "c").run("web", {"a": 4, "b": 1, "c": 1}, cpu="500m").run("solo", {"b": 1})
    world.run("wide", {"a": 1, "c": 1}, memory="9Gi").run("ballast", {"b": 1}, memory="8Gi", cpu=None)
    plan = world.plan(high(), steering=STEERING)
    held = {each.node: (each.pod, each.refusal.reason) for each in plan.held_nodes}
    assert not plan.moves and held == {"b": ("default/solo-0", "LastReadyPod"), "c": ("default/wide-1", "NoPlace")}
