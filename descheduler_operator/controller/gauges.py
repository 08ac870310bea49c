"""The gauges, built at each scrape from the operator's state, so that a deleted policy's series end with it."""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.controller.conditions import PolicyHealth, health_of_policies
from descheduler_operator.controller.driver import Driver
from descheduler_operator.controller.report import CycleReport

GAUGES = {
    "leader": ((), "1 on the replica that evicts."),
    "caches_fresh": ((), "1 while the caches can be trusted."),
    "cached_objects": (("kind",), "Objects in the caches."),
    "paused": ((), "1 while the emergency stop is on."),
    "moves_in_flight": ((), "Evictions whose outcome is still open."),
    "steered_nodes": ((), "Nodes that carry our taint."),
    "detached_pods": ((), "Pods that a surge has detached from their ReplicaSet, a user's `drain` included."),
    "overdue_detached_pods": ((), "Those that should have been evicted or attached again by now."),
    "policy_condition": (("policy", "condition"), "1 while the condition is True."),
    "policy_mode": (("policy", "mode"), "1 for the policy's mode."),
    "next_cycle_timestamp_seconds": (("policy",), "When a cycle is due. Absent while none is expected."),
    "last_cycle_timestamp_seconds": (("policy",), "When the last cycle started."),
    "findings": (("policy", "kind", "namespace"), "What is wrong, as a policy with objectives last found it."),
    "planned_evictions": (("policy",), "Evictions that the last cycle planned, in a dry run too."),
    "spared_pods": (("policy", "reason"), "Pods that the last cycle wanted and could not have."),
    "notes": (("policy", "reason"), "1 for each warning of the last cycle."),
    "nodes": (("policy", "class"), "Nodes by class in the last cycle."),
    "freed_nodes": (("policy",), "Nodes that consolidation emptied and that still exist."),
    "freed_cost_per_hour": (("policy", "currency"), "What those cost by spec.costs: saved once they are removed."),
    "removed_nodes": (("policy",), "Freed nodes that were then removed, net of nodes added since."),
    "removed_cost_per_hour": (("policy", "currency"), "What those cost by spec.costs: the saving that became real."),
    "node_load_percent": (("policy", "figure", "resource", "statistic"), "The least, mean and most loaded node."),
}
Sample = tuple[str, tuple[str, ...], float]


class Gauges(Collector):
    def __init__(self, driver: Driver, reports: Mapping[str, CycleReport]) -> None:
        self._driver, self._reports = driver, reports

    def collect(self) -> Iterable[Metric]:
        families = {
            name: GaugeMetricFamily(f"descheduler_operator_{name}", meaning, labels=labels)
            for name, (labels, meaning) in GAUGES.items()
        }
        for name, labels, value in self._samples():
            families[name].add_metric(labels, value)
        return families.values()

    def _samples(self) -> Iterator[Sample]:
        driver = self._driver
        state = driver.state if driver.leadership.held else None
        yield "leader", (), driver.leadership.held and bool(state or driver.ledger_problem)
        yield "caches_fresh", (), not driver.caches.problem
        yield from (("cached_objects", (kind,), len(records)) for kind, records in driver.caches.stores.records.items())
        if state is not None:  # a standby reports nothing that the leader does, so that sums stay right
            yield "paused", (), driver.emergency_stop.holding is not None
            yield "moves_in_flight", (), len(state.history.open_attempts)
            yield "steered_nodes", (), len(state.history.taints)
            detached = driver.caches.stores.pods.detached.values()
            yield "detached_pods", (), len(detached)
            yield "overdue_detached_pods", (), sum(pod.detached_until < driver.now() for pod in detached)
        for health in health_of_policies(driver, self._reports):
            yield from self._of_policy(health)

    def _of_policy(self, health: PolicyHealth) -> Iterator[Sample]:
        timer, report = health.timer, health.report
        name, spec = timer.policy.name, timer.policy.spec
        yield "policy_mode", (name, health.mode), 1
        if timer.observed_generation:
            for kind, verdict in health.conditions.items():
                yield "policy_condition", (name, kind), verdict.holds
        if report is None:
            return
        if spec and not timer.fault and health.mode in ("Active", "DryRun"):
            due = max(report.started + seconds(spec.interval), timer.next_window or 0)
            yield "next_cycle_timestamp_seconds", (name,), due
            if timer.next_window is None:  # without cycles the findings would go stale, and alerts with them
                yield from (("findings", (name, *key), cases) for key, cases in report.findings_by_namespace.items())
        yield "last_cycle_timestamp_seconds", (name,), report.started
        yield "planned_evictions", (name,), report.last_cycle.planned
        yield from (("spared_pods", (name, entry.reason), entry.count) for entry in report.last_cycle.spared)
        yield from (("notes", (name, reason), 1) for reason in {note.reason for note in report.notes})
        yield from (("nodes", (name, node_class), number) for node_class, number in report.node_classes.items())
        if savings := report.savings:
            yield "freed_nodes", (name,), savings.freed_nodes
            yield "freed_cost_per_hour", (name, savings.currency), savings.freed_per_hour
            yield "removed_nodes", (name,), savings.removed_nodes
            yield "removed_cost_per_hour", (name, savings.currency), savings.removed_per_hour
        yield from (("node_load_percent", (name, *key), value) for key, value in report.load.items())
