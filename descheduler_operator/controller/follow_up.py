"""Follows every open eviction to its outcome."""

import time
from collections.abc import Callable

from descheduler_operator.cluster import names
from descheduler_operator.cluster.objects import Controller
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import controller_of, is_built_in
from descheduler_operator.controller.audit import Audit
from descheduler_operator.controller.services import Services
from descheduler_operator.kube.evictions import Answer, mark_template, surge_mark
from descheduler_operator.planning import bookkeeping, outcomes
from descheduler_operator.planning.history import Attempt, History, Intent, Outcome

# When a reply is lost, the pod tells whether the eviction happened. This is how long it has to.
_DOUBT_SECONDS = 10


class FollowUp:
    def __init__(self, services: Services, history: History, audit: Audit) -> None:
        self._services, self._caches, self._history, self._audit = services, services.caches, history, audit
        self.sending: set[str] = set()  # the ids of the attempts that the executor still has in hand
        self.pays_off: dict[str, Callable[[str], bool]] = {}
        self._doubted_since: dict[str, float] = {}

    def confirm(self, attempt: Attempt) -> None:
        bookkeeping.confirm(self._history, attempt, time.time())
        self._audit.confirmed(attempt)
        self._tell(attempt)

    def _tell(self, attempt: Attempt) -> None:
        if policy := self._services.policies.by_name.get(attempt.policy):
            policy.status_due.set()

    async def look(self) -> None:
        if self._caches.problem:
            self._doubted_since.clear()
            return
        attempts = self._history.open_attempts
        claimed = {attempt.replacement_uid for attempt in self._history.attempts} if attempts else set()
        for attempt in attempts:
            if attempt.id not in self.sending and attempt in self._history.attempts:
                await self._follow(attempt, claimed) if attempt.confirmed else self._resolve_doubt(attempt)
        still_open = {attempt.id for attempt in self._history.open_attempts}
        self.pays_off = {key: test for key, test in self.pays_off.items() if key in still_open}

    def _resolve_doubt(self, attempt: Attempt) -> None:
        pod, since = (
            self._caches.pods.same(attempt.pod, attempt.pod_uid),
            self._doubted_since.pop(attempt.id, time.time()),
        )
        if self._carries_our_mark(attempt) if attempt.surge else pod is None or pod.terminating:
            self.confirm(attempt)
        elif time.time() > since + _DOUBT_SECONDS:
            bookkeeping.withdraw(self._history, attempt)
            self._audit.failed(attempt, "the request was lost, and the pod is still there")
        else:
            self._doubted_since[attempt.id] = since

    def _carries_our_mark(self, attempt: Attempt) -> bool:
        deployment = controller_of(self._caches.live, attempt.namespace, attempt.top_owner)
        return bool(
            deployment and deployment.spec.template.metadata.annotations.get(names.MOVED_AT) == surge_mark(attempt)
        )

    async def _follow(self, attempt: Attempt, claimed: set[str]) -> None:
        sighting, now = self._sight(attempt), time.time()
        if sighting.evicted and names.EVICTION_IN_PROGRESS in sighting.evicted.template.annotations:
            attempt.seen_in_progress = True
        new = None
        if attempt.intent is not Intent.CLEAN_UP and not attempt.background:
            claimed.discard(attempt.replacement_uid)
            new = outcomes.replacement(attempt, sighting.family, claimed)
        if new:
            claimed.add(new.uid)
            self._note(attempt, new, now)
        verdict = outcomes.judge(attempt, sighting, new, now)
        if verdict is None:
            return
        outcome, message = verdict
        if attempt.surge and outcome in (Outcome.PENDING, Outcome.FAILED) and self._carries_our_mark(attempt):
            reply = await mark_template(self._services.api, attempt, attempt.annotation_before)
            if reply.answer in (Answer.BUSY, Answer.UNKNOWN):
                return
            message += (
                "; the surge was undone" if reply.answer is Answer.ACCEPTED else f"; undoing it failed: {reply.message}"
            )
        bookkeeping.close(self._history, attempt, outcome, message, now)
        self._audit.closed(attempt)
        self._tell(attempt)

    def _note(self, attempt: Attempt, new: Pod, now: float) -> None:
        attempt.replacement_uid = new.uid
        if new.node and new.node != attempt.landed:
            attempt.landed, attempt.landed_at = new.node, attempt.landed_at or now
            pays_off = self.pays_off.get(attempt.id, attempt.source.__ne__)
            attempt.in_vain = attempt.intent is Intent.MOVE and not pays_off(new.node)
            self._audit.landed(attempt)
            self._tell(attempt)

    def _sight(self, attempt: Attempt) -> outcomes.Sighting:
        pods, records, owner = self._caches.pods, self._caches.live, attempt.owner
        evicted = pods.same(attempt.pod, attempt.pod_uid)
        if owner is None:
            return outcomes.Sighting(evicted, [], 0)
        owners = [owner.uid]
        if attempt.surge:
            owner, replica_sets = attempt.top_owner, records["ReplicaSet"].values()
            owners = [
                s.metadata.uid
                for s in replica_sets
                if isinstance(s, Controller) and owner in s.metadata.owner_references
            ]
        controller = controller_of(records, attempt.namespace, owner)
        desired = controller.desired if controller else 0 if is_built_in(owner) else None
        return outcomes.Sighting(evicted, [pod for uid in owners for pod in pods.owned_by(uid)], desired)
