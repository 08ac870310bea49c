"""The forecast places the replacement, which need not be like the pod that it replaces."""

import json

import pytest
from typer.testing import CliRunner

from descheduler_operator.cli.main import app
from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.names import HOSTNAME, TEMPLATE_HASH, ZONE
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.template_hash import selected_by_hash
from descheduler_operator.sandbox.objects import deployment, node, policy
from descheduler_operator.scheduler.forecast import Forecaster
from tests.support.shapes import TAINTS, low, mounting, resource, spread, volume
from tests.support.world import World, evicted, retiring

STORAGE = "storage.k8s.io/v1"
SIDECAR = {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "2"}}}


def resized(world, name, cpu, generation=2):
    pod = world.pod(name)
    pod["metadata"]["generation"] = generation
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}
    return pod


@pytest.mark.parametrize(
    ("asked", "now", "generation", "moves"),
    [
        ({"requests": {"cpu": "5"}}, "1", 2, False),
        ({"limits": {"cpu": "5"}}, "1", 2, False),
        ({"requests": {"cpu": "1"}}, "5", 2, True),
        ({"requests": {"cpu": "1"}}, "5", 1, False),  # admission made it larger, and will again
        ({"requests": {"cpu": "5"}}, "1", 1, True),
        ({}, "5", 2, False),
    ],
)
def test_a_resized_pod_comes_back_at_its_templates_size(asked, now, generation, moves):
    world = World(retiring("old", "16"), node("b")).run("web", {"old": 2}, container={"resources": asked})
    for name in ("web-0", "web-1"):
        resized(world, name, now, generation)
    assert bool(world.plan(TAINTS).moves) == moves


def test_an_injected_sidecar_comes_back_beside_the_templates_size():
    world = World(retiring("old", "16"), node("b")).run("web", {"old": 2}, cpu="3")
    for name in ("web-0", "web-1"):
        resized(world, name, "1")["spec"]["containers"].append(SIDECAR)
    assert not world.plan(TAINTS).moves


def test_room_is_booked_at_the_replacements_size():
    world = World(retiring("old", "16"), node("b"))
    for name in ("api", "web"):
        world.run(name, {"old": 2}, cpu="3")
        resized(world, f"{name}-0", "100m")
        resized(world, f"{name}-1", "100m")
    assert evicted(world.plan(TAINTS)) == ["api-0"]


@pytest.mark.parametrize(("asked", "moves"), [("1", 1), ("3", 0)])
def test_balancing_judges_a_destination_by_the_replacements_size(asked, moves):
    world = World("a", "b").run("web", {"a": 3}, cpu=asked)
    for number in range(3):
        resized(world, f"web-{number}", "1")
    assert len(world.plan(low(20, 60)).moves) == moves


def storage_class(name, zone, mode="WaitForFirstConsumer", default_since=None, provisioner="disk.example.test"):
    marked = {
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        "creationTimestamp": default_since,
    }
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}]
    fields = {"provisioner": provisioner, "volumeBindingMode": mode, "allowedTopologies": topologies}
    return resource(STORAGE, "StorageClass", name, metadata=marked if default_since else {}, **fields)


def scratch(**claim):
    return [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}]


@pytest.mark.parametrize(
    ("claim", "fits"),
    [
        ({}, ["b"]),
        ({"storageClassName": "at-once"}, ["c"]),
        ({"storageClassName": ""}, []),
        ({"storageClassName": "x"}, []),
    ],
)
def test_an_ephemeral_volume_is_made_afresh_from_its_class_or_the_newest_default(claim, fits):
    world = World(*(node(name, zone=name) for name in "abc")).run("web", {"a": 1}, volumes=scratch(**claim))
    world.add(
        storage_class("former", "a", default_since="2020-01-01T00:00:00Z"),
        storage_class("newest", "b", default_since="2021-01-01T00:00:00Z"),
        storage_class("at-once", "c", "Immediate"),
    )
    assert world.fits("web-0") == fits


def limited(driver, count):
    drivers = [{"name": driver, "allocatable": {"count": count}}]
    return World(node("a", zone="z"), node("b", zone="z"), resource(STORAGE, "CSINode", "b", spec={"drivers": drivers}))


@pytest.mark.parametrize("inline", [True, False])
@pytest.mark.parametrize(
    ("source", "key", "driver"),
    [
        ("awsElasticBlockStore", "volumeID", "ebs.csi.aws.com"),
        ("gcePersistentDisk", "pdName", "pd.csi.storage.gke.io"),
        ("azureDisk", "diskURI", "disk.csi.azure.com"),
        ("cinder", "volumeID", "cinder.csi.openstack.org"),
        ("portworxVolume", "volumeID", "pxd.portworx.com"),
    ],
)
def test_in_tree_disks_count_against_their_drivers_limit(source, key, driver, inline):
    for limit, fits in ((1, False), (2, True)):
        world = limited(driver, limit)
        for name, host in (("db", "a"), ("other", "b")):
            persistent, claim = volume(name)
            persistent["spec"] |= {"csi": None, source: {key: name}}
            attachment = {
                "attacher": driver,
                "nodeName": host,
                "source": {} if inline else {"persistentVolumeName": name},
            }
            world.add(persistent, claim, resource(STORAGE, "VolumeAttachment", name, spec=attachment))
            world.run(name, {host: 1}, volumes=[{"name": "data", source: {key: name}}] if inline else mounting(name))
        assert ("b" in world.fits("db-0")) == fits


