"""`demo`: the whole story on a sandbox."""

import asyncio
import json
import signal
import time

from descheduler_operator.cli import live, rendering
from descheduler_operator.cli.terminal import heading, out
from descheduler_operator.cluster import names
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.policies import PATH
from descheduler_operator.engine import cycle
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.planning.history import History
from descheduler_operator.planning.plan import Plan
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.cluster import Sandbox, install_crd, start_operator
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.programs import path_of

_BALANCE = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 60}}
POLICY = objects.policy({"LowNodeUtilization": _BALANCE}, interval="3s")
LAYOUT = {"web": {"node-a": 4, "node-b": 4}, "api": {"node-a": 2, "node-b": 2}, "db": {"node-a": 1}}
OBJECTS = [
    *(objects.node(name) for name in ("node-a", "node-b", "node-c")),
    objects.deployment("web", 8, cpu="500m", memory="1Gi"),
    objects.deployment("api", 4, cpu="400m", memory="1Gi"),
    objects.deployment("db", 1, cpu="600m", memory="2Gi"),
]


def _plan(sandbox: Sandbox) -> Plan:
    async def snapshot() -> Snapshot:
        async with Api.connect(Target(str(sandbox.plane.kubeconfig))) as api:
            return Snapshot(await live.records(api))

    return cycle.plan(asyncio.run(snapshot()), read_resource(POLICY), History(), time.time())


def _kubectl(sandbox: Sandbox, command: str, stdin: str = "") -> None:
    heading(f"$ kubectl {command}")
    print(sandbox.plane.kubectl(*command.split(), stdin=stdin), flush=True)


def _has_settled(sandbox: Sandbox) -> bool:
    status = sandbox.plane.client.call("GET", f"{PATH}/default").get("status", {})
    finished = all(eviction["outcome"] != "InProgress" for eviction in status.get("recentEvictions", ()))
    return (
        finished
        and status.get("lastCycle", {}).get("planned") == 0
        and not any(p.terminating for p in sandbox.kubelets.pods)
    )


def show(*, keep: bool) -> None:
    # SIGINT too, since a script's background job starts with it ignored.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)
    heading("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback")
    with Sandbox.start() as sandbox:
        install_crd(sandbox.plane)
        operator, port = start_operator(sandbox.plane, "operator", sandbox.plane.kubeconfig)
        sandbox.lay_out(OBJECTS, LAYOUT)
        out.print()
        heading("$ descheduler-operator plan -f policy.yaml")
        rendering.show(_plan(sandbox))
        out.print()
        operator.wait_until(lambda: get_text(port, "/readyz")[0] == 200)
        _kubectl(sandbox, "apply -f -", json.dumps(POLICY))
        _kubectl(sandbox, "wait --for=condition=Ready deschedulerpolicy/default")
        wait_for(lambda: _has_settled(sandbox), "the operator to settle")
        heading("The nodes afterwards")
        rendering.show_nodes(_plan(sandbox).nodes, with_after=False)
        _kubectl(sandbox, "get deschedulerpolicy -o wide")
        heading("status.recentEvictions")
        for eviction in sandbox.plane.client.call("GET", f"{PATH}/default")["status"]["recentEvictions"]:
            print(f"{eviction['pod']}: {eviction['from']} -> {eviction.get('to')}, {eviction['outcome']}")
        out.print()
        heading(f"$ curl 127.0.0.1:{port}/metrics")
        shown = (
            "descheduler_pods_evicted_total",
            "descheduler_operator_outcomes_total",
            "descheduler_operator_forecasts_total",
        )
        print(
            *(
                line
                for line in get_text(port, "/metrics")[1].splitlines()
                if line.startswith(shown) and line[-4:] != " 0.0"
            ),
            sep="\n",
        )
        if keep:
            print(f"\nThe sandbox runs until Ctrl-C. To use {names.PRODUCT} and kubectl on it:")
            print(f'export KUBECONFIG={sandbox.plane.kubeconfig} PATH="$PATH:{path_of("kubectl").parent}"', flush=True)
            signal.pause()
