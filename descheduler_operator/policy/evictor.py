"""The arguments of DefaultEvictor."""

from typing import Literal, get_args

from pydantic import Field
from pydantic.alias_generators import to_camel

from descheduler_operator.policy.base import (
    Count,
    Duration,
    LabelSelector,
    Model,
    Name,
    Rule,
    SelectorText,
    Texts,
    filled,
    is_true,
)

EVICTOR = "DefaultEvictor"
SYSTEM_PRIORITY = 2_000_000_000

DefaultProtection = Literal["SystemCriticalPods", "FailedBarePods", "PodsWithLocalStorage", "DaemonSetPods"]
ExtraProtection = Literal["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"]
# Each older flag, and the protection that it switches away from its default.
OLDER_FLAGS = {
    "evict_system_critical_pods": "SystemCriticalPods",
    "evict_failed_bare_pods": "FailedBarePods",
    "evict_local_storage_pods": "PodsWithLocalStorage",
    "evict_daemon_set_pods": "DaemonSetPods",
    "ignore_pvc_pods": "PodsWithPVC",
    "ignore_pods_without_pdb": "PodsWithoutPDB",
}
_ANY_FLAG = " || ".join(is_true(to_camel(flag).replace("Pdb", "PDB")) for flag in OLDER_FLAGS)


class PriorityThreshold(Model):
    value: int | None = Field(None, ge=-(2**31), le=SYSTEM_PRIORITY)
    """Pods of this priority or more are protected."""
    name: Name | None = None
    """The PriorityClass whose value is the threshold."""

    rules = (
        Rule(
            "name",
            "set value or name, not both",
            "!(has(self.value) && has(self.name))",
            lambda self: self.value is None or self.name is None,
        ),
    )


class StorageClassName(Model):
    name: Name
    """The StorageClass."""


class ClaimProtection(Model):
    protected_storage_classes: list[StorageClassName] = Field([], max_length=64)
    """Protect only pods with a claim of one of these classes, of no class, or that is not found."""


class LocalStorageProtection(Model):
    ignored_volume_names: Texts = []
    """Scratch volumes that do not protect their pod, such as a mesh sidecar's."""
    ignore_memory_backed: bool = False
    """An emptyDir with medium Memory does not protect its pod."""


class ProtectionConfig(Model):
    claims: ClaimProtection = Field(ClaimProtection(), alias="PodsWithPVC")
    """Narrows PodsWithPVC."""
    local_storage: LocalStorageProtection = Field(LocalStorageProtection(), alias="PodsWithLocalStorage")
    """Narrows PodsWithLocalStorage."""


def _no_repeats(field: str) -> Rule:
    key = to_camel(field)
    cel = f"!has(self.{key}) || self.{key}.all(a, self.{key}.exists_one(b, a == b))"
    return Rule(key, "names a protection twice", cel, lambda s: len(set(getattr(s, field))) == len(getattr(s, field)))


class PodProtections(Model):
    default_disabled: list[DefaultProtection] = Field([], max_length=4)
    """Default protections to lift."""
    extra_enabled: list[ExtraProtection] = Field([], max_length=3)
    """Further protections to add."""
    config: ProtectionConfig = ProtectionConfig()
    """Settings of single protections."""

    rules = (_no_repeats("default_disabled"), _no_repeats("extra_enabled"))


class DefaultEvictor(Model):
    """Decides which pods the profile may evict. It is always on."""

    label_selector: LabelSelector = LabelSelector()
    """Only pods with these labels."""
    namespace_label_selector: LabelSelector = LabelSelector()
    """Only pods in namespaces with these labels."""
    priority_threshold: PriorityThreshold = PriorityThreshold()
    """Protect pods from this priority up. By default, only system-critical ones."""
    node_fit: bool = False
    """Evict a pod only if it fits on another node. The safeguards check this anyway."""
    node_selector: SelectorText = ""
    """The nodes that nodeFit may count as destinations."""
    min_replicas: Count = 0
    """Spare pods whose owner has fewer pods than this."""
    min_pod_age: Duration | None = None
    """Spare pods that started less than this long ago."""
    no_eviction_policy: Literal["", "Preferred", "Mandatory"] = "Preferred"
    """Whether the prefer-no-eviction annotation only puts a pod last, or spares it."""
    pod_protections: PodProtections = PodProtections()
    """Which kinds of pods are protected."""
    evict_system_critical_pods: bool = False
    """Older way to lift SystemCriticalPods."""
    evict_failed_bare_pods: bool = False
    """Older way to lift FailedBarePods."""
    evict_local_storage_pods: bool = False
    """Older way to lift PodsWithLocalStorage."""
    evict_daemon_set_pods: bool = False
    """Older way to lift DaemonSetPods."""
    ignore_pvc_pods: bool = False
    """Older way to add PodsWithPVC."""
    ignore_pods_without_pdb: bool = Field(False, alias="ignorePodsWithoutPDB")
    """Older way to add PodsWithoutPDB."""

    rules = (
        Rule(
            "podProtections",
            "use podProtections or the older evict* and ignore* flags, not both",
            f"!has(self.podProtections) || !({_ANY_FLAG})"
            f" || !({filled('podProtections.defaultDisabled')} || {filled('podProtections.extraEnabled')})",
            lambda self: not (self.flagged and self.listed),
        ),
    )

    @property
    def flagged(self) -> set[str]:
        return {protection for flag, protection in OLDER_FLAGS.items() if getattr(self, flag)}

    @property
    def listed(self) -> set[str]:
        return {*self.pod_protections.default_disabled, *self.pod_protections.extra_enabled}

    @property
    def protections(self) -> set[str]:
        return set(get_args(DefaultProtection)) ^ (self.flagged | self.listed)
