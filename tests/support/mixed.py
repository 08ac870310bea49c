"""Seeded clusters of the workloads that real ones run, placed by the real scheduler."""

import time
from collections import Counter

from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.processes import wait_for
from tests.support import shapes

ZONES = ("a", "b", "c")


def generate(rng, nodes, fullness):
    """Nodes of four cores, and workloads that ask for this share of them."""
    disks = {f"n{n:02}": rng.choice(["ssd", "hdd"]) for n in range(nodes)}
    found = [objects.node(name, zone=ZONES[n % 3], labels={"disk": disks[name]}) for n, name in enumerate(disks)]
    left = 4000 * nodes * fullness
    while left > 0:
        app, millicores = f"app{len(found)}", rng.choice([250, 250, 500, 500, 1000])
        replicas = rng.choice([1, 1, 2, 3, 4, 6])
        found += _workload(rng, app, replicas, f"{millicores}m")
        left -= replicas * millicores
    return found


def _workload(rng, app, replicas, cpu):
    kind = "StatefulSet" if rng.random() < 0.2 else "Deployment"
    rules = rng.choice(
        [
            *[{}] * 6,
            {"topologySpreadConstraints": [shapes.spread(app)]},
            {"topologySpreadConstraints": [shapes.spread(app, hard=False)]},
            {"affinity": shapes.apart(app)} if replicas <= 4 else {},
            {"nodeSelector": {"disk": "ssd"}},
            {"volumes": [{"name": "scratch", "emptyDir": {}}]},
            {"volumes": shapes.mounting(app)} if replicas == 1 else {},
            {"spec": {"strategy": {"type": "Recreate"}}} if kind == "Deployment" else {},
        ]
    )
    if rules.get("volumes") == shapes.mounting(app):
        yield from shapes.volume(app, zone=rng.choice(ZONES))
    yield objects.deployment(app, replicas, kind=kind, cpu=cpu, **rules)
    if terms := rng.choice([{}, {}, {}, {"maxUnavailable": 1}, {"maxUnavailable": 1}, {"maxUnavailable": 0}]):
        yield shapes.budget(app, **terms)


def lay_out(cluster, resources):
    cluster.kubelets.start_seconds, cluster.kubelets.stop_seconds = (lambda _: 0.1), 0.3
    cluster.lay_out(resources, {})
    come_to_rest(cluster)


def come_to_rest(cluster, seconds=2):
    """Until every pod has been Ready or unschedulable for a while. The scheduler's first back-off is a second."""
    last, since = None, 0

    def is_at_rest():
        nonlocal last, since
        pods = cluster.kubelets.pods
        state = {(pod.uid, pod.node) for pod in pods}
        if state != last or not all(pod.available or _is_refused(pod) for pod in pods):
            last, since = state, time.monotonic()
        return time.monotonic() > since + seconds

    wait_for(is_at_rest, "the cluster to come to rest", 120)


def _is_refused(pod):
    return pod.live and any(condition.reason == "Unschedulable" for condition in pod.conditions)


def apps(pods):
    return Counter(pod.template.labels["app"] for pod in pods)
