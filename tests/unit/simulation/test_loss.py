"""What follows the loss of nodes."""

import json

import pytest

from descheduler_operator.cluster.names import ZONE
from descheduler_operator.sandbox.objects import node, policy
from descheduler_operator.simulation.loss import lose
from tests.support import shapes
from tests.support.command import run_command
from tests.support.world import NOW, World


def zones():
    return World(*(node(name, zone=name[0]) for name in ("a1", "b1", "b2", "c1")))


def without_b(world):
    return lose(world.snapshot(), {"b1", "b2"}, NOW, lambda _: False)


def causes(casualties):
    return {casualty.pod.name: casualty.cause for casualty in casualties}


def test_a_service_is_down_when_every_ready_pod_is_lost():
    world = zones().run("spread", {"a1": 1, "b1": 1}).run("bunched", {"b1": 1, "b2": 1})
    world.run("ailing", {"a1": 1, "b1": 1}).pod("ailing-0")["status"]["conditions"] = []
    world.run("agent", {"b1": 1}, kind="DaemonSet").run("batch", {"b1": 1}, restartPolicy="Never")
    loss = without_b(world)
    assert loss.down == ["default/ReplicaSet/ailing", "default/ReplicaSet/bunched"]
    assert (loss.pods, loss.stay_down, loss.pending, loss.unreplaced) == (5, [], [], [])
    assert {pod.node for pod in loss.after.pods.records} == {"a1", "c1"}


def test_it_says_what_each_pending_pod_wants_and_leaves_out_those_that_waited_before():
    world = zones().run("full", {"a1": 1, "c1": 1}, cpu="3").run("big", {"b1": 1}, cpu="2")
    world.add(*shapes.volume("disk", zone="b")).run("db", {"b2": 1}, cpu="2", volumes=shapes.mounting("disk"))
    world.run("lone", {"a1": 1, "b1": 1, "c1": 1}, affinity=shapes.apart("lone")).run("huge", {"": 1}, cpu="64")
    loss = without_b(world)
    assert causes(loss.pending) == {
        "big-0": "cpu",
        "db-0": "cpu and a node that can reach its volumes",
        "lone-1": "a node that pod anti-affinity leaves open",
    }
    assert loss.stay_down == ["default/ReplicaSet/big", "default/ReplicaSet/db"]


@pytest.mark.parametrize(("cpu", "pending", "unreplaced"), [("1", [], []), ("5", ["db-0"], ["db-1"])])
def test_an_ordered_stateful_set_comes_back_one_pod_at_a_time(cpu, pending, unreplaced):
    loss = without_b(zones().run("db", {"b1": 1, "b2": 1}, kind="StatefulSet", cpu=cpu))
    assert (list(causes(loss.pending)), list(causes(loss.unreplaced))) == (pending, unreplaced)


def test_a_pod_without_an_owner_is_gone_and_budgets_count_what_is_left():
    world = zones().run("bare", {"b1": 1}, metadata={"ownerReferences": []}).run("web", {"a1": 1, "b1": 1}, cpu="3")
    healthy = {"currentHealthy": 2, "desiredHealthy": 1, "disruptionsAllowed": 1}
    loss = without_b(world.run("full", {"c1": 1}, cpu="3").add(shapes.budget("web", status=healthy)))
    assert (causes(loss.unreplaced), loss.stay_down) == ({"bare-0": "it has no owner"}, ["default/Pod/bare-0"])
    assert loss.after.of_kind("PodDisruptionBudget")["default/web"].status.disruptions_allowed == 0


def test_the_command_needs_no_policy_and_shows_what_one_does_next(tmp_path):
    world = zones().run("web", {"a1": 2, "c1": 2}, cpu="1").run("big", {"b1": 1}, cpu="3")
    (saved := tmp_path / "cluster.json").write_bytes(world.as_file())
    asked = ("simulate", "--snapshot", saved, "--lose")
    alone = run_command(*asked, f"{ZONE}=b", "--fail-on", "outages", "--html", tmp_path / "report.html")
    assert alone.returncode == 3 and "takes 1 service down, and leaves 1 pod Pending" in alone.stdout
    assert "1 pod Pending for want of cpu" in (tmp_path / "report.html").read_text()
    making_room = json.dumps(policy({"MakeRoomForPendingPods": {}}, steering=shapes.STEERING)).encode()
    result = json.loads(run_command(*asked, "b1", "--lose", "b2", "-f", "-", "-o", "json", stdin=making_room).stdout)
    assert [each["pod"] for each in result["loss"]["pending"]] == ["big-0"]
    assert (len(result["evictions"]), result["pendingPods"]) == (1, [])
    assert "there is no node 'b11'; the nearest is b1" in run_command(*asked, "b11").stderr
