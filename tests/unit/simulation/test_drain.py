"""What `drain --dry-run` foresees."""

import json

import pytest

from descheduler_operator.cluster import names, selectors
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import job, node
from descheduler_operator.simulation.drain import forecast
from tests.support import shapes
from tests.support.command import run_command
from tests.support.deployments import deployed
from tests.support.upgrade import NEW, OLD, versioned
from tests.support.world import NOW, World

SCRATCH = [{"name": "scratch", "emptyDir": {}}]
EVERY_TAINT = [{"operator": "Exists"}]
FLAGS = ("deletes_local_data", "force", "allows_gaps")
RECREATE = {"strategy": {"type": "Recreate"}}


def drained(world, *nodes, **flags):
    return forecast(world.snapshot(), DrainSpec.of(nodes or ["a"], **flags), NOW)


def methods(result):
    return {each.move.pod.name: each.method for each in result.moves}


def budget(app, healthy, allowed=0):
    status = {"currentHealthy": healthy, "desiredHealthy": healthy - allowed, "disruptionsAllowed": allowed}
    return shapes.budget(app, status=status)


def test_it_hands_over_where_it_can_and_evicts_where_it_cannot():
    world = deployed(deployed(World("a", "b"), "lone", {"a": 1}), "held", {"a": 2}, priority=2_000_000_000)
    world.add(budget("held", 2)).run("db", {"a": 2, "b": 1}, kind="StatefulSet").run(
        "agent", {"a": 1}, kind="DaemonSet"
    )
    world.run("done", {"a": 1}, {"phase": "Succeeded", "conditions": []}, {"ownerReferences": []})
    result = drained(world)
    handed_over, evicted = ["lone-0", "held-0", "held-1"], ["db-0", "db-1"]
    expected = dict.fromkeys(handed_over, "Handover") | dict.fromkeys(evicted, "Eviction") | {"done-0": "Removal"}
    assert result.finishes and methods(result) == expected
    assert {each.to for each in result.moves} == {"b", None} and not any(each.has_a_gap for each in result.moves)
    assert sorted(each.move.pod.name for each in result.moves if each.for_kubectl) == ["held-0", "held-1"]


# Each adds one workload to a and b: what holds it, whether kubectl is held too, and the flag that lets it go.
HELD = {
    "emptyDir": (
        lambda w: deployed(w, "x", {"a": 1}, volumes=SCRATCH),
        "PodsWithLocalStorage",
        True,
        "deletes_local_data",
    ),
    "bare": (lambda w: w.run("x", {"a": 1}, metadata={"ownerReferences": []}), "BarePods", True, "force"),
    "job": (lambda w: w.place(job("x"), {"a": 1}), "BatchWork", False, "force"),
    "only pod": (lambda w: w.run("x", {"a": 1}, kind="StatefulSet"), "SurgeUnsafe", False, "allows_gaps"),
    "recreate": (lambda w: deployed(w, "x", {"a": 1}, RECREATE), "SurgeUnsafe", False, "allows_gaps"),
    "degraded": (lambda w: w.run("x", {"a": 1, "": 1}), "MaxUnavailable", False, "allows_gaps"),
    "budget": (lambda w: w.run("x", {"a": 1, "b": 1}).add(budget("x", 2)), "DisruptionBudget", True, None),
    "no room": (lambda w: deployed(w, "x", {"a": 1, "b": 1}, cpu="3"), "NoPlace", False, None),
    "tolerant": (lambda w: deployed(w, "x", {"a": 1, "b": 9}, tolerations=EVERY_TAINT), "WouldReturn", False, None),
    "opt-out": (
        lambda w: deployed(w, "x", {"a": 1}, annotations={names.DO_NOT_EVICT: timestamp(NOW + 3600)}),
        "OptedOut",
        False,
        None,
    ),
}


@pytest.mark.parametrize("case", HELD)
def test_what_holds_a_drain_and_which_flag_lets_it_go(case):
    add, reason, stops_kubectl, flag = HELD[case]
    world = add(World("a", "b"))
    (blocker,) = drained(world).blockers
    assert (blocker.refusal.reason, bool(blocker.for_kubectl)) == (reason, stops_kubectl)
    assert [each for each in FLAGS if drained(world, **{each: True}).finishes] == ([flag] if flag else [])


@pytest.mark.parametrize(
    ("is_ready", "hands_over", "cause", "remedy"),
    [(False, True, "it is not Ready", "AlwaysAllow"), (True, False, "you may not patch pods", "Loosen")],
)
def test_it_says_why_no_handover_gets_past_a_budget(is_ready, hands_over, cause, remedy):
    status = {"currentHealthy": 1 + is_ready, "desiredHealthy": 2, "disruptionsAllowed": 0}
    world = deployed(World("a", "b", shapes.budget("web", status=status)), "web", {"a": 1, "b": 1})
    world.pod("web-0")["status"]["conditions"] = [{"type": "Ready", "status": str(is_ready)}]
    (blocker,) = drained(world, hands_over=hands_over).blockers
    assert blocker.refusal.detail.endswith(cause) and remedy in blocker.remedy


