"""kube-scheduler's default scores.

Several are normalised over the nodes being scored, which on a large cluster is a sample. So raw figures are
computed once for all nodes, and many samples are scored at once, one in each row.
"""

import math
from functools import reduce
from itertools import chain

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Figures, Indices, Mask, NodeTable
from descheduler_operator.cluster.requests import OVERLOOKED, SCORED
from descheduler_operator.cluster.templates import Spread
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.scheduler import spread
from descheduler_operator.scheduler.cluster_state import Moment, Room
from descheduler_operator.scheduler.samples import Samples, sample_size, samples_of

STEERING = Taint(names.STEERING_TAINT, "PreferNoSchedule")
_SMALL_IMAGE, _LARGE_IMAGE = 23 * 2**20, 1000 * 2**20
# The minor versions in which NodeResourcesBalancedAllocation changed.
_SKIPS_BEST_EFFORT_SINCE, _SCORES_THE_CHANGE_SINCE = 33, 36
_COUNTS_RUNNING_SIDECARS_SINCE = 32  # in NodeResourcesFit's score


class Scores:
    """`twin` scores the same pod on the same nodes at another moment, and lends what the moment does not change."""

    def __init__(self, moment: Moment, feasible: Mask, *, packing: bool, twin: "Scores | None" = None) -> None:
        self._moment, self._feasible, self._packing, self._twin = moment, feasible, packing, twin
        self._last_taints: dict[bytes, dict[str, Figures]] = {}

    @cached_property
    def samples(self) -> Samples:
        return samples_of(self._moment.nodes, self._feasible)

    def weighted(self, samples: Samples, steered: Mask) -> dict[str, Figures]:
        """Each plugin's weighted score for the nodes in each row. A relative one that scores all alike is left out."""
        absolute = {name: samples.rows(score) for name, score in self._absolute().items()}
        return absolute | self._by_taints(samples, steered) | self._by_layout(samples) | self._by_attraction(samples)

    def total(self, steered: Mask) -> Figures:
        """For the nodes in each row of `samples`. The caller must not change it."""
        return reduce(np.add, (self._twin or self)._sampled_taints(steered).values(), self._total_without_taints)

    def _sampled_taints(self, steered: Mask) -> dict[str, Figures]:
        """Both moments, and then the search for rivals, ask about the same taints."""
        if (key := steered.tobytes()) not in self._last_taints:
            self._last_taints = {key: self._by_taints(self.samples, steered)}
        return self._last_taints[key]

    def at_a_few_positions(self) -> "Scores":
        scores = Scores(self._moment, self._feasible, packing=self._packing)
        scores.samples = self.samples.few()
        return scores

    @cached_property
    def _total_without_taints(self) -> Figures:
        total = self.samples.rows(reduce(np.add, self._absolute().values()))
        for score in (*(self._twin or self)._sampled_layout.values(), *self._by_attraction(self.samples).values()):
            total += score
        return total

    @cached_property
    def _sampled_layout(self) -> dict[str, Figures]:
        return self._by_layout(self.samples)

    def _absolute(self) -> dict[str, Figures]:
        moment, template = self._moment, self._moment.template
        scored_as = tuple(template.scored_as.get(scored, 0) for scored in SCORED.values())
        asks = tuple(template.asks.get(name, 0) for name in SCORED)
        return {
            "NodeResourcesFit": moment.by_load(_allocation, scored_as, self._packing, moment.snapshot.version),
            "NodeResourcesBalancedAllocation": moment.by_load(_balance, asks, moment.snapshot.version),
            "ImageLocality": moment.nodes.derived(_image_locality, template.images + template.init_images),
        }

    def _soft_taints(self, steered: Mask) -> Figures:
        template = self._moment.template
        taints = self._moment.nodes.untolerated(template.tolerations, "PreferNoSchedule")
        return taints + steered if np.count_nonzero(steered) and not template.tolerates(STEERING) else taints

    def _by_taints(self, samples: Samples, steered: Mask) -> dict[str, Figures]:
        taints = self._soft_taints(steered)
        return {"TaintToleration": 3 * (100 - _percent_of_most(samples.rows(taints)))} if taints.any() else {}

    def _by_layout(self, samples: Samples) -> dict[str, Figures]:
        """Terminating pods count for neither of these."""
        preferences, scores = self._moment.template.node_preferences, {}
        if preferences:
            scores["NodeAffinity"] = 2 * _percent_of_most(samples.rows(self._moment.nodes.preference(preferences)))
        if self._crowding is not None:
            scores["PodTopologySpread"] = 2 * _least_crowded(samples.rows(self._crowding))
        return scores

    def _by_attraction(self, samples: Samples) -> dict[str, Figures]:
        if self._attraction is None:
            return {}
        raw = samples.rows(self._attraction, np.float64)  # the scheduler's own rounding shows in this one
        raw -= raw.min(axis=1, keepdims=True)
        return {"InterPodAffinity": 2 * np.floor(100 * (raw / np.maximum(raw.max(axis=1, keepdims=True), 1)))}

    @cached_property
    def _crowding(self) -> Figures | None:
        """NaN on a node that lacks a key of the pod's own constraints."""
        moment, nodes = self._moment, self._moment.nodes
        constraints = spread.soft_constraints(moment)
        if not constraints:
            return None
        keyed = nodes.everywhere
        if moment.template.spreads:
            keyed = reduce(np.logical_and, (nodes.domains(c.topology_key).labelled for c, _ in constraints))
        scored = self._feasible & keyed
        crowding = reduce(np.add, (self._crowd(constraint, slots, scored) for constraint, slots in constraints))
        crowding += 0.5
        if moment.template.spreads:
            crowding[~keyed] = np.nan
        rounded: Figures = np.floor(crowding, out=crowding)
        return rounded

    def _crowd(self, constraint: Spread, slots: Indices, scored: Mask) -> Figures:
        moment, nodes, key = self._moment, self._moment.nodes, constraint.topology_key
        topology, peers = spread.topology(nodes, moment.template, constraint), moment.counted(slots)
        if key == names.HOSTNAME:
            counts, size = np.bincount(peers, minlength=nodes.size), int(np.count_nonzero(scored))
        else:
            counts, size = topology.counts(peers), spread.domains_spanned(nodes, key, scored)
        crowd = np.multiply(counts, math.log(min(size, sample_size(nodes.size)) + 2), dtype=np.float64)
        crowd += constraint.max_skew - 1
        crowd = crowd if key == names.HOSTNAME else crowd[topology.domains.of_node]
        crowd[~topology.domains.labelled] = 0
        return crowd

    @cached_property
    def _attraction(self) -> Figures | None:
        moment, snapshot = self._moment, self._moment.snapshot
        own = ((term, moment.selected_by(term)) for term in moment.template.pod_preferences)
        others = (index.selecting(moment.template) for index in (snapshot.preferring, snapshot.attracted))
        attraction = None
        for term, slots in chain(own, *others):
            pull = (term.weight or 1) * moment.nodes.domains(term.topology_key).totals(moment.occupants(slots))
            attraction = pull if attraction is None else attraction + pull
        return attraction


