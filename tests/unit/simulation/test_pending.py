"""Why a pod is Pending."""

import pytest

from descheduler_operator.sandbox.objects import node
from descheduler_operator.simulation import pending
from tests.support import shapes
from tests.support.command import run_command
from tests.support.world import NOW, World, retiring

GATED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}


def explained(world):
    snapshot = world.snapshot()
    return pending.explain(snapshot, snapshot.of_kind("Pod")["default/big-0"], NOW)


def scattered():
    return World("a", "b", retiring("c")).run("web", {"a": 3, "b": 2}, cpu="750m")


def test_it_opens_with_the_cause_and_the_shortfall_and_says_which_moves_help():
    cause, nearest, moves = explained(scattered().run("big", {"": 1}, cpu="3"))
    assert cause.heading == "Pod default/big-0 is Pending for want of cpu"
    assert nearest.lines == [
        "b: lacks 500m of the 3 cpu that it asks for",
        "a: lacks 1250m of the 3 cpu that it asks for",
        "c: has the taint retiring:NoSchedule",
    ]
    assert moves.lines[0].startswith("Yes: it runs on b after 1 move, of default/web-")


@pytest.mark.parametrize(
    ("pod", "cause", "more"),
    [
        ({"memory": "20Gi"}, "for want of memory", "lacks 4Gi of the 20Gi memory"),
        ({"cpu": "64"}, "for want of cpu", "No: no node would suit it even when empty"),
        ({"nodeSelector": {"disk": "ssd"}}, "meets its nodeSelector", "No: "),
        ({"volumes": shapes.mounting("typo")}, "can reach its volumes", "the claim typo, which does not exist"),
        ({"status": GATED}, "it has a scheduling gate", "No move would help"),
        ({"status": {"nominatedNodeName": "a"}}, "has promised it a", "No move would help"),
        ({}, "though it fits on a, b", "It needs no move"),
    ],
)
def test_other_causes(pod, cause, more):
    sections = explained(scattered().run("big", {"": 1}, **pod))
    assert cause in sections[0].heading
    assert any(more in line for section in sections for line in section.lines)


def test_a_full_node_does_not_hide_that_the_volume_is_elsewhere():
    world = World(node("a", zone="a"), node("b", zone="b"), *shapes.volume("disk", zone="gone"))
    cause = explained(world.run("web", {"a": 1}, cpu="4").run("big", {"": 1}, volumes=shapes.mounting("disk")))[0]
    assert cause.heading.endswith("for want of a node that can reach its volumes")


def test_only_a_pending_pod_is_explained_without_a_policy():
    saved = scattered().run("big", {"": 1}, cpu="3").as_file()
    waiting, running = (
        run_command("explain", "pod", f"default/{name}", "--snapshot", "-", stdin=saved) for name in ("big-0", "web-0")
    )
    assert (waiting.returncode, waiting.stderr) == (0, "") and "for want of cpu" in waiting.stdout.splitlines()[0]
    assert running.returncode == 2 and "cannot find a cluster" in running.stderr
