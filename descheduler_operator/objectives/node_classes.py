"""Sorts nodes into underutilized, appropriate and overutilized."""

from collections.abc import Mapping

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.planning.load import Load
from descheduler_operator.planning.phrases import listing
from descheduler_operator.planning.plan import Note
from descheduler_operator.planning.planner import Planner
from descheduler_operator.policy.faults import nearest

# 550m of 1000m is at a threshold of 55, whatever floating point makes of it.
_EXACTLY = 1 + 1e-12


class Bands:
    def __init__(
        self,
        planner: Planner,
        load: Load,
        low: Mapping[str, float],
        high: Mapping[str, float] | None = None,
        *,
        deviation: bool = False,
    ) -> None:
        self.load, self._planner = load, planner
        self.scope: Mask = planner.scope.watched
        self.judged: Mask = self.scope & load.known
        self.resources = [name for name in low if load.capacity(name).any()]
        self._absent = [name for name in low if name not in self.resources]
        self.low = {name: low[name] for name in self.resources}
        self.high = {name: high[name] if high else 100.0 for name in self.resources}
        for name in self.resources if deviation else ():
            having = self.judged & (load.capacity(name) > 0)
            mean = float(load.percent(name)[having].mean()) if having.any() else 0
            self.low[name], self.high[name] = max(0, mean - self.low[name]), min(100, mean + self.high[name])
        self._floors = {name: self._limit(name, self.low[name]) for name in self.resources}
        self.ceilings = {name: self._limit(name, self.high[name]) for name in self.resources}

    def _limit(self, resource: str, percent: float) -> Figures:
        """A node that lacks the resource reads as 0% of it."""
        capacity = self.load.capacity(resource)
        return np.where(capacity > 0, percent * capacity / 100 * _EXACTLY, np.inf)

    def _within(self, limits: dict[str, Figures], adding: Mapping[str, float]) -> Mask:
        within = self.judged.copy()
        for name, limit in limits.items():
            within &= self.load.usage(name) + adding.get(name, 0) <= limit
        return within

    def under(self, adding: Mapping[str, float] = {}) -> Mask:
        return self._within(self._floors, adding) & bool(self.resources)

    def within_target(self, adding: Mapping[str, float] = {}) -> Mask:
        return self._within(self.ceilings, adding)

    def over(self) -> Mask:
        return self.judged & ~self.within_target()

    def excess(self, node: int) -> dict[str, float]:
        excess = {name: float(self.load.usage(name)[node] - limit[node]) for name, limit in self.ceilings.items()}
        return {name: amount for name, amount in excess.items() if amount > 0}

    def above(self, bounds: Mapping[str, float]) -> Figures:
        """By node, the most percentage points by which a resource is above its bound."""
        return np.array(np.max([self.load.percent(name) - bound for name, bound in bounds.items()], axis=0))

    def ranked(self, nodes: Mask, figures: Figures) -> list[int]:
        """Lowest figure first; ties go by name."""
        among = np.flatnonzero(nodes)
        ranked: list[int] = among[np.argsort(figures[among], kind="stable")].tolist()
        return ranked

    def describe(self, node: int, bounds: Mapping[str, float]) -> tuple[str, str, dict[str, float]]:
        """The resource highest against its bound, a phrase such as "a has 80% of its cpu requested", and figures."""
        capacity, usage = self.load.capacity, self.load.usage
        percent = {name: 100 * float(usage(name)[node]) / max(float(capacity(name)[node]), 1) for name in bounds}
        worst = max(bounds, key=lambda name: percent[name] - bounds[name])
        phrase = f"{self._planner.view.nodes.names[node]} has {percent[worst]:.3g}% of its {worst} {self.load.label}"
        return (
            worst,
            phrase,
            {f"{worst}Percent": round(percent[worst], 1), "thresholdPercent": round(bounds[worst], 1)},
        )

    def why_none_is_under(self, candidates: Mask) -> str:
        if not candidates.any():
            return "No node is underutilized: every node is cordoned, being removed, or waiting for a reading"
        resource, phrase, _ = self.describe(self.ranked(candidates, self.above(self.low))[0], self.low)
        return (
            f"No node is underutilized: the nearest, {phrase.replace(' has ', ', has ', 1)}, above the threshold of "
            f"{self.low[resource]:.3g}%; change thresholds.{resource} to count it"
        )

    @property
    def can_judge(self) -> bool:
        return bool(self.resources) and bool(self.judged.any())

    def why_it_cannot_judge(self) -> str:
        if self.judged.any():
            return "No node has a resource that the thresholds name"
        if self.load.error:
            return f"Measured load is unavailable: {self.load.error}"
        return "No ready node that its selectors pick has a figure"

    def report_what_is_missing(self) -> None:
        view, step = self._planner.view, self._planner.step
        for name in self._absent if view.nodes.size else ():
            known = {resource for node in view.nodes.records for resource in node.allocatable}
            message = (
                f"{step.name} has a threshold on {name}, which no node has; the nearest is {nearest(name, known)}."
            )
            self._planner.notebook.report(Note("UnknownResource", message, degraded=True))
        unmeasured = view.nodes.names_of(self.scope & ~self.load.known)
        if self.load.error and not self.judged.any():
            self._planner.notebook.report(
                Note("UsageSourceDown", f"{step.name} cannot run: {self.load.error}.", degraded=True)
            )
        elif unmeasured:
            message = f"{step.name} leaves out {listing(unmeasured)}, for lack of a fresh reading."
            self._planner.notebook.report(Note("ReadingsMissing", message, degraded=True))
