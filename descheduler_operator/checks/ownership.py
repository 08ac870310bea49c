"""The checks that ask the model of owners: would the pod come back, and what would its going cost?"""

from collections.abc import Iterator

from descheduler_operator.checks import quotas
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import is_built_in, workload_key
from descheduler_operator.ledger.history import Intent
from descheduler_operator.owners.base import Due, Harm, Succession
from descheduler_operator.planning.candidate import Candidate, Charge
from descheduler_operator.planning.protections import asks_for_eviction
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.scheduler.filters import fit

_REASONS = {
    Harm.FAILS_JOB: Reason.WOULD_FAIL_JOB,
    Harm.CHANGES_REVISION: Reason.WOULD_CHANGE_REVISION,
    Harm.STOPS_GANG: Reason.GANG,
    Harm.STOPS_MACHINE: Reason.WOULD_STOP_MACHINE,
}


def unknown_owner(candidate: Candidate) -> Iterator[Refusal]:
    owner = candidate.pod.owner
    if owner is None or is_built_in(owner) or owner.kind in candidate.view.safeguards.extra_owner_kinds:
        return
    if not asks_for_eviction(candidate.pod.template):
        yield Refusal(Reason.UNKNOWN_OWNER, owner.kind)


def cost_to_owner(candidate: Candidate) -> Iterator[Refusal]:
    """Machines carry the evict annotation only to be migrated, so it does not allow their shutdown."""
    for harm, why in candidate.succession.costs:
        if harm is Harm.STOPS_MACHINE or not asks_for_eviction(candidate.pod.template):
            yield Refusal(_REASONS[harm], why)


def replacement(candidate: Candidate) -> Iterator[Refusal]:
    """A lifetime or restart rule may end a pod that nobody wants again. A move needs a replacement."""
    succession = candidate.succession
    if succession.due is Due.HELD_UP:
        waits_for_our_move = succession.in_order and candidate.workload.key in candidate.view.in_flight.open_workloads
        if not waits_for_our_move:  # which `turns` then refuses, as mere pacing
            yield Refusal(Reason.NO_REPLACEMENT, succession.outlook.why)
    elif (
        succession.due is Due.NO
        and candidate.proposal.intent is Intent.MOVE
        and not asks_for_eviction(candidate.pod.template)
    ):
        yield Refusal(Reason.NO_REPLACEMENT, succession.outlook.why)
    if succession.due is not Due.NO:
        yield from quotas.taken_by_another(candidate)
        yield from _disk_held_by_another(candidate)
        if candidate.proposal.intent is Intent.MOVE and candidate.pod.template.has_unknown_devices:
            yield Refusal(Reason.CANNOT_SEE, "the devices of its resource claims")


def _disk_held_by_another(candidate: Candidate) -> Iterator[Refusal]:
    """The scheduler would place the replacement on any node that it fits, where it would then never start."""
    pod, view = candidate.pod, candidate.view
    if not pod.template.volumes or pod.phase == "Pending":
        return
    storage, pods = view.snapshot.storage, view.snapshot.pods
    for claim in pod.template.claims:
        if not storage.attaches_to_one_node(pod.template, claim):
            continue
        users = pods.slots_of(user for user, _ in storage.users[f"{pod.namespace}/{claim}"])
        others = [other for other in pods.at(users.tolist()) if other.live and other.node and other.uid != pod.uid]
        if not others or any(other.ready and other.node != pod.node for other in others):  # then it can be shared
            continue
        if (fit(view.moment(pod)) & ~view.nodes.named([pod.node])).any():
            holder = others[0]
            yield Refusal(Reason.NO_REPLACEMENT, f"{holder.name} keeps the ReadWriteOnce disk {claim} on {holder.node}")


def turns(candidate: Candidate) -> Iterator[Refusal | Charge]:
    """The model answers for one eviction. These keep several of one owner's pods from adding up to something else."""
    succession = candidate.succession
    if succession.in_order:
        yield in_order(candidate.workload.key)
    if not asks_for_eviction(candidate.pod.template):
        yield from draws(candidate.pod, succession)
    yield from quotas.shares(candidate)


def in_order(workload: str) -> Charge:
    return Charge(("in order", workload), 1, Refusal(Reason.ONE_AT_A_TIME, "its StatefulSet is OrderedReady"))


def draws(pod: Pod, succession: Succession) -> Iterator[Charge]:
    """What the eviction takes of the little that its direct owner can spare."""
    if pod.owner is None or pod.finished:
        return
    owner = workload_key(pod.namespace, pod.owner)
    if succession.retries_left is not None:
        refusal = Refusal(Reason.ONE_AT_A_TIME, "other evictions take the retries that its Job has left")
        yield Charge(("retry", owner), succession.retries_left, refusal)
    if succession.due is Due.NO:
        yield Charge(("unwanted", owner), 1, Refusal(Reason.ONE_AT_A_TIME, "its owner has just lost another pod"))
