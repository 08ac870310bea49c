"""The arguments of the two utilization strategies, and the sources of measured load."""

import json
import re
import ssl
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.usage import METRIC_RESOURCE
from descheduler_operator.policy.arguments import Arguments
from descheduler_operator.policy.base import Count, Duration, Model, Name, Path, Rule, Texts, filled, is_true
from descheduler_operator.policy.costs import Amount

STANDARD_RESOURCES = {name.lower(): name for name in ("cpu", "memory", "pods", "ephemeral-storage", METRIC_RESOURCE)}
Source = Literal["KubernetesMetrics", "Prometheus"]

# Everything but idle and iowait is busy, so time stolen by the hypervisor counts as load.
PRESETS = {
    "CPU": "1 - avg by ({labels}) (sum without (mode) (rate(node_cpu_seconds_total{only_idle}[{window}])))",
    "Memory": "max by ({labels}) (1 - avg_over_time(node_memory_MemAvailable_bytes{only}[{window}])"
    " / node_memory_MemTotal_bytes{only})",
    "CPUPressure": "max by ({labels}) (rate(node_pressure_cpu_waiting_seconds_total{only}[{window}]))",
    "MemoryPressure": "max by ({labels}) (rate(node_pressure_memory_waiting_seconds_total{only}[{window}]))",
}
_PROMETHEUS_LABEL = "^[a-zA-Z_][a-zA-Z0-9_]*$"
# These say who asks, where the request goes or how it is framed. A policy is no place for a credential.
_RESERVED_HEADERS = re.compile(
    "(proxy-)?authorization|cookie|impersonate-.*|host|connection|upgrade|content-length|transfer-encoding", re.I
)


def _spelled_right(resource: str) -> str:
    if resource != (standard := STANDARD_RESOURCES.get(resource.lower(), resource)):
        raise ValueError(f"write {standard}: resource names are case-sensitive")
    return resource


_SPELLING: list[Any] = [
    {
        "rule": f"self.all(key, key == '{name}' || key.lowerAscii() != '{lower}')",
        "message": f"write {name}: resource names are case-sensitive",
    }
    for lower, name in STANDARD_RESOURCES.items()
]
Thresholds = Annotated[
    dict[Annotated[str, AfterValidator(_spelled_right)], Annotated[float, Field(ge=0, le=100)]],
    Field(min_length=1, max_length=16, json_schema_extra={"x-kubernetes-validations": _SPELLING}),
]


class SecretReference(Model):
    namespace: Name
    """Must be the operator's own namespace."""
    name: Name
    """The Secret's name."""


class AuthToken(Model):
    secret_reference: SecretReference
    """The Secret that holds the bearer token, under the key prometheusAuthToken."""


class BasicAuth(Model):
    secret_reference: SecretReference
    """The Secret that holds the keys username and password."""


def _header_name(name: str) -> str:
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9_.-]{0,127}", name):
        raise ValueError("is not the name of a header")
    if _RESERVED_HEADERS.fullmatch(name):
        raise ValueError("cannot be set here; for credentials, use authToken or basicAuth")
    return name


class PrometheusServer(Model):
    url: str = Field(max_length=2048, pattern="^https?://[^/@ ]+(/[^ ]*)?$")
    """The server's address, without a user name or password."""
    auth_token: AuthToken | None = None
    """Without it, no token is sent unless the operator's --send-token-to names this address."""
    basic_auth: BasicAuth | None = None
    """A user name and password, in place of a token."""
    headers: dict[
        Annotated[str, AfterValidator(_header_name)], Annotated[str, Field(max_length=1024, pattern="^[ -~]*$")]
    ] = Field({}, max_length=16)
    """Sent with each query, such as X-Scope-OrgID for Mimir. Whoever can read the policy can read these."""
    ca_bundle: str = Field("", max_length=65536)
    """PEM certificates to trust in place of the system's."""

    rules = (
        Rule(
            "basicAuth",
            "set authToken or basicAuth, not both",
            "!(has(self.authToken) && has(self.basicAuth))",
            lambda self: not (self.auth_token and self.basic_auth),
        ),
    )

    def faults(self) -> list[tuple[Path, str]]:
        faults: list[tuple[Path, str]] = []
        try:
            _ = urlsplit(self.url).port
        except ValueError as error:
            faults.append((("url",), str(error)))
        try:
            if self.ca_bundle:
                ssl.create_default_context(cadata=self.ca_bundle)
        except (ssl.SSLError, TypeError, ValueError):
            faults.append((("caBundle",), "holds no PEM certificate"))
        return faults


class MetricsProvider(Model):
    source: Source
    """The kind of source."""
    prometheus: PrometheusServer | None = None
    """The server, for Prometheus."""

    rules = (
        Rule(
            "prometheus",
            "is required for the source Prometheus",
            "self.source != 'Prometheus' || has(self.prometheus)",
            lambda self: self.source != "Prometheus" or self.prometheus,
        ),
    )


