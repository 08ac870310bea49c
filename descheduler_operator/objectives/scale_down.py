"""The order in which a workload's replicas should outlive a scale-down, by the objectives' own ranks.

Each rank is one stable sort, from the lowest rank to the highest, so that a lower one only chooses among equals.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

from descheduler_operator.autoscalers.low_tide import LowTide, Tides
from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.autoscalers.replicas import Scale, last_to_go_first, replicas_of, scaled_in
from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import Template
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.objectives import scale_down_rounds as rounds
from descheduler_operator.objectives.scale_down_rounds import Replica

# The survivors are drawn to the nodes that stay, and are themselves what makes a node stay. Passes go on until
# that settles, or the next look would write again. The later ones touch few workloads, so this is only a backstop.
_MOST_PASSES = 100


def survivors_first(
    snapshot: Snapshot, replicas: Mapping[Workload, list[Pod]], now: float
) -> dict[Workload, list[Pod]]:
    """Takes replicas of workloads that scale, each on a node that we know. At any size, the first ones should stay."""
    return _Ranker(snapshot, now).rank(replicas)


class _Standing(NamedTuple):
    """Of a node. The lowest is the surest to stay."""

    goes: bool
    may_go: bool
    lightness: int
    created: float
    name: str


class _Ranker:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot, self._nodes = snapshot, snapshot.nodes
        self._scales: dict[Workload, Scale] = scaled_in(snapshot).all()
        autoscalers = autoscalers_in(snapshot)
        self._tides, self._now = snapshot.derived(Tides), now
        self._sure: list[bool] = self._tides.sure_to_stay(now).tolist()
        self._leaving = self._nodes.cordoned | ~self._nodes.ready | autoscalers.being_removed
        self._domains = cache(lambda key: self._nodes.domains(key).of_node.tolist())
        self._spreads = cache(self._find_spreads)

    def rank(self, wanted: Mapping[Workload, list[Pod]]) -> dict[Workload, list[Pod]]:
        # It starts from the orders that we gave, so that a cluster that has not changed keeps them.
        orders = {workload: list(map(self._replica, last_to_go_first(pods))) for workload, pods in wanted.items()}
        unranked, standings = list(self._surplus_of_the_others(wanted)), None
        known = {each for each, pods in wanted.items() if len(pods) <= self._least(each) or any(p.rank for p in pods)}
        for _ in range(_MOST_PASSES):
            going = (order[self._least(each) :] if each in known else order for each, order in orders.items())
            surplus = (replica.pod for replica in chain.from_iterable(going))
            before, standings = standings, self._standings(self._tides.without(chain(unranked, surplus), self._now))
            if standings == before:
                break
            for workload, order in orders.items():
                if before is None or any(standings[r.node] != before[r.node] for r in order):
                    orders[workload] = self._ordered(order, standings)
            known = set(orders)
        return {workload: self._settled(order, self._least(workload)) for workload, order in orders.items()}

    def _settled(self, order: list[Replica], least: int) -> list[Pod]:
        placed = [replica for replica in order if not replica.is_misplaced]
        if placed:
            placed = rounds.near_to_the_present(placed, self._spreads(placed[0].pod.template), least)
        return [replica.pod for replica in (*placed, *order[len(placed) :])]

    def _least(self, workload: Workload) -> int:
        return self._scales[workload].least

    def _replica(self, pod: Pod) -> Replica:
        nodes, template = self._nodes, pod.template
        node = nodes.index[pod.node]
        is_allowed = nodes.obeying(template.node_rule)[node] and nodes.tolerated(template.tolerations)[node]
        preference = float(nodes.preference(template.node_preferences)[node])
        return Replica(pod, node, bool(self._leaving[node] or not is_allowed), preference)

    # Cost: the nodes that will stay

    def _surplus_of_the_others(self, ranked: Mapping[Workload, list[Pod]]) -> Iterator[Pod]:
        for workload, scale in self._scales.items():
            if workload in ranked:
                yield from set(workload.pods).difference(ranked[workload])
            else:
                yield from last_to_go_first(replicas_of(workload))[scale.least :]

    def _standings(self, tide: LowTide) -> list[_Standing]:
        """By node. Only a doubling of its pods counts, or each that comes or goes would reorder its neighbours."""
        nodes = zip(tide.stays.tolist(), self._sure, tide.pods.tolist(), self._nodes.records, strict=True)
        return [
            _Standing(not stays, not is_sure, -int(pods).bit_length(), record.created, record.name)
            for stays, is_sure, pods, record in nodes
        ]

    # The ranks above it

    def _ordered(self, replicas: list[Replica], standings: list[_Standing]) -> list[Replica]:
        order = sorted(replicas, key=lambda r: (-r.preference, standings[r.node], -r.pod.rank, r.pod.name))
        misplaced, order = [r for r in order if r.is_misplaced], [r for r in order if not r.is_misplaced]
        if len(order) > 2:
            zones, *own = self._spreads(order[0].pod.template)
            # Even zones are worth no eviction unless the workload asks for them. A second node and zone always are.
            alike = groupby(order, lambda replica: (replica.preference, standings[replica.node].goes))
            order = [replica for _, equals in alike for replica in rounds.dealt(list(equals), zones)]
            order = rounds.second_elsewhere(rounds.second_elsewhere(order, range(self._nodes.size)), zones.domain_of)
            for spread in own:
                order = rounds.dealt(order, spread)
        return order + misplaced

    def _find_spreads(self, template: Template) -> list[rounds.Over]:
        """First zones, which count whether or not the workload says so. Then its own, the weightiest last."""
        own = [spread for spread in template.spreads if selectors.matches(spread.selector, template.labels)]
        repelling = (term for term in template.pod_preferences if term.weight < 0)
        soft = [(term.topology_key, 1) for term in repelling if self._snapshot.pods.selects(term, template)]
        soft += [(spread.topology_key, spread.max_skew) for spread in own if not spread.hard]
        hard = [(spread.topology_key, spread.max_skew) for spread in own if spread.hard]
        # Dealing to zones keeps the order within each, and so the spread over its nodes. That mostly satisfies all.
        in_turn = (each for spreads in (soft + hard, hard) for each in sorted(spreads, key=self._finest_first))
        spreads = [(names.ZONE, 1), *(spread for spread, _ in groupby(in_turn))]
        return [rounds.Over(self._domains(key), max(skew, 1)) for key, skew in spreads]

    def _finest_first(self, spread: tuple[str, int]) -> int:
        return -len(self._nodes.domains(spread[0]).values)
