"""The checks that stand between a proposal and an eviction."""

import pytest

from descheduler_operator.cluster import names, snapshot_file
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import Account, Backoff, Counters, History
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.proposal import Decision
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import job, node, policy
from tests.support import shapes
from tests.support.shapes import STEERING, TAINTS, high, low, resource, taint
from tests.support.world import NOW, OFF, UNPACED, World, evicted, reasons

DUPLICATES = {"RemoveDuplicates": {}}


def retiring():
    return World(node("a", taints=[taint()]), "b")


def test_no_refusal_can_be_taken_for_a_yes():
    refusal = Refusal(Reason.NO_PLACE)
    assert Decision() and not Decision(refusal)
    with pytest.raises(TypeError):
        bool(refusal)


@pytest.mark.parametrize(
    ("limit", "spent"),
    [
        ("maxNoOfPodsToEvictTotal", {"total": 2}),
        ("maxNoOfPodsToEvictPerNode", {"by_node": {"a": 2}}),
        ("maxNoOfPodsToEvictPerNamespace", {"by_namespace": {"default": 2}}),
    ],
)
def test_a_recheck_has_only_what_the_cycle_has_left_of_a_limit(limit, spent):
    snapshot = retiring().run("web", {"a": 8}).snapshot()
    spec = read_resource(policy(TAINTS, safeguards=UNPACED, **{limit: 3}))
    history = History(accounts={"default": Account(counters=Counters(started=NOW, **spent))})
    moves = cycle.plan(snapshot, spec, History(), NOW).moves
    assert [len(cycle.validate(snapshot, spec, each, NOW, Options(), moves, 8)) for each in (History(), history)] == [
        3,
        1,
    ]


def test_a_recheck_keeps_to_its_pods_and_stops_when_it_has_enough():
    snapshot, spec = retiring().run("web", {"a": 8}).snapshot(), read_resource(policy(TAINTS, safeguards=UNPACED))
    moves = cycle.plan(snapshot, spec, History(), NOW).moves[4:]
    valid = cycle.validate(snapshot, spec, History(), NOW, Options(), moves, 2)
    assert [move.pod.name for move in valid] == ["web-4", "web-5"]


def test_a_halt_waits_and_then_lets_one_trial_through():
    world = retiring().run("web", {"a": 2}).run("api", {"a": 2})
    world.history = History(next_trial=NOW + 1)
    assert reasons(world.plan(TAINTS)) == {"Halted": 4}
    assert [move.trial for move in world.plan(TAINTS, NOW + 1).moves] == [True]


@pytest.mark.parametrize("rules", [{}, OFF])
@pytest.mark.parametrize(("value", "moves"), [("true", False), ("yes", False), ("false", True)])
def test_a_namespace_opts_out_even_for_a_pod_that_asks_to_go(value, moves, rules):
    namespace = resource("v1", "Namespace", "default", metadata={"annotations": {names.DO_NOT_EVICT: value}})
    plan = (
        retiring().add(namespace).run("web", {"a": 1, "b": 1}, annotations={names.EVICT: "true"}).plan(TAINTS, **rules)
    )
    assert (evicted(plan), reasons(plan)) == ((["web-0"], {}) if moves else ([], {"OptedOut": 1}))


def test_an_unreadable_budget_holds_its_namespace_and_no_other():
    budget = shapes.budget("someone")
    budget["spec"]["selector"] = "not a selector"
    world = retiring().add(budget).run("web", {"a": 1, "b": 1}).run("api", {"a": 1, "b": 1}, namespace="other")
    snapshot, _ = snapshot_file.load(world.as_file(), "world")
    plan = cycle.plan(snapshot, read_resource(policy(TAINTS)), History(), NOW)
    assert (evicted(plan), reasons(plan)) == (["api-0"], {"Unreadable": 1})


@pytest.mark.parametrize(
    ("cause", "rules", "reason"),
    [
        ("Returned", {}, "BackedOff"),
        ("Denied", {}, "AdmissionDenied"),
        ("Denied", OFF, "AdmissionDenied"),
        ("Returned", OFF, None),
    ],
)
def test_a_workload_is_left_alone_until_its_back_off_ends(cause, rules, reason):
    world = retiring().run("web", {"a": 1, "b": 1})
    world.history = History(backoffs={"default/ReplicaSet/web": Backoff(until=NOW + 1, count=1, cause=cause)})
    assert reasons(world.plan(TAINTS, **rules)) == ({reason: 1} if reason else {})
    assert evicted(world.plan(TAINTS, NOW + 1, **rules)) == ["web-0"]


