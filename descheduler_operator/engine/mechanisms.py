"""The three ways in which a pod is made to go. Each knows how to start, how to be followed, and how to be undone."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.cluster.workloads import available_from, controller_of, is_built_in
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.steps import Answer, Evict, MarkTemplate, Request
from descheduler_operator.ledger.history import (
    MOST_PATIENCE_SECONDS,
    Attempt,
    ByEviction,
    ByMigration,
    BySurge,
    Intent,
    Means,
    Outcome,
)
from descheduler_operator.owners import model
from descheduler_operator.owners.base import Due, Outlook, keeps_names
from descheduler_operator.planning.plan import Move
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.status import timestamp

# How long a webhook has to mark an eviction that it took over as in progress, and to finish it.
_MIGRATION_STARTS_WITHIN_SECONDS, _MIGRATION_ENDS_WITHIN_SECONDS = 600, 7200


class Verdict(NamedTuple):
    outcome: Outcome
    message: str = ""


@dataclass(frozen=True)
class Eviction:
    """The pod is evicted, and its owner makes another. The other two mechanisms say only how they differ."""

    attempt: Attempt
    cluster: Stores

    def start(self, pod: Pod, spec: Spec) -> Request:
        attempt = self.attempt
        return Evict(
            namespace=attempt.namespace,
            name=attempt.name,
            uid=attempt.pod_uid,
            reason=f"triggered by {attempt.profile}/{attempt.strategy}: {attempt.reason}",
            grace_seconds=spec.grace_period_seconds,
            may_migrate=names.REQUEST_EVICT_ONLY in pod.template.annotations,
        )

    def seen_to_start(self) -> Means | None:
        """When the reply was lost: whether the cluster shows that the request arrived, and as what."""
        if self._old_pod_is_going:
            return ByEviction()
        return ByMigration(seen_in_progress=True) if self._migration_is_in_progress else None

    def progress(self) -> Means:
        """What it has to remember, as of now."""
        return self.attempt.means

    def replacement(self, claimed: Collection[str]) -> Pod | None:
        """Replicas are alike, so of several new pods it takes one that no other attempt has, where it expected one."""
        attempt = self.attempt
        if attempt.intent is Intent.CLEAN_UP:
            return None
        new = [pod for pod in self._family() if pod.uid != attempt.pod_uid and not pod.terminating]
        return min(
            (pod for pod in new if self._could_replace(pod) and pod.uid not in claimed),
            key=lambda pod: (
                pod.name != attempt.name,  # an owner that we do not know may reuse it
                pod.uid != attempt.replacement_uid,
                pod.node != attempt.booked,
                pod.node not in attempt.expected,
                pod.created,
                pod.name,
            ),
            default=None,
        )

    def verdict(self, new: Pod | None, clock: Clock) -> Verdict | None:
        """None while it is still open."""
        attempt = self.attempt
        if new and new.node:
            return self._verdict_once_placed(new, clock)
        is_overdue = clock.has_reached(attempt.place_by)
        if new:
            return Verdict(Outcome.PENDING, f"{new.name} was not scheduled in time") if is_overdue else None
        if attempt.intent is Intent.CLEAN_UP:
            return Verdict(Outcome.REMOVED) if self._old_pod_is_going or is_overdue else None
        outlook = self._outlook()
        if self._old_pod_is_going and outlook.due is Due.NO:
            return Verdict(Outcome.REMOVED, "its owner no longer needs a replacement")
        why = f" ({outlook.why})" if outlook.due is Due.HELD_UP else ""
        why = why or (" (the old pod is still shutting down)" if self._old_pod and self._old_pod.terminating else "")
        return Verdict(Outcome.FAILED, f"no replacement was created in time{why}") if is_overdue else None

    def undo(self, outcome: Outcome) -> Request | None:
        """An evicted pod cannot be brought back."""
        return None

    @property
    def _old_pod(self) -> Pod | None:
        return self.cluster.pods.same(self.attempt.pod, self.attempt.pod_uid)

    @property
    def _old_pod_is_going(self) -> bool:
        return self._old_pod is None or self._old_pod.terminating

    @property
    def _migration_is_in_progress(self) -> bool:
        pod = self._old_pod
        return pod is not None and not pod.finished and names.EVICTION_IN_PROGRESS in pod.template.annotations

    def _family(self) -> list[Pod]:
        return self.cluster.pods.owned_by(self.attempt.owner.uid) if self.attempt.owner else []

    def _could_replace(self, pod: Pod) -> bool:
        attempt = self.attempt
        if keeps_names(attempt.owner):
            return pod.name == attempt.name
        return pod.created >= attempt.newest_sibling and pod.uid not in attempt.newest_siblings

    def _outlook(self) -> Outlook:
        attempt = self.attempt
        return model.outlook(self.cluster.records, attempt.namespace, attempt.owner, attempt.name, self._family())

    def _verdict_once_placed(self, new: Pod, clock: Clock) -> Verdict | None:
        attempt = self.attempt
        if new.phase == "Succeeded" or self._is_available(new, clock):
            if attempt.intent is Intent.RESTART:
                return Verdict(Outcome.RESTARTED)
            if new.node == attempt.source:
                return Verdict(Outcome.RETURNED, "the scheduler put it back")
            return Verdict(Outcome.MOVED, "it landed on a node that is no better" if attempt.in_vain else "")
        if new.phase == "Failed":
            return Verdict(Outcome.FAILED, f"{new.name} failed")
        if clock.has_reached((attempt.landed_at or clock.now) + attempt.terms.ready_within):
            what = "did not stay Ready for its minReadySeconds" if new.ready else "was not Ready in time"
            return Verdict(Outcome.FAILED, f"{new.name} {what}")
        return None

    def _is_available(self, new: Pod, clock: Clock) -> bool:
        """As its owner counts it. One that asks for a very long wait is believed sooner, to free its slot."""
        available = available_from(self.cluster.records, new)
        return new.available and clock.has_reached(min(available, new.ready_since + MOST_PATIENCE_SECONDS))


@dataclass(frozen=True)
class Surge(Eviction):
    """One annotation of a Deployment's pod template is changed, so that it starts a new pod before it stops the old."""

    means: BySurge

    def start(self, pod: Pod, spec: Spec) -> Request:
        return self._marking(timestamp(self.attempt.started))

    def seen_to_start(self) -> Means | None:
        return self.means if self._carries_our_mark() else None

    def undo(self, outcome: Outcome) -> Request | None:
        """Unless someone has changed the annotation since."""
        has_failed = outcome in (Outcome.PENDING, Outcome.FAILED)
        return self._marking(self.means.annotation_before) if has_failed and self._carries_our_mark() else None

    def _marking(self, value: str | None) -> MarkTemplate:
        return MarkTemplate(namespace=self.attempt.namespace, deployment=self.attempt.top_owner, value=value)

    @property
    def _deployment(self) -> Controller | None:
        return controller_of(self.cluster.records, self.attempt.namespace, self.attempt.top_owner)

    def _carries_our_mark(self) -> bool:
        return _mark_on(self._deployment) == timestamp(self.attempt.started)

    def _family(self) -> list[Pod]:
        """The pods of all of the Deployment's ReplicaSets."""
        deployment = self.attempt.top_owner
        replica_sets = self.cluster.by_kind["ReplicaSet"].records.values()
        own = (s for s in replica_sets if isinstance(s, Controller) and deployment in s.metadata.owner_references)
        return [pod for replica_set in own for pod in self.cluster.pods.owned_by(replica_set.metadata.uid)]

    def _could_replace(self, pod: Pod) -> bool:
        return super()._could_replace(pod) and pod.owner != self.attempt.owner

    def _outlook(self) -> Outlook:
        wanted = self._deployment.desired if self._deployment else 0
        return Outlook(Due.YES if sum(pod.live for pod in self._family()) < (wanted or 0) else Due.NO)


