"""Which pods are near one another once every planned move is over."""

from collections.abc import Callable, Iterator

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Indices, Mask
from descheduler_operator.cluster.pods import TermIndex
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import PodTerm
from descheduler_operator.planning.view import View


class Neighbours:
    def __init__(self, view: View) -> None:
        self._view, self._pods = view, view.snapshot.pods

    def near(self, pod: Pod, term: PodTerm, slots: Indices | None = None) -> Figures:
        """By node, how many other pods of `slots`, by default those that the term selects, are in its domain."""
        slots = self._pods.selected_by(term) if slots is None else slots
        others = self._view.settled(slots[slots != self._pods.slot[pod.uid]])
        return self._view.nodes.domains(term.topology_key).totals(others)

    def carriers(self, index: TermIndex, suspect: Callable[[PodTerm, Figures], Mask]) -> Iterator[Pod]:
        """A quick first sieve. `suspect` gets a term, and for each pod that carries it the selected pods near it."""
        for term in index.carriers:
            slots, selected = index.slots(term), self._pods.selected_by(term)
            slots = slots[self._pods.node_of[slots] < self._view.nodes.size]
            totals = self._view.nodes.domains(term.topology_key).totals(self._view.settled(selected))
            is_selected = set(selected.tolist()).__contains__
            others = totals[self._pods.node_of[slots]] - np.fromiter(map(is_selected, slots.tolist()), np.bool_)
            yield from self._pods.at(slots[suspect(term, others)].tolist())
