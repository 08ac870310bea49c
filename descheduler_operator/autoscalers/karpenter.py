"""Karpenter. A node's label names its NodePool, so the labels tell much even where its objects cannot be read."""

import math
from collections.abc import Iterator

from descheduler_operator.autoscalers.base import Autoscaler, NewNode, Pool
from descheduler_operator.cluster import names, wire
from descheduler_operator.cluster.autoscaling import NodeBudget, NodeClaim, NodePool
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.quantities import amounts, seconds
from descheduler_operator.cluster.records import Node
from descheduler_operator.cluster.snapshot import Snapshot

POOL_LABEL = "karpenter.sh/nodepool"


def find(snapshot: Snapshot) -> Autoscaler | None:
    labelled = snapshot.nodes.domains(POOL_LABEL)
    if not (labelled.values or snapshot.of_kind("NodePool") or snapshot.of_kind("NodeClaim")):
        return None
    specs: dict[str, NodePool] = snapshot.of_kind("NodePool")
    pools, drains = {}, labelled.labelled.copy()
    for name, number in labelled.values.items():
        members, spec = labelled.of_node == number, specs.get(name)
        when_empty = spec is not None and spec.spec.disruption.consolidation_policy == "WhenEmpty"
        pools[name] = Pool(f"the NodePool {name}", members, waits=_wait_of(spec), only_when_empty=when_empty)
        if when_empty:
            drains &= ~members
    keeps = dict(_keeps(snapshot, pools))
    return Autoscaler(
        "Karpenter", list(pools.values()), drains, keeps, list(_new_nodes(snapshot)), _last_pod_event(snapshot, drains)
    )


def _last_pod_event(snapshot: Snapshot, among: Mask) -> float:
    """Each pod that comes or goes may let it consolidate, and it marks no node beforehand."""
    nodes = set(snapshot.nodes.names_of(among))
    statuses = (claim.status for claim in snapshot.of_kind("NodeClaim").values() if claim.status.node_name in nodes)
    return max((wire.epoch(status.last_pod_event_time) or -math.inf for status in statuses), default=-math.inf)


def _wait_of(pool: NodePool | None) -> float:
    try:
        return seconds(pool.spec.disruption.consolidate_after) if pool else 0
    except ValueError:
        return 0


def _keeps(snapshot: Snapshot, pools: dict[str, Pool]) -> Iterator[tuple[str, Mask]]:
    nodes, managed = snapshot.nodes, snapshot.nodes.domains(POOL_LABEL).labelled
    if specs := snapshot.of_kind("NodePool"):
        for name, pool in pools.items():
            if why := _why_it_never_shrinks(specs[name]) if name in specs else "cannot be found":
                yield f"{pool.name} {why}", pool.nodes
    if claims := snapshot.of_kind("NodeClaim").values():
        yield "it has no NodeClaim", managed & ~nodes.named(claim.status.node_name for claim in claims)
    pinning = snapshot.pods.having(lambda template: template.annotations.get(names.DO_NOT_DISRUPT) == "true")
    pinned = nodes.named(pod.node for pod in pinning if pod.live and not pod.is_tenant)
    yield f"a DaemonSet's or a static pod on it has {names.DO_NOT_DISRUPT}", managed & pinned


def _why_it_never_shrinks(pool: NodePool) -> str:
    if pool.spec.replicas is not None:
        return "is static"
    if pool.spec.disruption.consolidate_after == "Never":
        return "has consolidateAfter: Never"
    if any(map(_always_forbids_removal, pool.spec.disruption.budgets)):
        return "has a budget of no nodes"
    return ""


def _always_forbids_removal(budget: NodeBudget) -> bool:
    return budget.nodes in ("0", "0%") and not budget.schedule and (not budget.reasons or "Empty" in budget.reasons)


def _new_nodes(snapshot: Snapshot) -> Iterator[NewNode]:
    ready = set(snapshot.nodes.names_of(snapshot.nodes.ready))
    for claim in snapshot.of_kind("NodeClaim").values():
        if claim.status.node_name not in ready and claim.metadata.deletion_timestamp is None:
            yield NewNode(_node_of(claim), wire.epoch(claim.metadata.creation_timestamp) or 0)


def _node_of(claim: NodeClaim) -> Node:
    """A claim has its node's labels and size from the launch on. Before that it has room for nothing."""
    return Node(
        name=claim.metadata.name,
        labels=claim.metadata.labels,
        annotations={},
        allocatable=amounts(claim.status.allocatable),
        taints=claim.spec.taints,
        steered_until=None,
        ready=True,
        cordoned=False,
        deleting=False,
        images=(),
        addresses=(),
    )
