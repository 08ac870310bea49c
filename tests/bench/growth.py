"""How the caches and the planner grow from 500 to 5,000 nodes, in each shape. No API server takes part."""

import gc
import os
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean

import msgspec

from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.operator import collect_garbage_seldom
from descheduler_operator.planning.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import policy
from descheduler_operator.strategies import cycle
from tests.bench.contenders import megabytes
from tests.bench.population import PLUGINS, SHAPES, Population

_ABOUT_TENFOLD = 13
_NODES_PLANNED = 40_000


def records_of(population):
    records = {kind: {} for kind in KINDS}
    for resource in population.objects():
        key, record = KINDS[resource["kind"]].read(msgspec.json.encode(resource))
        records[resource["kind"]][key] = record
    return records


def measure(size, shape):
    """The mean cycle, the memory that the cluster added, and the moves planned.

    Both sizes run for about as long, since a short run can fit between two of a shared machine's slow spells.
    """
    population, spec = Population(size, shape), read_resource(policy(PLUGINS))
    before, times = megabytes(os.getpid()), []
    collect_garbage_seldom()
    records = records_of(population)
    for _ in range(_NODES_PLANNED // size):
        started = time.perf_counter()
        gc.collect()
        moves = len(cycle.plan(Snapshot(records), spec, History(), time.time()).moves)
        times.append(time.perf_counter() - started)
    return fmean(times), megabytes(os.getpid()) - before, moves


def growth():
    """Yields each target, and whether it was met."""
    for shape in SHAPES:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large = pool.map(measure, (500, 5000), (shape, shape))
        print(
            f"{shape}: "
            + " -> ".join(
                f"{seconds:.2f} s, {memory:.0f} MB, {moves} moves" for seconds, memory, moves in (small, large)
            )
        )
        for what, factor in (("time", large[0] / small[0]), ("memory", large[1] / small[1])):
            yield f"{shape}: {what} grows about tenfold at most ({factor:.1f})", factor <= _ABOUT_TENFOLD
