"""A cluster where the strategies want nearly every pod, and only the last two that they come to can move."""

from descheduler_operator.sandbox import objects
from tests.support import shapes
from tests.support.paper import node_name, workload

PLUGINS = shapes.TAINTS | shapes.low(20, 60)
SPEC = {"schedulers": {"default-scheduler": "Packing"}}
NEEDLES = {"unpinned-0", "wants-a-spare-0"}
_PODS_A_NODE, _REPLICAS = 30, 10


def haystack(size):
    """Of 10 nodes, 6 are overloaded, 3 retiring and 1 spare. `size` is a multiple of 100.

    The pods of a retiring node are pinned to the retiring nodes, so they fit nowhere. Those of an overloaded node fit
    a spare one, but the scheduler packs, and would put them on another overloaded node.
    """
    hot, retiring, spare = ([n for n in range(size) if n % 10 in digits] for digits in (range(6), (6, 7, 8), (9,)))
    for pool, numbers in {"hot": hot, "retiring": retiring, "spare": spare}.items():
        taints = [shapes.taint()] if pool == "retiring" else []
        for number in numbers:
            cpu = "17" if number == hot[-1] else "16"  # the least overloaded, and so the last
            yield objects.node(
                node_name(number), cpu, "64Gi", zone=f"zone{number % 3}", labels={"pool": pool}, taints=taints
            )
    for numbers, cpu, rules in ((hot, 390, {}), (retiring, 200, {"nodeSelector": {"pool": "retiring"}})):
        for first in range(0, len(numbers), _REPLICAS):
            nodes = numbers[first : first + _REPLICAS]
            for turn in range(_PODS_A_NODE):
                size_of_it = {"cpu": f"{cpu + turn}m", "memory": f"{256 + (first + turn) % 512}Mi"}
                yield from workload(f"hay-{nodes[0]}-{turn}", nodes, **size_of_it, **rules)
    yield from workload("unpinned", [retiring[-1], spare[0]], cpu="200m", memory="256Mi")
    preference = shapes.on_nodes("pool", "spare", weight=100)
    yield from workload("wants-a-spare", [hot[-1], spare[1]], cpu="380m", memory="256Mi", affinity=preference)
