"""Every way in which the history changes. Each function takes a history and gives the next one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypedDict, Unpack

from msgspec.structs import replace

from descheduler_operator.ledger import penalties, tallies
from descheduler_operator.ledger.goals import Goal, Savings
from descheduler_operator.ledger.history import (
    DENIED,
    Account,
    Attempt,
    BySurge,
    Churn,
    Counters,
    History,
    Intent,
    Means,
    Outcome,
    Problem,
    Shortfall,
    Verdict,
    is_disruptive,
)
from descheduler_operator.ledger.scoring import Probe
from descheduler_operator.ledger.tallies import Tally
from descheduler_operator.policy.budgets import EvictionBudget
from descheduler_operator.policy.status import timestamp

_MOST_EXPECTED_ONCE_CLOSED, _LONGEST_MESSAGE = 10, 1000


# The life of an attempt


def began(history: History, attempt: Attempt) -> History:
    """We mean to evict. From now on the attempt counts against the limits and the budgets."""
    history = _budgeted(history, attempt, tallies.added)
    return _counted(replace(history, attempts=(*history.attempts, attempt)), attempt, 1)


def withdrawn(history: History, attempt: Attempt) -> History:
    """The eviction did not happen, and costs nothing."""
    history = history if attempt.confirmed else _budgeted(history, attempt, tallies.refunded)
    return _counted(_without(history, attempt), attempt, -1)


def denied(history: History, attempt: Attempt, now: float) -> History:
    """A webhook refused. It may restart the pod itself, so the limits stay spent."""
    return penalties.backed_off(_without(history, attempt), attempt.workload, attempt.terms, DENIED, now)


def webhook_failed(history: History, attempt: Attempt, now: float) -> History:
    """Its namespace rests, since each try would hold up every other one for the webhook's timeout."""
    return penalties.backed_off(withdrawn(history, attempt), attempt.namespace, attempt.terms, DENIED, now)


def confirmed(history: History, attempt: Attempt, means: Means, now: float) -> History:
    """The API server accepted it, or a webhook took it over."""
    account, until = _account(history, attempt.policy), now + attempt.terms.remember_for
    goals = [_advanced(goal, attempt, now) for goal in account.goals]
    history = _with_account(history, attempt.policy, evicted=account.evicted + 1, goals=goals)
    for key, severity in attempt.problems.items():
        known = history.problems.get(key)
        recurrences = known.recurrences + (severity >= known.severity) if known and known.expires > now else 0
        problem = Problem(severity=severity, expires=until, recurrences=recurrences)
        history = replace(history, problems={**history.problems, key: problem})
    if attempt.intent is Intent.MOVE:
        churn = history.churn.get(attempt.workload)
        churn = churn if churn and churn.expires > now else Churn(moves=0, expires=until)
        history = replace(history, churn={**history.churn, attempt.workload: replace(churn, moves=churn.moves + 1)})
    history = _watched_for_churn(_owing(history, attempt), attempt, now)
    return _with_attempt(history, attempt, confirmed=True, means=means)


def progressed(history: History, attempt: Attempt, means: Means, replacement_uid: str) -> History:
    """Its replacement has appeared, or its mechanism has seen something that it must remember."""
    return _with_attempt(history, attempt, means=means, replacement_uid=replacement_uid)


def landed(history: History, attempt: Attempt, node: str, now: float) -> History:
    """Its replacement is bound. A node that joined after the forecast gets the benefit of the doubt."""
    in_vain = attempt.intent is Intent.MOVE and (node == attempt.source or node in attempt.no_gain_on)
    if attempt.probe:
        history = replace(history, scoring=history.scoring.after(attempt.probe, node))
    elif attempt.expected and node not in attempt.expected:
        history = replace(history, scoring=history.scoring.after_a_surprise())
    return _with_attempt(history, attempt, landed=node, landed_at=attempt.landed_at or now, in_vain=in_vain, probe=None)


def node_lost(history: History, attempt: Attempt, node: str) -> History:
    return _with_attempt(history, attempt, lost_node=node)


def giving_back(history: History, attempt: Attempt, verdict: Verdict) -> History:
    """A surge will not go through. It is closed with this verdict once its old pod is attached again."""
    means = attempt.means
    return _with_attempt(
        history, attempt, means=replace(means, giving_back=verdict) if isinstance(means, BySurge) else means
    )


def given_back(history: History, attempt: Attempt) -> History:
    """The pod, and so its load, is where it was."""
    return _with_attempt(history, attempt, landed=attempt.source)


