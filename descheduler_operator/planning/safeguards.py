"""The safeguards that need no counting: what kind of pod this is, and how its past evictions went."""

from collections.abc import Iterator

from descheduler_operator.cluster.objects import DeploymentStrategy
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.storage import inline_disks
from descheduler_operator.cluster.workloads import Workload, is_built_in
from descheduler_operator.planning.context import Context
from descheduler_operator.planning.history import Intent
from descheduler_operator.planning.protections import asks_for_eviction
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.status import timestamp

DENIED = "Denied"


def may_be_last(context: Context, pod: Pod, intent: Intent) -> bool:
    """Batch work serves nobody, so a lifetime or restart rule may end its only pod."""
    return context.safeguards.single_replica == "Evict" or (pod.template.is_batch and intent is not Intent.MOVE)


def needs_surge(context: Context, pod: Pod, workload: Workload, intent: Intent) -> bool:
    alone = pod.available and workload.desired <= 1 and not may_be_last(context, pod, intent)
    return alone and context.guarded and context.safeguards.single_replica == "Surge"


def backoff(context: Context, workload: Workload) -> Refusal | None:
    """With safeguards off, only a webhook's denial is backed off from."""
    entry = context.history.backoffs.get(workload.key)
    if entry is None or entry.until <= context.now or not (context.guarded or entry.cause == DENIED):
        return None
    reason = Reason.ADMISSION_DENIED if entry.cause == DENIED else Reason.BACKED_OFF
    return Refusal(reason, f"{entry.cause}; left alone until {timestamp(entry.until)}")


def refusals(context: Context, pod: Pod, workload: Workload, intent: Intent) -> Iterator[Refusal]:
    settings = context.safeguards
    if not asks_for_eviction(pod.template):
        if pod.template.is_batch and intent is Intent.MOVE and not settings.move_batch_pods:
            yield Refusal(Reason.BATCH_WORK)
        if pod.owner and not is_built_in(pod.owner) and pod.owner.kind not in settings.extra_owner_kinds:
            yield Refusal(Reason.UNKNOWN_OWNER, pod.owner.kind)
    if workload.in_rollout and not settings.move_during_rollouts:
        yield Refusal(Reason.ROLLOUT)
    if needs_surge(context, pod, workload, intent):
        yield from (Refusal(Reason.SURGE_UNSAFE, why) for why in _against_surging(context, pod, workload))
    elif pod.available and max(workload.desired, workload.available) <= 1 and not may_be_last(context, pod, intent):
        yield Refusal(Reason.LAST_READY_POD)
    yield from _about_the_moment(context, pod, intent)


def _about_the_moment(context: Context, pod: Pod, intent: Intent) -> Iterator[Refusal]:
    if (pod.ready or intent is Intent.MOVE) and context.nodes_unsettled:
        yield Refusal(Reason.NODES_UNHEALTHY)
    trial = context.history.next_trial
    if pod.ready and trial is not None and context.now < trial:
        yield Refusal(Reason.HALTED, f"the next trial move is at {timestamp(trial)}")
    if any(attempt.replacement_uid == pod.uid for attempt in context.open_attempts):
        yield Refusal(Reason.ONE_AT_A_TIME, "it is itself a replacement that is starting")


def recurrence(context: Context, workload: Workload, problems: dict[str, float]) -> Refusal | None:
    most = context.safeguards.max_recurrences
    for key, severity in problems.items():
        known = context.history.problems.get(key)
        if known and known.expires > context.now and known.recurrences >= most and severity >= known.severity:
            return Refusal(Reason.MOVES_UNDONE, f"back {known.recurrences + 1} times; until {timestamp(known.expires)}")
    # An autoscaler's new nodes have new names, so there the problem looks new each time. The workload does not.
    churn = context.history.churn.get(workload.key)
    if churn and churn.expires > context.now and churn.moves >= (most + 1) * max(1, workload.desired):
        return Refusal(Reason.MOVES_UNDONE, f"its workload moved {churn.moves} times; until {timestamp(churn.expires)}")
    return None


def _against_surging(context: Context, pod: Pod, workload: Workload) -> Iterator[str]:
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
    claims = [context.snapshot.storage.claim(pod.template, name) for name in pod.template.claims]
    shareable = all(claim and {"ReadWriteMany", "ReadOnlyMany"} & set(claim.access_modes) for claim in claims)
    if not shareable or not all(read_only for _, read_only in inline_disks(pod.template)):
        yield "it has a volume that only one node can mount"
    if not context.options.can_surge:
        yield "the operator may not patch Deployments: apply deploy/surge"
