"""What a simulation found."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from propcache import cached_property

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster import names
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.ledger.history import Intent, Outcome
from descheduler_operator.packing.prices import Prices
from descheduler_operator.planning.phrases import count, duration, listing
from descheduler_operator.planning.plan import Move, NodeReport, Plan
from descheduler_operator.policy.costs import Costs
from descheduler_operator.simulation.assumptions import Assumptions


@dataclass(kw_only=True)
class Eviction:
    move: Move
    cycle: int  # of its policy, from 1
    seconds: float  # since the start
    outcome: Outcome = Outcome.IN_PROGRESS
    to: str | None = None
    is_outage: bool = False  # it left a service with no Ready pod
    in_vain: bool = False  # its replacement landed on a node that is no better


@dataclass(frozen=True, kw_only=True)
class NodeChange:
    zone: str
    before: NodeReport
    after: NodeReport
    # DaemonSets' and static pods are not counted, since they keep no node in use.
    pods: int
    pods_after: int
    millicores: float

    @property
    def name(self) -> str:
        return self.before.name


@dataclass(frozen=True, kw_only=True)
class ZoneChange:
    name: str
    nodes: int
    pods: int
    pods_after: int
    cpu_percent: float  # requested
    cpu_percent_after: float


@dataclass(frozen=True, kw_only=True)
class Simulation:
    settled: bool
    cycles: int
    seconds: float  # until the last eviction that was no repeat had its outcome
    evictions: list[Eviction]
    looping: list[str]  # the workloads that keep being moved
    restarting: list[str]  # the workloads that are restarted again and again, as the policy asks
    refused: list[str]  # the pods that the policy goes on asking for, and the API server refuses
    nodes: list[NodeChange]  # the most extreme at the start first
    before: Snapshot
    after: Snapshot
    last_plan: Plan  # what one more cycle finds: all that is left unfixed, and why
    assumptions: Assumptions
    costs: Costs

    @property
    def outages(self) -> int:
        return sum(eviction.is_outage for eviction in self.evictions)

    @property
    def outcomes(self) -> Counter[Outcome]:
        return Counter(eviction.outcome for eviction in self.evictions)

    @property
    def misses(self) -> int:
        """The pods that moved, but to a node that is no better."""
        return sum(eviction.in_vain and eviction.outcome is Outcome.MOVED for eviction in self.evictions)

    def within(self, namespace: str) -> Self:
        """With only one team's evictions and spared pods."""
        evictions = [eviction for eviction in self.evictions if eviction.move.pod.namespace == namespace]
        spared = [entry for entry in self.last_plan.spared if entry.pod.namespace == namespace]
        return replace(self, evictions=evictions, last_plan=replace(self.last_plan, spared=spared))

    @cached_property
    def _removable(self) -> list[NodeChange]:
        """A node that would stay when empty, such as one of the control plane, is no saving and no cost."""
        kept = set(self.before.nodes.names_of(autoscalers_in(self.before).kept))
        return [node for node in self.nodes if node.name not in kept]

    @property
    def freed_nodes(self) -> list[str]:
        return sorted(node.name for node in self._removable if node.pods and not node.pods_after)

    @property
    def _taken_nodes(self) -> list[str]:
        return [node.name for node in self._removable if node.pods_after and not node.pods]

    @property
    def nodes_saved(self) -> int:
        return max(0, len(self.freed_nodes) - len(self._taken_nodes))

    @property
    def savings_per_hour(self) -> float:
        """What the freed nodes cost, less the nodes that were empty and are now in use."""
        prices, freed = self._prices, self.freed_nodes
        return round(prices.total(freed) - prices.total(self._taken_nodes), 6) if freed else 0.0

    @property
    def savings_are_estimated(self) -> bool:
        return self._prices.is_estimate(self.freed_nodes)

    @property
    def savings_in_words(self) -> str:
        return self._hourly(self.savings_per_hour, self.freed_nodes)

    def cost_per_hour(self, nodes: list[str]) -> float:
        return self._prices.total(nodes)

    def cost_in_words(self, nodes: list[str]) -> str:
        return self._hourly(self.cost_per_hour(nodes), nodes)

    def _hourly(self, amount: float, nodes: list[str]) -> str:
        hedge = "an estimated " if self._prices.is_estimate(nodes) else ""
        return f"{hedge}{amount:,.2f} {self.costs.currency} an hour"

    @cached_property
    def _prices(self) -> Prices:
        return Prices(self.before.nodes, self.costs)

    @property
    def zones(self) -> list[ZoneChange]:
        members = defaultdict(list)
        for node in self.nodes:
            members[node.zone].append(node)
        return [_zone(name, members[name]) for name in sorted(members)]

    @property
    def summary(self) -> str:
        return f"{self._course} It causes {count(self.outages, 'outage')}." if self.outages else self._course

    @property
    def _course(self) -> str:
        evictions = count(len(self.evictions), "eviction")
        if not self.settled:
            who = f"{listing(self.looping, 3)} would keep moving" if self.looping else "it is still evicting"
            return f"It never settles: after {evictions}, {who}."
        if not self.evictions:
            return "It evicts nothing."
        restarts = sum(eviction.move.intent is Intent.RESTART for eviction in self.evictions)
        planned = f", {restarts:,} of them planned restarts," if 0 < restarts < len(self.evictions) else ""
        again = (
            f" After that it goes on restarting {listing(self.restarting, 3)}, as planned." if self.restarting else ""
        )
        return f"It settles after {evictions}{planned} in {duration(self.seconds)}.{again}"


def node_changes(before: Snapshot, after: Snapshot, first: Plan, last: Plan) -> list[NodeChange]:
    pods, pods_after = (_tenants(snapshot) for snapshot in (before, after))
    reports_after = {report.name: report for report in last.nodes}
    records = (before.nodes.records[before.nodes.index[report.name]] for report in first.nodes)
    return [
        NodeChange(
            zone=node.labels.get(names.ZONE, ""),
            before=report,
            after=reports_after[node.name],
            pods=pods[node.name],
            pods_after=pods_after[node.name],
            millicores=node.allocatable.get("cpu", 0),
        )
        for node, report in zip(records, first.nodes, strict=True)
    ]


def _tenants(snapshot: Snapshot) -> Counter[str]:
    return Counter(pod.node for pod in snapshot.pods.records if pod.is_tenant)


def _zone(name: str, nodes: list[NodeChange]) -> ZoneChange:
    def percent(reports: Iterable[NodeReport]) -> float:
        requested = sum(r.requested.get("cpu", 0) * node.millicores for r, node in zip(reports, nodes, strict=True))
        return round(requested / max(sum(node.millicores for node in nodes), 1), 1)

    return ZoneChange(
        name=name,
        nodes=len(nodes),
        pods=sum(node.pods for node in nodes),
        pods_after=sum(node.pods_after for node in nodes),
        cpu_percent=percent(node.before for node in nodes),
        cpu_percent_after=percent(node.after for node in nodes),
    )
