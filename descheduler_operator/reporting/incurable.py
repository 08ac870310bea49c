"""The findings that no move can cure. This runs in every cycle, so each test first narrows the pods cheaply."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.autoscaler_opt_outs import autoscaler_opt_outs
from descheduler_operator.cluster.kinds import key_of
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Containers, Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import Template
from descheduler_operator.packing.prices import Prices
from descheduler_operator.planning.findings import HOT_PERCENT, Case, Kind
from descheduler_operator.planning.load import Load, MeasuredLoad
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.view import View
from descheduler_operator.scheduler import filters

_WIDE_GAP_POINTS = 25
_RESTARTS_OF_A_LOOP = 3
_MOST_TEMPLATES_EXPLAINED = 200  # each takes a run of the scheduler's filters
# What the kubelet waits with when it cannot pull an image, or make a container of it.
_START_ERRORS = frozenset(
    {
        *("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError"),
        *("CreateContainerConfigError", "CreateContainerError", "RunContainerError"),
    }
)


def cases(view: View) -> Iterator[tuple[Kind, Case]]:
    snapshot, nodes = view.snapshot, view.nodes
    up = set(nodes.names_of(nodes.ready))
    unready = [pod for pod in snapshot.pods.records if not pod.ready and pod.node in up and pod.live]
    found = {
        Kind.LOST_NODE: (Case.of_node(snapshot, node) for node in np.flatnonzero(~nodes.ready).tolist()),
        Kind.STRANDED: sorted(_stranded(view)),
        Kind.UNSCHEDULABLE: sorted(_unschedulable(view)),
        Kind.CANNOT_START: sorted(Case.of_pod(pod, why) for pod in unready if (why := _why_not_started(view, pod))),
        Kind.CRASHING: _worst_first(_crashing(unready)),
        Kind.ONLY_ON_SPOT: _worst_first(_only_on_spot(view)),
        Kind.MISLEADING_REQUESTS: _worst_first(_misleading_requests(view)),
        Kind.STRICT_BUDGET: sorted(_strict_budgets(snapshot)),
        Kind.BLOCKS_DRAIN: sorted(
            Case.of_pod(pod, why) for pod, why in _drain_blockers(view) if pod.node in up and pod.is_tenant
        ),
    }
    return ((kind, case) for kind, its_cases in found.items() for case in its_cases)


def _worst_first(ranked: Iterable[tuple[float, Case]]) -> list[Case]:
    return [case for _, case in sorted(ranked, key=lambda entry: (-entry[0], entry[1].name))]


def _stranded(view: View) -> Iterator[Case]:
    """A node's own pods are lost with it. A pod whose node is missing says more about the file than the cluster."""
    for pod in view.stranded:
        if pod.node in view.nodes.index and not (pod.finished or pod.is_daemon or pod.is_static):
            yield Case.of_pod(pod, f"{'terminating ' if pod.terminating else ''}on {pod.node}")


def _unschedulable(view: View) -> Iterator[Case]:
    """All that the scheduler has refused. The survey takes out those that wait only for room."""
    causes: dict[Template, str] = {}
    for pod in view.snapshot.unscheduled:
        is_refused = any(c.type == "PodScheduled" and c.reason == "Unschedulable" for c in pod.conditions)
        if is_refused and not pod.nominated_node:
            if pod.template not in causes and len(causes) < _MOST_TEMPLATES_EXPLAINED:
                causes[pod.template] = _why_unschedulable(view, pod)
            yield Case.of_pod(pod, causes.get(pod.template, ""))


def _why_unschedulable(view: View, pod: Pod) -> str:
    if not view.nodes.ready.any():
        return "no node is Ready"
    moment = view.moment(pod)
    if (filters.fit(moment) & view.nodes.ready).any():
        return "it seems to fit now; see its events"
    return filters.why_unfit(moment, view.nodes.ready)


def _is_looping(containers: Containers) -> bool:
    """Between two crashes a container shows as terminated for a while, before it shows as waiting."""
    has_just_crashed = containers.restarts >= _RESTARTS_OF_A_LOOP and any(containers.exit_codes)
    return has_just_crashed or "CrashLoopBackOff" in containers.waiting


