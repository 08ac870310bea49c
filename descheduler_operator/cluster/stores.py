"""The cluster as it is now, changed one object at a time: by a watch in the operator, by a model in a simulation.

A Snapshot indexes a copy of this for planning. The few indexes here are kept up to date with every change, so that
following an eviction needs no snapshot.
"""

from collections import defaultdict
from typing import Any

from descheduler_operator.cluster.kinds import KINDS, Kind, Records
from descheduler_operator.cluster.records import Node, Pod


class Store:
    """The objects of one kind, by key."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.records: dict[str, Any] = {}
        self.known = False  # a kind that was never listed differs from one that has no objects

    def replace(self, records: dict[str, Any]) -> None:
        for key in self.records.keys() - records.keys():
            self.drop(key)
        for key, record in records.items():
            self.put(key, record)
        self.known = True

    def forget(self) -> None:
        self.replace({})
        self.known = False

    def put(self, key: str, record: Any) -> None:
        self.records[key] = record

    def drop(self, key: str) -> None:
        self.records.pop(key, None)


class PodStore(Store):
    def __init__(self) -> None:
        super().__init__(KINDS["Pod"])
        self._by_owner: dict[str, dict[str, Pod]] = defaultdict(dict)
        self.unschedulable_since: dict[str, float] = {}  # by key
        self.detached: dict[str, Pod] = {}  # by key, less those that are terminating

    def put(self, key: str, record: Pod) -> None:
        self._unindex(key)
        self.records[key] = record
        if record.owner:
            self._by_owner[record.owner.uid][key] = record
        if record.detached and not record.terminating:
            self.detached[key] = record
        if (since := record.unschedulable_since) is not None:
            self.unschedulable_since[key] = since

    def drop(self, key: str) -> None:
        self._unindex(key)
        super().drop(key)

    def _unindex(self, key: str) -> None:
        self.unschedulable_since.pop(key, None)
        self.detached.pop(key, None)
        if (pod := self.records.get(key)) and pod.owner:
            del self._by_owner[pod.owner.uid][key]
            if not self._by_owner[pod.owner.uid]:
                del self._by_owner[pod.owner.uid]

    def owned_by(self, uid: str) -> list[Pod]:
        return list(self._by_owner.get(uid, {}).values())

    def same(self, key: str, uid: str) -> Pod | None:
        """The pod of this name, unless a replacement has taken the name over."""
        pod: Pod | None = self.records.get(key)
        return pod if pod and pod.uid == uid else None


class NodeStore(Store):
    def __init__(self) -> None:
        super().__init__(KINDS["Node"])
        self.readable: dict[str, Node] = {}
        self.steered: dict[str, str] = {}  # by node, the value of our taint
        # Two running counts. A heartbeat, or our own taint, adds to neither.
        self.changes = 0  # a node came or went, or its health, labels or taints changed
        self.openings = 0  # the same, less those that leave the node unusable

    def put(self, key: str, record: Any) -> None:
        if not isinstance(record, Node):
            self.drop(key)
        else:
            if key not in self.readable or _placement_facts(self.readable[key]) != _placement_facts(record):
                self.changes += 1
                self.openings += record.ready and not record.cordoned
            self.readable[key] = record
            self.steered.pop(key, None)
            if record.steered_until is not None:
                self.steered[key] = record.steered_until
        super().put(key, record)

    def drop(self, key: str) -> None:
        self.changes += self.readable.pop(key, None) is not None
        self.steered.pop(key, None)
        super().drop(key)


def _placement_facts(node: Node) -> tuple[object, ...]:
    return node.ready, node.cordoned, node.deleting, node.labels, node.taints, node.allocatable


class Stores:
    def __init__(self, records: Records | None = None, pods: PodStore | None = None) -> None:
        self.pods, self.nodes = pods or PodStore(), NodeStore()
        self.by_kind = {name: Store(kind) for name, kind in KINDS.items()} | {"Pod": self.pods, "Node": self.nodes}
        for kind, by_key in (records or {}).items():
            self.by_kind[kind].replace(by_key)

    @property
    def records(self) -> Records:
        """These change with the cluster. Whatever reads them on another thread needs a `copy`."""
        return {kind: store.records for kind, store in self.by_kind.items() if store.known}

    def copy(self) -> Records:
        return {kind: dict(records) for kind, records in self.records.items()}
