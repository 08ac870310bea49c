"""Pods on nodes whose taints they do not tolerate."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.wire import Taint, Toleration
from descheduler_operator.objectives.concern import PodConcern
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import arguments
from descheduler_operator.policy.objectives import Objective

# Taints that another actor sets and lifts by itself, while it starts, stops, drains or relieves the node.
_OTHER_ACTORS = (
    *names.REMOVAL_TAINTS,
    names.DELETION_CANDIDATE_TAINT,
    names.UNSCHEDULABLE_TAINT,
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "karpenter.sh/unregistered",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "readiness.k8s.io/",
    "weave.works/kured-node-reboot",
)
# Node agents name their start-up taints alike: cni.istio.io/not-ready, ebs.csi.aws.com/agent-not-ready, and so on.
_UNTIL_AN_AGENT_RUNS = re.compile(r"(not[-_]?ready|uninitialized)$", re.IGNORECASE)


class Taints(PodConcern):
    objective, kind, about = Objective.RULES, Kind.TAINTED_NODE, "a taint that it does not tolerate"
    state = "on a node with a taint that the pod does not tolerate"

    def __init__(self, planner: Planner, args: arguments.RemovePodsViolatingNodeTaints) -> None:
        super().__init__(planner)
        self.args = args
        self._violated_on = cache(self._nodes_violated)

    def find(self) -> Iterator[Pod]:
        for node in np.flatnonzero(self.scope.watched & self._tainted).tolist():
            yield from filter(self._violated, self.pods.on_node(node))

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        ours = {pod.key for pod in self.misplaced if not all(map(self._is_anothers, self._violated(pod)))}
        return (entry for entry in super().cases() if entry[1].name in ours)

    def order(self, pod: Pod) -> tuple[object, ...]:
        return pod.node, *eviction_order(pod)

    def proposal(self, pod: Pod) -> Proposal | None:
        violated = self._violated(pod)
        ours_to_act_on = [taint for taint in violated if not self._is_anothers(taint)]
        if not ours_to_act_on:
            if violated:
                self.planner.spare(pod, Refusal(Reason.OTHER_ACTOR, violated[0].key))
            return None
        return Proposal(
            pod,
            f"it does not tolerate {ours_to_act_on[0]}",
            {"untoleratedTaints": len(ours_to_act_on)},
            gain=~self._violated_on(pod.template.tolerations),
            breaks_hard_rule=any(taint.effect == "NoSchedule" for taint in ours_to_act_on),
        )

    def change(self, pod: Pod) -> Figures | None:
        if not np.count_nonzero(self._tainted) or not self.scope.selects(pod):
            return None
        violated = self._violated_on(pod.template.tolerations)
        return np.where(violated, 1.0, -float(violated[self.view.node_of(pod)]))

    def _violated(self, pod: Pod) -> list[Taint]:
        taints = self.nodes.records[self.view.node_of(pod)].taints
        return [taint for taint in taints if self._counts(taint) and not pod.template.tolerates(taint)]

    @cached_property
    def _tainted(self) -> Mask:
        return self.nodes.count_taints(self._counts) > 0

    def _nodes_violated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        def violated(taint: Taint) -> bool:
            return (
                self._counts(taint)
                and not self._is_anothers(taint)
                and not any(t.tolerates(taint) for t in tolerations)
            )

        return self.scope.watched & (self.nodes.count_taints(violated) > 0)

    def _counts(self, taint: Taint) -> bool:
        args, spellings = self.args, {taint.key, f"{taint.key}={taint.value}" if taint.value else taint.key}
        if taint.effect != "NoSchedule" and not (
            taint.effect == "PreferNoSchedule" and args.include_prefer_no_schedule
        ):
            return False
        return (
            not spellings.isdisjoint(args.included_taints)
            if args.included_taints
            else spellings.isdisjoint(args.excluded_taints)
        )

    def _is_anothers(self, taint: Taint) -> bool:
        return not self.args.included_taints and self._comes_and_goes(taint)

    def _comes_and_goes(self, taint: Taint) -> bool:
        return taint.key.startswith(_OTHER_ACTORS) or _UNTIL_AN_AGENT_RUNS.search(taint.key) is not None
