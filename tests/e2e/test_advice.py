"""The advice, applied to a messy cluster of 30 nodes on the real control plane."""

import json
import time
from collections import Counter, defaultdict

import pytest

from descheduler_operator.controller.policies import PATH
from descheduler_operator.sandbox.cluster import Sandbox, install_crd, start_operator
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import assert_agrees
from tests.support.command import run_command
from tests.support.messy import AGENTS, as_json

NODES, QUIET_SECONDS = 30, 20


def for_a_live_cluster(items):
    """What to create, and where its pods go. Controllers make the pods afresh, so none is finished or crashing."""
    layout, resources, unfinished = defaultdict(Counter), [], set()
    for pod in (item for item in items if item["kind"] == "Pod" and "ownerReferences" in item["metadata"]):
        if pod["status"]["phase"] in ("Running", "Pending"):
            unfinished.add(pod["metadata"]["labels"]["app"])
        if pod["status"]["phase"] == "Running" and pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet":
            layout[pod["metadata"]["labels"]["app"]][pod["spec"]["nodeName"]] += 1
    for item in items:
        kind, name = item["kind"], item["metadata"]["name"]
        if kind in ("Pod", "ReplicaSet"):
            continue
        item["metadata"] = {
            key: item["metadata"][key] for key in item["metadata"].keys() - {"uid", "creationTimestamp"}
        }
        if kind != "Node":
            item.pop("status", None)
        if kind == "StatefulSet":
            disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
            item["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": disk}]
        if kind != "Job" or name in unfinished:
            resources.append(item)
    # A StatefulSet would make its claims itself, were they not there yet.
    return sorted(resources, key=lambda resource: resource["kind"] == "StatefulSet"), layout


def ready_apps(sandbox):
    return {pod.template.labels["app"] for pod in sandbox.kubelets.pods if pod.available}


def evictions_once_quiet(sandbox):
    """Fails if, at any look, a workload has lost its last Ready pod."""
    serving, counts = ready_apps(sandbox), {}

    def is_quiet():
        assert ready_apps(sandbox) >= serving
        status = sandbox.plane.client.call("GET", f"{PATH}/advised").get("status", {})
        evicted = status.get("totals", {}).get("evicted", 0)
        return evicted and counts.setdefault(evicted, time.monotonic()) < time.monotonic() - QUIET_SECONDS

    wait_for(is_quiet, "the policy to settle", 600)
    return max(counts)


def test_the_advice_comes_true_and_leaves_nothing_to_fix(thorough):
    if not thorough:
        pytest.skip("takes minutes, and the demo's test tells the same story on six nodes: run it with --thorough")
    with Sandbox.start() as sandbox:
        plane = sandbox.plane

        def advise(*flags):
            return run_command("advise", f"--kubeconfig={plane.kubeconfig}", *flags).stdout

        install_crd(plane)
        sandbox.lay_out(*for_a_live_cluster(json.loads(as_json(NODES))["items"]))
        wait_for(
            lambda: sum(pod.is_daemon and pod.ready for pod in sandbox.kubelets.pods) == len(AGENTS) * NODES, "agents"
        )
        time.sleep(5)  # for the budgets' status
        first = json.loads(advise("-o", "json"))
        plane.kubectl("apply", "-f", "-", stdin=advise("-o", "yaml").replace("dryRun: true", "dryRun: false"))
        start_operator(plane, "operator", plane.kubeconfig)
        assert_agrees(first["simulation"], evictions_once_quiet(sandbox))

        second = json.loads(advise("-o", "json"))
        print(first["summary"], second["summary"], second["existing"]["summary"], sep="\n")
        assert second["policies"] == [] and not any(finding["fixable"] for finding in second["findings"])
        assert "advised" in second["existing"]["policies"]
