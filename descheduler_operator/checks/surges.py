"""Whether a pod goes by a surge, which runs two of it for a while, or by an eviction, which leaves a gap."""

import math
from collections.abc import Iterator

from descheduler_operator.cluster import names, quotas, wire
from descheduler_operator.cluster.controllers import Controller, DeploymentStrategy
from descheduler_operator.cluster.storage import inline_disks
from descheduler_operator.cluster.template_hash import names_the_hash, selected_by_hash
from descheduler_operator.cluster.workloads import min_ready_seconds
from descheduler_operator.ledger.history import MOST_PATIENCE_SECONDS, Intent
from descheduler_operator.owners.base import Due
from descheduler_operator.planning.candidate import Candidate, Charge
from descheduler_operator.planning.reasons import Reason, Refusal

_MAY_SELECT_BY_HASH = frozenset({"Service", "NetworkPolicy", "PodDisruptionBudget"})


def objections(candidate: Candidate) -> Iterator[str]:
    """Why the pod cannot have a surge."""
    view, pod, workload = candidate.view, candidate.pod, candidate.workload
    snapshot, template = view.snapshot, pod.template
    if workload.owner.kind != "Deployment":
        yield f"its owner is a {workload.owner.kind}, not a Deployment"
        return
    if workload.controller is None:
        yield "we cannot see its Deployment"
        return
    replica_set = snapshot.controller_of(pod)
    selects_by_hash = replica_set is not None and names_the_hash(wire.selector_of(replica_set.spec.selector))
    if not selects_by_hash or names.TEMPLATE_HASH not in template.labels:
        yield f"it cannot be detached, as we see no ReplicaSet that selects it by {names.TEMPLATE_HASH}"
    if candidate.succession.due is not Due.YES:
        yield candidate.succession.outlook.why
    yield from _against_two_at_once(candidate, workload.controller)
    if selector := selected_by_hash(snapshot, template):
        yield f"{selector} selects it by {names.TEMPLATE_HASH}, which a detached pod loses"
    if unseen := view.options.forbidden & _MAY_SELECT_BY_HASH:
        yield f"we may not read {min(unseen)} objects, which could select it by {names.TEMPLATE_HASH}"
    if min_ready_seconds(snapshot.records, pod) > MOST_PATIENCE_SECONDS:
        yield f"its minReadySeconds is over {MOST_PATIENCE_SECONDS}"
    if not view.options.can_surge:
        yield "we may not patch pods: apply deploy/surge"


def _against_two_at_once(candidate: Candidate, deployment: Controller) -> Iterator[str]:
    snapshot, template, new = candidate.view.snapshot, candidate.pod.template, candidate.succession.template
    strategy = deployment.spec.strategy or DeploymentStrategy()
    if strategy.type != "RollingUpdate":
        yield f"its Deployment's strategy is {strategy.type}"
    elif not _most_extra_pods(candidate):
        yield "its Deployment's maxSurge is 0"
    claims = [snapshot.storage.claim(template, name) for name in template.claims]
    shareable = all(claim and {"ReadWriteMany", "ReadOnlyMany"} & set(claim.access_modes) for claim in claims)
    if not shareable or not all(read_only for _, read_only in inline_disks(template)):
        yield "it has a volume that only one node can mount"
    for quota in snapshot.quotas.of(new):
        yield from quotas.objections(quota, new, None)


def _most_extra_pods(candidate: Candidate) -> int:
    """The Deployment's maxSurge. A percentage rounds up."""
    deployment = candidate.workload.controller
    most = ((deployment and deployment.spec.strategy) or DeploymentStrategy()).rolling_update.max_surge
    if isinstance(most, int):
        return max(0, most)
    percent = most.removesuffix("%")
    return math.ceil(int(percent[:9]) * candidate.workload.desired / 100) if percent.isdecimal() else 0


def is_in_its_own_way(candidate: Candidate) -> bool:
    """Whether the old pod, while it runs, keeps its replacement from every node that would do."""
    view, pod, proposal = candidate.view, candidate.pod, candidate.proposal
    if proposal.intent is not Intent.MOVE:
        return not view.forecaster(pod, surge=True).feasible.any()
    if not (pod.template.repelled_by or _has_a_hard_spread(candidate)):
        return False  # then it bears only on its own node
    gain = (view.destinations.receivers | view.destinations.unneeded) if proposal.gain is None else proposal.gain
    wanted = gain & ~view.nodes.named([pod.node])
    return not (view.forecaster(pod, surge=True).feasible & wanted).any()


def _has_a_hard_spread(candidate: Candidate) -> bool:
    return any(constraint.hard for constraint in candidate.pod.template.spreads)


def extra_pod(candidate: Candidate) -> Charge:
    """The scheduler counts a detached pod in a hard spread, and a forecast takes it for gone. So those go singly."""
    if _has_a_hard_spread(candidate):
        most, why = 1, "another of its pods is in a surge, and counts in its topology spread"
    else:
        most, why = _most_extra_pods(candidate), "other surges take up its Deployment's maxSurge"
    return Charge(("surge", candidate.workload.key), most, Refusal(Reason.ONE_AT_A_TIME, why))
