"""One topology spread constraint over the pods that it selects, and how far it is from holding."""

import math
from dataclasses import dataclass

import numpy as np

from descheduler_operator.cluster.nodes import Indices
from descheduler_operator.cluster.templates import Spread, Template
from descheduler_operator.planning.context import Context
from descheduler_operator.scheduler.spread import Topology, topology


@dataclass(frozen=True)
class Skew:
    constraint: Spread
    topology: Topology
    slots: Indices
    counts: Indices  # by domain

    @classmethod
    def of(cls, context: Context, template: Template, constraint: Spread) -> "Skew":
        layout = topology(context.nodes, template, constraint)
        slots = context.snapshot.pods.matching(template.namespace, constraint.selector)
        return cls(constraint, layout, slots, layout.counts(context.overlay.settled(slots)))

    @property
    def sizes(self) -> Indices:
        return self.counts[self.topology.present]

    @property
    def lacks_domains(self) -> bool:
        return self.topology.present.size < self.constraint.min_domains

    @property
    def value(self) -> int:
        sizes = self.sizes
        return int(sizes.max() - (0 if self.lacks_domains else sizes.min())) if sizes.size else 0

    @property
    def violated(self) -> bool:
        return self.value > self.constraint.max_skew

    def _floors(self) -> range:
        """The sizes that the smallest domain can have once the constraint holds."""
        if self.lacks_domains:
            return range(1)
        mean = float(self.sizes.mean())
        return range(
            max(int(self.sizes.min()) - 1, 0, math.ceil(mean) - self.constraint.max_skew), math.floor(mean) + 1
        )

    def _misfit(self, sizes: Indices, floor: int) -> tuple[int, int]:
        """How many pods the small domains lack, and how many the large ones have too many."""
        return int(np.maximum(floor - sizes, 0).sum()), int(
            np.maximum(sizes - floor - self.constraint.max_skew, 0).sum()
        )

    @property
    def moves_needed(self) -> int:
        return min(max(self._misfit(self.sizes, floor)) for floor in self._floors()) if self.violated else 0

    def progress(self, source: int) -> Indices:
        """By node, how many fewer moves are needed once a selected pod has gone there from `source`."""
        layout = self.topology
        if not layout.eligible[source]:
            return np.zeros(layout.eligible.size, np.intp)
        counts = self.counts.copy()
        counts[layout.domains.of_node[source]] -= 1
        needed = []
        for floor in self._floors():
            lacking, surplus = self._misfit(counts[layout.present], floor)
            needed.append(
                np.maximum(lacking - (counts < floor), surplus + (counts >= floor + self.constraint.max_skew))
            )
        by_domain = self.moves_needed - np.min(needed, axis=0)
        # Landing outside every domain would only hide the pod from the count.
        return np.where(layout.eligible, by_domain[layout.domains.of_node], -1)

    def upstream_donations(self) -> dict[int, int]:
        """With safeguards off: how many pods each domain gives up.

        Upstream pairs the smallest and largest domains around the mean. That can move more than is needed, which
        we keep, and can stop short, which we do not.
        """
        domains = self.topology.present[np.argsort(self.sizes, kind="stable")].tolist()
        sizes, limit = self.counts.tolist(), self.constraint.max_skew
        mean, before = float(self.sizes.mean()), list(sizes)
        small, large = 0, len(domains) - 1
        while small < large and not self.lacks_domains:
            large -= sizes[domains[large]] <= mean
            giver, taker = domains[large], domains[small]
            gap = sizes[giver] - sizes[taker]
            number = min(map(math.ceil, (sizes[giver] - mean, mean - sizes[taker], (gap - limit) / 2)))
            if number > 0:
                sizes[giver], sizes[taker] = sizes[giver] - number, sizes[taker] + number
            else:
                small += 1
        while True:
            giver, taker = max(domains, key=sizes.__getitem__), min(domains, key=sizes.__getitem__)
            if not (sizes[giver] > limit > sizes[taker] if self.lacks_domains else sizes[giver] - sizes[taker] > limit):
                return {domain: before[domain] - sizes[domain] for domain in domains if sizes[domain] < before[domain]}
            sizes[giver], sizes[taker] = sizes[giver] - 1, sizes[taker] + 1
