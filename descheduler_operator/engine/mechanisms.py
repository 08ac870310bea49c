"""The three ways in which a pod is made to go. Each knows how to start, and how to be followed."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

from msgspec.structs import replace

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.cluster.workloads import available_from, controller_of, is_built_in
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.steps import Answer, Attach, Detach, Evict
from descheduler_operator.ledger.history import (
    MOST_PATIENCE_SECONDS,
    Attempt,
    ByEviction,
    ByMigration,
    ByRollout,
    BySurge,
    Intent,
    Means,
    Outcome,
    Verdict,
)
from descheduler_operator.owners import model
from descheduler_operator.owners.base import Due, Outlook, keeps_names
from descheduler_operator.planning.plan import Move
from descheduler_operator.policy.spec import Spec

# How long a webhook has to mark an eviction that it took over as in progress, and to finish it.
_MIGRATION_STARTS_WITHIN_SECONDS, _MIGRATION_ENDS_WITHIN_SECONDS = 600, 7200
_DETACHED_WITHIN_SECONDS = 60


@dataclass(frozen=True)
class Eviction:
    """The pod is evicted, and its owner makes another. The other mechanisms say only how they differ."""

    attempt: Attempt
    cluster: Stores

    def start(self, pod: Pod, spec: Spec) -> Evict | Detach:
        return self.eviction(spec, may_migrate=names.REQUEST_EVICT_ONLY in pod.template.annotations)

    def eviction(self, spec: Spec, *, may_migrate: bool = False) -> Evict:
        attempt = self.attempt
        return Evict(
            namespace=attempt.namespace,
            name=attempt.name,
            uid=attempt.pod_uid,
            reason=f"triggered by {attempt.profile}/{attempt.strategy}: {attempt.reason}",
            grace_seconds=spec.grace_period_seconds,
            may_migrate=may_migrate,
        )

    def seen_to_start(self) -> Means | None:
        """When the reply was lost: whether the cluster shows that the request arrived, and as what."""
        if self.old_pod_is_going:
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
        new = [pod for pod in self._family() if pod.uid != attempt.pod_uid and not (pod.terminating or pod.detached)]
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
            return Verdict(Outcome.REMOVED) if self.old_pod_is_going or is_overdue else None
        outlook = self._outlook()
        if self.old_pod_is_going and outlook.due is Due.NO:
            return Verdict(Outcome.REMOVED, "its owner no longer needs a replacement")
        why = f" ({outlook.why})" if outlook.due is Due.HELD_UP else ""
        why = why or (" (the old pod is still shutting down)" if self.old_pod and self.old_pod.terminating else "")
        return Verdict(Outcome.FAILED, f"no replacement was created in time{why}") if is_overdue else None

    @property
    def old_pod(self) -> Pod | None:
        return self.cluster.pods.same(self.attempt.pod, self.attempt.pod_uid)

    @property
    def old_pod_is_going(self) -> bool:
        return self.old_pod is None or self.old_pod.terminating

    @property
    def _migration_is_in_progress(self) -> bool:
        pod = self.old_pod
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
        if attempt.only_has_to_land or new.phase == "Succeeded" or self._is_available(new, clock):
            return success_of(attempt)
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
    """The pod is detached, so that its ReplicaSet starts another beside it. `handovers` then evicts or attaches it.

    Once the old pod is going, whoever made it go, this is an eviction like any other.
    """

    means: BySurge

    def start(self, pod: Pod, spec: Spec) -> Detach:
        return Detach(**asdict(self.attachment()), until=self.attempt.detached_until)

    def attachment(self) -> Attach:
        attempt = self.attempt
        return Attach(
            namespace=attempt.namespace,
            name=attempt.name,
            uid=attempt.pod_uid,
            replica_set_uid=attempt.owner.uid if attempt.owner else "",
            template_hash=self.means.template_hash,
        )

    def seen_to_start(self) -> Means | None:
        return self.progress() if self._is_detached else None

    def progress(self) -> Means:
        return replace(self.means, seen_detached=True) if self._is_detached else self.means

    @property
    def is_attached_again(self) -> bool:
        return self.means.seen_detached and not self._is_detached

    def has_been_taken_over(self, clock: Clock) -> bool:
        if self.means.giving_back or not self._is_detached:
            return False
        new = next((pod for pod in self._family() if pod.uid == self.attempt.replacement_uid), None)
        node = self.cluster.nodes.readable.get(new.node) if new else None
        return bool(new and node and node.ready and self._is_available(new, clock))

    def why_give_back(self, new: Pod | None, clock: Clock) -> Verdict | None:
        """While the old pod runs. None for as long as the surge may yet work."""
        attempt = self.attempt
        if attempt.in_vain:
            where = "the same node" if attempt.landed == attempt.source else f"{attempt.landed}, which is no better"
            return Verdict(Outcome.RETURNED, f"the new pod landed on {where}")
        if not self._is_detached and clock.has_reached(attempt.started + _DETACHED_WITHIN_SECONDS):
            return Verdict(Outcome.RETURNED, "the pod was never seen detached")
        if self._is_detached and new is None and (outlook := self._outlook()).due is Due.NO:
            return Verdict(Outcome.RETURNED, f"called off, since {outlook.why}", is_nobodys_fault=True)
        verdict = self.verdict(new, clock)
        if verdict and verdict.outcome in (Outcome.PENDING, Outcome.FAILED):
            return verdict
        if clock.has_reached(attempt.end_by):
            return Verdict(Outcome.RETURNED, "the old pod could not be evicted in time")
        return None

    @property
    def _is_detached(self) -> bool:
        return self.old_pod is not None and self.old_pod.detached


@dataclass(frozen=True)
class Rollout(Eviction):
    """A surge that an earlier release began, by changing the Deployment's template. We can only follow it."""

    def seen_to_start(self) -> Means | None:
        return self.attempt.means if self.replacement(()) else None

    def verdict(self, new: Pod | None, clock: Clock) -> Verdict | None:
        verdict = super().verdict(new, clock)
        if verdict and verdict.outcome in (Outcome.PENDING, Outcome.FAILED):
            return verdict._replace(message=f"{verdict.message}; `kubectl rollout undo` takes its revision back")
        return verdict

    @property
    def _deployment(self) -> Controller | None:
        return controller_of(self.cluster.records, self.attempt.namespace, self.attempt.top_owner)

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
        old = self.old_pod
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
        case ByRollout():
            return Rollout(attempt, cluster)
        case ByMigration() as means:
            return Migration(attempt, cluster, means)
        case ByEviction():
            return Eviction(attempt, cluster)


def chosen_for(move: Move) -> Means:
    """A migration begins as an eviction. Only the reply tells that a webhook has taken it over."""
    return BySurge(move.pod.template.labels[names.TEMPLATE_HASH]) if move.surge else ByEviction()


def accepted_as(attempt: Attempt, answer: Answer) -> Means:
    return ByMigration() if answer is Answer.BACKGROUND else attempt.means


def success_of(attempt: Attempt) -> Verdict:
    """Its replacement has landed, and is available."""
    if attempt.intent is Intent.RESTART:
        return Verdict(Outcome.RESTARTED)
    if attempt.landed == attempt.source:
        return Verdict(Outcome.RETURNED, "the scheduler put it back")
    return Verdict(Outcome.MOVED, "it landed on a node that is no better" if attempt.in_vain else "")
