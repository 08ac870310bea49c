"""What autoscalers publish: Karpenter's two kinds, and the ConfigMap in which Cluster Autoscaler writes its status."""

from datetime import datetime

from msgspec import field

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.quantities import amounts

STATUS_NAMESPACE, STATUS_NAME = "kube-system", "cluster-autoscaler-status"


class NodeBudget(wire.Wire):
    nodes: str = "10%"
    reasons: list[str] = []
    schedule: str = ""


class _Disruption(wire.Wire):
    consolidation_policy: str = "WhenEmptyOrUnderutilized"
    consolidate_after: str = "0s"
    budgets: list[NodeBudget] = []


class _PoolSpec(wire.Wire):
    replicas: int | None = None
    disruption: _Disruption = field(default_factory=_Disruption)


class NodePool(wire.Object):
    spec: _PoolSpec = field(default_factory=_PoolSpec)


class _ClaimSpec(wire.Wire):
    taints: tuple[wire.Taint, ...] = ()


class _ClaimStatus(wire.Wire):
    node_name: str = ""
    allocatable: wire.Quantities = {}
    last_pod_event_time: datetime | None = None


class NodeClaim(wire.Object):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _ClaimStatus = field(default_factory=_ClaimStatus)

    def __post_init__(self) -> None:
        amounts(self.status.allocatable)


class _StatusData(wire.Wire):
    status: str = ""


class StatusMap(wire.Object):
    data: _StatusData = field(default_factory=_StatusData)

    def __post_init__(self) -> None:
        """A dump may hold any ConfigMap, and no other's data may reach a snapshot."""
        if self.metadata.name != STATUS_NAME:
            self.data = _StatusData()
