"""Which pods are near one another once every planned move is over. Both pod affinity strategies ask."""

from collections.abc import Callable, Iterator

import numpy as np

from descheduler_operator.cluster.nodes import Figures, Indices, Mask
from descheduler_operator.cluster.pods import TermIndex
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import PodTerm
from descheduler_operator.planning.proposal import Proposal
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
        carried = (term for template in self._view.candidate_templates for term in index.terms_of(template))
        for term in dict.fromkeys(carried):
            slots, selected = index.slots(term), self._pods.selected_by(term)
            slots = slots[self._pods.node_of[slots] < self._view.nodes.size]
            totals = self._view.nodes.domains(term.topology_key).totals(self._view.settled(selected))
            is_selected = set(selected.tolist()).__contains__
            others = totals[self._pods.node_of[slots]] - np.fromiter(map(is_selected, slots.tolist()), np.bool_)
            yield from filter(self._view.is_candidate, self._pods.at(slots[suspect(term, others)].tolist()))

    def comfort(self, pod: Pod) -> tuple[Figures, Figures]:
        """By node: how well the pod's own preferences are met, and the same with others' preferences about it."""
        own = np.zeros(self._view.nodes.size)
        for term in pod.template.pod_preferences:
            own += term.weight * self.near(pod, term)
        shared = own.copy()
        for term, slots in self._view.snapshot.preferring.selecting(pod.template):
            shared += term.weight * self.near(pod, term, slots)
        return own, shared

    def less_comfortable(self, pod: Pod) -> Mask:
        shared = self.comfort(pod)[1]
        worse: Mask = shared < shared[self._view.node_of(pod)]
        return worse

    def for_comfort(self, pod: Pod, reason: str) -> Proposal:
        """Counting others' preferences too keeps two pods from chasing each other for ever."""
        (own, shared), here = self.comfort(pod), self._view.node_of(pod)
        better = (own > own[here]) & (shared > shared[here])
        figures = {"weight": float(own[here]), "bestWeight": float(own.max())}
        return Proposal(pod, reason, figures, gain=better, must_fit=better)
