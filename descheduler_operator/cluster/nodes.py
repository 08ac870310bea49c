"""The nodes as columns, so that a rule is judged for all of them at once and only once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import lru_cache
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.records import Node
from descheduler_operator.cluster.selectors import Requirement, Selector
from descheduler_operator.cluster.templates import NODE_NAME, NodeRule
from descheduler_operator.cluster.wire import Taint, Toleration

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Figures = NDArray[np.float64]
Result = TypeVar("Result")
_MOST_BYTES_A_CACHE = 16 * 2**20


def overlap(some: Mask, others: Mask) -> bool:
    return bool(np.count_nonzero(some & others))  # quicker than `any`


class Domains(NamedTuple):
    """The values of one label. `of_node` indexes `values`; one past its end stands for "no such label"."""

    values: dict[str, int]
    of_node: Indices
    labelled: Mask

    def totals(self, nodes: Indices) -> Figures:
        """For each node, how many of `nodes` lie in its domain. A node without the label has none."""
        counts = np.bincount(self.of_node[nodes], minlength=len(self.values) + 1).astype(np.float64)
        counts[-1] = 0
        return counts[self.of_node]


class NodeTable:
    """Results are cached and shared: callers must not change the arrays that they get."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.records = sorted(nodes, key=lambda node: node.name)
        self.names = [node.name for node in self.records]
        self.index = {name: index for index, name in enumerate(self.names)}
        self.size = len(self.records)
        self.everywhere = self.where(lambda _: True)
        self.nowhere = ~self.everywhere
        self.ready = self.where(lambda node: node.ready)
        self.cordoned = self.where(lambda node: node.cordoned)
        taint_sets: dict[tuple[Taint, ...], int] = {}
        self._taint_set = np.array([taint_sets.setdefault(n.taints, len(taint_sets)) for n in self.records], np.intp)
        self._taint_sets = list(taint_sets)
        # Teams write the keys of these caches, so each may hold only so many bytes.
        masks, figures = (lru_cache(_MOST_BYTES_A_CACHE // (width * self.size + 1000)) for width in (1, 8))
        self.allocatable = figures(self._allocatable)
        self.selected = masks(self._selected)
        self.obeying = masks(self._obeying)
        self.preference = figures(self._preference)
        self.untolerated = figures(self._untolerated)
        self.tolerated = masks(self._tolerated)
        self._derived = figures(lambda compute, *arguments: compute(self, *arguments))
        self._known_domains: dict[str, Domains] = {}

    def holds_just(self, nodes: Collection[Node]) -> bool:
        return set(map(id, nodes)) == set(map(id, self.records))

    def derived(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """`compute(self, *arguments)`, remembered while it is in use. It should be about as large as one column."""
        return cast(Result, self._derived(compute, *arguments))

    @cached_property
    def _label_keys(self) -> set[str]:
        return {NODE_NAME}.union(*(node.labels for node in self.records))

    def known_key(self, key: str) -> str:
        """One key stands for all those that no node has."""
        return key if key in self._known_domains or key in self._label_keys else ""

    def domains(self, key: str) -> Domains:
        if key not in self._known_domains and (key := self.known_key(key)) not in self._known_domains:
            self._known_domains[key] = self._domains(key)
        return self._known_domains[key]

    @cached_property
    def offered(self) -> set[str]:
        """The resources that some node lists."""
        return set[str]().union(*(node.allocatable for node in self.records))

    def where(self, test: Callable[[Node], object]) -> Mask:
        return np.array([bool(test(node)) for node in self.records], np.bool_)

    def named(self, node_names: Iterable[str]) -> Mask:
        mask = self.nowhere.copy()
        for name in node_names:
            if name in self.index:
                mask[self.index[name]] = True
        return mask

    def names_of(self, mask: Mask) -> list[str]:
        return [self.names[index] for index in np.flatnonzero(mask)]

    def count_taints(self, counts: Callable[[Taint], bool]) -> Figures:
        return np.array([sum(map(counts, taints)) for taints in self._taint_sets], np.float64)[self._taint_set]

    def _allocatable(self, resource: str) -> Figures:
        return np.array([node.allocatable.get(resource, 0) for node in self.records], np.float64)

    def _domains(self, key: str) -> Domains:
        found = self.names if key == NODE_NAME else [node.labels.get(key) for node in self.records]
        values = {value: index for index, value in enumerate(dict.fromkeys(v for v in found if v is not None))}
        of_node = np.array([len(values) if value is None else values[value] for value in found], np.intp)
        return Domains(values, of_node, of_node < len(values))

    def _meeting(self, rule: Requirement) -> Mask:
        domains = self.domains(rule.key)
        if rule.operator != "In":
            return np.array([*map(rule.admits, domains.values), rule.admits(None)], np.bool_)[domains.of_node]
        admitted = np.zeros(len(domains.values) + 1, np.bool_)
        admitted[[domains.values[value] for value in rule.values if value in domains.values]] = True
        return admitted[domains.of_node]

    def _selected(self, selector: Selector) -> Mask:
        mask = self.everywhere
        for rule in selector:
            mask = mask & self._meeting(rule)
        return mask

    def _obeying(self, rule: NodeRule) -> Mask:
        if rule.terms is None:
            return self.selected(rule.selector)
        mask = self.nowhere
        for term in rule.terms:
            mask = mask | self._selected(term)
        return mask & self.selected(rule.selector)

    def _preference(self, preferences: tuple[tuple[int, Selector], ...]) -> Figures:
        return sum(
            (np.where(self.selected(term), float(weight), 0.0) for weight, term in preferences), np.zeros(self.size)
        )

    def _untolerated(self, tolerations: tuple[Toleration, ...], *effects: str) -> Figures:
        return self.count_taints(lambda t: t.effect in effects and not any(o.tolerates(t) for o in tolerations))

    def _tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        tolerated: Mask = self._untolerated(tolerations, "NoSchedule", "NoExecute") == 0
        return tolerated

    @cached_property
    def images(self) -> dict[str, tuple[int, list[int]]]:
        """Each image's size, and the nodes that hold it."""
        images: dict[str, tuple[int, list[int]]] = {}
        for index, node in enumerate(self.records):
            for name, size in node.images:
                images.setdefault(name, (size, []))[1].append(index)
        return images

    @cached_property
    def scan_order(self) -> Indices:
        """The order in which the scheduler tries nodes: one from each zone in turn."""
        zones = defaultdict(list)
        for index, node in enumerate(self.records):
            zones[node.labels.get(names.REGION), node.labels.get(names.ZONE)].append(index)
        turns = chain.from_iterable(zip_longest(*zones.values()))
        return np.array([index for index in turns if index is not None], np.intp)
