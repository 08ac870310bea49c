"""Ends every surge: its old pod is evicted, or else attached again. No pod stays detached.

Attaching is always safe, whatever has become of the Deployment. The ReplicaSet then drops what it has too many of.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from descheduler_operator.cluster import names
from descheduler_operator.cluster.records import Pod
from descheduler_operator.engine import follow_up, mechanisms, timers, waves
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.mechanisms import Surge
from descheduler_operator.engine.state import LONG_AGO, Retry, Situation, State
from descheduler_operator.engine.steps import Answer, Attach, Evict, Reply, Settle
from descheduler_operator.ledger import transitions
from descheduler_operator.ledger.history import Attempt, BySurge, Outcome, Verdict
from descheduler_operator.planning.opt_outs import Annotations

_MOST_AT_ONCE, _LONGEST_RETRY_SECONDS = 20, 60
_FINAL_REFUSALS = (Answer.DENIED, Answer.WEBHOOK_FAILED, Answer.REFUSED, Answer.BACKGROUND)


def attaching(pod: Pod) -> Attach:
    """For a detached pod, from what it carries alone."""
    owner = pod.owner  # the controller, had it found another
    is_detached_from = owner is not None and owner.kind == "ReplicaSet" and not owner.controller
    return Attach(
        namespace=pod.namespace,
        name=pod.name,
        uid=pod.uid,
        replica_set_uid=owner.uid if owner and is_detached_from else "",
        template_hash=pod.template.labels[names.DETACHED],
    )


def call_off(state: State, situation: Situation, clock: Clock) -> State:
    """Those whose old pod we may no longer evict. This needs no caches, so it works when they are down too."""
    for surge in _surges(state, situation):
        if not surge.means.giving_back and (why := _why_call_off(surge, situation, clock)):
            verdict = Verdict(Outcome.RETURNED, f"called off, since {why}", is_nobodys_fault=True)
            state = state.but(history=transitions.giving_back(state.history, surge.attempt, verdict))
    if state.retries:
        detached = {pod.uid for pod in situation.cluster.pods.detached.values()}
        detached |= {attempt.pod_uid for attempt in state.history.open_attempts}
        if any(uid not in detached for _, uid in state.retries):
            state = state.but(retries={key: retry for key, retry in state.retries.items() if key[1] in detached})
    return state


def settle(state: State, situation: Situation, clock: Clock) -> Settle | None:
    requests: list[Evict | Attach] = [*_attachments(state, situation, clock)]
    if situation.caught_up_to >= clock.now - waves.CAUGHT_UP_FOR_SECONDS:
        requests += evictions(state, situation, clock)
    due = [request for request in requests if clock.has_reached(_retry_of(request, state).at)]
    return Settle(tuple(due[:_MOST_AT_ONCE])) if due else None


def evictions(state: State, situation: Situation, clock: Clock) -> Iterator[Evict]:
    """Of the old pods whose replacements have taken over."""
    for surge in _surges(state, situation) if situation.sees_the_cluster else ():
        policy = situation.policies.get(surge.attempt.policy)
        if policy and policy.spec and surge.has_been_taken_over(clock):
            yield surge.eviction(policy.spec)


def answered(state: State, request: Evict | Attach, reply: Reply, now: float) -> State:
    """One that was accepted waits too, or it would be made again before the caches show it."""
    wait = min(_LONGEST_RETRY_SECONDS, max(1, 2 * _retry_of(request, state).wait))
    retry = Retry(now + max(wait, reply.wait), wait)
    state = state.but(retries={**state.retries, (type(request), request.uid): retry})
    attempt = next((each for each in state.history.open_attempts if each.pod_uid == request.uid), None)
    if attempt is None and reply.answer is not Answer.ACCEPTED:  # each failure may take a webhook's whole timeout
        return state.but(retry_at={**state.retry_at, Attach: now + _LONGEST_RETRY_SECONDS})
    if attempt is None or not attempt.confirmed or not isinstance(attempt.means, BySurge):
        return state
    if isinstance(request, Evict):
        return _eviction_answered(state, attempt, reply, now)
    if reply.answer is Answer.ACCEPTED:
        return follow_up.close_given_back(state, attempt, "the old pod was attached again", now)
    if now >= attempt.detached_until:  # from here on it is tried as for a pod that nobody knows
        return follow_up.close_given_back(state, attempt, f"attaching the old pod failed: {reply.message}", now)
    return state


def _eviction_answered(state: State, attempt: Attempt, reply: Reply, now: float) -> State:
    if reply.answer is Answer.ACCEPTED:
        state = follow_up.close(state, attempt, mechanisms.success_of(attempt), now)
        return follow_up.await_the_exit(state, attempt)
    if reply.answer in _FINAL_REFUSALS:
        verdict = Verdict(Outcome.RETURNED, f"the old pod's eviction was refused: {reply.message.rstrip('.')}")
        return state.but(history=transitions.giving_back(state.history, attempt, verdict))
    return state  # a disruption budget, for one, needs a moment to count the new pod


def _surges(state: State, situation: Situation) -> Iterator[Surge]:
    """Those that may hold a pod detached. One whose reply was lost is left in doubt, unless we are about to stop."""
    unsent = {pending.attempt_id for pending in state.wave}
    for attempt in state.history.open_attempts:
        has_begun = attempt.id not in unsent and (attempt.confirmed or situation.stopping)
        if has_begun and isinstance(attempt.means, BySurge):
            surge = Surge(attempt, situation.cluster, attempt.means)
            if not (situation.sees_the_cluster and surge.old_pod_is_going):
                yield surge


def _why_call_off(surge: Surge, situation: Situation, clock: Clock) -> str:
    policy, old = situation.policies.get(surge.attempt.policy), surge.old_pod
    if situation.stopping:
        return "we are shutting down"
    if not clock.has_reached(situation.paused_until):
        return "every policy is paused"
    if policy is None or not policy.evicts:
        return "its policy no longer evicts"
    if timers.closed_until(policy, clock) is not None:
        return "its policy's window closed"
    if not situation.sees_the_cluster:
        return "the caches are stale" if clock.has_reached(surge.attempt.detached_until) else ""
    if old and (refusal := Annotations(situation.cluster.records, clock.now).protection(old)) is not None:
        return f"the pod {refusal.message}"
    return ""


def _attachments(state: State, situation: Situation, clock: Clock) -> Iterator[Attach]:
    for surge in _surges(state, situation):
        if surge.means.giving_back:
            old = surge.old_pod
            yield attaching(old) if old and old.detached else surge.attachment()
    if situation.sees_the_cluster and clock.has_reached(state.retry_at.get(Attach, LONG_AGO)):
        yield from _overdue_strays(state, situation, clock)


def _overdue_strays(state: State, situation: Situation, clock: Clock) -> list[Attach]:
    """A pod that the history does not know may be in another's hands, such as a user's drain, until its time is up.

    Any team can make such pods, so namespaces take turns.
    """
    detached = situation.cluster.pods.detached.values()
    ours = {attempt.pod_uid for attempt in state.history.open_attempts} if detached else set()
    by_namespace = defaultdict(list)
    for pod in detached:
        if pod.uid not in ours and clock.has_reached(pod.detached_until):
            by_namespace[pod.namespace].append(attaching(pod))
    return [request for turn in zip_longest(*by_namespace.values()) for request in turn if request]


def _retry_of(request: Evict | Attach, state: State) -> Retry:
    return state.retries.get((type(request), request.uid), Retry(LONG_AGO, 0))
