"""Replies that the sandbox cannot give, from a loopback server."""

import asyncio
import json
import time
from contextlib import contextmanager

import pytest

from descheduler_operator.kube.api import MOST_REPLY_BYTES, Api, ApiError, Target
from descheduler_operator.kube.listing import batches
from descheduler_operator.kube.metrics_api import MetricsApi
from descheduler_operator.kube.prometheus import Prometheus
from descheduler_operator.policy.utilization import PrometheusQuery, PrometheusServer
from descheduler_operator.sandbox.servers import Response, serve
from tests.support.world import World


@contextmanager
def connected(tmp_path, answer):
    """Yields a function that runs `work(api, url)`."""

    async def run(work):
        async with Api.connect(Target(str(tmp_path / "config"))) as api:
            return await work(api, url)

    with serve(answer) as port:
        url = f"http://127.0.0.1:{port}"
        config = {
            "clusters": [{"name": "c", "cluster": {"server": url}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        yield lambda work: asyncio.run(run(work))


@pytest.mark.parametrize("odd", ["+Inf", "-Inf", "NaN", "95", None])
def test_an_unusable_sample_costs_only_its_own_nodes_reading(tmp_path, odd):
    samples = [("a", "0.25"), ("a:9100", "0.5"), ("b", odd), ("c", "0.1"), ("c:9100", odd), ("d", "-1e-3")]
    result = [
        {"metric": {"instance": name}} | ({"value": [time.time(), value]} if value else {"histogram": [0, {}]})
        for name, value in samples
    ]
    nodes = World(*"abcd").snapshot().of_kind("Node")
    with connected(tmp_path, lambda _: Response({"data": {"result": result}})) as run:
        readings = run(
            lambda api, url: Prometheus(api).read(PrometheusServer(url=url), PrometheusQuery(query="load"), nodes)
        )
    assert {name: found[0].usage["MetricResource"] for name, found in readings.nodes.items()} == {"a": 50, "d": 0}


def test_one_reply_may_hold_the_readings_of_150000_pods(tmp_path):
    usage = {"timestamp": "2026-01-01T00:00:00Z", "usage": {"cpu": "250m", "memory": "1Ki"}}
    pod = json.dumps({"metadata": {"name": "NAME", "padding": "x" * 450}, "containers": [usage]})
    pods = '{"items": [' + ",".join(pod.replace("NAME", str(number)) for number in range(150_000)) + "]}"
    assert len(pods) > MOST_REPLY_BYTES

    async def read(api, _):
        source = MetricsApi(api)
        await source.poll()
        return await source.with_pods()

    nodes = {"items": [{"metadata": {"name": "a"}} | usage]}
    with connected(tmp_path, lambda request: Response(pods if "/pods" in request.path else nodes)) as run:
        readings = run(read)
    assert (readings.error, len(readings.pods), readings.pods["149999"]["cpu"]) == ("", 150_000, 250)


@pytest.mark.parametrize(
    ("reply", "minor"),
    [
        (Response({"minor": "31+"}), 31),
        (Response({"minor": "34", "emulationMinor": "32"}), 32),
        (Response({"minor": ""}), None),
        (Response(status=403), None),
    ],
)
def test_the_servers_minor_version(tmp_path, reply, minor):
    with connected(tmp_path, lambda _: reply) as run:
        assert run(lambda api, _: api.minor_version()) == minor


def test_a_list_outlasts_a_compaction_only_when_asked_to(tmp_path):
    replies = {
        "": Response({"metadata": {"continue": "old"}, "items": [1]}),
        "old": Response({"metadata": {"continue": "new"}}, 410),
        "new": Response({"items": [2]}),
    }

    async def listed(api, **options):
        return [bytes(raw) async for _, items in batches(api, "/things", **options) for raw in items]

    with connected(tmp_path, lambda request: replies[request.path.partition("continue=")[2]]) as run:
        assert run(lambda api, _: listed(api, outlast_compaction=True)) == [b"1", b"2"]
        with pytest.raises(ApiError, match="410"):
            run(lambda api, _: listed(api))


def test_a_burst_goes_at_once_and_background_requests_have_their_own(tmp_path):
    async def work(*_):
        async with Api.connect(Target(str(tmp_path / "config")), qps=0.001, burst=3) as api:
            for background in (False, True):
                for _ in range(3):
                    await asyncio.wait_for(api.call("GET", "/", background=background), 30)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(api.call("GET", "/"), 0.2)

    with connected(tmp_path, lambda _: Response({})) as run:
        run(work)
