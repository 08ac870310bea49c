"""One team's trouble stays that team's."""

import math
import threading
import time
from contextlib import suppress

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import ApiError
from descheduler_operator.sandbox.objects import deployment, node
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import nodes, outcomes
from tests.support.shapes import REQUIRED, TAINTS, resource, selecting, taint
from tests.support.webhooks import intercept_evictions

YEAR, WIDGET, CALM = 365 * 86400, "example.test/widget", ("shop", "bank", "mail")
HOLDING, CRASHING, SMALL = ([f"{app}{n}" for n in range(n)] for app, n in (("hold", 8), ("crash", 20), ("small", 40)))


def crash_after_starting(cluster, app):
    """From now on, each new pod of the app is Ready for a second."""
    seen = {pod.uid for pod in cluster.pods_of(app)}

    def crash(pod):
        with suppress(ApiError):
            cluster.set_status(pod, conditions=[{"type": "Ready", "status": "False"}])

    def notice(pod):
        if pod.ready and pod.template.labels["app"] == app and pod.uid not in seen:
            seen.add(pod.uid)
            threading.Timer(1, crash, [pod]).start()

    cluster.kubelets.observers.append(notice)
    cluster.stack.callback(cluster.kubelets.observers.remove, notice)


def test_four_replicas_whose_new_pods_crash_before_min_ready_seconds_hold_at_three(cluster):
    cluster.begin([*nodes("a", "b"), deployment("late", 4, spec={"minReadySeconds": 8})], {"late": {"a": 4}})
    crash_after_starting(cluster, "late")
    with cluster.least_ready() as least:
        restart = {"PodLifeTime": {"maxPodLifeTimeSeconds": 1}}
        cluster.apply(restart, safeguards={"readyTimeout": "1s"})
        cluster.until(lambda status: outcomes(status) == {"Failed": 1})
        cluster.spared("BackedOff")
    assert (least, cluster.gone()) == ({"late": 3}, 1)


def lay_out_the_wild_team_and_three_calm_ones(cluster):
    def wild(app, replicas=2, **options):
        return deployment(app, replicas, namespace="wild", cpu="10m", **options)

    terms = [{"topologyKey": names.HOSTNAME, "labelSelector": selecting(f"rival{n}")} for n in range(3000)]
    first = [
        *(wild(app, kind="StatefulSet", terminationGracePeriodSeconds=YEAR) for app in HOLDING),
        wild("zoned", annotations={names.PROTECT_DURING: "Mon-Fri 09:00-18:00 " + "a/" * 400 + "a"}),
        wild("picky", affinity={"podAntiAffinity": {REQUIRED: terms}}),
        wild("rationed", container={"resources": {"limits": {WIDGET: "1"}}}),
        wild("late", spec={"minReadySeconds": 5}),
    ]
    second = [wild(app) for app in (*CRASHING, *SMALL)]
    calm = [deployment(team, 4, namespace=team, cpu="500m") for team in CALM]
    layout = {each["metadata"]["name"]: {"first": 1, "b": 1} for each in first}
    layout |= {each["metadata"]["name"]: {"second": 1, "c": 1} for each in second}
    machines = nodes("first", "second", "calm", "b", "c", cpu="8", resources={WIDGET: "4"})
    for namespace in ("wild", *CALM):
        cluster.add_namespace(namespace)
    operator = cluster.begin([*machines, *first, *second, *calm], layout | {team: {"calm": 4} for team in CALM})
    spent = {"hard": {f"requests.{WIDGET}": "1"}}
    status = spent | {"used": {f"requests.{WIDGET}": "2"}}
    cluster.client.create(resource("v1", "ResourceQuota", "spent", "wild", spec=spent, status=status))
    return operator


def test_while_one_namespace_does_its_worst_and_a_node_is_lost_the_others_moves_all_finish(cluster):
    operator, kubelets = lay_out_the_wild_team_and_three_calm_ones(cluster), cluster.kubelets
    kubelets.ignores_sigterm = lambda pod: pod.template.grace_seconds == YEAR
    kubelets.start_seconds = lambda pod: (
        math.inf if pod.template.labels["app"] in CRASHING or pod.node == "spot" else 0.3
    )
    crash_after_starting(cluster, "late")

    def finished(outcome, *namespaces):
        records = (record for record in operator.records("Eviction finished") if record["outcome"] == outcome)
        return {record["owner"] for record in records if record["pod"].partition("/")[0] in namespaces}

    def refused_by_the_webhook():
        return [record for record in operator.records("Eviction attempted") if "calling webhook" in record["detail"]]

    with cluster.least_ready() as least:
        hasty = {"readyTimeout": "15s", "initialBackoff": "2s", "maxBackoff": "2s"}
        cluster.apply(TAINTS, safeguards=hasty, budgets=[{"per": "Workload", "max": 10, "every": "24h"}])
        cluster.set_taints("first", taint())
        wait_for(lambda: cluster.gone() == len(HOLDING) + 2, "the first of the wild team's pods to go", 120)
        cluster.set_taints("second", taint())
        cluster.until(lambda status: "the namespace wild has its share" in status["summary"])
        intercept_evictions(cluster, lambda _: time.sleep(2), namespace="wild", timeoutSeconds=1)

        # Each calm team's first replacement lands on a large new node, which is lost before they start.
        cluster.client.create(node("spot", cpu="64"))
        cluster.set_taints("calm", taint())
        wait_for(lambda: all(cluster.counts(team)["spot"] for team in CALM), "replacements on the new node")
        cluster.client.patch(
            "/api/v1/nodes/spot/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        )
        cluster.set_taints("spot", taint("node.kubernetes.io/unreachable"))
        wait_for(lambda: len(finished("Failed", *CALM)) == len(CALM), "those moves to fail")
        cluster.client.call("DELETE", "/api/v1/nodes/spot")
        for pod in (pod for pod in kubelets.pods if pod.node == "spot"):  # as the pod garbage collector would
            cluster.client.call(
                "DELETE", f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}", {"gracePeriodSeconds": 0}
            )

        wait_for(
            lambda: all(pod.ready and pod.node != "calm" for team in CALM for pod in cluster.pods_of(team)),
            "the rest",
            120,
        )
        wait_for(refused_by_the_webhook, "the webhook to time out")
    assert all(fewest >= (3 if app in CALM else 1) for app, fewest in least.items()), least
    assert (least["zoned"], least["rationed"], least["picky"]) == (2, 2, 1)
    assert len(finished("Failed", "wild")) > 3 and "Deployment/late" in finished("Failed", "wild")
    assert "wild" in cluster.condition("Halted", False)["message"] and not cluster.events("Halted")
    assert operator.metric("process_resident_memory_bytes") < 400 * 2**20
