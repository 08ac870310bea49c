"""Every way in which an upstream policy behaves differently here. The migration page lists them all."""

from collections.abc import Callable
from typing import Any, NamedTuple

from descheduler_operator.policy.evictor import DefaultEvictor
from descheduler_operator.policy.spec import Spec


class Difference(NamedTuple):
    name: str
    text: str
    # Whether it changes what this policy does on an ordinary cluster. Most show only in a rare case, or a close call.
    matters_to: Callable[[Spec], object] = lambda _: False


def _runs(*endings: str, when: Callable[[Any], object] = lambda _: True) -> Callable[[Spec], bool]:
    return lambda spec: any(step.name.endswith(endings) and when(step.args) for step in spec.steps())


def _evictor(when: Callable[[DefaultEvictor], object]) -> Callable[[Spec], bool]:
    return lambda spec: any(when(profile.evictor) for profile in spec.profiles)


def _evicts_running_pods(spec: Spec) -> bool:
    return any(step.name != "RemoveFailedPods" for step in spec.steps())


_moves_pods = _runs("Utilization", "Duplicates", "SpreadConstraint", "Affinity", "Taints")

WITH_SAFEGUARDS = (
    Difference(
        "pacing",
        "At most 25% of a workload, or one pod, is unavailable at once, so a large change takes several cycles.",
        _evicts_running_pods,
    ),
    Difference(
        "last-ready",
        "A workload's last Ready pod stays, unless safeguards.singleReplica is Evict or Surge, it is batch work under "
        "a lifetime or restart rule, or it is a virtual machine that migrates.",
        _evicts_running_pods,
    ),
    Difference(
        "forecast",
        "A pod is moved only if its replacement is forecast to land somewhere better, whatever nodeFit says.",
        _moves_pods,
    ),
    Difference(
        "left-alone",
        "Running batch pods, pods of unknown owners and workloads in a rollout are not moved.",
        _moves_pods,
    ),
    Difference(
        "owners",
        "A pod stays if its replacement would be held up, or if its eviction would fail a Job, change a revision, "
        "stop a gang or shut a virtual machine down.",
    ),
    Difference(
        "back-off", "A workload is left alone for a while after its replacement returns, stays Pending or fails."
    ),
    Difference("unhealthy-nodes", "Moves stop while more than 30% of the nodes are NotReady or cordoned."),
    Difference(
        "other-actors",
        "An autoscaler's, shutdown, pressure or not-ready taint drains nothing unless includedTaints names it.",
    ),
    Difference(
        "fewest",
        "LowNodeUtilization takes the fewest pods that reach the target, not simply the lowest priorities.",
        _runs("LowNodeUtilization"),
    ),
    Difference(
        "whole-nodes",
        "HighNodeUtilization empties whole nodes or none, and needs steering under the default scheduler.",
        _runs("HighNodeUtilization"),
    ),
    Difference("kept-nodes", "HighNodeUtilization does not empty a node that its autoscaler is told to keep."),
    Difference(
        "starting", "A pod that is starting is not moved for balance or a preference until it is Ready, or has failed."
    ),
    Difference("lost-nodes", "Finished pods on a NotReady or deleted node are cleaned up too."),
)
ALWAYS = (
    Difference(
        "opt-outs", "karpenter.sh/do-not-disrupt, safe-to-evict=false and our do-not-evict annotation spare a pod."
    ),
    Difference(
        "evict-annotation",
        "The evict annotation counts as absent when false, and never applies to a mirror or terminating pod.",
    ),
    Difference("once", "A pod is evicted at most once in a cycle, and only while its UID is unchanged."),
    Difference("ties", "Ties break the same way every time: by pod-deletion-cost, then by name."),
    Difference(
        "top-level-owners",
        "excludeOwnerKinds matches the top-level owner too, so Deployment and CronJob work.",
        _runs("Duplicates", "FailedPods", when=lambda args: {"Deployment", "CronJob"} & {*args.exclude_owner_kinds}),
    ),
    Difference("one-node", "With a single ready node, clean-up and restart rules still run."),
    Difference(
        "disabled",
        "A plugin under disabled does not run.",
        lambda spec: any(p.plugins.balance.disabled or p.plugins.deschedule.disabled for p in spec.profiles),
    ),
    Difference(
        "budgets-seen",
        "PodsWithoutPDB protects only pods that really have no budget.",
        _evictor(lambda e: "PodsWithoutPDB" in e.protections),
    ),
    Difference(
        "priority-class", "priorityThreshold.name is looked up in every cycle, and system-node-critical is allowed."
    ),
    Difference(
        "fit",
        "The fit test has the scheduler's default filters. It judges the replacement, and books room for it.",
    ),
    Difference(
        "fit-scope", "nodeFit counts only nodes within the policy's nodeSelector, and does not hold finished pods."
    ),
    Difference(
        "soft-taints",
        "A PreferNoSchedule taint never rules out a destination, and one toleration can cover several taints.",
    ),
    Difference(
        "destinations", "A pod goes only if it fits a destination, and is no larger than all their room below target."
    ),
    Difference("source-order", "Sources are ranked by percent over target, not by bytes of memory."),
    Difference("exact", "At or below a threshold is computed exactly: 550m of 1000m is at 55."),
    Difference("empty-pool", "A resource that the destinations lack stops only the pods that need it."),
    Difference("only-thresholding", "OnlyThresholdingResources sees pod-level requests, and a pods threshold."),
    Difference("missing-readings", "A node without a fresh reading is left out, and the others are still balanced."),
    Difference(
        "one-per-reading",
        "With Prometheus, one pod leaves a node for each reading, whatever evictionLimits.node allows.",
        lambda spec: spec.queries,
    ),
    Difference(
        "tokens",
        "The Prometheus Secret must be in the operator's namespace, and our own token needs --send-token-to.",
        lambda spec: spec.queries,
    ),
    Difference(
        "authorities",
        "Prometheus's certificate is checked against caBundle, or else the system's authorities, not the cluster's.",
        lambda spec: spec.queries,
    ),
    Difference(
        "spread-counts",
        "Topology spread counts pods and domains as the scheduler does, protected pods and minDomains included.",
    ),
    Difference(
        "spread-order", "Topology spread evicts the lowest priority first, and goes on until the constraint holds."
    ),
    Difference(
        "anti-affinity",
        "Anti-affinity follows the scheduler: namespaceSelector, namesakes, unlabelled nodes, and peers out of scope.",
    ),
    Difference("terminating-peers", "Anti-affinity ignores a peer that is shutting down."),
    Difference("preferred-fit", "Preferred node affinity evicts a pod only if it fits the better node."),
    Difference(
        "cordon",
        "A cordon drains nothing unless includedTaints names it, and an empty includedTaints means all taints.",
        _runs("Taints", when=lambda args: not args.included_taints),
    ),
    Difference(
        "unscheduled",
        "PodLifeTime with the state Pending also sees unscheduled pods.",
        _runs("PodLifeTime", when=lambda args: "Pending" in args.states),
    ),
    Difference(
        "background",
        "An eviction that a webhook finishes needs no feature gate, and does not expire while in progress.",
    ),
)


def differences(spec: Spec) -> list[Difference]:
    """The few that change this policy's result."""
    in_force = WITH_SAFEGUARDS + ALWAYS if spec.safeguards.enabled else ALWAYS
    return [difference for difference in in_force if difference.matters_to(spec)]
