"""The live driver. It asks the core what to do, does that on the API server, and tells the core how it went.

No rule lives here. It knows nothing of Kopf or of where policies come from.
"""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller.emergency_stop import EmergencyStop
from descheduler_operator.controller.ledger import Ledger, LedgerLost
from descheduler_operator.controller.policies import Policies
from descheduler_operator.engine import decide, results
from descheduler_operator.engine.news import News
from descheduler_operator.engine.state import Situation, State
from descheduler_operator.engine.steps import CatchUp, PlanCycle, Recheck, Save, Send, Settle, Steer, Step, Think, Wait
from descheduler_operator.kube import evictions
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.changes import Changes
from descheduler_operator.kube.informers import Caches
from descheduler_operator.kube.lease import Leadership
from descheduler_operator.kube.pause import Pause
from descheduler_operator.kube.taints import set_steering

log = logging.getLogger(__name__)
Result = TypeVar("Result")
Listener = Callable[[News], None]

_RETRY_SECONDS, _TAINT_SEEN_WITHIN_SECONDS = 2, 5
# A window's closing wakes nobody.
_LONGEST_WAIT_SECONDS = 10
# Changes come in bursts, and one decision serves for all of a burst.
_BURST_SECONDS = 0.01


@dataclass(kw_only=True)
class Driver:
    api: Api
    changes: Changes  # announced by everything that the core's Situation is made from
    caches: Caches
    policies: Policies
    ledger: Ledger
    emergency_stop: EmergencyStop
    leadership: Leadership
    listeners: list[Listener] = field(default_factory=list)
    version: int | None = None  # the server's minor

    def __post_init__(self) -> None:
        self.state: State | None = None  # None while this replica does not lead
        self.ledger_problem = ""  # why a leader has no state yet
        self.decided = Changes()  # announced whenever the state has changed
        self.stopping = False
        self._pause_published: Pause | None = None
        self._catching_up_to = -math.inf
        self._handed_in: list[tuple[Callable[[State], State], asyncio.Future[None]]] = []

    async def run(self) -> None:
        """Returns after `stop`, once the request in hand is answered, our taints are off and the ledger is written."""
        while not self.stopping:
            await self.changes.until(lambda: self.stopping or (self.leadership.held and not self.policies.problem))
            try:
                if not self.stopping and (state := await self._open_the_ledger()):
                    log.info("Leading")
                    await self._lead(state)
            except LedgerLost:
                log.warning("The ledger changed under us, and is read again")
            except Exception as error:
                self.ledger_problem = _in_few_words(error)  # until this task is started again
                raise
            finally:
                self._step_down()

    def now(self) -> float:
        return self.api.clock.now()

    def stop(self) -> None:
        self.stopping = True
        self.changes.announce()

    async def hand_in(self, result: Callable[[State], State]) -> None:
        """For another task's result. It is applied between two steps, so that no step's state changes under it."""
        if self.state is not None:
            applied = asyncio.get_running_loop().create_future()
            self._handed_in.append((result, applied))
            self.changes.announce()
            await asyncio.shield(applied)

    async def _open_the_ledger(self) -> State | None:
        try:
            await self.emergency_stop.refresh()
            history = await self.ledger.open()
        except ApiError as error:
            log.warning("Cannot open the ledger", extra={"error": str(error)})
            self.ledger_problem = f"cannot open the ledger: {error}"
            self.decided.announce()
            await self.changes.until(lambda: self.stopping, _RETRY_SECONDS)
            return None
        self.ledger_problem = ""
        if step := self.api.clock.correct():
            log.warning("The clock was set", extra={"seconds": round(step)})
        return State.from_ledger(history)

    async def _lead(self, state: State) -> None:
        while self.leadership.held:
            while self._handed_in:
                result, applied = self._handed_in.pop()
                state = result(state)
                applied.set_result(None)
            state, step = decide.next_step(state, self.situation(), self.now())
            state = self._publish(state)
            if isinstance(step, Wait) and self.stopping:
                return
            if isinstance(step, Wait) and self.api.clock.lag and _has_nothing_in_hand(state):
                return  # to set the clock, and start afresh from the ledger
            state = await self._carry_out(step, state)
        log.warning("No longer leading")

    def situation(self) -> Situation:
        pause, clock = self.emergency_stop.last_read, self.api.clock
        return Situation(
            cluster=self.caches.stores,
            policies=self.policies.by_name,
            leading=self.leadership.held,
            stopping=self.stopping,
            ledger_bytes=self.ledger.most_bytes,
            paused_until=pause.until if pause else 0,
            loading=bool(self.caches.loading),
            stale=self.caches.stale,
            caught_up_to=clock.at(self.caches.current_at),
            catching_up_to=clock.at(self._catching_up_to),
        )

    def _publish(self, state: State) -> State:
        if news := state.news:
            state = state.but(news=())
        if state is not self.state or self.emergency_stop.holding != self._pause_published:
            self.state, self._pause_published = state, self.emergency_stop.holding
            self.decided.announce()
        for item in news:
            for listener in self.listeners:
                try:
                    listener(item)
                except Exception:  # telling of a move must not keep us from finishing it
                    log.exception("Cannot pass news on", extra={"news": type(item).__name__})
        return state

    def _step_down(self) -> None:
        self.state = None
        self.decided.announce()
        while self._handed_in:
            self._handed_in.pop()[1].set_result(None)

    async def _carry_out(self, step: Step, state: State) -> State:
        match step:
            case Wait():
                await self._wait(step, state)
                return state
            case CatchUp():
                self._catching_up_to = time.monotonic()
                self.caches.catch_up()
                return state
            case PlanCycle() | Recheck():
                return await self._think(step, state)
            case Save() | Steer():
                return await self._write(step, state)
            case Send():
                replies = await asyncio.gather(*(evictions.send(self.api, each.request) for each in step.dispatches))
                return results.answered(state, step, replies, self.now())
            case Settle():
                replies = await asyncio.gather(*(evictions.send(self.api, request) for request in step.requests))
                return results.settled(state, step, replies, self.now())

    async def _wait(self, step: Wait, state: State) -> None:
        detached = self.caches.stores.pods.detached
        holds_a_pod = any(attempt.pod in detached for attempt in state.history.open_attempts)
        if self._pause_published and not state.history.taints and not holds_a_pod:
            self.emergency_stop.has_taken_hold(self._pause_published)
        await self.changes.next(min(step.until - self.now(), _LONGEST_WAIT_SECONDS))
        await asyncio.sleep(_BURST_SECONDS)

    async def _write(self, step: Save | Steer, state: State) -> State:
        try:
            if isinstance(step, Save):
                await self.ledger.save(step.history)
                return results.saved(state, step, self.now())
            await self._steer(step)
            return results.steered(state, step, self.now())
        except ApiError as error:
            what = "Cannot write the ledger" if isinstance(step, Save) else "Cannot change a taint"
            log.warning(what, extra={"error": str(error)})
            return results.failed(state, step, str(error), self.now())

    async def _steer(self, step: Steer) -> None:
        changing = (set_steering(self.api, node, until) for node, until in step.changes.items())
        # Every change must have ended before a failure is reported, or one could land after the next step's.
        for error in await asyncio.gather(*changing, return_exceptions=True):
            if error:
                raise error
        tainted = sorted(node for node, until in step.changes.items() if until)
        lifted = sorted(node for node, until in step.changes.items() if not until)
        log.info("Steering changed", extra={"tainted": tainted[:20], "lifted": lifted[:20]})
        nodes = self.caches.stores.nodes

        def is_seen() -> bool:
            values = {node: str(int(until)) if until else None for node, until in step.changes.items()}
            return all(nodes.steered.get(node) == value for node, value in values.items() if node in nodes.readable)

        if not await self.changes.until(is_seen, _TAINT_SEEN_WITHIN_SECONDS):
            raise ApiError(0, "the watch of nodes does not show a change of our taint")

    async def _think(self, step: PlanCycle | Recheck, state: State) -> State:
        name, started, openings = step.policy, self.now(), self.caches.stores.nodes.openings
        try:
            if isinstance(step, PlanCycle):
                plan = await self._on_a_thread(step, lambda take: step.on(take(), started, time.perf_counter))
                return results.planned(state, step, plan, started=started, now=self.now(), node_openings=openings)
            moves = await self._on_a_thread(step, partial(step.on, now=started))
            await asyncio.gather(self.policies.refresh(name), self.emergency_stop.refresh())
            return results.rechecked(state, step, moves, self.now())
        except BadInput as error:
            return results.found_invalid(state, name, str(error), self.now())
        except ApiError as error:
            log.warning("Cycle interrupted", extra={"policy": name, "error": str(error)})
            return results.interrupted(state, name, str(error), self.now())
        except Exception as error:
            return results.broke(state, name, report_bug(name, error), self.now())

    async def _on_a_thread(self, step: Think, think: Callable[[Callable[[], Snapshot]], Result]) -> Result:
        """So that probes, watches and the Lease go on meanwhile."""
        records = self.caches.stores.copy()

        def snapshot() -> Snapshot:
            # The last snapshot's caches refer to it, so nothing else frees it soon. It is young, which spares a recheck
            # the time of a full collection.
            gc.collect(2 if isinstance(step, PlanCycle) else 1)
            return Snapshot(records, step.usage, self.version)

        return await asyncio.to_thread(think, snapshot)


def _has_nothing_in_hand(state: State) -> bool:
    return not (state.runs or state.history.open_attempts) and state.history is state.saved


def report_bug(policy: str, error: Exception) -> str:
    """Logs it in full, and gives what status may say of it."""
    log.error("Cycle failed", extra={"policy": policy}, exc_info=error)
    return _in_few_words(error)


def _in_few_words(error: Exception) -> str:
    return f"an internal error ({type(error).__name__}); see the operator's log"
