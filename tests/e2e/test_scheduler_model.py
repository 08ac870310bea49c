"""Our fit test and forecast against the real kube-scheduler, on generated placements."""

import json
import math
import random
import time
from collections import Counter
from functools import reduce
from statistics import fmean

import numpy as np
import pytest

from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.sandbox import objects
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import FILTERS
from descheduler_operator.scheduler.forecast import Forecast, Placement
from tests.support import generated, shapes
from tests.support.cluster import PODS
from tests.support.shapes import PACKING

PROFILES = [{"schedulerName": "default-scheduler"}, {"schedulerName": "packer", "pluginConfig": [PACKING]}]
SCORES = {"TaintToleration", "NodeAffinity", "PodTopologySpread", "InterPodAffinity"}
SCORES |= {"NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality"}


class Trial:
    """Creates objects, and keeps our records of them in step."""

    def __init__(self, cluster):
        self.client, self.records = cluster.client, {kind: {} for kind in KINDS}
        self.owners, self.version = {}, int(self.client.call("GET", "/version")["minor"])

    def keep(self, kind, stored):
        key, record = KINDS[kind].read(json.dumps(stored).encode())
        self.records[kind][key] = record
        return record

    def create(self, resource):
        return self.keep(resource["kind"], self.client.create(resource))

    def own(self, app):
        created = self.create(objects.deployment(app, 1, kind="ReplicaSet"))
        self.owners[app] = [
            {
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "name": app,
                "uid": created.metadata.uid,
                "controller": True,
            }
        ]

    def place(self, resource):
        """Our view of the decision, and the node that the scheduler chose, if any."""
        resource["metadata"]["ownerReferences"] = self.owners.get(resource["metadata"]["labels"]["app"], [])
        pod = self.create(resource)
        moment = Moment(Overlay(Snapshot(self.records, version=self.version)), pod, pod.template, others_held=True)
        placement = Placement(moment, packing=pod.template.scheduler_name == "packer")
        deadline = time.monotonic() + 30
        while not (stored := self.client.call("GET", f"{PODS}/{pod.name}"))["status"].get("conditions"):
            assert time.monotonic() < deadline
        node = self.keep("Pod", stored).node
        if not node:
            self.client.call("DELETE", f"{PODS}/{pod.name}")
            del self.records["Pod"][pod.key]
        return placement, moment.nodes.index.get(node)


@pytest.fixture
def idle_controllers(cluster):
    """So that ReplicaSets own the pods that the test makes, and make none themselves."""
    cluster.plane.stop("kube-controller-manager")
    cluster.client.create(
        shapes.resource(
            "node.k8s.io/v1", "RuntimeClass", "heavy", handler="heavy", overhead={"podFixed": {"cpu": "900m"}}
        )
    )
    yield
    cluster.kubectl("delete", "runtimeclass", "heavy")
    cluster.plane.start_controllers()


def placements(cluster, seed, number):
    cluster.clear()
    rng, trial = random.Random(seed), Trial(cluster)
    cluster.kubelets.start_seconds, cluster.kubelets.stop_seconds = lambda _: math.inf, math.inf
    names = [f"n{index}" for index in range(rng.randint(6, 14))]
    service = shapes.resource(
        "v1", "Service", "blue", "default", spec={"selector": {"app": "blue"}, "clusterIP": "None"}
    )
    for resource in [*(generated.any_node(rng, name) for name in names), *generated.storage(names), service]:
        trial.create(resource)
    trial.own("red")
    trial.own("green")
    for index in range(len(names)):
        resource = generated.any_pod(rng, f"old{index}")
        resource["spec"] |= {"nodeName": rng.choice(names), "volumes": []}
        trial.create(resource)
        if index % 3 == 0:
            trial.keep("Pod", cluster.client.call("DELETE", f"{PODS}/old{index}"))
    cluster.plane.start_scheduler(PROFILES)
    for index in range(number):
        resource = generated.any_pod(rng, f"new{index}")
        resource["spec"]["schedulerName"] = "packer" if rng.random() < 0.2 else "default-scheduler"
        if rng.random() < 0.3:  # with only one node allowed, a single filter often decides
            resource["spec"]["nodeSelector"] = {"kubernetes.io/hostname": rng.choice(names[:3])}
        yield trial.place(resource)


