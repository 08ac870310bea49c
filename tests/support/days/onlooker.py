"""Counts what happens to the pods and the nodes, whoever brings it about."""

import threading
import time
from collections import Counter, defaultdict

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
ZONES = ("test-zone-a", "test-zone-b", "test-zone-c")  # as Karpenter's kwok provider names them


def is_ready(resource):
    conditions = resource.get("status", {}).get("conditions", ())
    is_up = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return is_up and "deletionTimestamp" not in resource["metadata"]


class Onlooker:
    def __init__(self):
        self._lock, self._start = threading.Lock(), time.monotonic()
        self._nodes, self._serving = {}, defaultdict(dict)  # the Ready pods' nodes, by app and then by pod
        self.pods_made, self.nodes_made, self.went_down = set(), set(), set()
        self.diary = []

    def write(self, line):
        self.diary.append(f"{time.strftime('%X', time.gmtime())} {time.monotonic() - self._start:6.1f} {line}")

    def note_node(self, node, is_gone=False):
        name = node["metadata"]["name"]
        with self._lock:
            self.nodes_made.add(name)
            before = self._nodes.pop(name, None)
            if is_gone:
                self.write(f"{name} is gone")
                return
            self._nodes[name] = node
            if not before or _taints(before) != _taints(node):
                self.write(f"{name} in {node['metadata']['labels'].get(ZONE)} has the taints {_taints(node)}")

    def note_pod(self, pod, is_gone=False):
        name, app, node = pod["metadata"]["name"], pod["metadata"]["labels"]["app"], pod["spec"].get("nodeName")
        with self._lock:
            self.pods_made.add(pod["metadata"]["uid"])
            serving = self._serving[app]
            if is_ready(pod) and not is_gone:
                if name not in serving:
                    self.write(f"{name} is Ready on {node}")
                serving[name] = node
            elif serving.pop(name, None):
                evicted = any(each["type"] == "DisruptionTarget" for each in pod["status"].get("conditions", ()))
                self.write(f"{name} is {'evicted' if evicted else 'deleted'} from {node}, leaving {len(serving)}")
                if not serving:
                    self.went_down.add(app)

    @property
    def nodes(self):
        with self._lock:
            return dict(self._nodes)

    def ready(self, app):
        return len(self._serving[app])

    def by_zone(self, app):
        """A zone that has lost all its nodes still counts."""
        with self._lock:
            nodes = (self._nodes.get(node) for node in self._serving[app].values())
            held = Counter(node["metadata"]["labels"][ZONE] for node in nodes if node)
        return [held[zone] for zone in ZONES]

    def is_skewed(self, app):
        held = self.by_zone(app)
        return max(held) - min(held) > 1

    def is_in_one_zone(self, app):
        held = self.by_zone(app)
        return max(held) == sum(held) > 1


def _taints(node):
    return sorted(taint["key"] for taint in node["spec"].get("taints", ()))
