"""A cluster that exists only in memory: its API server, its kubelets, and the timeline on which things happen in it."""

import heapq
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count

from msgspec.structs import replace

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.stores import PodStore, Stores
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.engine.steps import Answer, Attach, Detach, Evict, Reply, Request
from descheduler_operator.owners import model
from descheduler_operator.owners.base import Due, Succession, When
from descheduler_operator.simulation import owners
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.simulation.budgets import Budgets
from descheduler_operator.simulation.scheduling import UNFORESEEN, Expected, Scheduler

# A pod that is younger than this, and has not restarted, is taken to be still starting.
_STARTING_FOR_SECONDS = 600


class _NamesakePods(PodStore):
    """A replacement keeps the name of a pod that may still be running. That one is then filed under its UID."""

    def same(self, key: str, uid: str) -> Pod | None:
        return super().same(key, uid) or super().same(_aside(uid), uid)

    def add(self, pod: Pod) -> None:
        if namesake := self.records.get(pod.key):
            self.drop(pod.key)
            self.put(_aside(namesake.uid), namesake)
        self.put(pod.key, pod)

    def update(self, pod: Pod) -> None:
        self.put(self._key_of(pod), pod)

    def remove(self, pod: Pod) -> None:
        self.drop(self._key_of(pod))

    def _key_of(self, pod: Pod) -> str:
        return pod.key if super().same(pod.key, pod.uid) else _aside(pod.uid)


def _aside(uid: str) -> str:
    return f"replaced {uid}"


@dataclass(frozen=True)
class _Unplaced:
    pod: Pod
    replaces: Pod | None = None
    forecast: Expected = UNFORESEEN


