"""Cluster Autoscaler in outline: a group for each zone, with a minimum of 1, its taints and its status."""

import itertools
import math
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import yaml

from descheduler_operator.kube.api import ApiError
from descheduler_operator.sandbox import objects
from tests.support.cluster import PODS
from tests.support.days.nodes import NODES
from tests.support.days.onlooker import ZONE, ZONES

_CANDIDATE, _DRAINING = "DeletionCandidateOfClusterAutoscaler", "ToBeDeletedByClusterAutoscaler"
_STATUS = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"
_SCAN_SECONDS = 0.5


class PretendAutoscaler:
    def __init__(self, client, cores, unneeded_for, clock):
        self._client, self._cores, self._unneeded_for, self._clock = client, cores, unneeded_for, clock
        self._numbers, self._unneeded_since, self._published = itertools.count(), {}, None

    @contextmanager
    def running(self):
        metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
        self._client.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
        stop = threading.Event()

        def scan_until_stopped():
            while not stop.wait(_SCAN_SECONDS):
                with suppress(ApiError):  # something changed under it, which the next scan will see
                    self._scan()

        thread = threading.Thread(target=scan_until_stopped, daemon=True)
        thread.start()
        try:
            yield
            assert thread.is_alive()
        finally:
            stop.set()
            thread.join()
            self._client.call("DELETE", _STATUS)

    def _scan(self):
        nodes = {node["metadata"]["name"]: node for node in self._client.items(NODES)}
        pods = {name: [] for name in (*nodes, None)}
        for pod in self._client.items(PODS):
            pods.setdefault(pod["spec"].get("nodeName"), []).append(pod)
        draining = [name for name, node in nodes.items() if _has_taint(node, _DRAINING)]
        room = {name: 1000 * self._cores - sum(map(_asks, pods[name])) for name in nodes if name not in draining}
        sizes = Counter(map(_zone, nodes.values()))
        self._publish(sizes)
        for name in draining:
            self._drain(name, pods[name])
        if homeless := _place(pods[None], room):
            self._add(math.ceil(sum(map(_asks, homeless)) / (1000 * self._cores)), sizes)
        elif not draining:
            self._mark(nodes, self._unneeded(nodes, pods, room))

    def _add(self, number, sizes):
        for _ in range(number):
            zone = min(ZONES, key=sizes.__getitem__)
            sizes[zone] += 1
            self._client.create(objects.node(f"{zone}-{next(self._numbers)}", str(self._cores), "32Gi", zone=zone))

    def _unneeded(self, nodes, pods, room):
        """The nodes that are at most half full, and whose pods fit on those that stay."""
        unneeded, before = [], dict(room)
        for name in sorted(room, key=lambda name: (name not in self._unneeded_since, -room[name])):
            others = {other: left for other, left in room.items() if other != name}
            is_last = _zone(nodes[name]) not in (_zone(nodes[other]) for other in others)
            if room[name] == before[name] >= 500 * self._cores and not is_last and not _place(pods[name], others):
                unneeded.append(name)
                room = others
        return unneeded

    def _mark(self, nodes, unneeded):
        now, stamp = self._clock(), f"{time.time():.0f}"
        self._unneeded_since = {name: self._unneeded_since.get(name, now) for name in unneeded}
        for name, node in nodes.items():
            since = self._unneeded_since.get(name)
            if since is not None and now - since >= self._unneeded_for:
                self._taint(node, {"key": _DRAINING, "value": stamp, "effect": "NoSchedule"})
            elif since is not None and not _has_taint(node, _CANDIDATE):
                self._taint(node, {"key": _CANDIDATE, "value": stamp, "effect": "PreferNoSchedule"})
            elif since is None and _has_taint(node, _CANDIDATE):
                self._taint(node)

    def _taint(self, node, *taints):
        kept = [taint for taint in node["spec"].get("taints", ()) if taint["key"] != _CANDIDATE]
        unchanged = {"resourceVersion": node["metadata"]["resourceVersion"]}
        patch = {"metadata": unchanged, "spec": {"taints": [*kept, *taints]}}
        self._client.patch(f"{NODES}/{node['metadata']['name']}", patch)

    def _drain(self, node, pods):
        for name in (pod["metadata"]["name"] for pod in pods if _asks(pod)):
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            self._client.call("POST", f"{PODS}/{name}/eviction", eviction)
        if not pods:
            self._client.call("DELETE", f"{NODES}/{node}")

    def _publish(self, sizes):
        groups = [
            {"name": zone, "health": {"minSize": 1, "nodeCounts": {"registered": {"total": sizes[zone]}}}}
            for zone in ZONES
        ]
        if groups != self._published:
            self._client.patch(_STATUS, {"data": {"status": yaml.safe_dump({"nodeGroups": groups})}})
            self._published = groups


def _zone(node):
    return node["metadata"]["labels"][ZONE]


def _has_taint(node, key):
    return any(taint["key"] == key for taint in node["spec"].get("taints", ()))


def _asks(pod):
    """In millicores. A pod that is going asks for nothing."""
    cpu = pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
    return 0 if "deletionTimestamp" in pod["metadata"] else int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)


def _place(pods, room):
    """Takes their room, the largest pod first and on the fullest node. Returns those that find none."""
    homeless = []
    for pod in sorted(filter(_asks, pods), key=_asks, reverse=True):
        if fitting := [name for name in room if room[name] >= _asks(pod)]:
            room[min(fitting, key=room.get)] -= _asks(pod)
        else:
            homeless.append(pod)
    return homeless
