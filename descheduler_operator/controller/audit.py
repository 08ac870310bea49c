"""Passes the core's news on: to the log, to Events, to metrics, and to the reports that status is made from."""

import logging
import re
from dataclasses import replace
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.controller import rights
from descheduler_operator.controller.metrics import EvictionLabels, Metrics
from descheduler_operator.controller.policies import Policies
from descheduler_operator.controller.report import CycleReport
from descheduler_operator.engine import news, triggers
from descheduler_operator.engine.steps import Answer
from descheduler_operator.kube.events import Events, Notice
from descheduler_operator.kube.informers import Caches
from descheduler_operator.ledger.history import Attempt
from descheduler_operator.planning.phrases import listing
from descheduler_operator.planning.plan import Note, Plan, Spared
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.reporting.summaries import by_reason

log = logging.getLogger(__name__)

_LIMIT_RESULTS = {
    Reason.TOTAL_LIMIT: "maximum number of evicted pods per a descheduling cycle reached",
    Reason.NODE_LIMIT: "maximum number of evicted pods per node reached",
    Reason.NAMESPACE_LIMIT: "maximum number of evicted pods per namespace reached",
}
_MOST_LIMIT_EVENTS = 25
_DEFAULT = "default"  # Kubernetes keeps a policy's events in this namespace, whose users can read them
_NAMESPACED_NAME = re.compile(rf"(?<![-./\w])({names.NAMESPACE_PATTERN})/[a-z0-9]([-.a-z0-9]*[a-z0-9])?")
_REFUSALS = {Answer.BUDGET: Reason.DISRUPTION_BUDGET, Answer.DENIED: Reason.ADMISSION_DENIED}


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


def _summary_for_an_event(plan: Plan) -> str:
    """A summary of doing nothing gives the particulars of one spared pod, which may name its siblings too."""
    if plan.moves or all(spared.pod.namespace == _DEFAULT for spared in plan.spared):
        return _without_foreign_pods(plan.summary, plan)
    counts = listing([f"{len(group):,} {group[0].refusal.reason}" for group in by_reason(plan.spared)])
    return f"Nothing to evict: spared {counts}. The policy's status has examples."


def _without_foreign_pods(text: str, plan: Plan) -> str:
    if not _NAMESPACED_NAME.search(text):
        return text
    foreign = {move.pod.namespace for move in plan.moves} | {spared.pod.namespace for spared in plan.spared}
    keys = [*(held.pod for held in plan.held_nodes), *(waiting.pod for waiting in plan.waiting_pods)]
    foreign |= {key.partition("/")[0] for key in keys}
    foreign.discard(_DEFAULT)
    return _NAMESPACED_NAME.sub(lambda name: f"one in {name[1]}" if name[1] in foreign else name[0], text)