class VirtualCluster:
    def __init__(self, start: Snapshot, now: float, assumptions: Assumptions, packs: Callable[[str], bool]) -> None:
        self.now, self._assumptions, self._numbers = now, assumptions, count()
        self._newest = max((pod.created for pod in start.pods.records), default=now)
        self.pods = _NamesakePods()
        self.stores = Stores(start.given, self.pods)
        self.scheduler = Scheduler(self.stores, start.version, packs)
        self.scheduler.look_at(start)
        self.starts: Callable[[Pod], bool] = lambda _: True  # whether a placed pod ever becomes Ready
        self._budgets = Budgets(start, self.stores.by_kind["PodDisruptionBudget"])
        self._timeline: list[tuple[float, int, Callable[[], None]]] = []
        self._unplaced: dict[str, _Unplaced] = {}
        self._untried: list[str] = []  # those that have not been tried since room last came free
        self._held_up: list[Callable[[], None]] = []  # replacements that wait for another pod to be Ready
        self._takes_over_from: dict[str, Pod] = {}  # by a migration's new pod, the old one
        self._go_on_with_what_has_begun(start)

    def _go_on_with_what_has_begun(self, start: Snapshot) -> None:
        for pod in start.pods.records:
            is_young = pod.created > self.now - _STARTING_FOR_SECONDS and not pod.containers.restarts
            if pod.terminating and pod.node in start.nodes.index and start.nodes.ready[start.nodes.index[pod.node]]:
                self._after(self._assumptions.stop_seconds, self._exit, pod)
                succession = model.succession_in(start, pod)
                if succession.due is Due.YES and succession.when is When.AFTER_EXIT:
                    self._after(self._assumptions.stop_seconds, self._replace, pod, succession, UNFORESEEN)
            elif pod.live and pod.node and not pod.ready and is_young:
                self._after(self._assumptions.ready_seconds, self._become_ready, pod)
        for pod in start.unscheduled:
            reasons = {c.reason for c in pod.conditions if c.type == "PodScheduled"}
            # One that was refused although our model finds it room is held by something that we cannot see.
            if not reasons or ("Unschedulable" in reasons and not self.scheduler.has_room_for(pod)):
                self._unplaced[pod.uid] = _Unplaced(pod)
                if not reasons:
                    self._untried.append(pod.uid)
        self._schedule()

    # Time

    @property
    def next_event(self) -> float:
        return self._timeline[0][0] if self._timeline else math.inf

    @property
    def _creation_time(self) -> float:
        """Our clock may be behind the cluster's, and a replacement is known by being no older than its siblings."""
        return max(self.now, self._newest)

    def advance(self, to: float) -> None:
        while self.next_event <= to:
            self.now = max(self.now, self.next_event)
            while self.next_event <= self.now:
                heapq.heappop(self._timeline)[2]()
            self._schedule()
        self.now = max(self.now, to)

    def _after(self, seconds: float, happen: Callable[..., None], *arguments: object) -> None:
        event: Callable[[], None] = partial(happen, *arguments)
        heapq.heappush(self._timeline, (self.now + seconds, next(self._numbers), event))

    # The API server

    def steer(self, changes: Mapping[str, float | None]) -> None:
        nodes = self.stores.nodes
        for name, until in changes.items():
            if name in nodes.readable:
                nodes.put(name, replace(nodes.readable[name], steered_until=str(int(until)) if until else None))

    def send(self, request: Request, forecast: Expected = UNFORESEEN) -> Reply:
        pod = self.pods.same(f"{request.namespace}/{request.name}", request.uid)
        if pod is None:
            return Reply(Answer.GONE, "the pod is gone")
        match request:
            case Evict():
                return self._evict(pod, request, forecast)
            case Detach():
                return self._detach(pod, request, forecast)
            case Attach():
                return self._attach(pod, request)

    def _evict(self, pod: Pod, request: Evict, forecast: Expected) -> Reply:
        if pod.terminating:
            return Reply(Answer.ACCEPTED)
        succession = self._succession(pod)
        if succession.when is When.BEFORE_EXIT:
            if succession.due is not Due.YES:
                return Reply(Answer.DENIED, succession.outlook.why)
            self._after(0, self._start_beside, pod, self._new_pod(pod, succession), forecast)
            return Reply(Answer.BACKGROUND)
        if self._budgets.refuses(pod):
            return Reply(Answer.BUDGET, "a disruption budget refuses it")
        stops_in = self._stop(pod, request.grace_seconds)
        if succession.retries_left is not None:
            owners.spend_a_retry(self.stores, pod)
        if succession.due is not Due.NO and not pod.detached:
            waits = stops_in if succession.when is When.AFTER_EXIT else 0
            self._after(waits + succession.delay, self._replace, pod, succession, forecast)
        return Reply(Answer.ACCEPTED)

    def _detach(self, pod: Pod, request: Detach, forecast: Expected) -> Reply:
        if not pod.detached:
            succession, detached = self._succession(pod), owners.detached(pod, request)
            self.pods.update(detached)
            self._after(0, self._replace, pod, succession, forecast)
        return Reply(Answer.ACCEPTED)

    def _attach(self, pod: Pod, request: Attach) -> Reply:
        self.pods.update(attached := owners.attached(pod, request))
        if attached.owner:
            self.drop_surplus(pod.namespace, attached.owner)
        return Reply(Answer.ACCEPTED)

    # The owners

    def drop_surplus(self, namespace: str, replica_set: OwnerReference) -> None:
        for pod in owners.surplus(self.stores, namespace, replica_set):
            self._stop(pod, None)

    def _succession(self, pod: Pod) -> Succession:
        return model.succession(self.stores.records, pod, self.pods.owned_by(pod.owner.uid) if pod.owner else [])

    def _new_pod(self, old: Pod, succession: Succession) -> Pod:
        return owners.new_pod(old, succession.template, old.owners, next(self._numbers), self._creation_time)

    def _replace(self, old: Pod, succession: Succession, forecast: Expected) -> None:
        family = self.pods.owned_by(old.owner.uid) if old.owner else []
        if any(pod.uid == old.uid and pod.live and not pod.detached for pod in family):
            return  # it was attached again before its ReplicaSet looked
        due = model.outlook(self.stores.records, old.namespace, old.owner, old.name, family).due
        if due is Due.HELD_UP:
            self._held_up.append(partial(self._replace, old, succession, forecast))
        elif due is not Due.NO:
            self._create(_Unplaced(self._new_pod(old, succession), old, forecast))

    def _start_beside(self, old: Pod, new: Pod, forecast: Expected) -> None:
        self._takes_over_from[new.uid] = old
        self._create(_Unplaced(new, old, forecast))

    def _create(self, unplaced: _Unplaced) -> None:
        self.pods.add(unplaced.pod)
        self._unplaced[unplaced.pod.uid] = unplaced
        self._untried.append(unplaced.pod.uid)

    # The scheduler

    def _schedule(self) -> None:
        waiting = [self._unplaced[uid] for uid in dict.fromkeys(self._untried) if uid in self._unplaced]
        self._untried, refused = [], set()
        for unplaced in sorted(waiting, key=lambda each: (-(each.pod.template.priority or 0), each.pod.created)):
            pod = unplaced.pod
            node = None if pod.template in refused else self.scheduler.place(pod, unplaced.replaces, unplaced.forecast)
            if node:
                del self._unplaced[pod.uid]
                self.pods.update(owners.with_condition(replace(pod, node=node), "PodScheduled", "True", "", self.now))
                if self._assumptions.unready_pods_recover or unplaced.replaces is None or unplaced.replaces.ready:
                    self._after(self._assumptions.ready_seconds, self._become_ready, pod)
            else:
                refused.add(pod.template)
                if pod.key not in self.pods.unschedulable_since:
                    self.pods.update(owners.with_condition(pod, "PodScheduled", "False", "Unschedulable", self.now))

    # The kubelets

    def _become_ready(self, pod: Pod) -> None:
        present = self.pods.same(pod.key, pod.uid)
        if present is None or not present.live or not self.starts(present):
            return
        running = replace(present, phase="Running", ready=True, ready_since=self.now, started=self.now)
        self.pods.update(owners.with_condition(running, "Ready", "True", "", self.now))
        self._budgets.count(pod, 1)
        if old := self._takes_over_from.pop(pod.uid, None):
            self._stop(old, None)
        held_up, self._held_up = self._held_up, []
        for try_again in held_up:
            try_again()

    def _stop(self, pod: Pod, grace: int | None) -> float:
        """How long it takes."""
        if pod.available:
            self._budgets.count(pod, -1)
        self._unplaced.pop(pod.uid, None)
        self.pods.update(replace(pod, terminating=True))
        if pod.node and not pod.finished:
            self.scheduler.began_to_stop(pod)
            seconds = min(self._assumptions.stop_seconds, pod.template.grace_seconds if grace is None else grace)
        else:
            seconds = 0
        self._after(seconds, self._exit, pod)
        return seconds

    def _exit(self, pod: Pod) -> None:
        self.pods.remove(pod)
        self.scheduler.has_stopped(pod)
        self._untried += self._unplaced
