"""Dynamic resource allocation, against the real scheduler's allocator."""

import json
import random

import pytest

from descheduler_operator.cluster.device_kinds import DEVICE_KINDS
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.sandbox.objects import deployment, pod_template
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.programs import path_of
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import fit
from tests.support.cluster import PODS, nodes, outcomes
from tests.support.devices import API, device_class, of_model, published, wanting
from tests.support.shapes import TAINTS, resource, taint

WANTED = {"any": {}, "big": {"selectors": of_model("big")}, "pair": {"count": 2}}


@pytest.fixture
def devices(cluster):
    if int(cluster.client.call("GET", "/version")["minor"]) < 34:
        pytest.skip("resource.k8s.io/v1 is served from Kubernetes 1.34")
    flags = (f"--kubeconfig={cluster.plane.kubeconfig}", "--leader-elect=false", "--secure-port=0")
    cluster.plane.spawn("claims", path_of("kube-controller-manager"), *flags, "--controllers=resourceclaim-controller")
    cluster.client.create(device_class())
    for name, request in WANTED.items():
        cluster.client.create(
            resource(API, "ResourceClaimTemplate", name, "default", spec={"spec": wanting(**request)})
        )
    yield
    cluster.clear()
    cluster.kubectl("delete", "resourceclaims,resourceclaimtemplates,resourceslices,deviceclasses", "--all")
    cluster.plane.stop("claims")


def claiming(template):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": template}]}


def snapshot(cluster):
    kinds = (KINDS[name] for name in ("Node", "Pod", *DEVICE_KINDS))
    return Snapshot({k.name: dict(k.read(json.dumps(o).encode()) for o in cluster.client.items(k.path)) for k in kinds})


def verdicts(cluster, name, wanted, node):
    """Whether we say that such a pod fits the node, and whether the scheduler then puts it there."""
    pod = pod_template(name, nodeSelector={"kubernetes.io/hostname": node}, schedulingGates=[{"name": "held"}])
    cluster.client.create(resource("v1", "Pod", name, "default", spec=pod["spec"] | claiming(wanted)))
    wait_for(lambda: cluster.client.call("GET", f"{PODS}/{name}")["status"].get("resourceClaimStatuses"), "its claim")
    seen = snapshot(cluster)
    waiting = seen.of_kind("Pod")[f"default/{name}"]
    assert not waiting.template.has_unknown_devices
    ours = bool(fit(Moment(Overlay(seen), waiting, waiting.template)).any())
    cluster.client.patch(f"{PODS}/{name}", {"spec": {"schedulingGates": None}})

    def decided():
        now = cluster.client.call("GET", f"{PODS}/{name}")
        refused = any("cannot allocate" in each.get("message", "") for each in now["status"]["conditions"])
        return now if refused or now["spec"].get("nodeName") else None

    is_placed = bool(wait_for(decided, "the scheduler")["spec"].get("nodeName"))
    if not is_placed:
        cluster.client.call("DELETE", f"{PODS}/{name}")
    return ours, is_placed


def test_pods_move_only_to_free_devices_and_fit_where_the_scheduler_says(cluster, devices):
    cluster.begin([*nodes("a", "b", "c", "d", "plain"), published("a", *["big"] * 3)], {})
    cluster.client.create(deployment("model", 3, **claiming("big")))
    wait_for(lambda: sum(pod.ready for pod in cluster.pods_of("model")) == 3, "the pods to start")
    cluster.client.create(published("b", "small", "big", "small"))
    cluster.client.create(published("c", "big", "small"))
    cluster.set_taints("a", taint())
    cluster.apply(TAINTS)
    cluster.until(lambda status: outcomes(status) == {"Moved": 2})
    assert cluster.spared("NoPlace")["count"] == 1
    assert sorted(pod.node for pod in cluster.pods_of("model")) == ["a", "b", "c"]

    cluster.edit(dryRun=True)
    cluster.client.create(published("d", "big", "big", "small", "small"))
    rng, anywhere = random.Random(1), ["b", "c", "d", "d", "plain"]
    both = [verdicts(cluster, f"p{n}", rng.choice(list(WANTED)), rng.choice(anywhere)) for n in range(16)]
    assert set(both) == {(True, True), (False, False)}, both