def starting(age=15, containers="containerStatuses", waiting=None, restarts=0):
    container = {"name": "app", "restartCount": restarts} | (
        {"state": {"waiting": {"reason": waiting}}} if waiting else {}
    )
    return {"startTime": timestamp(NOW - age), "conditions": [], containers: [container]}


@pytest.mark.parametrize(
    ("status", "waits"),
    [
        (starting(), True),
        (starting(599, waiting="ContainerCreating"), True),
        (starting(waiting="PodInitializing", restarts=1), True),
        (starting(600), False),
        (starting(waiting="CrashLoopBackOff"), False),
        (starting(waiting="ImagePullBackOff"), False),
        (starting(containers="initContainerStatuses", waiting="CrashLoopBackOff"), False),
        (starting(restarts=3), False),
    ],
)
def test_a_starting_pod_waits_until_it_has_plainly_failed(status, waits):
    plan = World("a", "b").run("web", {"a": 2}, status).plan(DUPLICATES)
    assert (len(plan.moves), reasons(plan)) == ((0, {"StillStarting": 2}) if waits else (1, {}))


@pytest.mark.parametrize(("plugins", "cpu"), [(low(), "1300m"), (high(), "100m")], ids=["relieving", "consolidating"])
def test_the_utilization_strategies_wait_for_a_starting_pod(plugins, cpu):
    def plan(status):
        world = World("a", "b").run("web", {"a": 2}, status, cpu=cpu).run("tenant", {"b": 1}, cpu="500m")
        return world.plan(plugins, steering=STEERING)

    assert reasons(plan(starting()))["StillStarting"] == 2 and not plan(starting()).moves
    assert plan(starting(600)).moves


def test_a_starting_pod_that_breaks_a_hard_rule_or_is_due_a_restart_goes_now():
    world = retiring().run("web", {"a": 1}, starting(waiting="ContainerCreating"))
    assert (
        evicted(world.plan(TAINTS))
        == evicted(world.plan({"PodLifeTime": {"states": ["ContainerCreating"]}}))
        == ["web-0"]
    )


def test_a_pod_stays_when_its_owner_or_its_volumes_may_not_be_read():
    world = retiring().run("db", {"a": 1, "b": 1}, kind="StatefulSet").run("web", {"a": 1, "b": 1})
    world.add(*shapes.volume("data")).run("files", {"a": 1, "b": 1}, volumes=shapes.mounting("data"))
    plan = world.plan(TAINTS, options=Options(forbidden=frozenset({"StatefulSet", "ReplicaSet", "PersistentVolume"})))
    assert (evicted(plan), reasons(plan)) == (["web-0"], {"CannotSee": 2})
    assert len(world.plan(TAINTS).moves) == 3


def test_batch_work_and_unknown_owners_stay_unless_asked():
    world = retiring().run("pg", {"a": 1, "b": 1}, kind="Database")
    for app, annotations in (("batch", {}), ("willing", {names.EVICT: "true"})):
        world.place(job(app, spec={"parallelism": 2}, annotations=annotations), {"a": 1, "b": 1})
    plan = world.plan(TAINTS)
    assert (evicted(plan), reasons(plan)) == (["willing-0"], {"BatchWork": 1, "UnknownOwner": 1})
    assert len(world.plan(TAINTS, safeguards={"moveBatchPods": True, "extraOwnerKinds": ["Database"]}).moves) == 3
    too_old = {"PodLifeTime": {"maxPodLifeTimeSeconds": 0, "labelSelector": shapes.selecting("batch")}}
    assert evicted(world.plan(too_old)) == ["batch-0"]


def test_another_schedulers_pods_move_one_at_a_time():
    world = retiring()
    for app in ("first", "second"):
        world.run(app, {"a": 1, "b": 1}, schedulerName="custom")
    plan = world.plan(TAINTS)
    assert (evicted(plan), reasons(plan)) == (["first-0"], {"OneAtATime": 1})
    assert "cannot be forecast" in plan.notes[0].message
