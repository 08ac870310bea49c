"""The pods, indexed. A pod's slot is its place in `records`, and in every array about pods."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from operator import attrgetter

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures, Indices, NodeTable
from descheduler_operator.cluster.records import FINISHED, Pod
from descheduler_operator.cluster.selectors import Requirement, Selector, matches
from descheduler_operator.cluster.slot_cache import SlotCache
from descheduler_operator.cluster.templates import PodTerm, Template

Label = tuple[str, str]
_NODE, _UID = attrgetter("node"), attrgetter("uid")


class PodTable:
    def __init__(self, pods: Iterable[Pod], nodes: NodeTable, namespace_labels: Mapping[str, dict[str, str]]) -> None:
        self.records = list(pods)
        self._namespace_labels = namespace_labels
        self._nowhere = nodes.size
        self.node_of = np.fromiter(map(nodes.index.get, map(_NODE, self.records), repeat(nodes.size)), np.intp)
        self.by_template: dict[Template, list[int]] = defaultdict(list)
        for slot, pod in enumerate(self.records):
            self.by_template[pod.template].append(slot)
        self.matching = SlotCache(self._matching)
        self.selected_by = SlotCache(self._selected_by)
        self._covered = SlotCache(self._slots_covered)
        self._by_label = cache(self._index_labels)

    @cached_property
    def slot(self) -> dict[str, int]:
        return dict(zip(map(_UID, self.records), range(len(self.records)), strict=True))

    @cached_property
    def by_owner(self) -> dict[str, list[int]]:
        """The slots that name each owner's UID."""
        by_owner = defaultdict(list)
        for slot, pod in enumerate(self.records):
            for owner in pod.owners:
                by_owner[owner.uid].append(slot)
        return dict(by_owner)

    @cached_property
    def _by_node(self) -> tuple[Indices, Indices]:
        """The slots in the order of their nodes, and where each node's begin."""
        order = np.argsort(self.node_of.astype(np.min_scalar_type(self._nowhere)), kind="stable")  # a radix sort
        return order, np.searchsorted(self.node_of[order], np.arange(self._nowhere + 2))

    @cached_property
    def not_live(self) -> list[int]:
        """The slots of the pods that are terminating or have finished."""
        return [slot for slot, pod in enumerate(self.records) if pod.terminating or pod.phase in FINISHED]

    def on_node(self, node: int) -> list[Pod]:
        order, starts = self._by_node
        return self.at(order[starts[node] : starts[node + 1]].tolist())

    def at(self, slots: Iterable[int]) -> list[Pod]:
        return [self.records[slot] for slot in slots]

    def slots_of(self, templates: Iterable[Template]) -> Indices:
        return np.fromiter(chain.from_iterable(self.by_template[template] for template in templates), np.intp)

    def having(self, test: Callable[[Template], object]) -> list[Pod]:
        return self.at(self.slots_of(filter(test, self.by_template)).tolist())

    @cached_property
    def _template_number(self) -> Indices:
        numbers = np.empty(len(self.records), np.intp)
        sizes = [len(slots) for slots in self.by_template.values()]
        numbers[self.slots_of(self.by_template)] = np.repeat(np.arange(len(sizes)), sizes)
        return numbers

    def holding(self, resource: str) -> Figures:
        """How much of it each pod holds."""
        return self.column([template.holds.get(resource, 0) for template in self.by_template])

    def column(self, figures: Sequence[float]) -> Figures:
        """By slot, given a figure for each of `by_template`."""
        return np.array(figures, np.float64)[self._template_number]

    @cached_property
    def by_namespace(self) -> dict[str, list[Template]]:
        by_namespace = defaultdict(list)
        for template in self.by_template:
            by_namespace[template.namespace].append(template)
        return dict(by_namespace)

    def _templates_in(self, namespace: str | None) -> Collection[Template]:
        return self.by_template if namespace is None else self.by_namespace.get(namespace, ())

    def _index_labels(self, namespace: str | None, key: str) -> dict[str, list[Template]]:
        """None stands for every namespace."""
        by_value = defaultdict(list)
        for template in self._templates_in(namespace):
            if key in template.labels:
                by_value[template.labels[key]].append(template)
        return dict(by_value)

    def _labelled(self, namespace: str | None, rule: Requirement) -> list[Template]:
        """Those that have the rule's key, with one of its values if it names any."""
        by_value = self._by_label(namespace, rule.key)
        values = by_value if rule.operator in ("Exists", "DoesNotExist") else sorted(rule.values)
        return [template for value in values for template in by_value.get(value, ())]

    def _candidates(self, namespace: str | None, selector: Selector) -> Collection[Template]:
        """As few as the index can tell. All that match are among them."""
        fewest = self._templates_in(namespace)
        for rule in selector:
            if rule.operator == "In" and len(rule.values) == 1:
                fewest = min(fewest, self._by_label(namespace, rule.key).get(min(rule.values), []), key=len)
            elif rule.operator in ("In", "Exists"):
                fewest = min(fewest, self._labelled(namespace, rule), key=len)
        return fewest

    def _matching(self, namespace: str, selector: Selector) -> Indices:
        return self.slots_of(each for each in self._candidates(namespace, selector) if matches(selector, each.labels))

    def covers(self, term: PodTerm, namespace: str) -> bool:
        by_label = term.namespace_selector
        labels = self._namespace_labels.get(namespace) or {"kubernetes.io/metadata.name": namespace}
        return namespace in term.namespaces or (by_label is not None and matches(by_label, labels))

    def selects(self, term: PodTerm, template: Template) -> bool:
        return self.covers(term, template.namespace) and matches(term.selector, template.labels)

    def _selected_by(self, term: PodTerm) -> Indices:
        if term.namespace_selector is None:
            found = [
                self.matching(name, term.selector) for name in sorted(term.namespaces) if name in self.by_namespace
            ]
            return np.concatenate(found) if found else np.empty(0, np.intp)
        if not all(rule.operator in ("NotIn", "DoesNotExist") for rule in term.selector):
            return self.slots_of(each for each in self._candidates(None, term.selector) if self.selects(term, each))
        # It selects nearly every pod, so it is quicker to find those that it does not.
        selected = np.zeros(len(self.records), np.bool_)
        selected[self._covered(term._replace(topology_key="", selector=(), weight=0))] = True
        for rule in term.selector:
            selected[self.slots_of(self._labelled(None, rule))] = False
        return np.flatnonzero(selected)

    def _slots_covered(self, term: PodTerm) -> Indices:
        covered = (templates for name, templates in self.by_namespace.items() if self.covers(term, name))
        return self.slots_of(chain.from_iterable(covered))


