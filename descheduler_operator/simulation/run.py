"""Runs policies on a virtual cluster until it is quiet, and keeps the score."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle, news, triggers
from descheduler_operator.engine.state import Policy
from descheduler_operator.engine.steps import Answer, Wait
from descheduler_operator.ledger import transitions
from descheduler_operator.ledger.history import Account, History, Intent
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.forecast_limit import INTERVALS_TO_EXAMINE_ALL
from descheduler_operator.planning.plan import Move, Plan
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.arguments import MakeRoomForPendingPods
from descheduler_operator.policy.costs import Costs
from descheduler_operator.policy.spec import Spec
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.simulation.driver import VirtualDriver
from descheduler_operator.simulation.result import Eviction, Simulation, node_changes

Progress = Callable[[int, float], None]  # takes the evictions and the virtual seconds so far

# A pod that has been moved this often is in a loop.
_LOOP_MOVES = 5
# A policy that still makes progress after this long is called one that never settles.
_MOST_SECONDS, _MOST_CYCLES = 90 * 86400, 5000
# While time alone may free a pod, the clock leaps ahead: to the time that its refusal names, or for these two in
# longer and longer leaps. It waits a little over a week at most.
_LIFTED_BY_AGE = frozenset({Reason.MIN_POD_AGE, Reason.STARTING})
_LONGEST_LULL_SECONDS = 8 * 86400


def simulate(
    snapshot: Snapshot,
    policies: Sequence[tuple[str, Spec]],
    history: History,
    now: float,
    assumptions: Assumptions | None = None,
    progress: Progress = lambda *_: None,
) -> Simulation:
    """Each policy runs as if it were live, even a dry run or a suspended one. Raises BadInput as `plan` does."""
    live = [(name, spec.model_copy(update={"dry_run": False, "suspend": False})) for name, spec in policies]
    return _Simulator(snapshot, live, history, now, assumptions or Assumptions(), progress).run()


class _Simulator:
    def __init__(
        self,
        snapshot: Snapshot,
        policies: list[tuple[str, Spec]],
        history: History,
        now: float,
        assumptions: Assumptions,
        progress: Progress,
    ) -> None:
        self._before, self._policies, self._start = snapshot, policies, now
        self._assumptions, self._progress = assumptions, progress
        # The virtual cluster finishes the moves that the real one has begun, from what its pods show.
        for attempt in history.open_attempts:
            history = transitions.withdrawn(history, attempt)
        named = [Policy(name=name, spec=spec, uid=history.accounts.get(name, Account()).uid) for name, spec in policies]
        self._driver = VirtualDriver(snapshot, named, transitions.intervals_ended(history), now, assumptions)
        self._driver.listeners.append(self._hear)

        self._evictions: dict[str, Eviction] = {}  # by attempt
        self._cycles, self._times = Counter[str](), Counter[tuple[str, Intent]]()  # by policy; by pod and intent
        self._first_plan: Plan | None = None
        self._running: dict[str, news.Planned] = {}
        self._last_cycles: dict[str, news.Planned] = {}  # of those that are over
        self._last_intervals: dict[str, float] = {}  # when the last of those with fresh limits began
        self._refused: set[str] = set()
        self._unlucky: set[str] = set()  # the workloads for which the scheduler once sampled no better node
        self._under_way: set[str] = set()  # the open attempts that are no repeats
        self._last_outcome = now
        self._quiet_from = now + assumptions.ready_seconds if self._driver.cluster.next_event < math.inf else now
        self._leapt_to, self._leaps = -math.inf, 0  # since the last outcome

    def run(self) -> Simulation:
        driver = self._driver
        while (verdict := self._step()) is None:
            pass
        driver.stopping = True  # start nothing more, and see the open moves out
        while not isinstance(step := driver.decide(), Wait) or self._is_still_changing():
            driver.carry_out(step)
        return self._result(is_quiet=verdict)

    def _is_still_changing(self) -> bool:
        return bool(self._driver.state.history.open_attempts) or self._driver.cluster.next_event < math.inf

    def _step(self) -> bool | None:
        """True once the cluster is quiet, False when it never will be, and None meanwhile."""
        driver = self._driver
        step = driver.decide()
        if driver.now > self._start + _MOST_SECONDS or self._cycles.total() > _MOST_CYCLES:
            return False
        if isinstance(step, Wait) and min(step.until, driver.cluster.next_event) == math.inf:
            return True  # no window ever opens
        unfinished = [name for name, _ in self._policies if not self._has_finished(name)]
        openings = [driver.state.timers[name].next_window or driver.now for name in unfinished]
        if not self._under_way and all(opening > driver.now for opening in openings):
            help_comes = self._when_time_may_help()
            later = min([*openings, help_comes])
            if later == math.inf:
                return True
            if isinstance(step, Wait) and not self._is_still_changing():
                driver.cluster.advance(later)  # the cycles in between would find what the last ones did
                if later == help_comes:
                    self._leapt_to, self._leaps = later, self._leaps + 1
                return None
        driver.carry_out(step)
        return None

    def _has_finished(self, name: str) -> bool:
        """An interval's cycle has come and gone since the last change. So it evicted nothing, or only repeats."""
        began = self._last_intervals.get(name, -math.inf)
        return began >= max(self._quiet_from, self._leapt_to) or self._driver.state.timers[name].next_window == math.inf

    def _is_repeat(self, move: Move) -> bool:
        return self._times[move.pod.key, move.intent] >= (_LOOP_MOVES if move.intent is Intent.MOVE else 1)

    def _when_time_may_help(self) -> float:
        now, state = self._driver.now, self._driver.state
        plans = [planned.plan for planned in self._last_cycles.values()]
        refusals = {
            spared.refusal for plan in plans for spared in plan.spared if not self._has_had_its_turn(spared.pod)
        }
        reasons = {refusal.reason for refusal in refusals}
        times = [refusal.until for refusal in refusals if refusal.until]
        times += [goal.expires for plan in plans for goal in plan.goals if goal.remaining]
        times += self._when_pending_pods_fall_due()
        if reasons & {Reason.BACKED_OFF, Reason.HALTED}:
            times += [*(backoff.until for backoff in state.history.backoffs.values()), state.history.next_trial or 0]
        is_settling = Reason.NODES_UNHEALTHY in reasons and not any(t.nodes_unhealthy for t in state.timers.values())
        if Reason.NOT_EXAMINED in reasons and self._leaps < INTERVALS_TO_EXAMINE_ALL:
            times.append(now + 1)
        if is_settling or reasons & _LIFTED_BY_AGE:
            times.append(now + max(60, now - self._last_outcome))
        later = min((time for time in times if time > now), default=math.inf)
        return later if later < self._last_outcome + _LONGEST_LULL_SECONDS else math.inf

    def _has_had_its_turn(self, pod: Pod) -> bool:
        return self._times[pod.key, Intent.MOVE] >= _LOOP_MOVES or self._times[pod.key, Intent.RESTART] > 0

    def _when_pending_pods_fall_due(self) -> list[float]:
        steps = (step.args for _, spec in self._policies for step in spec.steps())
        waits = {args.min_pending_seconds for args in steps if isinstance(args, MakeRoomForPendingPods)}
        return [since + wait for wait in waits for since in self._driver.cluster.pods.unschedulable_since.values()]

    def _hear(self, item: news.News) -> None:
        now = self._driver.now
        match item:
            case news.Planned():
                self._cycles[item.policy] += 1
                self._first_plan = self._first_plan or item.plan
                self._running[item.policy] = item
                if not item.plan.moves:
                    self._cycle_is_over(item.policy)
            case news.CycleEnded(policy):
                self._cycle_is_over(policy)
            case news.Answered(_, move, reply) if reply.answer not in (Answer.ACCEPTED, Answer.BACKGROUND):
                self._refused.add(move.pod.uid)
            case news.Answered(attempt, move):
                self._evictions[attempt.id] = Eviction(
                    move=move,
                    cycle=self._cycles[attempt.policy],
                    seconds=now - self._start,
                    is_outage=self._took_its_service_down(move),
                )
                if not self._is_repeat(move):
                    self._under_way.add(attempt.id)
                self._times[move.pod.key, move.intent] += 1
            case news.Closed(attempt):
                self._evictions[attempt.id].outcome = attempt.outcome
                self._evictions[attempt.id].to = attempt.landed or None
                self._evictions[attempt.id].in_vain = attempt.in_vain
                if attempt.in_vain and attempt.is_nobodys_fault:  # bad luck is no loop
                    self._times[attempt.pod, attempt.intent] -= 1
                    self._unlucky.add(attempt.workload)
                if attempt.id in self._under_way:
                    self._under_way.remove(attempt.id)
                    self._last_outcome, self._leaps = now, 0
                    self._quiet_from = now + (self._assumptions.stop_seconds if self._driver.state.lingering else 0)
                self._progress(len(self._evictions), now - self._start)

    def _cycle_is_over(self, policy: str) -> None:
        last = self._last_cycles[policy] = self._running.pop(policy)
        if last.trigger == triggers.INTERVAL:
            self._last_intervals[policy] = last.started

    def _took_its_service_down(self, move: Move) -> bool:
        pods = self._driver.cluster.pods
        if not move.pod.available or move.pod.template.is_batch:
            return False
        owners = {pod.owner.uid for pod in move.workload.pods if pod.owner}
        return not any(pod.available for uid in owners for pod in pods.owned_by(uid))

    def _result(self, *, is_quiet: bool) -> Simulation:
        driver, evictions = self._driver, list(self._evictions.values())
        after = driver.snapshot()
        history = transitions.intervals_ended(driver.state.history)
        last = cycle.plan_in_turn(after, self._policies, history, driver.now, Options(nodes_can_go=False))
        looping = {e.move.workload.key for e in evictions if self._times[e.move.pod.key, Intent.MOVE] >= _LOOP_MOVES}
        # The safeguards break a loop for a while, and then it starts again.
        stopped = {after.workloads.of(s.pod).key for s in last.spared if s.refusal.reason is Reason.MOVES_UNDONE}
        looping |= stopped - self._unlucky
        # A rule that restarts healthy pods will find their replacements too, in time.
        restarts = (e.move for e in evictions if e.move.intent is Intent.RESTART)
        restarting = {move.workload.key for move in restarts if move.pod.available and not move.pod.containers.restarts}
        return Simulation(
            settled=is_quiet and not looping,
            cycles=max(self._cycles.values(), default=0),
            seconds=self._last_outcome - self._start,
            evictions=evictions,
            looping=sorted(looping),
            restarting=sorted(restarting),
            refused=sorted(pod.key for pod in after.pods.records if pod.uid in self._refused),
            nodes=node_changes(self._before, after, self._first_plan or last, last),
            before=self._before,
            after=after,
            last_plan=last,
            assumptions=self._assumptions,
            costs=next((spec.costs for _, spec in self._policies if spec.costs != Costs()), Costs()),
        )