def _crashing(unready: list[Pod]) -> Iterator[tuple[float, Case]]:
    for pod in unready:
        if _is_looping(pod.containers) or _is_looping(pod.init_containers):
            restarts = pod.containers.restarts + pod.init_containers.restarts
            yield restarts, Case.of_pod(pod, count(restarts, "restart"))


def _why_not_started(view: View, pod: Pod) -> str:
    if _is_looping(pod.containers) or _is_looping(pod.init_containers):
        return ""
    waiting = pod.containers.waiting | pod.init_containers.waiting
    if errors := waiting & _START_ERRORS:
        return min(errors)
    timeout = view.safeguards.ready_timeout
    if pod.phase == "Pending" and pod.started is not None and view.now - pod.started > seconds(timeout):
        return f"{min(waiting, default='Pending')} for over {timeout}"
    return ""


def _only_on_spot(view: View) -> Iterator[tuple[float, Case]]:
    snapshot, nodes = view.snapshot, view.nodes
    spot = set(nodes.names_of(Prices(nodes, view.spec.costs).is_spot))
    if not spot:
        return
    pods, workloads = snapshot.pods, set()
    for slots in pods.by_owner.values():
        serving = (pod for pod in map(pods.records.__getitem__, slots) if pod.is_tenant)
        if (first := next(serving, None)) and first.node in spot and not first.template.is_batch:
            workloads.add(snapshot.workloads.of(first))
    for workload in workloads:
        if all(pod.node in spot or not pod.is_tenant for pod in workload.pods):
            replicas = sum(pod.is_tenant for pod in workload.pods)
            yield replicas, Case.of_workload(workload, count(replicas, "replica"))


def _misleading_requests(view: View) -> Iterator[tuple[float, Case]]:
    readings = view.snapshot.usage.kubernetes
    if not readings.nodes:
        return
    requests, usage = Load(view), MeasuredLoad(view, readings)
    for resource in usage.resources:
        requested, used = requests.percent(resource), usage.percent(resource)
        gap, is_hot = np.abs(requested - used), np.maximum(requested, used) > HOT_PERCENT
        for node in np.flatnonzero(usage.known & is_hot & (gap >= _WIDE_GAP_POINTS)).tolist():
            detail = f"{resource} {requested[node]:.0f}% requested, {used[node]:.0f}% used"
            yield gap[node], Case.of_node(view.snapshot, node, detail)


def _strict_budgets(snapshot: Snapshot) -> Iterator[Case]:
    for budget in snapshot.of_kind("PodDisruptionBudget").values():
        if budget.status.disruptions_allowed or budget.spec.selector is None:
            continue
        namespace, needed = budget.metadata.namespace, budget.status.desired_healthy
        covered = snapshot.pods.at(snapshot.pods.matching(namespace, wire.selector_of(budget.spec.selector)).tolist())
        one_of_each = {pod.owner or pod.uid: pod for pod in covered if pod.is_tenant}.values()
        replicas = sum(workload.desired for workload in set(map(snapshot.workloads.of, one_of_each)))
        if 0 < replicas <= needed:
            yield Case(key_of(budget.metadata), (namespace,), f"needs {needed} of {replicas}")


def _drain_blockers(view: View) -> Iterator[tuple[Pod, str]]:
    snapshot, pods = view.snapshot, view.snapshot.pods
    yield from ((pod, "no owner would replace it") for pod in pods.records if not (pod.owners or pod.unreadable))
    budgets = Counter(budget.metadata.namespace for budget in snapshot.of_kind("PodDisruptionBudget").values())
    for pod in pods.having(lambda template: budgets[template.namespace] > 1 and snapshot.budgets_of(template)[1:]):
        yield pod, "two disruption budgets select it"
    for pod in pods.having(lambda template: template.annotations):
        yield from ((pod, opt_out.key) for opt_out in autoscaler_opt_outs(pod, view.now) if opt_out.well_formed)
