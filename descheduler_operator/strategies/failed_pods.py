"""RemoveFailedPods."""

from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy


class RemoveFailedPods(Strategy[arguments.RemoveFailedPods]):
    def run(self) -> str:
        failed = self.within_scope((pod for pod in self.view.candidates if pod.phase == "Failed"), finished=True)
        matching = list(filter(self._matches, failed))
        for pod in matching:
            figures = {"ageSeconds": float(int(self.view.now - pod.created))}
            reason = f"it failed ({pod.status_reason})" if pod.status_reason else "it failed"
            self.planner.propose(Proposal(pod, reason, figures, Intent.CLEAN_UP))
        if len(matching) < len(failed):
            filters = f"minPodLifetimeSeconds of {self.args.min_pod_lifetime_seconds} and its other filters"
            return f"Of {count(len(failed), 'failed pod')}, {len(matching)} pass its {filters}"
        return f"Found {count(len(failed), 'failed pod')}"

    def _matches(self, pod: Pod) -> bool:
        args = self.args
        groups = [pod.containers, pod.init_containers] if args.including_init_containers else [pod.containers]
        reasons = {pod.status_reason}.union(*(group.waiting | group.terminated for group in groups))
        return (
            int(self.view.now - pod.created) >= args.min_pod_lifetime_seconds
            and not self.is_owned_by(pod, args.exclude_owner_kinds)
            and (not args.reasons or not reasons.isdisjoint(args.reasons))
            and (not args.exit_codes or any(group.exit_codes.intersection(args.exit_codes) for group in groups))
        )