@dataclass(frozen=True)
class Migration(Eviction):
    """A webhook has answered the eviction by moving the pod itself. The old pod runs until that is over."""

    means: ByMigration

    def progress(self) -> Means:
        return ByMigration(seen_in_progress=True) if self._migration_is_in_progress else self.means

    def replacement(self, claimed: Collection[str]) -> Pod | None:
        """A virtual machine gets a second pod to migrate into. Of a built-in owner's pods, none is the webhook's."""
        owner = self.attempt.owner
        return super().replacement(claimed) if owner and not is_built_in(owner) else None

    def verdict(self, new: Pod | None, clock: Clock) -> Verdict | None:
        old = self._old_pod
        if old is None or old.phase == "Succeeded":
            if new and new.node and not new.finished:
                return self._verdict_once_placed(new, clock)
            return Verdict(Outcome.REMOVED, "a webhook finished the eviction")
        if self._migration_is_in_progress or (old.terminating and not old.finished):
            is_overdue = clock.has_reached(self.attempt.started + _MIGRATION_ENDS_WITHIN_SECONDS)
            return Verdict(Outcome.FAILED, "the migration did not end in time") if is_overdue else None
        # KubeVirt takes its mark off when the machine has arrived, a moment before the old pod ends.
        has_arrived = new is not None and new.available
        was_dropped = self.means.seen_in_progress or names.REQUEST_EVICT_ONLY not in old.template.annotations
        is_overdue = clock.has_reached(self.attempt.started + _MIGRATION_STARTS_WITHIN_SECONDS)
        if has_arrived and not old.finished and self.attempt.landed_at is not None:
            was_dropped, is_overdue = False, clock.has_reached(self.attempt.landed_at + self.attempt.terms.ready_within)
        if old.finished or was_dropped or is_overdue:
            return Verdict(Outcome.FAILED, "the webhook did not finish the eviction")
        return None


def of(attempt: Attempt, cluster: Stores) -> Eviction:
    match attempt.means:
        case BySurge() as means:
            return Surge(attempt, cluster, means)
        case ByMigration() as means:
            return Migration(attempt, cluster, means)
        case ByEviction():
            return Eviction(attempt, cluster)


def chosen_for(move: Move) -> Means:
    """A migration begins as an eviction. Only the reply tells that a webhook has taken it over."""
    return BySurge(_mark_on(move.workload.controller)) if move.surge else ByEviction()


def accepted_as(attempt: Attempt, answer: Answer) -> Means:
    return ByMigration() if answer is Answer.BACKGROUND else attempt.means


def _mark_on(deployment: Controller | None) -> str | None:
    return deployment.spec.template.metadata.annotations.get(names.MOVED_AT) if deployment else None
