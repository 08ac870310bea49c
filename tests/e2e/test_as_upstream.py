"""The `descheduler` command, in installations shaped like upstream's and with only their rights."""

import math
import ssl
from collections import Counter

import pytest
import yaml

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.certificates import write_certificate
from descheduler_operator.sandbox.objects import deployment, job, pod_template, policy
from descheduler_operator.sandbox.processes import wait_for
from tests.support.as_a_pod import Installation
from tests.support.cluster import EVICTED, nodes
from tests.support.collector import Collector, attributes
from tests.support.installing import rendered
from tests.support.shapes import TAINTS, mounting, resource, volume

RBAC = "rbac.authorization.k8s.io"
READ = ["get", "list", "watch"]
UPSTREAMS_RIGHTS = [
    {"apiGroups": [group], "resources": resources, "verbs": verbs, "resourceNames": only}
    for group, resources, verbs, only in (
        ("", ["nodes", "namespaces", "pods", "persistentvolumeclaims"], READ, []),
        ("", ["pods/eviction"], ["create"], []),
        ("policy", ["poddisruptionbudgets"], READ, []),
        ("scheduling.k8s.io", ["priorityclasses"], READ, []),
        ("events.k8s.io", ["events"], ["create", "update"], []),
        ("coordination.k8s.io", ["leases"], ["create", "update"], []),
        ("coordination.k8s.io", ["leases"], ["get", "patch", "delete"], ["descheduler"]),
    )
]
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/descheduler"


def like_upstreams(kind, plugins=TAINTS, rights=UPSTREAMS_RIGHTS, **spec):
    text = yaml.safe_dump({"apiVersion": "descheduler/v1alpha2", "kind": names.KIND} | policy(plugins, **spec)["spec"])
    arguments = ["--policy-config-file", "/policy-dir/policy.yaml", "--v", "3"]
    arguments += ["--descheduling-interval", "1s"] if kind == "Deployment" else []
    mounts = [{"name": "policy", "mountPath": "/policy-dir"}]
    pod = {
        "container": {"command": ["/bin/descheduler"], "args": arguments, "volumeMounts": mounts},
        "volumes": [{"name": "policy", "configMap": {"name": "theirs"}}],
        "serviceAccountName": "theirs",
    }
    template = {"template": pod_template("theirs", restartPolicy="Never", **pod)}
    workloads = {
        "Deployment": deployment("theirs", 1, namespace="kube-system", **pod),
        "Job": job("theirs", namespace="kube-system", **pod),
        "CronJob": resource(
            "batch/v1", kind, "theirs", "kube-system", spec={"schedule": "@hourly", "jobTemplate": {"spec": template}}
        ),
    }
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "theirs"},
        "subjects": [{"kind": "ServiceAccount", "name": "theirs", "namespace": "kube-system"}],
    }
    return [
        resource("v1", "ServiceAccount", "theirs", "kube-system"),
        resource(f"{RBAC}/v1", "ClusterRole", "theirs", rules=rights),
        resource(f"{RBAC}/v1", "ClusterRoleBinding", "theirs", **binding),
        resource("v1", "ConfigMap", "theirs", "kube-system", data={"policy.yaml": text}),
        workloads[kind],
    ]


def from_our_chart(values):
    return rendered(values | {"fullnameOverride": "swapped"}, names.PRODUCT).values()


def retire_a_node(cluster, replicas=4, others=(), layout={}):  # noqa: B006
    cluster.lay_out([*nodes("a", "b"), deployment("web", replicas), *others], {"web": {"a": replicas}, **layout}, ["a"])


def test_a_cron_job_finishes_paced_work_and_leaves_the_pods_that_it_cannot_judge(cluster):
    others = [
        deployment("db", 2, kind="StatefulSet"),
        job("sums", spec={"parallelism": 2}, annotations={names.EVICT: "true"}),
        *volume("disk", mode="ReadWriteMany"),
        deployment("files", 2, volumes=mounting("disk")),
    ]
    retire_a_node(cluster, 4, others, {app: {"a": 2} for app in ("db", "sums", "files")})
    with cluster.least_ready() as least:
        run = Installation(cluster, like_upstreams("CronJob")).start()
        summary = run.finish()
    assert (summary["ending"], summary["evicted"], summary["outcomes"]) == ("Done", 4, {"Moved": 4})
    assert cluster.counts("web") == {"b": 4} and least == {"web": 3, "db": 2, "sums": 2, "files": 2}
    assert {record["reason"]: record["count"] for record in run.records("Pods spared")}["CannotSee"] == 6
    missing = " ".join(record["rights"] for record in run.records("Rights are missing"))
    assert all(word in missing for word in ("statefulsets", "replicasets", "persistentvolumes", "pause"))
    assert len(cluster.events("RemovePodsViolatingNodeTaints")) == 4


