"""Deployments swell by day and shrink by night, on nodes that an autoscaler alone makes and removes."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.policy.spec import Spec
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.cluster import OUR_PROGRAM
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import PODS
from tests.support.days.nodes import NODES, joining
from tests.support.days.onlooker import ZONE, Onlooker
from tests.support.days.watching import watching

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
SCALERS = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
CORES, MEMORY = 8, "32Gi"  # of a node


class Workload(NamedTuple):
    name: str
    millicores: int
    by_night: int
    by_day: int
    spreads: bool

    def resources(self):
        spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}
        constraints = [spread | {"labelSelector": {"matchLabels": {"app": self.name}}}] if self.spreads else []
        size = {"cpu": f"{self.millicores}m", "memory": f"{self.millicores * 2048 // 1000}Mi"}
        yield objects.deployment(self.name, 0, **size, topologySpreadConstraints=constraints)
        if self.by_day > self.by_night:
            target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name}
            yield {
                "apiVersion": "autoscaling/v2",
                "kind": "HorizontalPodAutoscaler",
                "metadata": {"name": self.name},
                "spec": {"scaleTargetRef": target, "minReplicas": self.by_night, "maxReplicas": 2 * self.by_day},
            }


def drawn(seed, number=40):
    rng, workloads = random.Random(seed), []
    for index in range(number):
        millicores = rng.choice((250, 250, 500, 500, 1000))
        (by_night,) = rng.choices((1, 2, 3, 4, 6, 12), (30, 25, 20, 10, 10, 5))
        factor, spreads = (rng.randint(1, 4), rng.random() < 0.6) if by_night > 1 else (1, False)
        workloads.append(Workload(f"app{index:02}", millicores, by_night, factor * by_night, spreads))
    return workloads


class Pace(NamedTuple):
    """A day and a night are each counted by `clock`, from when all pods run. The policy's times are in seconds."""

    day: float = 30
    night: float = 150
    interval: float = 10
    shortest_timer: float = 10
    clock: Callable[[], float] = time.monotonic


@dataclass
class Outcome:
    """At the end of the second night. What went down and what was evicted is counted over both days."""

    nodes: int
    skewed: list[str]
    in_one_zone: list[str]
    went_down: list[str]
    evictions: int
    most_nodes: int
    launched_by_night: int

    @property
    def misplaced(self):
        return sorted({*self.skewed, *self.in_one_zone})

    def targets(self, alone, keeps_services_up):
        """Yields each, and whether it was met. `alone` is the outcome without us."""
        yield f"no more evictions ({self.evictions} against {alone.evictions})", self.evictions <= alone.evictions
        yield f"no more nodes ({self.nodes} against {alone.nodes})", self.nodes <= alone.nodes
        yield f"at most one workload is skewed or in one zone ({len(self.misplaced)})", len(self.misplaced) <= 1
        if keeps_services_up:
            yield f"no service loses its last Ready pod ({len(self.went_down)})", not self.went_down


class TwoDays:
    """The autoscaler must be running, and the cluster empty."""

    def __init__(self, cluster, workloads, pace):
        self._cluster, self._client, self._workloads, self._pace = cluster, cluster.client, workloads, pace
        self.onlooker, self._replicas, self._asked_for = Onlooker(), {}, 0

    def run(self, *, with_us):
        cluster, plane, seen = self._cluster, self._cluster.plane, self.onlooker
        evicted_before = self._evictions_granted()
        cluster.kubelets.start_seconds = lambda _: 1
        plane.start_scheduler()
        cluster.stack.callback(self._client.call, "DELETE", SCALERS)
        if with_us:
            cluster.grant("steering")
            cluster.grant("surge")
            cluster.start_operator(program=OUR_PROGRAM).ready()
        by_day = {each.name: each.by_day for each in self._workloads}
        by_night = {each.name: each.by_night for each in self._workloads}
        most_nodes = launched_by_night = 0
        with joining(plane), watching(plane, NODES, seen.note_node), watching(plane, PODS, seen.note_pod):
            for workload in self._workloads:
                for resource in workload.resources():
                    self._client.create(resource)
            for day in (1, 2):
                dusk = self._begin(f"day {day}", by_day) + self._pace.day
                if with_us and day == 1:
                    self._client.create(self._advised_policy())
                    dusk = max(dusk, self._pace.clock() + self._pace.interval)  # however long the advice took
                self._wait_until(dusk)
                most_nodes, made = max(most_nodes, len(seen.nodes)), len(seen.nodes_made)
                self._wait_until(self._begin(f"night {day}", by_night) + self._pace.night)
                launched_by_night += len(seen.nodes_made) - made
            # Every pod beyond those that were asked for stands in for one that was evicted or surged, even in vain.
            # But a pod that is evicted just before a scale-down gets no replacement.
            evictions = max(len(seen.pods_made) - self._asked_for, self._evictions_granted() - evicted_before)
            return Outcome(
                nodes=len(seen.nodes),
                skewed=[each.name for each in self._workloads if each.spreads and seen.is_skewed(each.name)],
                in_one_zone=[each.name for each in self._workloads if seen.is_in_one_zone(each.name)],
                went_down=sorted(seen.went_down),
                evictions=evictions,
                most_nodes=most_nodes,
                launched_by_night=launched_by_night,
            )

    def _begin(self, name, replicas):
        """Returns the time from which all pods run."""
        self.onlooker.write(f"=== {name}")
        for app, number in replicas.items():
            if number != self._replicas.get(app):
                self._client.patch(f"{DEPLOYMENTS}/{app}", {"spec": {"replicas": number}})
                self._asked_for += max(0, number - self._replicas.get(app, 0))
        self._replicas = replicas
        wait_for(lambda: all(self.onlooker.ready(app) >= n for app, n in replicas.items()), "all pods to run", 300)
        self.onlooker.write("=== all pods run")
        return self._pace.clock()

    def _wait_until(self, moment):
        wait_for(lambda: self._pace.clock() >= moment, "the day or the night to end", 300)

    def _advised_policy(self):
        """Its timers shrink as its interval does, down to the shortest."""
        advised = self._cluster.command("advise", "--allow=steering,surge", "--output=yaml")
        policy, interval = yaml.safe_load(advised.stdout), self._pace.interval
        spec = Spec.model_validate(policy["spec"])
        fields = spec.safeguards.model_dump(by_alias=True)
        timers = {name: seconds(value) for name, value in fields.items() if _is_a_duration(value)}
        factor = interval / seconds(spec.interval)
        shrunk = {name: f"{max(self._pace.shortest_timer, was * factor):g}s" for name, was in timers.items()}
        safeguards = policy["spec"].get("safeguards", {}) | shrunk
        policy["spec"] |= {"dryRun": False, "interval": f"{interval:g}s", "safeguards": safeguards}
        return policy

    def _evictions_granted(self):
        lines = self._client.call("GET", "/metrics")["message"].splitlines()
        marks = ("apiserver_request_total{", 'code="201"', 'dry_run=""', 'subresource="eviction"')
        return sum(int(float(line.split()[-1])) for line in lines if all(mark in line for mark in marks))


def _is_a_duration(value):
    return isinstance(value, str) and value[0].isdigit() and value[-1] in "smh"