def closed(history: History, attempt: Attempt, verdict: Verdict, now: float) -> History:
    """Its outcome is known. A bad one backs its workload off, and several lead to a halt."""
    outcome, message, is_nobodys_fault = verdict
    outcomes = _added(_account(history, attempt.policy).outcomes, outcome.value, 1)
    history, message = _with_account(history, attempt.policy, outcomes=outcomes), message[:_LONGEST_MESSAGE]
    has_failed = outcome in (Outcome.PENDING, Outcome.FAILED)
    if attempt.in_vain and attempt.sampled and attempt.landed in attempt.expected and not has_failed:
        is_nobodys_fault = True  # the forecast allowed for it, and the next sample will be another
        message += ", since the scheduler happened to sample no better one"
    if has_failed and attempt.lost_node:
        message += f", and the node {attempt.lost_node} was lost meanwhile"
    if replace(attempt, outcome=outcome, is_nobodys_fault=is_nobodys_fault).went_badly:
        cause = "LandedNoBetter" if outcome in (Outcome.MOVED, Outcome.REMOVED) else outcome.value
        history = penalties.backed_off(history, attempt.workload, attempt.terms, cause, now)
        message += f"; its workload is left alone until {timestamp(history.backoffs[attempt.workload].until)}"
    # A pod that was not Ready before says nothing about the cluster by not being Ready after.
    if has_failed and attempt.was_ready and not attempt.lost_node:
        history = penalties.failed_to_start(history, attempt, now)
    elif outcome in (Outcome.MOVED, Outcome.RESTARTED):
        history = penalties.started(history, attempt.namespace)
    if attempt.replacement_uid or outcome is not Outcome.FAILED:
        history = _owing_no_more(history, attempt)
    return _with_attempt(
        history,
        attempt,
        outcome=outcome,
        message=message,
        is_nobodys_fault=is_nobodys_fault,
        closed=now,
        expected=attempt.expected[:_MOST_EXPECTED_ONCE_CLOSED],
        probe=None,
        newest_siblings=(),
        problems={},
        no_gain_on=frozenset(),
    )


def _owing(history: History, attempt: Attempt) -> History:
    if attempt.owner is None or attempt.intent is Intent.CLEAN_UP:
        return history
    known = history.shortfalls.get(attempt.owner.uid)
    shortfall = Shortfall(replicas=max(attempt.replicas, known.replicas if known else 0), due=attempt.place_by)
    return replace(history, shortfalls={**history.shortfalls, attempt.owner.uid: shortfall})


def _owing_no_more(history: History, attempt: Attempt) -> History:
    others = (other for other in history.open_attempts if other.id != attempt.id)
    if attempt.owner is None or any(other.owner == attempt.owner for other in others):
        return history
    return replace(history, shortfalls={k: v for k, v in history.shortfalls.items() if k != attempt.owner.uid})


def _advanced(goal: Goal, attempt: Attempt, now: float) -> Goal:
    if goal.step != attempt.step or attempt.source not in goal.sources:
        return goal
    return replace(goal, expires=now + goal.patience, remaining=max(0, goal.remaining - 1))


def _counted(history: History, attempt: Attempt, change: int) -> History:
    counters = _account(history, attempt.policy).counters
    if counters is None or attempt.started < counters.started:
        return history
    unready = counters.unready_by_workload
    counters = replace(
        counters,
        total=counters.total + change,
        by_node=_added(counters.by_node, attempt.source, change),
        by_namespace=_added(counters.by_namespace, attempt.namespace, change),
        by_step_and_node=_added(counters.by_step_and_node, f"{attempt.step} {attempt.source}", change),
        unready_by_workload=unready if attempt.was_ready else _added(unready, attempt.workload, change),
    )
    return _with_account(history, attempt.policy, counters=counters)


def _budgeted(history: History, attempt: Attempt, change: Callable[[Tally, str, float], Tally]) -> History:
    account = _account(history, attempt.policy)
    if not account.budgets or not is_disruptive(attempt.intent, was_ready=attempt.was_ready):
        return history

    def changed(tally: Tally) -> Tally:
        return change(tally, tallies.subject(tally.per, attempt.namespace, attempt.workload), attempt.started)

    by_namespace = account.by_namespace and changed(account.by_namespace)
    return _with_account(
        history, attempt.policy, budgets=tuple(map(changed, account.budgets)), by_namespace=by_namespace
    )


def _watched_for_churn(history: History, attempt: Attempt, now: float) -> History:
    if not is_disruptive(attempt.intent, was_ready=attempt.was_ready):
        return history
    account, key = _account(history, attempt.policy), tallies.subject("Workload", attempt.namespace, attempt.workload)
    last_hour, churning = tallies.added(account.last_hour, key, now), account.churning
    until = tallies.falls_below(last_hour, key, 2 * attempt.replicas + 1, now)
    if attempt.replicas and until > now:
        churning = {**churning, attempt.workload: until}
    return _with_account(history, attempt.policy, last_hour=last_hour, churning=churning)


# The life of a policy


