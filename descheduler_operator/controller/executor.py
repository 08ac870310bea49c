"""Carries out a plan: a wave at a time, each checked again against the cluster as it is by then."""

import asyncio
import gc
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from descheduler_operator.cluster import names
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import Usage
from descheduler_operator.controller.audit import Audit
from descheduler_operator.controller.follow_up import FollowUp
from descheduler_operator.controller.ledger import Ledger
from descheduler_operator.controller.policies import Policy
from descheduler_operator.controller.report import CycleReport
from descheduler_operator.controller.services import Services
from descheduler_operator.controller.steering import Steering
from descheduler_operator.engine import cycle
from descheduler_operator.kube.evictions import Answer, Reply, evict, mark_template, surge_mark
from descheduler_operator.planning import bookkeeping
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.history import Attempt, History, Intent
from descheduler_operator.planning.plan import Move, Spared
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.spec import Spec

Result = TypeVar("Result")

_UNGUARDED_WAVE = 50
_BINDING_SECONDS = 10  # how long the next move waits to see where this one landed
_CAUGHT_UP_FOR_SECONDS, _USAGE_LASTS_SECONDS = 10, 60
_MOST_SETBACKS = 5
_POLL_SECONDS = 0.05


class Interrupted(Exception):
    """The cycle may evict no more. The message says why."""


@dataclass
class Run:
    """One cycle of one policy."""

    policy: Policy
    spec: Spec
    generation: int
    options: Options
    usage: Usage
    usage_read: float
    caught_up: float = float("-inf")
    setbacks: int = 0
    why_short: str = "the rest no longer passed when checked again just before evicting"


