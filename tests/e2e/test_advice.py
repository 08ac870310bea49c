"""The advice, applied to a messy cluster of 30 nodes on the real control plane."""

import json
import time
from collections import Counter, defaultdict

import pytest

from descheduler_operator.cluster.names import ZONE
from descheduler_operator.controller.policies import PATH
from descheduler_operator.sandbox.cluster import Sandbox, install_crd, start_operator
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import assert_agrees
from tests.support.command import run_command
from tests.support.messy import AGENTS, ZONES, as_json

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


def status_of(sandbox):
    return sandbox.plane.client.call("GET", f"{PATH}/advised").get("status", {})


def evictions_once_quiet(sandbox):
    """Over the policy's life. Fails if, at any look, a workload has lost its last Ready pod."""
    serving, counts = ready_apps(sandbox), {}

    def is_quiet():
        assert ready_apps(sandbox) >= serving
        evicted = status_of(sandbox).get("totals", {}).get("evicted", 0)
        return evicted and counts.setdefault(evicted, time.monotonic()) < time.monotonic() - QUIET_SECONDS

    wait_for(is_quiet, "the policy to settle", 600)
    return max(counts)


def advise(sandbox, output="json"):
    flags = f"--kubeconfig={sandbox.plane.kubeconfig}", "--allow=local-storage", f"--output={output}"
    printed = run_command("advise", *flags).stdout
    return json.loads(printed) if output == "json" else printed


def assert_nothing_is_left_to_fix(sandbox, when):
    told = advise(sandbox)
    found = {finding["kind"]: finding["count"] for finding in told["findings"]}
    print(f"{when}: {status_of(sandbox)['totals']}, leaving {found}")
    assert not told["simulation"]["evictions"] and "advised" in told["existing"]["policies"]
    assert {finding["kind"]: finding["count"] for finding in status_of(sandbox)["findings"]} == found


def tenants_of(sandbox, nodes):
    return [pod for pod in sandbox.kubelets.pods if pod.is_tenant and pod.node in nodes]


def lose(sandbox, nodes):
    sandbox.plane.kubectl("delete", "node", *nodes)
    for node in nodes:
        sandbox.plane.kubectl("delete", "pods", "-A", f"--field-selector=spec.nodeName={node}", "--force")
    time.sleep(QUIET_SECONDS)  # for the replacements to start


def test_the_advice_comes_true_and_then_keeps_the_cluster_in_repair(thorough):
    if not thorough:
        pytest.skip("takes minutes, and the demo's test tells the same story on six nodes: run it with --thorough")
    with Sandbox.start() as sandbox:
        plane, (resources, layout) = sandbox.plane, for_a_live_cluster(json.loads(as_json(NODES))["items"])
        install_crd(plane)
        sandbox.lay_out(resources, layout)
        wait_for(
            lambda: sum(pod.is_daemon and pod.ready for pod in sandbox.kubelets.pods) == len(AGENTS) * NODES, "agents"
        )
        time.sleep(5)  # for the budgets' status
        first = advise(sandbox)
        print(first["summary"])
        plane.kubectl("apply", "-f", "-", stdin=advise(sandbox, "yaml").replace("dryRun: true", "dryRun: false"))
        start_operator(plane, "operator", plane.kubeconfig)
        assert_agrees(first["simulation"], evictions_once_quiet(sandbox))
        assert_nothing_is_left_to_fix(sandbox, "At first")

        nodes = {resource["metadata"]["name"]: resource for resource in resources if resource["kind"] == "Node"}
        zone = [name for name, node in nodes.items() if node["metadata"]["labels"][ZONE] == ZONES[2]]
        lose(sandbox, zone)
        while_lost = evictions_once_quiet(sandbox)
        for name in zone:
            plane.client.create(nodes[name])
        wait_for(lambda: tenants_of(sandbox, zone), "pods in the zone that has returned", 120)
        assert evictions_once_quiet(sandbox) > while_lost
        assert_nothing_is_left_to_fix(sandbox, f"After the zone's return, from {while_lost} evictions")

        # The pods of that zone are there because they could move.
        tainted = max(zone, key=lambda name: len(tenants_of(sandbox, [name])))
        held = len(tenants_of(sandbox, [tainted]))
        plane.kubectl("taint", "node", tainted, "retiring:NoSchedule")
        wait_for(lambda: len(tenants_of(sandbox, [tainted])) < held, "pods to leave the tainted node", 120)
        evictions_once_quiet(sandbox)
        assert_nothing_is_left_to_fix(sandbox, f"After the taint, {len(tenants_of(sandbox, [tainted]))} of {held} stay")
        assert len(tenants_of(sandbox, [tainted])) < held / 2
