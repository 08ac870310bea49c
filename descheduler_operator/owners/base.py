"""The answers that every kind of owner gives, and what is assumed of an owner that we cannot read."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct
from propcache import cached_property

from descheduler_operator.cluster import names, replacements, wire
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.cluster.workloads import is_built_in

Record = TypeVar("Record", bound=wire.Object, covariant=True)

_KEEP_NAMES = (("core.strimzi.io", "StrimziPodSet"), ("postgresql.cnpg.io", "Cluster"))


class Due(Enum):
    YES = auto()
    NO = auto()  # the owner wants no replacement, so its absence is no failure
    HELD_UP = auto()  # the owner wants one, but waits for something that may never happen
    UNKNOWN = auto()  # we do not model the owner, or cannot read it


class Outlook(NamedTuple):
    due: Due
    why: str = ""


class When(Enum):
    AT_ONCE = auto()  # as soon as the old pod is terminating, while it still holds its room
    AFTER_EXIT = auto()  # once the old pod has stopped and freed its room
    BEFORE_EXIT = auto()  # the old pod runs on until the new one has taken over


class Harm(Enum):
    FAILS_JOB = auto()
    CHANGES_REVISION = auto()
    STOPS_GANG = auto()
    STOPS_MACHINE = auto()


class Cost(NamedTuple):
    harm: Harm
    why: str


class Succession(Struct, frozen=True):
    """What follows if a pod is evicted now."""

    outlook: Outlook
    template: Template  # of the replacement
    when: When = When.AT_ONCE
    delay: float = 0  # the most seconds that the owner waits on top of that
    in_order: bool = False  # the owner starts one pod at a time, so a second eviction would wait on the first
    spends_retry: bool = False
    retries_left: int | None = None  # before this eviction, where all of the owner's pods draw on one number
    costs: tuple[Cost, ...] = ()

    @property
    def due(self) -> Due:
        return self.outlook.due


def keeps_names(owner: wire.OwnerReference | None) -> bool:
    """Whether a replacement is known to take the old pod's name, and so to wait until that pod has gone."""
    if owner is None:
        return False
    return owner.kind == "StatefulSet" or (owner.api_version.partition("/")[0], owner.kind) in _KEEP_NAMES


class Owner:
    """One owner and its present pods. This base class stands for an owner that we cannot look into."""

    def __init__(self, kind: str, pods: Sequence[Pod], outlook: Outlook) -> None:
        self.kind, self.pods, self._outlook = kind, pods, outlook

    def outlook(self, name: str) -> Outlook:
        """Whether the owner will replace the pod of this name, taking that pod as gone."""
        return self._outlook

    def succession(self, pod: Pod) -> Succession:
        outlook, owner = self.outlook(pod.name), pod.owner
        if owner is None or owner.kind == "DaemonSet" or keeps_names(owner):
            return Succession(outlook, pod.template, When.AFTER_EXIT)
        # Any other operator may act at once, or wait until the pod has gone. A move must work either way.
        return Succession(outlook, pod.template, delay=0 if is_built_in(owner) else pod.template.grace_seconds)


class KnownOwner(Owner, Generic[Record]):
    def __init__(self, kind: str, pods: Sequence[Pod], record: Record) -> None:
        super().__init__(kind, pods, Outlook(Due.YES))
        self.record = record

    @cached_property
    def _live(self) -> set[str]:
        return {pod.name for pod in self.pods if pod.live and not pod.detached}

    def live_besides(self, name: str) -> int:
        return len(self._live) - (name in self._live)


def template_from(controller: Controller, pod: Pod, *, revised: bool = False) -> Template:
    """A pod that was never edited shows what admission makes of its owner's template, which we cannot work out."""
    if revised:
        return replacements.revised(pod.template, controller.packed_pod_spec)
    # The Vertical Pod Autoscaler gives a new pod the size that it now recommends, as it gave this one.
    if not pod.edited or any(key in pod.template.annotations for key in names.SIZED_BY_VPA):
        return pod.template
    return replacements.resized_back(pod.template, controller.packed_pod_spec)
