"""One topology spread constraint over the pods that it selects, and how far it is from holding."""

import math
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster.nodes import Indices
from descheduler_operator.cluster.templates import Spread, Template
from descheduler_operator.planning.view import View
from descheduler_operator.scheduler.spread import Topology


@dataclass(frozen=True)
class Skew:
    constraint: Spread
    topology: Topology
    slots: Indices
    counts: Indices  # by domain
    _known_progress: dict[tuple[int, bool], Indices] = field(default_factory=dict)

    @classmethod
    def of(cls, view: View, template: Template, constraint: Spread, layout: Topology) -> "Skew":
        slots = view.snapshot.pods.matching(template.namespace, constraint.selector)
        return cls(constraint, layout, slots, layout.counts(view.settled(slots)))

    @property
    def sizes(self) -> Indices:
        return self.counts[self.topology.present]

    @cached_property
    def _tally(self) -> dict[int, int]:
        """How many domains have each number of pods. Even among thousands of domains there are only a few."""
        domains = np.bincount(self.sizes)
        return {size: int(domains[size]) for size in domains.nonzero()[0].tolist()}

    @property
    def lacks_domains(self) -> bool:
        return self.topology.present.size < self.constraint.min_domains

    @cached_property
    def value(self) -> int:
        return max(self._tally) - (0 if self.lacks_domains else min(self._tally)) if self._tally else 0

    @property
    def violated(self) -> bool:
        return self.value > self.constraint.max_skew

    def needs_a_new_domain_for(self, domain: int) -> bool:
        """Whether the domain has too many pods for as long as there are fewer domains than minDomains."""
        return self.lacks_domains and bool(self.counts[domain] > self.constraint.max_skew)

    def _floors(self, joining: int = 0) -> range:
        """The sizes that the smallest domain can have once the constraint holds, with so many more pods."""
        if self.lacks_domains:
            return range(1)
        mean = (sum(size * domains for size, domains in self._tally.items()) + joining) / self.topology.present.size
        return range(max(min(self._tally) - 1, 0, math.ceil(mean) - self.constraint.max_skew), math.floor(mean) + 1)

    def _misfit(self, floor: int) -> tuple[int, int]:
        """How many pods the small domains lack, and how many the large ones have too many."""
        ceiling, sizes = floor + self.constraint.max_skew, self._tally.items()
        lacking = sum((floor - size) * domains for size, domains in sizes if size < floor)
        return lacking, sum((size - ceiling) * domains for size, domains in sizes if size > ceiling)

    @cached_property
    def moves_needed(self) -> int:
        return min(max(self._misfit(floor)) for floor in self._floors()) if self.violated else 0

    def progress(self, source: int) -> Indices:
        """By node, how many fewer moves are needed once a selected pod has gone there from `source`."""
        leaving = int(self.topology.domains.of_node[source]), bool(self.topology.eligible[source])
        if leaving not in self._known_progress:
            self._known_progress[leaving] = self._progress(*leaving)
        return self._known_progress[leaving]

    def _progress(self, domain: int, is_counted: bool) -> Indices:
        layout, counts = self.topology, self.counts.copy()
        if not layout.present.size:
            return np.zeros(layout.eligible.size, np.intp)
        counts[domain] -= is_counted
        left, needed = int(counts[domain]), []
        for floor in self._floors(joining=not is_counted):
            (lacking, surplus), ceiling = self._misfit(floor), floor + self.constraint.max_skew
            lacking += is_counted and left < floor
            surplus -= is_counted and left >= ceiling
            needed.append(np.maximum(lacking - (counts < floor), surplus + (counts >= ceiling)))
        by_domain = self.moves_needed - reduce(np.minimum, needed)
        # Landing outside every domain would only hide the pod from the count.
        return np.where(layout.eligible, by_domain[layout.domains.of_node], -int(is_counted))

    def describe(self) -> tuple[str, dict[str, float]]:
        key, most = self.constraint.topology_key, self.constraint.max_skew
        return f"the skew over {key} is {self.value}, and maxSkew is {most}", {"skew": self.value, "maxSkew": most}
