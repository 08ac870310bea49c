"""kube-scheduler's default scores.

Several are normalised over the nodes being scored, which on a large cluster is a sample. So raw figures are
computed once for all nodes, and `weighted` scores many samples at once, one in each row.
"""

import math
from functools import cached_property

import numpy as np

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Figures, Indices, Mask, NodeTable
from descheduler_operator.cluster.requests import SCORED
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.scheduler import spread
from descheduler_operator.scheduler.moment import Moment

STEERING = Taint(names.STEERING_TAINT, "PreferNoSchedule")
_SMALL_IMAGE, _LARGE_IMAGE = 23 * 2**20, 1000 * 2**20


class Scores:
    def __init__(self, moment: Moment, feasible: Mask, *, packing: bool, sample_size: int) -> None:
        self._moment, self._feasible, self._sample_size = moment, feasible, sample_size
        template = moment.template
        self._absolute = {
            "NodeResourcesFit": _allocation(moment, packing=packing),
            "NodeResourcesBalancedAllocation": _balance(moment),
            "ImageLocality": moment.nodes.derived(_image_locality, template.images + template.init_images),
        }

    def weighted(self, samples: Indices, steered: Mask) -> dict[str, Figures]:
        """Each plugin's weighted score for the nodes in each row."""
        return {name: score[samples] for name, score in self._absolute.items()} | self._relative(samples, steered)

    def total(self, samples: Indices, steered: Mask) -> Figures:
        absolute: Figures = np.add.reduce(list(self._absolute.values()))
        return sum(self._relative(samples, steered).values(), absolute[samples])

    def _relative(self, samples: Indices, steered: Mask) -> dict[str, Figures]:
        """A plugin that would score every node alike is left out."""
        nodes, template = self._moment.nodes, self._moment.template
        scores = {}
        taints = nodes.untolerated(template.tolerations, "PreferNoSchedule")
        if not template.tolerates(STEERING):
            taints = taints + steered
        if taints.any():
            scores["TaintToleration"] = 3 * (100 - _percent_of_most(taints[samples]))
        if template.node_preferences:
            scores["NodeAffinity"] = 2 * _percent_of_most(nodes.preference(template.node_preferences)[samples])
        if self._crowding is not None:
            scores["PodTopologySpread"] = 2 * _least_crowded(self._crowding[samples])
        if self._attraction.any():
            raw = self._attraction[samples]
            raw -= raw.min(axis=1, keepdims=True)
            scores["InterPodAffinity"] = 2 * np.floor(100 * (raw / np.maximum(raw.max(axis=1, keepdims=True), 1)))
        return scores

    @cached_property
    def _crowding(self) -> Figures | None:
        """NaN on a node that lacks a key of the pod's own constraints."""
        moment, nodes = self._moment, self._moment.nodes
        constraints = spread.soft_constraints(moment)
        if not constraints:
            return None
        keyed = nodes.everywhere
        if moment.template.spreads:
            keyed = np.logical_and.reduce([nodes.domains(c.topology_key).labelled for c, _ in constraints])
        scored = self._feasible & keyed
        crowding = np.zeros(nodes.size)
        for constraint, slots in constraints:
            topology, peers = spread.topology(nodes, moment.template, constraint), moment.counted(slots)
            if constraint.topology_key == names.HOSTNAME:
                counts, domains = np.bincount(peers, minlength=nodes.size), np.count_nonzero(scored)
            else:
                counts = topology.counts(peers)[topology.domains.of_node]
                domains = np.count_nonzero(np.bincount(topology.domains.of_node[scored]))
            weight = math.log(min(int(domains), self._sample_size) + 2)
            crowding += topology.domains.labelled * (counts * weight + (constraint.max_skew - 1))
        return np.where(keyed, np.floor(crowding + 0.5), np.nan)

    @cached_property
    def _attraction(self) -> Figures:
        moment, snapshot = self._moment, self._moment.snapshot
        terms = [(term, snapshot.pods.selected_by(term)) for term in moment.template.pod_preferences]
        terms += snapshot.preferring.selecting(moment.template) + snapshot.attracted.selecting(moment.template)
        attraction = np.zeros(moment.nodes.size)
        for term, slots in terms:
            attraction += (term.weight or 1) * moment.nodes.domains(term.topology_key).totals(moment.occupants(slots))
        return attraction


def _percent_of_most(raw: Figures) -> Figures:
    percent: Figures = np.floor(100 * raw / np.maximum(raw.max(axis=1, keepdims=True), 1))
    return percent


def _least_crowded(raw: Figures) -> Figures:
    most, least = np.fmax.reduce(raw, axis=1, keepdims=True), np.fmin.reduce(raw, axis=1, keepdims=True)
    scale = np.maximum(most, 1)  # when no node is crowded at all, each scores 100
    score: Figures = np.fmax(np.floor(100 * (scale + least - raw) / scale), 0)
    return score


def _allocation(moment: Moment, *, packing: bool) -> Figures:
    total, resources = np.zeros(moment.nodes.size), np.zeros(moment.nodes.size)
    for resource, scored in SCORED.items():
        capacity = moment.nodes.allocatable(resource)
        taken = np.minimum(moment.requested(scored) + moment.template.scored_as.get(scored, 0), capacity)
        total += np.floor(100 * (taken if packing else capacity - taken) / np.maximum(capacity, 1))
        resources += capacity > 0
    score: Figures = np.floor(total / np.maximum(resources, 1))
    return score


def _balance(moment: Moment) -> Figures:
    asks, nodes = moment.template.asks, moment.nodes
    if not any(resource in asks for resource in SCORED):
        return np.zeros(nodes.size)
    cpu, memory = (
        np.minimum((moment.requested(name) + asks.get(name, 0)) / np.maximum(nodes.allocatable(name), 1), 1)
        for name in SCORED
    )
    score: Figures = np.floor((1 - np.abs((cpu - memory) / 2)) * 100)
    return score


def _image_locality(nodes: NodeTable, images: tuple[str, ...]) -> Figures:
    held = [nodes.images.get(image if image.rfind(":") > image.rfind("/") else f"{image}:latest") for image in images]
    if not any(held):
        return nodes.preference(())  # the one shared array of zeros
    total = np.zeros(nodes.size)
    for size, holders in filter(None, held):
        total[holders] += int(size * (len(holders) / nodes.size))
    most = _LARGE_IMAGE * len(images)
    score: Figures = np.floor(100 * (np.clip(total, _SMALL_IMAGE, most) - _SMALL_IMAGE) / (most - _SMALL_IMAGE))
    return score
