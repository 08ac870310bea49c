"""Why a pod was left where it is. Status, events, metrics, logs and the CLI share these names."""

from enum import StrEnum
from typing import NoReturn, Self

from msgspec import Struct

EVICTOR = "DefaultEvictor's"


class Reason(StrEnum):
    """Each reason has what it says of a pod, and the setting that would change the result."""

    meaning: str
    hint: str

    def __new__(cls, name: str, meaning: str = "", hint: str = "") -> Self:
        reason = str.__new__(cls, name)
        reason._value_, reason.meaning, reason.hint = name, meaning, hint
        return reason

    # Protections
    MIRROR_POD = "MirrorPod", "is a static pod, which only its kubelet can move", "Move its manifest."
    TERMINATING = "Terminating", "is already shutting down", "Nothing to change."
    UNREADABLE = "Unreadable", "has a field that we cannot read", "Correct the object named in Degraded."
    OPTED_OUT = "OptedOut", "opts out of eviction", "Remove the annotation from the pod, its workload or its namespace."
    PROTECTED_HOURS = (
        "ProtectedHours",
        "is in the hours that protect-during names",
        "Wait, or change the annotation on the pod, its workload or its namespace.",
    )
    BAD_ANNOTATION = "UnreadableAnnotation", "has an annotation that we cannot read", "Write it as the message shows."
    SYSTEM_CRITICAL = (
        "SystemCriticalPods",
        "has a priority at or above the threshold",
        f"Add SystemCriticalPods to {EVICTOR} podProtections.defaultDisabled, or raise your priorityThreshold.",
    )
    BARE_POD = (
        "BarePods",
        "has no owner to replace it",
        "For failed pods, add FailedBarePods to podProtections.defaultDisabled.",
    )
    LOCAL_STORAGE = (
        "PodsWithLocalStorage",
        "has an emptyDir or hostPath volume",
        "Add PodsWithLocalStorage to podProtections.defaultDisabled, or name scratch volumes in "
        "podProtections.config.PodsWithLocalStorage.",
    )
    DAEMON_SET = ("DaemonSetPods", "belongs to a DaemonSet", "Add DaemonSetPods to podProtections.defaultDisabled.")
    CLAIM = "PodsWithPVC", "has a volume claim", "Remove PodsWithPVC from podProtections.extraEnabled."
    NO_BUDGET = (
        "PodsWithoutPDB",
        "has no disruption budget",
        "Give it one, or remove PodsWithoutPDB from podProtections.extraEnabled.",
    )
    RESOURCE_CLAIMS = (
        "PodsWithResourceClaims",
        "has resource claims",
        "Remove PodsWithResourceClaims from podProtections.extraEnabled.",
    )
    NOT_SELECTED = (
        "NotSelected",
        "is outside the policy's selectors",
        "Widen the namespaces, labelSelector or ownerKinds of the strategy, or the selectors of DefaultEvictor.",
    )
    MIN_REPLICAS = "MinReplicas", "has too few replicas", f"Lower {EVICTOR} minReplicas."
    MIN_POD_AGE = "MinPodAge", "is too young", f"Lower {EVICTOR} minPodAge."

    # Limits
    TOTAL_LIMIT = "TotalLimit", "is past the cycle's limit", "Raise maxNoOfPodsToEvictTotal."
    NODE_LIMIT = ("NodeLimit", "is past its node's limit", "Raise maxNoOfPodsToEvictPerNode or evictionLimits.node.")
    NAMESPACE_LIMIT = ("NamespaceLimit", "is past its namespace's limit", "Raise maxNoOfPodsToEvictPerNamespace.")
    BUDGET_SPENT = "BudgetSpent", "is past a budget of the policy", "Wait, or raise the max in spec.budgets."
    JUST_STARTED = (
        "JustStarted",
        "started during this interval, and no pod is restarted twice in one",
        "Wait for the next interval.",
    )
    NOT_IDLE = (
        "NotIdle",
        "must wait while higher objectives, or the profiles before its own, move pods",
        "Wait for a later cycle, or take whenIdle off the profile.",
    )

    # Safeguards
    NODE_LOST = (
        "NodeLost",
        "is on a lost node, where no kubelet can confirm that it has stopped",
        "Repair or delete the node, and Kubernetes removes its pods. We never force a deletion.",
    )
    BATCH_WORK = "BatchWork", "is batch work that would lose its progress", "Set safeguards.moveBatchPods."
    UNKNOWN_OWNER = (
        "UnknownOwner",
        "has an owner that is not a built-in kind of workload",
        "Add the kind to safeguards.extraOwnerKinds.",
    )
    CANNOT_SEE = (
        "CannotSee",
        "has an owner, volumes or devices that we may not read",
        "Grant the rights in deploy/rbac.yaml.",
    )
    ROLLOUT = "Rollout", "belongs to a workload in a rollout", "Wait, or set safeguards.moveDuringRollouts."
    SCALING = (
        "Scaling",
        "belongs to a workload that is being scaled",
        "Wait, or change the minReplicas or maxReplicas of its HorizontalPodAutoscaler.",
    )
    GANG = (
        "Gang",
        "is in a group of pods that may stop or stall without it",
        "If the group can bear it, annotate its pods with descheduler.alpha.kubernetes.io/evict.",
    )
    WOULD_FAIL_JOB = (
        "WouldFailJob",
        "would fail its Job if evicted",
        "Begin the Job's podFailurePolicy with a rule that ignores DisruptionTarget, or raise its backoffLimit. "
        "To end the Job, annotate the pod with descheduler.alpha.kubernetes.io/evict.",
    )
    WOULD_CHANGE_REVISION = (
        "WouldChangeRevision",
        "would come back at another revision",
        "Finish or undo its owner's update, or annotate the pod with descheduler.alpha.kubernetes.io/evict.",
    )
    WOULD_STOP_MACHINE = (
        "WouldStopMachine",
        "runs a virtual machine that an eviction would shut down",
        "Make the machine migratable, with evictionStrategy LiveMigrate, and let the operator list "
        "virtualmachineinstances.",
    )
    NO_REPLACEMENT = (
        "NoReplacement",
        "would not be replaced now",
        "Wait, or put right what the message names.",
    )
    STARTING = (
        "StillStarting",
        "is still starting, and a move would throw that work away",
        "Wait until it is Ready, or until safeguards.readyTimeout has passed.",
    )
    LAST_READY_POD = (
        "LastReadyPod",
        "is its workload's last Ready pod",
        "Add a replica, or set safeguards.singleReplica to Surge or Evict.",
    )
    SURGE_UNSAFE = (
        "SurgeUnsafe",
        "cannot be surged without a gap in service",
        "Change what the message names, or set safeguards.singleReplica to Evict.",
    )
    MAX_UNAVAILABLE = (
        "MaxUnavailable",
        "must wait until more of its workload is Ready",
        "Wait for a later cycle, or raise safeguards.maxUnavailablePerWorkload.",
    )
    DISRUPTION_BUDGET = (
        "DisruptionBudget",
        "is held by a disruption budget",
        "Wait for a later cycle, or loosen the PodDisruptionBudget.",
    )
    ONE_AT_A_TIME = (
        "OneAtATime",
        "must wait for the result of another move",
        "Wait for a later cycle. For another scheduler, name its profile in schedulers.",
    )
    BACKED_OFF = (
        "BackedOff",
        "belongs to a workload whose last eviction went badly",
        "See recentEvictions. The wait is safeguards.initialBackoff, doubled each time.",
    )
    MOVES_UNDONE = (
        "MovesUndone",
        "is part of a problem that keeps coming back: something is undoing our moves, or they keep missing",
        "Look for an autoscaler, scheduler or policy with the opposite aim, or raise safeguards.maxRecurrences.",
    )
    HALTED = (
        "Halted",
        "stays because the cluster seems unable to start pods",
        "Find why replacements do not start; one good trial move lifts this. See safeguards.haltAfterFailures.",
    )
    NODES_UNHEALTHY = (
        "NodesUnhealthy",
        "stays because many nodes are, or just were, NotReady or cordoned",
        "Wait, or change safeguards.maxUnhealthyNodes or safeguards.settleTime.",
    )
    OTHER_ACTOR = (
        "TaintOfAnotherActor",
        "is on a node that is cordoned, starting, under pressure, shutting down or in an autoscaler's hands",
        "Name the taint in includedTaints to drain such nodes.",
    )
    ADMISSION_DENIED = "AdmissionDenied", "was refused by an admission webhook", "Ask the webhook's owner."

    # The forecast
    NO_PLACE = (
        "NoPlace",
        "fits on no other node",
        "Add room. For a pod that breaks a hard rule, safeguards.assumeNodeProvisioning lets an autoscaler do so.",
    )
    NO_RELIEF = (
        "NoRelief",
        "uses none of what is over target, so moving it relieves nothing",
        "Give the pods requests, or judge measured load with metricsUtilization.",
    )
    NO_GAIN = (
        "NoGain",
        "fits on no node where it would be better placed",
        "Add room where it is wanted, or loosen the strategy's thresholds.",
    )
    WOULD_RETURN = (
        "WouldReturn",
        "would be put back on the same node",
        "Change the preference that the message names.",
    )
    WOULD_LAND_BADLY = (
        "WouldLandBadly",
        "would be put on a node that is no better",
        "Change the preference that the message names.",
    )
    NEEDS_STEERING = (
        "NeedsSteering",
        "would be put back, or somewhere no better, unless the scheduler is steered",
        "Set steering.mode to SoftTaint.",
    )
    CONFLICT = (
        "StrategiesConflict",
        "fits only where it would harm something that ranks as high or higher",
        "Add room where it would harm nothing, or change the rule that the message names.",
    )
    NODE_HELD = (
        "NodeHeld",
        "shares its node with a pod that cannot move, so moving it frees nothing",
        "See the pod that holds the node in status.",
    )
    SAVES_TOO_LITTLE = (
        "SavesTooLittle",
        "is on a node that costs too little for the evictions that would empty it",
        "Lower minSavingsPerEviction, or correct spec.costs.",
    )
    NODE_FILLED = (
        "NodeFilled",
        "is on a node that consolidation lately moved pods to, and those do not move twice",
        "Wait for safeguards.recurrenceWindow to pass.",
    )
    NODE_KEPT = (
        "NodeKept",
        "is on a node that its autoscaler will keep, so moving it frees nothing",
        "See the autoscaler's settings for the node or its pool, as the message names them.",
    )
    NOT_EXAMINED = (
        "NotExamined",
        "was not forecast, since this cycle had already forecast so many others",
        "Wait for a later cycle, or resolve the commonest other reason.",
    )


