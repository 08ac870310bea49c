"""Moves pods in a snapshot, with no scheduler and no time. It is far quicker than a simulation, and rougher."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from msgspec import structs

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import Sample
from descheduler_operator.planning.plan import Move


def moved(start: Snapshot, landings: Iterable[tuple[Move, str | None]], placed: Mapping[str, str]) -> Snapshot:
    """A pod that lands nowhere is gone. `placed` gives a node to Pending pods, by key."""
    pods, shifts = dict(start.of_kind("Pod")), defaultdict[str, Counter[str]](Counter)
    for move, node in landings:
        pod = pods.pop(move.pod.key, move.pod)
        shifts[pod.node].subtract(move.usage)
        if node:
            pods[pod.key] = structs.replace(pod, node=node)
            shifts[node].update(move.usage)
    pods |= {key: structs.replace(pods[key], node=node) for key, node in placed.items()}

    def shifted(node: str, sample: Sample) -> Sample:
        return sample._replace(usage={name: used + shifts[node][name] for name, used in sample.usage.items()})

    readings = start.usage.kubernetes
    nodes = {node: tuple(shifted(node, sample) for sample in samples) for node, samples in readings.nodes.items()}
    usage = replace(start.usage, kubernetes=replace(readings, nodes=nodes))
    return Snapshot(start.given | {"Pod": pods}, usage, start.version)
