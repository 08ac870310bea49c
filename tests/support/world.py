"""A cluster on paper, for testing decisions as pure functions."""

import copy
import json
from collections import Counter

from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import Usage
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox import objects
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import fit
from tests.support.shapes import taint

NOW = 1_800_000_000.0
OFF = {"safeguards": {"enabled": False}}
UNPACED = {"maxUnavailablePerWorkload": "100%"}


class World:
    def __init__(self, *resources):
        self.resources = [objects.node(resource) if isinstance(resource, str) else resource for resource in resources]
        self.usage, self.history = Usage(), History()

    def add(self, *resources):
        self.resources += resources
        return self

    def run(self, app, layout, status=None, metadata=None, **options):
        """A workload with Ready pods named app-0, app-1 and so on. The node "" leaves a pod unscheduled."""
        options.setdefault("kind", "ReplicaSet")
        return self.place(objects.deployment(app, sum(layout.values()), **options), layout, status, metadata)

    def place(self, workload, layout, status=None, metadata=None):
        app, namespace = workload["metadata"]["name"], workload["metadata"]["namespace"]
        workload = workload | {"kind": workload["kind"].replace("Deployment", "ReplicaSet")}
        owner = {
            "apiVersion": workload["apiVersion"],
            "kind": workload["kind"],
            "name": app,
            "uid": f"{namespace}/{app}",
            "controller": True,
        }
        self.add(workload)
        for number, node in enumerate(node for node, replicas in layout.items() for _ in range(replicas)):
            pod = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(workload["spec"]["template"])}
            born = timestamp(NOW - 86400)
            pod["metadata"] |= {
                "name": f"{app}-{number}",
                "namespace": namespace,
                "creationTimestamp": born,
                "ownerReferences": [owner],
            }
            pod["metadata"] |= metadata or {}
            pod["spec"]["nodeName"] = node
            running = {"phase": "Running", "startTime": born, "conditions": [{"type": "Ready", "status": "True"}]}
            waiting = {
                "conditions": [
                    {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": born}
                ]
            }
            self.add(pod | {"status": (running if node else waiting) | (status or {})})
        return self

    def named(self, kind, name):
        return next(r for r in self.resources if r["kind"] == kind and r["metadata"]["name"] == name)

    def pod(self, name):
        return self.named("Pod", name)

    def as_file(self):
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": self.resources}, indent=1).encode()

    def snapshot(self):
        loaded, _ = snapshot_file.load(self.as_file(), "world")
        required = {name: {} for name, kind in KINDS.items() if not kind.optional}
        snapshot = Snapshot(required | loaded.given, self.usage)
        snapshot.unreadable = loaded.unreadable
        return snapshot

    def plan(self, plugins, now=NOW, options=None, **spec):
        return cycle.plan(self.snapshot(), read_resource(objects.policy(plugins, **spec)), self.history, now, options)

    def fits(self, name):
        """The nodes that a ReplicaSet's replacement of the pod fits, while the pod holds its room."""
        snapshot = self.snapshot()
        pod = next(pod for pod in snapshot.pods.records if pod.name == name)
        return snapshot.nodes.names_of(fit(Moment(Overlay(snapshot), pod, pod.template, True, True)))

    def carry_out(self, plan):
        """As if each replacement had landed where it was booked, and its goals had been written down."""
        for move in plan.moves:
            self.pod(move.pod.name)["spec"]["nodeName"] = move.booked
        return len(plan.moves)


def evicted(plan):
    return [move.pod.name for move in plan.moves]


def reasons(plan):
    return Counter(spared.refusal.reason.value for spared in plan.spared)


def retiring(name, cpu="4"):
    return objects.node(name, cpu, taints=[taint()])


def terminating():
    return {"deletionTimestamp": timestamp(NOW)}
