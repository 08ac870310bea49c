"""A simulation, with the findings before it and after."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from descheduler_operator.engine import cycle
from descheduler_operator.planning.findings import Case, Finding, Kind, Survey
from descheduler_operator.policy.spec import Spec
from descheduler_operator.reporting.survey import RIVALRIES, SAME_FAULT
from descheduler_operator.simulation.result import Simulation

# A simulated pod always starts, and never crashes. So these are taken to stay as they were.
_BEYOND_THE_MODEL = (Kind.STRANDED, Kind.CANNOT_START, Kind.CRASHING, Kind.BLOCKS_DRAIN)
_PENDING = (Kind.WAITING_FOR_ROOM, Kind.UNSCHEDULABLE)


@dataclass(frozen=True)
class Trial:
    simulation: Simulation
    spec: Spec  # by which the cluster is surveyed
    start: float
    before: Survey
    after: Survey

    @classmethod
    def of(cls, simulation: Simulation, spec: Spec, start: float, before: Survey) -> Self:
        if not simulation.evictions:
            return cls(simulation, spec, start, before, before)
        after = dict(cycle.findings(simulation.after, spec, start + simulation.seconds))
        pending, was_pending = ({pod.key for pod in s.unscheduled} for s in (simulation.after, simulation.before))
        newly_pending = [case for kind in _PENDING for case in after[kind] if case.name not in was_pending]
        after |= {kind: before[kind] for kind in _BEYOND_THE_MODEL}
        after[Kind.UNSCHEDULABLE] = before[Kind.UNSCHEDULABLE] + newly_pending
        # A Pending pod is cured only by a node, and a light node only if no other is taken up in its place.
        after[Kind.WAITING_FOR_ROOM] = [case for case in before[Kind.WAITING_FOR_ROOM] if case.name in pending]
        freed = set(simulation.freed_nodes)
        freed_last = sorted(before[Kind.FREEABLE], key=lambda case: case.name in freed)
        after[Kind.FREEABLE] = freed_last[: max(0, len(freed_last) - simulation.nodes_saved)]
        return cls(simulation, spec, start, before, after)

    @property
    def end(self) -> float:
        return self.start + self.simulation.seconds

    def within(self, namespace: str) -> Self:
        before, after = (only_in(namespace, found) for found in (self.before, self.after))
        return replace(self, simulation=self.simulation.within(namespace), before=before, after=after)

    def left(self, kind: Kind) -> int:
        return len(self.after[kind])

    def cured(self, kind: Kind) -> int:
        """Net of the cases that it brings about, and so negative where it makes things worse."""
        remaining = {case.name for case in self.after[kind]}
        return sum(case.name not in remaining for case in self.before[kind]) - len(self.caused(kind))

    def caused(self, kind: Kind) -> list[Case]:
        """What is left of a worse fault is not new, as when replicas leave their one node but not their one zone."""
        same = next((kinds[: kinds.index(kind)] for kinds in SAME_FAULT if kind in kinds), ())
        known = {case.name for each in (*same, kind) for case in self.before[each]}
        new = [case for case in self.after[kind] if case.name not in known]
        return [case for case in new if not self._was_together(case.name)] if kind in RIVALRIES else new

    def _was_together(self, key: str) -> bool:
        snapshot = self.simulation.before
        return (pod := snapshot.of_kind("Pod").get(key)) is not None and snapshot.workloads.of(
            pod
        ).key in self._together

    @cached_property
    def _together(self) -> set[str]:
        return {case.name for kind in (Kind.ONE_NODE, Kind.ONE_ZONE) for case in self.before[kind]}

    @cached_property
    def findings(self) -> list[Finding]:
        return [
            Finding(
                kind=kind,
                cases=cases,
                fixable=max(0, self.cured(kind)),
                cost=self.simulation.cost_in_words([case.name for case in cases]) if kind is Kind.FREEABLE else "",
            )
            for kind, cases in self.before.items()
            if cases
        ]


def only_in(namespace: str, found: Survey) -> Survey:
    """A team's findings. Whether a node is needed is not among them."""
    return {
        kind: [
            case._replace(namespaces=(namespace,))
            for case in cases
            if namespace in case.namespaces and kind is not Kind.FREEABLE
        ]
        for kind, cases in found.items()
    }
