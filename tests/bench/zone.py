"""A zone returns to a live cluster. How soon is the cluster right again, and at what cost?

Every figure is taken from the pods, as the kubelets see them, so ours and upstream's are measured alike.
"""

import json
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

from descheduler_operator.cluster.names import ZONE
from descheduler_operator.controller.policies import PATH
from descheduler_operator.policy.spec import Safeguards
from descheduler_operator.sandbox.cluster import install_crd, start_operator
from descheduler_operator.sandbox.control_plane import ControlPlane
from descheduler_operator.sandbox.kubelets import Kubelets
from descheduler_operator.sandbox.objects import policy
from descheduler_operator.sandbox.processes import free_port, wait_for
from tests.bench import contenders
from tests.bench.population import Population
from tests.support import etcd, shapes

PLUGINS = {shapes.SPREAD: {"constraints": ["DoNotSchedule", "ScheduleAnyway"]}}
TRIGGERS = ["NodeChanged", "MoveFinished"]
RETURNING = "zone2"
READY_SECONDS = 1
# A run ends when no workload is skewed, when nothing has happened for the first of these, or after the second.
_STILL_SECONDS, _MOST_SECONDS = 90, 900


@dataclass
class Result:
    name: str
    first_seconds: float
    settled_seconds: float
    evictions: int
    wasted: int
    outages: int
    most_down_percent: float
    left_skewed: int
    mean_open: float

    def __str__(self):
        return (
            f"{self.name}: first eviction after {self.first_seconds:.1f} s, last pod Ready after "
            f"{self.settled_seconds:.0f} s, {self.evictions} evictions of which {self.wasted} wasted, "
            f"{self.outages} outages, at worst {self.most_down_percent:.0f}% of a workload down, "
            f"{self.left_skewed} workloads left skewed, {self.mean_open:.1f} moves open on average"
        )


class Observer:
    def __init__(self, pods, zones):
        self._zones = zones
        self._ready = defaultdict(dict)  # by workload and pod, the zone
        for pod in pods:
            if pod.available and pod.template.spreads:
                self._ready[pod.owner.uid][pod.uid] = zones[pod.node]
        self._replicas = {owner: len(members) for owner, members in self._ready.items()}
        self.needed = self._moves_needed()
        self.evicted, self.replaced, self.outages, self.most_down = [], [], 0, 0

    def see(self, pod):
        if pod.owner is None or (members := self._ready.get(pod.owner.uid)) is None:
            return
        if pod.available and pod.uid not in members:
            members[pod.uid] = self._zones[pod.node]
            self.replaced.append(time.monotonic())
        elif not pod.available and members.pop(pod.uid, None):
            self.evicted.append(time.monotonic())
            self.outages += not members
            if self._replicas[pod.owner.uid] >= 4:  # of a smaller one, a single pod is more than a quarter
                self.most_down = max(self.most_down, 1 - len(members) / self._replicas[pod.owner.uid])

    def _moves_needed(self):
        """By workload, the fewest moves that bring its zones within one pod of each other."""
        needed = Counter()
        for owner, members in list(self._ready.items()):
            counts = Counter(list(members.values()))
            sizes = sorted(counts[zone] for zone in set(self._zones.values()))
            while sizes[-1] - sizes[0] > 1:
                sizes = sorted([sizes[0] + 1, *sizes[1:-1], sizes[-1] - 1])
                needed[owner] += 1
        return needed

    def wait_until_over(self, started):
        while (now := time.monotonic()) < started + _MOST_SECONDS:
            is_right = len(self.evicted) == len(self.replaced) and not self._moves_needed()
            if is_right or now > max([started, *self.evicted[-1:], *self.replaced[-1:]]) + _STILL_SECONDS:
                return
            time.sleep(1)

    def result(self, name, started):
        left, first, last = self._moves_needed(), self.evicted[0], self.evicted[-1]
        ends = [min(end, last) for end in self.replaced] + [last] * (len(self.evicted) - len(self.replaced))
        return Result(
            name=name,
            first_seconds=first - started,
            settled_seconds=self.replaced[-1] - started,
            evictions=len(self.evicted),
            wasted=len(self.evicted) - (self.needed.total() - left.total()),
            outages=self.outages,
            most_down_percent=100 * self.most_down,
            left_skewed=len(left),
            mean_open=(sum(ends) - sum(self.evicted)) / (last - first),  # while work remains
        )


