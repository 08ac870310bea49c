"""Pods that would rather be apart from other pods, or near them."""

from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from descheduler_operator.cluster.nodes import Domains, Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.objectives.concern import PodConcern
from descheduler_operator.objectives.neighbours import Neighbours
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy.objectives import Objective


class _Comfort(NamedTuple):
    """By node, how well preferences would be met with the pod there."""

    own: Figures
    shared: Figures  # with those of other pods about it, which keeps two pods from chasing each other for ever
    of_this_sign: Figures  # the part of `shared` that is the concern's


class _PodPreferences(PodConcern):
    sign: int  # of the weights of its terms
    reason: str

    def find(self) -> Iterator[Pod]:
        """Replicas in the same domains have the same prospects, so only one of them is looked at."""
        index, prospects = self.view.snapshot.preferring, dict[Hashable, bool]()
        suspects = Neighbours(self.view).carriers(index, lambda term, near: self._is_unmet(term.weight, near))

        @cache
        def domains_of(template: Template) -> list[Domains]:
            terms = (*template.pod_preferences, *(term for term, _ in index.selecting(template)))
            return [self.nodes.domains(key) for key in {term.topology_key for term in terms}]

        for pod in filter(lambda pod: pod.live and not self.view.is_evicted(pod), dict.fromkeys(suspects)):
            like = pod.template, *(int(domains.of_node[self.view.node_of(pod)]) for domains in domains_of(pod.template))
            if like not in prospects:
                usable = self.nodes.obeying(pod.template.node_rule) & self.nodes.tolerated(pod.template.tolerations)
                prospects[like] = bool((self._better(pod, self._comfort(pod)) & usable).any())
            if prospects[like]:
                yield pod

    def proposal(self, pod: Pod) -> Proposal | None:
        if not any(term.weight * self.sign > 0 for term in pod.template.pod_preferences):
            return None
        comfort = self._comfort(pod)
        better = self._better(pod, comfort)
        figures = {"weight": float(comfort.own[self.view.node_of(pod)]), "bestWeight": float(comfort.own.max())}
        return Proposal(pod, self.reason, figures, gain=better, must_fit=better) if better.any() else None

    def change(self, pod: Pod) -> Figures | None:
        if not pod.template.pod_preferences and not self.view.snapshot.preferring.selecting(pod.template):
            return None
        comfort = self._comfort(pod).of_this_sign
        loss: Figures = comfort[self.view.node_of(pod)] - comfort
        return loss

    def _is_unmet(self, weight: int, near: Figures) -> Mask:
        return (near <= 0 if self.sign > 0 else near > 0) & (weight * self.sign > 0)

    def _better(self, pod: Pod, comfort: _Comfort) -> Mask:
        here = self.view.node_of(pod)
        better: Mask = np.logical_and.reduce([figures > figures[here] for figures in comfort])
        return better

    def _comfort(self, pod: Pod) -> _Comfort:
        neighbours, comfort = Neighbours(self.view), _Comfort(*np.zeros((3, self.nodes.size)))
        own = [(term, None) for term in pod.template.pod_preferences]
        for term, carriers in (*own, *self.view.snapshot.preferring.selecting(pod.template)):
            weighted = term.weight * neighbours.near(pod, term, carriers)
            for figures, counts in zip(comfort, (carriers is None, True, term.weight * self.sign > 0), strict=True):
                figures += weighted if counts else 0
        return comfort


class PreferredDistance(_PodPreferences):
    objective, kind, about = Objective.AVAILABILITY, Kind.TOO_CLOSE, "the pods that prefer to be apart"
    sign, state, reason = -1, "near a pod that it prefers to be apart from", "it prefers to be apart from pods near it"


class PreferredPartners(_PodPreferences):
    objective, kind, about = Objective.PREFERENCES, Kind.OFF_PREFERRED, "the pods that prefer to be together"
    sign, state, reason = 1, "away from the pods that it prefers", "it prefers to be near pods that are elsewhere"

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        return ((kind, case._replace(detail=self.state)) for kind, case in super().cases())
