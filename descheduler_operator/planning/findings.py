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
_MOST_EXAMPLES = 5


class Kind(StrEnum):
    """The most important first."""

    noun: str
    state: str

    def __new__(cls, name: str, noun: str = "", state: str = "") -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.noun, kind.state = name, noun, state
        return kind

    LOST_NODE = "NodesNotReady", "NotReady node"
    STRANDED = "PodsOnLostNodes", "pod", "stuck on a lost node"
    HOLDS_UP_DRAIN = "PodsHoldUpDrain", "pod", "that a drain under way cannot move safely"
    ONE_NODE = "AllOnOneNode", "workload", "with every replica on one node"
    ONE_ZONE = "AllInOneZone", "workload", "with every replica in one zone"
    WAITING_FOR_ROOM = "PendingForRoom", "Pending pod", "waiting only for room"
    UNSCHEDULABLE = "PendingBeyondHelp", "Pending pod", "that no move would help"
    CANNOT_START = "CannotStart", "pod", "that cannot start"
    CRASHING = "CrashLooping", "pod", "in a crash loop"
    WRONG_NODE = "NodeAffinityBroken", "pod", "in breach of required node affinity"
    TAINTED_NODE = "TaintNotTolerated", "pod", "under an untolerated taint"
    NEAR_A_RIVAL = "AntiAffinityBroken", "pod", "in breach of pod anti-affinity"
    FAR_FROM_PARTNER = "PodAffinityBroken", "pod", "in breach of pod affinity"
    SKEWED = "SpreadSkewed", "workload", "skewed past maxSkew"
    TOO_CLOSE = "PreferredAntiAffinityBroken", "pod", "in breach of preferred anti-affinity"
    HOT_BY_USAGE = "HotByUsage", "node", f"over {HOT_PERCENT}% used"
    HOT_BY_REQUESTS = "HotByRequests", "node", f"over {HOT_PERCENT}% requested"
    ONLY_ON_SPOT = "AllOnSpot", "workload", "wholly on spot nodes"
    OFF_PREFERRED = "OffPreferredNodes", "pod", "not on a preferred node"
    FREEABLE = "FreeableNodes", "node", "light enough to be freed"
    MISLEADING_REQUESTS = "RequestsDisagreeWithUsage", "node", "whose requests and usage are far apart"
    STRICT_BUDGET = "BudgetsNeverAllow", "disruption budget", "too strict ever to allow an eviction"
    BLOCKS_DRAIN = "PodsBlockDrain", "pod", "in the way of a drain"
    FAILED = "FailedPods", "failed pod", "left behind"

    @property
    def label(self) -> str:
        return f"{self.noun[0].upper()}{self.noun[1:]}s {self.state}".strip()

    @property
    def is_about_nodes(self) -> bool:
        return self.noun.endswith("node")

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
    fixable: int  # by a simulation, net of the cases that it brings about
    cost: str = ""

    @property
    def count(self) -> int:
        return len(self.cases)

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
