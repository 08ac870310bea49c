"""RestartOnSchedule."""

from functools import cache

from descheduler_operator.cluster import names
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.opt_outs import NAMESPACE, Annotations, Written
from descheduler_operator.planning.phrases import count, duration
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import arguments
from descheduler_operator.policy.annotations import Unreadable, restart_schedule
from descheduler_operator.policy.status import timestamp
from descheduler_operator.strategies.base import Strategy


class RestartOnSchedule(Strategy[arguments.RestartOnSchedule]):
    """It remembers nothing: a replacement is newer than the time that was due, and so is left alone."""

    def __init__(self, planner: Planner, args: arguments.RestartOnSchedule) -> None:
        super().__init__(planner, args)
        self._annotations = Annotations(self.view.snapshot.records, self.view.now)
        self._last_due = cache(self._last_due_by)

    def cure(self) -> str:
        scheduled = {pod: written for pod in self.pods.records if (written := self._schedule_of(pod))}
        pods, overdue = self.within_scope(scheduled), []
        for pod in pods:
            due = self._last_due(scheduled[pod].value)
            if isinstance(due, Unreadable):
                self.planner.spare(pod, Refusal(Reason.BAD_ANNOTATION, f"on {scheduled[pod].on}, {due.message}"))
            elif due is not None and pod.created < due:
                overdue.append((due, pod))
        # The longest overdue go first, so that a frequent schedule cannot take every turn.
        for _, pod in sorted(overdue, key=lambda entry: (entry[0], entry[1].created)):
            self.again(pod)
        return f"Found {count(len(pods), 'pod')} with a restart-schedule, {len(overdue):,} of them due"

    def proposal(self, pod: Pod) -> Proposal | None:
        written = self._schedule_of(pod)
        due = self._last_due(written.value) if written else None
        if written is None or due is None or isinstance(due, Unreadable) or pod.created >= due:
            return None
        reason = f"the restart-schedule on {written.on} was due at {timestamp(due)}"
        return Proposal(pod, reason, {"overdueSeconds": int(self.view.now - due)}, Intent.RESTART)

    def why_unseen(self, pod: Pod) -> str:
        if not self.looks_at(pod):
            return super().why_unseen(pod)
        if not (written := self._schedule_of(pod)):
            return "it has no restart-schedule"
        if self._last_due(written.value) is None:
            return f"its restart-schedule was not due in the last {duration(self.args.starting_deadline_seconds)}"
        return ""

    def _schedule_of(self, pod: Pod) -> Written | None:
        """The nearest. A namespace's is not meant for batch work, which would lose its progress."""
        for written in self._annotations.of(pod):
            if written.key == names.RESTART_SCHEDULE:
                return None if written.on == NAMESPACE and pod.template.is_batch else written
        return None

    def _last_due_by(self, value: str) -> float | Unreadable | None:
        schedule, now = restart_schedule(value), self.view.now
        if isinstance(schedule, Unreadable):
            return schedule
        return schedule.last_due(now - self.args.starting_deadline_seconds, now)
