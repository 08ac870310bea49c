"""The order in which a workload's replicas should outlive a scale-down, by the objectives' own ranks.

Each rank is one stable sort, from the lowest rank to the highest, so that a lower one only chooses among equals.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.autoscalers.replicas import Scale, last_to_go_first, replicas_of, scaled_in
from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import NODE_NAME, Template
from descheduler_operator.cluster.workloads import Workload

# The survivors are drawn to the nodes that stay, and are themselves what makes a node stay. That settles quickly.
_MOST_ROUNDS = 6


class _Replica(NamedTuple):
    pod: Pod
    node: int
    is_misplaced: bool  # its node is on its way out, or it breaks a hard rule there
    preference: float


def survivors_first(snapshot: Snapshot, replicas: Mapping[Workload, list[Pod]]) -> dict[Workload, list[Pod]]:
    """Takes replicas of workloads that scale, each on a node that we know. At any size, the first ones should stay."""
    return _Ranker(snapshot).rank(replicas)


class _Ranker:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._nodes = snapshot, snapshot.nodes
        self._scales: dict[Workload, Scale] = scaled_in(snapshot).all()
        autoscalers = autoscalers_in(snapshot)
        self._kept: list[bool] = autoscalers.kept.tolist()
        self._leaving = self._nodes.cordoned | ~self._nodes.ready | autoscalers.being_removed
        self._domains = cache(lambda key: self._nodes.domains(key).of_node.tolist())

    def rank(self, wanted: Mapping[Workload, list[Pod]]) -> dict[Workload, list[Pod]]:
        # It starts from the orders that we gave, so that a cluster that has not changed keeps them.
        orders = {workload: list(map(self._replica, last_to_go_first(pods))) for workload, pods in wanted.items()}
        fixed, standings = self._fixed_pods(wanted), None
        known = {each for each, pods in wanted.items() if len(pods) <= self._least(each) or any(p.rank for p in pods)}
        for _ in range(_MOST_ROUNDS):
            survivors = (replica.node for each in known for replica in orders[each][: self._least(each)])
            before, standings = standings, self._standings(fixed + Counter(survivors))
            if standings == before:
                break
            for workload, order in orders.items():
                if before is None or any(standings[r.node] != before[r.node] for r in order):
                    orders[workload] = self._ordered(order, standings)
            known = set(orders)
        return {workload: [replica.pod for replica in order] for workload, order in orders.items()}

    def _least(self, workload: Workload) -> int:
        return self._scales[workload].least

    def _replica(self, pod: Pod) -> _Replica:
        nodes, template = self._nodes, pod.template
        node = nodes.index[pod.node]
        is_allowed = nodes.obeying(template.node_rule)[node] and nodes.tolerated(template.tolerations)[node]
        preference = float(nodes.preference(template.node_preferences)[node])
        return _Replica(pod, node, bool(self._leaving[node] or not is_allowed), preference)

    # Cost: the nodes that will stay

    def _fixed_pods(self, ranked: Mapping[Workload, list[Pod]]) -> Counter[int]:
        """By node, the pods that no scale-down removes, but for those of the ranked workloads. Batch work ends."""
        passing = {pod.uid for workload in ranked for pod in workload.pods}
        for workload, scale in self._scales.items():
            if workload not in ranked:
                passing.update(pod.uid for pod in last_to_go_first(replicas_of(workload))[scale.least :])
        pods, index = self._snapshot.pods.records, self._nodes.index
        staying = (pod for pod in pods if pod.uid not in passing and pod.is_tenant and not pod.template.is_batch)
        return Counter(index[pod.node] for pod in staying if pod.node in index)

    def _standings(self, staying: Counter[int]) -> list[tuple[bool, int, float, int]]:
        """By node, a key that is lowest for the surest to stay: the one that it would take most evictions to empty.

        Only a doubling counts, or each pod that comes or goes would change the order of all its neighbours.
        """
        return [
            (not self._kept[node], -staying[node].bit_length(), record.created, node)
            for node, record in enumerate(self._nodes.records)
        ]

    # The ranks above it

    def _ordered(self, replicas: list[_Replica], standings: list[tuple[bool, int, float, int]]) -> list[_Replica]:
        order = sorted(replicas, key=lambda r: (-r.preference, standings[r.node], -r.pod.rank, r.pod.name))
        misplaced, order = [r for r in order if r.is_misplaced], [r for r in order if not r.is_misplaced]
        if len(order) > 2:
            order = _second_elsewhere(order, self._domains(NODE_NAME))
            for key, max_skew in self._spreads(order[0].pod.template):
                order = _dealt(order, self._domains(key), max_skew)
        return order + misplaced

    def _spreads(self, template: Template) -> Iterator[tuple[str, int]]:
        """Each key with its greatest skew, the weightiest last. Zones count whether or not the workload says so."""
        own = [spread for spread in template.spreads if selectors.matches(spread.selector, template.labels)]
        repelling = (term for term in template.pod_preferences if term.weight < 0)
        soft = [(term.topology_key, 1) for term in repelling if self._snapshot.pods.selects(term, template)]
        soft += [(spread.topology_key, spread.max_skew) for spread in own if not spread.hard]
        hard = [(spread.topology_key, spread.max_skew) for spread in own if spread.hard]
        # Dealing to zones keeps the order within each, and so the spread over its nodes. That mostly satisfies all.
        for spreads in ([(names.ZONE, 1), *soft, *hard], soft, hard):
            yield from sorted(spreads, key=self._finest_first)

    def _finest_first(self, spread: tuple[str, int]) -> int:
        return -len(self._nodes.domains(spread[0]).values)


def _dealt(order: list[_Replica], domain_of: list[int], max_skew: int) -> list[_Replica]:
    """In rounds that take `max_skew` from each domain. So the first n are as even as any n can be, to within that."""
    taken: dict[int, int] = {}

    def round_of(replica: _Replica) -> int:
        domain = domain_of[replica.node]
        taken[domain] = taken.get(domain, -1) + 1
        return taken[domain] // max(max_skew, 1)

    rounds = list(map(round_of, order))
    return [order[place] for place in sorted(range(len(order)), key=rounds.__getitem__)]


def _second_elsewhere(order: list[_Replica], domain_of: list[int]) -> list[_Replica]:
    """So that no size above one has every replica in one domain."""
    first = domain_of[order[0].node]
    place = next((place for place, replica in enumerate(order) if domain_of[replica.node] != first), 1)
    return [order[0], order[place], *order[1:place], *order[place + 1 :]]