def deciding_filters(moment):
    passes = {name: reduce(np.logical_and, masks(moment), moment.nodes.everywhere) for name, masks in FILTERS.items()}
    return [name for name in passes if np.all([mask for other, mask in passes.items() if other != name], axis=0).any()]


def deciding_scores(placement):
    scores = {name: np.nan_to_num(score) for name, score in placement.scores(placement.moment.nodes.nowhere).items()}
    total = sum(scores.values()) + 1000 * placement.feasible

    def best(totals):
        return np.flatnonzero(totals == totals.max()).tolist()

    return [name for name, score in scores.items() if best(total - score) != best(total)]


@pytest.mark.usefixtures("idle_controllers")
def test_fit_and_forecast_agree_with_the_scheduler(cluster, thorough):
    filters, scores, misses, sizes = Counter(), Counter(), [], []
    for seed in range(40 if thorough else 8):
        for placement, chosen in placements(cluster, seed, 70):
            where = f"seed {seed}, {placement.moment.pod.name}"
            if chosen is None:
                assert not placement.feasible.any(), where
                filters.update(["unschedulable", *deciding_filters(placement.moment)])
                continue
            assert placement.feasible[chosen], where
            if placement.feasible.sum() > 1:
                forecast = Forecast([placement.winners(placement.moment.nodes.nowhere)]).nodes
                if chosen not in forecast:
                    misses.append(where)
                sizes.append(len(forecast))
                scores.update(deciding_scores(placement))
            else:
                filters["one node"] += 1
    print(
        f"\n{len(misses)} of {len(sizes)} choices were not forecast. A forecast had {fmean(sizes):.3f} nodes on average"
        f"\n{filters}\n{scores}"
    )
    # A pod that names its node never meets the scheduler, and devices have a test of their own.
    assert filters.keys() >= FILTERS.keys() - {"nodeName", "device elsewhere"}
    assert scores.keys() == SCORES
    assert not misses
    assert fmean(sizes) <= 1.5


@pytest.mark.usefixtures("idle_controllers")
def test_the_sampling_rule_holds_on_300_nodes(cluster, thorough):
    rng, trial = random.Random(1), Trial(cluster)
    cluster.kubelets.start_seconds = lambda _: math.inf
    for index in range(300):
        trial.create(objects.node(f"n{index:03}", zone=generated.ZONES[index % 3]))
        load = objects.pod_template("load", cpu=f"{rng.randint(1, 3000)}m", nodeName=f"n{index:03}")
        trial.create(shapes.resource("v1", "Pod", f"load{index}", "default", **load))
    trial.own("red")
    cluster.plane.start_scheduler()
    accepted, refused, forecast_hits = [], [], []
    for index in range(400 if thorough else 100):
        pod = objects.pod_template(rng.choice(["red", "grey"]), cpu=rng.choice(["200m", "1200m"]))
        placement, chosen = trial.place(shapes.resource("v1", "Pod", f"new{index}", "default", **pod))
        nowhere = placement.moment.nodes.nowhere
        forecast, totals = (
            Forecast([placement.winners(nowhere)]),
            np.nan_to_num(sum(placement.scores(nowhere).values())),
        )
        forecast_hits.append(chosen in forecast.nodes)
        for best in (1, 2, 4, 8):
            wanted = totals >= np.sort(totals)[-best]
            (accepted if forecast.lands_in(wanted) else refused).append(wanted[chosen])
    print(
        f"\naccepted {sum(accepted)} of {len(accepted)} gained; refused {sum(refused)} of {len(refused)}; "
        f"in forecast {fmean(forecast_hits):.3f}"
    )
    assert fmean(accepted) >= 0.95
    assert fmean(refused) < 0.9  # so scoring all nodes, with no sampling, would have been wrong