class PrometheusQuery(Model):
    query: str = Field("", max_length=8192)
    """PromQL that gives each node's load from 0 to 1."""
    preset: Literal["CPU", "Memory", "CPUPressure", "MemoryPressure"] | None = None
    """A built-in query over node-exporter's series. CPU includes steal."""
    match_labels: dict[
        Annotated[str, Field(max_length=128, pattern=_PROMETHEUS_LABEL)], Annotated[str, Field(max_length=256)]
    ] = Field({}, max_length=16)
    """Narrows a preset to the series with these labels, such as cluster: prod where one server holds many clusters."""
    node_label: str = Field("instance", max_length=128, pattern=_PROMETHEUS_LABEL)
    """The label that holds a node's name or address, with or without a port."""
    window: Duration = "2m"
    """The time that a reading averages over. After a move, its nodes wait this long for a fresh one."""

    rules = (
        Rule(
            "query",
            "set exactly one of query and preset",
            f"{filled('query')} != has(self.preset)",
            lambda self: bool(self.query) != bool(self.preset),
        ),
        Rule(
            "matchLabels",
            "goes with a preset; in a query of your own, write the labels into the PromQL",
            f"has(self.preset) || !{filled('matchLabels')}",
            lambda self: self.preset or not self.match_labels,
        ),
    )

    @property
    def promql(self) -> str:
        if not self.preset:
            return self.query
        # PromQL reads every escape that JSON writes, so a value cannot end its own string.
        only = [f"{name}={json.dumps(text, ensure_ascii=False)}" for name, text in sorted(self.match_labels.items())]
        return PRESETS[self.preset].format(
            labels=self.node_label,
            window=f"{max(1, round(seconds(self.window)))}s",
            only="{" + ",".join(only) + "}" if only else "",
            only_idle="{" + ",".join(['mode=~"idle|iowait"', *only]) + "}",
        )

    @property
    def key(self) -> str:
        return f"{self.node_label} {self.window} {self.promql}"


class MetricsUtilization(Model):
    source: Source | None = None
    """Judge this measured load, and not requests. metricsProviders must list it."""
    metrics_server: bool = False
    """Older way to say source: KubernetesMetrics."""
    prometheus: PrometheusQuery | None = None
    """What to ask Prometheus."""

    rules = (
        Rule(
            "source",
            "set exactly one of source and the older metricsServer",
            f"has(self.source) != {is_true('metricsServer')}",
            lambda self: bool(self.source) != self.metrics_server,
        ),
        Rule(
            "prometheus",
            "goes with source: Prometheus, which needs it",
            "has(self.prometheus) == (has(self.source) && self.source == 'Prometheus')",
            lambda self: bool(self.prometheus) == (self.source == "Prometheus"),
        ),
    )


class EvictableNamespaces(Model):
    include: list[Name] = Field([], max_length=0)
    """Must be empty. Use namespaces.include."""
    exclude: Texts = []
    """Namespaces whose pods stay. They still count as load."""


class EvictionLimits(Model):
    node: Count | None = None
    """The most pods to evict from one node in a cycle."""


class UtilizationArguments(Arguments):
    point = "balance"

    thresholds: Thresholds
    """A node is underutilized when it is at or below each of these percentages."""
    number_of_nodes: int = Field(0, ge=-(2**31), le=2**31 - 1)
    """Act only when more nodes than this are underutilized."""
    evictable_namespaces: EvictableNamespaces = EvictableNamespaces()
    """Namespaces to leave alone."""


class HighNodeUtilization(UtilizationArguments):
    """Empties lightly used nodes, so that an autoscaler can remove them."""

    eviction_modes: list[Literal["OnlyThresholdingResources"]] = Field([], max_length=1)
    """OnlyThresholdingResources evicts only pods that request a resource in thresholds."""
    min_savings_per_eviction: Amount = 0
    """Leave a node whose cost an hour, divided by the evictions that empty it, is less than this."""


_ON_PROMETHEUS = "(has(self.metricsUtilization) && has(self.metricsUtilization.prometheus))"


class LowNodeUtilization(UtilizationArguments):
    """Moves pods from overloaded nodes while some nodes are underutilized."""

    target_thresholds: Thresholds
    """A node is overutilized when it is above any of these percentages."""
    use_deviation_thresholds: bool = False
    """Read both maps as distances below and above the nodes' mean."""
    eviction_limits: EvictionLimits = EvictionLimits()
    """Limits of this strategy alone."""
    metrics_utilization: MetricsUtilization | None = None
    """Judge measured load. By default, requests are judged."""

    rules = (
        Rule(
            "targetThresholds",
            "must name the same resources as thresholds",
            "size(self.thresholds) == size(self.targetThresholds)"
            " && self.thresholds.all(key, key in self.targetThresholds)",
            lambda self: self.thresholds.keys() == self.target_thresholds.keys(),
        ),
        Rule(
            "thresholds",
            "no threshold may be above its targetThresholds value, unless useDeviationThresholds is set",
            f"{is_true('useDeviationThresholds')} || self.thresholds.all(key,"
            " !(key in self.targetThresholds) || self.thresholds[key] <= self.targetThresholds[key])",
            lambda self: (
                self.use_deviation_thresholds
                or all(low <= self.target_thresholds.get(key, low) for key, low in self.thresholds.items())
            ),
        ),
        Rule(
            "thresholds",
            f"with Prometheus, the only key is {METRIC_RESOURCE}",
            f"!{_ON_PROMETHEUS} || self.thresholds.all(key, key == '{METRIC_RESOURCE}')",
            lambda self: self.source != "Prometheus" or set(self.thresholds) == {METRIC_RESOURCE},
        ),
        Rule(
            "thresholds",
            "KubernetesMetrics measures only cpu, memory and pods",
            f"!has(self.metricsUtilization) || {_ON_PROMETHEUS}"
            " || self.thresholds.all(key, key in ['cpu', 'memory', 'pods'])",
            lambda self: self.source != "KubernetesMetrics" or set(self.thresholds) <= {"cpu", "memory", "pods"},
        ),
    )

    @property
    def source(self) -> Source | None:
        return (self.metrics_utilization.source or "KubernetesMetrics") if self.metrics_utilization else None

    @property
    def query(self) -> PrometheusQuery | None:
        return self.metrics_utilization.prometheus if self.metrics_utilization else None