def test_an_ephemeral_volume_counts_once_and_by_its_migrated_driver():
    for limit, fits in ((1, False), (2, True)):
        world = limited("ebs.csi.aws.com", limit).add(storage_class("gp2", "z", provisioner="kubernetes.io/aws-ebs"))
        world.run("web", {"a": 1, "b": 1}, volumes=scratch(storageClassName="gp2"))
        attachment = {
            "attacher": "ebs.csi.aws.com",
            "nodeName": "b",
            "source": {"persistentVolumeName": "web-1-scratch"},
        }
        world.add(*volume("web-1-scratch", driver="ebs.csi.aws.com"))
        world.add(resource(STORAGE, "VolumeAttachment", "web-1", spec=attachment))
        assert ("b" in world.fits("web-0")) == fits


def test_an_owners_template_reaches_no_snapshot_with_its_secrets_and_no_cache_once_scaled_to_zero():
    secretive = {"env": [{"name": "KEY", "value": "hunter2"}], "args": ["hunter2"], "command": ["hunter2"]}
    live, old = (json.dumps(deployment("web", n, kind="ReplicaSet", container=secretive)).encode() for n in (1, 0))
    dumped = bytes(snapshot_file.dump_item(KINDS["ReplicaSet"], live))
    assert b"100m" in dumped
    assert b"hunter2" not in dumped
    assert [bool(KINDS["ReplicaSet"].read(raw)[1].packed_pod_spec) for raw in (live, old)] == [True, False]


def test_plan_says_nothing_of_kinds_that_a_cluster_may_lack(tmp_path):
    (snapshot := tmp_path / "cluster.json").write_bytes(World("a").as_file())
    arguments = ["plan", "-f", "-", "--snapshot", str(snapshot), "-o", "json"]
    (note,) = json.loads(CliRunner().invoke(app, arguments, json.dumps(policy(TAINTS))).stdout)["notes"]
    assert "poddisruptionbudgets" in note
    assert not [kind.plural for kind in KINDS.values() if kind.optional and kind.plural in note]


@pytest.mark.parametrize(("generation", "moves"), [(2, False), (3, True)])
def test_a_debug_container_is_no_resize(generation, moves):
    world = World(retiring("old", "16"), node("b")).run("web", {"old": 2}, cpu="1")
    for name in ("web-0", "web-1"):
        resized(world, name, "5", generation)["spec"]["ephemeralContainers"] = [{"name": "debugger"}]
    assert bool(world.plan(TAINTS).moves) == moves


@pytest.mark.parametrize(
    ("api_version", "kind", "fits_its_own_node"),
    [
        ("apps/v1", "ReplicaSet", [False]),
        ("postgresql.cnpg.io/v1", "Cluster", [True]),
        ("x.test/v1", "X", [False, True]),
    ],
)
def test_the_forecast_allows_for_an_unknown_owner_to_act_before_or_after_the_exit(api_version, kind, fits_its_own_node):
    world = World("a", "b").run("db", {"a": 1}, cpu="3")
    world.pod("db-0")["metadata"]["ownerReferences"][0] |= {"apiVersion": api_version, "kind": kind}
    snapshot = world.snapshot()
    placements = Forecaster(Overlay(snapshot), snapshot.pods.records[0]).placements
    assert [placement.feasible[0] for placement in placements] == fits_its_own_node


@pytest.mark.parametrize(("keys", "fits"), [([], ["b"]), ([TEMPLATE_HASH], ["a", "b"])])
def test_a_detached_pod_counts_for_no_constraint_that_selects_it_by_its_hash(keys, fits):
    constraints = [spread("web", HOSTNAME, matchLabelKeys=keys)]
    world = World("a", "b").run("web", {"a": 1}, labels={TEMPLATE_HASH: "x"}, topologySpreadConstraints=constraints)
    snapshot = world.snapshot()
    assert snapshot.nodes.names_of(Forecaster(Overlay(snapshot), snapshot.pods.records[0], surge=True).feasible) == fits


BY_HASH = {"matchLabels": {TEMPLATE_HASH: "x"}}


@pytest.mark.parametrize(
    ("api_version", "kind", "namespace", "spec", "found"),
    [
        ("v1", "Service", "default", {"selector": {TEMPLATE_HASH: "x"}}, "Service it"),
        ("v1", "Service", "default", {"selector": {TEMPLATE_HASH: "y"}}, ""),
        ("policy/v1", "PodDisruptionBudget", "default", {"selector": BY_HASH}, "PodDisruptionBudget it"),
        ("networking.k8s.io/v1", "NetworkPolicy", "db", {"podSelector": BY_HASH}, ""),
        (
            "networking.k8s.io/v1",
            "NetworkPolicy",
            "db",
            {"ingress": [{"from": [{"podSelector": BY_HASH, "namespaceSelector": {}}]}]},
            "NetworkPolicy db/it",
        ),
    ],
)
def test_who_selects_a_pod_by_its_hash(api_version, kind, namespace, spec, found):
    world = World("a", resource(api_version, kind, "it", namespace, spec=spec))
    snapshot = world.run("web", {"a": 1}, labels={TEMPLATE_HASH: "x"}).snapshot()
    assert selected_by_hash(snapshot, snapshot.pods.records[0].template) == found
