"""Balancing on metrics.k8s.io behind the real aggregator, and on a real Prometheus."""

import base64
import time
from collections import Counter
from itertools import count

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.servers import Response, serve
from tests.support.cluster import nodes, outcomes
from tests.support.prometheus import start_prometheus
from tests.support.shapes import STEERING, TAINTS, low, resource

ON_METRICS = low(metricsUtilization={"source": "KubernetesMetrics"})
METRICS = [{"source": "KubernetesMetrics"}]
SECRET = "s3cr3t-prometheus-token"


def on_prometheus(under=30, over=80, **query):
    return low(
        under,
        over,
        "MetricResource",
        metricsUtilization={"source": "Prometheus", "prometheus": query or {"query": "load"}},
    )


def provider(port, scheme="http", **settings):
    return [{"source": "Prometheus", "prometheus": {"url": f"{scheme}://127.0.0.1:{port}", **settings}}]


def vector(**by_instance):
    result = [{"metric": {"instance": name}, "value": [time.time(), value]} for name, value in by_instance.items()]
    return {"status": "success", "data": {"resultType": "vector", "result": result}}


def classes(status):
    return {node["name"]: node["class"] for node in status["nodes"]}


def test_one_spike_evicts_nothing_and_lasting_load_does(cluster):
    cluster.begin([*nodes("a", "b"), deployment("web", 4)], {"web": {"a": 4}})
    readings = count()
    server = cluster.measure({"web": 400}, extra_millicores=lambda node: 1000 * (node == "a" and next(readings) == 0))
    started = time.monotonic()
    cluster.apply(ON_METRICS, metricsProviders=METRICS)
    cluster.condition("Ready")
    assert time.monotonic() - started < 25
    assert cluster.settle()["totals"]["evicted"] == 0
    server.extra_millicores = lambda node: 1000 * (node == "a")
    cluster.until(lambda status: outcomes(status)["Moved"])
    assert cluster.settle(cycles=8)["totals"]["evicted"] == 1


def test_nodes_without_a_fresh_reading_are_named_and_never_read_as_idle(cluster):
    cluster.grant("steering")
    cluster.begin([*nodes("a", "idle", "silent", "stale"), deployment("web", 4)], {"web": {"a": 4}})
    cluster.measure({"web": 700}, age_seconds={"silent": None, "stale": 900})
    cluster.apply(ON_METRICS, metricsProviders=METRICS, steering=STEERING)
    assert "leaves out silent, stale" in cluster.condition("Degraded")["message"]
    status = cluster.settle()
    assert [eviction["to"] for eviction in status["recentEvictions"]] == ["idle"]
    assert classes(status)["silent"] == classes(status)["stale"] == "Unmeasured"
    assert cluster.condition("Ready")


def test_a_hanging_metrics_api_stops_only_the_strategy_that_needs_it(cluster):
    cluster.begin([*nodes("a", "b"), deployment("web", 2)], {"web": {"a": 1, "b": 1}}, ["a"])
    server = cluster.measure({"web": 100}, hang_seconds=30)
    cluster.apply(ON_METRICS | TAINTS, metricsProviders=METRICS)
    assert "cannot list nodes in metrics.k8s.io" in cluster.condition("Degraded")["message"]
    cluster.until(lambda status: outcomes(status) == {"Moved": 1})
    server.hang_seconds = 0
    cluster.condition("Degraded", False)


def exporter(cluster, shares, started):
    """Made-up node-exporter series. `shares` gives the fractions of CPU time by mode, and may be changed."""
    totals, last = Counter(), [started]

    def scrape(_):
        now = time.time()
        for mode, share in (shares | {"idle": 1 - sum(shares.values())}).items():
            totals[mode] += share * (now - last[0])
        last[0] = now
        lines = [
            f'node_cpu_seconds_total{{cpu="{cpu}",mode="{mode}"}} {total}'
            for cpu in (0, 1)
            for mode, total in totals.items()
        ]
        lines += [
            f"node_pressure_{kind}_waiting_seconds_total {totals['user'] * factor}"
            for kind, factor in (("cpu", 2), ("memory", 0.5))
        ]
        lines += ["node_memory_MemTotal_bytes 1000", f"node_memory_MemAvailable_bytes {1000 - 3000 * shares['user']}"]
        return Response("\n".join(lines) + "\n")

    return f"127.0.0.1:{cluster.stack.enter_context(serve(scrape))}"


