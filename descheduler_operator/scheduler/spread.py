"""Topology spread, counted as the scheduler counts it. The filter, the score and the strategy share this."""

from typing import NamedTuple

import numpy as np

from descheduler_operator.cluster import names, selectors, wire
from descheduler_operator.cluster.nodes import Domains, Indices, Mask, NodeTable
from descheduler_operator.cluster.templates import NodeRule, Spread, Template
from descheduler_operator.scheduler.cluster_state import Moment

_SPREAD_BY_DEFAULT = ("ReplicaSet", "StatefulSet", "ReplicationController")
_FEW_DOMAINS = 32


class Topology(NamedTuple):
    """The nodes whose pods count for one constraint, and the domains that they form."""

    domains: Domains
    eligible: Mask
    present: Indices

    def counts(self, nodes: Indices) -> Indices:
        """Pods by domain, given the node of each."""
        counted = self.domains.of_node[nodes[self.eligible[nodes]]]
        return np.bincount(counted, minlength=len(self.domains.values) + 1)


def topology(nodes: NodeTable, template: Template, spread: Spread) -> Topology:
    keys = _keys(nodes, template, spread.hard)
    rule = template.node_rule if spread.honors_affinity else NodeRule()
    tolerations = template.tolerations if spread.honors_taints else None
    return nodes.derived(_topology, nodes.known_key(spread.topology_key), keys, rule, tolerations)


def _keys(nodes: NodeTable, template: Template, hard: bool) -> frozenset[str]:
    """A node must have them all. Where none has one of them, the rest do not matter."""
    keys = set()
    for key in (nodes.known_key(each.topology_key) for each in template.spreads if each.hard == hard):
        if not key:
            return frozenset([key])
        keys.add(key)
    return frozenset(keys)


def _topology(
    nodes: NodeTable, key: str, keys: frozenset[str], rule: NodeRule, tolerations: tuple[wire.Toleration, ...] | None
) -> Topology:
    eligible = nodes.obeying(rule)
    if tolerations is not None:
        eligible = eligible & nodes.tolerated(tolerations)
    for other in keys:
        eligible = eligible & nodes.domains(other).labelled
    domains = nodes.domains(key)
    return Topology(domains, eligible, np.unique(domains.of_node[eligible]))


def domains_spanned(nodes: NodeTable, key: str, among: Mask) -> int:
    """The nodes without the label count as one more."""
    domains = nodes.domains(key)
    if len(domains.values) > _FEW_DOMAINS:
        return np.unique(domains.of_node[among]).size
    return int(np.count_nonzero((nodes.derived(_members, nodes.known_key(key)) & among).any(axis=1)))


def _members(nodes: NodeTable, key: str) -> Mask:
    domains = nodes.domains(key)
    members: Mask = np.equal.outer(np.arange(len(domains.values) + 1), domains.of_node)
    return members


def soft_constraints(moment: Moment) -> list[tuple[Spread, Indices]]:
    """Each with the slots that it counts. A pod with no constraints of its own gets the scheduler's two."""
    template = moment.template
    if template.spreads:
        return [(s, moment.matching(s.selector)) for s in template.spreads if not s.hard]
    peers = _default_peers(moment)
    return [] if peers is None else [(Spread(names.HOSTNAME, (), 3), peers), (Spread(names.ZONE, (), 5), peers)]


def _default_peers(moment: Moment) -> Indices | None:
    snapshot, template, owner = moment.snapshot, moment.template, moment.pod.owner
    selector = selectors.equal_to(snapshot.service_labels(template))
    if owner is None or owner.kind not in _SPREAD_BY_DEFAULT:
        return moment.matching(selector) if selector else None
    controller = snapshot.controller_of(moment.pod)
    if controller and (owned := wire.selector_of(controller.spec.selector)) not in ((), selectors.NOTHING):
        return moment.matching(selector + owned)
    siblings = np.array(snapshot.pods.by_owner[owner.uid], np.intp)
    return siblings[siblings != moment.slot] if moment.detaches else siblings
