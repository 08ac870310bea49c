"""No object's content ends a plan, nor keeps another team's pod from moving."""

import json
import random

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.annotations import READERS
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import job, node
from tests.support import devices, shapes
from tests.support.odd_content import changed, changes
from tests.support.virtual import spec_of
from tests.support.world import NOW, World, evicted, retiring

PLUGINS = {
    **shapes.TAINTS,
    shapes.ANTI_AFFINITY: {"includePreferred": True},
    shapes.SPREAD: {},
    "PodLifeTime": {"maxPodLifeTimeSeconds": 10**5},
    "RestartOnSchedule": {},
    "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 5},
    "RemoveFailedPods": {},
    "RemoveDuplicates": {},
    "MakeRoomForPendingPods": {},
    **shapes.low(),
}
SPEC = spec_of(PLUGINS, safeguards={"moveBatchPods": True})
THEN = timestamp(NOW - 600)


def a_team_with_everything():
    status = {
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": THEN}],
        "containerStatuses": [{"name": "app", "restartCount": 1, "resources": {"requests": {"cpu": "1"}}}],
    }
    scratch = {"spec": {"resources": {"requests": {"storage": "1"}}}}
    pod = {
        "affinity": shapes.apart("rich", weight=1) | shapes.on_nodes(names.ZONE, "y", weight=1),
        "topologySpreadConstraints": [shapes.spread("rich", minDomains=1), shapes.spread("rich", "x", hard=False)],
        "annotations": {names.DO_NOT_DISRUPT: "1m", names.RESTART_SCHEDULE: "0 * * * *"},
        "terminationGracePeriodSeconds": 30,
        "priority": 0,
        "container": {"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "1", "ephemeral-storage": "1Gi"}}},
        "volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": scratch}}],
    }
    rolling = {"updateStrategy": {"rollingUpdate": {"partition": 0}}, "ordinals": {"start": 0}, "minReadySeconds": 1}
    batch = {"parallelism": 2, "completions": 5, "backoffLimit": 6, "backoffLimitPerIndex": 2}
    counted = {"hard": {"pods": "50", "cpu": "50"}, "used": {"pods": "9", "cpu": "1"}}
    world = World(shapes.resource("v1", "ResourceQuota", "team", "default", status=counted), *shapes.volume("disk"))
    world.add(shapes.budget("rich", status={"disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1}))
    world.run("rich", {"old": 1, "b": 1}, status, {"generation": 2}, spec={"minReadySeconds": 1}, **pod)
    world.run("db", {"old": 1, "b": 1}, status, kind="StatefulSet", spec=rolling, volumes=shapes.mounting("disk"))
    world.place(job("batch", spec=batch) | {"status": {"failed": 1, "succeeded": 1}}, {"old": 2})
    world.run("gpu", {"old": 1, "": 1}, resourceClaims=devices.OWN_CLAIM).run("late", {"": 1}, cpu="3900m")
    return world.add(devices.claim("gpu-0", "old", 0, count=1), devices.claim("gpu-1", count=1)).resources


def the_rest():
    world = World(retiring("old"), node("b", zone="y"), node("c", zone="z"), devices.device_class())
    disks = {"provisioner": "x", "metadata": {"annotations": {names.DEFAULT_CLASS[0]: "true"}}}
    world.add(shapes.resource("storage.k8s.io/v1", "StorageClass", "disks", **disks))
    world.add(devices.published("old", "big"), devices.published("c", "big"))
    return world.run("web", {"old": 1, "b": 1}, namespace="other", cpu=None).resources


def plan_with(stores, resource):
    kind = KINDS[resource["kind"]]
    stores.by_kind[kind.name].put(*kind.read(json.dumps(resource).encode()))
    for key in READERS.keys() & resource["metadata"].get("annotations", {}).keys():
        READERS[key](resource["metadata"]["annotations"][key])
    return cycle.plan(Snapshot(stores.records), SPEC, History(), NOW)


def every_change():
    return [(resource, *change) for resource in a_team_with_everything() for change in changes(resource)]


def stores_of(resources):
    records = {name: {} for name in KINDS}
    for resource in resources:
        records[resource["kind"]].update([KINDS[resource["kind"]].read(json.dumps(resource).encode())])
    return records


def test_an_extreme_value_anywhere_leaves_other_teams_alone(seed):
    records = stores_of([*the_rest(), *a_team_with_everything()])
    for resource, path, value in random.Random(seed).sample(every_change(), 10):
        plan = plan_with(Stores(records), changed(resource, path, value))
        assert "web-0" in evicted(plan), (resource["metadata"]["name"], path, value)


@pytest.mark.parametrize("huge", ["8Ei", "1e999"])
def test_a_huge_limit_closes_no_node_and_a_huge_volume_ends_no_plan(huge):
    limited = {"resources": {"requests": {"memory": "1"}, "limits": {"memory": huge}}}
    claim = {"spec": {"resources": {"requests": {"storage": huge}}}}
    world = World(retiring("old"), "b", shapes.resource("v1", "ResourceQuota", "team", "default"))
    world.run("web", {"old": 2}).run("greedy", {"b": 1}, container=limited)
    world.run("vast", {"old": 2}, volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": claim}}])
    assert evicted(world.plan(shapes.TAINTS)) == ["web-0"]