def test_a_node_whose_cpu_is_stolen_is_relieved_one_pod_for_each_reading(cluster):
    cluster.grant("steering")
    cluster.begin([*nodes("stolen", "also-stolen", "idle"), deployment("web", 8)], {"web": {"stolen": 8}})
    cluster.client.patch(
        "/api/v1/nodes/idle/status", {"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.7"}]}}
    )
    stolen = {"user": 0.27, "system": 0.13, "steal": 0.56}
    instances = {"stolen": stolen, "also-stolen:9100": {"user": 0.01, "steal": 0.95}, "192.0.2.7:9100": {"user": 0.05}}
    targets = [
        {"targets": [exporter(cluster, shares, time.time())], "labels": {"instance": instance, "kubernetes_node": name}}
        for (instance, shares), name in zip(instances.items(), ("stolen", "also-stolen", "idle"), strict=True)
    ]
    port = start_prometheus(cluster.plane, targets)
    wait_for(
        lambda: get_text(port, "/api/v1/query?query=count_over_time(up[1m])%3E8")[1].count("instance") == 3,
        "some history",
    )

    for preset, percent in {"CPU": 96, "Memory": 81, "CPUPressure": 54, "MemoryPressure": 13.5}.items():
        query = {"preset": preset, "window": "6s", "nodeLabel": "kubernetes_node"}
        cluster.apply(
            on_prometheus(**query), preset.lower(), metricsProviders=provider(port), dryRun=True, interval="1h"
        )
        used = {
            node["name"]: node["used"]
            for node in cluster.until(lambda status: status["nodes"], preset.lower())["nodes"]
        }
        assert used["stolen"]["MetricResource"] == pytest.approx(percent, abs=6)

    cluster.apply(on_prometheus(preset="CPU", window="6s"), metricsProviders=provider(port), steering=STEERING)
    status = cluster.until(lambda status: outcomes(status)["Moved"] and "waiting for a reading" in status["summary"])
    assert classes(status) == {"stolen": "Overutilized", "also-stolen": "Overutilized", "idle": "Underutilized"}
    cluster.until(lambda status: outcomes(status)["Moved"] == 2)
    stolen["steal"] = 0
    assert [eviction["to"] for eviction in cluster.settle(cycles=9)["recentEvictions"]] == ["idle", "idle"]
    first, second = cluster.ledger().attempts
    assert second.started - first.closed >= 6


def test_unusable_replies_evict_nothing_and_a_good_one_ends_the_fault(cluster):
    cluster.begin([*nodes("a", "b"), deployment("web", 4)], {"web": {"a": 4}})
    replies = {
        "leaves out b": lambda: Response(vector(a="0.95", b="NaN")),
        "none of Prometheus's 0 samples": lambda: Response(vector()),
        "none of Prometheus's 2 samples": lambda: Response(vector(a="95", b="-3")),
        "larger than the limit": lambda: Response("x" * 20 * 2**20),
        "not an instant vector": lambda: Response("<html>"),
        "status 503": lambda: Response(status=503),
        "TimeoutError": lambda: time.sleep(12) or Response(),
    }
    current = [replies["leaves out b"]]
    cluster.apply(
        on_prometheus(), metricsProviders=provider(cluster.stack.enter_context(serve(lambda _: current[0]())))
    )
    for words, current[0] in replies.items():
        cluster.until(
            lambda status, words=words: any(
                words in c["message"] for c in status["conditions"] if c["type"] == "Degraded"
            )
        )
    assert cluster.gone() == 0
    current[0] = lambda: Response(vector(a="0.95", b="0.1"))
    cluster.until(lambda status: outcomes(status) == {"Moved": 1})
    assert cluster.condition("Degraded", False)


