"""A simulation, with the findings before it and after."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from descheduler_operator.checks.budgets import replicas_of
from descheduler_operator.planning.findings import Case, Finding, Kind, Survey
from descheduler_operator.planning.plan import Move
from descheduler_operator.simulation.advice.parts import Part
from descheduler_operator.simulation.advice.pools import pool_of
from descheduler_operator.simulation.advice.survey import survey
from descheduler_operator.simulation.result import Eviction, Simulation


@dataclass(frozen=True)
class Trial:
    simulation: Simulation
    start: float
    before: Survey
    earlier: "Trial | None" = None  # the one from whose end it starts

    @property
    def end(self) -> float:
        return self.start + self.simulation.seconds

    @cached_property
    def after(self) -> Survey:
        return survey(self.simulation.after, self.end) if self.simulation.evictions else self.before

    @property
    def is_sound(self) -> bool:
        return self.simulation.settled and not self.simulation.outages

    def left(self, kind: Kind) -> int:
        if kind is Kind.CRASHING:  # a simulated replacement never crashes, but a real one would
            return len(self.before[kind])
        if kind is Kind.FREEABLE:  # a light node that fills up has saved nothing
            return len({case.name for case in self.before[kind]} - set(self.simulation.freed_nodes))
        return len(self.after[kind])

    def cured(self, kind: Kind) -> int:
        """Negative where there are more cases than before."""
        return self.nodes_saved if kind is Kind.FREEABLE else len(self.before[kind]) - self.left(kind)

    @cached_property
    def nodes_saved(self) -> int:
        """Those that were freed, less those that came into use."""
        return max(0, sum(bool(node.pods) - bool(node.pods_after) for node in self.simulation.nodes))

    @property
    def profit(self) -> int:
        """In evictions: what its cures are worth, less what it spent."""
        return sum(kind.worth * self.cured(kind) for kind in Kind) - len(self.simulation.evictions)

    def evictions_of(self, part: Part) -> list[Eviction]:
        wanted = part.profile, part.strategy
        return [e for e in self.simulation.evictions if (e.move.profile, e.move.strategy) == wanted]

    def counts_for(self, part: Part) -> tuple[int, int]:
        """The cases that the part is there for, before and after."""
        if part.pool is None:
            return len(self.before[part.cures]), self.left(part.cures)
        nodes = {node.name for node in self.simulation.before.nodes.records if pool_of(node) == part.pool}
        before, after = (sum(case.name in nodes for case in found[part.cures]) for found in (self.before, self.after))
        return before, after

    def profit_of(self, part: Part) -> int:
        before, after = self.counts_for(part)
        return part.cures.worth * (before - after) - len(self.evictions_of(part))

    def shortfall(self, other: "Trial", kinds: Iterable[Kind]) -> int:
        """What the cases are worth that it leaves and the other does not. Curing one kind makes up for no other."""
        return sum(kind.worth * max(0, self.left(kind) - other.left(kind)) for kind in kinds)

    @property
    def moves(self) -> list[Move]:
        """Of live pods, those of the earlier trials included."""
        own = [eviction.move for eviction in self.simulation.evictions if eviction.move.pod.live]
        return [*self.earlier.moves, *own] if self.earlier else own

    @property
    def tightest_budget(self) -> str:
        """The smallest group for which one eviction a replica is enough."""
        moves = self.moves
        by_workload = Counter(move.workload.key for move in moves)
        if all(by_workload[move.workload.key] <= move.workload.desired for move in moves):
            return "Workload"
        replicas = replicas_of(self.simulation.after)
        return "Namespace" if Counter(move.pod.namespace for move in moves) <= replicas else "Policy"

    @cached_property
    def findings(self) -> list[Finding]:
        return [
            Finding(
                kind=kind,
                cases=cases,
                left=self.left(kind),
                cost=self.simulation.cost_in_words([case.name for case in cases]) if kind is Kind.FREEABLE else "",
            )
            for kind, cases in self.before.items()
            if cases
        ]

    def caused(self, kind: Kind) -> list[Case]:
        known = {case.name for case in self.before[kind]}
        return [case for case in self.after[kind] if case.name not in known]
