"""The safeguards hold whether a pod is replaced at once or after it has stopped."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.engine.steps import Answer, Reply, Send
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import TAINTS, budget, taint
from tests.support.virtual import Virtual
from tests.support.world import OFF, UNPACED, World, evicted, reasons, retiring

UNREADY = {"conditions": [{"type": "Ready", "status": "False"}]}
NEVER = 10**9


@pytest.fixture(params=["ReplicaSet", "StatefulSet"])
def kind(request):
    """An OrderedReady StatefulSet loses one pod at a time, whatever the limits allow."""
    return {"kind": request.param, "spec": {"podManagementPolicy": "Parallel"}}


def one_on_each(kind, *apps):
    world = World(retiring("a"), "b")
    for app in apps:
        world.run(app, {"a": 1, "b": 1}, **kind)
    return world


def test_slow_pods_are_moved_within_max_unavailable(kind):
    virtual = Virtual(World(retiring("a"), "b").run("web", {"a": 5, "b": 3}, **kind)).apply(TAINTS, interval="5s")
    ready = []
    for _ in range(40):
        virtual.run(5)
        ready.append(sum(pod.available for pod in virtual.cluster.pods.records.values()))
    assert (min(ready), virtual.outcomes) == (6, ["Moved"] * 5)


def test_pods_that_are_down_for_other_reasons_count(kind):
    world = World(retiring("a"), "b").run("web", {"a": 3, "b": 1}, **kind)
    world.pod("web-3")["status"] |= UNREADY
    plan = world.plan(TAINTS)
    assert (plan.moves, reasons(plan)) == ([], {"MaxUnavailable": 3})


def test_crash_loopers_are_restarted_a_few_a_cycle(kind):
    looping = UNREADY | {"containerStatuses": [{"name": "app", "restartCount": 20}]}
    world = World("a", "b").run("web", {"a": 8}, looping, **kind)
    plan = world.plan({"RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 10}})
    assert (len(plan.moves), reasons(plan)) == (2, {"MaxUnavailable": 6})


def test_the_last_ready_pod_stays_unless_the_policy_says_evict(kind):
    world = World(retiring("a"), "b").run("web", {"a": 1}, annotations={names.EVICT: "true"}, **kind)
    (spared,) = world.plan(TAINTS).spared
    assert spared.refusal.reason == "LastReadyPod" and "singleReplica" in spared.refusal.reason.hint
    assert evicted(world.plan(TAINTS, safeguards={"singleReplica": "Evict"})) == ["web-0"]


def test_a_dry_run_books_budgets_as_the_live_run_does(kind):
    status = {"disruptionsAllowed": 3, "currentHealthy": 8, "desiredHealthy": 5}
    world = World(retiring("a"), "b", budget("web", status=status)).run("web", {"a": 8}, **kind)
    dry = world.plan(TAINTS, dryRun=True, safeguards=UNPACED)
    virtual = Virtual(world).apply(TAINTS, safeguards=UNPACED)
    virtual.run(200)
    assert (virtual.evicted, virtual.outcomes, reasons(dry)) == (evicted(dry), ["Moved"] * 3, {"DisruptionBudget": 5})


def test_without_a_place_a_pod_goes_only_for_an_autoscaler_and_one_at_a_time(kind):
    world = World(retiring("a"), node("b", "500m")).run("web", {"a": 3}, cpu="1", **kind)
    assert reasons(world.plan(TAINTS, safeguards=UNPACED)) == {"NoPlace": 3}
    virtual = Virtual(world).apply(TAINTS, interval="1m", safeguards=UNPACED | {"assumeNodeProvisioning": True})
    virtual.run(600)
    assert virtual.outcomes == ["InProgress"]


@pytest.mark.parametrize(
    "mark", [{names.DO_NOT_DISRUPT: "true"}, {names.SAFE_TO_EVICT: "false"}, {names.DO_NOT_EVICT: "true"}]
)
def test_opt_outs_always_hold(kind, mark):
    world = one_on_each(kind, "plain").run("web", {"a": 1, "b": 1}, annotations=mark | {names.EVICT: "true"}, **kind)
    plan = world.plan(TAINTS, **OFF)
    assert (evicted(plan), reasons(plan)) == (["plain-0"], {"OptedOut": 1})


@pytest.mark.parametrize(
    "key",
    [
        names.UNSCHEDULABLE_TAINT,
        "ToBeDeletedByClusterAutoscaler",
        "node.cloudprovider.kubernetes.io/shutdown",
        "node.cilium.io/agent-not-ready",
    ],
)
def test_other_actors_taints_drain_nothing_unless_named(kind, key):
    world = World(node("a", taints=[taint(key)]), "b").run("web", {"a": 1, "b": 1}, **kind)
    assert reasons(world.plan(TAINTS)) == {"TaintOfAnotherActor": 1}
    assert evicted(world.plan({next(iter(TAINTS)): {"includedTaints": [key]}})) == ["web-0"]


def test_moves_stop_during_a_node_outage_and_for_a_while_after(kind):
    world = one_on_each(kind, "web").add(*(node(name, unschedulable=True) for name in "cd"))
    virtual = Virtual(world).apply(TAINTS, interval="10s", safeguards={"settleTime": "2m"})
    virtual.run(200)
    virtual.change_node("c", cordoned=False)
    virtual.run(100)
    assert virtual.sent == []
    virtual.run(100)
    assert virtual.outcomes == ["Moved"]


def test_a_planned_move_is_checked_again_before_it_is_sent(kind):
    virtual = Virtual(one_on_each(kind, "first", "second", "third")).apply(TAINTS, safeguards={"maxInFlight": 1})
    virtual.run(1)
    virtual.change_pod("second-1", ready=False)
    virtual.run(200)
    assert virtual.evicted == ["first-0", "third-0"]


def test_a_replacement_that_never_starts_fails_and_the_back_off_survives_a_restart(kind):
    world = World(retiring("a"), "b").run("web", {"a": 4}, **kind)
    virtual = Virtual(world, ready_seconds=60).apply(TAINTS, interval="10s", safeguards={"readyTimeout": "5s"})
    virtual.run(100)
    virtual.crash().run(400)
    assert virtual.outcomes == ["Failed"]
    virtual.run(200)
    assert len(virtual.sent) == 2


def test_a_replacement_that_is_never_scheduled_is_pending(kind):
    virtual = Virtual(one_on_each(kind, "web")).apply(TAINTS)
    virtual.carry_out(virtual.run(before=Send))
    virtual.change_node("b", cordoned=True)
    virtual.run(200)
    assert virtual.outcomes == ["Pending"] and virtual.history.backoffs


def test_a_replacement_that_is_never_created_fails(kind):
    virtual = Virtual(one_on_each(kind, "web")).apply(TAINTS)
    virtual.replies = [Reply(Answer.ACCEPTED)]
    virtual.run(1)
    virtual.cluster.pods.drop("default/web-0")
    virtual.run(290)
    (attempt,) = virtual.history.attempts
    assert attempt.outcome == "Failed" and attempt.message.startswith("no replacement was created in time")


def test_failures_in_three_workloads_halt_all_but_a_trial(kind):
    virtual = Virtual(one_on_each(kind, *"abcdefg"), ready_seconds=NEVER)
    virtual.apply(TAINTS, interval="10s", safeguards={"readyTimeout": "5s", "maxInFlight": 1}).run(100)
    virtual.crash().run(400)
    assert virtual.outcomes == ["Failed"] * 3
    virtual.run(300)
    assert [attempt.trial for attempt in virtual.sent[3:]] == [True]


def test_a_webhooks_denial_spends_the_limit_and_is_backed_off_from(kind):
    virtual = Virtual(one_on_each(kind, "first", "second")).apply(TAINTS, maxNoOfPodsToEvictTotal=1)
    virtual.replies = [Reply(Answer.DENIED, "no")]
    virtual.run(299)
    assert virtual.sent == []
    virtual.run(250)
    assert virtual.evicted == ["second-0"]
