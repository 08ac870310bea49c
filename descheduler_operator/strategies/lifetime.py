"""PodLifeTime."""

from descheduler_operator.cluster.records import Condition, Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.plan import Note
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy import arguments
from descheduler_operator.policy.unmatchable import short_lifetime
from descheduler_operator.strategies.base import Strategy


class PodLifeTime(Strategy[arguments.PodLifeTime]):
    def cure(self) -> str:
        for warning in short_lifetime(self.args):
            self.notebook.report(Note("ShortLifetime", f"{warning}."))
        matching = self.within_scope(filter(self._matches, self.pods.records), finished=True)
        for pod in sorted(matching, key=lambda pod: pod.created):
            self.again(pod)
        return f"Found {count(len(matching), 'pod')} that match every filter"

    def proposal(self, pod: Pod) -> Proposal | None:
        reason = f"it is {pod.phase} and {self._age(pod):,} seconds old"
        return Proposal(pod, reason, {"ageSeconds": self._age(pod)}, Intent.RESTART) if self._matches(pod) else None

    def looks_at(self, pod: Pod) -> bool:
        if not pod.node:
            return "Pending" in self.args.states and self.scope.selects(pod)
        return super().looks_at(pod)

    def _age(self, pod: Pod) -> int:
        return int(self.view.now - pod.created)

    def _matches(self, pod: Pod) -> bool:
        args = self.args
        if args.max_pod_life_time_seconds is not None and self._age(pod) <= args.max_pod_life_time_seconds:
            return False
        groups = [pod.containers, pod.init_containers] if args.including_init_containers else [pod.containers]
        if args.exit_codes and not any(group.exit_codes.intersection(args.exit_codes) for group in groups):
            return False
        if args.including_ephemeral_containers:
            groups.append(pod.ephemeral_containers)
        states = {pod.phase, pod.status_reason}.union(*(group.waiting | group.terminated for group in groups))
        if args.states and states.isdisjoint(args.states):
            return False
        return not args.conditions or any(self._meets(c, wanted) for c in pod.conditions for wanted in args.conditions)

    def _meets(self, condition: Condition, wanted: arguments.ConditionFilter) -> bool:
        least = wanted.min_time_since_last_transition_seconds
        if least is not None and (not condition.changed or self.view.now - condition.changed.timestamp() < least):
            return False
        pairs = ((wanted.type, condition.type), (wanted.status, condition.status), (wanted.reason, condition.reason))
        return all(expected in ("", actual) for expected, actual in pairs)
