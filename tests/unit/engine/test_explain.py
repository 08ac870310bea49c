"""`explain` says what the planner did."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from descheduler_operator.cli.rendering import as_json
from descheduler_operator.cluster import names
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.context import Options
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.reporting import explain
from descheduler_operator.sandbox.objects import node, policy
from tests.support import generated, shapes
from tests.support.deployments import deployed
from tests.support.shapes import STEERING, TAINTS, taint
from tests.support.world import NOW, World

ROOM = {"MakeRoomForPendingPods": {}}


def text(sections):
    return "\n".join(line for section in sections for line in (section.heading, *section.lines))


def of_pod(world, name, plugins, **spec):
    snapshot = world.snapshot()
    pod = explain.find_pod(snapshot, f"default/{name}")
    plan = cycle.plan_in_turn(
        snapshot, [("default", read_resource(policy(plugins, **spec)))], History(), NOW, Options(traced=pod.uid)
    )
    return text(explain.pod(snapshot, plan, pod, NOW))


def of_node(world, name, plugins, **spec):
    snapshot = world.snapshot()
    return text(
        explain.node(snapshot, cycle.plan(snapshot, read_resource(policy(plugins, **spec)), History(), NOW), name)
    )


def troubled(rng):
    nodes, workloads, layout = generated.disordered(rng)
    world = World(*nodes)
    for workload in workloads:
        world.place(workload, layout[workload["metadata"]["name"]])
    if rng.random() < 0.5:
        rng.choice(nodes)["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    world.run("waiting", {"": 2}, cpu=rng.choice(["3900m", "7900m", "64"])).run("orphan", {"gone": 1})
    return world.run("failed", {"n0": 1}, {"phase": "Failed"})


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.integers(1, 2))
def test_explain_and_plan_tell_the_same_story(number, steers, guarded, policy_count):
    rng = random.Random(number)
    snapshot = troubled(rng).snapshot()
    rules = {"steering": STEERING if steers else {}, "safeguards": {"enabled": guarded}}
    plugins = list(generated.EVERY_STRATEGY.items())
    policies = [(f"p{n}", read_resource(policy(dict(plugins[n::policy_count]), **rules))) for n in range(policy_count)]
    plan = cycle.plan_in_turn(snapshot, policies, History(), NOW)
    moves = {move.pod: move for move in plan.moves}

    records = snapshot.pods.records
    for pod in [*list(moves)[:3], *rng.sample(records, 4), *records[-4:]]:
        traced = cycle.plan_in_turn(snapshot, policies, History(), NOW, Options(traced=pod.uid))
        assert as_json(traced) == as_json(plan)
        about, steps, *_ = explain.pod(snapshot, traced, pod, NOW)
        verdict, move = about.lines[-1].removeprefix("Verdict: "), moves.get(pod)
        by_step = dict(zip(((r.policy, r.name) for r in plan.strategies), steps.lines, strict=True))
        evicting = [key for key, line in by_step.items() if "): evicts it" in line]
        assert evicting == ([(move.policy, move.strategy)] if move else [])
        assert verdict.startswith("evicted by") == (move is not None)
        if move and move.expected:
            assert set(move.expected) & traced.trace.weighing.scores.keys()
            assert set(move.steered) <= set(traced.trace.weighing.steered)
        for spared in (spared for spared in plan.spared if spared.pod is pod):
            assert f"{spared.refusal.reason}: it {spared.refusal.message}" in by_step[spared.policy, spared.strategy]
            assert "nothing needs it to go" not in verdict
        for waiting in (waiting for waiting in plan.waiting_pods if waiting.pod == pod.key):
            assert waiting.message in verdict and waiting.node in verdict
        if pod.node:
            assert f"{pod.key}: {verdict}" in explain.node(snapshot, plan, pod.node)[2].lines
    assert not any(move.booked in plan.unseen_nodes for move in plan.moves)


def closed(why):
    marked = node("b", unschedulable=why == "cordoned")
    if why == "NotReady":
        marked["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    marked["spec"]["taints"] = {
        "being removed": [taint("karpenter.sh/disrupted")],
        "deletionCandidateAge": [taint(names.DELETION_CANDIDATE_TAINT, "PreferNoSchedule", str(int(NOW)))],
    }.get(why, [])
    world = World(node("a", taints=[taint()]), marked).run("web", {"a": 2})
    return world.run("odd", {"b": 1}, cpu="a lot") if why == "cannot read" else world


CLOSURES = ("cordoned", "NotReady", "being removed", "deletionCandidateAge", "cannot read")


@pytest.mark.parametrize("why", CLOSURES)
def test_it_says_why_a_node_is_closed(why):
    (line,) = (line for line in of_node(closed(why), "b", TAINTS).splitlines() if "is no destination" in line)
    assert [words for words in CLOSURES if words in line] == [why]


def test_it_tells_of_a_surge_and_weighs_the_nodes_for_one():
    world = deployed(World(node("a", taints=[taint()]), "b"), "web", {"a": 1})
    said = of_pod(world, "web-0", TAINTS, safeguards={"singleReplica": "Surge"})
    assert "Verdict: surged by RemovePodsViolatingNodeTaints" in said and "starts the new pod first" in said
    assert "evict" not in said and "when it was proposed" in said


def test_it_tells_of_the_room_that_is_made_for_a_pending_pod():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 1}, cpu="3")
    assert "Verdict: waits; room is being made for it on a" in of_pod(world, "big-0", ROOM, steering=STEERING)
    assert "It is no destination: a is kept for a pending pod" in of_node(world, "a", ROOM, steering=STEERING)
    assert "less than minPendingSeconds" in of_pod(
        world, "big-0", {"MakeRoomForPendingPods": {"minPendingSeconds": 10**6}}
    )
    assert "no room can be made for it" in of_pod(world.run("huge", {"": 1}, cpu="64"), "huge-0", ROOM)


def test_it_tells_of_the_pods_of_a_deleted_node():
    world = World("a", "b").run("web", {"gone": 1})
    assert "gone no longer exists" in of_pod(world, "web-0", TAINTS)
    assert "default/web-0: stays; it is on a lost node" in of_node(world, "gone", TAINTS)


def test_it_names_the_checks_that_were_passed_before_the_one_that_refused():
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": 1, "b": 1})
    said = of_pod(world.add(shapes.budget("web", status={"disruptionsAllowed": 0})), "web-0", TAINTS)
    assert "DisruptionBudget: it is held" in said and "limits, availability.\n" in said
