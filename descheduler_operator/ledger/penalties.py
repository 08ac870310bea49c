"""What follows when a move goes badly: its workload rests, then its namespace halts, then the cluster.

A namespace counts once towards the cluster's halt, and once it has failed it makes trial moves of its own. So no team
can stop the others, or use up their trials.
"""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from descheduler_operator.ledger.history import Attempt, Backoff, History, Terms, namespace_of

FAILURES_COUNT_FOR = 3600
_OWN_FAILURES, _WITH_THE_CLUSTER = "Namespace", "Cluster"  # the causes of a namespace's halt


def backed_off(history: History, key: str, terms: Terms, cause: str, now: float) -> History:
    """`key` is a workload's, or the name of a namespace."""
    return replace(history, backoffs=_prolonged(history.backoffs, key, terms, cause, now))


def failed_to_start(history: History, attempt: Attempt, now: float) -> History:
    namespace, terms = attempt.namespace, attempt.terms
    if known := history.halts.get(namespace):  # so this says nothing new of the cluster
        return replace(history, halts=_prolonged(history.halts, namespace, terms, known.cause, now))
    failures = {key: time for key, time in history.failures.items() if time > now - FAILURES_COUNT_FOR}
    failures[attempt.workload] = now
    by_namespace, halts, next_trial = Counter(map(namespace_of, failures)), history.halts, history.next_trial
    if by_namespace[namespace] >= terms.halt_after:
        halts = _prolonged(halts, namespace, terms, _OWN_FAILURES, now)
    if next_trial is not None or len(by_namespace) >= max(2, terms.halt_after):
        next_trial = now + terms.initial_backoff
        for failing in sorted(by_namespace.keys() - halts.keys()):
            halts = _prolonged(halts, failing, terms, _WITH_THE_CLUSTER, now)
    return replace(history, failures=failures, halts=halts, next_trial=next_trial)


def started(history: History, namespace: str) -> History:
    """A replacement has become available, which ends the cluster's halt and its own namespace's."""
    if history.next_trial is not None:
        own = {name: halt for name, halt in history.halts.items() if halt.cause == _OWN_FAILURES}
        history = replace(history, next_trial=None, failures={}, halts=own)
    if namespace not in history.halts:
        return history
    return replace(
        history,
        halts={name: halt for name, halt in history.halts.items() if name != namespace},
        failures={key: time for key, time in history.failures.items() if namespace_of(key) != namespace},
    )


def _prolonged(waits: Mapping[str, Backoff], key: str, terms: Terms, cause: str, now: float) -> Mapping[str, Backoff]:
    earlier = waits.get(key)
    if earlier and earlier.until > now:
        return waits  # moves that were made together count as one
    count = earlier.count + 1 if earlier else 1
    until = now + min(terms.max_backoff, terms.initial_backoff * 2 ** min(count - 1, 40))
    return {**waits, key: Backoff(until=until, count=count, cause=cause)}
