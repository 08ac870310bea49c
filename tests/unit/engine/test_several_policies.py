"""`plan` with more than one policy."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from descheduler_operator.cli.inputs import chosen_policies
from descheduler_operator.cli.main import app
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import node, policy
from tests.support import shapes
from tests.support.shapes import TAINTS, low, taint
from tests.support.world import NOW, UNPACED, World, evicted, reasons

OLD = {"PodLifeTime": {"maxPodLifeTimeSeconds": 1}}


def draining(app):
    return {"RemovePodsViolatingNodeTaints": {"labelSelector": shapes.selecting(app)}}


def in_turn(world, *plugins, **spec):
    policies = [(f"p{number}", read_resource(policy(each, **spec))) for number, each in enumerate(plugins)]
    return cycle.plan_in_turn(world.snapshot(), policies, History(), NOW)


def test_a_later_policy_finds_the_room_taken():
    world = (
        World(node("a", taints=[taint()]), node("b", "1")).run("one", {"a": 2}, cpu="1").run("two", {"a": 2}, cpu="1")
    )
    plan = in_turn(world, draining("one"), draining("two"))
    assert (evicted(plan), reasons(plan)) == (["one-0"], {"MaxUnavailable": 1, "NoPlace": 2})


def test_availability_and_budgets_are_shared_and_no_pod_goes_twice():
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": 4})
    assert evicted(in_turn(world, TAINTS, OLD)) == ["web-0"]
    world.add(shapes.budget("web", status={"disruptionsAllowed": 2}))
    assert evicted(in_turn(world, TAINTS, OLD, safeguards=UNPACED)) == ["web-0", "web-1"]


def test_each_policy_has_its_own_limits():
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": 4})
    plan = in_turn(world, TAINTS, OLD, safeguards=UNPACED, maxNoOfPodsToEvictTotal=1)
    assert [(move.policy, move.pod.name) for move in plan.moves] == [("p0", "web-0"), ("p1", "web-1")]
    assert {entry.pod.name for entry in plan.spared} == {"web-2", "web-3"}


def test_loads_run_from_before_the_first_policy_to_after_the_last():
    world = World(node("a", taints=[taint()]), "b").run("one", {"a": 2}, cpu="1").run("two", {"a": 2}, cpu="1")
    plan = in_turn(world, draining("one"), draining("two") | low(0, 100))
    loads = {
        report.name: (report.requested["cpu"], report.requested_after["cpu"], report.judged_by) for report in plan.nodes
    }
    assert loads == {"a": (100, 50, "requested"), "b": (0, 50, "requested")}


def test_policies_come_from_several_files_and_several_to_a_file(tmp_path):
    world = World(node("a", taints=[taint()]), "b")
    for name in ("one", "two", "three"):
        world.run(name, {"a": 2})
    (tmp_path / "cluster.json").write_bytes(world.as_file())
    (tmp_path / "both.yaml").write_text(
        yaml.safe_dump_all([policy(draining("one")), policy(draining("two"), "second")])
    )
    (tmp_path / "last.json").write_text(json.dumps(policy(draining("three"))))
    files = [
        "-f",
        str(tmp_path / "both.yaml"),
        "-f",
        str(tmp_path / "last.json"),
        "--snapshot",
        str(tmp_path / "cluster.json"),
    ]

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, *files], catch_exceptions=False).stdout

    evictions = json.loads(run("plan", "-o", "json"))["evictions"]
    assert [(e["policy"], e["pod"]) for e in evictions] == [
        ("default", "one-0"),
        ("second", "two-0"),
        ("default-2", "three-0"),
    ]
    assert "(policy second)" in run("plan")
    assert "(policy second, profile default): evicts it" in " ".join(run("explain", "pod", "default/two-0").split())


def test_with_none_named_all_valid_policies_are_planned_and_those_that_evict_go_first(capsys):
    resources = [policy(TAINTS, "a-dry", dryRun=True), policy(TAINTS, "b-real"), policy(TAINTS, "c-bad", interval="x")]
    assert [name for name, _ in chosen_policies(resources, [])] == ["b-real", "a-dry"]
    assert "policy c-bad is left out" in capsys.readouterr().err
    assert [name for name, _ in chosen_policies(resources, ["a-dry", "b-real"])] == ["a-dry", "b-real"]
    for name, message in (("c-bad", "spec.interval"), ("other", "it has a-dry, b-real, c-bad")):
        with pytest.raises(BadInput, match=message):
            chosen_policies(resources, [name])
