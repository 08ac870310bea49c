"""The checks that need no counting: what kind of pod this is, and how its past evictions went."""

from collections.abc import Iterator

from descheduler_operator.cluster.controllers import DeploymentStrategy
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.storage import inline_disks
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning.case import Case
from descheduler_operator.planning.history import Intent
from descheduler_operator.planning.protections import asks_for_eviction
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.planning.view import View
from descheduler_operator.policy.status import timestamp

DENIED = "Denied"
# A container that waits for any other reason, or has restarted this often, has plainly failed to start.
_ORDINARY_WAITS = frozenset({"", "ContainerCreating", "PodInitializing", "ErrImagePull"})
_RESTARTS_OF_A_FAILED_START = 3


def may_be_last(case: Case) -> bool:
    """Batch work serves nobody, so a lifetime or restart rule may end its only pod."""
    ends_batch_work = case.pod.template.is_batch and case.proposal.intent is not Intent.MOVE
    return case.view.safeguards.single_replica == "Evict" or ends_batch_work


def backoff(case: Case) -> Iterator[Refusal]:
    entry = case.view.history.backoffs.get(case.workload.key)
    if entry and entry.until > case.view.now:
        reason = Reason.ADMISSION_DENIED if entry.cause == DENIED else Reason.BACKED_OFF
        yield Refusal(reason, f"{entry.cause}; left alone until {timestamp(entry.until)}")


def backoff_from_denial(case: Case) -> Iterator[Refusal]:
    """With safeguards off, only a webhook's denial is backed off from."""
    return (refusal for refusal in backoff(case) if refusal.reason is Reason.ADMISSION_DENIED)


def batch_work(case: Case) -> Iterator[Refusal]:
    template = case.pod.template
    loses_progress = template.is_batch and case.proposal.intent is Intent.MOVE and not case.migrates
    if loses_progress and not case.view.safeguards.move_batch_pods and not asks_for_eviction(template):
        yield Refusal(Reason.BATCH_WORK)


def visibility(case: Case) -> Iterator[Refusal]:
    """A ReplicaSet can be judged by its pods. What follows for these depends on what we cannot read."""
    forbidden, pod = case.view.options.forbidden, case.pod
    if not forbidden:
        return
    if pod.owner and pod.owner.kind in forbidden & {"StatefulSet", "Job"}:
        yield Refusal(Reason.CANNOT_SEE, f"its {pod.owner.kind}")
    has_claims = pod.template.claims or any(volume.ephemeral for volume in pod.template.volumes)
    if has_claims and forbidden & {"PersistentVolumeClaim", "PersistentVolume", "StorageClass"}:
        yield Refusal(Reason.CANNOT_SEE, "its volumes")


def rollout(case: Case) -> Iterator[Refusal]:
    if case.workload.in_rollout and not case.view.safeguards.move_during_rollouts:
        yield Refusal(Reason.ROLLOUT)


def still_starting(case: Case) -> Iterator[Refusal]:
    """A pod that breaks a hard rule has to go in any case, and loses the least by going now."""
    pod, proposal = case.pod, case.proposal
    if pod.ready or proposal.intent is not Intent.MOVE or proposal.breaks_hard_rule:
        return
    deadline = (pod.started or pod.created) + seconds(case.view.safeguards.ready_timeout)
    failed = any(
        group.waiting - _ORDINARY_WAITS or group.restarts >= _RESTARTS_OF_A_FAILED_START
        for group in (pod.containers, pod.init_containers)
    )
    if case.view.now < deadline and not failed:
        yield Refusal(Reason.STARTING, f"it has until {timestamp(deadline)}")


def last_ready_pod(case: Case) -> Iterator[Refusal]:
    """A workload's only pod stays, or goes by a surge."""
    workload = case.workload
    if workload.desired > 1 or not case.pod.available or may_be_last(case) or case.migrates:
        return
    if case.view.safeguards.single_replica == "Surge":
        case.surge = True
        yield from (Refusal(Reason.SURGE_UNSAFE, why) for why in _against_surging(case.view, case.pod, workload))
    elif workload.available <= 1:
        yield Refusal(Reason.LAST_READY_POD)


def unhealthy_nodes(case: Case) -> Iterator[Refusal]:
    if case.view.nodes_unsettled and (case.pod.ready or case.proposal.intent is Intent.MOVE):
        yield Refusal(Reason.NODES_UNHEALTHY)


def halt(case: Case) -> Iterator[Refusal]:
    trial = case.view.history.next_trial
    if case.pod.ready and trial is not None and case.view.now < trial:
        yield Refusal(Reason.HALTED, f"the next trial move is at {timestamp(trial)}")


def starting_replacement(case: Case) -> Iterator[Refusal]:
    if case.pod.uid in case.view.in_flight.starting_uids:
        yield Refusal(Reason.ONE_AT_A_TIME, "it is itself a replacement that is starting")


def recurrence(case: Case) -> Iterator[Refusal]:
    if case.intent is not Intent.MOVE:
        return
    view, workload, most = case.view, case.workload, case.view.safeguards.max_recurrences
    for key, severity in case.problems.items():
        known = view.history.problems.get(key)
        if known and known.expires > view.now and known.recurrences >= most and severity >= known.severity:
            yield Refusal(Reason.MOVES_UNDONE, f"back {known.recurrences + 1} times; until {timestamp(known.expires)}")
    # An autoscaler's new nodes have new names, so there the problem looks new each time. The workload does not.
    churn = view.history.churn.get(workload.key)
    if churn and churn.expires > view.now and churn.moves >= (most + 1) * max(1, workload.desired):
        yield Refusal(Reason.MOVES_UNDONE, f"its workload moved {churn.moves} times; until {timestamp(churn.expires)}")


def _against_surging(view: View, pod: Pod, workload: Workload) -> Iterator[str]:
    deployment = workload.controller
    if workload.owner.kind != "Deployment" or deployment is None:
        yield f"its owner is a {workload.owner.kind}, not a Deployment that we can see"
        return
    strategy = deployment.spec.strategy or DeploymentStrategy()
    rolling = strategy.rolling_update
    if strategy.type != "RollingUpdate":
        yield f"its Deployment's strategy is {strategy.type}"
    # A percentage of one replica rounds down to 0. Without room to surge, the controller takes 1 all the same.
    stays_up = rolling.max_unavailable == 0 or (
        isinstance(rolling.max_unavailable, str) and rolling.max_unavailable != "100%"
    )
    if not stays_up or rolling.max_surge in (0, "0%"):
        yield "its Deployment's maxUnavailable comes to more than 0"
    if deployment.spec.paused:
        yield "its Deployment is paused"
    claims = [view.snapshot.storage.claim(pod.template, name) for name in pod.template.claims]
    shareable = all(claim and {"ReadWriteMany", "ReadOnlyMany"} & set(claim.access_modes) for claim in claims)
    if not shareable or not all(read_only for _, read_only in inline_disks(pod.template)):
        yield "it has a volume that only one node can mount"
    if not view.options.can_surge:
        yield "the operator may not patch Deployments: apply deploy/surge"