@pytest.mark.parametrize(("crashing", "stays"), [((0, 1, 2, 3), []), ((0,), ["db-1"])])
def test_a_crashing_pod_only_has_to_land_and_nothing_counts_on_its_recovery(crashing, stays):
    world = World("a", "b").run("db", {"a": 2, "b": 2})
    for number in crashing:
        world.pod(f"db-{number}")["status"]["conditions"] = []
    assert [each.pod.name for each in drained(world).blockers] == stays


def test_a_gap_is_named_and_taken_only_where_it_must_be():
    world = deployed(World("a", "b"), "web", {"a": 1}).run("db", {"a": 1}, kind="StatefulSet")
    result = drained(world, allows_gaps=True)
    assert {each.move.pod.name: each.has_a_gap for each in result.moves} == {"web-0": False, "db-0": True}


def test_a_pod_that_is_in_its_own_way_is_evicted():
    zones = World(node("a", zone="1"), node("b", zone="1"), node("c", zone="2"))
    result = drained(deployed(zones, "web", {"a": 1, "c": 1}, affinity=shapes.apart("web", names.ZONE)))
    assert [(each.method, each.to) for each in result.moves] == [("Eviction", "b")]


def test_pods_without_a_place_stop_kubectl_only_once_they_have_used_up_a_budget():
    def kubectl_stops(allowed):
        world = World("a", node("b", "100m")).run("web", {"a": 2}, cpu="1").add(budget("web", 2, allowed))
        return [bool(each.for_kubectl) for each in drained(world).blockers]

    assert (kubectl_stops(2), kubectl_stops(1)) == ([False, False], [True, True])


def test_the_pod_with_the_fewest_places_goes_first():
    world = World(node("a", "8"), node("b", "4", labels={"disk": "ssd"}), node("c", "3"))
    deployed(deployed(world, "any", {"a": 1}, cpu="3"), "fussy", {"a": 1}, cpu="2", nodeSelector={"disk": "ssd"})
    assert {each.move.pod.name: each.to for each in drained(world).moves} == {"fussy-0": "b", "any-0": "c"}


def test_a_pod_selector_leaves_the_other_pods_and_they_hold_nothing():
    world = deployed(World("a", "b"), "web", {"a": 1}).run("db", {"a": 1}, kind="StatefulSet")
    result = drained(world, pod_selector=selectors.parse("app!=db"))
    assert result.finishes and methods(result) == {"web-0": "Handover"}


@pytest.mark.parametrize(("new_cpu", "to"), [("4", "new"), ("500m", "next")])
def test_it_keeps_off_the_node_that_is_next_in_line_while_another_has_room(new_cpu, to):
    """The scheduler prefers the old node, which is the roomiest."""
    world = World(versioned(node("a"), OLD), versioned(node("next", "64"), OLD), versioned(node("new", new_cpu), NEW))
    result = drained(deployed(world, "web", {"a": 1}, cpu="1"))
    assert result.finishes and [each.to for each in result.moves] == [to]


def test_a_lost_node_cannot_be_drained():
    world = World("a", "b").run("web", {"a": 1, "b": 1})
    world.named("Node", "a")["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert [(each.refusal.reason, bool(each.for_kubectl)) for each in drained(world).blockers] == [("NodeLost", True)]


def test_the_command_reads_a_snapshot_and_says_what_to_do():
    world = deployed(deployed(World("a", "b"), "web", {"a": 1}), "big", {"a": 1, "b": 1}, cpu="3")
    asked = ("drain", "--dry-run", "--snapshot", "-")
    result = json.loads(run_command(*asked, "-l", f"{names.HOSTNAME}=a", "-o", "json", stdin=world.as_file()).stdout)
    assert (result["finishes"], [(each["pod"], each["to"]) for each in result["moves"]]) == (False, [("web-0", "b")])
    assert [each["message"] for each in result["blockers"]] == ["fits on no other node (for want of cpu)"]
    said = run_command(*asked, "a", stdin=world.as_file()).stdout
    assert said.startswith("Draining a would not finish: 1 pod would stay.") and "Add a node that suits it" in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "name the nodes"),
        ("a --snapshot -", "needs --dry-run"),
        ("-l= --dry-run --snapshot -", "selects no node"),
        ("a --pod-selector=(", "not a selector"),
        ("a --timeout=soon", "--timeout"),
    ],
)
def test_bad_input(arguments, words):
    done = run_command("drain", *arguments.replace("-l=", "--selector=").split(), stdin=World("a").as_file())
    assert done.returncode == 2 and words in done.stderr


def test_a_pod_that_a_killed_drain_left_detached_holds_nothing():
    world = deployed(World("a", "b"), "web", {"a": 1, "b": 1})
    for kind in ("Deployment", "ReplicaSet"):
        world.named(kind, "web")["spec"]["replicas"] = 1
    world.pod("web-1")["status"]["conditions"] = []  # its replacement, which never started
    metadata = world.pod("web-0")["metadata"]
    metadata["labels"][names.DETACHED] = metadata["labels"].pop(names.TEMPLATE_HASH)
    metadata["annotations"][names.DETACHED_UNTIL] = str(int(NOW + 600))
    metadata["ownerReferences"] = [metadata["ownerReferences"][0] | {"controller": False}]
    result = drained(world)
    assert (result.blockers, methods(result)) == ([], {"web-0": "Handover"})
