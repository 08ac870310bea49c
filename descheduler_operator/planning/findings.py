"""What can be wrong with a cluster, and how to say it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.workloads import Workload
from descheduler_operator.planning.phrases import count

HOT_PERCENT = 85
LIGHT_PERCENT = 30
_MOST_EXAMPLES = 5


class Kind(StrEnum):
    """The most important first. `worth` is how many evictions it is reasonable to spend on curing one case."""

    noun: str
    state: str
    worth: int

    def __new__(cls, name: str, noun: str = "", state: str = "", worth: int = 0) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.noun, kind.state, kind.worth = name, noun, state, worth
        return kind

    LOST_NODE = "NodesNotReady", "NotReady node"
    STRANDED = "PodsOnLostNodes", "pod", "stuck on a lost node"
    ONE_NODE = "AllOnOneNode", "workload", "with every replica on one node", 20
    ONE_ZONE = "AllInOneZone", "workload", "with every replica in one zone", 10
    WAITING_FOR_ROOM = "PendingForRoom", "Pending pod", "waiting only for room", 50
    UNSCHEDULABLE = "PendingBeyondHelp", "Pending pod", "that no move would help"
    CANNOT_START = "CannotStart", "pod", "that cannot start"
    CRASHING = "CrashLooping", "pod", "in a crash loop"
    WRONG_NODE = "NodeAffinityBroken", "pod", "in breach of required node affinity", 5
    TAINTED_NODE = "TaintNotTolerated", "pod", "under an untolerated taint", 5
    NEAR_A_RIVAL = "AntiAffinityBroken", "pod", "in breach of pod anti-affinity", 5
    FAR_FROM_PARTNER = "PodAffinityBroken", "pod", "in breach of pod affinity", 5
    SKEWED = "SpreadSkewed", "workload", "skewed past maxSkew", 20
    HOT_BY_USAGE = "HotByUsage", "node", f"over {HOT_PERCENT}% used", 20
    HOT_BY_REQUESTS = "HotByRequests", "node", f"over {HOT_PERCENT}% requested", 10
    ONLY_ON_SPOT = "AllOnSpot", "workload", "wholly on spot nodes"
    OFF_PREFERRED = "OffPreferredNodes", "pod", "not on a preferred node", 3
    FREEABLE = "FreeableNodes", "node", "light enough to be freed", 20
    MISLEADING_REQUESTS = "RequestsDisagreeWithUsage", "node", "whose requests and usage are far apart"
    STRICT_BUDGET = "BudgetsNeverAllow", "disruption budget", "too strict ever to allow an eviction"
    BLOCKS_DRAIN = "PodsBlockDrain", "pod", "in the way of a drain"
    FAILED = "FailedPods", "failed pod", "left behind", 2

    @property
    def label(self) -> str:
        return f"{self.noun[0].upper()}{self.noun[1:]}s {self.state}".strip()

    def of(self, number: int) -> str:
        return f"{count(number, self.noun)} {self.state}".strip()


class Case(NamedTuple):
    name: str
    namespaces: tuple[str, ...]  # for a node, those of its pods
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.detail})" if self.detail else self.name

    @classmethod
    def of_pod(cls, pod: Pod, detail: str = "") -> Self:
        return cls(pod.key, (pod.namespace,), detail)

    @classmethod
    def of_workload(cls, workload: Workload, detail: str = "") -> Self:
        return cls(workload.key, (workload.namespace,), detail)

    @classmethod
    def of_node(cls, snapshot: Snapshot, node: int, detail: str = "") -> Self:
        namespaces = {pod.namespace for pod in snapshot.pods.on_node(node) if pod.is_tenant}
        return cls(snapshot.nodes.names[node], tuple(sorted(namespaces)), detail)


Survey = Mapping[Kind, list[Case]]  # every kind, each with its worst cases first


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: Kind
    cases: list[Case]
    left: int  # at the end of a simulation, with any cases that are new by then
    cost: str = ""

    @property
    def count(self) -> int:
        return len(self.cases)

    @property
    def fixable(self) -> int:
        return max(0, self.count - self.left)

    @property
    def summary(self) -> str:
        return f"{self.kind.of(self.count)}, costing {self.cost}" if self.cost else self.kind.of(self.count)

    @property
    def examples(self) -> list[str]:
        return [str(case) for case in self.cases[:_MOST_EXAMPLES]]

    @property
    def namespaces(self) -> list[str]:
        """Those with the most cases first."""
        cases = Counter(namespace for case in self.cases for namespace in case.namespaces)
        return sorted(cases, key=lambda namespace: (-cases[namespace], namespace))
