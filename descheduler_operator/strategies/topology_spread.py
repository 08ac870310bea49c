"""RemovePodsViolatingTopologySpreadConstraint."""

from functools import reduce

import numpy as np

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.selectors import Selector
from descheduler_operator.cluster.templates import Spread, Template
from descheduler_operator.objectives.skew import Skew
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.policy import arguments
from descheduler_operator.scheduler import filters
from descheduler_operator.scheduler.spread import topology
from descheduler_operator.strategies.base import Strategy

# A new node is like the others of its domain, but empty. Where they fail one of these, so will it.
_NO_NEW_NODE_CURES = (
    filters.node_name,
    filters.taints,
    filters.node_affinity,
    filters.volume_placement,
    filters.pod_affinity,
)


class RemovePodsViolatingTopologySpreadConstraint(Strategy[arguments.RemovePodsViolatingTopologySpreadConstraint]):
    def run(self) -> str:
        violations = list(self._violations())
        self._repair_all(violations)
        return f"Found {count(len(violations), 'topology spread constraint')} skewed past maxSkew"

    def _constraints(self, template: Template) -> list[Spread]:
        kinds = self.args.constraints or ["DoNotSchedule"]
        return [c for c in template.spreads if ("DoNotSchedule" if c.hard else "ScheduleAnyway") in kinds]

    def _violations(self) -> list[tuple[Template, Skew]]:
        found: dict[object, tuple[Template, Skew]] = {}
        for template, slots in self.pods.by_template.items():
            for constraint in self._constraints(template) if template.spreads else ():
                if not self.view.may_select_a_candidate(constraint.selector):
                    continue
                key = (template.namespace, constraint, id(topology(self.nodes, template, constraint)))
                if key not in found and any(pod.live and self.looks_at(pod) for pod in self.pods.at(slots)):
                    found[key] = template, Skew.of(self.view, template, constraint)
        violated = [entry for entry in found.values() if entry[1].violated]
        return sorted(violated, key=lambda entry: _name(entry[0], entry[1].constraint))

    def _members(self, skew: Skew) -> dict[int, list[Pod]]:
        """By domain, the counted pods in eviction order."""
        members: dict[int, list[Pod]] = {}
        counted = filter(self.view.is_candidate, self.pods.at(skew.slots.tolist()))
        for pod in sorted(self.within_scope(counted), key=eviction_order):
            if skew.topology.eligible[node := self.view.node_of(pod)]:
                members.setdefault(int(skew.topology.domains.of_node[node]), []).append(pod)
        return members

    def _skews(self, pod: Pod, but: Spread | None = None) -> list[Skew]:
        template = pod.template
        own = (c for c in self._constraints(template) if c != but and selectors.matches(c.selector, template.labels))
        return [Skew.of(self.view, template, constraint) for constraint in own]

    def _repair_all(self, violations: list[tuple[Template, Skew]]) -> None:
        for template, skew in violations:
            self._repair(template, skew)

    def _repair(self, template: Template, skew: Skew) -> None:
        """Take from the largest domain that still has a candidate, until the constraint holds."""
        members = self._members(skew)
        while (skew := Skew.of(self.view, template, skew.constraint)).violated and members:
            domain = max(members, key=lambda domain: skew.counts[domain])
            pods = members[domain]
            progress = skew.progress(self.view.node_of(pods[0]))
            if progress.max() <= 0 and not skew.needs_a_new_domain_for(domain):
                return
            # A pod that crowds its other constraints too repairs several with one eviction.
            for other in filter(lambda other: other.violated, self._skews(pods[0], but=skew.constraint)):
                crowd = other.counts[other.topology.domains.of_node]
                pods.sort(key=lambda pod, crowd=crowd: -crowd[self.view.node_of(pod)])  # type: ignore[misc]
            while pods and not self.planner.propose(self._proposal(pods.pop(0), template, skew, progress > 0)):
                pass
            if not pods:
                del members[domain]

    def _proposal(self, pod: Pod, template: Template, skew: Skew, helps: Mask) -> Proposal:
        if len(pod.template.spreads) > 1 and (worse := self.wants_back(pod)) is not None:
            helps = helps & ~worse
        problem = (_name(template, skew.constraint), float(skew.moves_needed))
        new_node_would_do = self.view.safeguards.assume_node_provisioning and self._new_node_would_do(pod, skew, helps)
        return Proposal(pod, *skew.describe(), gain=helps, problem=problem, new_node_would_do=new_node_would_do)

    def _new_node_would_do(self, pod: Pod, skew: Skew, helps: Mask) -> bool:
        """Whether the replacement, left Pending, could run on a node that an autoscaler adds where pods are short."""
        if not skew.constraint.hard:
            return False  # it would not wait, but go back to a crowded domain
        moment = self.view.moment(pod)
        lasting = (mask for masks in _NO_NEW_NODE_CURES for mask in masks(moment))
        models = reduce(np.logical_and, lasting, helps & self.view.receivers & ~self.nodes.cordoned)
        return bool(models.any()) or (skew.lacks_domains and self._may_open_a_domain(pod.template, skew))

    def _may_open_a_domain(self, template: Template, skew: Skew) -> bool:
        """There is no node to test the pod on, so nothing may tie it to the domains that exist."""
        key, rule = skew.constraint.topology_key, template.node_rule
        present = skew.topology.domains.values.keys()

        def admits_another(selector: Selector) -> bool:
            return not any(r.key == key and r.operator == "In" and set(r.values) <= present for r in selector)

        by_affinity = rule.terms is None or any(map(admits_another, rule.terms))
        return by_affinity and admits_another(rule.selector) and not template.claims and not template.attracted_to

    def wants_back(self, pod: Pod) -> Mask | None:
        if not pod.template.spreads or not self.scope.selects(pod):
            return None
        worse = self.nodes.nowhere
        for skew in self._skews(pod):
            worse = worse | (skew.progress(self.view.node_of(pod)) < 0)
        return worse


def _name(template: Template, constraint: Spread) -> str:
    selector = ",".join(sorted({f"{rule.key}={'|'.join(sorted(rule.values))}" for rule in constraint.selector}))
    return f"{template.namespace} {constraint.topology_key} {selector}"
