"""Signs that the input holds only part of a cluster. What is missing cannot be judged, so it is never healthy."""

from collections.abc import Iterator

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning.phrases import count, listing

# All that `kubectl cluster-info dump` saves without --all-namespaces. It saves no Namespace objects.
_DUMPED_BY_DEFAULT = {"kube-system", "default"}


def gaps(snapshot: Snapshot) -> Iterator[str]:
    """Each completes the sentence "The input ..."."""
    nodes, pods = snapshot.nodes, snapshot.pods
    if not nodes.size or not pods.records:
        yield f"has no {'pods' if nodes.size else 'nodes'}"
        return
    part = "only part of a cluster"
    unreadable = {odd.name for odd in snapshot.unreadable if odd.kind == "Node"}
    if missing := sorted({pod.node for pod in pods.on_node(nodes.size) if pod.node and pod.live} - unreadable):
        yield f"is {part}: it lacks {count(len(missing), 'node')} that its pods run on ({listing(missing, 2)})"
    namespaces = {template.namespace for template in pods.by_template}
    if podless := sorted(set(_namespaces_that_want_pods(snapshot)) - namespaces):
        yield f"may be {part}: it has workloads but no pods in {listing(podless, 3)}"
    if not snapshot.namespaces and "kube-system" in namespaces and namespaces <= _DUMPED_BY_DEFAULT:
        yield f"may be {part}: it has pods only in {' and '.join(sorted(namespaces))}"


def _namespaces_that_want_pods(snapshot: Snapshot) -> Iterator[str]:
    for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"):
        yield from (owner.metadata.namespace for owner in snapshot.of_kind(kind).values() if owner.desired)
