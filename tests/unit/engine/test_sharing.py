"""One team's trouble stays that team's."""

import math
from collections import Counter

import pytest

from descheduler_operator.engine import decide
from descheduler_operator.engine.steps import Answer, Reply, Send
from descheduler_operator.ledger.shares import left_for
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import STEERING, TAINTS, low, taint
from tests.support.virtual import Virtual
from tests.support.world import NOW, OFF, World

YEAR = 365 * 86400
IMPATIENT = {"readyTimeout": "50s"}


def teams(spare_nodes=0, replicas=2, **workloads):
    """So many workloads in each namespace. All but one pod of each is on a tainted node."""
    world = World(node("a", "64", taints=[taint()]), node("b", "64"), *(f"spare{n}" for n in range(spare_nodes)))
    for namespace, number in workloads.items():
        for app in range(number):
            world.run(f"{namespace}{app}", {"a": replicas - 1, "b": 1}, namespace=namespace)
    return world


def in_namespace(name):
    return {"RemovePodsViolatingNodeTaints": {"namespaces": {"include": [name]}}}


def ended(virtual, outcome):
    return Counter(attempt.namespace for attempt in virtual.history.attempts if attempt.outcome == outcome)


def test_a_share_is_what_taking_one_at_a_time_would_come_to():
    for held in range(30):
        for free in range(30):
            taken = 0
            while held + taken < 3 * (free - taken):
                taken += 1
            assert left_for(held, free) == taken


@pytest.mark.parametrize("spare_nodes", [0, 120])
@pytest.mark.parametrize("triggers", [[], ["MoveFinished"]])
def test_pods_that_never_start_leave_another_namespace_its_slots_and_its_next_cycles(spare_nodes, triggers):
    virtual = Virtual(teams(spare_nodes, replicas=3, bad=25, good=6))
    virtual.never_ready = {"bad"}
    virtual.apply(TAINTS, triggers=triggers).run(150 if triggers else 400)
    assert ended(virtual, "Moved") == {"good": 12}
    assert ended(virtual, "InProgress") == {"bad": 15}
    assert "the namespace bad has its share" in virtual.state.timers["default"].waiting_for


def test_a_policy_whose_moves_are_stuck_leaves_another_policy_its_slots():
    virtual = Virtual(teams(one=9, two=9, three=9, good=6))
    virtual.never_ready = {"one", "two", "three"}
    stuck = {"RemovePodsViolatingNodeTaints": {"namespaces": {"exclude": ["good"]}}}
    virtual.apply(stuck, "stuck").apply(low(0, 100), "other").run(10)
    virtual.apply(in_namespace("good"), "other").run(100)
    assert ended(virtual, "Moved") == {"good": 6}
    assert "this policy has its share" in virtual.state.timers["stuck"].waiting_for
    assert not virtual.state.timers["other"].waiting_for


def test_a_years_grace_period_sets_no_deadline_or_taint_for_a_year():
    world = World("a", node("b", taints=[taint("spot", "PreferNoSchedule")]))
    world.run("db", {"a": 4}, kind="StatefulSet", cpu="700m", terminationGracePeriodSeconds=YEAR)
    virtual = Virtual(world, stop_seconds=YEAR).apply(low(), steering=STEERING, triggers=["MoveFinished"])
    virtual.run(10)
    assert 0 < max(virtual.history.taints.values()) - NOW < 2 * 3600
    virtual.run(2 * 3600)
    (attempt,) = virtual.history.attempts
    assert attempt.closed - NOW == 900 + 120 and "still shutting down" in attempt.message
    assert not virtual.state.lingering


def test_a_single_run_does_not_wait_a_year_for_a_pod_to_shut_down():
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": 2}, terminationGracePeriodSeconds=YEAR)
    virtual = Virtual(world, stop_seconds=YEAR)
    virtual.apply(TAINTS, triggers=["MoveFinished"], interval="24h").run(3600)
    assert not virtual.state.lingering and decide.is_at_rest(virtual.state)


