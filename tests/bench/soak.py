"""The operator under 200 pod changes a second, while it plans a cycle every 10 seconds."""

import math
import threading
import time
from itertools import count, islice
from statistics import median

from descheduler_operator.sandbox.client import get_text
from tests.bench.contenders import cycles, megabytes, total
from tests.support import etcd

_CHANGES_A_SECOND, _CHANGING_PODS = 200, 5000


def _churn(plane, pods, stop, made):
    """Each change replaces a pod with one of a new UID and template, which is the most that the caches must let go."""
    started = time.monotonic()
    for tick in count():
        if stop.wait(max(0, started + tick / 10 - time.monotonic())):
            return
        batch = [pods[(len(made) + n) % len(pods)] for n in range(_CHANGES_A_SECOND // 10)]
        for pod in batch:
            pod["metadata"] |= {
                "uid": f"churned-{len(made)}",
                "labels": pod["metadata"]["labels"] | {"change": str(len(made))},
            }
            made.append(None)
        etcd.put(plane, batch)


def soak(plane, population, process, port, minutes):
    """Yields each target, and whether it was met."""
    pods = list(islice((resource for resource in population.objects() if resource["kind"] == "Pod"), _CHANGING_PODS))
    stop, made, probes, lags, memory = threading.Event(), [], [], [], []
    churning = threading.Thread(target=_churn, args=(plane, pods, stop, made))

    def cached_pods():
        return total(get_text(port, "/metrics")[1], "descheduler_operator_cached_objects", '"Pod"')

    started, cycles_before = time.monotonic(), len(cycles(process))
    churning.start()
    while time.monotonic() < started + 60 * minutes:
        known, sent = cached_pods(), time.monotonic()
        marker = pods[0] | {
            "metadata": {"name": f"marker-{len(lags)}", "namespace": "team0", "uid": f"m{len(lags)}"},
            "status": {"phase": "Succeeded"},
        }
        etcd.put(plane, [marker])
        process.wait_until(lambda known=known: cached_pods() > known)
        lags.append(time.monotonic() - sent)
        for _ in range(12):
            sent, is_ready = time.monotonic(), get_text(port, "/readyz")[0] == 200
            probes.append(time.monotonic() - sent if is_ready else math.inf)
            time.sleep(0.25)
        memory.append(megabytes(process.popen.pid, "VmRSS"))
    rate = len(made) / (time.monotonic() - started)
    stop.set()
    churning.join()
    quarter = len(memory) // 4
    early, late = median(memory[quarter : 2 * quarter]), median(memory[-quarter:])
    print(
        f"Soak: {minutes:g} min, {rate:.0f} changes/s, "
        f"median cycle {median(cycles(process)[cycles_before:]):.2f} s, peak {megabytes(process.popen.pid):.0f} MB"
    )
    yield f"{_CHANGES_A_SECOND} changes a second were made", rate > 0.98 * _CHANGES_A_SECOND
    yield f"the caches keep up (worst lag {max(lags):.2f} s)", max(lags) < 5
    yield f"probes answer within a second (slowest of {len(probes)}: {max(probes):.2f} s)", max(probes) < 1
    yield (f"memory is flat ({early:.0f} MB in the second quarter, {late:.0f} MB in the last)", late < 1.05 * early)
