"""Cycles that the cluster starts."""

import json
import time

import yaml

from descheduler_operator.sandbox.objects import deployment, node, pod_template, policy
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import nodes, outcomes
from tests.support.command import run_command
from tests.support.shapes import low, resource


def test_a_new_node_gets_a_pod_long_before_the_interval_is_up(cluster):
    cluster.begin([node("a"), deployment("web", 4, cpu="700m")], {"web": {"a": 4}})
    cluster.apply(low(), interval="1h", triggers=["NodeChanged"])
    assert cluster.until(lambda status: status["lastCycle"])["lastCycle"]["trigger"] == "Interval"
    cluster.client.create(node("new"))
    status = cluster.until(lambda status: outcomes(status) == {"Moved": 1}, seconds=45)
    assert (status["lastCycle"]["trigger"], status["recentEvictions"][0]["to"]) == ("NodeChanged", "new")


def nightly_cron_job(limit):
    """Upstream's installation, due at the start of this minute."""
    spec = policy({"PodLifeTime": {"maxPodLifeTimeSeconds": 1}}, maxNoOfPodsToEvictPerNode=limit)["spec"]
    theirs = yaml.safe_dump({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", **spec})
    template = pod_template("descheduler", container={"args": ["--policy-config-file", "/policy.yaml"]})
    now = time.gmtime()
    job = {"schedule": f"{now.tm_min} {now.tm_hour} * * *", "jobTemplate": {"spec": {"template": template}}}
    items = [
        resource("v1", "ConfigMap", "p", data={"policy.yaml": theirs}),
        resource("batch/v1", "CronJob", "d", spec=job),
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}).encode()


def test_a_converted_nightly_cron_job_does_the_nights_work_once(cluster):
    # The limit leaves room for all twelve pods of one node, twice over for none, and for 14 of the other's 16.
    workloads = [deployment(app, n, nodeSelector={"kubernetes.io/hostname": app}) for app, n in (("a", 12), ("b", 16))]
    operator = cluster.begin([*nodes("a", "b"), *workloads], {"a": {"a": 12}, "b": {"b": 16}})
    original = {pod.uid for pod in cluster.kubelets.pods}
    converted = run_command("convert", "--live", "-f", "-", stdin=nightly_cron_job(limit=14))
    time.sleep(2)  # until every pod has outlived its second
    cluster.kubectl("apply", "-f", "-", stdin=converted.stdout)
    wait_for(lambda: cluster.status().get("totals", {}).get("outcomes") == {"Restarted": 26}, "the night's work", 120)
    time.sleep(5)
    evicted = [record["podUID"] for record in operator.records("Eviction attempted")]
    assert len(evicted) == 26 and set(evicted) <= original
    assert [sum(pod.uid in original for pod in cluster.pods_of(app)) for app in "ab"] == [0, 2]
