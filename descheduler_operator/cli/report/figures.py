"""The report's two kinds of picture, as plain values for the template to draw."""

from collections import defaultdict
from typing import NamedTuple

from descheduler_operator.autoscalers.cluster_autoscaler import GROUP_LABELS
from descheduler_operator.autoscalers.karpenter import POOL_LABEL
from descheduler_operator.cluster.records import Node
from descheduler_operator.planning.findings import HOT_PERCENT, Kind
from descheduler_operator.planning.plan import NodeReport
from descheduler_operator.simulation.advice.progress import Point
from descheduler_operator.simulation.result import NodeChange, Simulation

_SHADES = ((25, "light"), (50, "half"), (70, "busy"), (HOT_PERCENT, "full"))
_POOL_LABELS = (POOL_LABEL, *GROUP_LABELS, "doks.digitalocean.com/node-pool", "pool")
_WIDTH, _HEIGHT = 200, 60  # of a chart's plot, as in the template


class Tile(NamedTuple):
    name: str
    load: str
    pods: int
    shade: str


class NodeGroup(NamedTuple):
    pool: str
    zone: str
    before: list[Tile]
    after: list[Tile]  # the same nodes in the same order


class Chart(NamedTuple):
    label: str
    first: int
    last: int
    evictions: int
    points: list[tuple[float, float]]


def node_groups(simulation: Simulation) -> list[NodeGroup]:
    table, members = simulation.before.nodes, defaultdict[tuple[str, str], list[NodeChange]](list)
    for node in sorted(simulation.nodes, key=lambda node: (-_load(node.before), node.name)):
        members[_pool_of(table.records[table.index[node.name]]), node.zone].append(node)
    lost = set(table.names_of(~table.ready))
    return [
        NodeGroup(
            *place,
            before=[_tile(node.before, node.pods, lost) for node in members[place]],
            after=[_tile(node.after, node.pods_after, lost) for node in members[place]],
        )
        for place in sorted(members)
    ]


def _pool_of(node: Node) -> str:
    return next(filter(None, map(node.labels.get, _POOL_LABELS)), "")


def _load(node: NodeReport) -> float:
    return max(0, *(node.requested.get(name, 0) for name in ("cpu", "memory")), *node.used.values())


def _tile(node: NodeReport, pods: int, lost: set[str]) -> Tile:
    if node.name in lost:
        return Tile(node.name, "NotReady", pods, "lost")
    load = _load(node)
    shade = next((name for most, name in _SHADES if load <= most), "hot")
    return Tile(node.name, f"{load:.0f}%", pods, shade if pods or shade == "hot" else "empty")


def chart(kind: Kind, points: list[Point]) -> Chart:
    evictions, most = points[-1].evictions, max(point.cases for point in points)
    drawn = [(round(_WIDTH * p.evictions / evictions, 1), round(_HEIGHT * (1 - p.cases / most), 1)) for p in points]
    return Chart(kind.label, points[0].cases, points[-1].cases, evictions, drawn)
