"""Every attempt is followed to its outcome, whatever becomes of the operator meanwhile."""

from descheduler_operator.cluster import names
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.engine import news
from descheduler_operator.engine.steps import Answer, Reply, Send
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import TAINTS, low, taint
from tests.support.virtual import Virtual
from tests.support.world import NOW, World

NEVER = 10**9


def retiring(*apps, **options):
    world = World(node("a", taints=[taint()]), "b")
    for app in apps or ["web"]:
        world.run(app, {"a": 1, "b": 1}, **options)
    return world


def test_a_reply_that_is_lost_is_made_up_for_by_the_cluster():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.loses_replies = True
    virtual.run(60)
    assert virtual.outcomes == ["Moved"] and virtual.history.accounts["default"].evicted == 1


def test_a_request_that_never_arrived_holds_its_place_until_complete_caches_show_that():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.replies, virtual.facts["caught_up_to"] = [Reply(Answer.UNKNOWN, "lost")], NOW
    virtual.run(100)
    assert virtual.outcomes == ["InProgress"]
    virtual.facts["caught_up_to"] = virtual.now
    virtual.run()
    assert virtual.outcomes == [] and virtual.history.accounts["default"].counters.total == 0
    assert sum(isinstance(item, news.Lost) for item in virtual.news) == 1


def test_nothing_is_judged_on_stale_caches():
    virtual = Virtual(retiring(), ready_seconds=700).apply(TAINTS)
    virtual.run(1)
    virtual.facts["stale"] = "a watch is down"
    virtual.run(800)
    virtual.facts.clear()
    virtual.run()
    assert virtual.outcomes == ["Moved"]


def test_a_replacement_that_never_starts_fails_at_its_deadline():
    virtual = Virtual(retiring(), ready_seconds=NEVER).apply(TAINTS, safeguards={"readyTimeout": "70s"})
    virtual.run(100)
    (attempt,) = virtual.history.attempts
    assert (attempt.outcome, attempt.closed - NOW) == ("Failed", 70)
    assert virtual.history.backoffs["default/ReplicaSet/web"].until == NOW + 70 + 600


def test_a_replacement_with_no_node_is_pending_after_the_grace_period_and_the_timeout():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.carry_out(virtual.run(before=Send))
    virtual.change_node("b", cordoned=True)
    virtual.run(200)
    (attempt,) = virtual.history.attempts
    assert (attempt.outcome, attempt.closed - NOW) == ("Pending", 30 + 120)


def test_no_replacement_is_no_failure_when_none_is_due():
    virtual = Virtual(retiring(kind="StatefulSet")).apply(TAINTS)
    virtual.carry_out(virtual.run(before=Send))
    virtual.cluster.stores.by_kind["StatefulSet"].drop("default/web")
    virtual.run(600)
    assert virtual.outcomes == ["Removed"] and not virtual.history.failures and not virtual.history.backoffs


def test_a_successor_knows_what_would_make_an_open_move_pay_off():
    world = World("a", "b", "c").run("web", {"a": 4}, kind="StatefulSet", cpu="700m").run("big", {"b": 1}, cpu="2200m")
    virtual = Virtual(world).apply(low())
    virtual.carry_out(virtual.run(before=Send))
    virtual.crash()
    virtual.change_node("a", cordoned=True)
    virtual.change_node("c", taints=(Taint("late", "NoSchedule"),))
    virtual.run(100)
    (attempt,) = virtual.history.attempts
    assert (attempt.outcome, attempt.landed, attempt.in_vain) == ("Moved", "b", True)
    assert virtual.history.backoffs["default/StatefulSet/web"].cause == "LandedNoBetter"


def test_back_offs_double_up_to_their_cap():
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": 6, "b": 1})
    settings = {"readyTimeout": "5s", "initialBackoff": "100s", "maxBackoff": "300s", "maxUnavailablePerWorkload": 1}
    virtual = Virtual(world, ready_seconds=20).apply(TAINTS, interval="5s", safeguards=settings)
    virtual.run(1000)
    starts = [attempt.started - NOW for attempt in virtual.sent]
    assert starts == [0, 105, 310, 615, 920]


