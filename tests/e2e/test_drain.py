"""`drain` on the real control plane, with no operator."""

import asyncio
import json
import math
import signal
import subprocess
import sys

import pytest

from descheduler_operator.controller import draining
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import nodes
from tests.support.command import run_command
from tests.support.shapes import budget
from tests.support.upgrade import Upgrade


def test_a_pool_is_drained_in_turn_and_no_deployment_is_ever_short(cluster, thorough):
    upgrade = Upgrade(cluster, 20 if thorough else 3)
    with upgrade.toll() as toll:
        for node in upgrade.in_turn():
            done = cluster.command("drain", node, "-o", "json")
            assert done.returncode == 0 and json.loads(done.stdout)["finishes"], done.stdout + done.stderr
            assert not [pod for pod in cluster.kubelets.pods if pod.node == node]
    print(toll)
    assert (toll.short, toll.new_revisions) == (frozenset(), 0) and toll.moves <= 1.1 * toll.had_to_go
    assert not cluster.taints()


def test_it_starts_nothing_that_it_cannot_finish_and_a_gap_takes_a_flag(cluster):
    workloads = [deployment("web", 1), deployment("db", 1, kind="StatefulSet"), deployment("crashing", 1)]
    cluster.lay_out([*nodes("a", "b"), *workloads], {"web": {"a": 1}, "db": {"a": 1}, "crashing": {"a": 1}})
    cluster.set_status(cluster.pods_of("crashing")[0], conditions=[{"type": "Ready", "status": "False"}])
    cluster.kubelets.start_seconds = lambda pod: math.inf if pod.template.labels["app"] == "crashing" else 0.3
    refused = cluster.command("drain", "a")
    assert refused.returncode == 1 and "db-0" in refused.stdout and "--allow-gaps" in refused.stdout

    cluster.kubectl("create", "clusterrole", "look", "--verb=get,list,watch,patch", "--resource=pods,nodes,namespaces")
    cluster.kubectl("create", "clusterrolebinding", "look", "--clusterrole=look", "--serviceaccount=default:looker")
    cluster.kubectl("create", "serviceaccount", "looker")
    cluster.stack.callback(cluster.kubectl, "delete", "clusterrole/look", "clusterrolebinding/look", "sa/looker")
    looker = cluster.plane.write_kubeconfig("looker", {"token": cluster.kubectl("create", "token", "looker").strip()})
    refused = run_command("drain", "a", "--pod-selector=app=crashing", f"--kubeconfig={looker}")
    assert refused.returncode == 1 and "pods/eviction in default" in refused.stderr, refused.stdout + refused.stderr
    assert not cluster.gone() and "SchedulingDisabled" not in cluster.kubectl("get", "nodes")

    with cluster.least_ready() as least:
        done = cluster.command("drain", "a", "--allow-gaps")
    assert (done.returncode, done.stdout) == (0, "Drained a: 3 pods (1 handed over, 2 evicted).\n"), done.stderr
    assert (least, cluster.counts()) == ({"web": 1, "db": 0, "crashing": 0}, {"b": 3})


def test_a_replacement_that_does_not_start_fails_the_drain(cluster):
    cluster.lay_out([*nodes("a", "b"), deployment("db", 2, kind="StatefulSet")], {"db": {"a": 1, "b": 1}})
    cluster.kubelets.start_seconds = lambda _: math.inf
    spec = DrainSpec.of(["a"])
    hasty = spec.model_copy(update={"safeguards": spec.safeguards.model_copy(update={"ready_timeout": "1s"})})

    async def drain():
        async with Api.connect(Target(str(cluster.plane.kubeconfig))) as api:
            return await draining.drain(api, hasty, [], 120)

    result = asyncio.run(drain())
    assert (result.blockers, result.unavailable, result.has_finished) == ([], ["default/db-0"], False)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_an_interrupted_drain_leaves_no_pod_detached_and_the_next_carries_on(cluster, interruption):
    cluster.lay_out([*nodes("a", "b"), deployment("web", 1), budget("web", minAvailable=1)], {"web": {"a": 1}})
    (old,) = cluster.pods_of("web")
    cluster.kubelets.start_seconds = lambda _: math.inf
    command = [sys.executable, "-m", "descheduler_operator", "drain", "a", f"--kubeconfig={cluster.plane.kubeconfig}"]
    with cluster.least_ready() as least:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
            cluster.stack.callback(first.kill)
            wait_for(lambda: len(cluster.pods_of("web")) == 2, "the replacement", 120)
            first.send_signal(interruption)
            said = first.communicate()[0]
        if interruption is signal.SIGINT:
            assert first.returncode == 1 and said.startswith("Interrupted, with 1 pod left on a.")
            cluster.wait_until_whole({"web": 1})
            assert cluster.pods_of("web")[0].uid == old.uid
        stuck = {pod.uid for pod in cluster.pods_of("web")}
        cluster.kubelets.start_seconds = lambda pod: math.inf if pod.uid in stuck else 0.1
        again = cluster.command("drain", "a")
        assert again.returncode == 0, again.stdout + again.stderr
        cluster.wait_until_whole({"web": 1})
    assert (least, cluster.counts()) == ({"web": 1}, {"b": 1})
