"""The three promises on the workloads that real clusters run."""

from descheduler_operator.cluster import names
from descheduler_operator.policy.profiles import STRATEGIES
from descheduler_operator.sandbox.objects import deployment, job, node
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import PODS, nodes, outcomes
from tests.support.kubevirt import ALLOW_MACHINES, KubeVirt, install_kind
from tests.support.shapes import NODE_AFFINITY, REQUIRED, STEERING, TAINTS, high, low, mounting, resource, taint, volume
from tests.support.workloads import IGNORE_DISRUPTION

JOBS = "/apis/batch/v1/namespaces/default/jobs"


def spared(status):
    return {entry["reason"] for entry in status["lastCycle"]["spared"]}


def test_machines_migrate_with_no_gap_and_those_that_cannot_stay(cluster):
    kubevirt = KubeVirt(cluster)
    cluster.begin(nodes("a", "b", "c", cpu="8"), {})
    kubevirt.start("migrates", "a")
    kubevirt.start("if-possible", "a", "LiveMigrateIfPossible")
    kubevirt.start("shuts-down", "a", "None")
    kubevirt.start("not-possible", "a", "LiveMigrateIfPossible", migratable=False)
    kubevirt.start("blocks", "a", migratable=False)
    cluster.set_taints("a", taint())
    cluster.apply(TAINTS)
    assert cluster.spared("UnknownOwner")["count"] == 5
    with cluster.least_ready() as least:
        cluster.edit(safeguards=ALLOW_MACHINES)
        wait_for(lambda: len(kubevirt.migrated) == 2, "both migrations")
        status = cluster.settle()
    assert (outcomes(status), spared(status)) == ({"Moved": 2}, {"WouldStopMachine", "NoReplacement"})
    assert (kubevirt.shut_down, kubevirt.refused, min(least.values())) == ([], [], 1)
    assert {kubevirt.node_of(name) for name in kubevirt.migrated} == {"b", "c"}


def test_the_scheduler_counts_in_tree_disks_as_we_do(cluster):
    persistent, claim = volume("claimed")
    persistent["spec"] |= {"csi": None, "awsElasticBlockStore": {"volumeID": "vol-01"}}
    del claim["metadata"]["annotations"]  # the controller manager binds it
    inline = [{"name": "data", "awsElasticBlockStore": {"volumeID": "vol-02"}}]
    driver = {"name": "ebs.csi.aws.com", "nodeID": "b", "allocatable": {"count": 1}}
    limit = resource("storage.k8s.io/v1", "CSINode", "b", spec={"drivers": [driver]})
    workloads = [deployment("db", 1, volumes=mounting("claimed")), deployment("other", 1, volumes=inline)]
    cluster.begin([*nodes("a", "b"), persistent, claim, limit, *workloads], {"db": {"a": 1}, "other": {"b": 1}}, ["a"])
    cluster.apply(TAINTS, safeguards={"singleReplica": "Evict"})
    assert "volume limit on 1 node" in cluster.spared("NoPlace")["message"]
    cluster.client.call("DELETE", f"{PODS}/{cluster.pods_of('db')[0].name}")

    def verdicts():
        return [
            each.get("message", "")
            for pod in cluster.client.items(PODS)
            for each in pod["status"].get("conditions", ())
        ]

    wait_for(lambda: any("exceed max volume count" in each for each in verdicts()), "the scheduler's refusal")


def every_strategy():
    arguments = {
        **low(20, 80),
        **high(1),
        NODE_AFFINITY: {"nodeAffinityType": [REQUIRED]},
        "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 10},
        "PodLifeTime": {"maxPodLifeTimeSeconds": 3600},
    }
    return {name: arguments.get(name, {}) for name in STRATEGIES}


