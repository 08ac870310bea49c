"""A surge never leaves a gap, and no pod stays detached."""

import math

import pytest
from msgspec.structs import replace

from descheduler_operator.cluster import names
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.engine import handovers
from descheduler_operator.engine.steps import Answer, Attach, Evict, Reply, Send, Settle, Wait
from descheduler_operator.ledger import encoding
from descheduler_operator.ledger.history import History
from descheduler_operator.sandbox.objects import node
from tests.support.deployments import deployed
from tests.support.shapes import TAINTS, budget, resource, taint
from tests.support.virtual import Virtual
from tests.support.world import NOW, World

SURGE = {"safeguards": {"alwaysSurge": True}}
STRICT = {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}
OLD = "default/web-0"


def lone(spec=None):
    world = World(node("a", taints=[taint()]), "b", node("c", "2"))
    return deployed(world, "web", {"a": 1}, spec).add(budget("web", status=STRICT))


def under_way(world=None, **spec):
    """The old pod is detached, and the new one is starting."""
    virtual = Virtual(world or lone()).apply(TAINTS, **SURGE, **spec)
    virtual.run(5)
    assert [(pod.node, pod.detached) for pod in pods(virtual)] == [("a", True), ("b", False)]
    return virtual


def pods(virtual):
    return sorted((pod for pod in virtual.cluster.pods.records.values() if pod.live), key=lambda pod: pod.node)


def run_with_no_gap(virtual, seconds):
    end = virtual.now + seconds
    while virtual.now < end:
        step = virtual.decide()
        virtual.carry_out(Wait(min(step.until, end)) if isinstance(step, Wait) else step)
        assert any(pod.available for pod in pods(virtual))


def ends_on(virtual):
    (pod,) = pods(virtual)
    assert not pod.detached and pod.owner.controller and names.DETACHED_UNTIL not in pod.template.annotations
    return pod.node


def evict(virtual, pod):
    request = Evict(
        namespace=pod.namespace, name=pod.name, uid=pod.uid, reason="", grace_seconds=None, may_migrate=False
    )
    return virtual.cluster.send(request).answer


def test_the_old_pod_is_evicted_past_a_strict_budget_once_the_new_one_is_available():
    virtual = under_way(lone({"minReadySeconds": 20}))
    run_with_no_gap(virtual, 100)
    (attempt,) = virtual.history.attempts
    assert (attempt.outcome, attempt.closed - NOW, ends_on(virtual)) == ("Moved", 50, "b")


def test_a_new_pod_that_does_not_start_costs_nothing():
    virtual = under_way()
    virtual.never_ready = {"default"}
    run_with_no_gap(virtual, 700)
    (attempt,) = virtual.history.attempts
    assert (attempt.outcome, attempt.landed, ends_on(virtual)) == ("Failed", "a", "a")
    assert "attached again" in attempt.message and virtual.history.backoffs


def test_a_new_pod_that_lands_badly_is_dropped_at_once():
    virtual = Virtual(lone()).apply(TAINTS, **SURGE)
    virtual.carry_out(virtual.run(before=Send))
    virtual.change_node("a", taints=())
    for name in "bc":
        virtual.change_node(name, taints=(Taint("late", "NoSchedule"),))
    run_with_no_gap(virtual, 1)
    assert virtual.outcomes == ["Returned"] and [pod.uid for pod in pods(virtual)] == [OLD]


def opt_out(virtual):
    namespace = resource("v1", "Namespace", "default", metadata={"annotations": {names.DO_NOT_EVICT: "true"}})
    virtual.cluster.stores.by_kind["Namespace"].replace(World("a", namespace).snapshot().of_kind("Namespace"))


CALLS_OFF = {
    "a pause": lambda virtual: virtual.facts.update(paused_until=math.inf),
    "a shutdown": lambda virtual: virtual.facts.update(stopping=True),
    "a shutdown with stale caches": lambda virtual: virtual.facts.update(stopping=True, stale="down"),
    "a deleted policy": lambda virtual: virtual.policies.clear(),
    "a suspended policy": lambda virtual: virtual.apply(TAINTS, suspend=True),
    "a dry run": lambda virtual: virtual.apply(TAINTS, dryRun=True),
    "a closed window": lambda virtual: virtual.apply(TAINTS, windows=[{"schedule": "0 9 * * *", "duration": "1m"}]),
    "an opt-out": opt_out,
}


@pytest.mark.parametrize("event", CALLS_OFF)
def test_a_surge_that_may_not_go_on_is_taken_back_at_once_and_is_nobodys_fault(event):
    virtual = under_way()
    CALLS_OFF[event](virtual)
    virtual.run()
    assert (virtual.outcomes, ends_on(virtual)) == (["Returned"], "a") and not virtual.history.backoffs


def test_a_shutdown_attaches_a_pod_whose_detaching_got_no_reply():
    virtual = Virtual(lone()).apply(TAINTS, **SURGE)
    virtual.loses_replies = True
    virtual.carry_out(virtual.run(before=Send))
    virtual.facts.update(stopping=True, stale="down")
    virtual.run()
    assert ends_on(virtual) == "a"


