"""The benchmarks. It exits with 1 when a target is missed."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from descheduler_operator.sandbox.cluster import install_crd
from descheduler_operator.sandbox.control_plane import ControlPlane
from tests.bench import contenders
from tests.bench.days import two_days
from tests.bench.growth import growth
from tests.bench.population import Population
from tests.bench.ranking import ranking
from tests.bench.settled import settled
from tests.bench.soak import soak
from tests.bench.zone import zone_returns
from tests.support import etcd

# A larger control plane can take the whole machine down. Larger clusters are measured from snapshots.
MOST_LIVE_NODES = 1000


def report(result):
    calls = f" ({result.eviction_seconds:.1f} s in eviction calls)" if result.eviction_seconds else ""
    print(
        f"{result.name}: cycle {result.cycle_seconds:.2f} s{calls}, "
        f"first finished after {result.first_cycle_seconds:.1f} s, "
        f"peak {result.peak_megabytes:.0f} MB, {result.evictions} evictions"
    )
    return result


def compare(size, binary, soak_minutes):
    """Yields each target, and whether it was met."""
    population = Population(size)
    print(f"\n{size:,} nodes, {sum(len(workload.nodes) for workload in population.workloads):,} pods")
    with ControlPlane.with_only_etcd() as plane:
        etcd.put(plane, population.objects())
        plane.start_api_server(600)
        install_crd(plane)
        with contenders.ours(plane) as (ours, status, process, port):
            report(ours)
            seeded = population.seeded
            planned = sum(min(entry["evicted"], seeded[entry["name"]]) for entry in status["lastCycle"]["strategies"])
            yield (
                f"at least 90% of the seeded moves are planned ({planned} of {seeded.total()})",
                planned >= 0.9 * seeded.total(),
            )
            yield (f"status is under 100 KB ({len(json.dumps(status)) / 1000:.0f})", len(json.dumps(status)) < 100_000)
            if soak_minutes:
                yield from soak(plane, population, process, port, soak_minutes)
        for node_fit, factor in ((False, 5), (True, 25)) if binary else ():
            theirs = report(contenders.upstream(plane, binary, population, node_fit=node_fit))
            faster, smaller = (theirs.cycle_seconds / ours.cycle_seconds, theirs.peak_megabytes / ours.peak_megabytes)
            yield f"a cycle is {factor} times as fast ({faster:.1f})", faster >= factor
            yield "the first cycle finishes sooner", ours.first_cycle_seconds < theirs.first_cycle_seconds
            if size == MOST_LIVE_NODES:
                yield f"it takes at most a third of the memory (1/{smaller:.1f})", smaller >= 3


def module(name, *arguments):
    """A benchmark that has a command line of its own, and prints its own targets."""
    done = subprocess.run([sys.executable, "-m", f"tests.bench.{name}", *arguments], check=False)
    yield f"every target of {name}", done.returncode == 0


def existing(path):
    if not Path(path).exists():
        raise argparse.ArgumentTypeError(f"there is no {path}")
    return Path(path).resolve()


def main():
    parts = {
        "dry-run": lambda: compare(arguments.nodes, arguments.upstream, arguments.soak),
        "zone": lambda: zone_returns(arguments.nodes, arguments.upstream),
        "growth": growth,
        "settled": settled,
        "shapes": lambda: module("shapes"),
        "optimum": lambda: module("optimum", *(["--trace", arguments.trace] if arguments.trace else [])),
        "advice": lambda: module("advice"),
        "ranking": ranking,
        "days": lambda: two_days(arguments.cluster_autoscaler, arguments.karpenter, arguments.karpenter_crds),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts), help="by default, all of them")
    parser.add_argument("--upstream", metavar="BINARY", help="also run upstream's binary, live")
    parser.add_argument("--cluster-autoscaler", metavar="BINARY", type=existing, help="with its kwok provider")
    parser.add_argument("--karpenter", metavar="BINARY", type=existing, help="with its kwok provider")
    parser.add_argument("--karpenter-crds", metavar="FOLDER", type=existing, help="kwok/charts/crds of its source")
    parser.add_argument("--nodes", type=int, default=MOST_LIVE_NODES, help="the size of the live clusters")
    parser.add_argument("--soak", type=float, default=0, metavar="MINUTES", help="after the dry run, churn pods")
    parser.add_argument("--trace", metavar="FOLDER", help="the csv folder of Alibaba's cluster-trace-gpu-v2023")
    arguments = parser.parse_args()
    if arguments.nodes > MOST_LIVE_NODES:
        parser.error(f"a live cluster has at most {MOST_LIVE_NODES:,} nodes")
    if arguments.karpenter and not arguments.karpenter_crds:
        parser.error("--karpenter needs --karpenter-crds")
    sys.stdout.reconfigure(line_buffering=True)
    # Keeps the API server's garbage from filling the machine. Upstream needs far less than this, and is not slowed.
    os.environ.setdefault("GOMEMLIMIT", "8GiB")
    runs = [parts[name]() for name in arguments.only]
    missed = 0
    for run in runs:
        for target, met in run:
            print(f"  {'met' if met else 'MISSED'}: {target}")
            missed += not met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
