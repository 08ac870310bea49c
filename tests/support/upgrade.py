"""A node pool that is about to be replaced, and what draining it does to its Deployments."""

import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

from descheduler_operator.sandbox.objects import deployment, node
from descheduler_operator.sandbox.processes import wait_for
from tests.support.shapes import budget

NOTHING_ALLOWED = ({"maxUnavailable": 0}, {"minAvailable": "100%"})
OLD, NEW = "v1.33.9", "v1.34.3"


def versioned(made, kubelet):
    return made | {"status": made["status"] | {"nodeInfo": {"kubeletVersion": kubelet}}}


@dataclass
class Toll:
    had_to_go: int = 0
    moves: int = 0  # the pods that were made
    moved_twice: frozenset[str] = frozenset()  # the apps that got a pod on an old node
    short: frozenset[str] = frozenset()  # the apps that ever had fewer Ready pods than they want
    down: frozenset[str] = frozenset()  # those that ever had none
    new_revisions: int = 0


class Upgrade:
    """Each old node has three Deployments' worth of pods. A third have one replica, and every other has a budget that
    allows nothing."""

    def __init__(self, cluster, size):
        self._cluster, rng = cluster, random.Random(size)
        self.old = [f"old-{n:02}" for n in range(size)]
        self.replicas = {f"app{n}": n % 3 + 1 for n in range(3 * size)}
        self.held = list(self.replicas)[::2]
        resources = [versioned(node(name), OLD) for name in self.old]
        resources += [deployment(app, replicas) for app, replicas in self.replicas.items()]
        resources += [budget(app, **rng.choice(NOTHING_ALLOWED)) for app in self.held]
        cluster.lay_out(resources, {app: Counter(rng.sample(self.old, n)) for app, n in self.replicas.items()})

        def are_counted():
            budgets = cluster.client.items("/apis/policy/v1/namespaces/default/poddisruptionbudgets")
            return all(b["status"]["currentHealthy"] == self.replicas[b["metadata"]["name"]] for b in budgets)

        wait_for(are_counted, "the budgets' status")

    def in_turn(self):
        """The old nodes. One new node joins before each, and those that wait are not cordoned."""
        for name in self.old:
            self._cluster.client.create(versioned(node(name.replace("old", "new")), NEW))
            yield name

    @contextmanager
    def toll(self):
        """Yields a Toll, which is filled in once every Deployment is whole again."""
        cluster, toll, seen = self._cluster, Toll(), {}
        before = {pod.uid for pod in cluster.kubelets.pods}

        def note(pod):
            seen[pod.uid] = pod

        cluster.kubelets.observers.append(note)
        cluster.stack.callback(cluster.kubelets.observers.remove, note)
        with cluster.least_ready() as least:
            yield toll
            cluster.wait_until_whole(self.replicas)
        made = [pod for uid, pod in seen.items() if uid not in before]
        toll.had_to_go, toll.moves = len(before), len(made)
        toll.moved_twice = frozenset(pod.template.labels["app"] for pod in made if pod.node in self.old)
        toll.short = frozenset(app for app, fewest in least.items() if fewest < self.replicas[app])
        toll.down = frozenset(app for app, fewest in least.items() if not fewest)
        toll.new_revisions = len(cluster.client.items("/apis/apps/v1/namespaces/default/replicasets")) - len(least)