def _percent_of_most(raw: Figures) -> Figures:
    percent: Figures = np.floor(100 * raw / np.maximum(raw.max(axis=1, keepdims=True), 1))
    return percent


def _least_crowded(raw: Figures) -> Figures:
    """Works in place, since on a large cluster this is the costliest step."""
    most, least = np.fmax.reduce(raw, axis=1, keepdims=True), np.fmin.reduce(raw, axis=1, keepdims=True)
    scale = np.maximum(most, 1)  # when no node is crowded at all, each scores 100
    score: Figures = np.subtract(scale + least, raw, out=raw)
    score *= 100
    score /= scale
    return np.fmax(np.floor(score, out=score), 0, out=score)


def _allocation(room: Room, scored_as: tuple[int, ...], packing: bool, minor: int) -> Figures:
    shares, has = [], []
    for (resource, scored), amount in zip(SCORED.items(), scored_as, strict=True):
        capacity, requested = room.allocatable(resource), room.requested(scored)
        if minor < _COUNTS_RUNNING_SIDECARS_SINCE:
            requested = requested - room.requested(OVERLOOKED[resource])
        taken = np.minimum(requested + amount, capacity)
        shares.append(np.floor(100 * (taken if packing else capacity - taken) / np.maximum(capacity, 1)))
        has.append(capacity > 0)
    total = shares[0] + shares[1]
    score: Figures = np.where(has[0] & has[1], total // 2, total)  # a resource that the node lacks is left out
    return score


def _evenness(room: Room, asks: tuple[int, ...]) -> Figures:
    """From 50 to 100: how alike a node's shares of CPU and memory are, once this much is added."""
    sizes = [room.allocatable(name) for name in SCORED]
    cpu, memory = (
        np.minimum((room.requested(name) + amount) / np.maximum(size, 1), 1)
        for name, amount, size in zip(SCORED, asks, sizes, strict=True)
    )
    score: Figures = np.floor((1 - np.abs((cpu - memory) / 2)) * 100)
    score[np.minimum(*sizes) == 0] = 100  # the scheduler leaves out a resource that the node lacks
    return score


def _balance(room: Room, asks: tuple[int, ...], minor: int) -> Figures:
    after = _evenness(room, asks)
    if minor >= _SKIPS_BEST_EFFORT_SINCE and not any(asks):
        return np.zeros_like(after)
    if minor >= _SCORES_THE_CHANGE_SINCE:
        return 50 + (50 + after - _evenness(room, (0, 0))) // 2
    return after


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
