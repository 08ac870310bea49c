"""Budgets, annotations and records, as a platform team and an application team meet them."""

import json
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.controller.records import KEPT_SECONDS
from descheduler_operator.kube.api import ApiError
from descheduler_operator.policy import records
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import SandboxError, wait_for
from tests.support.cluster import nodes, outcomes
from tests.support.command import run_command
from tests.support.paths import ROOT
from tests.support.shapes import TAINTS, resource, selecting

HERE = records.path_in("default")


@pytest.fixture(autouse=True)
def no_records(cluster):
    cluster.kubectl("delete", records.PLURAL, "--all", "--all-namespaces", "--wait=false")


def finished(cluster, path=HERE):
    return [record for record in cluster.client.items(path) if record["status"]["outcome"] != "InProgress"]


def lifetime(app, seconds):
    return {"PodLifeTime": {"maxPodLifeTimeSeconds": seconds, "labelSelector": selecting(app)}}


def test_a_budget_caps_a_mistyped_lifetime_across_a_crash_and_without_one_it_churns(cluster, thorough):
    seconds = 24 if thorough else 2
    first = cluster.begin(
        [*nodes("a", "b"), deployment("web", 20), deployment("api", 2)],
        {"web": {"a": 10, "b": 10}, "api": {"a": 1, "b": 1}},
    )
    originals = {pod.uid for pod in cluster.pods_of("web")}
    cluster.apply(lifetime("web", seconds), budgets=[{"per": "Workload", "max": "100%", "every": "24h"}])
    cluster.apply(lifetime("api", seconds), "uncapped")
    cluster.until(lambda status: status["totals"]["evicted"] >= 5)
    first.process.kill()
    assert originals & {pod.uid for pod in cluster.pods_of("web")}
    second = cluster.start_operator().ready()

    def all_are_held(status):
        return [(entry["reason"], entry["count"]) for entry in status["lastCycle"]["spared"]] == [("BudgetSpent", 20)]

    status = cluster.until(all_are_held, seconds=120)
    assert status["totals"]["evicted"] == 20 and "again and again" in status["lastCycle"]["notes"][0]
    assert [condition["type"] for condition in status["conditions"] if condition["status"] == "True"] == ["Ready"]
    of_web = f"{HERE}?labelSelector={records.POLICY_LABEL}=default"
    wait_for(lambda: len(finished(cluster, of_web)) == 20, "a record of each")
    assert {record["spec"]["podUID"] for record in finished(cluster, of_web)} == originals
    assert "BudgetSpent" in cluster.command("plan", "--policy=default").stdout

    assert "default/Deployment/api" in cluster.condition("Churning", name="uncapped", seconds=120)["message"]
    assert second.metric("descheduler_operator_policy_condition", policy="uncapped", condition="Churning") == 1


class Team:
    """Someone who holds `edit` in the namespace `default`, and nothing else."""

    def __init__(self, cluster):
        self._cluster = cluster
        for created in (
            ("serviceaccount", "dev"),
            ("rolebinding", "dev", "--clusterrole=edit", "--serviceaccount=default:dev"),
        ):
            cluster.kubectl("create", *created)
            cluster.stack.callback(cluster.kubectl, "delete", *created[:2])
        token = cluster.kubectl("create", "token", "dev").strip()
        self._flag = f"--kubeconfig={cluster.plane.write_kubeconfig('dev', {'token': token})}"

    def kubectl(self, *arguments):
        return self._cluster.kubectl(self._flag, *arguments)

    def explain(self, pod):
        return run_command("explain", "pod", pod, self._flag)


def a_rival_team(cluster):
    """It has two workloads, and a quota that admits one record."""
    cluster.kubectl("apply", "-f", "-", stdin=json.dumps(resource("v1", "Namespace", "rival")))
    cluster.stack.callback(
        cluster.kubectl, "delete", "deployments,replicasets,pods,quota", "--all", "--namespace=rival", "--force"
    )
    counted = f"count/{records.PLURAL}.{names.GROUP}"
    status = {"hard": {counted: "1"}, "used": {counted: "0"}}  # the sandbox runs no controller to write it
    quota = resource("v1", "ResourceQuota", "records", "rival", spec={"hard": status["hard"]}, status=status)
    return [quota, *(deployment(app, 2, namespace="rival") for app in ("secret-a", "secret-b"))]


