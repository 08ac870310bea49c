"""Consolidation and making room through `simulate`, beside the integer program's optimum."""

import argparse
import sys
from typing import NamedTuple

from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox import objects
from descheduler_operator.simulation.run import simulate
from tests.bench import optimum_clusters as clusters
from tests.bench.optimum_programs import fewest_evictions, most_worth
from tests.bench.shapes_of_clusters import SHAPES
from tests.support.shapes import STEERING
from tests.support.world import NOW, World

# Some sizes have a single pod, and the integer program may move any.
SETTINGS = {"steering": STEERING, "costs": clusters.COSTS, "safeguards": {"singleReplica": "Evict"}}
OF_THE_OPTIMUM, OF_THE_UNLIMITED, MOST_EVICTIONS = 0.97, 0.94, 1.05


class Bought(NamedTuple):
    evictions: int
    moved_twice: int
    gain: float  # the worth freed, or the pods placed


def packing_plugins(minimum):
    return {"HighNodeUtilization": {"thresholds": {"cpu": 100, "memory": 100}, "minSavingsPerEviction": minimum}}


def _simulate(world, plugins, **spec):
    policy = read_resource(objects.policy(plugins, **SETTINGS, **spec))
    simulation = simulate(world.snapshot(), [("default", policy)], History(), NOW)
    assert simulation.settled
    moved = [eviction.move.pod.key for eviction in simulation.evictions]
    return simulation, len(moved), len(moved) - len(set(moved))


def consolidate(layout, minimum, scheduler="Spreading"):
    simulation, *moves = _simulate(
        layout.world(), packing_plugins(minimum), schedulers={"default-scheduler": scheduler}
    )
    return Bought(*moves, simulation.savings_per_hour)


def make_room(layout, size, waiting):
    world = layout.world().place(clusters.deployment("waiting", size, waiting), {"": waiting})
    simulation, *moves = _simulate(world, {"MakeRoomForPendingPods": {}})
    return Bought(*moves, waiting - len(simulation.after.unscheduled))


def _row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _heading(*cells):
    print()
    _row(*cells)
    _row(*("---" for _ in cells))


def _consolidation(name, layout, minima, seconds):
    """Yields whether each run met its target. A share is of the solver's bound, so it errs against us."""
    unlimited = most_worth(layout, None, seconds)
    solved = {}
    for scheduler in ("Spreading", "Packing"):
        for minimum in minima:
            evictions, twice, worth = consolidate(layout, minimum, scheduler)
            if evictions not in solved:
                solved[evictions] = most_worth(layout, evictions, seconds)
            best, bound = solved[evictions]
            share, of_all = worth / max(min(bound, unlimited.bound), 1), worth / unlimited.bound
            figures = (f"{figure:,.0f}" for figure in (worth, best, bound))
            _row(name, scheduler, minimum, evictions, twice, *figures, f"{share:.1%}", f"{of_all:.1%}")
            yield share >= OF_THE_OPTIMUM and not twice and (minimum > 0 or of_all >= OF_THE_UNLIMITED)


def _room_on_a_shape(name, nodes):
    shape = SHAPES[name]
    simulation, *moves = _simulate(World(*shape.objects(nodes)), shape.plugins)
    cores, pods = min(shape.pending.items())  # any larger fit no node
    bought = Bought(*moves, sum(shape.pending.values()) - len(simulation.after.unscheduled))
    return name, shape.layout(nodes), clusters.Size(1000 * cores, 2000 * cores), pods, bought


def _making_room(seconds):
    """Yields whether each run met its target. No solution need reach the lower bound, so that errs against us."""
    layout, size = clusters.crowded(24, 0.7, seed=1), clusters.Size(8000, 16000)
    runs = [("crowded", layout, size, 30, make_room(layout, size, 30))]
    runs += [
        _room_on_a_shape(name, 100) for name in ("starved", "pending", "pending-big", "pending-huge", "pending-tight")
    ]
    for name, layout, size, waiting, (evictions, twice, placed) in runs:
        least = round(fewest_evictions(layout, size, placed, seconds).bound) if placed else 0
        _row(name, len(layout.nodes), f"{waiting} of {size.millicores // 1000} cores", placed, evictions, twice, least)
        if name != "pending-tight":  # there the displaced pods hardly fit the gaps, which the bound overlooks
            yield placed > 0 and not twice and evictions <= MOST_EVICTIONS * least


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", metavar="FOLDER", help="the csv folder of Alibaba's cluster-trace-gpu-v2023")
    parser.add_argument("--seconds", type=float, default=60, help="the solver's time for each program")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["consolidation", "room"])
    args, met = parser.parse_args(), []
    if args.only != "room":
        cases = [("generated", clusters.thinned(*clusters.generated_sizes(args.seed), 100, args.seed), (0, 8, 16))]
        if args.trace:
            try:
                sizes = clusters.read_trace(args.trace)
            except (OSError, KeyError, ValueError) as error:
                parser.error(f"{args.trace} does not hold the trace: {error!r}")
            cases.insert(0, ("trace", clusters.thinned(*sizes, 300, args.seed), (0, 50, 80)))
        print(clusters.CREDIT if args.trace else "The trace is left out, since --trace names no folder.")
        ours = ("Cluster", "Scheduler", "Minimum", "Evictions", "Moved twice", "Worth freed")
        _heading(*ours, "HiGHS found", "Its bound", "Of that bound", "Of the bound with no limit")
        met += [verdict for case in cases for verdict in _consolidation(*case, args.seconds)]
    if args.only != "consolidation":
        _heading("Shape", "Nodes", "Waiting", "Placed", "Evictions", "Moved twice", "Lower bound")
        met += _making_room(args.seconds)
    print(f"\n{sum(met)} of {len(met)} runs met their targets.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
