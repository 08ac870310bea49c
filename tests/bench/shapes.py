"""No shape of cluster is slow. Every figure is a ratio of CPU times within this run. No API server takes part."""

import argparse
import json
import os
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import msgspec

from descheduler_operator.cluster.quantities import amount
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import policy
from descheduler_operator.simulation.run import simulate
from tests.bench import optimum_clusters
from tests.bench.growth import records_of
from tests.bench.population import PLUGINS, Population
from tests.bench.shapes_of_clusters import BALANCING, LEAST_USEFUL, MAKING_ROOM, SHAPES
from tests.bench.timing import timed, timed_command
from tests.support import haystack
from tests.support.shapes import STEERING
from tests.support.world import NOW

_SIZES, _NOW = (100, 1000), "2026-01-01T00:00:00Z"
_MOST_TO_BALANCE, _MOST_TO_PACK = 2.5, 3.75  # in plans of a cluster that needs nothing


@dataclass
class Run:
    seconds: float
    output: dict


class Commands:
    """Runs the command line on files in a folder."""

    def __init__(self, folder):
        self._folder = Path(folder)

    def write(self, name, document):
        (self._folder / name).write_bytes(msgspec.json.encode(document))
        return name

    def write_cluster(self, name, objects):
        return self.write(name, {"apiVersion": "v1", "kind": "List", "items": list(objects)})

    def run(self, command, cluster, policy_resource):
        files = ["--snapshot", self._folder / cluster, "-f", self._folder / self.write("policy.json", policy_resource)]
        # It runs from compiled files, as an installed package does.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": str(self._folder / "compiled")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        seconds, output = timed_command(command, *files, "--now", _NOW, "-o", "json", environment=environment)
        return Run(seconds, json.loads(output))


def _useful(shape, cluster, run):
    """Evictions where they balance. Otherwise what they buy, which fewer may do: nodes emptied, or places opened."""
    evictions = run.output["evictions"]
    if shape.plugins is MAKING_ROOM:
        return _places(shape, cluster, evictions) - _places(shape, cluster, [])
    return len(evictions if shape.plugins is BALANCING else {eviction["node"] for eviction in evictions})


