"""What a concern is: one thing that can be wrong with a cluster, and its cure."""

from collections.abc import Iterable, Iterator

import numpy as np
from propcache import cached_property

from descheduler_operator.cluster.nodes import Figures, Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.objectives.node_classes import Bands
from descheduler_operator.planning.findings import Case, Kind
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.planner import Planner
from descheduler_operator.planning.proposal import Decision, Proposal
from descheduler_operator.planning.protections import eviction_order
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.objectives import Objective

# Of a wide workload's pods, only so many are compared by what else their going would help.
_MOST_COMPARED = 24


class Concern:
    """It lives for one cycle, reads `view`, and proposes pods to `planner`.

    Every recheck makes all of a policy's concerns anew, so making one must cost next to nothing.
    """

    objective: Objective
    about = ""  # what a move would harm, such as "its topology spread"
    bands: Bands | None = None  # how it classes nodes, if it does

    def __init__(self, planner: Planner) -> None:
        self.planner, self.notebook, self.view, self.scope = planner, planner.notebook, planner.view, planner.scope
        self.nodes, self.pods = planner.view.nodes, planner.view.snapshot.pods

    def cases(self) -> Iterable[tuple[Kind, Case]]:
        """Its findings in the whole cluster, the worst first. They are asked for before any move."""
        return ()

    def change(self, pod: Pod) -> Figures | None:
        """By node, how it would change if the pod were there. Below zero is better. None when it does not care."""
        return None

    def cure(self) -> str:
        """Propose pods to the planner, and say what was found in a sentence without its full stop."""
        raise NotImplementedError

    def proposal(self, pod: Pod) -> Proposal | None:
        """What it would ask for this pod now, if anything."""
        return None

    def again(self, pod: Pod) -> bool:
        """Propose a pod of an earlier plan once more, if it is still wanted. Gives whether it may go."""
        proposal = self.proposal(pod) if self.within_scope([pod], finished=True) else None
        return proposal is not None and self.planner.propose(proposal).accepted

    def looks_at(self, pod: Pod) -> bool:
        return self.scope.covers(pod)

    def why_unseen(self, pod: Pod) -> str:
        """For `explain`, after the cure: why it did not look at the pod. Empty when it did."""
        return "" if self.looks_at(pod) else self.scope.why_not_covered(pod)

    def is_owned_by(self, pod: Pod, kinds: list[str]) -> bool:
        """Directly, or at the top."""
        return bool(kinds) and not self.view.owner_kinds(pod).isdisjoint(kinds)

    def within_scope(self, pods: Iterable[Pod], *, finished: bool = False) -> list[Pod]:
        """Those on its nodes and in its scope that are not leaving already, in a fixed order."""
        is_evicted = self.view.is_evicted
        present = (p for p in pods if not p.terminating and (finished or not p.finished) and not is_evicted(p))
        wanted = filter(self.planner.is_worth_a_look, filter(self.looks_at, present))
        return sorted(wanted, key=lambda pod: (pod.namespace, pod.name))

    def best_first(self, pods: Iterable[Pod], cures_on: Mask) -> list[Pod]:
        """Pods that would cure as much as one another: by their teams' wishes, then by what else their going helps."""
        pods = sorted(pods, key=eviction_order)

        def order(pod: Pod) -> tuple[object, ...]:
            effects = self.planner.side_effects(pod, self)
            return *eviction_order(pod)[:-1], 0 if effects is None else np.min(effects, where=cures_on, initial=np.inf)

        compared = pods[:_MOST_COMPARED]
        if len(pods) < 2 or not any(map(self.planner.has_a_turn, compared)):
            return pods
        return sorted(compared, key=order) + pods[_MOST_COMPARED:]


class PodConcern(Concern):
    """One whose cases are single pods, each cured by its own move."""

    kind: Kind
    state: str  # as in "Found 3 pods ..."

    def find(self) -> Iterable[Pod]:
        """The pods of the whole cluster that are misplaced."""
        raise NotImplementedError

    @cached_property
    def misplaced(self) -> list[Pod]:
        return list(self.find())

    def cases(self) -> Iterator[tuple[Kind, Case]]:
        for pod in sorted(self.misplaced, key=lambda pod: pod.key):
            if pod.is_tenant and self.nodes.ready[self.view.node_of(pod)]:
                yield self.kind, Case.of_pod(pod)

    def cure(self) -> str:
        pods = sorted(self.within_scope(self.misplaced), key=self.order)
        for pod in pods:
            # Looking again matters: an earlier move may have cured this case too.
            decision = self.planner.propose(proposal) if (proposal := self.proposal(pod)) else Decision()
            if decision.refused_for(Reason.NOT_IDLE) and not self.view.options.is_read:
                break  # one such pod is enough to bring on another cycle
        return f"Found {count(len(pods), 'pod')} {self.state}"

    def order(self, pod: Pod) -> tuple[object, ...]:
        return eviction_order(pod)


def room_taken(pod: Pod) -> tuple[int, int]:
    """Where room is short, curing the small cases first cures the most."""
    return pod.template.asks.get("cpu", 0), pod.template.asks.get("memory", 0)