def test_a_cluster_of_every_kind_settles_under_every_strategy_with_nothing_lost(cluster):
    kubevirt = KubeVirt(cluster)
    groups = install_kind(cluster, "scheduling.volcano.sh", "v1beta1", "PodGroup")
    for name, members in (("training", 2), ("podgroup-plain", 1)):
        group = resource("scheduling.volcano.sh/v1beta1", "PodGroup", name, "default", spec={"minMember": members})
        cluster.client.call("POST", groups, group)
    leader_and_worker = {"labels": {names.LEADER_WORKER_SET: "llm"}, "annotations": {names.LEADER_WORKER_SIZE: "2"}}
    kueue_group = {"labels": {names.KUEUE_GROUP: "queued"}, "annotations": {names.KUEUE_GROUP_SIZE: "2"}}
    may_move = [
        deployment("web", 2),
        deployment("plain", 2, annotations={names.POD_GROUP: "podgroup-plain"}),
        deployment("ordered", 2, kind="StatefulSet"),
        job("retries", spec={"parallelism": 2, "backoffLimit": 1}),
        job("ignores", spec={"parallelism": 2, "backoffLimit": 0, "podFailurePolicy": {"rules": [IGNORE_DISRUPTION]}}),
    ]
    must_stay = {
        "blocked": deployment("blocked", 8, kind="StatefulSet"),
        "held": deployment("held", 2, kind="StatefulSet", spec={"updateStrategy": {"type": "OnDelete"}}),
        "shrunk": deployment("shrunk", 2, cpu="5"),
        "no-retries": job("no-retries", spec={"parallelism": 2, "backoffLimit": 0}),
        "llm": deployment("llm", 2, kind="StatefulSet", **leader_and_worker),
        "queued": deployment("queued", 2, kind="StatefulSet", **kueue_group),
        "training": job("training", spec={"parallelism": 2}, annotations={names.POD_GROUP: "training"}),
        "in-a-set": job("in-a-set", spec={"parallelism": 2}, labels={names.JOB_SET: "set"}),
    }
    pair = {"b": 1, "old": 1}
    layout = dict.fromkeys(["web", "plain", "ordered", "held", "llm", "queued", "training", "in-a-set"], pair)
    layout |= dict.fromkeys(["retries", "ignores", "no-retries"], pair)
    layout |= {"blocked": {"b": 4, "c": 3, "old": 1}, "shrunk": {"big": 1, "old": 1}, "piled": {"b": 4}}
    hosts = [node("old", "16"), node("big", "6"), *nodes("b", "c")]
    cluster.begin([*hosts, *may_move, *must_stay.values(), deployment("piled", 4)], layout)
    kubevirt.start("vm", "old")
    kubevirt.start("pet", "old", "None")
    cluster.set_status(cluster.pods_of("blocked")[0], conditions=[{"type": "Ready", "status": "False"}])
    cluster.kubectl("set", "image", "statefulset/held", "app=example.test/app:2")
    shrink = [{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "100m"}]
    shrunk = next(pod for pod in cluster.pods_of("shrunk") if pod.node == "old")
    cluster.client.call("PATCH", f"{PODS}/{shrunk.name}/resize", shrink, "application/json-patch+json")
    cluster.set_taints("old", taint())
    cluster.grant("steering")

    def live():
        return [pod for pod in cluster.kubelets.pods if pod.live]

    def census():
        return sorted((pod.template.labels["app"], pod.template.images, pod.ready) for pod in live())

    wait_for(lambda: not cluster.pods_of("blocked")[0].ready, "the unready pod to be seen")
    before, staying = census(), {pod.uid for pod in live() if pod.template.labels["app"] in (*must_stay, "pet")}
    cluster.apply(every_strategy(), steering=STEERING, safeguards=ALLOW_MACHINES | {"moveBatchPods": True})
    wait_for(lambda: kubevirt.migrated, "the migration")
    status = cluster.settle()

    assert {pod.template.labels["app"] for pod in live() if pod.node == "old"} == {*must_stay, "pet"}
    assert cluster.counts("piled")["b"] <= 2
    assert outcomes(status).keys() == {"Moved"}
    assert census() == before
    assert staying <= {pod.uid for pod in live()}
    assert not [each["metadata"]["name"] for each in cluster.client.items(JOBS) if each["status"].get("conditions")]
    assert (kubevirt.shut_down, kubevirt.refused) == ([], [])
    assert cluster.condition("Halted", holds=False)
    assert spared(status) >= {"WouldFailJob", "WouldChangeRevision", "Gang", "WouldStopMachine", "NoReplacement"}
