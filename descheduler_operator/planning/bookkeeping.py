"""How evictions and their outcomes change the history."""

from descheduler_operator.cluster import names
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.planning.history import (
    Account,
    Attempt,
    Backoff,
    Churn,
    History,
    Intent,
    Outcome,
    Problem,
    Terms,
)
from descheduler_operator.planning.plan import Move
from descheduler_operator.planning.safeguards import DENIED
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.status import timestamp

_MOST_EXPECTED, _MOST_LOGGED = 100, 10
_MOST_CLOSED = 1000
_MOST_ENTRIES = 5000
_SHOWN_FOR_EACH_POLICY = 20
_FAILURES_COUNT_FOR = 3600
_BAD_OUTCOMES = (Outcome.RETURNED, Outcome.PENDING, Outcome.FAILED)


def new_attempt(move: Move, spec: Spec, *, identifier: str, policy: str, generation: int, now: float) -> Attempt:
    pod, settings, workload = move.pod, spec.safeguards, move.workload
    grace = pod.template.grace_seconds if spec.grace_period_seconds is None else spec.grace_period_seconds
    newest = max(sibling.created for sibling in workload.pods)
    template = workload.controller.spec.template.metadata if workload.controller else None
    return Attempt(
        id=identifier,
        policy=policy,
        generation=generation,
        profile=move.profile,
        strategy=move.strategy,
        step=move.step,
        intent=move.intent,
        reason=move.reason,
        figures=move.figures,
        problems=move.problems,
        pod_uid=pod.uid,
        namespace=pod.namespace,
        name=pod.name,
        was_ready=pod.available,
        owner=pod.owner,
        top_owner=workload.owner,
        source=pod.node,
        started=now,
        terms=Terms(
            place_within=grace
            + seconds(settings.provisioning_timeout if move.provisioning else settings.scheduling_timeout),
            ready_within=seconds(settings.ready_timeout),
            initial_backoff=seconds(settings.initial_backoff),
            max_backoff=seconds(settings.max_backoff),
            halt_after=settings.halt_after_failures,
            remember_for=seconds(settings.recurrence_window),
        ),
        expected=list(move.expected[:_MOST_EXPECTED]),
        booked=move.booked,
        steered=list(move.steered),
        usage=move.usage,
        newest_sibling=newest,
        newest_siblings=[sibling.uid for sibling in workload.pods if sibling.created == newest],
        surge=move.surge,
        annotation_before=template.annotations.get(names.MOVED_AT) if template and move.surge else None,
        sampled=move.sampled,
        blind=move.blind,
        provisioning=move.provisioning,
        trial=move.trial,
    )


def _account(history: History, attempt: Attempt) -> Account:
    """A deleted policy's attempts are still followed, but counted nowhere."""
    return history.accounts.get(attempt.policy, Account())


def _count(history: History, attempt: Attempt, change: int) -> None:
    counters = _account(history, attempt).counters
    if counters is None or attempt.started < counters.started:
        return
    counters.total += change
    for counts, key in (
        (counters.by_node, attempt.source),
        (counters.by_namespace, attempt.namespace),
        (counters.by_step_and_node, f"{attempt.step} {attempt.source}"),
        *[(counters.unready_by_workload, attempt.workload)] * (not attempt.was_ready),
    ):
        counts[key] = counts.get(key, 0) + change


def begin(history: History, attempt: Attempt) -> None:
    history.attempts.append(attempt)
    _count(history, attempt, 1)


def withdraw(history: History, attempt: Attempt) -> None:
    """The eviction did not happen, and costs nothing."""
    history.attempts.remove(attempt)
    _count(history, attempt, -1)


def deny(history: History, attempt: Attempt, now: float) -> None:
    """A webhook refused. It may restart the pod itself, so the limits stay spent."""
    history.attempts.remove(attempt)
    _back_off(history, attempt, DENIED, now)


def confirm(history: History, attempt: Attempt, now: float) -> None:
    attempt.confirmed = True
    account, until = _account(history, attempt), now + attempt.terms.remember_for
    account.evicted += 1
    for goal in account.goals:
        if goal.step == attempt.step and attempt.source in goal.sources:
            goal.expires, goal.remaining = now + goal.patience, max(0, goal.remaining - 1)
    for key, severity in attempt.problems.items():
        known = history.problems.get(key)
        recurrences = known.recurrences + (severity >= known.severity) if known and known.expires > now else 0
        history.problems[key] = Problem(severity=severity, expires=until, recurrences=recurrences)
    if attempt.intent is Intent.MOVE:
        history.churn.setdefault(attempt.workload, Churn(moves=0, expires=until)).moves += 1


def close(history: History, attempt: Attempt, outcome: Outcome, message: str, now: float) -> None:
    attempt.outcome, attempt.message, attempt.closed = outcome, message, now
    attempt.newest_siblings, attempt.problems, attempt.expected = [], {}, attempt.expected[:_MOST_LOGGED]
    outcomes = _account(history, attempt).outcomes
    outcomes[outcome.value] = outcomes.get(outcome.value, 0) + 1
    if outcome in _BAD_OUTCOMES or attempt.in_vain:
        until = _back_off(history, attempt, outcome if outcome in _BAD_OUTCOMES else "LandedNoBetter", now)
        attempt.message += f"; its workload is left alone until {timestamp(until)}"
    # A pod that was not Ready before says nothing about the cluster by not being Ready after.
    if outcome in (Outcome.PENDING, Outcome.FAILED) and attempt.was_ready:
        history.failures[attempt.workload] = now
        recent = sum(time > now - _FAILURES_COUNT_FOR for time in history.failures.values())
        if attempt.trial or recent >= attempt.terms.halt_after:
            history.next_trial = now + attempt.terms.initial_backoff
    elif attempt.trial and outcome in (Outcome.MOVED, Outcome.RESTARTED):
        history.next_trial, history.failures = None, {}


def _back_off(history: History, attempt: Attempt, cause: str, now: float) -> float:
    terms, earlier = attempt.terms, history.backoffs.get(attempt.workload)
    if earlier and earlier.until > now:
        return earlier.until  # moves that were made together count as one
    count = earlier.count + 1 if earlier else 1
    until = now + min(terms.max_backoff, terms.initial_backoff * 2 ** min(count - 1, 40))
    history.backoffs[attempt.workload] = Backoff(until=until, count=count, cause=str(cause))
    return until


def prune(history: History, now: float) -> None:
    """Forget what no longer bears on a decision, so that the ledger stays within a ConfigMap."""
    kept: list[Attempt] = []
    shown: dict[str, int] = {}
    for attempt in reversed(history.attempts):
        shown[attempt.policy] = shown.get(attempt.policy, 0) + 1
        recent = attempt.started > now - attempt.terms.remember_for and len(kept) < _MOST_CLOSED
        in_status = attempt.policy in history.accounts and shown[attempt.policy] <= _SHOWN_FOR_EACH_POLICY
        if attempt.is_open or recent or in_status:
            kept.append(attempt)
    history.attempts[:] = reversed(kept)
    history.backoffs = dict([item for item in history.backoffs.items() if item[1].until > now - 86400][-_MOST_ENTRIES:])
    history.churn = dict([item for item in history.churn.items() if item[1].expires > now][-_MOST_ENTRIES:])
    history.problems = dict([item for item in history.problems.items() if item[1].expires > now][-_MOST_ENTRIES:])
    history.failures = {key: time for key, time in history.failures.items() if time > now - _FAILURES_COUNT_FOR}
