"""What the ledger forgets: whatever no longer bears on a decision, and what will not fit in a ConfigMap."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from descheduler_operator.ledger import encoding, penalties, tallies
from descheduler_operator.ledger.history import DENIED, Account, Attempt, Backoff, History, namespace_of

Entry = TypeVar("Entry")

MOST_BYTES = 900_000  # a ConfigMap holds 1 MiB

# These keep each change of the history quick.
_MOST_CLOSED, _MOST_ENTRIES = 1000, 5000
_MOST_WATCHED_FOR_CHURN, _MOST_CHURNING, _MOST_NAMESPACES = 3000, 100, 500
_SHOWN_FOR_EACH_POLICY = 20
_BACKOFFS_ADD_UP_FOR, _SHORTFALLS_LAST_FOR = 86400, 30 * 86400


def expired(history: History, now: float) -> History:
    kept: list[Attempt] = []
    shown: dict[str, int] = {}
    for attempt in reversed(history.attempts):
        shown[attempt.policy] = shown.get(attempt.policy, 0) + 1
        recent = attempt.started > now - attempt.terms.remember_for and len(kept) < _MOST_CLOSED
        in_status = attempt.policy in history.accounts and shown[attempt.policy] <= _SHOWN_FOR_EACH_POLICY
        if recent or in_status or attempt.is_open:
            kept.append(attempt)
    return replace(
        history,
        attempts=tuple(reversed(kept)),
        accounts=_with_tallies_expired(history.accounts, now),
        backoffs=_ending_after(history.backoffs, now - _BACKOFFS_ADD_UP_FOR),
        halts=_ending_after(history.halts, now - _BACKOFFS_ADD_UP_FOR),
        churn=_newest(item for item in history.churn.items() if item[1].expires > now),
        problems=_newest(item for item in history.problems.items() if item[1].expires > now),
        failures={key: time for key, time in history.failures.items() if time > now - penalties.FAILURES_COUNT_FOR},
        shortfalls={uid: each for uid, each in history.shortfalls.items() if each.due > now - _SHORTFALLS_LAST_FOR},
    )


def fitted(history: History, now: float, most_bytes: int = MOST_BYTES) -> History:
    """Sheds what matters least until it fits. Open moves, taints, halts, goals and what was spent always stay."""
    if 2 * len(msgspec.msgpack.encode(history)) <= most_bytes:  # far quicker than the stored form
        return history
    size = len(encoding.encode(history))
    for shed in _FIRST_TO_GO:
        while size > most_bytes and (smaller := shed(history, now)) != history:
            history, size = smaller, len(encoding.encode(smaller))
    return history


def _ending_after(waits: Mapping[str, Backoff], time: float) -> dict[str, Backoff]:
    return {key: wait for key, wait in waits.items() if wait.until > time}


def _newest(entries: Iterable[tuple[str, Entry]], most: int = _MOST_ENTRIES) -> dict[str, Entry]:
    return dict(list(entries)[-most:]) if most else {}


def _newer_half(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return _newest(entries.items(), len(entries) // 2)


def _with_tallies_expired(accounts: Mapping[str, Account], now: float) -> dict[str, Account]:
    slices = sum(tallies.size(tally) for account in accounts.values() for tally in account.budgets)
    kept = {}
    for name, account in accounts.items():
        expiring = replace(
            account,
            budgets=tuple(tallies.expired(tally, now) for tally in account.budgets),
            by_namespace=account.by_namespace and tallies.expired(account.by_namespace, now, _MOST_NAMESPACES),
            last_hour=tallies.expired(account.last_hour, now, _MOST_WATCHED_FOR_CHURN // len(accounts)),
            churning=_newest((item for item in account.churning.items() if item[1] > now), _MOST_CHURNING),
        )
        kept[name] = _coarsened(expiring, now) if slices > tallies.MOST_SLICES else expiring
    return kept


def _coarsened(account: Account, now: float) -> Account:
    return replace(account, budgets=tuple(tallies.coarsened(tally, now) for tally in account.budgets))


def _in_each_account(history: History, change: Callable[[Account], Account]) -> History:
    return replace(history, accounts={name: change(account) for name, account in history.accounts.items()})


# The ways to shed. Each is repeated for as long as it helps.


def _without_old_outcomes(history: History, now: float) -> History:
    closed = [attempt.id for attempt in history.attempts if not attempt.is_open]
    older = set(closed[: (len(closed) + 1) // 2])
    return replace(history, attempts=tuple(attempt for attempt in history.attempts if attempt.id not in older))


def _without_old_patterns(history: History, now: float) -> History:
    """These only notice that something keeps happening, and will notice it again."""

    def halved(account: Account) -> Account:
        last_hour = replace(account.last_hour, slices=_newer_half(account.last_hour.slices))
        return replace(account, last_hour=last_hour, churning=_newer_half(account.churning))

    return replace(
        _in_each_account(history, halved),
        problems=_newer_half(history.problems),
        churn=_newer_half(history.churn),
        failures=_newer_half(history.failures),
        backoffs=_ending_after(history.backoffs, now),
    )


def _with_backoffs_merged(history: History, now: float) -> History:
    """The namespaces with the most rest as a whole, so no workload is tried again early."""
    counts = Counter(map(namespace_of, history.backoffs))
    half_of_the_most = max(counts.values(), default=0) / 2
    merged: dict[str, Backoff] = {}
    for key, backoff in sorted(history.backoffs.items(), key=lambda item: item[1].until):
        namespace = namespace_of(key)
        if counts[namespace] <= max(1, half_of_the_most):
            merged[key] = backoff
        else:
            was_denied = namespace in merged and merged[namespace].cause == DENIED
            merged[namespace] = replace(backoff, cause=DENIED) if was_denied else backoff
    return replace(history, backoffs=merged)


def _with_coarse_budgets(history: History, now: float) -> History:
    return _in_each_account(history, lambda account: _coarsened(account, now))


def _without_old_counts_by_workload(history: History, now: float) -> History:
    def halved(account: Account) -> Account:
        if (counters := account.counters) is None:
            return account
        unready = _newer_half(counters.unready_by_workload)
        return replace(account, counters=replace(counters, unready_by_workload=unready))

    return _in_each_account(history, halved)


def _without_old_shortfalls(history: History, now: float) -> History:
    return replace(history, shortfalls=_newer_half(history.shortfalls))


_FIRST_TO_GO = (
    _without_old_outcomes,
    _without_old_patterns,
    _with_coarse_budgets,
    _with_backoffs_merged,
    _without_old_counts_by_workload,
    _without_old_shortfalls,
)
