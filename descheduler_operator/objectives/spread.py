"""Topology spread constraints that are skewed past their maxSkew."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.nodes import Figures, Mask, NodeTable
from descheduler_operator.cluster.pods import Label
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.selectors import Selector
from descheduler_operator.cluster.templates import NodeRule, Spread, Template
from descheduler_operator.cluster.wire import Toleration
from descheduler_operator.objectives.concern import Concern, room_taken
from descheduler_operator.objectives.skew import Skew
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.scheduler import filters
from descheduler_operator.scheduler.spread import Topology, topology

# A new node is like the others of its domain, but empty. Where they fail one of these, so will it.
_NO_NEW_NODE_CURES = (
    filters.node_name,
    filters.taints,
    filters.node_affinity,
    filters.volume_placement,
    filters.pod_affinity,
)


class Constraint(NamedTuple):
    """One constraint, with all the templates that carry it alike."""

    spread: Spread
    layout: Topology
    carriers: list[Template]

    @property
    def name(self) -> str:
        rules = {f"{rule.key}={'|'.join(sorted(rule.values))}" for rule in self.spread.selector}
        return f"{self.carriers[0].namespace} {self.spread.topology_key} {','.join(sorted(rules))}"


class TopologySpread(Concern):
    about = "its topology spread"

    def __init__(self, planner: Planner, *, hard: bool) -> None:
        super().__init__(planner)
        self.objective, self._hard = Objective.RULES if hard else Objective.AVAILABILITY, hard
        self._in_namespace, self._counting = cache(self._file_constraints), cache(self._find_those_counting)
        self._skews: dict[int, tuple[int, Skew]] = {}

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        for constraint, skew in sorted(self._violated, key=lambda entry: -entry[1].value):
            detail = f"skew {skew.value} by {constraint.spread.topology_key.rpartition('/')[2]}"
            workloads = (self.view.snapshot.workloads.of(pod) for pod in self._carriers(constraint) if pod.is_tenant)
            for workload in dict.fromkeys(workloads):
                yield Kind.SKEWED, Case.of_workload(workload, detail)

    def cure(self) -> str:
        violated = [entry for entry in self._violated if any(map(self.looks_at, self._carriers(entry[0])))]
        self._repair_all(violated)
        noun = "topology spread constraint" if self._hard else "soft topology spread constraint"
        return f"Found {count(len(violated), noun)} skewed past maxSkew"

    def proposal(self, pod: Pod) -> Proposal | None:
        for constraint in self._counting(pod.template):
            skew = self._skew(constraint)
            if skew.violated and (helps := self._helps(skew, self.view.node_of(pod))) is not None:
                return self._proposal(pod, constraint, skew, helps)
        return None

    def change(self, pod: Pod) -> Figures | None:
        """It is worse wherever any of the constraints that count the pod is."""
        constraints = self._counting(pod.template) if self.scope.selects(pod) else ()
        if not constraints:
            return None
        progress = np.array([self._skew(each).progress(self.view.node_of(pod)) for each in constraints])
        return np.where(progress.min(axis=0) < 0, 1.0, -progress.sum(axis=0))

    # The constraints

    def _minds(self, spread: Spread) -> bool:
        return spread.hard == self._hard

    def _layout(self, template: Template, spread: Spread) -> Topology:
        """The scheduler holds a hard constraint against domains that the pod can never enter. Nothing asks us to."""
        layout = topology(self.nodes, template, spread)
        if spread.hard:
            return layout
        key, counted = spread.topology_key, layout.eligible.tobytes()
        return self.nodes.derived(_open_domains, key, counted, template.node_rule, template.tolerations)

    @cached_property
    def _templates(self) -> dict[str, list[Template]]:
        by_namespace = defaultdict(list)
        for template in self.pods.by_template:
            if template.spreads:
                by_namespace[template.namespace].append(template)
        return by_namespace

    def _file_constraints(self, namespace: str) -> dict[Label | None, list[Constraint]]:
        """Each under a label that the pods which it counts must have, or else under None."""
        found: dict[tuple[Spread, int], Constraint] = {}
        for template in self._templates.get(namespace, ()):
            for spread in filter(self._minds, template.spreads):
                layout = self._layout(template, spread)
                found.setdefault((spread, id(layout)), Constraint(spread, layout, [])).carriers.append(template)
        filed: dict[Label | None, list[Constraint]] = defaultdict(list)
        for constraint in found.values():
            labels = (
                (r.key, *r.values) for r in constraint.spread.selector if r.operator == "In" and len(r.values) == 1
            )
            filed[next(((key, value) for key, value in labels), None)].append(constraint)
        return filed

    def _find_those_counting(self, template: Template) -> list[Constraint]:
        """Its own, and any other pod's that selects it."""
        filed = self._in_namespace(template.namespace)
        likely = (constraint for label in (None, *template.labels.items()) for constraint in filed.get(label, ()))
        return [c for c in likely if selectors.matches(c.spread.selector, template.labels) and any(self._carriers(c))]

    def _carriers(self, constraint: Constraint) -> Iterator[Pod]:
        slots = (slot for template in constraint.carriers for slot in self.pods.by_template[template])
        return (pod for slot in slots if (pod := self.pods.records[slot]).live)

    def _skew(self, constraint: Constraint) -> Skew:
        """It stands until the next move is booked, and every pod of a workload asks for it."""
        changes, skew = self._skews.get(id(constraint), (None, None))
        if skew is None or changes != self.view.changes:
            skew = Skew.of(self.view, constraint.carriers[0], constraint.spread, constraint.layout)
            self._skews[id(constraint)] = self.view.changes, skew
        return skew

    @cached_property
    def _violated(self) -> list[tuple[Constraint, Skew]]:
        filed = (some for namespace in self._templates for some in self._in_namespace(namespace).values())
        skews = ((constraint, self._skew(constraint)) for some in filed for constraint in some)
        return sorted((entry for entry in skews if entry[1].violated), key=lambda entry: entry[0].name)

    # Their repair

    def _repair_all(self, violated: list[tuple[Constraint, Skew]]) -> None:
        def room_needed(entry: tuple[Constraint, Skew]) -> list[int]:
            return [entry[1].moves_needed * amount for amount in max(map(room_taken, self._carriers(entry[0])))]

        for constraint, skew in sorted(violated, key=room_needed):
            self._repair(constraint, self._members(skew))

    def _members(self, skew: Skew) -> dict[int, list[Pod]]:
        """By domain, the counted pods."""
        members: dict[int, list[Pod]] = {}
        for pod in self.within_scope(self.pods.at(skew.slots.tolist())):
            if skew.topology.eligible[node := self.view.node_of(pod)]:
                members.setdefault(int(skew.topology.domains.of_node[node]), []).append(pod)
        return members

    def _repair(self, constraint: Constraint, members: dict[int, list[Pod]]) -> None:
        """Take from the largest domain that still has a candidate, until the constraint holds."""
        ordered, skew = set(), self._skew(constraint)
        while skew.violated and members:
            domain = max(members, key=lambda domain: skew.counts[domain])
            if (helps := self._helps(skew, self.view.node_of(members[domain][0]))) is None:
                return
            if domain not in ordered:
                ordered.add(domain)
                members[domain] = self.best_first(members[domain], helps)
            pods = members[domain]
            # A pod that crowds its other constraints too repairs several with one eviction.
            others = (self._skew(each) for each in self._counting(pods[0].template) if each is not constraint)
            for other in filter(lambda other: other.violated, others):
                crowd = other.counts[other.topology.domains.of_node]
                pods.sort(key=lambda pod, crowd=crowd: -crowd[self.view.node_of(pod)])  # type: ignore[misc]
            while pods:
                if self.planner.propose(self._proposal(pods.pop(0), constraint, skew, helps)):
                    skew = self._skew(constraint)
                    break
            if not pods:
                del members[domain]

    def _helps(self, skew: Skew, source: int) -> Mask | None:
        """Where a pod of this node would bring the constraint nearer to holding. None when its going cannot."""
        helps: Mask = skew.progress(source) > 0
        return helps if helps.any() or skew.needs_a_new_domain_for(skew.topology.domains.of_node[source]) else None

    def _proposal(self, pod: Pod, constraint: Constraint, skew: Skew, helps: Mask) -> Proposal:
        if len(self._counting(pod.template)) > 1 and (change := self.change(pod)) is not None:
            helps = helps & (change <= 0)
        problem = (constraint.name, float(skew.moves_needed))
        new_node_would_do = self.view.safeguards.assume_node_provisioning and self._new_node_would_do(pod, skew, helps)
        return Proposal(pod, *skew.describe(), gain=helps, problem=problem, new_node_would_do=new_node_would_do)

    def _new_node_would_do(self, pod: Pod, skew: Skew, helps: Mask) -> bool:
        """Whether the replacement, left Pending, could run on a node that an autoscaler adds where pods are short."""
        if not skew.constraint.hard:
            return False  # it would not wait, but go back to a crowded domain
        moment = self.view.moment(pod)
        lasting = (mask for masks in _NO_NEW_NODE_CURES for mask in masks(moment))
        models = reduce(np.logical_and, lasting, helps & self.view.destinations.receivers & ~self.nodes.cordoned)
        return bool(models.any()) or (skew.lacks_domains and self._may_open_a_domain(pod.template, skew))

    def _may_open_a_domain(self, template: Template, skew: Skew) -> bool:
        """There is no node to test the pod on, so nothing may tie it to the domains that exist."""
        key, rule = skew.constraint.topology_key, template.node_rule
        present = skew.topology.domains.values.keys()

        def admits_another(selector: Selector) -> bool:
            return not any(r.key == key and r.operator == "In" and set(r.values) <= present for r in selector)

        by_affinity = rule.terms is None or any(map(admits_another, rule.terms))
        return by_affinity and admits_another(rule.selector) and not template.claims and not template.attracted_to


def _open_domains(
    nodes: NodeTable, key: str, counted: bytes, rule: NodeRule, tolerations: tuple[Toleration, ...]
) -> Topology:
    domains, eligible = nodes.domains(key), np.frombuffer(counted, np.bool_)
    present = np.unique(domains.of_node[eligible & nodes.obeying(rule) & nodes.tolerated(tolerations)])
    return Topology(domains, eligible & np.isin(domains.of_node, present), present)
