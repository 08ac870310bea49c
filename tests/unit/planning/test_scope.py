"""Which pods a strategy looks at."""

import pytest

from descheduler_operator.sandbox.objects import node
from tests.support.shapes import resource
from tests.support.world import World, evicted, reasons, terminating

FAILED = {"phase": "Failed"}
CLEAN_UP = {"RemoveFailedPods": {}}
OLD = {"PodLifeTime": {"maxPodLifeTimeSeconds": 1}}


def test_an_owner_kind_matches_the_direct_or_the_top_level_owner():
    nightly = {"ownerReferences": [{"kind": "CronJob", "name": "nightly", "controller": True}]}
    owned = {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "run", "uid": "1"}]}
    world = World("a", resource("batch/v1", "Job", "run", "default", metadata=nightly)).run(
        "run", {"a": 1}, {"phase": "Failed"}, owned
    )
    choices = ({"include": ["CronJob"]}, {"include": ["Job"]}, {"include": ["Deployment"]}, {"exclude": ["CronJob"]})
    assert [len(world.plan({"RemoveFailedPods": {"ownerKinds": kinds}}).moves) for kinds in choices] == [1, 1, 0, 0]


def test_excluded_owner_kinds_match_the_top_level_owner():
    nightly = {"ownerReferences": [{"kind": "CronJob", "name": "nightly", "controller": True}]}
    owned = {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "run", "uid": "1"}]}
    world = World("a", resource("batch/v1", "Job", "run", "default", metadata=nightly))
    world.run("run", {"a": 1}, FAILED, owned)
    plans = [
        world.plan({"RemoveFailedPods": {"excludeOwnerKinds": [kind]}}) for kind in ("CronJob", "Job", "Deployment")
    ]
    assert [len(plan.moves) for plan in plans] == [0, 0, 1]


def with_lost_nodes():
    """`down` is NotReady, and `gone` has been deleted."""
    down = node("down", labels={"pool": "web"})
    down["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    return World("a", "b", "c", down)


@pytest.mark.parametrize(("phase", "plugins"), [("Failed", CLEAN_UP), ("Succeeded", OLD)])
def test_finished_pods_of_lost_nodes_are_cleaned_up(phase, plugins):
    world = with_lost_nodes().run("job", {"down": 1, "gone": 1}, {"phase": phase})
    assert evicted(world.plan(plugins)) == ["job-0", "job-1"]
    assert evicted(world.plan(plugins, nodeSelector="pool=web")) == ["job-0"]
    assert evicted(world.plan(plugins, nodeSelector="pool=other")) == []


def test_running_pods_of_lost_nodes_stay_and_are_counted_once():
    world = with_lost_nodes().run("web", {"down": 2, "gone": 1}).run("other", {"down": 1}, namespace="other")
    world.pod("web-1")["metadata"] |= terminating()
    scoped = {"namespaces": {"include": ["default"]}}
    plan = world.plan({"PodLifeTime": OLD["PodLifeTime"] | scoped, "RemoveDuplicates": scoped})
    assert not plan.moves and reasons(plan) == {"NodeLost": 3}
    assert [entry.refusal.detail for entry in plan.spared] == ["down is NotReady"] * 2 + ["gone no longer exists"]
