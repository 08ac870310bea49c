"""What became of an eviction, read from the pods that exist now."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from descheduler_operator.cluster import names
from descheduler_operator.cluster.records import Pod
from descheduler_operator.planning.history import Attempt, Intent, Outcome

# How long a webhook has to mark an eviction that it took over as in progress.
_BACKGROUND_START_SECONDS = 600
Verdict = tuple[Outcome, str] | None


@dataclass(frozen=True)
class Sighting:
    evicted: Pod | None  # the pod itself, while it exists
    family: list[Pod]  # the pods of its owner; for a surge, of its Deployment
    desired: int | None  # how many the owner wants: 0 when it is gone, None when we cannot tell


def replacement(attempt: Attempt, family: Iterable[Pod], claimed: Collection[str]) -> Pod | None:
    def replaces(pod: Pod) -> bool:
        if pod.uid == attempt.pod_uid or pod.terminating or attempt.owner is None:
            return False
        if attempt.owner.kind == "StatefulSet":
            return pod.name == attempt.name
        is_new = pod.created >= attempt.newest_sibling and pod.uid not in attempt.newest_siblings
        return is_new and pod.uid not in claimed and (not attempt.surge or pod.owner != attempt.owner)

    # Replicas are alike, so of several new ones we take that which went where this one was expected.
    def rank(pod: Pod) -> tuple[bool, bool, float, str]:
        return pod.uid != attempt.replacement_uid, pod.node not in attempt.expected, pod.created, pod.name

    return min(filter(replaces, family), key=rank, default=None)


def judge(attempt: Attempt, sighting: Sighting, new: Pod | None, now: float) -> Verdict:
    """The outcome, or None while it is open. `attempt.landed` is up to date."""
    if attempt.background:
        return _judge_background(attempt, sighting.evicted, now)
    going = sighting.evicted is None or sighting.evicted.terminating
    overdue = now > attempt.started + attempt.terms.place_within
    if attempt.intent is Intent.CLEAN_UP:
        return (Outcome.REMOVED, "") if going or overdue else None
    if new is None:
        if going and sighting.desired is not None and sum(pod.live for pod in sighting.family) >= sighting.desired:
            return Outcome.REMOVED, "its owner no longer needs a replacement"
        return (Outcome.FAILED, "no replacement was created in time") if overdue else None
    if not new.node:
        return (Outcome.PENDING, f"{new.name} was not scheduled in time") if overdue else None
    return _judge_placed(attempt, new, now)


def _judge_placed(attempt: Attempt, new: Pod, now: float) -> Verdict:
    if new.ready or new.phase == "Succeeded":
        if attempt.intent is Intent.RESTART:
            return Outcome.RESTARTED, ""
        if new.node == attempt.source:
            return Outcome.RETURNED, "the scheduler put it back"
        return Outcome.MOVED, "it landed on a node that is no better" * attempt.in_vain
    if new.phase == "Failed":
        return Outcome.FAILED, f"{new.name} failed"
    if now > (attempt.landed_at or now) + attempt.terms.ready_within:
        return Outcome.FAILED, f"{new.name} was not Ready in time"
    return None


def _judge_background(attempt: Attempt, pod: Pod | None, now: float) -> Verdict:
    if pod is None or pod.phase == "Succeeded":
        return Outcome.REMOVED, "a webhook finished the eviction"
    if names.EVICTION_IN_PROGRESS in pod.template.annotations and not pod.finished:
        return None
    dropped = attempt.seen_in_progress or names.REQUEST_EVICT_ONLY not in pod.template.annotations
    if pod.finished or (not pod.terminating and (dropped or now > attempt.started + _BACKGROUND_START_SECONDS)):
        return Outcome.FAILED, "the webhook did not finish the eviction"
    return None
