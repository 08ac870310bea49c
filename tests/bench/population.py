"""A large cluster with a known number of pods that should move."""

import copy
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count, cycle

from descheduler_operator.cluster.names import TEMPLATE_HASH
from descheduler_operator.sandbox import objects
from tests.support import shapes

PODS_A_NODE, TARGET_PERCENT, NAMESPACES = 30, 70, 50
LONG_AGO, HASH = "2024-01-01T00:00:00Z", "5d8f7c9b6d"
TAINTS, RESTARTS, LOW = ("RemovePodsViolatingNodeTaints", "RemovePodsHavingTooManyRestarts", "LowNodeUtilization")
PLUGINS = {
    "RemoveFailedPods": {},
    RESTARTS: {"podRestartThreshold": 100},
    TAINTS: {},
    shapes.NODE_AFFINITY: {"nodeAffinityType": [shapes.REQUIRED]},
    shapes.ANTI_AFFINITY: {},
    "RemoveDuplicates": {},
    shapes.SPREAD: {},
    **shapes.low(20, TARGET_PERCENT),
}
SHAPES = ("usual", "own-templates", "one-wide-workload", "zone-returns")


@dataclass(eq=False)
class Workload:
    name: str
    namespace: str
    millicores: int
    rule: str
    nodes: list[int] = field(default_factory=list)  # of each replica
    states: dict[int, str] = field(default_factory=dict)  # by replica: "failed" or "restarting"

    @property
    def live(self):
        return [node for replica, node in enumerate(self.nodes) if self.states.get(replica) != "failed"]


