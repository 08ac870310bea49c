"""Pods that have failed, and are left behind."""

from collections.abc import Iterator

from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy import arguments
from descheduler_operator.policy.objectives import Objective


class FailedPods(Concern):
    objective = Objective.CLEAN_UP

    def __init__(self, planner: Planner, args: arguments.RemoveFailedPods) -> None:
        super().__init__(planner)
        self.args = args

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        for pod in sorted(self._failed(), key=lambda pod: pod.key):
            yield Kind.FAILED, Case.of_pod(pod, pod.status_reason)

    def cure(self) -> str:
        failed = self.within_scope(self._failed(), finished=True)
        matching = list(filter(None, map(self.proposal, failed)))
        for proposal in matching:
            self.planner.propose(proposal)
        if len(matching) < len(failed) and self.planner.step.objective:
            return f"Of {count(len(failed), 'failed pod')}, {len(matching)} are old enough to be cleared away"
        if len(matching) < len(failed):
            filters = f"minPodLifetimeSeconds of {self.args.min_pod_lifetime_seconds} and its other filters"
            return f"Of {count(len(failed), 'failed pod')}, {len(matching)} pass its {filters}"
        return f"Found {count(len(failed), 'failed pod')}"

    def proposal(self, pod: Pod) -> Proposal | None:
        if pod.phase != "Failed" or not self._matches(pod):
            return None
        reason = f"it failed ({pod.status_reason})" if pod.status_reason else "it failed"
        return Proposal(pod, reason, {"ageSeconds": float(int(self.view.now - pod.created))}, Intent.CLEAN_UP)

    def _failed(self) -> list[Pod]:
        return [pod for pod in self.pods.at(self.pods.not_live) if pod.phase == "Failed" and not pod.terminating]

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
