"""The gauges, built at each scrape from the operator's state, so that a deleted policy's series end with it."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.controller import status
from descheduler_operator.controller.policies import Policy
from descheduler_operator.controller.services import Services
from descheduler_operator.planning.history import History

GAUGES = {
    "leader": ((), "1 on the replica that evicts."),
    "caches_fresh": ((), "1 while the caches can be trusted."),
    "cached_objects": (("kind",), "Objects in the caches."),
    "paused": ((), "1 while the emergency stop is on."),
    "moves_in_flight": ((), "Evictions whose outcome is still open."),
    "steered_nodes": ((), "Nodes that carry our taint."),
    "policy_condition": (("policy", "condition"), "1 while the condition is True."),
    "policy_mode": (("policy", "mode"), "1 for the policy's mode."),
    "next_cycle_timestamp_seconds": (("policy",), "When a cycle is due. Absent while none is expected."),
    "last_cycle_timestamp_seconds": (("policy",), "When the last cycle started."),
    "planned_evictions": (("policy",), "Evictions that the last cycle planned, in a dry run too."),
    "spared_pods": (("policy", "reason"), "Pods that the last cycle wanted and could not have."),
    "notes": (("policy", "reason"), "1 for each warning of the last cycle."),
    "nodes": (("policy", "class"), "Nodes by class in the last cycle."),
    "node_load_percent": (("policy", "figure", "resource", "statistic"), "The least, mean and most loaded node."),
}
Sample = tuple[str, tuple[str, ...], float]


class Gauges(Collector):
    def __init__(self, services: Services, history: Callable[[], History | None]) -> None:
        self._services, self._history = services, history

    def collect(self) -> Iterable[Metric]:
        families = {
            name: GaugeMetricFamily(f"descheduler_operator_{name}", meaning, labels=labels)
            for name, (labels, meaning) in GAUGES.items()
        }
        for name, labels, value in self._samples():
            families[name].add_metric(labels, value)
        return families.values()

    def _samples(self) -> Iterator[Sample]:
        services, history = self._services, self._history()
        yield "leader", (), history is not None
        yield "caches_fresh", (), not services.caches.problem
        yield from (("cached_objects", (kind,), len(records)) for kind, records in services.caches.live.items())
        if history is not None:  # a standby reports nothing that the leader does, so that sums stay right
            yield "paused", (), services.pause.active
            yield "moves_in_flight", (), len(history.open_attempts)
            yield "steered_nodes", (), len(history.taints)
            for policy in services.policies.by_name.values():
                yield from self._of_policy(policy, history)

    def _of_policy(self, policy: Policy, history: History) -> Iterator[Sample]:
        name, pause, report = policy.name, self._services.pause, policy.report
        mode = status.mode(policy, pause)
        yield "policy_mode", (name, mode), 1
        if policy.observed_generation:
            for kind, (holds, _, _) in status.conditions(policy, history, pause).items():
                yield "policy_condition", (name, kind), holds
        if report is None:
            return
        if policy.spec and not policy.fault and mode in ("Active", "DryRun"):
            due = max(report.started + seconds(policy.spec.interval), policy.next_window or 0)
            yield "next_cycle_timestamp_seconds", (name,), due
        yield "last_cycle_timestamp_seconds", (name,), report.started
        yield "planned_evictions", (name,), report.last_cycle.planned
        yield from (("spared_pods", (name, entry.reason), entry.count) for entry in report.last_cycle.spared)
        yield from (("notes", (name, reason), 1) for reason in {note.reason for note in report.notes})
        yield from (("nodes", (name, node_class), number) for node_class, number in report.node_classes.items())
        yield from (("node_load_percent", (name, *key), value) for key, value in report.load.items())
