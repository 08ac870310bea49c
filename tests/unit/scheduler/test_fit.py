"""Which nodes a replacement fits."""

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import apart, resource
from tests.support.world import World


def test_a_pod_that_is_being_shrunk_holds_its_old_size():
    shrinking = {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "3950m"}}}]}
    assert World("a", "b", "c").run("web", {"a": 1}).run("other", {"b": 1}, shrinking).fits("web-0") == ["a", "c"]


def test_room_that_preemption_has_promised_is_left_to_pods_of_equal_priority():
    for priority, fitting in ((0, ["a"]), (-1, ["a", "b"])):
        world = (
            World("a", "b")
            .run("web", {"a": 1})
            .run("next", {"": 1}, {"nominatedNodeName": "b"}, cpu="4", priority=priority)
        )
        assert world.fits("web-0") == fitting


def test_a_template_that_names_its_node_fits_no_other():
    assert World("a", "b").run("web", {"a": 1}, nodeName="a").fits("web-0") == ["a"]


def test_others_anti_affinity_keeps_a_pod_out_of_a_whole_zone():
    world = World(node("a", zone="1"), node("b", zone="2"), node("c", zone="2"), "d").run("web", {"a": 1})
    assert world.run("loner", {"b": 1}, affinity=apart("web", names.ZONE)).fits("web-0") == ["a", "d"]


def test_a_new_volume_needs_a_topology_with_capacity():
    storage = "storage.k8s.io/v1"
    topologies = [{"matchLabelExpressions": [{"key": names.ZONE, "values": ["a", "b"]}]}]
    claim = {"storageClassName": "fast", "resources": {"requests": {"storage": "2Gi"}}}
    world = World(*(node(name, zone=name) for name in "abc"))
    world.run("web", {"a": 1}, volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}])
    world.add(
        resource(
            storage,
            "StorageClass",
            "fast",
            provisioner="p",
            volumeBindingMode="WaitForFirstConsumer",
            allowedTopologies=topologies,
        )
    )
    assert world.fits("web-0") == ["a", "b"]
    world.add(resource(storage, "CSIDriver", "p", spec={"storageCapacity": True}))
    for zone, size in (("a", "1Gi"), ("b", "2Gi"), ("c", "2Gi")):
        world.add(
            resource(
                storage,
                "CSIStorageCapacity",
                zone,
                "x",
                storageClassName="fast",
                capacity=size,
                nodeTopology={"matchLabels": {names.ZONE: zone}},
            )
        )
    assert world.fits("web-0") == ["b"]
