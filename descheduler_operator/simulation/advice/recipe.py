"""Puts parts together into policies."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from descheduler_operator.cluster import names
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.evictor import EVICTOR
from descheduler_operator.policy.profiles import POINTS, STRATEGIES
from descheduler_operator.policy.spec import Spec
from descheduler_operator.simulation.advice.parts import CONSOLIDATION, Part

Object = dict[str, Any]

DAY_POLICY, NIGHT_POLICY = "advised", "advised-consolidation"
_NIGHT = {"schedule": "0 1 * * *", "duration": "4h", "timeZone": "UTC"}
# Sidecar injectors add these, and fill them afresh whenever a pod starts.
_SIDECAR_SCRATCH = frozenset(
    {
        *("istio-envoy", "istio-data", "workload-socket", "workload-certs", "credential-socket"),  # Istio
        *("linkerd-identity-end-entity", "linkerd-proxy-init-xtables-lock"),
        *("vault-secrets", "home-init", "home-sidecar"),  # Vault's agent
        "consul-connect-inject-data",
    }
)


class Permission(StrEnum):
    """What the advice does only when asked. Each lifts one reason for sparing a pod."""

    lifts: Reason
    meaning: str

    def __new__(cls, name: str, lifts: Reason = Reason.OPTED_OUT, meaning: str = "") -> Self:
        permission = str.__new__(cls, name)
        permission._value_, permission.lifts, permission.meaning = name, lifts, meaning
        return permission

    LOCAL_STORAGE = (
        "local-storage",
        Reason.LOCAL_STORAGE,
        "Move pods with emptyDir or hostPath volumes, whose data stays behind",
    )
    VOLUMES = "volumes", Reason.CLAIM, "Move pods with volume claims, such as databases"
    STEERING = "steering", Reason.NEEDS_STEERING, "Steer the scheduler with a brief soft taint; needs deploy/steering"
    SURGE = "surge", Reason.LAST_READY_POD, "Move single replicas, starting the new pod first; needs deploy/surge"


def sidecar_scratch(snapshot: Snapshot) -> list[str]:
    volumes = (volume for template in snapshot.pods.by_template for volume in template.volumes)
    return sorted({volume.name for volume in volumes if volume.empty_dir} & _SIDECAR_SCRATCH)


def profile(name: str, evictor: Object, parts: Sequence[Part], *, when_idle: bool = False) -> Object:
    configs = [{"name": EVICTOR, "args": evictor}] if evictor else []
    configs += [{"name": part.strategy, "args": part.args} if part.args else {"name": part.strategy} for part in parts]
    enabled = {point: [p.strategy for p in parts if STRATEGIES[p.strategy].point == point] for point in POINTS}
    plugins = {point: {"enabled": strategies} for point, strategies in enabled.items() if strategies}
    timing = {"whenIdle": True} if when_idle else {}
    return {"name": name, **timing, "pluginConfig": configs, "plugins": plugins}


def by_profile(parts: Iterable[Part]) -> dict[str, list[Part]]:
    """In the order in which they run."""
    profiles = defaultdict(list)
    for part in sorted(parts, key=lambda part: part.when_idle):
        profiles[part.profile].append(part)
    return profiles


@dataclass(frozen=True, kw_only=True)
class Recipe:
    parts: tuple[Part, ...]
    allowed: frozenset[Permission]
    scratch: list[str]
    # Candidates have none of these, so that they are judged by where they lead and not by how soon.
    budget_per: str = ""
    has_window: bool = False
    hurries: bool = False  # a finished move starts the next cycle

    @property
    def parts_by_policy(self) -> dict[str, list[Part]]:
        day = [part for part in self.parts if part.profile != CONSOLIDATION]
        night = [part for part in self.parts if part.profile == CONSOLIDATION]
        return {name: parts for name, parts in ((DAY_POLICY, day), (NIGHT_POLICY, night)) if parts}

    @property
    def resources(self) -> list[Object]:
        head = {"apiVersion": names.API_VERSION, "kind": names.KIND}
        return [
            head | {"metadata": {"name": name}, "spec": self._spec(name, parts)}
            for name, parts in self.parts_by_policy.items()
        ]

    @property
    def policies(self) -> list[tuple[str, Spec]]:
        return [(resource["metadata"]["name"], Spec.model_validate(resource["spec"])) for resource in self.resources]

    def _spec(self, name: str, parts: list[Part]) -> Object:
        cured = {part.cures for part in parts}
        spec: Object = {"dryRun": True}
        if name == NIGHT_POLICY and self.has_window:
            spec["windows"] = [_NIGHT]
        causes = {
            "NodeChanged": name == DAY_POLICY and cured - {Kind.FAILED},
            "PodUnschedulable": cured & {Kind.WAITING_FOR_ROOM},
            "MoveFinished": self.hurries and cured - {Kind.FAILED},
        }
        if triggers := [trigger for trigger, kinds in causes.items() if kinds]:
            spec["triggers"] = triggers
        if self.budget_per:
            spec["budgets"] = [{"per": self.budget_per, "max": "100%", "every": "24h"}]
        if Permission.STEERING in self.allowed:
            spec["steering"] = {"mode": "SoftTaint"}
        if Permission.SURGE in self.allowed:
            spec["safeguards"] = {"singleReplica": "Surge"}
        if Kind.HOT_BY_USAGE in cured:
            spec["metricsProviders"] = [{"source": "KubernetesMetrics"}]
        profiles = [
            profile(label, self._evictor, some, when_idle=index > 0 and some[0].when_idle)
            for index, (label, some) in enumerate(by_profile(parts).items())
        ]
        return spec | {"profiles": profiles}

    @property
    def _evictor(self) -> Object:
        protections: Object = {} if Permission.VOLUMES in self.allowed else {"extraEnabled": ["PodsWithPVC"]}
        if Permission.LOCAL_STORAGE in self.allowed:
            protections["defaultDisabled"] = ["PodsWithLocalStorage"]
        elif self.scratch:
            protections["config"] = {"PodsWithLocalStorage": {"ignoredVolumeNames": self.scratch}}
        return {"podProtections": protections} if protections else {}
