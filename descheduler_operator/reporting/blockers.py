"""What stops a drain, what to do about it, and whether it would stop `kubectl drain` too."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from descheduler_operator.checks.draining import FORCED, local_data
from descheduler_operator.cluster.kinds import key_of
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning.plan import Plan
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.reporting.shortfalls import Shortfall
from descheduler_operator.strategies.drain import holding

_GAP = "Give --allow-gaps to accept its downtime, or add a replica."
_FIND_OUT = "Find out why its last replacement did not start, and drain again."
# A Reason's own hint names a field of a policy, which a drain does not have.
_REMEDIES = {
    **dict.fromkeys(FORCED, "Give --force, and it is evicted all the same."),
    Reason.BATCH_WORK: "Wait until it has finished, or give --force.",
    Reason.ROLLOUT: "Wait until the rollout is over, or give --force.",
    Reason.LOCAL_STORAGE: "Give --delete-emptydir-data.",
    Reason.LAST_READY_POD: _GAP,
    Reason.SURGE_UNSAFE: _GAP,
    Reason.MAX_UNAVAILABLE: "Get the rest of its workload Ready, or give --allow-gaps.",
    Reason.DISRUPTION_BUDGET: "Loosen the PodDisruptionBudget, or add a replica.",
    Reason.NO_REPLACEMENT: "Put right what the message names. If nobody wants the pod again, give --force.",
    Reason.NO_PLACE: "Add a node that suits it, or drain fewer nodes at once.",
    Reason.WOULD_RETURN: "Narrow its tolerations, so that a cordon keeps it out.",
    Reason.UNREADABLE: "Correct the object that the message names.",
    Reason.TERMINATING: "Find out what keeps it, such as a finalizer.",
    Reason.BACKED_OFF: _FIND_OUT,
    Reason.HALTED: _FIND_OUT,
    Reason.ONE_AT_A_TIME: "Wait, and drain again.",
}


class Blocker(NamedTuple):
    pod: Pod
    refusal: Refusal
    for_kubectl: str  # what would stop `kubectl drain` at this pod. Empty when it is only our caution

    @property
    def remedy(self) -> str:
        if self.refusal.reason is Reason.DISRUPTION_BUDGET and not self.pod.ready:
            return "Get its workload Ready, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget."
        return _REMEDIES.get(self.refusal.reason, self.refusal.reason.hint)


def blockers(snapshot: Snapshot, plan: Plan, spec: DrainSpec) -> list[Blocker]:
    """The plan is one that can move nothing more."""
    refusals, overlay = {spared.pod.uid: spared.refusal for spared in plan.spared}, Overlay(snapshot)
    left = {
        pod: refusals.get(pod.uid, Refusal(Reason.TERMINATING if pod.terminating else Reason.ONE_AT_A_TIME))
        for pod in sorted(holding(snapshot.pods.records, spec), key=lambda pod: pod.key)
    }
    placeless = [pod for pod, refusal in left.items() if refusal.reason is Reason.NO_PLACE]
    wants: dict[object, str] = {}
    for pod in placeless:
        if pod.template not in wants:
            wants[pod.template] = Shortfall(snapshot, pod, overlay, ~snapshot.nodes.named(spec.nodes)).want
        want = wants[pod.template]
        left[pod] = Refusal(Reason.NO_PLACE, f"for want of {want}" if want else "while the old pod runs")
    spent = _budgets_used_up_by(snapshot, placeless)
    return [Blocker(pod, refusal, stops_kubectl(snapshot, pod, spec, spent)) for pod, refusal in left.items()]


def stops_kubectl(snapshot: Snapshot, pod: Pod, spec: DrainSpec, spent: Sequence[str] = ()) -> str:
    """With the same flags, and --ignore-daemonsets."""
    if pod.finished or pod.unreadable:
        return ""
    if local_data(pod) and not spec.deletes_local_data:
        return "it refuses a pod with an emptyDir"
    if not (pod.owner and pod.owner.controller) and not spec.force:
        return "it refuses a pod without a controller"
    if pod.terminating or not snapshot.nodes.ready[snapshot.nodes.index[pod.node]]:
        return "it waits for ever for the pod to stop"
    budgets = [] if pod.phase == "Pending" else snapshot.budgets_of(pod.template)
    if len(budgets) > 1:
        return "the API server evicts no pod that two budgets select"
    for budget in budgets:
        if budget.charges(pod.ready) and budget.status.disruptions_allowed <= 0:
            return f"the budget {budget.metadata.name} allows no eviction"
        if key_of(budget.metadata) in spent:
            return f"replacements that find no node use up the budget {budget.metadata.name}"
    return ""


def _budgets_used_up_by(snapshot: Snapshot, placeless: list[Pod]) -> list[str]:
    charged = Counter(key_of(b.metadata) for pod in placeless if pod.ready for b in snapshot.budgets_of(pod.template))
    budgets = snapshot.of_kind("PodDisruptionBudget")
    return [key for key, pods in charged.items() if pods > budgets[key].status.disruptions_allowed]
