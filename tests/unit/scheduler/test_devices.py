"""A pod with resource claims fits only where devices like its own are free."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.sandbox.objects import node
from tests.support.devices import DRIVER, OWN_CLAIM, claim, device_class, of_model, published, selecting
from tests.support.shapes import TAINTS
from tests.support.virtual import Virtual
from tests.support.world import UNPACED, World, evicted, reasons, retiring

GPU = "example.test/gpu"
ONE_GPU = {"resources": {"requests": {GPU: "1"}, "limits": {GPU: "1"}}}


def model_on_a(*more, **request):
    """Of its two devices, the pod holds the first."""
    world = World(retiring("a"), "b", "c", "plain", device_class(), published("a", "big", "big"), *more)
    return world.run("model", {"a": 1}, resourceClaims=OWN_CLAIM).add(claim("model-0", "a", 0, **request))


@pytest.mark.parametrize(
    ("request_", "fits"),
    [
        pytest.param({}, ["b", "c"], id="any of its class"),
        pytest.param({"selectors": of_model("big")}, ["b"], id="of its model"),
        pytest.param({"selectors": selecting(f"device.attributes['{DRIVER}'].uuid == 'a-0'")}, [], id="that very one"),
        pytest.param({"constraints": [{"matchAttribute": f"{DRIVER}/model"}]}, ["b"], id="under a constraint"),
        pytest.param({"allocationMode": "All"}, [], id="all of a node's"),
    ],
)
def test_devices_are_alike_in_what_the_claim_asks_about(request_, fits):
    assert model_on_a(published("b", "big"), published("c", "small"), **request_).fits("model-0") == fits


@pytest.mark.parametrize(
    ("on_b", "fits"),
    [
        pytest.param([published("b", "big"), claim("lab", "b", 0, shared=True)], [], id="a shared claim has it"),
        pytest.param([published("b", "big"), claim("gone-0", "b", 0)], ["b"], id="its pod has gone"),
        pytest.param([published("b", "big", taints=[{"effect": "NoSchedule"}])], [], id="tainted"),
        pytest.param([published("b", "big"), published("b", generation=2)], [], id="withdrawn"),
        pytest.param(
            [published("b", "big", "big", consumesCounters=[{"counterSet": "x"}]), claim("lab", "b", 0, shared=True)],
            [],
            id="another partition is in use",
        ),
    ],
)
def test_whether_a_device_is_free(on_b, fits):
    assert model_on_a(*on_b).fits("model-0") == fits


def three_to_move(*more, selectors=((), (), ())):
    world = World(retiring("a"), "b", "plain", device_class(), published("a", "big", "big", "big"), *more)
    world.run("model", {"a": 3}, resourceClaims=OWN_CLAIM)
    return world.add(*(claim(f"model-{n}", "a", n, selectors=list(each)) for n, each in enumerate(selectors)))


@pytest.mark.parametrize("selectors", [((), (), ()), ((), of_model("big"), ()), (of_model("big"), (), ())])
def test_a_plan_books_no_device_twice(selectors):
    plan = three_to_move(published("b", "big"), selectors=selectors).plan(TAINTS, safeguards=UNPACED)
    assert ([move.booked for move in plan.moves], reasons(plan)) == (["b"], {"NoPlace": 2})


def test_a_simulation_keeps_count_of_devices_through_its_cycles():
    virtual = Virtual(three_to_move(published("b", "big", "big"))).apply(TAINTS, interval="5s")
    virtual.run(600)
    assert sorted(pod.node for pod in virtual.cluster.pods.records.values()) == ["a", "b", "b"]
    assert virtual.outcomes == ["Moved"] * 2


def test_a_snapshot_of_a_snapshot_is_the_same():
    first = three_to_move(published("b", "big")).snapshot()
    again = Snapshot(first.given)
    assert again.nodes.records == first.nodes.records
    assert [pod.template.holds for pod in again.pods.records] == [pod.template.holds for pod in first.pods.records]


def test_a_shared_claim_pins_its_pods():
    world = World("a", "b", device_class(), published("a", "big"), published("b", "big"))
    world.run("model", {"a": 2}, resourceClaims=[{"name": "gpu", "resourceClaimName": "lab"}])
    assert world.add(claim("lab", "a", 0, shared=True)).fits("model-0") == ["a"]


def test_a_pending_pod_asks_for_what_its_claim_says():
    world = model_on_a(published("b", "big"), published("c", "big", "big"))
    world.run("late", {"": 1}, resourceClaims=OWN_CLAIM).add(claim("late-0", count=2))
    assert world.fits("late-0") == ["c"]


def test_a_pod_that_was_resized_still_needs_its_device():
    world = model_on_a(published("c", "big"))
    world.pod("model-0")["metadata"]["generation"] = 2
    world.pod("model-0")["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    assert [move.booked for move in world.plan(TAINTS, safeguards={"singleReplica": "Evict"}).moves] == ["c"]


def test_a_class_backs_an_extended_resource_where_no_device_plugin_does():
    world = World(retiring("a"), "b", "c", "plain", node("plugin", resources={GPU: "1"}))
    world.add(
        device_class(extendedResourceName=GPU), published("a", "big"), published("b", "big"), published("c", "big")
    )
    made_for_it = claim("legacy-0", "a", 0)
    made_for_it["metadata"]["annotations"] = {names.EXTENDED_RESOURCE_CLAIM: "true"}
    world.run("legacy", {"a": 1}, container=ONE_GPU).add(made_for_it)
    world.run("model", {"c": 1}, resourceClaims=OWN_CLAIM).add(claim("model-0", "c", 0))
    assert (world.fits("legacy-0"), world.fits("model-0")) == (["b", "plugin"], ["b"])


def test_a_pod_whose_devices_we_cannot_see_is_not_moved_but_may_be_restarted():
    world = World(retiring("a"), "b").run("model", {"a": 2}, resourceClaims=OWN_CLAIM)
    assert reasons(world.plan(TAINTS)) == {"CannotSee": 2}
    assert evicted(world.plan({"PodLifeTime": {"maxPodLifeTimeSeconds": 60}})) == ["model-0"]
