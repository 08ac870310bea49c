"""Runs our operator, and upstream's binary, on a filled sandbox."""

import json
import re
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from prometheus_client.parser import text_string_to_metric_families

from descheduler_operator.controller.policies import PATH
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.cluster import start_operator
from descheduler_operator.sandbox.objects import policy
from descheduler_operator.sandbox.processes import free_port
from tests.bench.population import PLUGINS
from tests.support import etcd

_CYCLES = 3


@dataclass
class Result:
    name: str
    cycle_seconds: float
    first_cycle_seconds: float  # from the start of the process
    peak_megabytes: float
    evictions: int
    eviction_seconds: float = 0


def megabytes(pid, figure="VmHWM"):
    return int(re.search(rf"{figure}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def total(text, name, containing=""):
    lines = "\n".join(line for line in text.splitlines() if line.startswith(name) and containing in line)
    return sum(
        s.value for family in text_string_to_metric_families(lines + "\n") for s in family.samples if s.name == name
    )


def cycles(process):
    records = map(json.loads, process.log.read_text().splitlines())
    return [record["seconds"] for record in records if record["message"] == "Cycle planned"]


@contextmanager
def ours(plane):
    """A dry run with the safeguards and the forecast on. Yields the result, the status, the process and its port."""
    plane.client.create(policy(PLUGINS | {"DefaultEvictor": {"nodeFit": True}}, dryRun=True, interval="10s"))
    started = time.monotonic()
    process, port = start_operator(plane, "operator", plane.kubeconfig, "--log-format=json")
    process.wait_until(lambda: cycles(process), 600)
    first = time.monotonic() - started
    process.wait_until(lambda: len(cycles(process)) >= _CYCLES, 600)
    status = plane.client.call("GET", f"{PATH}/default")["status"]
    result = Result(
        "ours", median(cycles(process)), first, megabytes(process.popen.pid), status["lastCycle"]["evicted"]
    )
    yield result, status, process, port
    plane.stop("operator")


def start_upstream(plane, binary, name, plugins, interval, port):
    file = plane.folder / "upstream.json"
    file.write_text(
        json.dumps({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", **policy(plugins)["spec"]})
    )
    return plane.spawn(
        name, binary, f"--policy-config-file={file}", f"--client-connection-kubeconfig={plane.kubeconfig}",
        "--client-connection-qps=1000", "--client-connection-burst=1000", f"--descheduling-interval={interval}", "-v=1",
        "--bind-address=127.0.0.1", f"--secure-port={port}", f"--tls-cert-file={plane.certificate}",
        f"--tls-private-key-file={plane.key}",
    )  # fmt: skip


def upstream(plane, binary, population, *, node_fit):
    """One live cycle. The pods that it evicts are then put back."""
    port, name = free_port(), f"upstream-{'with' if node_fit else 'without'}-nodeFit"

    def eviction_seconds():
        return total(
            plane.kubectl("get", "--raw", "/metrics"),
            "apiserver_request_duration_seconds_sum",
            'subresource="eviction"',
        )

    def loop(part):
        return total(get_text(port, "/metrics", plane.client.trust)[1], f"descheduler_loop_duration_seconds_{part}")

    before, started = eviction_seconds(), time.monotonic()
    process = start_upstream(plane, binary, name, PLUGINS | {"DefaultEvictor": {"nodeFit": node_fit}}, "24h", port)
    process.wait_until(lambda: "Number of evictions" in process.log.read_text(), 3600)
    first = time.monotonic() - started
    process.wait_until(lambda: loop("count"))
    evicted = set(re.findall(r'"Evicted pod" pod="[^/]+/([^"]+)"', process.log.read_text()))
    result = Result(name, loop("sum"), first, megabytes(process.popen.pid), len(evicted), eviction_seconds() - before)
    plane.stop(name)
    etcd.put(plane, (resource for resource in population.objects() if resource["metadata"]["name"] in evicted))
    return result