def _places(shape, cluster, evictions):
    """How many of the smallest waiting pods fit, once each replacement is where the plan expects it."""
    free = {
        o["metadata"]["name"]: amount("cpu", o["status"]["allocatable"]["cpu"]) for o in cluster if o["kind"] == "Node"
    }
    moved = {(eviction["namespace"], eviction["pod"]): eviction["expectedNodes"][0] for eviction in evictions}
    for pod in (each for each in cluster if each["kind"] == "Pod" and each["spec"].get("nodeName")):
        node = moved.get((pod["metadata"]["namespace"], pod["metadata"]["name"]), pod["spec"]["nodeName"])
        free[node] -= amount("cpu", pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
    return sum(max(0, millicores) // (1000 * min(shape.pending)) for millicores in free.values())


def every_shape(commands, names):
    balanced = SHAPES["balanced"]
    for number, size in enumerate(_SIZES):
        cluster = commands.write_cluster("cluster.json", balanced.objects(size))
        unit = median(commands.run("plan", cluster, balanced.policy()).seconds for _ in range(3))
        print(f"\n{size:,} nodes: `balanced` is planned in {unit:.2f} s")
        for name in names:
            shape = SHAPES[name]
            objects = list(shape.objects(size))
            run = commands.run("plan", commands.write_cluster("cluster.json", objects), shape.policy())
            most = _MOST_TO_BALANCE if shape.plugins is BALANCING else _MOST_TO_PACK
            useful, least = _useful(shape, objects, run), LEAST_USEFUL[name][number]
            yield f"{name} takes at most {most} times that ({run.seconds / unit:.2f})", run.seconds <= most * unit
            yield f"{name} keeps its useful moves ({useful}, at least {least})", useful >= least


def a_returning_zone(commands):
    population = Population(1000, "zone-returns")
    cluster = commands.write_cluster("cluster.json", population.objects())
    print("\nA zone of 1,000 nodes returns")
    for name, steering in (("without", {}), ("with", STEERING)):
        plan, end = (commands.run(c, cluster, policy(PLUGINS, steering=steering)) for c in ("plan", "simulate"))
        ratio, evictions = end.seconds / plan.seconds, len(end.output["evictions"])
        text = (
            f"{name} steering, `simulate` settles in at most 10 times one `plan` ({ratio:.1f}, {evictions} evictions)"
        )
        yield text, ratio <= 10 and end.output["settled"]
    records, spec = records_of(population.objects()), read_resource(policy(PLUGINS))
    whole, plan = timed(lambda: cycle.plan(Snapshot(records), spec, History(), time.time()))
    later, wave = plan.moves[len(plan.moves) // 2 :], 20
    part, moves = timed(lambda: cycle.validate(Snapshot(records), spec, History(), time.time(), Options(), later, wave))
    text = f"a recheck of {len(moves)} moves takes at most a tenth of a cycle ({part / whole:.3f}, {part:.2f} s)"
    yield text, len(moves) == wave and part <= whole / 10


def a_settled_cluster():
    size = optimum_clusters.Size(8000, 16000)
    world = optimum_clusters.crowded(24, 0.7, seed=1).world()
    world.place(optimum_clusters.deployment("waiting", size, 30), {"": 30})
    spec = read_resource(policy(MAKING_ROOM, steering=STEERING))
    first, _ = timed(lambda: cycle.plan(world.snapshot(), spec, History(), NOW))
    settled = simulate(world.snapshot(), [("default", spec)], History(), NOW).after
    seconds, plan = timed(lambda: cycle.plan(settled, spec, History(), NOW + 86400))
    print(f"\n24 settled nodes, where {len(settled.unscheduled)} pods wait that cannot be helped")
    text = f"a cycle evicts nothing, and takes no longer than the first did ({seconds / first:.2f}, {seconds:.2f} s)"
    yield text, bool(settled.unscheduled) and not plan.moves and seconds <= first


def a_haystack():
    reading, records = timed(lambda: records_of(haystack.haystack(5000)))
    spec, put_off, slowest = read_resource(policy(haystack.PLUGINS, **haystack.SPEC)), [], 0
    print("\n5,000 nodes, where 135,000 pods are wanted in vain")
    for number in range(3):
        seconds, plan = timed(partial(cycle.plan, Snapshot(records), spec, History(), NOW + 300 * number))
        put_off.append({each.pod.key for each in plan.spared if each.refusal.reason is Reason.NOT_EXAMINED})
        slowest = max(slowest, seconds)
        yield f"cycle {number + 1} finds the two useful moves", {m.pod.name for m in plan.moves} == haystack.NEEDLES
    yield "no pod is put off in all three cycles", not set.intersection(*put_off)
    ratio = slowest / reading
    yield f"a cycle takes at most 15 times as long as reading the cluster ({ratio:.1f}, {slowest:.0f} s)", ratio <= 15


def shapes(only=()):
    """Yields each target, and whether it was met."""
    with TemporaryDirectory() as folder:
        commands = Commands(folder)
        if names := [name for name in SHAPES if name in only or not only]:
            yield from every_shape(commands, names)
        parts = {
            "zone-returns": a_returning_zone(commands),
            "settled": a_settled_cluster(),
            "haystack": a_haystack(),
        }
        for name in (name for name in parts if name in only or not only):
            yield from parts[name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*SHAPES, "zone-returns", "settled", "haystack"]
    parser.add_argument("--only", nargs="+", default=(), choices=choices, metavar="PART", help=", ".join(choices))
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    missed = 0
    for target, met in shapes(arguments.only):
        print(f"  {'met' if met else 'MISSED'}: {target}")
        missed += not met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
