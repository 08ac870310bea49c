"""A simulation, with the findings before it and after."""

from dataclasses import dataclass, replace
from typing import Self

from propcache import cached_property

from descheduler_operator.engine import cycle
from descheduler_operator.planning.findings import Finding, Kind, Survey
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.policy.spec import Spec
from descheduler_operator.simulation.advice.comparison import Comparison, believable
from descheduler_operator.simulation.result import Simulation


@dataclass(frozen=True, kw_only=True)
class Trial(Comparison):
    simulation: Simulation
    spec: Spec  # by which the cluster is surveyed
    start: float

    @classmethod
    def of(cls, simulation: Simulation, spec: Spec, start: float, before: Survey) -> Self:
        after = dict(before)
        if simulation.evictions:
            found = cycle.findings(simulation.after, spec, start + simulation.seconds, but_for=[Objective.COST])
            after = believable(simulation.before, before, simulation.after, found)
            # A light node that fills up has saved nothing, and nor has one for which an empty node is taken up.
            freed = set(simulation.freed_nodes)
            freed_last = sorted(before[Kind.FREEABLE], key=lambda case: case.name in freed)
            after[Kind.FREEABLE] = freed_last[: max(0, len(freed_last) - simulation.nodes_saved)]
        return cls(
            snapshot=simulation.before, before=before, after=after, simulation=simulation, spec=spec, start=start
        )

    @property
    def end(self) -> float:
        return self.start + self.simulation.seconds

    def within(self, namespace: str) -> Self:
        return replace(super().within(namespace), simulation=self.simulation.within(namespace))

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
