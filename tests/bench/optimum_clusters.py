"""The clusters on which consolidation and making room are held against the optimum."""

import csv
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from descheduler_operator.sandbox import objects
from tests.support.world import World

GPU = "nvidia.com/gpu"
CREDIT = (
    "The trace is cluster-trace-gpu-v2023 of github.com/alibaba/clusterdata: Weng et al., "
    '"Beware of Fragmentation", USENIX ATC 2023.'
)
COSTS = {"perHour": {"cpu": 1, GPU: 12}}
_MOST_PODS = 110


class Size(NamedTuple):
    millicores: int
    mebibytes: int
    gpus: int = 0

    @property
    def worth(self):
        return self.millicores / 1000 + 12 * self.gpus

    @property
    def vector(self):
        return np.array([*self, 1])


class Layout(NamedTuple):
    nodes: list[Size]
    pods: list[tuple[Size, int]]  # each with its node

    @property
    def free(self):
        free = np.array([[*node, _MOST_PODS] for node in self.nodes])
        for size, node in self.pods:
            free[node] -= size.vector
        return free

    def node_objects(self):
        return [
            objects.node(name_of(number), f"{cpu}m", f"{memory}Mi", resources={GPU: str(gpus)} if gpus else {})
            for number, (cpu, memory, gpus) in enumerate(self.nodes)
        ]

    def workloads(self):
        """Pods of one size make a Deployment. Yields each with its pods by node."""
        for number, size in enumerate(sorted({size for size, _ in self.pods})):
            places = Counter(name_of(node) for other, node in self.pods if other == size)
            yield deployment(f"app{number}", size, places.total()), places

    def world(self):
        world = World(*self.node_objects())
        for workload, places in self.workloads():
            world.place(workload, places)
        return world


def name_of(node):
    return f"node-{node:04}"


def deployment(app, size, replicas):
    asks = {"cpu": f"{size.millicores}m", "memory": f"{size.mebibytes}Mi"}
    gpus = {GPU: str(size.gpus)} if size.gpus else {}
    return objects.deployment(app, replicas, container={"resources": {"requests": asks | gpus, "limits": gpus}})


def read_trace(folder):
    """The sizes of its nodes and of its pods. A pod that shares a GPU takes a whole one."""

    def sizes(name, gpus):
        with (Path(folder) / name).open(encoding="utf-8-sig", newline="") as file:
            return [Size(int(r["cpu_milli"]), int(r["memory_mib"]), int(r[gpus])) for r in csv.DictReader(file)]

    return sizes("openb_node_list_all_node.csv", "gpu"), sizes("openb_pod_list_default.csv", "num_gpu")


def generated_sizes(seed):
    """A mix of general, memory-heavy and GPU machines, and of pods for them."""
    rng = random.Random(seed)
    machines = [Size(8000, 32768), Size(16000, 65536), Size(16000, 131072), Size(32000, 65536)]
    machines += [Size(16000, 65536, 1), Size(48000, 196608, 4)]
    pods = []
    for _ in range(40):
        gpus = rng.choice([0, 0, 0, 0, 1, 1])
        millicores = rng.choice([2000, 4000, 6000] if gpus else [500, 1000, 2000, 3000, 4000])
        pods.append(Size(millicores, millicores * rng.choice([1, 2, 4, 6]), gpus))
    return machines * 300, pods


def thinned(machines, shapes, count, seed):
    """Pods are spread over a sample of the nodes until 70% of the GPUs are taken, and then a third of them end."""
    rng = random.Random(seed)
    nodes, pods = rng.sample(machines, count), []
    free = Layout(nodes, []).free
    capacity, misses = free.copy(), 0
    while free[:, 2].sum() > 0.3 * capacity[:, 2].sum() and misses < 1000:
        size = rng.choice(shapes)
        fits = (free >= size.vector).all(axis=1)
        if fits.any():
            node = int(np.argmax(np.where(fits, ((free - size.vector) / capacity.clip(1))[:, :2].sum(axis=1), -1)))
            free[node] -= size.vector
            pods.append((size, node))
        misses += not fits.any()
    return Layout(nodes, rng.sample(pods, len(pods) * 2 // 3))


def crowded(count, share, seed, pods_each=30):
    """Nodes of 16 cores, each with about this share taken by small pods."""
    rng = random.Random(seed)
    mean = 16000 * share / pods_each
    cores = [int(mean / 3.5 * rng.choice([1, 2, 2, 4, 4, 8]) * rng.uniform(0.8, 1.2)) for _ in range(count * 6)]
    pods = []
    for node in range(count):
        used = 0
        while used + (millicores := rng.choice(cores)) <= min(16000, 16000 * share + mean / 2):
            used += millicores
            pods.append((Size(millicores, 2 * millicores), node))
    return Layout([Size(16000, 65536)] * count, pods)
