"""The counters and histograms. Those named descheduler_* without `operator` are upstream's, plus a policy label."""

import platform
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, Metric, UnknownMetricFamily
from prometheus_client.registry import Collector

from descheduler_operator import __version__
from descheduler_operator.ledger.history import Outcome
from descheduler_operator.planning.plan import Plan

_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100)
_MOST_EVICTION_SERIES = 5000
_UNSCRAPED_SECONDS = 600


class EvictionLabels(NamedTuple):
    result: str
    strategy: str
    profile: str
    namespace: str
    node: str
    policy: str


@dataclass
class _Count:
    value: int = 0
    changed: float = 0
    scraped: bool = False


class Evictions(Collector):
    """Labelled by node and namespace, which come and go. A series ends with its node, once it has been scraped."""

    def __init__(self, nodes: Callable[[], Collection[str]]) -> None:
        self._nodes = nodes
        self._counts: dict[EvictionLabels, _Count] = {}

    def add(self, labels: EvictionLabels) -> None:
        if labels not in self._counts and len(self._counts) >= _MOST_EVICTION_SERIES:
            labels = labels._replace(namespace="", node="")
        count = self._counts.setdefault(labels, _Count())
        count.value, count.changed, count.scraped = count.value + 1, time.monotonic(), False

    def forget(self, policy: str) -> None:
        self._counts = {labels: count for labels, count in self._counts.items() if labels.policy != policy}

    def collect(self) -> Iterable[Metric]:
        nodes, long_ago = self._nodes(), time.monotonic() - _UNSCRAPED_SECONDS
        self._counts = {
            labels: count
            for labels, count in self._counts.items()
            if not labels.node or labels.node in nodes or not (count.scraped or count.changed < long_ago)
        }
        name, meaning = "descheduler_pods_evicted", "Eviction attempts by result. A dry run counts none."
        current = CounterMetricFamily(name, meaning, labels=EvictionLabels._fields)
        deprecated = UnknownMetricFamily(name, f"Older name of {name}_total.", labels=EvictionLabels._fields)
        for labels, count in self._counts.items():
            count.scraped = True
            current.add_metric(labels, count.value)
            deprecated.add_metric(labels, count.value)
        return current, deprecated


class Metrics:
    def __init__(self, nodes: Callable[[], Collection[str]]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = self.registry = CollectorRegistry()
        self.evictions = Evictions(nodes)
        registry.register(self.evictions)
        ProcessCollector(registry=registry)
        build = dict.fromkeys(("GoVersion", "GitBranch", "GitSha1"), "")
        build |= dict.fromkeys(("AppVersion", "DeschedulerVersion"), __version__)
        build["PythonVersion"] = platform.python_version()
        Gauge("descheduler_build_info", "The running version.", build, registry=registry).labels(**build).set(1)

        def with_older_name(name: str, meaning: str, labels: list[str], buckets: tuple[float, ...]) -> list[Histogram]:
            prefixes = ("descheduler", "descheduler_descheduler")
            return [
                Histogram(f"{prefix}_{name}", meaning, labels, buckets=buckets, registry=registry)
                for prefix in prefixes
            ]

        self._loops = with_older_name(
            "loop_duration_seconds", "Time to plan a cycle.", ["policy"], (*_BUCKETS, 250, 500)
        )
        self._strategies = with_older_name(
            "strategy_duration_seconds", "Time to run a strategy.", ["strategy", "profile", "policy"], _BUCKETS
        )
        self.outcomes = Counter(
            "descheduler_operator_outcomes",
            "What became of evictions.",
            ["policy", "strategy", "outcome"],
            registry=registry,
        )
        self.forecasts = Counter(
            "descheduler_operator_forecasts",
            "Whether replacements landed as forecast.",
            ["policy", "result"],
            registry=registry,
        )

    def observe_cycle(self, policy: str, plan: Plan, seconds: float) -> None:
        for histogram in self._loops:
            histogram.labels(policy).observe(seconds)
        for result in plan.strategies:
            for histogram in self._strategies:
                histogram.labels(result.name, result.profile, policy).observe(result.seconds)
            # increase() cannot see a counter's first step unless the series began at zero.
            for outcome in set(Outcome) - {Outcome.IN_PROGRESS}:
                self.outcomes.labels(policy, result.name, outcome.value)
        for verdict in ("hit", "miss"):
            self.forecasts.labels(policy, verdict)

    def forget(self, policy: str) -> None:
        self.evictions.forget(policy)
        for metric in (*self._loops, *self._strategies, self.outcomes, self.forecasts):
            metric.remove_by_labels({"policy": policy})
