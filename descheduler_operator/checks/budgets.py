"""The checks that look back over time: spec.budgets, and that no pod is restarted twice in one interval."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from descheduler_operator.autoscalers.replicas import scaled_in
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.ledger import shares, tallies
from descheduler_operator.ledger.history import Intent, is_disruptive
from descheduler_operator.ledger.tallies import Tally
from descheduler_operator.planning.allowances import OVER_TIME
from descheduler_operator.planning.candidate import Candidate, Charge
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.budgets import EvictionBudget
from descheduler_operator.policy.status import timestamp


def eviction_budgets(candidate: Candidate) -> Iterator[Charge]:
    view = candidate.view
    # Its intent takes a look at its owner, which a Ready pod does without.
    if not view.spec.budgets or not (candidate.pod.available or is_disruptive(candidate.intent, was_ready=False)):
        return
    for number, budget in enumerate(view.spec.budgets):
        tally = view.account.tally_for(budget.per, budget.period)
        key = tallies.subject(budget.per, candidate.pod.namespace, candidate.workload.key)
        allowed, spent = _allowed(candidate, budget), tallies.spent(tally, key, view.now)
        refusal = _once_spent(budget, tally, key, allowed, spent, view.now)
        yield Charge((OVER_TIME, f"{number} {key}"), allowed - spent, refusal)
        if key not in tally.slices:
            yield from _room_in_the_ledger(candidate, budget)


def _room_in_the_ledger(candidate: Candidate, budget: EvictionBudget) -> Iterator[Charge]:
    history, namespace = candidate.view.history, candidate.pod.namespace
    free = tallies.MOST_SUBJECTS - history.budget_subjects
    yield Charge((OVER_TIME, "room"), free, _NO_ROOM)
    if budget.per == "Workload":
        key = tallies.subject("Namespace", namespace, "")
        held = sum(
            tallies.spent(account.by_namespace, key, candidate.view.now) * len(account.budgets)
            for account in history.accounts.values()
            if account.by_namespace
        )
        yield Charge((OVER_TIME, f"room {key}"), shares.left_for(held, free), _NO_SHARE)


_ROOM = f"the ledger counts for {tallies.MOST_SUBJECTS:,} workloads and namespaces at once"
_NO_ROOM = Refusal(Reason.BUDGET_SPENT, f"{_ROOM}, and is full")
_NO_SHARE = Refusal(Reason.BUDGET_SPENT, f"{_ROOM}, and its namespace has had its share")


def _allowed(candidate: Candidate, budget: EvictionBudget) -> int:
    if isinstance(budget.max, int):
        return budget.max
    if budget.per == "Workload":
        scale = scaled_in(candidate.view.snapshot).scale_of(candidate.workload)
        return budget.allowed(scale.least if scale else candidate.workload.desired)
    replicas = candidate.view.snapshot.derived(replicas_of)
    return budget.allowed(replicas[candidate.pod.namespace if budget.per == "Namespace" else None])


def replicas_of(snapshot: Snapshot) -> Counter[str | None]:
    """By namespace, and under None for the whole cluster. A passing peak raises no budget."""
    replicas = Counter[str | None](pod.namespace for pod in snapshot.pods.records if pod.live)
    for workload, scale in scaled_in(snapshot).all().items():
        replicas[workload.namespace] -= max(0, sum(pod.live for pod in workload.pods) - scale.least)
    replicas[None] = replicas.total()
    return replicas


def _once_spent(budget: EvictionBudget, tally: Tally, key: str, allowed: int, spent: int, now: float) -> Refusal:
    # Where some is left, it is this plan that spends the rest, and then the oldest eviction is the one to wait for.
    frees = tallies.falls_below(tally, key, min(allowed, spent), now) if spent else now + budget.period
    return _refusal(budget.per, budget.every, allowed, frees)


@lru_cache(maxsize=1024)
def _refusal(per: str, every: str, allowed: int, frees: float) -> Refusal:
    whose = "the policy" if per == "Policy" else f"its {per.lower()}"
    terms = f"{count(allowed, 'eviction')} in {every} for {whose}"
    if not allowed:
        return Refusal(Reason.BUDGET_SPENT, terms)
    return Refusal(Reason.BUDGET_SPENT, f"{terms}; the next at {timestamp(frees)}", frees)


def restarted_already(candidate: Candidate) -> Iterator[Refusal]:
    """Replacements are told by their age, since the history keeps only the latest attempts."""
    view, pod, counters = candidate.view, candidate.pod, candidate.view.account.counters
    if counters is None or not counters.by_namespace.get(pod.namespace) or candidate.intent is not Intent.RESTART:
        return
    # The API keeps whole seconds, and its clock may be behind ours.
    is_new = pod.created >= math.floor(counters.started)
    if is_new or view.in_flight.replaced_at.get(pod.uid, -math.inf) >= counters.started:
        yield Refusal(Reason.JUST_STARTED, until=counters.started + seconds(view.spec.interval))
