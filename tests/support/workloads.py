"""Seeded Deployments, StatefulSets and Jobs, and the states that they get into on a real control plane."""

import copy
import math
import random
import time

from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox import objects
from tests.support.cluster import PODS

NODE = "host"
BROKEN = "example.test/app:broken"
ON_DISRUPTION = {"onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
IGNORE_DISRUPTION = {"action": "Ignore", **ON_DISRUPTION}


def on_exit(action, operator, *codes):
    return {"action": action, "onExitCodes": {"operator": operator, "values": list(codes)}}


FAILURE_RULES = (
    [IGNORE_DISRUPTION],
    [on_exit("FailJob", "In", 42), IGNORE_DISRUPTION],
    [on_exit("FailJob", "NotIn", 1), IGNORE_DISRUPTION],
    [IGNORE_DISRUPTION, on_exit("FailJob", "NotIn", 1)],
    [on_exit("Ignore", "In", 137, 143)],
    [on_exit("FailJob", "In", 42)],
    [{"action": "Count", **ON_DISRUPTION}, on_exit("Ignore", "NotIn", 1)],
    [{"action": "FailJob", **ON_DISRUPTION}],
)


def start_unless_broken(pod):
    return math.inf if BROKEN in pod.template.images else 0.1


class Generated:
    """One workload. Its pods name their node, so no scheduler is needed."""

    def __init__(self, cluster, seed):
        self.cluster, self.rng, self.name = cluster, random.Random(seed), f"w{seed}"
        self.kind = ("Deployment", "StatefulSet", "Job")[seed % 3]
        self.size = self.rng.randint(1, 3 if self.kind == "Job" else 4)
        self.resource = {"Deployment": self._deployment, "StatefulSet": self._stateful_set, "Job": self._job}[
            self.kind
        ]()
        self.path = f"{cluster.client.collection_of(self.resource)}/{self.name}"
        self.story = []

    def _deployment(self):
        if self.rng.random() < 0.2:
            return objects.deployment(self.name, self.size, kind="ReplicaSet", nodeName=NODE)
        eager = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
        strategy = self.rng.choice([{}, {}, eager, {"type": "Recreate"}])
        return objects.deployment(self.name, self.size, spec={"strategy": strategy}, nodeName=NODE)

    def _stateful_set(self):
        rng = self.rng
        partitioned = {"rollingUpdate": {"partition": rng.randint(1, self.size)}}
        spec = {
            "podManagementPolicy": rng.choice(["OrderedReady", "OrderedReady", "Parallel"]),
            "updateStrategy": rng.choice([{}, {"type": "RollingUpdate"}, {"type": "OnDelete"}, partitioned]),
            "ordinals": {"start": rng.choice([0, 0, 0, 9])},
        }
        return objects.deployment(self.name, self.size, kind="StatefulSet", spec=spec, nodeName=NODE)

    def _job(self):
        rng = self.rng
        spec, restart = {"parallelism": self.size}, "Never"
        if rng.random() < 0.7:
            spec["completions"] = self.size + rng.choice([0, 0, 2])
            spec["completionMode"] = rng.choice(["NonIndexed", "Indexed"])
        if spec.get("completionMode") == "Indexed" and rng.random() < 0.6:
            spec["backoffLimitPerIndex"] = rng.randint(0, 1)
        elif rng.random() < 0.85:
            spec["backoffLimit"] = rng.randint(0, 2)
        if rng.random() < 0.45:
            spec["podFailurePolicy"] = {"rules": rng.choice(FAILURE_RULES)}
        elif rng.random() < 0.3:
            spec["podReplacementPolicy"] = "Failed"
        elif "backoffLimitPerIndex" not in spec and rng.random() < 0.3:
            restart = "OnFailure"
        return objects.job(self.name, spec=spec, nodeName=NODE, restartPolicy=restart)

    @property
    def pods(self):
        return [pod for pod in self.cluster.pods_of(self.name) if pod.live]

    def upset(self, turn):
        """Turn 0 and turn 1 each make at most one change. The controllers settle in between."""
        changes = {
            "Deployment": ([self.roll_out, self.pause_and_edit, None], [self.fall_ill, self.resize, self.delete, None]),
            "StatefulSet": (
                [self.roll_out, self.roll_out, self.fall_ill, None],
                [self.fall_ill, self.fall_ill, self.scale_down, self.resize, self.delete, None],
            ),
            "Job": ([self.fail_once, None], [self.succeed_once, self.succeed_once, self.resize, None]),
        }
        if self.pods and (change := self.rng.choice(changes[self.kind][turn])):
            self.story.append(change.__name__)
            change()

    def _edit(self, **spec):
        self.cluster.client.patch(self.path, {"spec": spec})

    def _new_template(self):
        template = copy.deepcopy(self.resource["spec"]["template"])
        image = self.rng.choice([BROKEN, BROKEN, "example.test/app:2"])
        template["spec"]["containers"][0] |= {"image": image, "resources": {"limits": {"cpu": "300m"}}}
        return template

    def roll_out(self):
        self._edit(template=self._new_template())

    def pause_and_edit(self):
        self._edit(paused=True, template=self._new_template())

    def scale_down(self):
        self._edit(replicas=max(1, self.size - 1))

    def delete(self):
        """It stays, held by a finalizer."""
        self.cluster.client.patch(self.path, {"metadata": {"finalizers": ["example.test/hold"]}})
        self.cluster.stack.callback(self.cluster.client.patch, self.path, {"metadata": {"finalizers": None}})
        self.cluster.client.call("DELETE", self.path)

    def fall_ill(self):
        self.cluster.set_status(self.rng.choice(self.pods), conditions=[{"type": "Ready", "status": "False"}])

    def resize(self):
        cpu = self.rng.choice(["50m", "250m"])
        patch = [{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": cpu}]
        for pod in self.pods:
            self.cluster.client.call("PATCH", f"{PODS}/{pod.name}/resize", patch, "application/json-patch+json")

    def _end(self, phase, exit_code):
        """An hour ago, so that the Job's back-off is over."""
        ended = {"terminated": {"exitCode": exit_code, "finishedAt": timestamp(time.time() - 3600)}}
        container = {"name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 0, "state": ended}
        self.cluster.set_status(self.rng.choice(self.pods), phase=phase, containerStatuses=[container])

    def fail_once(self):
        spec = self.resource["spec"]
        if spec.get("backoffLimit") != 0 and spec.get("backoffLimitPerIndex") != 0:
            self._end("Failed", 1)

    def succeed_once(self):
        if self.size > 1:
            self._end("Succeeded", 0)