def test_a_job_keeps_to_one_cycles_limits_and_its_spans_reach_a_collector(cluster):
    retire_a_node(cluster)
    installation, collector = Installation(cluster, like_upstreams("Job", maxNoOfPodsToEvictTotal=2)), Collector()
    with collector.over_grpc() as address:
        summary = installation.start(f"--otel-collector-endpoint={address}", "--otel-trace-namespace=ops").finish()
    assert summary["evicted"] == cluster.gone() == 2
    assert (collector.resource["service.name"], collector.resource["service.namespace"]) == ("descheduler", "ops")
    by_id = {span.span_id: span for span in collector.spans}
    assert Counter(span.name for span in collector.spans) == {
        "cycle": summary["cycles"],
        "strategy": summary["cycles"],
        "eviction": 2,
    }
    for eviction in collector.named("eviction"):
        strategy = by_id[eviction.parent_span_id]
        assert attributes(eviction).items() >= {"k8s.node.name": "a", "actualNode": "b", "outcome": "Moved"}.items()
        assert attributes(strategy)["strategy"] in TAINTS and by_id[strategy.parent_span_id].name == "cycle"


def test_a_deployment_serves_https_and_evicts_only_while_it_holds_upstreams_lease(cluster):
    retire_a_node(cluster, 2)
    held = {"holderIdentity": "upstream", "leaseDurationSeconds": 3600}
    cluster.client.create(resource("coordination.k8s.io/v1", "Lease", "descheduler", "kube-system", spec=held))
    run = Installation(cluster, like_upstreams("Deployment")).start(
        "--leader-elect=true", "--leader-elect-retry-period=1s", "--leader-elect-lease-duration=2m", "--enable-http2"
    )
    run.process.wait_until(lambda: run.get("/readyz")[0] == 200)
    with pytest.raises(Exception, match="gave up"):
        wait_for(cluster.gone, "an eviction without the Lease", 3)
    assert run.get("/healthz")[0] == 200

    cluster.client.patch(LEASE, {"spec": {"holderIdentity": ""}})
    wait_for(lambda: cluster.counts("web") == {"b": 2}, "the pods to move")
    assert cluster.client.call("GET", LEASE)["spec"]["leaseDurationSeconds"] == 120
    assert f"\n{EVICTED}{{" in run.get("/metrics")[1]
    assert run.stop()["ending"] == "Signal" and not cluster.client.call("GET", LEASE)["spec"].get("holderIdentity")
    assert [record["flag"] for record in run.records("This flag has no effect")] == ["--enable-http2"]


def test_upstreams_default_values_evict_and_each_run_gets_fresh_limits_unless_paused(cluster):
    resources = [*nodes("a", "b"), deployment("web", 4), deployment("db", 2, kind="StatefulSet")]
    cluster.lay_out(resources, {"web": {"a": 4}, "db": {"a": 2}})
    values = {"kind": "CronJob", "cmdOptions": {"v": 3}, "deschedulerPolicy": {"maxNoOfPodsToEvictTotal": 2}}
    installation = Installation(cluster, from_our_chart(values))
    first = installation.start()
    assert first.finish()["byStrategy"] == {"RemoveDuplicates": 2} and not first.records("Rights are missing")

    cluster.client.create(resource("v1", "ConfigMap", f"{names.PRODUCT}-pause", names.PRODUCT))
    paused = installation.start().finish()
    assert paused["evicted"] == 0 and "paused" in paused["lastCycle"]["default"]
    assert cluster.command("resume").returncode == 0

    assert installation.start().finish()["evicted"] == 1
    assert (cluster.counts("web"), cluster.counts("db")) == ({"a": 2, "b": 2}, {"a": 1, "b": 1})


