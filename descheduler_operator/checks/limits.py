"""Everything that an eviction spends: the policy's limits, its workload's availability, disruption budgets."""

from collections import Counter
from collections.abc import Iterator

from descheduler_operator.checks import ownership, surges
from descheduler_operator.checks.safeguards import may_be_last
from descheduler_operator.cluster.kinds import key_of
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.ledger.history import Counters, History, namespace_of
from descheduler_operator.owners.model import succession_in
from descheduler_operator.planning.candidate import Candidate, Charge
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.planning.view import View
from descheduler_operator.policy.base import share_of
from descheduler_operator.policy.utilization import LowNodeUtilization


def _alone(what: str) -> Charge:
    """For moves that must not overlap with another of their kind."""
    return Charge(("alone", what), 1, Refusal(Reason.ONE_AT_A_TIME, what))


BLIND = _alone("its placement cannot be forecast")
PROVISIONING = _alone("it has no place until a node is added")


def _trial_in(namespace: str, history: History) -> Charge:
    """A namespace that is itself halted has its own trials. All others share the cluster's."""
    whose = namespace if namespace in history.halts else ""
    return Charge(("trial", whose), 1, Refusal(Reason.HALTED, "a trial move is under way"))


def limits(candidate: Candidate) -> Iterator[Charge]:
    spec, step, pod = candidate.view.spec, candidate.turn.step, candidate.pod
    if (total := spec.max_no_of_pods_to_evict_total) is not None:
        yield Charge(("total", ""), total, Refusal(Reason.TOTAL_LIMIT))
    if (per_node := spec.max_no_of_pods_to_evict_per_node) is not None:
        yield Charge(("node", pod.node), per_node, Refusal(Reason.NODE_LIMIT))
    if isinstance(step.args, LowNodeUtilization) and (of_the_step := step.args.eviction_limits.node) is not None:
        yield Charge(("step", f"{step.key} {pod.node}"), of_the_step, Refusal(Reason.NODE_LIMIT))
    if (per_namespace := spec.max_no_of_pods_to_evict_per_namespace) is not None:
        yield Charge(("namespace", pod.namespace), per_namespace, Refusal(Reason.NAMESPACE_LIMIT))


def availability(candidate: Candidate) -> Iterator[Charge]:
    if candidate.surge:
        yield surges.extra_pod(candidate)
        # It needs nothing to spare. But its old pod is about to go, so no eviction may count on that.
        yield Charge(("available", candidate.workload.key), None, Refusal(Reason.MAX_UNAVAILABLE))
    if candidate.leaves_no_gap:
        return
    workload, now, desired = candidate.workload, candidate.view.now, _desired(candidate)
    allowed = max(1, share_of(candidate.view.safeguards.max_unavailable_per_workload, desired))
    if not candidate.pod.ready:
        yield Charge(("unready", workload.key), allowed, Refusal(Reason.MAX_UNAVAILABLE, f"{allowed} unready a cycle"))
        return
    must_stay = 0 if may_be_last(candidate) else 1
    available, next_available = workload.available_at(now), workload.next_available(now)
    spare = min(allowed - (desired - available), available - must_stay)
    detail = f"{allowed} of {desired} may be unavailable"
    if next_available is not None:
        detail += ", and a pod counts only after its minReadySeconds"
    yield Charge(("available", workload.key), spare, Refusal(Reason.MAX_UNAVAILABLE, detail, next_available))


def _desired(candidate: Candidate) -> int:
    """An owner that we cannot read keeps its former size while it owes us a replacement, and makes no other pod."""
    workload, owner = candidate.workload, candidate.pod.owner
    shortfall = candidate.view.history.shortfalls.get(owner.uid) if owner and workload.controller is None else None
    if shortfall is None or any(pod.created > shortfall.due for pod in workload.pods):
        return workload.desired
    return max(workload.desired, shortfall.replicas)


def disruption_budgets(candidate: Candidate) -> Iterator[Charge]:
    if not candidate.migrates:
        yield from _budgets(candidate.view.snapshot, candidate.pod, surge=candidate.surge)


def _budgets(snapshot: Snapshot, pod: Pod, *, surge: bool = False) -> Iterator[Charge]:
    """The Eviction API's own rules. A surge brings the one healthy pod that it then spends."""
    budgets = [] if pod.phase == "Pending" else snapshot.budgets_of(pod.template)
    if len(budgets) > 1:
        yield Charge(("budget", ""), 0, Refusal(Reason.DISRUPTION_BUDGET, "more than one selects it"))
    for budget in budgets:
        status, name = budget.status, key_of(budget.metadata)
        if surge and status.current_healthy < status.desired_healthy:
            yield Charge(("budget", name), 0, Refusal(Reason.DISRUPTION_BUDGET, f"{name}, even with a surge"))
        elif not surge and budget.charges(pod.ready):
            yield Charge(("budget", name), status.disruptions_allowed, Refusal(Reason.DISRUPTION_BUDGET, name))


def trial(candidate: Candidate) -> Iterator[Charge]:
    history, namespace = candidate.view.history, candidate.pod.namespace
    if candidate.pod.ready and history.next_trial_in(namespace) is not None:
        candidate.is_trial = True
        yield _trial_in(namespace, history)


def one_at_a_time(candidate: Candidate) -> Iterator[Charge]:
    if candidate.landing.blind:
        yield BLIND
    if candidate.landing.provisioning:
        yield PROVISIONING


def spent_so_far(view: View, draft: Draft) -> Counter[tuple[str, str]]:
    """By the running interval, and by the moves that are in flight."""
    counters = view.account.counters or Counters(started=view.now)
    spent: Counter[tuple[str, str]] = Counter({("total", ""): counters.total})
    for kind, counts in (
        ("node", counters.by_node),
        ("namespace", counters.by_namespace),
        ("step", counters.by_step_and_node),
        ("unready", counters.unready_by_workload),
    ):
        spent.update({(kind, name): count for name, count in counts.items()})
    flights = view.in_flight.open
    spent[BLIND.key] = sum(flight.blind for flight in flights)
    spent[PROVISIONING.key] = sum(flight.provisioning for flight in flights)
    spent.update(_trial_in(namespace_of(flight.workload), view.history).key for flight in flights if flight.trial)
    spent.update(ownership.in_order(key).key for key in view.in_flight.open_workloads)
    # The caches may not yet show these pods as terminating, nor their budgets and Jobs as charged.
    for pod in view.find(draft.evicted):
        spent.update(charge.key for charge in ownership.draws(pod, succession_in(view.snapshot, pod)))
        spent["surge", view.snapshot.workloads.of(pod).key] += pod.live
        if pod.available:
            spent["available", view.snapshot.workloads.of(pod).key] += 1
            spent.update(charge.key for charge in _budgets(view.snapshot, pod))
    counted = {f.pod_uid for f in flights if f.policy == view.options.policy and f.started >= counters.started}
    background = {f.pod_uid for f in flights if f.background} | {pod.uid for pod in draft.in_background}
    for pod in view.find(background - counted):
        if pod.live:
            spent.update([("total", ""), ("node", pod.node), ("namespace", pod.namespace)])
    return spent
