"""steering.scaleDown: whether replicas may be ranked now, and which deletion costs are to be written or taken back."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from descheduler_operator.autoscalers.replicas import obeys_deletion_cost, replicas_of, scaled_in
from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.engine.deletion_costs import costs_for
from descheduler_operator.engine.state import Policy, Situation
from descheduler_operator.ledger.history import History
from descheduler_operator.objectives.scale_down import survivors_first
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.in_flight import InFlight
from descheduler_operator.planning.scope import Scope
from descheduler_operator.planning.view import View
from descheduler_operator.policy.spec import Spec

# Each write reaches every watcher of pods. This is the rate that kube-controller-manager allows each controller.
WRITES_A_SECOND = 20
# By default a HorizontalPodAutoscaler waits five minutes before it scales down, so the order is fresh by then.
_LONGEST_PERIOD_SECONDS = 60
_MOST_TIME_THINKING = 0.1


class Write(NamedTuple):
    pod: Pod
    rank: int  # 0 takes ours back


def _asking(policies: Mapping[str, Policy]) -> list[Spec]:
    return [policy.spec for policy in policies.values() if policy.spec and policy.spec.steering.scale_down]


def _acts(spec: Spec) -> bool:
    return not (spec.dry_run or spec.suspend)


def may_write(situation: Situation, now: float) -> bool:
    """Windows and budgets do not bind it, since it disrupts nothing."""
    is_paused = situation.paused_until > now
    return situation.leading and situation.sees_the_cluster and not (situation.stopping or is_paused)


def has_work(situation: Situation) -> bool:
    """Either a policy asks for ranks, or none does any more and some are left."""
    if asking := _asking(situation.policies):
        return any(map(_acts, asking))
    return any(pod.rank for pod in situation.cluster.pods.records.values())


def period(policies: Mapping[str, Policy], thinking_seconds: float) -> float:
    """How long an order is written before it is worked out afresh, which shares a processor with planning."""
    shortest = min([_LONGEST_PERIOD_SECONDS, *(seconds(spec.interval) for spec in _asking(policies))])
    return max(shortest, thinking_seconds / _MOST_TIME_THINKING)


def is_still_due(write: Write, pod: Pod) -> bool:
    """Given the pod as it is now. A cost that someone else has set since would be part of its template."""
    return pod.live and pod.template.as_read is write.pod.template.as_read and pod.rank != write.rank


def writes(snapshot: Snapshot, policies: Mapping[str, Policy], history: History, now: float) -> list[Write]:
    """The most useful first, since a large cluster gets only some of them in each period."""
    in_flight, scales = InFlight(history, (), now), scaled_in(snapshot).all()
    draft, asking = Draft(snapshot, in_flight), _asking(policies)
    acting = _Reach([View(draft, spec, history, now, Options()) for spec in asking if _acts(spec)])
    resting = _Reach([View(draft, spec, history, now, Options()) for spec in asking if not _acts(spec)])

    to_rank: dict[Workload, list[Pod]] = {}
    keeping: set[Pod] = set()
    for workload in scales:
        replicas = replicas_of(workload)
        if any(names.DELETION_COST in pod.template.annotations or not obeys_deletion_cost(pod) for pod in replicas):
            continue  # ours would outweigh the team's own order
        if is_ours := acting.takes_in(replicas):
            # Its owner removes the others first, whatever they cost.
            to_rank[workload] = [pod for pod in replicas if pod.ready and pod.node in snapshot.nodes.index]
        if is_ours or resting.takes_in(replicas):
            keeping.update(workload.pods)

    orders = survivors_first(snapshot, to_rank, now)
    steady = (workload for workload in orders if _is_steady(workload, in_flight))
    due = [entry for workload in steady for entry in _changes(orders[workload], scales[workload].least)]
    ranking = [write for _, write in sorted(due, key=lambda entry: entry[0])]

    if "HorizontalPodAutoscaler" not in snapshot.records or any(policy.spec is None for policy in policies.values()):
        return ranking  # we cannot tell which ranks are still wanted
    return [Write(pod, 0) for pod in snapshot.pods.records if pod.rank and pod.live and pod not in keeping] + ranking


def _is_steady(workload: Workload, in_flight: InFlight) -> bool:
    """A handover that is given up relies on the ReplicaSet removing the new pod, which a rank could prevent."""
    is_moving = workload.key in in_flight.open_workloads or any(pod.detached for pod in workload.pods)
    return not (is_moving or workload.in_rollout)


def _changes(order: list[Pod], least: int) -> Iterator[tuple[float, Write]]:
    """Each with its turn. A pod with no cost goes first, so the smallest size needs a cost only on its survivors."""
    costs = costs_for([pod.rank for pod in reversed(order)])
    for place, (pod, cost) in enumerate(zip(order, reversed(costs), strict=True)):
        if cost != pod.rank:
            yield place / max(least, 1), Write(pod, cost)


class _Reach:
    """The pods that some step of these policies looks at."""

    def __init__(self, views: Sequence[View]) -> None:
        self._steps = [
            (Scope(view, step), step.profile.evictor.label_selector.selector)
            for view in views
            for step in view.spec.steps()
        ]

    def takes_in(self, replicas: list[Pod]) -> bool:
        """An order is a whole workload's, so one replica is enough."""
        return any(
            scope.covers(pod) and selectors.matches(selector, pod.template.labels)
            for scope, selector in self._steps
            for pod in replicas
        )