def test_failures_in_one_namespace_halt_only_that_one():
    virtual = Virtual(teams(bad=9, good=3))
    virtual.never_ready = {"bad"}
    virtual.apply(in_namespace("bad"), safeguards=IMPATIENT | {"maxInFlight": 1}, interval="10s").run(200)
    virtual.apply(TAINTS, safeguards=IMPATIENT, interval="10s").run(100)
    assert (ended(virtual, "Failed"), ended(virtual, "Moved")) == ({"bad": 3}, {"good": 3})
    assert virtual.history.next_trial is None and list(virtual.history.halts) == ["bad"]


def halted_by_three_namespaces():
    virtual = Virtual(teams(a=5, b=5, c=5, good=4))
    virtual.never_ready = {"a", "b", "c"}
    for name in "abc":
        virtual.apply(in_namespace(name), name, safeguards=IMPATIENT, maxNoOfPodsToEvictTotal=1, interval="24h")
    virtual.run(60)
    virtual.policies.clear()
    assert virtual.history.next_trial == NOW + 50 + 600
    return virtual


def test_failures_in_three_namespaces_halt_the_cluster_and_those_cannot_take_its_trial():
    virtual = halted_by_three_namespaces().crash().apply(TAINTS, safeguards=IMPATIENT, interval="10s")
    virtual.run(580)
    assert len(virtual.sent) == 3
    virtual.run(20)
    assert sorted(attempt.namespace for attempt in virtual.sent[3:] if attempt.trial) == ["a", "b", "c", "good"]
    virtual.never_ready = {"a"}
    virtual.run(30)
    assert virtual.history.next_trial is None


def test_a_trial_that_fails_prolongs_the_clusters_halt():
    virtual = halted_by_three_namespaces()
    virtual.never_ready.add("good")
    virtual.apply(in_namespace("good"), safeguards=IMPATIENT, interval="10s").run(1200)
    assert ended(virtual, "Failed")["good"] == 1 and virtual.history.next_trial == NOW + 700 + 600


def test_a_later_success_lifts_the_halt_with_no_trial():
    virtual = Virtual(teams(a=1, b=1, c=1, good=1), ready_seconds=100)
    virtual.never_ready = {"a", "b", "c"}
    virtual.apply(in_namespace("good"), "patient").run(1)
    virtual.apply(TAINTS, safeguards=IMPATIENT).run(60)
    assert virtual.history.next_trial is not None
    virtual.run(60)
    assert virtual.history.next_trial is None and not virtual.history.halts


@pytest.mark.parametrize("lost", [False, True])
def test_moves_that_fail_with_their_node_halt_nothing(lost):
    virtual = Virtual(teams(a=1, b=1, c=1), ready_seconds=math.inf).apply(TAINTS, safeguards=IMPATIENT)
    virtual.run(10)
    virtual.change_node("b", ready=not lost)
    virtual.run(100)
    assert virtual.outcomes == ["Failed"] * 3 and (virtual.history.next_trial is None) == lost
    assert ("the node b was lost" in virtual.history.attempts[0].message) == lost


@pytest.mark.parametrize("rules", [{}, OFF])
@pytest.mark.parametrize("spare_nodes", [0, 120])
@pytest.mark.parametrize("answer", [Answer.WEBHOOK_FAILED, Answer.UNKNOWN, Answer.REFUSED, Answer.BUSY])
def test_requests_that_fail_in_one_namespace_do_not_end_the_cycle_for_the_others(answer, spare_nodes, rules):
    virtual = Virtual(teams(spare_nodes, bad=12, good=3))
    virtual.replies_in = {"bad": Reply(answer, "timeout", 1)}
    virtual.apply(TAINTS, **rules).run(200)
    assert ended(virtual, "Moved") == {"good": 3} and not virtual.state.runs
    tries = [d for step in virtual.steps if isinstance(step, Send) for d in step.dispatches]
    assert sum(dispatch.attempt.namespace == "bad" for dispatch in tries) <= 20  # they are sent ten at a time


@pytest.mark.parametrize("rules", [{}, OFF])
def test_a_namespace_whose_webhook_fails_does_not_fill_each_cycles_limit(rules):
    virtual = Virtual(teams(bad=9, good=3))
    virtual.replies_in = {"bad": Reply(Answer.WEBHOOK_FAILED, "timeout")}
    virtual.apply(TAINTS, maxNoOfPodsToEvictTotal=3, **rules).run(400)
    assert ended(virtual, "Moved") == {"good": 3}
