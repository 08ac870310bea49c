"""Carries a drain out: the live driver with the user's own rights, until the nodes are empty or nothing can move."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import Failure
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.driver import Driver, Listener
from descheduler_operator.controller.driving import Ending, driving, wait_until
from descheduler_operator.engine import handovers, news
from descheduler_operator.engine.state import Policy
from descheduler_operator.engine.steps import Answer
from descheduler_operator.kube import evictions
from descheduler_operator.kube.api import MERGE_PATCH, Api
from descheduler_operator.owners.base import Due
from descheduler_operator.owners.model import succession_in
from descheduler_operator.planning.draft import find
from descheduler_operator.planning.plan import Plan
from descheduler_operator.planning.reasons import PACING
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.reporting.blockers import Blocker, blockers
from descheduler_operator.strategies.drain import holding

# One plan may only have caught a controller between two steps.
_PLANS_IN_VAIN = 2
_LOOKS_AFTER_ATTACHING = 5
_TELL_EVERY_SECONDS = 30


class Result(NamedTuple):
    ending: Ending
    blockers: list[Blocker]  # every pod that is left
    detached: list[str]  # the pods that could not be attached again
    unavailable: list[str]  # the pods that are gone, and whose replacements did not become available
    waits: list[str]  # what it was waiting for when it was cut short

    @property
    def has_finished(self) -> bool:
        return self.ending is Ending.DONE and not (self.blockers or self.detached or self.unavailable)


async def attach_again(api: Api, pods: list[Pod], read: Callable[[], Awaitable[Snapshot]]) -> Snapshot:
    """Gives the cluster once their ReplicaSets have dropped the pods that they then have too many of."""
    for pod in pods:
        reply = await evictions.send(api, handovers.attaching(pod))
        if reply.answer not in (Answer.ACCEPTED, Answer.GONE):
            raise Failure(f"cannot attach {pod.key} to its ReplicaSet again: {reply.message}")
    for _ in range(_LOOKS_AFTER_ATTACHING):
        await asyncio.sleep(1)
        snapshot = await read()
        if not any(
            pod.live and succession_in(snapshot, pod).due is Due.NO for pod in find(snapshot, (p.uid for p in pods))
        ):
            break
    return snapshot


async def drain(
    api: Api,
    spec: DrainSpec,
    listeners: Sequence[Listener],
    seconds: float | None,
    tell_waits: Callable[[list[str]], None] = lambda _: None,
) -> Result:
    """It makes no forecast of its own, and leaves the nodes cordoned however it ends."""
    cordon = {"spec": {"unschedulable": True}}
    await asyncio.gather(
        *(api.call("PATCH", f"/api/v1/nodes/{node}", cordon, content_type=MERGE_PATCH) for node in sorted(spec.nodes))
    )
    watch = _Watch(spec)
    async with driving(api, [Policy(name="drain", spec=spec)], [watch.hear, *listeners]) as driver:
        telling = asyncio.create_task(_keep_telling(driver, spec, tell_waits))
        try:
            ending = await wait_until(driver, lambda: watch.is_over(driver), seconds)
        finally:
            telling.cancel()
        waits = _waits(driver, spec) if ending is Ending.TIME_LIMIT else []
        if watch.plan is None:
            raise Failure(f"nothing was planned: {driver.caches.problem or 'it was stopped first'}")
        left = blockers(Snapshot(driver.caches.stores.copy(), version=driver.version), watch.plan, spec)
    return Result(ending, left, await _still_detached(api, driver, spec), watch.unavailable, waits)


async def _keep_telling(driver: Driver, spec: DrainSpec, tell_waits: Callable[[list[str]], None]) -> None:
    while True:
        await asyncio.sleep(_TELL_EVERY_SECONDS)
        if waits := _waits(driver, spec):
            tell_waits(waits)


def _waits(driver: Driver, spec: DrainSpec) -> list[str]:
    """Each follows the words "waiting for"."""
    attempts = driver.state.history.open_attempts if driver.state else []
    stopping = (pod for pod in holding(driver.caches.stores.pods.records.values(), spec) if pod.terminating)
    return [
        *(
            f"the replacement of {each.pod} to {f'take over on {each.landed}' if each.landed else 'get a node'}"
            for each in attempts
        ),
        *(f"{pod.key} to stop" for pod in stopping),
    ]


async def _still_detached(api: Api, driver: Driver, spec: DrainSpec) -> list[str]:
    """The caches have stopped, and may not have seen the last patches."""
    known = (pod for pod in driver.caches.stores.pods.detached.values() if pod.node in spec.nodes)
    found = [(pod, await api.find(f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}")) for pod in known]
    return [pod.key for pod, now in found if now and names.DETACHED in now["metadata"].get("labels", {})]


class _Watch:
    def __init__(self, spec: DrainSpec) -> None:
        self._spec, self._in_vain = spec, 0
        self.plan: Plan | None = None
        self.unavailable: list[str] = []

    def hear(self, item: news.News) -> None:
        if isinstance(item, news.Planned):
            self.plan = plan = item.plan
            is_stuck = not plan.moves and not any(spared.refusal.reason in PACING for spared in plan.spared)
            self._in_vain = self._in_vain + 1 if is_stuck else 0
        elif isinstance(item, news.Closed):
            self._in_vain = 0
            if item.attempt.went_badly and item.attempt.landed != item.attempt.source:  # or else the old pod runs on
                self.unavailable.append(item.attempt.pod)

    def is_over(self, driver: Driver) -> bool:
        """Like kubectl, it waits without end for a pod to stop, and for a disruption budget to allow one more."""
        state = driver.state
        if state is None or self.plan is None or state.runs or state.history.open_attempts:
            return False
        left = holding(driver.caches.stores.pods.records.values(), self._spec)
        is_stopping = any(pod.terminating for pod in left)
        return not left or (self._in_vain >= _PLANS_IN_VAIN and not is_stopping)
