"""How the caches and the planner grow from 500 to 5,000 nodes, in each shape. No API server takes part."""

import gc
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from statistics import fmean

import msgspec

from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.operator import collect_garbage_seldom
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import policy
from tests.bench.contenders import megabytes
from tests.bench.population import PLUGINS, SHAPES, Population

_ABOUT_TENFOLD = 13
_SIZES, _ROUNDS = (500, 5000), 10
_fresh_process = partial(ProcessPoolExecutor, 1, get_context("spawn"))  # a fork would inherit our peak memory


def records_of(resources):
    records = {kind: {} for kind in KINDS}
    for resource in resources:
        key, record = KINDS[resource["kind"]].read(msgspec.json.encode(resource))
        records[resource["kind"]][key] = record
    return records


@cache
def _cluster(size, shape):
    population, before = Population(size, shape), megabytes(os.getpid())
    collect_garbage_seldom()
    return records_of(population.objects()), before


def turn(size, shape):
    """The mean cycle over 5,000 nodes' worth of them, the memory that the cluster added, and the moves planned."""
    (records, before), spec = _cluster(size, shape), read_resource(policy(PLUGINS))
    cycles, started = _SIZES[-1] // size, time.perf_counter()
    for _ in range(cycles):
        gc.collect()
        moves = len(cycle.plan(Snapshot(records), spec, History(), time.time()).moves)
    return (time.perf_counter() - started) / cycles, megabytes(os.getpid()) - before, moves


def measure(shape):
    """Each size has a process, and they take turns, so that a shared machine's slow spells fall on both."""
    with _fresh_process() as small, _fresh_process() as large:
        rounds = [
            [process.submit(turn, size, shape).result() for process, size in zip((small, large), _SIZES, strict=True)]
            for _ in range(_ROUNDS)
        ]
    return [(fmean(seconds for seconds, *_ in turns), *turns[-1][1:]) for turns in zip(*rounds, strict=True)]


def growth():
    """Yields each target, and whether it was met."""
    for shape in SHAPES:
        small, large = measure(shape)
        print(
            f"{shape}: "
            + " -> ".join(
                f"{seconds:.2f} s, {memory:.0f} MB, {moves} moves" for seconds, memory, moves in (small, large)
            )
        )
        for what, factor in (("time", large[0] / small[0]), ("memory", large[1] / small[1])):
            yield f"{shape}: {what} grows about tenfold at most ({factor:.1f})", factor <= _ABOUT_TENFOLD
