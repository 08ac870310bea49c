"""The virtual driver. Like the live one it holds no rule: it asks the core what to do, and does it to a model."""

import math
from collections.abc import Callable, Sequence

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import decide, results, timers
from descheduler_operator.engine.news import Closed, News
from descheduler_operator.engine.state import Inputs, Policy, Situation, State
from descheduler_operator.engine.steps import (
    CatchUp,
    Dispatch,
    PlanCycle,
    Recheck,
    Reply,
    Save,
    Send,
    Settle,
    Steer,
    Step,
    Wait,
)
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.plan import Move
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.simulation.cluster import VirtualCluster
from descheduler_operator.simulation.readings import Meters
from descheduler_operator.simulation.scheduling import Expected


class VirtualDriver:
    def __init__(
        self, start: Snapshot, policies: Sequence[Policy], history: History, now: float, assumptions: Assumptions
    ) -> None:
        self.policies = {policy.name: policy for policy in policies}
        self.state, self.stopping = State.from_ledger(history), False
        self.cluster = VirtualCluster(start, now, assumptions, self._packs)
        self.meters = Meters(start, now)
        self.listeners: list[Callable[[News], None]] = [self._move_the_load]
        self._version, self._nodes = start.version, start.nodes
        self._moves: dict[str, Move] = {}  # by open attempt

    @property
    def now(self) -> float:
        return self.cluster.now

    def situation(self) -> Situation:
        return Situation(cluster=self.cluster.stores, policies=self.policies, stopping=self.stopping, ledger_bytes=None)

    def snapshot(self) -> Snapshot:
        snapshot = Snapshot(self.cluster.stores.records, self.meters.read(self.now), self._version, self._nodes)
        self._nodes = snapshot.nodes
        self.cluster.scheduler.look_at(snapshot)
        return snapshot

    def decide(self) -> Step:
        """Inputs are read in no time here, so the core is asked again as soon as it has them."""
        while True:
            self.state, step = decide.next_step(self.state, self.situation(), self.now)
            news, self.state = self.state.news, self.state.but(news=())
            for item in news:
                for listener in self.listeners:
                    listener(item)
            reading = {
                name: run for name in self.state.timers if (run := timers.wants_inputs(self.state, name, self.now))
            }
            if not reading:
                return step
            for name, run in reading.items():
                inputs = Inputs(
                    Options(policy=name, is_read=False, nodes_can_go=False), self.meters.read(self.now), self.now
                )
                self.state = results.was_read(self.state, name, run, inputs)

    def carry_out(self, step: Step) -> None:
        state, now = self.state, self.now
        match step:
            case Wait(until):
                self.wait(until)
            case CatchUp():
                pass  # these caches are never behind
            case PlanCycle():
                plan, openings = step.on(self.snapshot(), now), self.cluster.stores.nodes.openings
                self.state = results.planned(state, step, plan, started=now, now=now, node_openings=openings)
            case Recheck():
                self.state = results.rechecked(state, step, step.on(self.snapshot, now), now)
            case Save():
                self.state = results.saved(state, step, now)
            case Steer():
                self.cluster.steer(step.changes)
                self.state = results.steered(state, step, now)
            case Send():
                self.state = results.answered(state, step, [self.send(each) for each in step.dispatches], now)
            case Settle():
                self.state = results.settled(state, step, [self.cluster.send(each) for each in step.requests], now)

    def send(self, dispatch: Dispatch) -> Reply:
        self._moves[dispatch.attempt.id] = dispatch.move
        return self.cluster.send(dispatch.request, Expected(dispatch.attempt.booked, dispatch.attempt.no_gain_on))

    def wait(self, until: float) -> None:
        """Until then, or until something happens in the cluster."""
        if (time := min(until, self.cluster.next_event)) < math.inf:
            self.cluster.advance(time)

    def _packs(self, scheduler: str) -> bool:
        specs = (policy.spec for policy in self.policies.values() if policy.spec)
        return any(spec.packs(scheduler, seen_to_pack=self.state.history.scoring.packs) for spec in specs)

    def _move_the_load(self, news: News) -> None:
        if isinstance(news, Closed) and (move := self._moves.pop(news.attempt.id, None)):
            self.meters.move(move.pod, news.attempt)
