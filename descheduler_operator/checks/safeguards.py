"""The checks that need no counting: what kind of pod this is, and how its past evictions went."""

from collections.abc import Iterator

from descheduler_operator.checks import surges
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.ledger.history import DENIED, Intent
from descheduler_operator.planning.candidate import Candidate
from descheduler_operator.planning.protections import asks_for_eviction
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.status import timestamp

# A container that waits for any other reason, or has restarted this often, has plainly failed to start.
_ORDINARY_WAITS = frozenset({"", "ContainerCreating", "PodInitializing", "ErrImagePull"})
_RESTARTS_OF_A_FAILED_START = 3


def may_be_last(candidate: Candidate) -> bool:
    """Batch work serves nobody, so a lifetime or restart rule may end its only pod."""
    ends_batch_work = candidate.pod.template.is_batch and candidate.proposal.intent is not Intent.MOVE
    return candidate.view.safeguards.single_replica == "Evict" or ends_batch_work


def backoff(candidate: Candidate) -> Iterator[Refusal]:
    for key, who in ((candidate.workload.key, ""), (candidate.pod.namespace, "its namespace is ")):
        entry = candidate.view.history.backoffs.get(key)
        if entry and entry.until > candidate.view.now:
            reason = Reason.ADMISSION_DENIED if entry.cause == DENIED else Reason.BACKED_OFF
            yield Refusal(reason, f"{entry.cause}; {who}left alone until {timestamp(entry.until)}")


def backoff_from_denial(candidate: Candidate) -> Iterator[Refusal]:
    """With safeguards off, only a webhook's denial is backed off from."""
    return (refusal for refusal in backoff(candidate) if refusal.reason is Reason.ADMISSION_DENIED)


def batch_work(candidate: Candidate) -> Iterator[Refusal]:
    template = candidate.pod.template
    loses_progress = template.is_batch and candidate.proposal.intent is Intent.MOVE and not candidate.migrates
    if loses_progress and not candidate.view.safeguards.move_batch_pods and not asks_for_eviction(template):
        yield Refusal(Reason.BATCH_WORK)


def visibility(candidate: Candidate) -> Iterator[Refusal]:
    """A ReplicaSet can be judged by its pods. What follows for these depends on what we cannot read."""
    forbidden, pod = candidate.view.options.forbidden, candidate.pod
    if not forbidden:
        return
    if pod.owner and pod.owner.kind in forbidden & {"StatefulSet", "Job"}:
        yield Refusal(Reason.CANNOT_SEE, f"its {pod.owner.kind}")
    has_claims = pod.template.claims or any(volume.ephemeral for volume in pod.template.volumes)
    if has_claims and forbidden & {"PersistentVolumeClaim", "PersistentVolume", "StorageClass"}:
        yield Refusal(Reason.CANNOT_SEE, "its volumes")


def rollout(candidate: Candidate) -> Iterator[Refusal]:
    if candidate.workload.in_rollout and not candidate.view.safeguards.move_during_rollouts:
        yield Refusal(Reason.ROLLOUT)


def still_starting(candidate: Candidate) -> Iterator[Refusal]:
    """A pod that breaks a hard rule has to go in any candidate, and loses the least by going now."""
    pod, proposal = candidate.pod, candidate.proposal
    if pod.ready or proposal.intent is not Intent.MOVE or proposal.breaks_hard_rule:
        return
    deadline = (pod.started or pod.created) + seconds(candidate.view.safeguards.ready_timeout)
    failed = any(
        group.waiting - _ORDINARY_WAITS or group.restarts >= _RESTARTS_OF_A_FAILED_START
        for group in (pod.containers, pod.init_containers)
    )
    if candidate.view.now < deadline and not failed:
        yield Refusal(Reason.STARTING, f"it has until {timestamp(deadline)}")


def last_ready_pod(candidate: Candidate) -> Iterator[Refusal]:
    """A workload's only pod stays, or goes by a surge. This is also where any other pod is given one."""
    view, pod, workload, proposal = candidate.view, candidate.pod, candidate.workload, candidate.proposal
    if candidate.migrates and not proposal.needs_surge:
        return
    is_only = workload.desired <= 1 and pod.available and not may_be_last(candidate)
    prefers = view.safeguards.always_surge and pod.available and proposal.intent is not Intent.CLEAN_UP
    if proposal.needs_surge or (is_only and (prefers or view.safeguards.single_replica == "Surge")):
        candidate.surge = True
        yield from (Refusal(Reason.SURGE_UNSAFE, why) for why in surges.objections(candidate))
    elif prefers:
        candidate.surge = next(surges.objections(candidate), None) is None and not surges.is_in_its_own_way(candidate)
    elif is_only and workload.available_at(view.now) <= 1:
        yield Refusal(Reason.LAST_READY_POD)


def _helps_a_drain(candidate: Candidate) -> bool:
    """A surge off such a node risks nothing. An upgrade cordons many nodes, and may move a pod many times."""
    view = candidate.view
    return candidate.surge and bool(
        (view.nodes.cordoned | view.destinations.being_removed)[view.node_of(candidate.pod)]
    )


def unhealthy_nodes(candidate: Candidate) -> Iterator[Refusal]:
    disrupts = candidate.pod.ready or candidate.proposal.intent is Intent.MOVE
    if candidate.view.nodes_unsettled and disrupts and not _helps_a_drain(candidate):
        yield Refusal(Reason.NODES_UNHEALTHY)


def halt(candidate: Candidate) -> Iterator[Refusal]:
    history, namespace = candidate.view.history, candidate.pod.namespace
    trial = history.next_trial_in(namespace)
    if candidate.pod.ready and trial is not None and candidate.view.now < trial:
        where = f" in the namespace {namespace}" if namespace in history.halts else ""
        yield Refusal(Reason.HALTED, f"the next trial move{where} is at {timestamp(trial)}", trial)


def starting_replacement(candidate: Candidate) -> Iterator[Refusal]:
    if candidate.pod.uid in candidate.view.in_flight.starting_uids:
        yield Refusal(Reason.ONE_AT_A_TIME, "it is itself a replacement that is starting")


def recurrence(candidate: Candidate) -> Iterator[Refusal]:
    if candidate.intent is not Intent.MOVE or _helps_a_drain(candidate):
        return
    view, workload, most = candidate.view, candidate.workload, candidate.view.safeguards.max_recurrences
    for key, severity in candidate.problems.items():
        known = view.history.problems.get(key)
        if known and known.expires > view.now and known.recurrences >= most and severity >= known.severity:
            yield Refusal(Reason.MOVES_UNDONE, f"back {known.recurrences + 1} times; until {timestamp(known.expires)}")
    # An autoscaler's new nodes have new names, so there the problem looks new each time. The workload does not.
    churn = view.history.churn.get(workload.key)
    if churn and churn.expires > view.now and churn.moves >= (most + 1) * max(1, workload.desired):
        yield Refusal(Reason.MOVES_UNDONE, f"its workload moved {churn.moves} times; until {timestamp(churn.expires)}")
