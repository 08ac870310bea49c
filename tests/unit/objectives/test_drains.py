"""Other people's drains finish, and take nothing down."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.ledger.history import Account, Churn, History
from descheduler_operator.planning.findings import Kind
from descheduler_operator.sandbox.objects import node
from tests.support.autoscalers import autoscaler_status
from tests.support.deployments import deployed
from tests.support.objectives import wanting
from tests.support.shapes import STEERING, budget, taint
from tests.support.virtual import Virtual
from tests.support.world import NOW, World, reasons

DRAINS = wanting("Drains")
BEING_REMOVED = {"taints": [taint("karpenter.sh/disrupted")]}
CORDONED = {"unschedulable": True}


def unneeded(since=NOW - 60):
    return {"taints": [taint(names.DELETION_CANDIDATE_TAINT, "PreferNoSchedule", str(int(since)))]}


def strict(app, healthy, allowed=0):
    status = {"disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": healthy - allowed}
    return budget(app, status=status)


def surged(plan):
    assert all(move.surge for move in plan.moves)
    return [move.pod.name for move in plan.moves]


@pytest.mark.parametrize(
    ("state", "allowed", "moves"), [(CORDONED, 0, 1), (BEING_REMOVED, 0, 1), (CORDONED, 1, 0), ({}, 0, 0)]
)
def test_it_hands_over_only_what_a_budget_holds_on_a_node_that_is_being_drained(state, allowed, moves):
    world = deployed(World(node("a", **state), "b", strict("web", 2, allowed)), "web", {"a": 1, "b": 1})
    plan = world.plan({}, **DRAINS)
    assert len(surged(plan)) == len(plan.findings[Kind.HOLDS_UP_DRAIN]) == moves


def test_it_never_evicts_a_pod_that_cannot_have_a_surge():
    world = World(node("a", **CORDONED), "b", strict("db", 1)).run("db", {"a": 1}, kind="StatefulSet")
    assert reasons(world.plan({}, **DRAINS, safeguards={"singleReplica": "Evict"})) == {"SurgeUnsafe": 1}


def test_it_acts_though_most_nodes_are_cordoned_and_the_pod_has_often_moved():
    world = deployed(World(*(node(name, **CORDONED) for name in "abc"), "d", strict("web", 1)), "web", {"a": 1})
    world.history = History(churn={"default/Deployment/web": Churn(moves=9, expires=NOW + 600)})
    assert surged(world.plan({}, **DRAINS)) == ["web-0"]


@pytest.mark.parametrize(
    ("state", "layout", "moves"),
    [
        (unneeded(), {"a": 1}, ["web-0"]),
        (unneeded(), {"a": 8}, ["web-0"]),
        (unneeded(), {"a": 1, "b": 1}, []),
        (unneeded(NOW - 7200), {"a": 1}, []),
    ],
)
def test_a_last_ready_pod_leaves_before_its_autoscaler_drains_its_node(state, layout, moves):
    assert surged(deployed(World(node("a", **state), "b"), "web", layout).plan({}, **DRAINS)) == moves


def test_a_landing_on_another_marked_node_is_not_counted_on_and_not_taken_back():
    world = World(node("a", **unneeded()), node("marked", **unneeded()), node("cordoned", **CORDONED), "b")
    (move,) = deployed(world, "web", {"a": 1}).plan({}, **DRAINS).moves
    assert move.expected == ("b",)
    assert list(filter(move.pays_off, ("a", "marked", "cordoned", "b"))) == ["marked", "b"]


@pytest.mark.parametrize(
    ("state", "cpu", "held"), [({}, "1", ["a"]), (unneeded(), "1", []), ({}, "3", [])], ids=["off", "back", "needed"]
)
def test_our_taint_stands_in_only_until_the_mark_is_back_or_the_node_is_needed(state, cpu, held):
    before = deployed(World(node("a", **unneeded()), "b"), "web", {"a": 1}).plan({}, **DRAINS, steering=STEERING)
    world = World(node("a", **state), "b", autoscaler_status()).run("api", {"a": 1, "b": 1}, cpu=cpu)
    world.history = History(accounts={"default": Account(goals=before.goals)})
    assert [node for goal in world.plan({}, **DRAINS, steering=STEERING).goals for node in goal.steered] == held


def test_a_cordon_starts_a_cycle_and_the_node_is_emptied_with_no_gap():
    world = deployed(World("a", "b", strict("web", 2)), "web", {"a": 2})
    virtual = Virtual(world).apply({}, **DRAINS, interval="1h", triggers=["NodeChanged", "MoveFinished"])
    virtual.run(60)
    virtual.change_node("a", cordoned=True)
    virtual.run(100)
    assert virtual.cycles[1] == (62, "NodeChanged") and virtual.outcomes == ["Moved"] * 2
    assert [pod.node for pod in virtual.cluster.pods.records.values()] == ["b", "b"]


def test_a_cordon_does_not_wait_for_the_end_of_a_long_plan():
    world = deployed(World("a", "b", node("old", taints=[taint()]), strict("web", 1)), "web", {"a": 1})
    for number in range(8):
        world.run(f"other{number}", {"old": 1, "b": 1})
    spec = {"interval": "1h", "triggers": ["NodeChanged"], "safeguards": {"maxInFlight": 1}}
    virtual = Virtual(world).apply({}, **wanting("Drains", "Rules"), **spec)
    virtual.run(5)
    virtual.change_node("a", cordoned=True)
    virtual.run(400)
    assert virtual.evicted.index("web-0") == 1 and virtual.outcomes == ["Moved"] * 9
