"""One topology spread constraint over the pods that it selects, and how far it is from holding."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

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

    @cached_property
    def sizes(self) -> Indices:
        return self.counts[self.topology.present]

    @property
    def lacks_domains(self) -> bool:
        return self.topology.present.size < self.constraint.min_domains

    @cached_property
    def value(self) -> int:
        sizes = self.sizes
        return int(sizes.max() - (0 if self.lacks_domains else sizes.min())) if sizes.size else 0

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
        mean = (int(self.sizes.sum()) + joining) / self.sizes.size
        return range(
            max(int(self.sizes.min()) - 1, 0, math.ceil(mean) - self.constraint.max_skew), math.floor(mean) + 1
        )

    def _misfit(self, sizes: Indices, floor: int) -> tuple[int, int]:
        """How many pods the small domains lack, and how many the large ones have too many."""
        return int(np.maximum(floor - sizes, 0).sum()), int(
            np.maximum(sizes - floor - self.constraint.max_skew, 0).sum()
        )

    @cached_property
    def moves_needed(self) -> int:
        return min(max(self._misfit(self.sizes, floor)) for floor in self._floors()) if self.violated else 0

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
        needed = []
        for floor in self._floors(joining=not is_counted):
            lacking, surplus = self._misfit(counts[layout.present], floor)
            needed.append(
                np.maximum(lacking - (counts < floor), surplus + (counts >= floor + self.constraint.max_skew))
            )
        by_domain = self.moves_needed - np.min(needed, axis=0)
        # Landing outside every domain would only hide the pod from the count.
        return np.where(layout.eligible, by_domain[layout.domains.of_node], -int(is_counted))

    def describe(self) -> tuple[str, dict[str, float]]:
        key, most = self.constraint.topology_key, self.constraint.max_skew
        return f"the skew over {key} is {self.value}, and maxSkew is {most}", {"skew": self.value, "maxSkew": most}