class Audit:
    def __init__(self, events: Events, metrics: Metrics, policies: Policies, caches: Caches) -> None:
        self._events, self._metrics, self._policies, self._caches = events, metrics, policies, caches
        self.reports: dict[str, CycleReport] = {}  # each policy's last cycle
        self._lasting_notes: dict[str, Note] = {}  # by reason

    def lasting_note(self, reason: str, note: Note | None) -> None:
        """One for every policy's status, from its next cycle until it is taken back with None."""
        if note is None:
            self._lasting_notes.pop(reason, None)
        elif note != self._lasting_notes.get(reason):
            log.warning("Degraded", extra={"reason": reason, "detail": note.message})
            self._lasting_notes[reason] = note

    def hear(self, item: news.News) -> None:
        match item:
            case news.Planned():
                self._planned(item)
            case news.CycleEnded(policy, why_short) if policy in self.reports:
                self.reports[policy].finish(why_short)
            case news.Answered():
                self._answered(item)
            case news.Lost(attempt):
                self._failed(attempt, "the request was lost, and the pod is still there")
            case news.Confirmed(attempt):
                self._confirmed(attempt)
            case news.Landed(attempt):
                self._landed(attempt)
            case news.Closed(attempt):
                self._closed(attempt)
            case news.Forgotten(policy):
                self.reports.pop(policy, None)
                self._metrics.forget(policy)

    def _count(self, attempt: Attempt, result: str) -> None:
        if attempt.policy in self._policies.by_name:
            labels = EvictionLabels(
                result, attempt.strategy, attempt.profile, attempt.namespace, attempt.source, attempt.policy
            )
            self._metrics.evictions.add(labels)

    def tell_policy(self, name: str, reason: str, message: str, *, warning: bool) -> None:
        if reference := self._policies.reference(name):
            self._events.post(Notice(reference, "", reason, message, warning), merge=True)

    def _planned(self, planned: news.Planned) -> None:
        name, unseen = planned.policy, rights.notes_on_forbidden(self._caches.forbidden)
        plan = replace(planned.plan, notes=[*unseen, *planned.plan.notes])
        self.reports[name] = CycleReport.of(replace(planned, plan=plan))
        self.reports[name].notes += self._lasting_notes.values()
        fields = {"planned": len(plan.moves), "spared": len(plan.spared), "seconds": round(planned.seconds, 3)}
        about = {"policy": name, "dryRun": planned.dry_run, "trigger": planned.trigger}
        log.info("Cycle planned", extra=about | fields | {"summary": plan.summary})
        self._metrics.observe_cycle(name, plan, planned.seconds)
        reason = "NothingToEvict" if not plan.moves else "DryRun" if planned.dry_run else "Planned"
        self.tell_policy(name, reason, _summary_for_an_event(plan), warning=False)
        for note in {note.reason: note for note in plan.notes if not note.degraded}.values():
            self.tell_policy(name, note.reason, _without_foreign_pods(note.message, plan), warning=note.warning)
        # A triggered cycle meets the limits that its interval's first cycle has counted already.
        if not planned.dry_run and planned.trigger == triggers.INTERVAL:
            self._limited(name, [spared for spared in plan.spared if spared.refusal.reason in _LIMIT_RESULTS])

    def _limited(self, policy: str, limited: list[Spared]) -> None:
        for number, spared in enumerate(limited):
            pod, result = spared.pod, _LIMIT_RESULTS[spared.refusal.reason]
            labels = EvictionLabels(result, spared.strategy, spared.profile, pod.namespace, pod.node, policy)
            self._metrics.evictions.add(labels)
            if number < _MOST_LIMIT_EVENTS:
                self._tell_of_failure(policy, OwnerReference("Pod", pod.name, pod.uid, "v1"), pod.namespace, result)

    def _tell_of_failure(self, policy_name: str, pod: OwnerReference, namespace: str, why: str) -> None:
        policy = self._policies.by_name.get(policy_name)
        if policy and policy.spec and policy.spec.eviction_failure_event_notification:
            message = f"pod eviction by {names.PRODUCT} failed: {why}"
            self._events.post(Notice(pod, namespace, "EvictionFailed", message, warning=True), merge=True)

    def _answered(self, answered: news.Answered) -> None:
        attempt, move, (answer, message, _) = answered.attempt, answered.move, answered.reply
        log.info("Eviction attempted", extra=_fields(attempt) | {"result": answer.name.capitalize(), "detail": message})
        if answer not in (Answer.ACCEPTED, Answer.BACKGROUND, Answer.UNKNOWN):
            self._failed(attempt, message)
        if answer in _REFUSALS and (report := self.reports.get(attempt.policy)):
            report.count_refusal(Spared(move.pod, move.profile, move.strategy, Refusal(_REFUSALS[answer], message)))

    def _failed(self, attempt: Attempt, why: str) -> None:
        self._count(attempt, "error")
        self._tell_of_failure(attempt.policy, _pod(attempt), attempt.namespace, why)

    def _confirmed(self, attempt: Attempt) -> None:
        self._count(attempt, "background" if attempt.background else "success")
        why = f"{attempt.reason} (policy {attempt.policy}, id {attempt.id})"
        message = f"pod eviction from {attempt.source} node by {names.PRODUCT}: {why}"
        self._events.post(Notice(_pod(attempt), attempt.namespace, attempt.strategy, message))
        if attempt.owner:
            verb = "Replacing" if attempt.method == "Surge" else "Evicted"
            expected = f", expecting its replacement on {listing(attempt.expected, 3)}" if attempt.expected else ""
            message = f"{verb} {attempt.name} from {attempt.source}{expected}: {why}"
            self._events.post(Notice(attempt.top_owner, attempt.namespace, "Descheduled", message))
        if (report := self.reports.get(attempt.policy)) and attempt.started >= report.started:
            report.count_eviction(attempt.step)

    def _landed(self, attempt: Attempt) -> None:
        if attempt.expected and attempt.policy in self._policies.by_name:
            # Where the scheduler samples nodes, the forecast promises a gain and not a list of names.
            hit = not attempt.in_vain if attempt.sampled else attempt.landed in attempt.expected
            self._metrics.forecasts.labels(attempt.policy, "hit" if hit else "miss").inc()

    def _closed(self, attempt: Attempt) -> None:
        outcome, is_bad = attempt.outcome.value, attempt.went_badly
        result = {"outcome": outcome, "actualNode": attempt.landed, "detail": attempt.message}
        log.log(logging.WARNING if is_bad else logging.INFO, "Eviction finished", extra=_fields(attempt) | result)
        if attempt.background:
            self._count(attempt, "error" if is_bad else "success")
        if attempt.policy in self._policies.by_name:
            self._metrics.outcomes.labels(attempt.policy, attempt.strategy, outcome).inc()
        if is_bad:
            reason, message = f"Replacement{outcome}", f"{attempt.pod}: {attempt.message} (id {attempt.id})"
            unnamed = f"A pod of the namespace {attempt.namespace}: see status.recentEvictions (id {attempt.id})"
            self.tell_policy(
                attempt.policy, reason, message if attempt.namespace == _DEFAULT else unnamed, warning=True
            )
            if attempt.owner:
                self._events.post(Notice(attempt.top_owner, attempt.namespace, reason, message, warning=True))
