"""Clusters that are hard to plan for, each with its policy. Every one has 30 pods a node."""

import heapq
import random
from dataclasses import dataclass, field, replace
from itertools import count

from descheduler_operator.cluster.names import HOSTNAME
from descheduler_operator.sandbox import objects
from tests.bench.optimum_clusters import Layout, Size
from tests.support import paper, shapes

_MILLICORES, _PODS_A_NODE = 16_000, 30
BALANCING = shapes.TAINTS | {"RemoveDuplicates": {}, shapes.ANTI_AFFINITY: {}, shapes.SPREAD: {}} | shapes.low(20, 70)
MAKING_ROOM, CONSOLIDATING = {"MakeRoomForPendingPods": {"minPendingSeconds": 300}}, shapes.high(30)


@dataclass(frozen=True, kw_only=True)
class Shape:
    plugins: dict
    loads: dict  # by the percent of CPU requested, the percent of the nodes that have it
    steers: bool = False
    replicas: tuple = (2, 3, 3, 6, 12)
    namespaces: int = 10
    rule: str = ""  # "spread" or "apart", by hostname. One workload in 100 breaks it
    budgets: bool = False
    pending: dict = field(default_factory=dict)  # by cores, how many pods wait. Those listed later are newer

    def policy(self):
        return objects.policy(self.plugins, steering=shapes.STEERING if self.steers else {})

    def objects(self, size):
        rng = random.Random(size)
        for number in range(self.namespaces):
            yield shapes.resource("v1", "Namespace", f"team{number}")
        for number in range(size):
            yield objects.node(paper.node_name(number), f"{_MILLICORES}m", "64Gi", zone=f"zone{number % 3}")
        for number, (millicores, nodes) in enumerate(self._layout(size, rng)):
            yield from self._workload(f"app{number}", number, millicores, nodes)
        for day, (cores, pods) in enumerate(self.pending.items(), 1):
            for number in range(0, pods, 3):
                nodes, created = [None] * min(3, pods - number), f"2024-02-{day:02}T00:00:00Z"
                yield from self._workload(f"waiting{day}-{number}", number, cores * 1000, nodes, created=created)

    def layout(self, size):
        """The nodes and the running pods alone, as the integer program takes them."""
        workloads = enumerate(self._layout(size, random.Random(size)))
        pods = [(_size_of(number, millicores), node) for number, (millicores, nodes) in workloads for node in nodes]
        return Layout([Size(_MILLICORES, 65536)] * size, pods)

    def _layout(self, size, rng):
        """Each workload's size, and its replicas' nodes: those that have the most left to fill."""
        percents = [percent for percent, share in self.loads.items() for _ in range(size * share // 100)]
        rng.shuffle(percents)
        unfilled = [(-percent * _MILLICORES // 100, node) for node, percent in enumerate(percents) if percent]
        heapq.heapify(unfilled)
        left = size * _PODS_A_NODE - sum(self.pending.values())
        mean = sum(percents) * _MILLICORES / 100 / left
        for number in count():
            if (replicas := min(left, rng.choice(self.replicas))) <= 0:
                return
            left, millicores = left - replicas, int(mean * rng.choice([2, 4, 4, 8, 8, 16]) / 7 * rng.uniform(0.8, 1.2))
            hosts = [heapq.heappop(unfilled) for _ in range(replicas)]
            nodes = [node for lack, node in hosts if millicores <= _MILLICORES * (100 - percents[node]) // 100 - lack]
            if self.rule and number % 100 == 0 and len(nodes) > 1:
                nodes[1] = nodes[0]
            for lack, node in hosts:
                heapq.heappush(unfilled, (lack + millicores * nodes.count(node), node))
            if nodes:
                yield millicores, nodes

    def _workload(self, app, number, millicores, nodes, **options):
        namespace = f"team{number % self.namespaces}"
        if self.rule == "spread":
            options["topologySpreadConstraints"] = [shapes.spread(app, HOSTNAME)]
        elif self.rule == "apart":
            options["affinity"] = shapes.apart(app)
        size = {"cpu": f"{millicores}m", "memory": f"{_size_of(number, millicores).mebibytes}Mi"}
        yield from paper.workload(app, nodes, namespace=namespace, **size, **options)
        if self.budgets:
            status = {"currentHealthy": len(nodes), "desiredHealthy": len(nodes) - 1, "disruptionsAllowed": 1}
            budget = shapes.budget(app, status=status, maxUnavailable=1)
            budget["metadata"]["namespace"] = namespace
            yield budget


def _size_of(workload, millicores):
    return Size(millicores, 2 * millicores + workload % 50)


_GROWN = Shape(plugins=BALANCING, loads={75: 90, 0: 10})
_SMALL = replace(_GROWN, replicas=(2, 3))
_WAITING = Shape(plugins=MAKING_ROOM, loads={85: 100}, steers=True, pending={4: 300})
_FULL = Shape(plugins=CONSOLIDATING, loads={92: 85, 25: 15}, steers=True)
SHAPES = {
    "balanced": replace(_GROWN, loads={55: 100}),
    "small": _SMALL,
    "spread": replace(_GROWN, rule="spread"),
    "antiaffinity": replace(_GROWN, rule="apart"),
    "anti-one": replace(_GROWN, rule="apart", namespaces=1),
    "pdb": replace(_SMALL, budgets=True),
    "pdb-one": replace(_SMALL, budgets=True, namespaces=1),
    "pending": _WAITING,
    "pending-nosteer": replace(_WAITING, steers=False),
    "pending-tight": replace(_WAITING, loads={95: 100}),
    "pending-big": replace(_WAITING, loads={70: 100}, pending={8: 300}),
    "pending-huge": replace(_WAITING, loads={70: 100}, pending={12: 300}),
    "starved": replace(_WAITING, pending={64: 20, 4: 1}),
    "starved-19": replace(_WAITING, pending={64: 19, 4: 1}),
    "full": _FULL,
    "full-nosteer": replace(_FULL, steers=False),
    "full-tight": replace(_FULL, loads={97: 97, 25: 3}),
    "light": replace(_FULL, loads={25: 100}),
    "pack": replace(_FULL, loads={60: 70, 25: 30}),
}
# What one cycle must achieve at 100 nodes and at 1,000, so that no plan is quick by doing less.
LEAST_USEFUL = {
    "balanced": (0, 0),
    "small": (101, 880),
    "spread": (101, 860),
    "antiaffinity": (101, 860),
    "anti-one": (102, 861),
    "pdb": (101, 880),
    "pdb-one": (101, 879),
    "pending": (43, 44),
    "pending-nosteer": (3, 6),
    "pending-tight": (7, 44),
    "pending-big": (25, 44),
    "pending-huge": (8, 44),
    "starved": (1, 1),
    "starved-19": (1, 1),
    "full": (13, 45),
    "full-nosteer": (0, 0),
    "full-tight": (1, 23),
    "light": (45, 45),
    "pack": (27, 45),
}
