"""The findings before some evictions, and after them."""

from dataclasses import dataclass, replace
from typing import Self

from propcache import cached_property

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning.findings import Case, Kind, Survey
from descheduler_operator.reporting.survey import RIVALRIES, SAME_FAULT

# A modelled pod always starts, and never crashes. So these are taken to stay as they were.
_BEYOND_THE_MODEL = (Kind.STRANDED, Kind.CANNOT_START, Kind.CRASHING, Kind.BLOCKS_DRAIN)
_PENDING = (Kind.WAITING_FOR_ROOM, Kind.UNSCHEDULABLE)


def believable(start: Snapshot, before: Survey, end: Snapshot, after: Survey) -> dict[Kind, list[Case]]:
    """The survey at the end, less the cures that only a model would see. A Pending pod is cured only by a node."""
    was_pending, pending = ({pod.key for pod in snapshot.unscheduled} for snapshot in (start, end))
    newly_pending = [case for kind in _PENDING for case in after[kind] if case.name not in was_pending]
    return {
        **after,
        **{kind: before[kind] for kind in _BEYOND_THE_MODEL},
        Kind.WAITING_FOR_ROOM: [case for case in before[Kind.WAITING_FOR_ROOM] if case.name in pending],
        Kind.UNSCHEDULABLE: before[Kind.UNSCHEDULABLE] + newly_pending,
    }


@dataclass(frozen=True, kw_only=True)
class Comparison:
    snapshot: Snapshot  # before
    before: Survey
    after: Survey

    def within(self, namespace: str) -> Self:
        return replace(self, before=_only_in(namespace, self.before), after=_only_in(namespace, self.after))

    def left(self, kind: Kind) -> int:
        return len(self.after[kind])

    def cured(self, kind: Kind) -> int:
        """Net of the cases that the evictions bring about, and so negative where they make things worse."""
        remaining = {case.name for case in self.after[kind]}
        return sum(case.name not in remaining for case in self.before[kind]) - len(self.caused(kind))

    @cached_property
    def changes(self) -> dict[Kind, int]:
        """What `cured` gives, where that is not 0."""
        return {kind: cured for kind in Kind if (cured := self.cured(kind))}

    def caused(self, kind: Kind) -> list[Case]:
        """What is left of a worse fault is not new, as when replicas leave their one node but not their one zone."""
        worse = next((kinds[: kinds.index(kind)] for kinds in SAME_FAULT if kind in kinds), ())
        known = {case.name for each in (*worse, kind) for case in self.before[each]}
        new = [case for case in self.after[kind] if case.name not in known]
        return [case for case in new if not self._was_together(case.name)] if kind in RIVALRIES else new

    def _was_together(self, key: str) -> bool:
        pod = self.snapshot.of_kind("Pod").get(key)
        return pod is not None and self.snapshot.workloads.of(pod).key in self._together

    @cached_property
    def _together(self) -> set[str]:
        return {case.name for kind in (Kind.ONE_NODE, Kind.ONE_ZONE) for case in self.before[kind]}


def _only_in(namespace: str, found: Survey) -> Survey:
    """A team's findings. Whether a node is needed is not among them."""
    return {
        kind: [
            case._replace(namespaces=(namespace,))
            for case in cases
            if namespace in case.namespaces and kind is not Kind.FREEABLE
        ]
        for kind, cases in found.items()
    }