def test_the_ledger_carries_an_open_move_and_its_back_off_from_run_to_run(cluster):
    retire_a_node(cluster, 2)
    cluster.kubelets.start_seconds = lambda _: math.inf
    spec = policy(TAINTS, safeguards={"readyTimeout": "12s", "maxUnavailablePerWorkload": 1})["spec"]
    installation = Installation(cluster, from_our_chart({"kind": "CronJob", "policy": {"spec": spec}}))
    first = installation.start("--time-limit=8s").finish()
    assert (first["ending"], first["evicted"], first["open"]) == ("TimeLimit", 1, 1)
    assert installation.start().finish()["outcomes"] == {"Failed": 1}
    third = installation.start()
    assert third.finish()["evicted"] == 0 and [r["reason"] for r in third.records("Pods spared")] == ["BackedOff"]


def test_with_upstreams_rights_the_lease_remembers_the_size_of_a_workload_that_is_not_replaced(cluster):
    retire_a_node(cluster, 4)
    full = {"hard": {"pods": "1"}}
    cluster.client.create(
        resource("v1", "ResourceQuota", "full", "default", spec=full, status=full | {"used": {"pods": "4"}})
    )
    hasty = {"schedulingTimeout": "1s", "initialBackoff": "1s", "maxBackoff": "1s", "recurrenceWindow": "1s"}
    installation = Installation(cluster, like_upstreams("CronJob", safeguards=hasty, gracePeriodSeconds=1))
    assert installation.start().finish()["outcomes"] == {"Failed": 1}
    wait_for(lambda: len(cluster.kubelets.pods) == 3, "the pod to go")
    second = installation.start()
    assert second.finish()["evicted"] == 0 and cluster.counts() == {"a": 3}
    assert [record["reason"] for record in second.records("Pods spared")] == ["MaxUnavailable"]


def test_a_run_beside_the_operator_leaves_its_ledger_alone(cluster):
    retire_a_node(cluster, 4)
    operator = cluster.start_operator()
    cluster.apply(TAINTS, budgets=[{"per": "Policy", "max": 1, "every": "24h"}])
    cluster.spared("BudgetSpent")
    cluster.settle()
    assert operator.stop() == 0
    before = cluster.ledger()
    values = {"kind": "CronJob", "policy": {"spec": policy(TAINTS, maxNoOfPodsToEvictTotal=1)["spec"]}}
    run = Installation(cluster, from_our_chart(values)).start()
    assert run.finish()["evicted"] == 1 and run.records("The ledger here is the operator's, and is left alone")
    assert cluster.ledger() == before and before.accounts["default"].budgets[0].slices


def test_given_tls_files_are_served_and_read_again_and_the_standard_variables_set_up_traces(cluster, tmp_path):
    retire_a_node(cluster, 2)
    certificate, key, collector = tmp_path / "tls.crt", tmp_path / "tls.key", Collector()
    write_certificate(certificate, key)
    flags = (f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", "--disable-metrics", "--dry-run")
    with collector.over_http() as url:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        installation = Installation(cluster, like_upstreams("Deployment"))
        run = installation.start(*flags, environment=variables | {"OTEL_SERVICE_NAME": "mine"})
        trust = ssl.create_default_context(cafile=certificate)
        run.process.wait_until(lambda: run.get("/healthz", trust)[0] == 200 and run.records("Would evict"))
        assert run.get("/metrics", trust)[0] == 404
        write_certificate(certificate, key)
        assert run.get("/healthz", trust)[0] == 0
        assert run.get("/healthz", ssl.create_default_context(cafile=certificate))[0] == 200
        assert run.stop()["evicted"] == cluster.gone() == 0
    assert collector.named("cycle") and collector.resource["service.name"] == "mine"


def test_a_run_that_cannot_work_fails_and_says_why(cluster):
    retire_a_node(cluster, 2)
    plugins = TAINTS | {"DefaultEvictor": {"priorityThreshold": {"name": "absent"}}}
    installation = Installation(cluster, like_upstreams("Job", plugins))
    run = installation.start()
    assert run.finish(2)["ending"] == "InvalidPolicy" and "absent" in run.records("Bad input")[0]["error"]
    cluster.kubectl("delete", "clusterrolebinding", "theirs")
    run = installation.start()
    run.finish(1)
    assert "list pods" in run.records("Cannot go on")[0]["error"] and cluster.gone() == 0