class Population:
    """Node i is in zone i % 3. Of every 500 nodes, 25 are empty, 5 small, 1 tainted and 1 mislabelled."""

    def __init__(self, size, shape="usual"):
        self.size, self.shape, self._rng = size, shape, random.Random(size)
        self.empty = {i for i in range(size) if i % 20 == 7 or (shape == "zone-returns" and i % 3 == 2)}
        self.small, self.tainted, self.mislabelled = (
            set(range(start, size, step)) - self.empty for start, step in ((3, 100), (250, 500), (120, 500))
        )
        if shape == "settled":
            self.empty, self.small, self.tainted, self.mislabelled = set(), set(), set(), set()
        self.workloads = list(self._place())
        self._wanted = defaultdict(list)  # by workload, the strategy of each seeded move
        if shape != "settled":
            self._seed_faults()
        self._cpu = self._size_small_nodes()

    def _place(self):
        used = [[i for i in range(zone, self.size, 3) if i not in self.empty] for zone in range(3)]
        cursors, left = cycle([cycle(zone) for zone in used if zone]), self.size * PODS_A_NODE
        if self.shape == "one-wide-workload":
            # One replica on each node in use, and a few more that break its rule.
            nodes = sorted(set(range(self.size)) - self.empty)
            yield Workload("wide", "team0", 100, "apart", nodes + nodes[::20][: self.size - len(nodes)])
            left -= self.size
        for number in count():
            if (replicas := min(left, self._rng.randint(1, 60))) == 0:
                return
            rule = self._rng.choices(["spread", "apart", "tier", "none"], [2, 1, 2, 5])[0]
            nodes, left = [next(next(cursors)) for _ in range(replicas)], left - replicas
            yield Workload(
                f"app{number}", f"team{number % NAMESPACES}", self._rng.choice([100, 200, 300, 400]), rule, nodes
            )

    def _seed_faults(self):
        special, untouched = self.small | self.tainted | self.mislabelled, []
        for workload in self.workloads:
            self._wanted[workload] += [TAINTS for node in workload.nodes if node in self.tainted]
            self._wanted[workload] += [
                shapes.NODE_AFFINITY for node in workload.nodes if node in self.mislabelled and workload.rule == "tier"
            ]
            if len(workload.nodes) >= 6 and special.isdisjoint(workload.nodes):
                untouched.append(workload)

        def take(one_in, test):
            chosen = [workload for workload in untouched if test(workload)][: self.size // one_in]
            untouched[:] = [workload for workload in untouched if workload not in chosen]
            return chosen

        for strategy, rule in ((shapes.ANTI_AFFINITY, "apart"), ("RemoveDuplicates", "none")):
            for workload in take(200, lambda workload, rule=rule: workload.rule == rule):
                workload.nodes[3] = workload.nodes[0]
                self._wanted[workload].append(strategy)
        for workload in take(200, lambda workload: workload.rule == "spread" and len(workload.nodes) % 3 == 0):
            taken = special | self.empty | set(workload.nodes)
            workload.nodes[0] = next(i for i in range(workload.nodes[1] % 3, self.size, 3) if i not in taken)
            self._wanted[workload].append(shapes.SPREAD)
        for workload in take(50, lambda workload: workload.rule != "spread"):
            workload.states[0] = "restarting"
            self._wanted[workload].append(RESTARTS)
        for workload in take(50, lambda _: True):
            workload.states[len(workload.nodes)] = "failed"
            workload.nodes.append(workload.nodes[0])

    def _size_small_nodes(self):
        """Each is over target by just under its eight largest pods that may move."""
        on_node = defaultdict(list)
        for workload in self.workloads:
            for node in self.small.intersection(workload.live):
                on_node[node].append(workload)
        cpu = {}
        for node, workloads in on_node.items():
            movable = sorted((w for w in workloads if len(w.live) > 1), key=lambda w: -w.millicores)[:8]
            cpu[node] = (
                (sum(w.millicores for w in workloads) - sum(w.millicores for w in movable) + 50) * 100 // TARGET_PERCENT
            )
            for workload in movable:
                self._wanted[workload].append(LOW)
        return cpu

    @property
    def seeded(self):
        """By strategy, the seeded moves that the default safeguards allow in one cycle."""
        allowed = Counter(
            {"RemoveFailedPods": sum("failed" in workload.states.values() for workload in self.workloads)}
        )
        for workload, strategies in self._wanted.items():
            allowed.update(strategies[: max(1, len(workload.live) // 4) if len(workload.live) > 1 else 0])
        return allowed

    def objects(self):
        for number in range(NAMESPACES):
            yield _stored(shapes.resource("v1", "Namespace", f"team{number}", status={"phase": "Active"}))
        for i in range(self.size):
            labels = {"tier": "legacy" if i in self.mislabelled else "general", "kubernetes.io/os": "linux"}
            cpu = f"{self._cpu.get(i, 24000 if self.shape == 'zone-returns' else 16000)}m"
            yield _stored(
                objects.node(
                    _node(i),
                    cpu,
                    "64Gi",
                    zone=f"zone{i % 3}",
                    labels=labels,
                    taints=[shapes.taint()] * (i in self.tainted),
                )
            )
        for workload in self.workloads:
            deployment, replica_set = self._controllers(workload)
            yield from (deployment, replica_set)
            yield from (self._pod(workload, replica_set, replica) for replica in range(len(workload.nodes)))

    def _controllers(self, workload):
        app = workload.name
        rules = {
            "spread": {"topologySpreadConstraints": [shapes.spread(app)]},
            "apart": {"affinity": shapes.apart(app)},
            "tier": {"affinity": shapes.on_nodes("tier", "general")},
        }
        container = {
            "image": f"example.test/{app}:1.2.3",
            "env": [{"name": f"SETTING_{n}", "value": f"a-value-of-the-usual-length-for-{app}-{n}"} for n in range(20)],
            "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        }
        deployment = objects.deployment(
            app,
            len(workload.live),
            namespace=workload.namespace,
            cpu=f"{workload.millicores}m",
            memory="512Mi",
            labels={"team": workload.namespace, TEMPLATE_HASH: HASH},
            annotations={"prometheus.io/scrape": "true"},
            container=container,
            priority=0,
            tolerations=[
                {
                    "key": f"node.kubernetes.io/{key}",
                    "operator": "Exists",
                    "effect": "NoExecute",
                    "tolerationSeconds": 300,
                }
                for key in ("not-ready", "unreachable")
            ],
            **rules.get(workload.rule, {}),
        )
        deployment = _stored(deployment)
        replica_set = copy.deepcopy(deployment) | {"kind": "ReplicaSet"}
        replica_set["metadata"] |= {"name": f"{app}-{HASH}", "ownerReferences": _owned_by(deployment)}
        return deployment, _stored(replica_set)

    def _pod(self, workload, replica_set, replica):
        template, state = replica_set["spec"]["template"], workload.states.get(replica)
        name, ready = f"{replica_set['metadata']['name']}-{replica:05}", str(state != "failed")
        own = {"pod": name} if self.shape == "own-templates" else {}
        metadata = template["metadata"] | {
            "labels": template["metadata"]["labels"] | own,
            "ownerReferences": _owned_by(replica_set),
        }
        token = {
            "name": f"kube-api-access-{replica:05}",
            "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]},
        }
        kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
        container = template["spec"]["containers"][0]
        container_status = {
            "name": "app",
            "image": container["image"],
            "imageID": f"example.test/{workload.name}@sha256:{'0' * 64}",
            "ready": state != "failed",
            "restartCount": 150 * (state == "restarting"),
            "state": {"terminated": {"exitCode": 1, "reason": "Error"}}
            if state == "failed"
            else {"running": {"startedAt": LONG_AGO}},
            "resources": container["resources"],
            "allocatedResources": container["resources"]["requests"],
        }
        status = {
            "phase": "Failed" if state == "failed" else "Running",
            "startTime": LONG_AGO,
            "qosClass": "Burstable",
            "conditions": [{"type": kind, "status": ready, "lastTransitionTime": LONG_AGO} for kind in kinds],
            "containerStatuses": [container_status],
        }
        spec = template["spec"] | {"nodeName": _node(workload.nodes[replica]), "volumes": [token]}
        return _stored(
            shapes.resource("v1", "Pod", name, workload.namespace, metadata=metadata, spec=spec, status=status)
        )


def _node(index):
    return f"node-{index:05}"


def _stored(resource):
    resource["metadata"] |= {
        "uid": f"{resource['kind']}-{resource['metadata']['name']}".ljust(36, "."),
        "creationTimestamp": LONG_AGO,
    }
    return resource


def _owned_by(owner):
    return [
        {
            "apiVersion": "apps/v1",
            "kind": owner["kind"],
            "name": owner["metadata"]["name"],
            "uid": owner["metadata"]["uid"],
            "controller": True,
        }
    ]
