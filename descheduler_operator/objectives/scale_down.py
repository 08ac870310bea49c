"""The order in which a workload's replicas should outlive a scale-down, by the objectives' own ranks.

Each rank is one stable sort, from the lowest rank to the highest, so that a lower one only chooses among equals.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import groupby

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.autoscalers.replicas import Scale, last_to_go_first, replicas_of, scaled_in
from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.autoscaler_opt_outs import autoscaler_opt_outs
from descheduler_operator.cluster.nodes import Mask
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


class _Ranker:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot, self._nodes = snapshot, snapshot.nodes
        self._scales: dict[Workload, Scale] = scaled_in(snapshot).all()
        autoscalers = autoscalers_in(snapshot)
        self._kept: list[bool] = (autoscalers.kept | self._pinned(now)).tolist()
        self._leaving = self._nodes.cordoned | ~self._nodes.ready | autoscalers.being_removed
        self._domains = cache(lambda key: self._nodes.domains(key).of_node.tolist())
        self._spreads = cache(self._find_spreads)

    def rank(self, wanted: Mapping[Workload, list[Pod]]) -> dict[Workload, list[Pod]]:
        # It starts from the orders that we gave, so that a cluster that has not changed keeps them.
        orders = {workload: list(map(self._replica, last_to_go_first(pods))) for workload, pods in wanted.items()}
        fixed, standings = self._fixed_pods(wanted), None
        known = {each for each, pods in wanted.items() if len(pods) <= self._least(each) or any(p.rank for p in pods)}
        for _ in range(_MOST_PASSES):
            survivors = (replica.node for each in known for replica in orders[each][: self._least(each)])
            before, standings = standings, self._standings(fixed + Counter(survivors))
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

    def _pinned(self, now: float) -> Mask:
        """The nodes of pods that forbid a drain, and that neither end nor go in a scale-down."""
        snapshot = self._snapshot
        annotated = snapshot.pods.having(lambda template: bool(template.annotations) and not template.is_batch)
        pinning = (pod for pod in annotated if pod.is_tenant and autoscaler_opt_outs(pod, now))
        return self._nodes.named(pod.node for pod in pinning if snapshot.workloads.of(pod) not in self._scales)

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

    def _ordered(self, replicas: list[Replica], standings: list[tuple[bool, int, float, int]]) -> list[Replica]:
        order = sorted(replicas, key=lambda r: (-r.preference, standings[r.node], -r.pod.rank, r.pod.name))
        misplaced, order = [r for r in order if r.is_misplaced], [r for r in order if not r.is_misplaced]
        if len(order) > 2:
            order = rounds.second_elsewhere(order)
            for spread in self._spreads(order[0].pod.template):
                order = rounds.dealt(order, spread)
        return order + misplaced

    def _find_spreads(self, template: Template) -> list[rounds.Over]:
        """The weightiest last. Zones count whether or not the workload says so."""
        own = [spread for spread in template.spreads if selectors.matches(spread.selector, template.labels)]
        repelling = (term for term in template.pod_preferences if term.weight < 0)
        soft = [(term.topology_key, 1) for term in repelling if self._snapshot.pods.selects(term, template)]
        soft += [(spread.topology_key, spread.max_skew) for spread in own if not spread.hard]
        hard = [(spread.topology_key, spread.max_skew) for spread in own if spread.hard]
        # Dealing to zones keeps the order within each, and so the spread over its nodes. That mostly satisfies all.
        by_weight = ([(names.ZONE, 1), *soft, *hard], soft, hard)
        in_turn = (spread for spreads in by_weight for spread in sorted(spreads, key=self._finest_first))
        return [rounds.Over(self._domains(key), max(skew, 1)) for (key, skew), _ in groupby(in_turn)]

    def _finest_first(self, spread: tuple[str, int]) -> int:
        return -len(self._nodes.domains(spread[0]).values)