def policy_appeared(history: History, name: str, uid: str, evicted: int, outcomes: Mapping[str, int]) -> History:
    """The totals are those in its status, which outlives a ledger that someone has deleted."""
    return replace(history, accounts={**history.accounts, name: Account(uid=uid, evicted=evicted, outcomes=outcomes)})


def policy_changed(history: History, name: str, generation: int, aims: str) -> History:
    """Goals last only as long as the aims that they were set for. An edit of the pace alone keeps them."""
    account = history.accounts[name]
    # The first release wrote no aims. There, the generation tells whether the spec is still the same.
    same = account.aims == aims if account.aims else account.counters and account.counters.generation == generation
    return _with_account(history, name, aims=aims, goals=account.goals if same else ())


def budgets_set(history: History, name: str, budgets: Sequence[EvictionBudget]) -> History:
    """From now on its evictions are counted for these."""
    periods = dict.fromkeys((budget.per, budget.period) for budget in budgets)
    account, by_namespace = history.accounts[name], None
    if longest := max((period for per, period in periods if per == "Workload"), default=0):
        by_namespace = replace(account.by_namespace or Tally(per="Namespace", period=longest), period=longest)
    tallied = tuple(account.tally_for(*key) for key in periods)
    return _with_account(history, name, budgets=tallied, by_namespace=by_namespace)


def policy_stopped(history: History, name: str) -> History:
    """It is suspended, paused, invalid or a dry run, so nothing is held for it any more."""
    return _with_account(history, name, goals=())


def policy_deleted(history: History, name: str) -> History:
    """Its evictions are still followed and still count for availability, but no longer as this name's."""
    return replace(
        history,
        accounts={other: account for other, account in history.accounts.items() if other != name},
        attempts=tuple(replace(a, policy=f"{name} (deleted)") if a.policy == name else a for a in history.attempts),
    )


def interval_began(history: History, name: str, generation: int, now: float) -> History:
    """The policy gets fresh limits."""
    return _with_account(history, name, counters=Counters(started=now, generation=generation))


def intervals_ended(history: History) -> History:
    """For showing what a new cycle would do, without what the running ones have spent."""
    return replace(history, accounts={name: replace(a, counters=None) for name, a in history.accounts.items()})


def planned(
    history: History, name: str, goals: Sequence[Goal], freed_nodes: Sequence[str], savings: Savings | None
) -> History:
    savings = savings or _account(history, name).savings
    return _with_account(history, name, goals=tuple(goals), freed_nodes=tuple(freed_nodes), savings=savings)


def nodes_were_unhealthy(history: History, name: str, now: float) -> History:
    return _with_account(history, name, nodes_unhealthy_at=now)


# Taints


def tainting(history: History, until: Mapping[str, float]) -> History:
    """Written before the taints are placed, so that whoever comes after us knows to lift them."""
    return replace(history, taints={**history.taints, **until})


def lifted(history: History, nodes: Iterable[str]) -> History:
    gone = set(nodes)
    return replace(history, taints={node: until for node, until in history.taints.items() if node not in gone})


def _added(counts: Mapping[str, int], key: str, change: int) -> dict[str, int]:
    return {**counts, key: counts.get(key, 0) + change}


def _account(history: History, name: str) -> Account:
    return history.accounts.get(name, Account())


class _AccountChanges(TypedDict, total=False):
    aims: str
    evicted: int
    outcomes: Mapping[str, int]
    counters: Counters
    goals: Sequence[Goal]
    freed_nodes: Sequence[str]
    savings: Savings
    nodes_unhealthy_at: float
    budgets: Sequence[Tally]
    by_namespace: Tally | None
    last_hour: Tally
    churning: Mapping[str, float]


def _with_account(history: History, name: str, **changes: Unpack[_AccountChanges]) -> History:
    """A deleted policy's attempts are still followed, but counted nowhere."""
    if name not in history.accounts:
        return history
    return replace(history, accounts={**history.accounts, name: replace(history.accounts[name], **changes)})


class _AttemptChanges(TypedDict, total=False):
    confirmed: bool
    means: Means
    replacement_uid: str
    landed: str
    landed_at: float
    in_vain: bool
    lost_node: str
    outcome: Outcome
    message: str
    is_nobodys_fault: bool
    closed: float
    expected: Sequence[str]
    probe: Probe | None
    newest_siblings: Sequence[str]
    problems: Mapping[str, float]
    no_gain_on: frozenset[str]


def _with_attempt(history: History, attempt: Attempt, **changes: Unpack[_AttemptChanges]) -> History:
    attempts = tuple(replace(a, **changes) if a.id == attempt.id else a for a in history.attempts)
    return replace(history, attempts=attempts)


def _without(history: History, attempt: Attempt) -> History:
    return replace(history, attempts=tuple(other for other in history.attempts if other.id != attempt.id))
