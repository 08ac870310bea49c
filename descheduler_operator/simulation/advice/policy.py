"""The advised policy. It depends on what the user allows and on nothing in the cluster, so it cannot go stale.

It has no budget, since a budget knows no rank: what Cost spent at night would hold back a repair in the morning.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import yaml
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.policy.spec import Spec

NAME = "advised"


class Permission(StrEnum):
    """What the policy does only when asked. Each lifts one reason for sparing a pod."""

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
    SYSTEM = "system", Reason.SYSTEM_CRITICAL, "Move system-critical pods, such as DNS"
    STEERING = (
        "steering",
        Reason.NEEDS_STEERING,
        "Steer the scheduler with a brief soft taint, and scale-downs by deletion cost; needs deploy/steering",
    )
    SURGE = (
        "surge",
        Reason.LAST_READY_POD,
        "Start each new pod before the old one goes, so single replicas move and drains finish; needs deploy/surge",
    )


_LIFTS_A_DEFAULT = (Permission.LOCAL_STORAGE, Permission.SYSTEM)
_SIDECAR_SCRATCH = """\
config:
  PodsWithLocalStorage:  # Pods with local data stay, but not for a sidecar's scratch volumes.
    ignoredVolumeNames: [istio-envoy, istio-data, workload-socket, workload-certs,
      credential-socket, linkerd-identity-end-entity, linkerd-proxy-init-xtables-lock,
      vault-secrets, home-init, home-sidecar, consul-connect-inject-data]"""


@dataclass(frozen=True)
class AdvisedPolicy:
    allowed: frozenset[Permission] = frozenset()
    schedulers: Mapping[str, str] = field(default_factory=dict)

    def also_allowing(self, more: Iterable[Permission]) -> Self:
        return replace(self, allowed=self.allowed.union(more))

    @cached_property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    @cached_property
    def resource(self) -> dict[str, Any]:
        return dict(yaml.safe_load(self.text))

    @cached_property
    def spec(self) -> Spec:
        return Spec.model_validate(self.resource["spec"])

    def _lines(self) -> Iterator[str]:
        yield f"apiVersion: {names.API_VERSION}"
        yield f"kind: {names.KIND}"
        yield f"metadata: {{name: {NAME}}}"
        yield "spec:"
        yield "  dryRun: true  # Read its status first, then set this to false."
        yield "  triggers: [NodeChanged, PodUnschedulable, MoveFinished]"
        if Permission.STEERING in self.allowed:
            yield "  steering: {mode: SoftTaint, scaleDown: true}  # Needs deploy/steering."
        if Permission.SURGE in self.allowed:
            yield "  safeguards: {alwaysSurge: true}  # Needs deploy/surge."
        if self.schedulers:
            yield f"  schedulers: {json.dumps(self.schedulers)}"
        yield "  profiles:"
        yield "    - name: auto"
        objectives = (each for each in Objective if each is not Objective.DRAINS or Permission.SURGE in self.allowed)
        yield f"      objectives: [{', '.join(objectives)}]"
        yield "      pluginConfig:"
        yield "        - name: DefaultEvictor"
        yield "          args:"
        yield "            podProtections:"
        yield from (f"              {line}" for line in self._protections())

    def _protections(self) -> Iterator[str]:
        if lifted := [permission.lifts for permission in _LIFTS_A_DEFAULT if permission in self.allowed]:
            yield f"defaultDisabled: [{', '.join(lifted)}]"
        if Permission.VOLUMES not in self.allowed:
            yield "extraEnabled: [PodsWithPVC]  # Pods with volume claims stay."
        if Permission.LOCAL_STORAGE not in self.allowed:
            yield from _SIDECAR_SCRATCH.splitlines()