class Executor:
    def __init__(self, services: Services, ledger: Ledger) -> None:
        self._services, self._ledger, self._history = services, ledger, ledger.history
        self.audit, self.steering = Audit(services), Steering(services, ledger)
        self.follow_up = FollowUp(services, ledger.history, self.audit)
        # All policies take turns to plan and to evict, so that each sees what the others have spent.
        self.turn = asyncio.Lock()

    async def think(self, run: Run, planner: Callable[[Snapshot, Spec, History, float], Result]) -> Result:
        """On a thread, so that probes, watches and the Lease go on meanwhile."""
        records, history = self._services.caches.copy(), self._ledger.copy()

        def think() -> Result:
            gc.collect()  # the last snapshot's caches refer to it, so nothing else frees it soon
            return planner(Snapshot(records, run.usage), run.spec, history, time.time())

        return await asyncio.to_thread(think)

    async def drain(self, run: Run, moves: list[Move], report: CycleReport) -> None:
        remaining = {move.pod.uid: move for move in moves}
        try:
            while remaining:
                await self._wait(run, lambda: self._room(run) > 0)
                async with self.turn:
                    await self._catch_up(run)
                    if self._room(run) > 0 and not await self._wave(run, remaining, report):
                        return
        except Interrupted as interruption:
            run.why_short = f"stopped, since {interruption}"

    def _check(self, run: Run) -> None:
        services, policy = self._services, run.policy
        for stopped, why in (
            (policy.deleted or policy.generation != run.generation, "the policy changed"),
            (services.pause.active, "every policy is paused"),
            (not services.leadership.held, "this replica no longer leads"),
            (bool(services.caches.problem), f"the caches are stale: {services.caches.problem}"),
            (policy.closed_until() is not None, "its window closed"),
            (run.setbacks >= _MOST_SETBACKS, run.why_short),
        ):
            if stopped:
                raise Interrupted(why)

    async def _wait(self, run: Run, done: Callable[[], bool], seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline:
            self._check(run)
            await asyncio.sleep(_POLL_SECONDS)

    def _room(self, run: Run) -> int:
        safeguards = run.spec.safeguards
        return safeguards.max_in_flight - len(self._history.open_attempts) if safeguards.enabled else _UNGUARDED_WAVE

    async def _catch_up(self, run: Run) -> None:
        services, now = self._services, time.monotonic()
        if now > run.usage_read + _USAGE_LASTS_SECONDS:
            run.usage, run.usage_read = await services.usage.read(run.spec, services.caches.nodes), now
        reads: list[Awaitable[object]] = [services.policies.refresh(run.policy), services.pause.refresh()]
        if now > run.caught_up + _CAUGHT_UP_FOR_SECONDS:
            run.caught_up = now
            reads.append(services.caches.catch_up(now))
        await asyncio.gather(*reads)
        self._check(run)
        await self.steering.sync()

    async def _wave(self, run: Run, remaining: dict[str, Move], report: CycleReport) -> bool:
        """False when nothing that remains is still worth doing."""
        wave, before = await self._rechecked(run, remaining), len(remaining)
        for batch in _batches(wave):
            taken = {attempt.pod_uid for attempt in self._history.open_attempts}
            current = [move for move in batch if move.pod.uid not in taken and self._still_holds(run, move)]
            for move in batch:
                # With safeguards on, the next recheck has the last word on a move whose workload just changed.
                if move in current or not run.spec.safeguards.enabled:
                    del remaining[move.pod.uid]
            remaining |= await self._send(run, current, report)
        run.setbacks += len(remaining) == before
        return bool(wave)

    async def _rechecked(self, run: Run, remaining: dict[str, Move]) -> list[Move]:
        if not run.spec.safeguards.enabled:
            return list(remaining.values())[:_UNGUARDED_WAVE]
        # Where the forecast is exact, a tie that breaks the other way changes the next one. So they go singly.
        singly = any(move.intent is Intent.MOVE and not move.sampled for move in remaining.values())
        options = replace(run.options, among=frozenset(remaining), most=1 if singly else self._room(run))
        return await self.think(run, partial(cycle.recheck, options=options))

    def _still_holds(self, run: Run, move: Move) -> bool:
        """The last look at the live cache: the pod is as it was, and so is the rest of its workload."""
        pods = self._services.caches.pods
        pod = pods.same(move.pod.key, move.pod.uid)
        ours = {attempt.pod_uid for attempt in self._history.open_attempts}
        if pod is None or pod.terminating or pod.template is not move.pod.template:
            return False
        if not run.spec.safeguards.enabled or pod.finished:
            return True
        relied_on = (other for other in move.workload.pods if other.available and other.uid not in ours)
        now = (pods.same(other.key, other.uid) for other in relied_on)
        return pod.ready == move.pod.ready and all(other and other.available for other in now)

    async def _send(self, run: Run, moves: list[Move], report: CycleReport) -> dict[str, Move]:
        """Write the attempts down, steer, then evict. Returns the moves that are worth another try."""
        pairs = [(move, self._begin(run, move)) for move in moves]
        unsent, again = [attempt for _, attempt in pairs], {}
        try:
            await self._ledger.save()
            await self.steering.sync()
            for move, attempt in pairs:
                self._check(run)
                if not self._still_holds(run, move):
                    continue
                unsent.remove(attempt)
                reply = await self._request(run, move, attempt)
                if self._settle(run, move, attempt, reply, report):
                    again[move.pod.uid] = move
                    await self._wait(run, lambda: False, reply.wait)
        finally:
            for attempt in unsent:
                bookkeeping.withdraw(self._history, attempt)
            self.follow_up.sending -= {attempt.id for _, attempt in pairs}
        for move, attempt in pairs if run.spec.safeguards.enabled else ():
            if move.steered or (move.intent is Intent.MOVE and not move.sampled and not move.provisioning):
                await self._until_bound(run, attempt)
        return again

    async def _until_bound(self, run: Run, attempt: Attempt) -> None:
        seconds = attempt.terms.place_within if attempt.steered else _BINDING_SECONDS
        await self._wait(run, lambda: not attempt.awaits_node or attempt not in self._history.attempts, seconds)
        await self.steering.sync()

    def _begin(self, run: Run, move: Move) -> Attempt:
        attempt = bookkeeping.new_attempt(
            move,
            run.spec,
            identifier=uuid.uuid4().hex[:12],
            policy=run.policy.name,
            generation=run.generation,
            now=time.time(),
        )
        bookkeeping.begin(self._history, attempt)
        self.follow_up.sending.add(attempt.id)
        if move.pays_off:
            self.follow_up.pays_off[attempt.id] = move.pays_off
        return attempt

    async def _request(self, run: Run, move: Move, attempt: Attempt) -> Reply:
        api = self._services.api
        if move.surge:
            return await mark_template(api, attempt, surge_mark(attempt))
        background = names.REQUEST_EVICT_ONLY in move.pod.template.annotations
        return await evict(api, attempt, grace=run.spec.grace_period_seconds, may_be_background=background)

    def _settle(self, run: Run, move: Move, attempt: Attempt, reply: Reply, report: CycleReport) -> bool:
        """Book the reply. True when the server was only busy."""
        self.audit.attempted(attempt, reply)
        self.follow_up.sending.discard(attempt.id)
        answer = reply.answer
        if answer in (Answer.ACCEPTED, Answer.BACKGROUND):
            attempt.background, run.setbacks, run.policy.trouble = answer is Answer.BACKGROUND, 0, ""
            self.follow_up.confirm(attempt)
            return False
        if answer is Answer.DENIED:
            bookkeeping.deny(self._history, attempt, time.time())
        elif answer is not Answer.UNKNOWN:
            bookkeeping.withdraw(self._history, attempt)
        if answer in (Answer.BUDGET, Answer.DENIED):
            reason = Reason.DISRUPTION_BUDGET if answer is Answer.BUDGET else Reason.ADMISSION_DENIED
            report.count_refusal(Spared(move.pod, move.profile, move.strategy, Refusal(reason, reply.message)))
        run.why_short = f"the API server did not evict {attempt.pod}: {reply.message.rstrip('.')}"
        run.setbacks += answer in (Answer.REFUSED, Answer.UNKNOWN)
        if answer is Answer.REFUSED:
            run.policy.trouble = reply.message
        return answer is Answer.BUSY


def _batches(wave: list[Move]) -> list[list[Move]]:
    """A steered move goes alone, since its taints were not in the others' forecasts."""
    batches: list[list[Move]] = []
    for move in wave:
        if batches and not move.steered and not batches[-1][-1].steered:
            batches[-1].append(move)
        else:
            batches.append([move])
    return batches