def test_a_team_protects_one_deployment_restarts_another_and_reads_why(cluster):
    workloads = [deployment("shop", 2), deployment("cache", 4), deployment("typo", 2), *a_rival_team(cluster)]
    layout = {"cache": {"a": 2, "b": 2}} | {app: {"a": 2} for app in ("shop", "typo", "secret-a", "secret-b")}
    operator = cluster.begin([*nodes("a", "b"), *workloads], layout)
    team, before = Team(cluster), {app: {pod.name for pod in cluster.pods_of(app)} for app in layout}
    now = datetime.now(UTC)
    due = datetime.fromtimestamp(max(pod.created for pod in cluster.pods_of("cache")) + 60, UTC)
    with cluster.least_ready() as least:
        for app, annotation in (
            ("shop", f"{names.PROTECT_DURING}={now:%a %H}:00-{(now.hour + 9) % 24}:00 UTC"),
            ("cache", f"{names.RESTART_SCHEDULE}={due.minute} {due.hour} * * *"),
            ("typo", f"{names.DO_NOT_EVICT}=until Monday"),
        ):
            team.kubectl("annotate", "deployment", app, annotation)
        cluster.apply({"RestartOnSchedule": {"namespaces": {"include": ["default"]}}}, "teams")
        others = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["cache"]}]}
        budgets = [{"per": "Workload", "max": 1, "every": "1h"}]
        cluster.apply({"PodLifeTime": {"maxPodLifeTimeSeconds": 0, "labelSelector": others}}, budgets=budgets)
        assert cluster.spared("ProtectedHours")["count"] == cluster.spared("OptedOut")["count"] == 2
        cluster.until(lambda status: outcomes(status) == {"Restarted": 4}, "teams", seconds=120)
        assert cluster.settle("teams")["totals"]["evicted"] == 4
    assert least == {"shop": 2, "cache": 3, "typo": 2, "secret-a": 1, "secret-b": 1}
    assert {pod.name for pod in cluster.pods_of("shop")} == before["shop"]

    (warning,) = cluster.events("UnreadableAnnotation")
    assert warning["involvedObject"]["name"] == "typo" and "2027-01-31T18:00:00Z" in warning["message"]
    assert "UnreadableAnnotation" in team.kubectl("describe", "deployment", "typo")
    wait_for(lambda: len(finished(cluster)) == 4, "a record of each restart")
    head, *rows = team.kubectl("get", "evictionrecords", "-l", f"{records.WORKLOAD_LABEL}=cache").splitlines()
    assert head.split() == ["NAME", "POD", "WORKLOAD", "POLICY", "FROM", "TO", "OUTCOME", "AGE", "REASON"]
    assert {row.split()[1] for row in rows} == before["cache"] and all("Restarted" in row for row in rows)
    explained = team.explain(f"default/{min(before['cache'])}")
    assert explained.returncode == 0 and "restart-schedule on its Deployment was due" in explained.stdout
    print(head, *rows, explained.stdout, sep="\n")
    assert "no record that we evicted it" in team.explain("default/never-was").stderr

    # The quota refused the rival's second record, which has held up none of those above.
    (event,) = wait_for(lambda: cluster.events("RecordsNotWritten"), "the refused record to be given up")
    (lost,) = operator.records("Cannot write an eviction record")
    assert "in the namespace rival" in event["message"] and "exceeded quota" in lost["error"]
    assert operator.metric("descheduler_operator_records_lost_total") == 1 and cluster.condition("Degraded", False)

    (theirs,) = finished(cluster, records.path_in("rival"))
    assert "secret-" not in team.kubectl("get", "events,evictionrecords", "--output=json")
    refused = team.explain(f"rival/{theirs['spec']['pod']}")
    assert refused.returncode and not refused.stdout
    for forbidden in (("get", "evictionrecords", "--namespace=rival"), ("delete", "evictionrecords", "--all")):
        with pytest.raises(SandboxError, match="forbidden"):
            team.kubectl(*forbidden)


def test_a_missing_crd_is_reported_delays_nothing_and_old_records_go(cluster):
    def install():
        cluster.kubectl("apply", "-f", ROOT / "crds/evictionrecords.yaml")
        cluster.kubectl("wait", "--for=condition=Established", f"crd/{records.PLURAL}.{names.GROUP}")

    cluster.kubectl("delete", "crd", f"{records.PLURAL}.{names.GROUP}")
    cluster.stack.callback(install)
    operator = cluster.begin([*nodes("a", "b"), deployment("web", 2)], {"web": {"a": 2}}, tainted=["a"])
    cluster.apply(TAINTS)
    assert "no CRD for evictionrecords" in cluster.condition("Degraded")["message"]
    cluster.until(lambda status: outcomes(status) == {"Moved": 2})
    with pytest.raises(ApiError):
        cluster.client.items(HERE)

    install()
    wait_for(lambda: len(finished(cluster)) == 2, "the records that waited")
    cluster.condition("Degraded", False)
    assert Counter((r["spec"]["from"], r["status"]["to"]) for r in finished(cluster)) == {("a", "b"): 2}

    operator.stop()
    spec = finished(cluster)[0]["spec"] | {"time": timestamp(time.time() - KEPT_SECONDS - 60)}
    old = resource(names.API_VERSION, records.KIND, "old", "default", spec=spec, status={"outcome": "Moved"})
    cluster.client.call("POST", HERE, old)
    cluster.start_operator()
    wait_for(lambda: len(finished(cluster)) == 2, "the old record to go")
