"""Tells of each eviction and its outcome, in the log, in Events and in metrics."""

import logging
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.controller.metrics import EvictionLabels
from descheduler_operator.controller.policies import Policy
from descheduler_operator.controller.services import Services
from descheduler_operator.kube.events import Notice
from descheduler_operator.kube.evictions import Answer, Reply
from descheduler_operator.planning.history import Attempt, Outcome
from descheduler_operator.planning.phrases import listing
from descheduler_operator.planning.plan import Plan
from descheduler_operator.planning.reasons import Reason

log = logging.getLogger(__name__)

_LIMIT_RESULTS = {
    Reason.TOTAL_LIMIT: "maximum number of evicted pods per a descheduling cycle reached",
    Reason.NODE_LIMIT: "maximum number of evicted pods per node reached",
    Reason.NAMESPACE_LIMIT: "maximum number of evicted pods per namespace reached",
}
_MOST_LIMIT_EVENTS = 25
_GOOD_OUTCOMES = (Outcome.MOVED, Outcome.RESTARTED, Outcome.REMOVED)


def _fields(attempt: Attempt) -> dict[str, Any]:
    return {
        "id": attempt.id,
        "pod": attempt.pod,
        "podUID": attempt.pod_uid,
        "owner": f"{attempt.top_owner.kind}/{attempt.top_owner.name}",
        "policy": attempt.policy,
        "generation": attempt.generation,
        "profile": attempt.profile,
        "strategy": attempt.strategy,
        "reason": attempt.reason,
        "figures": attempt.figures,
        "node": attempt.source,
        "expectedNodes": attempt.expected[:10],
    }


def _pod(attempt: Attempt) -> OwnerReference:
    return OwnerReference("Pod", attempt.name, attempt.pod_uid, "v1")


class Audit:
    def __init__(self, services: Services) -> None:
        self._events, self._metrics, self._policies = (services.events, services.metrics, services.policies.by_name)

    def _count(self, attempt: Attempt, result: str) -> None:
        if attempt.policy in self._policies:
            labels = EvictionLabels(
                result, attempt.strategy, attempt.profile, attempt.namespace, attempt.source, attempt.policy
            )
            self._metrics.evictions.add(labels)

    def planned(self, policy: Policy, plan: Plan, seconds: float) -> None:
        fields = {"planned": len(plan.moves), "spared": len(plan.spared), "seconds": round(seconds, 3)}
        log.info(
            "Cycle planned",
            extra={"policy": policy.name, "dryRun": not policy.is_live, **fields, "summary": plan.summary},
        )
        self._metrics.observe_cycle(policy.name, plan, seconds)
        reason = "NothingToEvict" if not plan.moves else "Planned" if policy.is_live else "DryRun"
        self._events.post(Notice(policy.reference, "", reason, plan.summary), merge=True)
        for note in {note.reason: note for note in plan.notes if not note.degraded}.values():
            self._events.post(Notice(policy.reference, "", note.reason, note.message, note.warning), merge=True)
        limited = [spared for spared in plan.spared if spared.refusal.reason in _LIMIT_RESULTS and policy.is_live]
        for number, spared in enumerate(limited):
            pod, result = spared.pod, _LIMIT_RESULTS[spared.refusal.reason]
            self._metrics.evictions.add(
                EvictionLabels(result, spared.strategy, spared.profile, pod.namespace, pod.node, policy.name)
            )
            if number < _MOST_LIMIT_EVENTS:
                self._tell_of_failure(
                    policy.name, OwnerReference("Pod", pod.name, pod.uid, "v1"), pod.namespace, result
                )

    def _tell_of_failure(self, policy_name: str, pod: OwnerReference, namespace: str, why: str) -> None:
        policy = self._policies.get(policy_name)
        if policy and policy.spec and policy.spec.eviction_failure_event_notification:
            message = f"pod eviction by {names.PRODUCT} failed: {why}"
            self._events.post(Notice(pod, namespace, "EvictionFailed", message, warning=True), merge=True)

    def attempted(self, attempt: Attempt, reply: Reply) -> None:
        result = reply.answer.name.capitalize()
        log.info("Eviction attempted", extra=_fields(attempt) | {"result": result, "detail": reply.message})
        if reply.answer not in (Answer.ACCEPTED, Answer.BACKGROUND, Answer.UNKNOWN):
            self.failed(attempt, reply.message)

    def failed(self, attempt: Attempt, why: str) -> None:
        self._count(attempt, "error")
        self._tell_of_failure(attempt.policy, _pod(attempt), attempt.namespace, why)

    def confirmed(self, attempt: Attempt) -> None:
        self._count(attempt, "background" if attempt.background else "success")
        why = f"{attempt.reason} (policy {attempt.policy}, id {attempt.id})"
        message = f"pod eviction from {attempt.source} node by {names.PRODUCT}: {why}"
        self._events.post(Notice(_pod(attempt), attempt.namespace, attempt.strategy, message))
        if attempt.owner:
            expected = f", expecting its replacement on {listing(attempt.expected, 3)}" * bool(attempt.expected)
            message = (
                f"{'Replacing' if attempt.surge else 'Evicted'} {attempt.name} from {attempt.source}{expected}: {why}"
            )
            self._events.post(Notice(attempt.top_owner, attempt.namespace, "Descheduled", message))
        policy = self._policies.get(attempt.policy)
        if policy and policy.report and attempt.started >= policy.report.started:
            policy.report.count_eviction(attempt.step)

    def landed(self, attempt: Attempt) -> None:
        if attempt.expected and attempt.policy in self._policies:
            # Where the scheduler samples nodes, the forecast promises a gain and not a list of names.
            hit = not attempt.in_vain if attempt.sampled else attempt.landed in attempt.expected
            self._metrics.forecasts.labels(attempt.policy, "hit" if hit else "miss").inc()

    def closed(self, attempt: Attempt) -> None:
        outcome, good = attempt.outcome.value, attempt.outcome in _GOOD_OUTCOMES and not attempt.in_vain
        result = {"outcome": outcome, "actualNode": attempt.landed, "detail": attempt.message}
        log.log(logging.INFO if good else logging.WARNING, "Eviction finished", extra=_fields(attempt) | result)
        if attempt.background:
            self._count(attempt, "success" if good else "error")
        notice = Notice(
            attempt.top_owner,
            attempt.namespace,
            f"Replacement{outcome}",
            f"{attempt.pod}: {attempt.message} (id {attempt.id})",
            True,
        )
        if not good and attempt.owner:
            self._events.post(notice)
        if policy := self._policies.get(attempt.policy):
            self._metrics.outcomes.labels(attempt.policy, attempt.strategy, outcome).inc()
            if not good:
                self._events.post(notice._replace(about=policy.reference, namespace=""), merge=True)
