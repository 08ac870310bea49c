"""`demo`: the whole story on a sandbox. A zone that came back empty is put to use, and a node is drained."""

import asyncio
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence

from rich.table import Column, Table

from descheduler_operator.cli import advising, live
from descheduler_operator.cli.terminal import heading, indented, out, plain
from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import Failure
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.policies import PATH
from descheduler_operator.engine import cycle
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.ledger.history import History, Outcome
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.cluster import OUR_PROGRAM, Sandbox, install_crd, start_operator
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.programs import path_of
from descheduler_operator.simulation.advice import adviser
from descheduler_operator.simulation.advice.policy import NAME
from descheduler_operator.simulation.advice.trial import Trial

# How long nothing must happen: once the predicted evictions are over, and while some may be still to come.
_QUIET_SECONDS, _PATIENT_SECONDS = 4, 30
_TO_DRAIN = "b-1"
_FAST = {"weight": 100, "preference": {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["fast"]}]}}


def _spread_over_zones(app: str, replicas: int, cpu: str) -> objects.Object:
    rule = {"maxSkew": 1, "topologyKey": names.ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    constraint = rule | {"labelSelector": {"matchLabels": {"app": app}}}
    return objects.deployment(app, replicas, cpu=cpu, memory="1Gi", topologySpreadConstraints=[constraint])


_OBJECTS = [
    *(objects.node(f"{zone}-1", zone=f"zone-{zone}") for zone in "abc"),
    *(objects.node(f"{zone}-2", zone=f"zone-{zone}", labels={"pool": "fast"}) for zone in "abc"),
    _spread_over_zones("web", 9, "500m"),
    _spread_over_zones("api", 3, "400m"),
    objects.deployment(
        "worker", 4, cpu="500m", affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [_FAST]}}
    ),
    objects.deployment("login", 1, cpu="600m", memory="2Gi"),
    {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "login", "namespace": "default"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "login"}}},
    },
]
_LAYOUT = {
    "web": {"a-1": 3, "a-2": 2, "b-1": 2, "b-2": 2},
    "api": {"a-1": 3},
    "worker": {"a-2": 1, "b-1": 2, "b-2": 1},
    "login": {_TO_DRAIN: 1},
}


def _snapshot(sandbox: Sandbox) -> Snapshot:
    async def read() -> Snapshot:
        async with Api.connect(Target(str(sandbox.plane.kubeconfig))) as api:
            return Snapshot(await live.records(api), version=await api.minor_version())

    return asyncio.run(read())


def _advise(sandbox: Sandbox) -> adviser.Advice:
    heading("$ kubectl deschedule advise")
    advice = adviser.advise(_snapshot(sandbox), [], History(), time.time())
    advising.show(advice)
    out.print()
    return advice


def _kubectl(sandbox: Sandbox, *words: str, stdin: str = "") -> None:
    out.print(plain(f"$ kubectl {shlex.join(words)}", "bold"), soft_wrap=True)
    print(sandbox.plane.kubectl(*words, stdin=stdin), flush=True)


def _deschedule(sandbox: Sandbox, *words: str) -> None:
    heading(f"$ kubectl deschedule {shlex.join(words)}")
    if subprocess.run([*OUR_PROGRAM, *words, f"--kubeconfig={sandbox.plane.kubeconfig}"], check=False).returncode:
        raise Failure(f"{words[0]} failed")
    out.print()


def _watch_it_settle(sandbox: Sandbox, predicted: int) -> int:
    """Tells of each eviction as it ends, and gives their number."""
    told: set[str] = set()
    last_change = time.monotonic()

    def has_settled() -> bool:
        nonlocal last_change
        status = sandbox.plane.client.call("GET", f"{PATH}/{NAME}").get("status", {})
        for eviction in reversed(status.get("recentEvictions", [])):
            if eviction["pod"] not in told:
                last_change = time.monotonic()
                if eviction["outcome"] != Outcome.IN_PROGRESS:
                    told.add(eviction["pod"])
                    indented(f"{eviction['pod']}: {eviction['from']} -> {eviction.get('to')}, {eviction['outcome']}")
        return time.monotonic() > last_change + (_QUIET_SECONDS if len(told) >= predicted else _PATIENT_SECONDS)

    heading("The operator at work")
    wait_for(has_settled, "the operator to settle", 180)
    out.print()
    return len(told)


def _compare(prediction: Trial, snapshot: Snapshot, evictions: int) -> None:
    found = cycle.findings(snapshot, prediction.spec, time.time())
    heading("The result, beside the prediction")
    rows = [
        (each.kind.label, each.count, prediction.left(each.kind), len(found[each.kind])) for each in prediction.findings
    ]
    _table(
        ("Before", "Predicted", "Result"), [*rows, ("Evictions", "", len(prediction.simulation.evictions), evictions)]
    )


def _drain(sandbox: Sandbox) -> None:
    """The kubelets see every change of a pod, so they would see a gap however short."""
    wanted = {app: sum(counts.values()) for app, counts in _LAYOUT.items()}
    fewest = dict(wanted)

    def count_ready(changed: Pod) -> None:
        app = changed.template.labels["app"]
        fewest[app] = min(fewest[app], sum(pod.ready for pod in sandbox.pods_of(app)))

    out.print(f"Now {_TO_DRAIN} must go. It runs login's only pod, whose disruption budget allows no eviction.\n")
    _deschedule(sandbox, "drain", _TO_DRAIN, "--dry-run")
    sandbox.kubelets.observers.append(count_ready)
    _deschedule(sandbox, "drain", _TO_DRAIN)
    sandbox.kubelets.observers.remove(count_ready)
    heading("Ready pods during the drain")
    _table(("Wanted", "Fewest"), [(app, wanted[app], fewest[app]) for app in wanted])


def _table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table("", *(Column(head, justify="right") for head in heads), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    out.print(table)
    out.print()


def show(*, keep: bool) -> None:
    # SIGINT too, since a script's background job starts with it ignored.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)
    heading("Starting a real Kubernetes control plane on loopback")
    with Sandbox.start() as sandbox:
        install_crd(sandbox.plane)
        operator, port = start_operator(sandbox.plane, "operator", sandbox.plane.kubeconfig)
        sandbox.lay_out(_OBJECTS, _LAYOUT)
        out.print("It has six nodes in three zones. Zone c has just come back, and is empty.\n")
        advice = _advise(sandbox)
        operator.wait_until(lambda: get_text(port, "/readyz")[0] == 200)
        policy = f"deschedulerpolicy/{NAME}"
        _kubectl(sandbox, "apply", "-f", "-", stdin=advice.policy.text)
        _kubectl(sandbox, "wait", "--for=condition=Ready", policy)
        _kubectl(sandbox, "patch", policy, "--type=merge", "-p", '{"spec": {"dryRun": false}}')
        evictions = _watch_it_settle(sandbox, len(advice.trial.simulation.evictions))
        _kubectl(sandbox, "get", "deschedulerpolicy", "-o", "wide")
        _compare(advice.trial, _snapshot(sandbox), evictions)
        _drain(sandbox)
        if keep:
            print(f"The sandbox runs until Ctrl-C. To use {names.PRODUCT} and kubectl on it:")
            print(f'export KUBECONFIG={sandbox.plane.kubeconfig} PATH="$PATH:{path_of("kubectl").parent}"', flush=True)
            signal.pause()
