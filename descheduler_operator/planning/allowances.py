"""Everything that an eviction spends: the policy's limits, its workload's availability, disruption budgets."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from descheduler_operator.cluster.kinds import key_of
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning.context import Context
from descheduler_operator.planning.history import Counters
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.base import share_of
from descheduler_operator.policy.spec import Step
from descheduler_operator.policy.utilization import LowNodeUtilization

Key = tuple[str, str]


class Charge(NamedTuple):
    key: Key
    allowed: int | None
    refusal: Refusal


def alone(what: str) -> Charge:
    """For moves that must not overlap with another of their kind."""
    return Charge(("alone", what), 1, Refusal(Reason.ONE_AT_A_TIME, what))


BLIND = alone("its placement cannot be forecast")
PROVISIONING = alone("it has no place until a node is added")
TRIAL = Charge(("alone", "trial"), 1, Refusal(Reason.HALTED, "a trial move is under way"))


class Allowances:
    def __init__(self, context: Context) -> None:
        self._context = context
        counters = context.account.counters or Counters(started=context.now)
        self._spent: Counter[Key] = Counter({("total", ""): counters.total})
        for kind, counts in (
            ("node", counters.by_node),
            ("namespace", counters.by_namespace),
            ("step", counters.by_step_and_node),
            ("unready", counters.unready_by_workload),
        ):
            self._spent.update({(kind, name): count for name, count in counts.items()})
        self._count_what_is_in_flight(counters)
        self._at_start = self._spent.copy()

    def _count_what_is_in_flight(self, counters: Counters) -> None:
        context = self._context
        attempts = context.open_attempts
        for attempt in attempts:
            for charge, applies in (
                (BLIND, attempt.blind),
                (PROVISIONING, attempt.provisioning),
                (TRIAL, attempt.trial),
            ):
                self._spent[charge.key] += applies
        # The caches may not yet show these pods as terminating, nor their budgets as charged.
        for pod in context.find(context.evicted):
            if pod.available:
                self._spent["available", context.snapshot.workloads.of(pod).key] += 1
                self._spent.update(charge.key for charge in self._budgets(pod))
        counted = {a.pod_uid for a in attempts if a.policy == context.options.policy and a.started >= counters.started}
        background = {a.pod_uid for a in attempts if a.background} | {pod.uid for pod in context.in_background}
        for pod in context.find(background - counted):
            if pod.live:
                self._spent.update([("total", ""), ("node", pod.node), ("namespace", pod.namespace)])

    def charges(self, pod: Pod, workload: Workload, step: Step, *, surge: bool, may_be_last: bool) -> list[Charge]:
        charges = list(self._limits(pod, step))
        if self._context.guarded and not pod.finished and not surge:
            charges += [self._availability(pod, workload, may_be_last=may_be_last), *self._budgets(pod)]
        return charges

    def _limits(self, pod: Pod, step: Step) -> Iterator[Charge]:
        spec = self._context.spec
        yield Charge(("total", ""), spec.max_no_of_pods_to_evict_total, Refusal(Reason.TOTAL_LIMIT))
        yield Charge(("node", pod.node), spec.max_no_of_pods_to_evict_per_node, Refusal(Reason.NODE_LIMIT))
        if isinstance(step.args, LowNodeUtilization):
            yield Charge(("step", f"{step.key} {pod.node}"), step.args.eviction_limits.node, Refusal(Reason.NODE_LIMIT))
        limit = spec.max_no_of_pods_to_evict_per_namespace
        yield Charge(("namespace", pod.namespace), limit, Refusal(Reason.NAMESPACE_LIMIT))

    def _availability(self, pod: Pod, workload: Workload, *, may_be_last: bool) -> Charge:
        allowed = max(1, share_of(self._context.safeguards.max_unavailable_per_workload, workload.desired))
        if not pod.ready:
            return Charge(
                ("unready", workload.key), allowed, Refusal(Reason.MAX_UNAVAILABLE, f"{allowed} unready a cycle")
            )
        spare = min(allowed - (workload.desired - workload.available), workload.available - (not may_be_last))
        detail = f"{allowed} of {workload.desired} may be unavailable"
        return Charge(("available", workload.key), spare, Refusal(Reason.MAX_UNAVAILABLE, detail))

    def _budgets(self, pod: Pod) -> Iterator[Charge]:
        """The Eviction API's own rules."""
        budgets = [] if pod.phase == "Pending" else self._context.snapshot.budgets_of(pod.template)
        if len(budgets) > 1:
            yield Charge(("budget", ""), 0, Refusal(Reason.DISRUPTION_BUDGET, "more than one selects it"))
        for budget in budgets:
            status, name = budget.status, key_of(budget.metadata)
            lenient = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
            if pod.ready or not (lenient or status.current_healthy >= status.desired_healthy > 0):
                yield Charge(("budget", name), status.disruptions_allowed, Refusal(Reason.DISRUPTION_BUDGET, name))

    def refusal(self, charges: list[Charge], *, unspent: bool = False) -> Refusal | None:
        """With `unspent`, as if the plan had made no move yet: whether the pod could ever have its turn."""
        spent = self._at_start if unspent else self._spent
        return next((c.refusal for c in charges if c.allowed is not None and spent[c.key] >= c.allowed), None)

    def spend(self, charges: list[Charge]) -> None:
        keys = [charge.key for charge in charges]
        self._spent.update(keys)
        self._context.overlay.on_rollback(partial(self._spent.subtract, keys))

    def is_moving(self, workload: Workload) -> bool:
        """Whether the workload waits only for moves of ours, which will end."""
        in_flight = any(attempt.workload == workload.key for attempt in self._context.open_attempts)
        return in_flight or self._spent["available", workload.key] > 0
