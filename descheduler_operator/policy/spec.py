"""A DeschedulerPolicy's spec."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from pydantic import Field

from descheduler_operator.cluster.names import DEFAULT_SCHEDULER
from descheduler_operator.policy.arguments import Arguments, MakeRoomForPendingPods
from descheduler_operator.policy.base import Count, Duration, Model, Path, Positive, Rule, SelectorText, Share, Texts
from descheduler_operator.policy.budgets import EvictionBudget
from descheduler_operator.policy.costs import Costs
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.policy.profiles import POINTS, Profile
from descheduler_operator.policy.utilization import (
    LowNodeUtilization,
    MetricsProvider,
    PrometheusQuery,
    PrometheusServer,
)
from descheduler_operator.policy.windows import Window, at_least_a_second

_BUILT_IN_SCHEDULERS = {DEFAULT_SCHEDULER: "Spreading", "gke.io/optimize-utilization-scheduler": "Packing"}


class Safeguards(Model):
    enabled: bool = True
    """False decides as upstream does, less its mistakes."""
    max_unavailable_per_workload: Share = "25%"
    """How much of a workload may be unavailable: a count or a percentage, rounded down, at least 1."""
    max_in_flight: Positive = 20
    """The most moves that are open at once, in all policies. No namespace or policy may hold them all."""
    single_replica: Literal["Skip", "Evict", "Surge"] = "Skip"
    """What to do with a workload's last Ready pod. Surge starts a Deployment's new pod first."""
    always_surge: bool = False
    """Move every pod that can have a surge by one, a workload's last Ready pod included."""
    assume_node_provisioning: bool = False
    """Let a pod that breaks a hard rule go without a place, one at a time: an autoscaler will make room."""
    move_batch_pods: bool = False
    """Move running pods whose restartPolicy is Never or OnFailure."""
    move_during_rollouts: bool = False
    """Evict from workloads that have live pods of two revisions. A pod that would change its revision still stays."""
    extra_owner_kinds: Texts = []
    """Other kinds of direct owner that replace an evicted pod, such as CloneSet or VirtualMachineInstance."""
    max_unhealthy_nodes: Share = "30%"
    """Moves stop while more nodes than this, and more than one, are NotReady or cordoned."""
    settle_time: Duration = "5m"
    """How long moves stay stopped after that."""
    scheduling_timeout: Duration = "2m"
    """How long a replacement has to be created and placed, after the old pod's grace period."""
    provisioning_timeout: Duration = "15m"
    """The same, for a pod that waits for a new node."""
    ready_timeout: Duration = "10m"
    """How long a placed replacement has to become Ready."""
    initial_backoff: Duration = "10m"
    """How long a workload is left alone after an eviction went badly. It doubles each time."""
    max_backoff: Duration = "6h"
    """The longest that wait gets."""
    halt_after_failures: Positive = 3
    """Pending or Failed outcomes in this many workloads halt their namespace, and in this many namespaces, all."""
    max_recurrences: Positive = 3
    """How often a cured problem may come back before we leave it alone."""
    recurrence_window: Duration = "6h"
    """How long a cure is remembered, and so how long such a problem is left alone."""
    deletion_candidate_age: Duration = "30m"
    """How long an autoscaler's deletion candidate takes a pod only for a drain, a broken rule or availability."""
    goal_timeout: Duration = "1h"
    """Give up work that takes several cycles, such as emptying a node, after this long without progress."""


class Steering(Model):
    mode: Literal["Disabled", "SoftTaint"] = "Disabled"
    """SoftTaint holds a PreferNoSchedule taint on the nodes that a replacement must avoid."""
    max_nodes: Positive = 50
    """The most nodes to taint for one move, or to empty at once."""
    scale_down: bool = False
    """The operator sets pod-deletion-cost on autoscaled replicas, so that a scale-down removes the right ones."""


class MetricsCollector(Model):
    enabled: bool = False
    """Older way to list KubernetesMetrics in metricsProviders."""


class Step(NamedTuple):
    """One run of one strategy, or of one objective."""

    profile: Profile
    name: str
    args: Arguments
    path: str  # of its profile, for messages
    key: str  # stays the same from cycle to cycle
    idle_order: int  # only a whenIdle profile's is above 0
    objective: Objective | None = None

    @property
    def order(self) -> tuple[int, int]:
        """It waits while the steps of a lower one move pods."""
        return self.idle_order, self.objective.rank if self.objective and self.objective.can_wait else 0


