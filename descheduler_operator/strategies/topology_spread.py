"""RemovePodsViolatingTopologySpreadConstraint."""

from collections.abc import Iterator

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Spread, Template
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.skew import Skew
from descheduler_operator.policy import arguments
from descheduler_operator.scheduler.spread import topology
from descheduler_operator.strategies.base import Strategy


class RemovePodsViolatingTopologySpreadConstraint(Strategy[arguments.RemovePodsViolatingTopologySpreadConstraint]):
    def run(self) -> str:
        violations = list(self._violations())
        if self.context.guarded:
            for template, skew in violations:
                self._repair(template, skew)
        else:
            for proposal in [proposal for _, skew in violations for proposal in self._as_upstream(skew)]:
                if proposal.pod.uid not in self.context.evicted:
                    self.planner.propose(proposal)
        return f"Found {count(len(violations), 'topology spread constraint')} skewed past maxSkew"

    def _constraints(self, template: Template) -> list[Spread]:
        kinds = self.args.constraints or ["DoNotSchedule"]
        return [c for c in template.spreads if ("DoNotSchedule" if c.hard else "ScheduleAnyway") in kinds]

    def _violations(self) -> list[tuple[Template, Skew]]:
        found: dict[object, tuple[Template, Skew]] = {}
        for template, slots in self.pods.by_template.items():
            for constraint in self._constraints(template) if template.spreads else ():
                key = (template.namespace, constraint, id(topology(self.nodes, template, constraint)))
                if key not in found and any(pod.live and self.looks_at(pod) for pod in self.pods.at(slots)):
                    found[key] = template, Skew.of(self.context, template, constraint)
        violated = [entry for entry in found.values() if entry[1].violated]
        return sorted(violated, key=lambda entry: _name(entry[0], entry[1].constraint))

    def _members(self, skew: Skew) -> dict[int, list[Pod]]:
        """By domain, the counted pods in eviction order."""
        members: dict[int, list[Pod]] = {}
        for pod in sorted(self.within_scope(self.pods.at(skew.slots.tolist())), key=eviction_order):
            if skew.topology.eligible[node := self.context.node_of(pod)]:
                members.setdefault(int(skew.topology.domains.of_node[node]), []).append(pod)
        return members

    def _skews(self, pod: Pod) -> list[Skew]:
        template = pod.template
        own = (c for c in self._constraints(template) if selectors.matches(c.selector, template.labels))
        return [Skew.of(self.context, template, constraint) for constraint in own]

    def _repair(self, template: Template, skew: Skew) -> None:
        """Take from the largest domain that still has a candidate, until the constraint holds."""
        members = self._members(skew)
        while (skew := Skew.of(self.context, template, skew.constraint)).violated and members:
            domain = max(members, key=lambda domain: skew.counts[domain])
            pods = members[domain]
            progress = skew.progress(self.context.node_of(pods[0]))
            if progress.max() <= 0:
                return
            # A pod that crowds its other constraints too repairs several with one eviction.
            others = [other for other in self._skews(pods[0]) if other.constraint != skew.constraint]
            for other in filter(lambda other: other.violated, others):
                crowd = other.counts[other.topology.domains.of_node]
                pods.sort(key=lambda pod, crowd=crowd: -crowd[self.context.node_of(pod)])  # type: ignore[misc]
            while pods and self.planner.propose(self._proposal(pods.pop(0), template, skew, progress > 0)):
                pass
            if not pods:
                del members[domain]

    def _proposal(self, pod: Pod, template: Template, skew: Skew, helps: Mask) -> Proposal:
        if len(pod.template.spreads) > 1 and (worse := self.wants_back(pod)) is not None:
            helps = helps & ~worse
        problem = (_name(template, skew.constraint), float(skew.moves_needed))
        return Proposal(pod, *_describe(skew), gain=helps, problem=problem)

    def wants_back(self, pod: Pod) -> Mask | None:
        if not pod.template.spreads or not self.planner.protections.in_scope(pod):
            return None
        worse = self.nodes.nowhere
        for skew in self._skews(pod):
            worse = worse | (skew.progress(self.context.node_of(pod)) < 0)
        return worse

    def _as_upstream(self, skew: Skew) -> Iterator[Proposal]:
        layout, members = skew.topology, self._members(skew)
        below_mean: Mask = (skew.counts < skew.sizes.mean())[layout.domains.of_node]
        landing = self.planner.nodes & layout.eligible & below_mean
        for domain, number in skew.upstream_donations().items():
            pods = self.planner.movable(members.get(domain, []))
            pods.sort(key=lambda pod: (not self.planner.fits(pod, landing), _is_choosy(pod.template)))
            for pod in pods[:number]:
                yield Proposal(pod, *_describe(skew), must_fit=landing if self.args.topology_balance_node_fit else None)


def _is_choosy(template: Template) -> bool:
    return bool(template.node_rule.selector or template.node_rule.terms is not None or template.node_preferences)


def _name(template: Template, constraint: Spread) -> str:
    selector = ",".join(sorted({f"{rule.key}={'|'.join(sorted(rule.values))}" for rule in constraint.selector}))
    return f"{template.namespace} {constraint.topology_key} {selector}"


def _describe(skew: Skew) -> tuple[str, dict[str, float]]:
    key, most = skew.constraint.topology_key, skew.constraint.max_skew
    return f"the skew over {key} is {skew.value}, and maxSkew is {most}", {"skew": skew.value, "maxSkew": most}