# Only a new interval cures these.
ABOUT_THE_LANDING = frozenset(
    {
        Reason.NO_GAIN,
        Reason.NO_PLACE,
        Reason.NEEDS_STEERING,
        Reason.WOULD_LAND_BADLY,
        Reason.WOULD_RETURN,
        Reason.CONFLICT,
    }
)
LIMITS = frozenset({Reason.TOTAL_LIMIT, Reason.NODE_LIMIT, Reason.NAMESPACE_LIMIT})
# Waiting cures these, so a goal that meets one is kept for a later cycle.
PACING = frozenset(
    {
        *LIMITS,
        Reason.MAX_UNAVAILABLE,
        Reason.DISRUPTION_BUDGET,
        Reason.ONE_AT_A_TIME,
        Reason.STARTING,
        Reason.NOT_EXAMINED,
    }
)


class Refusal(Struct, frozen=True):
    """A reason, with the particulars of one pod."""

    reason: Reason
    detail: str = ""
    until: float | None = None  # when time alone lifts it, where that is known

    def __bool__(self) -> NoReturn:
        raise TypeError("a Refusal is neither true nor false: compare it with None, or ask its Decision")

    @property
    def message(self) -> str:
        return f"{self.reason.meaning} ({self.detail})" if self.detail else self.reason.meaning
