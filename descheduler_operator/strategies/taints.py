"""RemovePodsViolatingNodeTaints."""

import re
from functools import cache, cached_property

import numpy as np

from descheduler_operator.cluster import names
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.wire import Taint, Toleration
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy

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


class RemovePodsViolatingNodeTaints(Strategy[arguments.RemovePodsViolatingNodeTaints]):
    def __init__(self, planner: Planner, args: arguments.RemovePodsViolatingNodeTaints) -> None:
        super().__init__(planner, args)
        self._violated_on = cache(self._nodes_violated)

    def run(self) -> str:
        found = 0
        for node in np.flatnonzero(self.scope.nodes & self._tainted & self.view.candidate_nodes).tolist():
            taints = list(filter(self._counts, self.nodes.records[node].taints))
            pods = filter(self.view.is_candidate, self.pods.on_node(node))
            for pod in sorted(self.within_scope(pods), key=eviction_order):
                if violated := [taint for taint in taints if not pod.template.tolerates(taint)]:
                    found += 1
                    self._move(pod, violated)
        return f"Found {count(found, 'pod')} on a node with a taint that the pod does not tolerate"

    def _move(self, pod: Pod, violated: list[Taint]) -> None:
        ours_to_act_on = [taint for taint in violated if not self._is_anothers(taint)]
        if not ours_to_act_on:
            self.planner.spare(pod, Refusal(Reason.OTHER_ACTOR, violated[0].key))
            return
        proposal = Proposal(
            pod,
            f"it does not tolerate {ours_to_act_on[0]}",
            {"untoleratedTaints": len(ours_to_act_on)},
            gain=~self._violated_on(pod.template.tolerations),
            breaks_hard_rule=any(taint.effect == "NoSchedule" for taint in ours_to_act_on),
        )
        self.planner.propose(proposal)

    def wants_back(self, pod: Pod) -> Mask | None:
        in_scope = self.scope.selects(pod)
        return self._violated_on(pod.template.tolerations) if in_scope else None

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

        return self.scope.nodes & (self.nodes.count_taints(violated) > 0)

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