@pytest.mark.parametrize("starts", [True, False])
@pytest.mark.parametrize("keeps_the_ledger", [True, False])
def test_a_crash_at_any_step_leaves_one_attached_pod_and_no_gap(starts, keeps_the_ledger):
    for steps in range(100):
        virtual = Virtual(lone()).apply(TAINTS, **SURGE, interval="24h")
        virtual.never_ready = set() if starts else {"default"}
        for _ in range(steps):
            virtual.carry_out(virtual.decide())
        was_over = bool(virtual.stored.attempts) and not virtual.stored.open_attempts
        if not keeps_the_ledger:
            virtual.ledger = encoding.encode(History())
        run_with_no_gap(virtual.crash(), 900)
        node = ends_on(virtual)
        if keeps_the_ledger:
            assert node == ("b" if starts and virtual.sent else "a")
        assert not virtual.history.open_attempts
        if was_over:
            return
    pytest.fail("the surge never ended")


def test_a_detached_pod_that_the_ledger_does_not_know_is_left_to_its_holder_until_its_time_is_up():
    virtual = under_way()
    until = pods(virtual)[0].detached_until
    virtual.ledger = encoding.encode(History())
    step = virtual.crash().run(before=Settle)
    assert virtual.now == until and [type(request) for request in step.requests] == [Attach]
    assert len(virtual.sent) == 1


def test_a_team_whose_detached_pods_cannot_be_attached_costs_one_round_a_minute_and_holds_up_no_other():
    marked = {"labels": {names.DETACHED: "x"}}
    world = World("a").run("noise", {"a": 50}, namespace="bad", cpu="1m", **marked).run("web", {"a": 1}, **marked)
    virtual = Virtual(world)
    virtual.replies_in = {"bad": Reply(Answer.WEBHOOK_FAILED, "timeout")}
    virtual.run(59)
    assert sum(isinstance(step, Settle) for step in virtual.steps) == 1 and not virtual.pod("web-0").detached


@pytest.mark.parametrize("ready", [False, True])
def test_a_rollout_or_a_scale_down_leaves_no_pod_behind(ready):
    virtual = under_way()
    if ready:
        virtual.run(before=Settle)
    replica_sets = virtual.cluster.stores.by_kind["ReplicaSet"]
    found = replica_sets.records["default/web"]
    replica_sets.put("default/web", replace(found, spec=replace(found.spec, replicas=0)))
    virtual.cluster.drop_surplus("default", pods(virtual)[0].owner)
    virtual.run(1)
    assert not pods(virtual) and not virtual.history.open_attempts and not virtual.history.backoffs


@pytest.mark.parametrize("which", [0, 1])
def test_someone_else_may_evict_either_pod(which):
    virtual = under_way(deployed(World(node("a", taints=[taint()]), "b"), "web", {"a": 1}))
    assert evict(virtual, pods(virtual)[which]) is Answer.ACCEPTED
    virtual.run(100)
    assert (virtual.outcomes, ends_on(virtual)) == (["Moved"], "b")


def test_a_pod_that_someone_else_has_attached_is_not_evicted():
    virtual = under_way()
    virtual.run(before=Settle)
    virtual.cluster.send(handovers.attaching(pods(virtual)[0]))
    run_with_no_gap(virtual, 100)
    assert (virtual.outcomes, ends_on(virtual)) == (["Returned"], "a")


def test_the_old_pod_is_evicted_only_on_caches_that_are_proved_complete():
    virtual = under_way()
    virtual.facts["caught_up_to"] = NOW
    virtual.run(100)
    assert len(pods(virtual)) == 2 and virtual.facts["catching_up_to"] > NOW
    virtual.facts["caught_up_to"] = virtual.now
    virtual.run()
    assert ends_on(virtual) == "b"


@pytest.mark.parametrize(
    ("answers", "outcome", "node"),
    [
        ([Answer.BUDGET, Answer.UNKNOWN, Answer.BUSY], "Moved", "b"),
        ([Answer.DENIED], "Returned", "a"),
        ([Answer.DENIED, Answer.UNKNOWN, Answer.REFUSED], "Returned", "a"),
        ([Answer.BUDGET] * 18, "Returned", "a"),
    ],
)
def test_a_request_that_fails_is_made_again_or_ends_the_surge(answers, outcome, node):
    virtual = under_way(interval="24h")
    virtual.replies = [Reply(answer, "no") for answer in answers]
    run_with_no_gap(virtual, 900)
    assert (virtual.outcomes, ends_on(virtual)) == ([outcome], node)


def test_no_more_surges_are_open_than_max_surge_allows():
    world = deployed(World(node("a", taints=[taint()]), "b"), "web", {"a": 5})
    virtual = Virtual(world).apply(TAINTS, **SURGE, interval="5s")
    virtual.run(200)
    assert [attempt.started - NOW for attempt in virtual.sent] == [0, 0, 30, 30, 60]
    assert [pod.node for pod in pods(virtual)] == ["b"] * 5
