"""A recheck looks only at its own pods, and must decide about them as a plan does."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import Account, History
from descheduler_operator.planning.context import Options
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.objects import node
from tests.support import generated, shapes
from tests.support.virtual import Virtual
from tests.support.world import NOW, World, evicted


def recheck(world, plugins, moves, most=20):
    return cycle.validate(
        world.snapshot(), read_resource(objects.policy(plugins)), world.history, NOW, Options(), moves, most
    )


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_on_an_unchanged_cluster_it_confirms_the_first_move(number):
    nodes, workloads, layout = generated.disordered(random.Random(number))
    world = World(*nodes)
    for workload in workloads:
        world.place(workload, layout[workload["metadata"]["name"]])
    plan = world.plan(generated.EVERY_STRATEGY)
    first, world.history = plan.moves[:1], History(accounts={"default": Account(goals=plan.goals)})
    again = recheck(world, generated.EVERY_STRATEGY, first, most=1)
    assert [(m.pod.uid, m.strategy, m.expected) for m in again] == [(m.pod.uid, m.strategy, m.expected) for m in first]


def test_it_counts_the_pods_that_it_is_not_about():
    world = World(objects.node("a", zone="a"), objects.node("b", zone="b"))
    world.run("web", {"a": 3, "b": 1}, topologySpreadConstraints=[shapes.spread("web")])
    plan = world.plan({shapes.SPREAD: {}})
    assert evicted(plan) == ["web-0"] and len(recheck(world, {shapes.SPREAD: {}}, plan.moves)) == 1
    world.pod("web-1")["spec"]["nodeName"] = "b"
    assert recheck(world, {shapes.SPREAD: {}}, plan.moves) == []


def test_a_duplicate_that_was_planned_is_moved_though_a_full_node_puts_an_even_share_out_of_reach():
    world = World("a", "b", "c", node("tiny", "50m")).run("web", {"a": 2, "c": 2})
    assert len(world.plan({"RemoveDuplicates": {}}).moves) == 1
    virtual = Virtual(world).apply({"RemoveDuplicates": {}})
    virtual.run(60)
    assert virtual.outcomes == ["Moved"]
