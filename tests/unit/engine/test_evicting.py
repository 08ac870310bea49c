"""What must hold before, and just as, a request is made."""

import math

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.engine.steps import Answer, CatchUp, Recheck, Reply, Save, Send
from descheduler_operator.kube.evictions import eviction
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import TAINTS, taint
from tests.support.virtual import Virtual
from tests.support.world import NOW, OFF, UNPACED, World

APPS = ("first", "second", "third", "fourth")


def retiring(spare_nodes=1):
    """Four workloads, each with one pod on a tainted node."""
    world = World(node("a", taints=[taint()]), "b", *(f"spare{n}" for n in range(spare_nodes - 1)))
    for app in APPS:
        world.run(app, {"a": 1, "b": 1})
    return world


def test_a_live_policy_makes_its_moves():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.run(60)
    assert virtual.outcomes == ["Moved"] * 4
    assert virtual.stored.accounts["default"].outcomes == {"Moved": 4}


@pytest.mark.parametrize("safeguards", [{}, OFF])
@pytest.mark.parametrize("stop", [{"dryRun": True}, {"suspend": True}])
def test_a_dry_run_or_a_suspended_policy_evicts_nothing(stop, safeguards):
    virtual = Virtual(retiring()).apply(TAINTS, **stop, **safeguards)
    virtual.run(700)
    assert virtual.sent == [] and not virtual.history.attempts
    assert len(virtual.cycles) == (3 if "dryRun" in stop else 0)


@pytest.mark.parametrize("safeguards", [{}, OFF])
def test_the_ledger_holds_an_attempt_before_its_request_is_made(safeguards):
    virtual = Virtual(retiring()).apply(TAINTS, **safeguards)
    for _ in APPS:
        send = virtual.run(before=Send)
        assert send.dispatches[0].attempt.id in [attempt.id for attempt in virtual.stored.open_attempts]
        virtual.carry_out(send)


def test_nothing_is_evicted_while_the_ledger_cannot_be_written():
    virtual = Virtual(retiring()).apply(TAINTS, maxNoOfPodsToEvictTotal=3)
    virtual.cannot_save = True
    virtual.run(20)
    assert virtual.sent == [] and virtual.state.timers["default"].blocked == "injected"
    virtual.cannot_save = False
    virtual.run(60)
    assert len(virtual.sent) == 3 and not virtual.state.timers["default"].blocked


def test_an_eviction_names_the_very_pod_that_was_planned():
    virtual = Virtual(retiring()).apply(TAINTS, gracePeriodSeconds=7)
    request = virtual.run(before=Send).dispatches[0].request
    options = {"preconditions": {"uid": virtual.pod(request.name).uid}, "gracePeriodSeconds": 7}
    assert eviction(request)["deleteOptions"] == options


@pytest.mark.parametrize(
    ("who", "change"),
    [
        ("first-0", {"terminating": True}),
        ("first-0", {"ready": False}),
        ("first-1", {"ready": False}),
        ("first-1", {"terminating": True}),
    ],
)
@pytest.mark.parametrize("spare_nodes", [1, 120])
def test_a_move_is_dropped_when_its_workload_changes_while_the_ledger_is_written(spare_nodes, who, change):
    virtual = Virtual(retiring(spare_nodes)).apply(TAINTS)
    while not virtual.state.wave:
        virtual.carry_out(virtual.decide())
    virtual.change_pod(who, **change)
    virtual.run(5)
    assert virtual.evicted == ["fourth-0", "second-0", "third-0"]
    assert virtual.history.accounts["default"].counters.total == 3


@pytest.mark.parametrize("safeguards", [{}, OFF])
def test_no_request_is_made_once_a_teams_protected_hours_have_begun(safeguards):
    world = retiring()
    world.named("ReplicaSet", "first")["metadata"]["annotations"] = {names.PROTECT_DURING: "Mon-Sun 08:01-09:00 UTC"}
    virtual = Virtual(world).apply(TAINTS, **safeguards)
    virtual.cluster.advance(NOW + 59)
    virtual.run(before=Send)
    virtual.cluster.advance(NOW + 60)
    virtual.run(5)
    assert sorted(virtual.evicted) == ["fourth-0", "second-0", "third-0"]


def test_a_move_that_no_longer_pays_is_dropped_by_its_recheck():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.run(before=Recheck)
    virtual.change_node("a", taints=())
    virtual.run(60)
    assert virtual.sent == []


@pytest.mark.parametrize(
    "fact", [{"paused_until": math.inf}, {"leading": False}, {"stale": "a watch is down"}, {"stopping": True}]
)
def test_a_stop_takes_hold_between_the_ledger_and_the_request(fact):
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.run(before=Send)
    virtual.facts = fact
    virtual.run(600)
    assert virtual.sent == []


