"""What ranking takes at 150,000 pods, when every workload and every node scales. No API server takes part."""

import time
from itertools import chain

from msgspec.structs import replace

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.operator import collect_garbage_seldom
from descheduler_operator.engine import ranks
from descheduler_operator.engine.state import Policy
from descheduler_operator.ledger.history import History
from descheduler_operator.simulation.advice.policy import AdvisedPolicy, Permission
from tests.bench.growth import records_of
from tests.bench.population import Population
from tests.support.scaling import scaler

_NODES, _ONE_POD_IN = 5000, 100


def _scalers(population):
    for workload in population.workloads:
        size = len(workload.nodes)
        resource = scaler(workload.name, max(1, size // 3), 2 * size, "Deployment")
        resource["metadata"]["namespace"] = workload.namespace
        yield resource


def _under_karpenter(resource):
    if resource["kind"] == "Node":
        resource["metadata"]["labels"]["karpenter.sh/nodepool"] = "general"
    return resource


def _rank(records, when):
    spec = AdvisedPolicy(frozenset({Permission.STEERING})).spec.model_copy(update={"dry_run": False})
    started = time.process_time()
    writes = ranks.writes(Snapshot(records), {"advised": Policy(name="advised", spec=spec)}, History(), time.time())
    seconds, minutes = time.process_time() - started, len(writes) / ranks.WRITES_A_SECOND / 60
    print(f"{when}: {seconds:.1f} s of CPU, and {len(writes):,} writes, which take {minutes:.0f} minutes")
    for pod, rank in writes:
        records["Pod"][pod.key] = replace(pod, rank=rank)
    return len(writes)


def ranking():
    """Yields each target, and whether it was met."""
    population = Population(_NODES, "settled")
    collect_garbage_seldom()
    records = records_of(chain(map(_under_karpenter, population.objects()), _scalers(population)))
    _rank(records, "The first order")
    yield "a cluster that has not changed gets no write", not _rank(records, "Unchanged")
    pods = records["Pod"]
    replaced = list(pods)[::_ONE_POD_IN]
    for key, other in zip(replaced, reversed(replaced), strict=True):
        pods[key] = replace(pods[key], rank=0, node=pods[other].node)
    _rank(records, f"With {len(replaced):,} pods replaced")