class TermIndex:
    """The affinity terms of one kind that pods carry, found from the labels of a pod that they select."""

    def __init__(self, pods: PodTable, terms_of: Callable[[Template], tuple[PodTerm, ...]]) -> None:
        self._pods, self.terms_of = pods, terms_of
        self.carriers: dict[PodTerm, list[Template]] = defaultdict(list)
        for template in pods.by_template:
            for term in terms_of(template):
                self.carriers[term].append(template)
        self._by_label: dict[Label | None, list[PodTerm]] = defaultdict(list)
        for term in self.carriers:
            rule = next((rule for rule in term.selector if rule.operator == "In"), None)
            labels: list[Label | None] = [(rule.key, value) for value in rule.values] if rule else [None]
            for label in labels:
                self._by_label[label].append(term)
        self.slots = SlotCache(lambda term: pods.slots_of(self.carriers[term]))

    def _terms_selecting(self, template: Template) -> Iterator[PodTerm]:
        labels: list[Label | None] = [None, *template.labels.items()]
        terms = chain.from_iterable(self._by_label.get(label, ()) for label in labels)
        return (term for term in terms if self._pods.selects(term, template))

    def selecting(self, template: Template) -> list[tuple[PodTerm, Indices]]:
        """Each term that selects the template, with the slots of the pods that carry it."""
        return [(term, self.slots(term)) for term in self._terms_selecting(template)]

    def carrying_against(self, template: Template) -> Iterator[tuple[str, Indices]]:
        """The same pods by topology key, each once however many of its terms select the template."""
        by_key: dict[str, list[PodTerm]] = defaultdict(list)
        for term in self._terms_selecting(template):
            by_key[term.topology_key].append(term)
        for key, terms in by_key.items():
            carriers = dict.fromkeys(chain.from_iterable(map(self.carriers.__getitem__, terms))) if terms[1:] else None
            yield key, self.slots(terms[0]) if carriers is None else self._pods.slots_of(carriers)