class Spec(Model):
    """What to evict, when, and within which limits."""

    profiles: list[Profile] = Field([], max_length=32)
    """Sets of objectives or of strategies, each with its own DefaultEvictor."""
    node_selector: SelectorText = ""
    """The nodes whose pods may be evicted, such as pool=general."""
    max_no_of_pods_to_evict_per_node: Count | None = None
    """The most evictions from one node in a cycle."""
    max_no_of_pods_to_evict_per_namespace: Count | None = None
    """The most evictions from one namespace in a cycle."""
    max_no_of_pods_to_evict_total: Count | None = None
    """The most evictions in a cycle."""
    budgets: list[EvictionBudget] = Field([], max_length=8)
    """Limits on evictions over a sliding period. All of them hold at once."""
    grace_period_seconds: Count | None = None
    """Replaces the evicted pods' own grace period."""
    eviction_failure_event_notification: bool = False
    """Leave a Warning event on a pod when a limit or the API refuses its eviction."""
    metrics_collector: MetricsCollector = MetricsCollector()
    """Older form of metricsProviders."""
    metrics_providers: list[MetricsProvider] = Field([], max_length=2)
    """The sources of measured load."""
    interval: Duration = "5m"
    """The time from the start of one cycle to the start of the next."""
    triggers: list[Literal["NodeChanged", "PodUnschedulable", "MoveFinished"]] = Field([], max_length=3)
    """What starts a cycle early. Such a cycle shares the limits of the interval that it falls in."""
    dry_run: bool = False
    """Plan and report, but evict nothing."""
    suspend: bool = False
    """Run no cycles."""
    windows: list[Window] = Field([], max_length=32)
    """Evict only inside one of these. Empty means at any time."""
    safeguards: Safeguards = Safeguards()
    """What keeps workloads available and evictions useful."""
    steering: Steering = Steering()
    """Whether to steer the scheduler where it would undo a move."""
    costs: Costs = Costs()
    """What a node costs, so that consolidation frees the nodes that save the most."""
    schedulers: dict[str, Literal["Spreading", "Packing"]] = Field({}, max_length=32)
    """How each scheduler scores, by name. default-scheduler and GKE's packing scheduler are built in."""

    rules = (
        at_least_a_second("interval"),
        Rule(
            "safeguards",
            "objectives rest on the forecast, so they need the safeguards enabled",
            "!has(self.safeguards) || !has(self.safeguards.enabled) || self.safeguards.enabled || !has(self.profiles)"
            " || self.profiles.all(p, !has(p.objectives) || size(p.objectives) == 0)",
            lambda self: self.safeguards.enabled or not self.has_objectives,
        ),
        Rule(
            "metricsProviders",
            "names a source twice",
            "!has(self.metricsProviders) || size(self.metricsProviders) < 2"
            " || self.metricsProviders[0].source != self.metricsProviders[1].source",
            lambda self: len({provider.source for provider in self.metrics_providers}) == len(self.metrics_providers),
        ),
        Rule(
            "metricsCollector",
            "list KubernetesMetrics in metricsProviders or enable the older metricsCollector, not both",
            "!(has(self.metricsCollector) && has(self.metricsCollector.enabled) && self.metricsCollector.enabled"
            " && has(self.metricsProviders) && self.metricsProviders.exists(p, p.source == 'KubernetesMetrics'))",
            lambda self: len(set(self.sources)) == len(self.sources) or not self.metrics_collector.enabled,
        ),
    )

    def faults(self) -> list[tuple[Path, str]]:
        return [
            (
                ("profiles", profile_index, "pluginConfig", index, "args", "metricsUtilization"),
                f"uses {config.args.source}, which metricsProviders does not list",
            )
            for profile_index, profile in enumerate(self.profiles)
            for index, config in enumerate(profile.plugin_config)
            if isinstance(config.args, LowNodeUtilization)
            and config.name in profile.running_at("balance")
            and config.args.source not in (None, *self.sources)
        ]

    @property
    def sources(self) -> list[str]:
        older = ["KubernetesMetrics"] if self.metrics_collector.enabled else []
        return [*(provider.source for provider in self.metrics_providers), *older]

    @property
    def prometheus(self) -> PrometheusServer | None:
        return next((p.prometheus for p in self.metrics_providers if p.source == "Prometheus"), None)

    @property
    def measured(self) -> list[LowNodeUtilization]:
        return [s.args for s in self.steps() if isinstance(s.args, LowNodeUtilization) and s.args.source]

    @property
    def has_objectives(self) -> bool:
        return any(profile.objectives for profile in self.profiles)

    @property
    def drains(self) -> bool:
        return any(Objective.DRAINS in profile.objectives for profile in self.profiles)

    @property
    def surges(self) -> bool:
        return self.safeguards.single_replica == "Surge" or self.safeguards.always_surge or self.drains

    @property
    def queries(self) -> list[PrometheusQuery]:
        return list({args.query.key: args.query for args in self.measured if args.query}.values())

    def scoring(self, scheduler: str) -> str | None:
        return self.schedulers.get(scheduler) or _BUILT_IN_SCHEDULERS.get(scheduler)

    def leaves_open(self, scheduler: str) -> bool:
        """Whether its scoring is to be learnt from where pods land. A cloud can make the default one pack."""
        return scheduler == DEFAULT_SCHEDULER and scheduler not in self.schedulers

    def packs(self, scheduler: str, *, seen_to_pack: bool) -> bool:
        return seen_to_pack if self.leaves_open(scheduler) else self.scoring(scheduler) == "Packing"

    def steps(self) -> list[Step]:
        """In the order in which they run."""
        profiles = list(enumerate(self.profiles))
        objectives = (
            self._step(i, each) for each in Objective for i, profile in profiles if each in profile.objectives
        )
        plugins = (
            self._step(i, name) for point in POINTS for i, profile in profiles for name in profile.running_at(point)
        )
        return sorted((*objectives, *plugins), key=lambda step: step.order)

    def unlisted_objectives(self) -> Iterator[Step]:
        """A policy with objectives heeds and reports all of them. These are the steps that it does not run."""
        for index in [index for index, profile in enumerate(self.profiles) if profile.objectives][:1]:
            listed = {name for profile in self.profiles for name in profile.objectives}
            yield from (self._step(index, objective) for objective in Objective if objective not in listed)

    def _step(self, index: int, name: str) -> Step:
        profile, objective = self.profiles[index], name if isinstance(name, Objective) else None
        args = profile.arguments(name) or (MakeRoomForPendingPods() if objective is Objective.ROOM else Arguments())
        idle_order = index + 1 if profile.when_idle else 0
        return Step(profile, str(name), args, f"spec.profiles[{index}]", f"{index}/{name}", idle_order, objective)

    def with_schedulers(self, schedulers: Mapping[str, str]) -> "Spec":
        return self.model_copy(update={"schedulers": {**self.schedulers, **schedulers}})

    def without_safeguards(self) -> "Spec":
        return self.model_copy(update={"safeguards": self.safeguards.model_copy(update={"enabled": False})})