def test_failures_in_three_workloads_halt_their_namespace_for_every_policy_until_a_trial_succeeds():
    apps = [f"app{number}" for number in range(7)]
    settings = {"readyTimeout": "5s", "maxInFlight": 1}
    virtual = Virtual(retiring(*apps), ready_seconds=20).apply(TAINTS, interval="5s", safeguards=settings)
    virtual.run(20)
    virtual.crash().apply(TAINTS, "other", interval="5s")
    virtual.policies.pop("default")
    virtual.run(590)
    assert virtual.outcomes == ["Failed"] * 3
    virtual.run(15)
    assert [attempt.trial for attempt in virtual.sent[3:]] == [True]
    virtual.run(60)
    assert virtual.outcomes[3:] == ["Moved"] * 4 and not virtual.history.halts


def slow_to_be_available(seconds=60):
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": 4}, spec={"minReadySeconds": seconds})
    return Virtual(world, ready_seconds=5).apply(TAINTS, interval="5s")


def test_a_move_lasts_until_its_replacement_has_been_ready_for_min_ready_seconds():
    virtual = slow_to_be_available()
    virtual.run(300)
    assert [attempt.closed - attempt.started for attempt in virtual.history.attempts] == [65] * 4
    assert [attempt.started - NOW for attempt in virtual.sent] == [0, 65, 130, 195]


def test_pods_that_crash_within_min_ready_seconds_cost_one_replica_and_are_no_success():
    virtual = slow_to_be_available()
    for _ in range(40):
        virtual.run(20)
        virtual.change_pod("web-0", ready_since=virtual.now)
    (attempt,) = virtual.history.attempts
    assert attempt.outcome == "Failed" and "minReadySeconds" in attempt.message


def test_a_year_of_min_ready_seconds_holds_its_workload_but_no_slot():
    virtual = slow_to_be_available(365 * 86400).apply(TAINTS, safeguards={"maxUnavailablePerWorkload": 1})
    for name in ("web-0", "web-1", "web-2", "web-3"):
        virtual.change_pod(name, ready_since=1)
    virtual.run(3600)
    assert virtual.outcomes == ["Moved"]


def test_an_owner_that_cannot_be_read_keeps_its_size_while_it_owes_a_replacement():
    virtual = Virtual(World(node("a", taints=[taint()]), "b").run("web", {"a": 4})).apply(TAINTS, interval="1h")
    virtual.carry_out(virtual.run(before=Send))
    virtual.cluster.stores.by_kind["ReplicaSet"].drop("default/web")
    virtual.cluster.advance(NOW + 1)  # so no replacement is made
    virtual.cluster.stores.by_kind["ReplicaSet"].forget()
    virtual.run(5)
    virtual.crash().run(86400)
    assert virtual.evicted == ["web-0"]


def test_a_deleted_policys_moves_are_still_followed():
    virtual = Virtual(retiring()).apply(TAINTS)
    virtual.run(1)
    virtual.policies.clear()
    virtual.run(60)
    assert [(a.policy, a.outcome) for a in virtual.history.attempts] == [("default (deleted)", "Moved")]
    assert not virtual.history.accounts


def taken_over():
    virtual = Virtual(retiring(annotations={names.REQUEST_EVICT_ONLY: ""})).apply(TAINTS)
    virtual.replies = [Reply(Answer.BACKGROUND)]
    virtual.run(1)
    return virtual


def mark(virtual, **annotations):
    marked = retiring(annotations={names.REQUEST_EVICT_ONLY: "", **annotations}).snapshot().pods.records[0]
    virtual.change_pod("web-0", template=marked.template)


def test_a_migration_may_take_hours_while_it_is_marked_in_progress():
    virtual = taken_over()
    mark(virtual, **{names.EVICTION_IN_PROGRESS: ""})
    virtual.run(5000)
    assert virtual.outcomes == ["InProgress"]
    virtual.change_pod("web-0", phase="Succeeded")
    virtual.run()
    assert virtual.outcomes == ["Removed"]


def test_a_migration_that_never_ends_gives_its_slot_up():
    virtual = taken_over()
    mark(virtual, **{names.EVICTION_IN_PROGRESS: ""})
    virtual.run(7200)
    assert virtual.outcomes == ["Failed"] and not virtual.sent


def test_a_migration_that_is_given_up_fails_even_across_a_restart():
    virtual = taken_over()
    mark(virtual, **{names.EVICTION_IN_PROGRESS: ""})
    virtual.run(5)
    virtual.crash()
    mark(virtual)
    virtual.run()
    assert virtual.outcomes == ["Failed"]


def test_a_migration_that_never_starts_fails():
    virtual = taken_over()
    virtual.run(598)
    assert virtual.outcomes == ["InProgress"]
    virtual.run(2)
    assert virtual.outcomes == ["Failed"]
