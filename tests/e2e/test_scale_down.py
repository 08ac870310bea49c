"""steering.scaleDown, with a real ReplicaSet and the rights of deploy/steering."""

import time
from contextlib import suppress

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import ApiError
from descheduler_operator.sandbox.client import Client
from descheduler_operator.sandbox.objects import deployment, node
from descheduler_operator.sandbox.processes import wait_for
from tests.e2e.test_admission import refuses
from tests.support.cluster import PODS
from tests.support.objectives import wanting
from tests.support.scaling import scaler

SCALERS = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"


def costing(cost, rank=None, **more):
    return {"metadata": {"annotations": {names.DELETION_COST: cost, names.RANK: rank or cost, **more}}}


def allows(client, path, patch):
    with suppress(ApiError):
        return bool(client.patch(f"{path}?dryRun=All", patch))
    return False


def test_a_scale_down_frees_whole_nodes_and_the_right_reaches_only_our_cost(cluster):
    nodes = [node(name, zone=name[0]) for name in ("a1", "a2", "b1", "b2")]
    theirs = deployment("theirs", 1, annotations={names.DELETION_COST: "5"})
    # Left alone, the ReplicaSet would empty the crowded nodes first.
    layout = {"web": {"a1": 1, "a2": 3, "b1": 1, "b2": 3}, "db": {"a2": 1, "b2": 1}, "theirs": {"a2": 1}}
    cluster.begin([*nodes, deployment("web", 8), deployment("db", 2), theirs], layout)
    cluster.stack.callback(cluster.client.call, "DELETE", SCALERS)
    for app in ("web", "theirs"):
        cluster.client.call("POST", SCALERS, scaler(app, 2, 20, "Deployment"))

    def ranked():
        return [pod for pod in cluster.kubelets.pods if pod.rank and pod.live]

    cluster.apply({}, steering={"scaleDown": True}, **wanting("CleanUp"))
    assert "deploy/steering" in cluster.condition("Degraded")["message"]
    assert cluster.command("pause").returncode == 0
    cluster.grant("steering")
    time.sleep(3)  # as many periods
    assert not ranked()
    assert cluster.command("resume").returncode == 0
    wait_for(lambda: len(ranked()) == 7, "every replica but the first to go to be ranked")

    operator = Client(cluster.plane.port, cluster.plane.certificate, cluster.token())
    ours, foreign = (f"{PODS}/{pod.name}" for pod in (ranked()[0], *cluster.pods_of("theirs")))
    relabelled = {"metadata": {"labels": {"x": "y"}}}

    def assert_confined():
        for path, patch in (
            (foreign, costing("7")),
            (foreign, costing(None)),
            (ours, costing("-7")),
            (ours, costing("7", "8")),
            (ours, costing("7", note="mine")),
            (ours, costing("7") | {"spec": {"activeDeadlineSeconds": 1}}),
            (ours, {"metadata": costing("7")["metadata"] | relabelled["metadata"]}),
            (ours, relabelled),
        ):
            assert refuses(operator, path, patch), patch
        assert allows(operator, ours, costing("7"))

    wait_for(lambda: refuses(operator, ours, relabelled), "admission to take hold")
    assert_confined()
    before = cluster.client.call("GET", ours)["metadata"]
    labels = {names.TEMPLATE_HASH: None, names.DETACHED: before["labels"][names.TEMPLATE_HASH]}
    loose = [before["ownerReferences"][0] | {"controller": False}]
    detach = {"metadata": {"labels": labels, "annotations": {names.DETACHED_UNTIL: "1"}, "ownerReferences": loose}}
    assert not allows(operator, ours, detach)
    cluster.grant("surge")
    wait_for(lambda: allows(operator, ours, detach) and refuses(operator, ours, relabelled), "both to take hold")
    assert_confined()

    cluster.kubectl("scale", "deployment/web", "--replicas=2")
    wait_for(lambda: sum(pod.template.labels["app"] == "web" for pod in cluster.kubelets.pods) == 2, "the others to go")
    assert cluster.counts("web") == {"a2": 1, "b2": 1}

    cluster.operators[0].stop()
    assert "Removed our deletion cost from 2 pods." in cluster.command("cleanup").stdout
    left = (pod["metadata"] for pod in cluster.client.items(PODS))
    assert [metadata["annotations"] for metadata in left if metadata.get("annotations")] == [{names.DELETION_COST: "5"}]
