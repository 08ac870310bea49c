"""The integer programs. They know only resources, and may put any pod wherever it fits."""

from collections import Counter, defaultdict
from typing import NamedTuple

import highspy
import numpy as np


class Solved(NamedTuple):
    best: float  # of the best solution that was found in time
    bound: float  # no solution is better than this


def _solver(seconds):
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("threads", 1)
    solver.setOptionValue("time_limit", float(seconds))
    solver.setOptionValue("mip_rel_gap", 0.001)
    return solver


def _solved(solver):
    info = solver.getInfo()
    return Solved(info.objective_function_value, info.mip_dual_bound)


def most_worth(layout, evictions=None, seconds=60):
    """The most worth that emptying whole nodes frees. A node that is empty already is worth nothing, and stays so."""
    solver, free = _solver(seconds), layout.free
    counts = Counter(layout.pods)
    emptied = {node: solver.addBinary() for node in sorted({node for _, node in counts})}
    arriving = defaultdict(list)
    for size in sorted({size for size, _ in counts}):
        leaving = [(number, emptied[node]) for (other, node), number in counts.items() if other == size]
        landings = []
        for node in emptied:
            asked = size.vector > 0
            if most := min(int((free[node][asked] // size.vector[asked]).min()), sum(n for n, _ in leaving)):
                landings.append(solver.addIntegral(ub=most))
                arriving[node].append((size.vector, landings[-1]))
        solver.addConstr(solver.qsum([*landings, *(-number * variable for number, variable in leaving)]) == 0)
    for node, landings in arriving.items():
        for resource in np.flatnonzero(free[node]):
            shares = [float(size[resource] / free[node][resource]) * n for size, n in landings if size[resource]]
            solver.addConstr(solver.qsum([*shares, emptied[node]]) <= 1)
    if evictions is not None:
        solver.addConstr(solver.qsum(number * emptied[node] for (_, node), number in counts.items()) <= evictions)
    solver.maximize(solver.qsum(layout.nodes[node].worth * variable for node, variable in emptied.items()))
    return _solved(solver)


def fewest_evictions(layout, waiting, places, seconds=60):
    """A lower bound on the evictions that open so many places for pods of one size.

    Displaced pods need only fit the other nodes' room in total, so the true optimum can be higher, and never lower.
    """
    solver, free = _solver(seconds), layout.free
    opened = [solver.addIntegral(ub=places) for _ in layout.nodes]
    leaving = defaultdict(list)
    for (size, node), number in Counter(layout.pods).items():
        leaving[node].append((size.vector, solver.addIntegral(ub=number)))
    for node, number in enumerate(opened):
        for resource in np.flatnonzero(waiting.vector):
            unit = float(waiting.vector[resource])
            freed = [float(size[resource]) / unit * n for size, n in leaving[node]]
            solver.addConstr(solver.qsum([*freed, -1 * number]) >= -float(free[node][resource]) / unit)
    solver.addConstr(solver.qsum(opened) == places)
    solver.minimize(solver.qsum(n for pods in leaving.values() for _, n in pods))
    return _solved(solver)
