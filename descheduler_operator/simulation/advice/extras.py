"""What further permissions would add to the advice. Simulating each would take too long, so one plan stands in."""

from dataclasses import dataclass, replace
from typing import Self

from descheduler_operator.autoscalers.model import autoscalers_in
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.plan import Plan
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.simulation.advice import on_paper
from descheduler_operator.simulation.advice.comparison import Comparison, believable
from descheduler_operator.simulation.advice.policy import AdvisedPolicy, Permission
from descheduler_operator.simulation.advice.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Extra(Comparison):
    """It starts where the advised policy leaves the cluster."""

    permissions: tuple[Permission, ...]
    evicted: list[Pod]

    @property
    def flag(self) -> str:
        return f"--allow {','.join(self.permissions)}"

    @property
    def freed(self) -> list[str]:
        return [case.name for case in self.before[Kind.FREEABLE]]

    @property
    def pays(self) -> bool:
        return bool(self.evicted) and any(cured > 0 for cured in self.changes.values())

    def within(self, namespace: str) -> Self:
        return replace(super().within(namespace), evicted=[pod for pod in self.evicted if pod.namespace == namespace])


def extras(policy: AdvisedPolicy, trial: Trial) -> list[Extra]:
    """Each permission that holds a pod, and then all of them, since one pod or one node may need several."""

    def plan_with(some: set[Permission]) -> Plan:
        # The simulation's own pace would leave most of the work to later cycles.
        spec = policy.also_allowing(some).spec
        unpaced = spec.safeguards.model_copy(update={"max_unavailable_per_workload": "100%"})
        spec = spec.model_copy(update={"safeguards": unpaced})
        in_vain = trial.simulation.last_plan.in_vain(but_for=[each.lifts for each in some])
        options = Options(is_read=False, in_vain=in_vain)
        return cycle.plan(trial.simulation.after, spec, History(), trial.end, options)

    # Without a surge the policy does not try to help a drain, so no pod is said to be held there.
    for_drains = {Permission.SURGE} if trial.after[Kind.HOLDS_UP_DRAIN] else set()
    wanted = (_holding_pods(trial.simulation.last_plan) | for_drains) - policy.allowed
    plans = {each: plan_with({each}) for each in Permission if each in wanted}
    found = [_estimate({each}, plan, policy, trial) for each, plan in plans.items()]
    wanted = wanted.union(*map(_holding_pods, plans.values())) - policy.allowed
    if len(wanted) > 1:
        while more := _holding_pods(plan := plan_with(wanted)) - wanted - policy.allowed:
            wanted |= more
        found.append(_estimate(wanted, plan, policy, trial))
    return worth_offering(found)


def worth_offering(found: list[Extra]) -> list[Extra]:
    """Those that pay. Several permissions together must cure more than they do one by one."""
    singles = [extra for extra in found if len(extra.permissions) == 1]

    def adds(extra: Extra) -> bool:
        return any(cured > max(0, sum(each.cured(kind) for each in singles)) for kind, cured in extra.changes.items())

    return [extra for extra in found if extra.pays and (len(extra.permissions) == 1 or adds(extra))]


def _holding_pods(plan: Plan) -> set[Permission]:
    reasons = {spared.refusal.reason for spared in plan.spared} | {held.refusal.reason for held in plan.held_nodes}
    return {permission for permission in Permission if permission.lifts in reasons}


def _estimate(permissions: set[Permission], plan: Plan, policy: AdvisedPolicy, trial: Trial) -> Extra:
    start = trial.simulation.after
    placed = {waiting.pod: waiting.node for waiting in plan.waiting_pods if waiting.state == "MakingRoom"}
    end = on_paper.moved(start, ((move, move.booked) for move in plan.moves), placed)
    allowing = policy.also_allowing(permissions)
    # The search for nodes to empty is slow, and finds next to none while the scheduler would put their pods back.
    can_empty = Permission.STEERING in allowing.allowed or "Packing" in allowing.schedulers.values()
    found = cycle.findings(end, allowing.spec, trial.end, but_for=() if can_empty else [Objective.COST])
    # Nodes are emptied last and over several cycles, so those that could be by then are counted too.
    freeable = [end.nodes.index[case.name] for case in found[Kind.FREEABLE]]
    to_go = [pod for node in freeable for pod in end.pods.on_node(node) if pod.is_tenant]
    staying = _in_use(end) - {case.name for case in found[Kind.FREEABLE]}
    freed, taken = sorted(_in_use(start) - staying), staying - _in_use(start)
    return Extra(
        snapshot=start,
        before={**trial.after, Kind.FREEABLE: [Case(node, ()) for node in freed[len(taken) :]]},
        after=believable(start, trial.after, end, found) | {Kind.FREEABLE: []},
        permissions=tuple(permission for permission in Permission if permission in permissions),
        evicted=[*(move.pod for move in plan.moves), *to_go],
    )


def _in_use(snapshot: Snapshot) -> set[str]:
    """Of the nodes that an autoscaler would otherwise remove."""
    removable = snapshot.nodes.names_of(autoscalers_in(snapshot).removable)
    return {pod.node for pod in snapshot.pods.records if pod.is_tenant}.intersection(removable)
