"""Clusters in which what teams have written could multiply the planner's memory."""

from descheduler_operator.cluster.names import HOSTNAME
from descheduler_operator.sandbox.objects import node
from tests.support import shapes
from tests.support.world import World, retiring

PLUGINS = {**shapes.TAINTS, shapes.ANTI_AFFINITY: {}, shapes.SPREAD: {}}


def _term(selector, key=HOSTNAME):
    return {"topologyKey": key, "labelSelector": selector, "namespaceSelector": {}}


def _repelling(terms):
    return {"affinity": {"podAntiAffinity": {shapes.REQUIRED: list(terms)}}}


def _all_but(app):
    return {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [app]}]}


# What one pod may hold, given how many of it.
GREEDY = {
    "terms": lambda many: _repelling(_term(shapes.selecting(f"x{n}")) for n in range(many)),
    "wide terms": lambda many: _repelling(_term(_all_but(f"x{n}")) for n in range(many)),
    "topology keys": lambda many: _repelling(_term(shapes.selecting("web"), f"key{n}") for n in range(many)),
    "spreads": lambda many: {"topologySpreadConstraints": [shapes.spread("odd", f"key{n}") for n in range(many)]},
    "resources": lambda many: {"container": {"resources": {"requests": {f"x.test/r{n}": "1" for n in range(many)}}}},
}


def teams(nodes, namespaces, *, kept_apart=False):
    """A workload in each namespace, and one more that is to leave a tainted node."""
    world = World(retiring("old"), *(node(f"n{n}") for n in range(nodes))).run("web", {"old": 2})
    for n in range(namespaces):
        rule = _repelling([_term(shapes.selecting(f"app{n}"))]) if kept_apart else {}
        world.run(f"app{n}", {f"n{(n + step) % nodes}": 1 for step in range(3)}, namespace=f"team{n}", **rule)
    return world


def with_a_greedy_pod(world, shape, many):
    return world.run("odd", {"old": 1, "n0": 1}, namespace="greedy", **GREEDY[shape](many))