def test_a_policy_cannot_take_the_operators_credentials(cluster):
    heard, tls = {}, (cluster.plane.certificate, cluster.plane.key)

    def listener(name, reply, tls=None):
        def answer(request):
            heard.setdefault(name, set()).add(request.headers["Authorization"])
            return reply(request)

        return cluster.stack.enter_context(serve(answer, tls))

    good = lambda _: Response(vector(a="0.5"))  # noqa: E731
    ports = {name: listener(name, good) for name in ("stranger", "trusted", "foreign", "target")}
    ports["secure"], ports["unknown-ca"] = listener("secure", good, tls), listener("unknown-ca", good, tls)
    ports["redirect"] = listener(
        "redirect", lambda _: Response(status=302, headers={"Location": f"http://127.0.0.1:{ports['target']}/"})
    )
    ports["echo"] = listener("echo", lambda request: Response({"error": request.headers["Authorization"]}, 400))
    token = cluster.token()
    operator = cluster.start_operator(
        f"--send-token-to=http://127.0.0.1:{ports['trusted']}", "--log-level=debug", user={"token": token}
    )
    data = {"prometheusAuthToken": base64.b64encode(f"{SECRET}\n".encode()).decode()}
    cluster.lay_out([*nodes("a"), resource("v1", "Secret", "token", names.PRODUCT, data=data)], {})
    ours, foreign = (
        {"secretReference": {"namespace": namespace, "name": "token"}} for namespace in (names.PRODUCT, "default")
    )
    providers = {
        "stranger": provider(ports["stranger"]),
        "trusted": provider(ports["trusted"]),
        "foreign": provider(ports["foreign"], authToken=foreign),
        "secure": provider(ports["secure"], "https", authToken=ours, caBundle=cluster.plane.certificate.read_text()),
        "unknown-ca": provider(ports["unknown-ca"], "https", authToken=ours),
        "redirect": provider(ports["redirect"], authToken=ours),
        "echo": provider(ports["echo"], authToken=ours),
    }
    for name, providers_of_one in providers.items():
        cluster.apply(on_prometheus(), name, metricsProviders=providers_of_one)
        cluster.condition("Degraded", name not in ("stranger", "trusted", "secure"), name)

    with_secret = {name: {f"Bearer {SECRET}"} for name in ("secure", "redirect", "echo")}
    assert heard == {"stranger": {None}, "trusted": {f"Bearer {token}"}, **with_secret}
    assert "only from the operator's namespace" in cluster.condition("Degraded", name="foreign")["message"]
    snapshot = cluster.command("snapshot", f"--namespace={names.PRODUCT}").stdout
    assert "MetricResource" in snapshot or "Prometheus at" in snapshot
    published = [
        operator.process.log.read_text(),
        operator.get("/metrics")[1],
        snapshot,
        cluster.kubectl("get", "dsp,events", "-o", "yaml"),
    ]
    assert not [text for text in published if SECRET in text or token in text]


def test_a_shared_prometheus_gets_the_tenant_the_password_and_this_clusters_labels(cluster):
    awkward = 'eu "1" \\ {prod}\n\u00e9'
    targets = [
        {"targets": [exporter(cluster, {"user": share}, time.time())], "labels": {"node": "a", "cluster": name}}
        for name, share in ((awkward, 0.1), ("other", 0.3))
    ]
    port, heard = start_prometheus(cluster.plane, targets), set()

    def gateway(request):
        heard.add((request.headers["X-Scope-OrgID"], request.headers["Authorization"]))
        status, text = get_text(port, request.path)
        return Response(text, status)

    login = {"username": "team", "password": " p:ss\n"}
    cluster.begin([*nodes("a"), resource("v1", "Secret", "login", names.PRODUCT, stringData=login)], {})
    providers = provider(
        cluster.stack.enter_context(serve(gateway)),
        headers={"X-Scope-OrgID": "blue|green"},
        basicAuth={"secretReference": {"namespace": names.PRODUCT, "name": "login"}},
    )
    presets = {"CPU": 10, "Memory": 30, "CPUPressure": 20, "MemoryPressure": 5}
    for preset in presets:
        query = {"preset": preset, "window": "6s", "nodeLabel": "node", "matchLabels": {"cluster": awkward}}
        cluster.apply(on_prometheus(**query), preset.lower(), metricsProviders=providers, dryRun=True)
    for preset, percent in presets.items():
        cluster.until(
            lambda status, percent=percent: any(
                node["used"]["MetricResource"] == pytest.approx(percent, abs=1) for node in status["nodes"]
            ),
            preset.lower(),
        )
    assert heard == {("blue|green", "Basic " + base64.b64encode(b"team: p:ss").decode())}