def _objects(size):
    """Every other workload's spread is soft, so that the scheduler has a say in where its pods go."""
    for resource in Population(size, "zone-returns").objects():
        spec = resource.get("spec", {})
        for constraint in spec.get("template", {"spec": spec})["spec"].get("topologySpreadConstraints", ()):
            is_soft = int(constraint["labelSelector"]["matchLabels"]["app"].removeprefix("app")) % 2
            constraint["whenUnsatisfiable"] = "ScheduleAnyway" if is_soft else "DoNotSchedule"
        if resource["kind"] == "ReplicaSet":  # or its Deployment disowns it, and rolls out another
            resource["metadata"]["labels"] = spec["template"]["metadata"]["labels"]
        yield resource


@contextmanager
def _without_the_zone(size):
    """Yields the control plane, and a function that brings the zone back and measures what follows."""
    nodes = [resource for resource in _objects(size) if resource["kind"] == "Node"]
    zones = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in nodes}
    with ControlPlane.with_only_etcd() as plane:
        etcd.put(plane, (r for r in _objects(size) if zones.get(r["metadata"]["name"]) != RETURNING))
        plane.start_api_server(600)
        install_crd(plane)
        plane.start_controllers()
        plane.start_scheduler()
        with Kubelets(plane.kubeconfig) as kubelets:
            kubelets.start_seconds = lambda _: READY_SECONDS
            wait_for(lambda: kubelets.pods, "the kubelets", 300)

            def measure(name):
                wait_for(lambda: _controllers_are_idle(plane), "the controllers", 300)
                observer = Observer(kubelets.pods, zones)
                kubelets.observers.append(observer.see)
                started = time.monotonic()
                etcd.put(plane, (node for node in nodes if zones[node["metadata"]["name"]] == RETURNING))
                observer.wait_until_over(started)
                print(result := observer.result(name, started))
                return result

            yield plane, measure


def _controllers_are_idle(plane):
    time.sleep(3)
    deployments = plane.client.items("/apis/apps/v1/deployments")
    return all(
        d["status"].get("updatedReplicas") == d["status"].get("readyReplicas") == d["spec"]["replicas"]
        for d in deployments
    )


def ours(size, *, steering):
    with _without_the_zone(size) as (plane, measure):
        process, _ = start_operator(plane, "operator", plane.kubeconfig, "--log-format=json")
        # Before the zone returns, it repairs the little that is wrong in the other two.
        plane.client.create(policy(PLUGINS, triggers=TRIGGERS, steering=shapes.STEERING if steering else {}))
        process.wait_until(lambda: _is_idle(plane.client.call("GET", f"{PATH}/default").get("status")), 600)
        result = measure(f"ours, {'with' if steering else 'without'} steering")
        records = [json.loads(line) for line in process.log.read_text().splitlines()]
        tainted = sum(len(record["tainted"]) for record in records if record["message"] == "Steering changed")
        print(f"  {len(contenders.cycles(process))} cycles, {tainted} taints placed")
        return result


def _is_idle(status):
    return (
        status and status["totals"]["evicted"] == sum(status["totals"]["outcomes"].values()) and "lastCycle" in status
    )


def upstream(size, binary):
    with _without_the_zone(size) as (plane, measure):
        process = contenders.start_upstream(plane, binary, "upstream", PLUGINS, "10s", free_port())
        process.wait_until(lambda: "Number of evictions" in process.log.read_text(), 600)
        return measure("upstream, every 10 s")


def zone_returns(size, binary):
    """Yields each target, and whether it was met."""
    print(f"\nA zone returns to {size:,} nodes")
    half = Safeguards().max_in_flight / 2
    for steering in (False, True):
        result = ours(size, steering=steering)
        yield f"the first pod moves within 15 s ({result.first_seconds:.1f})", result.first_seconds <= 15
        yield f"at least {half:g} moves are open on average ({result.mean_open:.1f})", result.mean_open >= half
        yield f"no workload goes down ({result.outages})", result.outages == 0
    if binary:
        upstream(size, binary)
