"""The concern of `drain`: every pod of some nodes has to go."""

from collections.abc import Iterable
from typing import cast

import numpy as np

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.objectives.concern import Concern
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.scheduler.filters import fit


def _has_to_go(pod: Pod, spec: DrainSpec) -> bool:
    return not (pod.is_daemon or pod.is_static) and selectors.matches(spec.pod_selector, pod.template.labels)


def holding(pods: Iterable[Pod], spec: DrainSpec) -> list[Pod]:
    """Those that keep the drain from being over. A finished pod is cleared away if it may be, and holds nothing."""
    return [pod for pod in pods if pod.node in spec.nodes and _has_to_go(pod, spec) and not pod.finished]


def left_detached(snapshot: Snapshot, spec: DrainSpec) -> list[Pod]:
    """By a drain that was killed, or by another's handover that is under way."""
    return [pod for pod in holding(snapshot.pods.records, spec) if pod.detached and pod.live]


class Drain(Concern):
    objective = Objective.DRAINS

    def cure(self) -> str:
        spec = cast(DrainSpec, self.view.spec)
        nodes = np.flatnonzero(self.nodes.named(spec.nodes)).tolist()
        present = (pod for node in nodes for pod in self.pods.on_node(node))
        pods = self.within_scope((pod for pod in present if _has_to_go(pod, spec)), finished=True)
        for pod in sorted(pods, key=self._hardest_first):
            self.planner.propose(self.proposal(pod))
        return f"Found {count(len(pods), 'pod')} on the nodes to drain"

    def proposal(self, pod: Pod) -> Proposal:
        return Proposal(pod, f"{pod.node} is being drained", breaks_hard_rule=True)

    def _hardest_first(self, pod: Pod) -> tuple[int, ...]:
        """Where room is short, a pod with a choice must not take the only place of another."""
        asks = pod.template.asks
        return int(fit(self.view.moment(pod)).sum()), -asks.get("cpu", 0), -asks.get("memory", 0)
