"""What a cycle of all objectives costs on a settled cluster of 5,000 nodes, beside a cycle of eight strategies."""

import time

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.objectives import Objective
from tests.bench.growth import records_of
from tests.bench.population import PLUGINS, Population
from tests.bench.timing import timed
from tests.support.objectives import wanting
from tests.support.virtual import spec_of

_NODES, _MOST_TIMES, _TURNS = 5000, 3, 3


def _cycle(records, spec):
    seconds, plan = timed(lambda: cycle.plan(Snapshot(records), spec, History(), time.time()))
    return seconds, len(plan.moves)


def settled():
    """Yields each target, and whether it was met."""
    objects = list(Population(_NODES, "settled").objects())
    records, nodes = records_of(objects), [each for each in objects if each["kind"] == "Node"]
    for node in nodes:
        node["metadata"]["labels"]["karpenter.sh/nodepool"] = "general"
    managed = records | {"Node": records_of(nodes)["Node"]}
    specs = spec_of(PLUGINS), spec_of({}, **wanting(*(objective.value for objective in Objective)))
    print(f"\nA settled cluster of {_NODES:,} nodes")
    for name, cluster in (("fixed", records), ("with an autoscaler", managed)):
        turns = [[_cycle(cluster, spec) for spec in specs] for _ in range(_TURNS)]
        (strategies, _), (objectives, moves) = map(min, zip(*turns, strict=True))
        text = f"{objectives:.2f} s against {strategies:.2f} s, {moves} moves"
        yield (
            f"{name}, objectives take at most {_MOST_TIMES} times as long ({text})",
            objectives <= _MOST_TIMES * strategies,
        )
