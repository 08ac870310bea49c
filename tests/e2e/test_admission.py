"""What the API server refuses, and that `validate` gives the same verdicts."""

import json

import pytest
import yaml

from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.controller.policies import PATH
from descheduler_operator.imports import loading
from descheduler_operator.kube.api import ApiError
from descheduler_operator.sandbox.client import Client
from descheduler_operator.sandbox.objects import deployment, node, policy
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import PODS, nodes
from tests.support.command import run_command
from tests.support.paths import CASES, ROOT
from tests.support.shapes import NODE_AFFINITY, TAINTS, low, taint

KUBERNETES, PROMETHEUS = (
    {"source": "KubernetesMetrics"},
    {"source": "Prometheus", "prometheus": {"url": "http://prometheus.example.test"}},
)


def with_profile(**fields):
    return policy({}, profiles=[fields])


def evictor(**args):
    return policy({"DefaultEvictor": args})


def measured(resource="MetricResource", **utilization):
    return policy(low(resource=resource, metricsUtilization=utilization), metricsProviders=[KUBERNETES, PROMETHEUS])


REFUSED = {
    "unknown plugin": (
        with_profile(pluginConfig=[{"name": "RemoveDuplicate"}]),
        "pluginConfig[0].name",
        "RemoveDuplicates",
    ),
    "wrong point": (with_profile(plugins={"deschedule": {"enabled": ["RemoveDuplicates"]}}), "deschedule.enabled[0]"),
    "unconfigured": (
        with_profile(plugins={"balance": {"enabled": ["RemoveDuplicates"]}}),
        "pluginConfig",
        "needs an entry",
    ),
    "no evictor": (with_profile(plugins={"filter": {"disabled": ["DefaultEvictor"]}}), "cannot be disabled"),
    "point's case": (with_profile(plugins={"preEvictionFilter": {}}), "preEvictionFilter", "preevictionfilter"),
    "unknown argument": (evictor(nodefit=True), "args.nodefit", "nodeFit"),
    "misplaced argument": (policy(low(nodeFit=True)), "args.nodeFit"),
    "nested typo": (policy(low(namespaces={"exlude": ["a"]})), "namespaces.exlude", "exclude"),
    "limit's typo": (
        policy({}, maxNoOfPodsToEvictPerNodes=1),
        "maxNoOfPodsToEvictPerNodes",
        "maxNoOfPodsToEvictPerNode",
    ),
    "beside spec": (policy({}) | {"dryRun": True}, "dryRun"),
    "Pods": (policy(low(resource="Pods")), "args.thresholds", "write pods"),
    "over 100": (policy(low(20, 101)), "targetThresholds.cpu", "100"),
    "text for number": (policy(low("20")), "thresholds.cpu"),
    "above target": (policy(low(70, 60)), "args.thresholds", "above its target"),
    "other keys": (policy(low(targetThresholds={"memory": 50})), "same resources"),
    "no thresholds": (policy({"HighNodeUtilization": {"numberOfNodes": 1}}), "args.thresholds", "required"),
    "no arguments": (policy({"HighNodeUtilization": {}}), "args", "required"),
    "negative limit": (policy({}, maxNoOfPodsToEvictTotal=-1), "maxNoOfPodsToEvictTotal"),
    "days": (policy({}, interval="1d"), "interval"),
    "no interval": (policy({}, interval="0s"), "at least 1s"),
    "budget for no time": (policy({}, budgets=[{"per": "Policy", "max": 1, "every": "0s"}]), "from 1s"),
    "share": (policy({}, safeguards={"maxUnavailablePerWorkload": "125%"}), "maxUnavailablePerWorkload"),
    "negative share": (policy({}, safeguards={"maxUnavailablePerWorkload": -1}), "maxUnavailablePerWorkload"),
    "enum": (policy({}, steering={"mode": "softtaint"}), "steering.mode", "SoftTaint"),
    "include and exclude": (policy(low(namespaces={"include": ["a"], "exclude": ["b"]})), "not both"),
    "evictable include": (policy(low(evictableNamespaces={"include": ["a"]})), "evictableNamespaces.include"),
    "both taint lists": (policy({next(iter(TAINTS)): {"includedTaints": ["a"], "excludedTaints": ["b"]}}), "not both"),
    "no lifetime filter": (policy({"PodLifeTime": {}}), "at least one"),
    "empty condition": (policy({"PodLifeTime": {"conditions": [{}]}}), "at least one"),
    "restart state": (
        policy({"RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 1, "states": ["Failed"]}}),
        "only Running",
    ),
    "affinity type": (policy({NODE_AFFINITY: {"nodeAffinityType": ["required"]}}), "nodeAffinityType[0]"),
    "old and new": (evictor(ignorePodsWithoutPDB=True, podProtections={"extraEnabled": ["PodsWithPVC"]}), "not both"),
    "repeat": (evictor(podProtections={"extraEnabled": ["PodsWithPVC"] * 2}), "twice"),
    "two priorities": (evictor(priorityThreshold={"value": 1, "name": "a"}), "not both"),
    "no values": (evictor(labelSelector={"matchExpressions": [{"key": "a", "operator": "In"}]}), "need values"),
    "source twice": (policy({}, metricsProviders=[KUBERNETES] * 2), "twice"),
    "collector too": (policy({}, metricsProviders=[KUBERNETES], metricsCollector={"enabled": True}), "not both"),
    "no url": (policy({}, metricsProviders=[{"source": "Prometheus"}]), "required"),
    "no source": (measured("cpu"), "exactly one"),
    "no query": (measured(source="Prometheus"), "needs it"),
    "two queries": (measured(source="Prometheus", prometheus={"query": "up", "preset": "CPU"}), "exactly one"),
    "queried cpu": (measured("cpu", source="Prometheus", prometheus={"query": "up"}), "MetricResource"),
    "measured gpu": (measured("example.test/gpu", source="KubernetesMetrics"), "only cpu"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_the_api_server_and_validate_refuse_alike(sandbox, case):
    resource, *words = REFUSED[case]
    with pytest.raises(ApiError) as by_server:
        sandbox.plane.client.call("POST", f"{PATH}?dryRun=All&fieldValidation=Ignore", resource)
    with pytest.raises(BadInput) as by_us:
        loading.load(json.dumps(resource).encode(), "policy.json")
    for word in words:
        assert word in str(by_server.value)
        assert word in str(by_us.value)


@pytest.mark.parametrize(
    "resource",
    [
        policy(low(30, 10, useDeviationThresholds=True)),
        policy(low(12.5, 60, "example.test/GPU"), dryRun=None),
        measured(source="Prometheus", prometheus={"preset": "CPU"}),
        with_profile(pluginConfig=[{"name": "RemoveDuplicates", "args": None}, {"name": "DefaultEvictor"}]),
        policy({}, profiles=policy(low() | TAINTS)["spec"]["profiles"] * 32),
    ],
)
def test_the_api_server_and_validate_accept_alike(sandbox, resource):
    assert sandbox.plane.client.call("POST", f"{PATH}?dryRun=All", resource)["metadata"]["uid"]
    assert loading.load(json.dumps(resource).encode(), "policy.json").name == "default"


def test_kubectl_explain_describes_the_fields(sandbox):
    text = sandbox.plane.kubectl("explain", "deschedulerpolicy.spec.safeguards.maxInFlight")
    assert "The most moves that are open at once" in text
    assert "Default: 20" in " ".join(text.split())


def test_converted_policies_and_the_examples_become_ready(cluster):
    cluster.begin([*nodes("a", "b"), deployment("web", 2)], {"web": {"a": 2}})
    policies = {path.stem: run_command("convert", "-f", path).stdout for path in (CASES / "policies").iterdir()}
    policies |= {path.stem: path.read_text() for path in (ROOT / "deploy/examples").iterdir()}
    del policies["balance-steal"]  # it names a server that is not ours, so it is applied suspended below
    for name, text in policies.items():
        cluster.kubectl("apply", "-f", "-", stdin=text.replace("  name: default\nspec", f"  name: {name}\nspec"))
    steal = yaml.safe_load((ROOT / "deploy/examples/balance-steal.yaml").read_text())
    steal["spec"]["suspend"] = True
    cluster.client.create(steal)
    cluster.kubectl("wait", "--for=condition=Ready", "deschedulerpolicy", "--all", "--timeout=60s")
    assert {cluster.status(name)["mode"] for name in policies} == {"DryRun"}
    assert cluster.gone() == 0


def refuses(client, path, patch):
    try:
        client.patch(f"{path}?dryRun=All", patch)
    except ApiError as error:
        return "descheduler-operator" in error.message and "denied request" in error.message
    return False


def test_the_right_to_patch_nodes_reaches_only_our_taint(cluster):
    cluster.client.create(node("a", taints=[taint("theirs")]))
    operator, path = Client(cluster.plane.port, cluster.plane.certificate, cluster.token()), "/api/v1/nodes/a"
    ours = taint(names.STEERING_TAINT, "PreferNoSchedule", "1")
    with pytest.raises(ApiError, match="cannot patch"):
        operator.patch(path, {"spec": {"taints": [taint("theirs"), ours]}})
    cluster.grant("steering")
    wait_for(lambda: refuses(operator, path, {"spec": {"unschedulable": True}}), "admission to take hold")
    for patch in (
        {"metadata": {"labels": {"pool": "mine"}}},
        {"metadata": {"labels": {names.HOSTNAME: None}}},
        {"metadata": {"annotations": {"note": "mine"}}},
        {"metadata": {"finalizers": ["example.test/hold"]}},
        {"spec": {"providerID": "mine"}},
        {"spec": {"taints": [ours]}},
        {"spec": {"taints": [taint("theirs"), taint("another", "PreferNoSchedule")]}},
        {"spec": {"taints": [taint("theirs", "NoExecute")]}},
        {"spec": {"taints": [taint("theirs"), ours | {"effect": "NoSchedule"}]}},
    ):
        assert refuses(operator, path, patch), patch
    assert operator.patch(path, {"spec": {"taints": [taint("theirs"), ours]}})["spec"]["taints"][1] == ours
    assert len(operator.patch(path, {"spec": {"taints": [taint("theirs")]}})["spec"]["taints"]) == 1


def test_the_right_to_patch_pods_reaches_only_detaching_and_attaching(cluster):
    workloads = [
        deployment("web", 1, annotations={"note": "theirs"}),
        deployment("db", 1, kind="StatefulSet", labels={names.TEMPLATE_HASH: "x"}),
    ]
    cluster.lay_out([node("a"), *workloads], {"web": {"a": 1}, "db": {"a": 1}})
    operator = Client(cluster.plane.port, cluster.plane.certificate, cluster.token())
    path, other = (f"{PODS}/{cluster.pods_of(app)[0].name}" for app in ("web", "db"))
    before = cluster.client.call("GET", path)["metadata"]
    (owner,), template_hash = before["ownerReferences"], before["labels"][names.TEMPLATE_HASH]

    def change(to_hash, detached, until, *owners, labels={}, annotations={}, spec={}, **metadata):  # noqa: B006
        metadata["labels"] = {names.TEMPLATE_HASH: to_hash, names.DETACHED: detached, **labels}
        metadata["annotations"] = {names.DETACHED_UNTIL: until, **annotations}
        return {"metadata": metadata | {"ownerReferences": owners}, "spec": spec}

    loose, stranger = owner | {"controller": False}, {"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "1"}
    detach, attach = (None, template_hash, "1", loose), (template_hash, None, None, owner)
    with pytest.raises(ApiError, match="cannot patch"):
        operator.patch(path, change(*detach))
    cluster.grant("surge")
    wait_for(lambda: refuses(operator, path, {"metadata": {"labels": {"x": "y"}}}), "admission to take hold")
    (container,) = cluster.client.call("GET", path)["spec"]["containers"]
    extras = (
        {"labels": {"x": "y"}},
        {"labels": {"app": None}},
        {"annotations": {"x": "y"}},
        {"annotations": {"note": None}},
        {"finalizers": ["example.test/hold"]},
        {"spec": {"activeDeadlineSeconds": 1}},
        {"spec": {"containers": [container | {"image": "example.test/app:2"}]}},
    )
    for wrong in (
        *(change(*detach, **extra) for extra in extras),
        change(None, None, "1", loose),
        change(None, "another", "1", loose),
        change(None, template_hash, None, loose),
        change(None, template_hash, "1", owner),
        change(None, template_hash, "1"),
        change(None, template_hash, "1", loose, stranger),
        change(None, template_hash, "1", loose | {"blockOwnerDeletion": False}),
        change(template_hash, template_hash, "1", loose),
        change("another", None, None, owner),
    ):
        assert refuses(operator, path, wrong), wrong
    stateful = cluster.client.call("GET", other)["metadata"]["ownerReferences"][0]
    assert refuses(operator, other, change(None, "x", "1", stateful | {"controller": False}))
    for deleted in (path, PODS):
        with pytest.raises(ApiError, match=r"denied request|cannot deletecollection"):
            operator.call("DELETE", deleted)

    operator.patch(path, change(*detach))
    for wrong in (
        *(change(*attach, **extra) for extra in extras),
        change("another", None, None, owner),
        change(None, None, None, loose),
        change(template_hash, None, "1", owner),
        change(template_hash, None, None, owner | {"uid": "1", "blockOwnerDeletion": False}),
        change(None, template_hash, "2", loose),
    ):
        assert refuses(operator, path, wrong), wrong
    after = operator.patch(path, change(*attach))["metadata"]
    assert all(after[key] == before[key] for key in ("labels", "annotations", "ownerReferences"))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": before["name"]}}
    assert operator.call("POST", f"{path}/eviction", eviction)["status"] == "Success"
