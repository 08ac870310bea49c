"""Jobs. An evicted pod is a failed pod, unless the Job's podFailurePolicy says otherwise."""

from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import FailureRule, Job
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import Cost, Due, Harm, KnownOwner, Outlook, Succession, When, template_from

_DEFAULT_BACKOFF_LIMIT = 6
_FIRST_BACKOFF_SECONDS, _MOST_BACKOFF_SECONDS = 10, 600
# How a container ends on SIGTERM and on SIGKILL. We cannot know which it will be, so the worse result counts.
_EXIT_CODES = (143, 137)
_MILDEST_FIRST = ("Ignore", "Count", "FailIndex", "FailJob")
_LOST_ON_EXIT = ("Ready", "ContainersReady")


class JobOwner(KnownOwner[Job]):
    def outlook(self, name: str) -> Outlook:
        spec, succeeded = self.record.spec, self._succeeded
        if self.record.finished:
            return Outlook(Due.NO, "its Job has finished")
        if spec.suspend:
            return Outlook(Due.NO, "its Job is suspended")
        if spec.completions is None and succeeded:
            return Outlook(Due.NO, "its Job starts no more pods, now that one has succeeded")
        wanted = spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions - succeeded)
        if self.live_besides(name) >= wanted:
            return Outlook(Due.NO, "its Job has enough pods without it")
        return Outlook(Due.YES)

    def succession(self, pod: Pod) -> Succession:
        action = self._action(pod)
        counts = action != "Ignore" and not self.record.finished and not self._completes_without(pod)
        failure = self._failure(pod, action) if counts else None
        per_index = self.record.spec.backoff_limit_per_index is not None
        failures = _index_failures(pod) if per_index else self._failures
        return Succession(
            Outlook(Due.NO, "its Job would fail") if failure else self.outlook(pod.name),
            template_from(self.record, pod),
            When.AFTER_EXIT if self._waits_for_exit else When.AT_ONCE,
            delay=min(_MOST_BACKOFF_SECONDS, _FIRST_BACKOFF_SECONDS * 2 ** min(failures, 10)),
            spends_retry=counts,
            retries_left=self._retries_left if counts else None,
            costs=(Cost(Harm.FAILS_JOB, failure),) if failure else (),
        )

    @property
    def _succeeded(self) -> int:
        return self.record.status.succeeded + len(self.record.status.uncounted_terminated_pods.succeeded)

    def _completes_without(self, pod: Pod) -> bool:
        """A work queue succeeds when its last pod begins to stop, which may be before that pod counts as failed."""
        is_last = self.record.spec.completions is None and self._succeeded > 0 and not self.live_besides(pod.name)
        return is_last and self._waits_for_exit

    @property
    def _waits_for_exit(self) -> bool:
        spec = self.record.spec
        return spec.pod_failure_policy is not None or spec.pod_replacement_policy == "Failed"

    @cached_property
    def _failures(self) -> int:
        status = self.record.status
        failures = status.failed + len(status.uncounted_terminated_pods.failed)
        if not self._waits_for_exit:
            return failures
        stopping = (pod for pod in self.pods if pod.terminating and not pod.finished)
        return failures + sum(self._action(pod) != "Ignore" for pod in stopping)

    @property
    def _retries_left(self) -> int | None:
        spec = self.record.spec
        if spec.backoff_limit is None and spec.backoff_limit_per_index is not None:
            return None
        return (_DEFAULT_BACKOFF_LIMIT if spec.backoff_limit is None else spec.backoff_limit) - self._failures

    def _failure(self, pod: Pod, action: str) -> str | None:
        """Why the Job would fail. One failed index fails it too, once the others have ended."""
        if action != "Count":
            return f"its podFailurePolicy says {action}"
        per_index = self.record.spec.backoff_limit_per_index
        if per_index is not None and _index_failures(pod) >= per_index:
            return "its index has no retry left under backoffLimitPerIndex"
        if self._retries_left is not None and self._retries_left <= 0:
            return "no retry is left under backoffLimit"
        return None

    def _action(self, pod: Pod) -> str:
        policy = self.record.spec.pod_failure_policy
        if policy is None:
            return "Count"
        conditions = {(each.type, each.status) for each in pod.conditions if each.type not in _LOST_ON_EXIT}
        conditions |= {("DisruptionTarget", "True"), *((kind, "False") for kind in _LOST_ON_EXIT)}
        rules = [rule for rule in policy.rules if rule.action in _MILDEST_FIRST]
        actions = (next((r.action for r in rules if _matches(r, code, conditions)), "Count") for code in _EXIT_CODES)
        return max(actions, key=_MILDEST_FIRST.index)


def _matches(rule: FailureRule, exit_code: int, conditions: set[tuple[str, str]]) -> bool:
    if rule.on_exit_codes:
        return (exit_code in rule.on_exit_codes.values) == (rule.on_exit_codes.operator == "In")
    return any((pattern.type, pattern.status) in conditions for pattern in rule.on_pod_conditions or ())


def _index_failures(pod: Pod) -> int:
    count = pod.template.annotations.get(names.INDEX_FAILURES, "")
    return int(count) if count.isdecimal() and len(count) <= 10 else 0