@pytest.mark.parametrize("edit", [{"dryRun": True}, {"suspend": True}, None])
def test_an_edit_or_a_deletion_takes_hold_there_too(edit):
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.run(before=Send)
    virtual.apply(TAINTS, **edit) if edit else virtual.policies.clear()
    virtual.run(600)
    assert virtual.sent == [] and not virtual.stored.attempts


def test_nothing_is_evicted_until_the_caches_are_proved_complete():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.facts["caught_up_to"] = NOW - 1
    virtual.run(5)
    assert virtual.sent == [] and CatchUp(NOW) in virtual.steps
    virtual.facts["caught_up_to"] = NOW
    virtual.run(1)
    assert len(virtual.sent) == 4


def test_a_long_cycle_asks_for_that_proof_again():
    virtual = Virtual(retiring()).apply(TAINTS, safeguards={"maxInFlight": 1})
    virtual.facts["caught_up_to"] = NOW
    virtual.run(100)
    assert len(virtual.sent) == 1


@pytest.mark.parametrize("spare_nodes", [1, 120])
def test_no_more_than_max_in_flight_moves_are_open_across_policies(spare_nodes):
    virtual = Virtual(retiring(spare_nodes))
    for name in ("one", "two"):
        virtual.apply(TAINTS, name, safeguards={"maxInFlight": 2})
    virtual.run(29)
    assert len(virtual.sent) == 2
    virtual.run(40)
    assert sorted(virtual.evicted) == sorted(f"{app}-0" for app in APPS)


def test_on_a_small_cluster_a_move_waits_to_see_where_the_last_one_landed():
    world = World(node("a", taints=[taint()]), "b")
    world.run("db", {"a": 1, "b": 1}, kind="StatefulSet").run("web", {"a": 1, "b": 1})
    virtual = Virtual(world, stop_seconds=4).apply(TAINTS)
    virtual.run(60)
    assert [(attempt.name, attempt.started - NOW) for attempt in virtual.sent] == [("db-0", 0), ("web-0", 4)]


def test_on_a_large_cluster_a_wave_shares_one_recheck_and_one_write_and_goes_at_once():
    virtual = Virtual(retiring(120)).apply(TAINTS)
    virtual.run()
    kinds = [type(step) for step in virtual.steps if isinstance(step, Recheck | Save | Send)]
    assert kinds[kinds.index(Recheck) :] == [Recheck, Save, Send] and len(virtual.sent) == 4


def test_the_last_look_is_taken_at_every_move_of_a_wave():
    virtual = Virtual(retiring(120)).apply(TAINTS)
    virtual.run(before=Send)
    virtual.change_pod("third-1", ready=False)
    virtual.run(5)
    assert virtual.evicted == ["first-0", "fourth-0", "second-0"]


def test_a_recheck_made_ahead_does_not_outlast_a_change_of_the_nodes():
    virtual = Virtual(retiring(120), ready_seconds=1).apply(TAINTS, safeguards={"maxInFlight": 1})
    virtual.run(0.5)
    assert len(virtual.sent) == 1 and virtual.state.runs["default"].checked
    virtual.change_node("a", taints=())
    virtual.run(60)
    assert len(virtual.sent) == 1


def test_a_busy_server_is_given_the_time_that_it_asks_for():
    virtual = Virtual(retiring()).apply(TAINTS, maxNoOfPodsToEvictTotal=4)
    virtual.replies = [Reply(Answer.BUSY, "busy", wait=7)]
    virtual.run(60)
    assert [attempt.started - NOW for attempt in virtual.sent] == [7] * 4


def test_a_cycle_gives_up_on_a_server_that_keeps_refusing():
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": 9, "b": 1})
    virtual = Virtual(world).apply(TAINTS, safeguards=UNPACED)
    virtual.replies = [Reply(Answer.REFUSED, "forbidden")] * 9
    virtual.run(60)
    assert len(virtual.replies) == 4 and virtual.state.timers["default"].trouble == "forbidden"


def test_a_denial_spends_the_limit_and_backs_the_workload_off():
    virtual = Virtual(retiring()).apply(TAINTS, maxNoOfPodsToEvictTotal=2)
    virtual.replies = [Reply(Answer.DENIED, "no")]
    virtual.run(299)
    assert virtual.evicted == ["fourth-0"]
    virtual.run(300)
    assert "first-0" not in virtual.evicted
    virtual.run(60)
    assert virtual.evicted[-1] == "first-0"


def test_a_disruption_budgets_refusal_costs_nothing():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.replies = [Reply(Answer.BUDGET, "no")]
    virtual.run(60)
    assert virtual.history.accounts["default"].counters.total == 3 and not virtual.history.backoffs


def test_a_restart_within_the_interval_gets_no_fresh_limits():
    virtual = Virtual(retiring()).apply(TAINTS, maxNoOfPodsToEvictTotal=3)
    virtual.carry_out(virtual.run(before=Send))
    virtual.crash().run(250)
    assert len(virtual.sent) == 3
    virtual.run(60)
    assert len(virtual.sent) == 4
