"""When a policy's cycle starts, and what stops it."""

import hashlib
import math
from functools import lru_cache

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.engine import triggers
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.news import CycleEnded, Forgotten
from descheduler_operator.engine.state import LONG_AGO, Policy, Run, Situation, State, Timer
from descheduler_operator.ledger import transitions
from descheduler_operator.planning.context import too_many_unhealthy
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.windows import next_opening

_MOST_SETBACKS = 5
_USAGE_LASTS_SECONDS = 60
# During an outage the ledger is told this often, so that a successor too waits once it is over.
_OUTAGE_NOTED_EVERY_SECONDS = 10
# These say when and how fast a policy works, not what it works towards.
_PACE = {
    "interval",
    "windows",
    "triggers",
    "budgets",
    "dry_run",
    "suspend",
    "max_no_of_pods_to_evict_per_node",
    "max_no_of_pods_to_evict_per_namespace",
    "max_no_of_pods_to_evict_total",
}


def tend(state: State, situation: Situation, clock: Clock) -> State:
    state = _follow_the_policies(state, situation)
    for name in state.timers:
        state = _note_how_it_stands(state, name, situation, clock)
        state = _note_node_health(state, name, situation, clock)
        state = triggers.notice(state, name, situation, clock)
        if state.timers[name].run and (why := _why_stop(state.timers[name], situation, clock)):
            state = end_run(state, name, f"stopped, since {why}")
            if not situation.sees_the_cluster:  # it goes on once they are back, as no move may be open to trigger that
                state = state.with_timer(name, due=LONG_AGO, inherits=True)
    return state


def start_runs(state: State, situation: Situation, clock: Clock) -> State:
    for name in state.timers:
        state = _start_a_run(state, name, situation, clock)
    return state


def wants_inputs(state: State, name: str, now: float) -> Run | None:
    """The policy's run, if it needs its rights and its usage readings now. Reading is slow, so it is no Step."""
    run = state.runs.get(name)
    return run if run and (run.inputs is None or now >= inputs_expire(run)) else None


def inputs_expire(run: Run) -> float:
    return run.inputs.read_at + _USAGE_LASTS_SECONDS if run.inputs else LONG_AGO


def end_run(state: State, name: str, why_short: str | None = None) -> State:
    """Attempts that have begun and were not sent are withdrawn."""
    run = state.timers[name].run
    if run is None:
        return state
    for pending in state.wave:
        if pending.policy == name:
            state = state.but(history=transitions.withdrawn(state.history, state.history.attempt(pending.attempt_id)))
    state = state.but(wave=tuple(pending for pending in state.wave if pending.policy != name))
    if run.remaining is None:
        return state.with_timer(name, run=None, due=LONG_AGO, inherits=True)  # it never got to plan
    has_paced_work = state.timers[name].has_paced_work or bool(run.remaining)
    state = state.with_timer(name, run=None, has_paced_work=has_paced_work, waiting_for="")
    return state.telling(CycleEnded(name, why_short or run.why_short))


def aims_of(spec: Spec) -> str:
    written = spec.model_dump_json(exclude=_PACE, exclude_defaults=True, serialize_as_any=True)
    return hashlib.sha256(written.encode()).hexdigest()[:16]


def _follow_the_policies(state: State, situation: Situation) -> State:
    for name, timer in state.timers.items():
        if situation.policies.get(name) is not timer.policy:
            state = end_run(state, name, "stopped, since the policy changed")
    for name, account in state.history.accounts.items():
        if name not in situation.policies or situation.policies[name].uid != account.uid:
            timers = {other: timer for other, timer in state.timers.items() if other != name}
            state = state.but(history=transitions.policy_deleted(state.history, name), timers=timers)
            state = state.telling(Forgotten(name))
    for name, policy in situation.policies.items():
        if name not in state.timers or state.timers[name].policy is not policy:
            state = _take_on(state, policy)
    return state


def _take_on(state: State, policy: Policy) -> State:
    """A policy that is new or edited runs at once."""
    history, name = state.history, policy.name
    if name not in history.accounts:
        history = transitions.policy_appeared(history, name, policy.uid, policy.evicted, policy.outcomes)
    if policy.spec:
        history = transitions.policy_changed(history, name, policy.generation, aims_of(policy.spec))
        history = transitions.budgets_set(history, name, policy.spec.budgets)
    return state.but(history=history, timers={**state.timers, name: Timer(policy=policy, fault=policy.fault)})


def _note_how_it_stands(state: State, name: str, situation: Situation, clock: Clock) -> State:
    """Keeps status true while no cycle runs."""
    state = state.with_timer(name, next_window=closed_until(state.timers[name].policy, clock))
    timer, paused = state.timers[name], not clock.has_reached(situation.paused_until)
    if (paused or not timer.is_live) and state.history.accounts[name].goals:
        state = state.but(history=transitions.policy_stopped(state.history, name))
    generation = timer.policy.generation
    if _is_resting(timer, situation, clock):
        return state.with_timer(name, due=LONG_AGO, stale="", error="", observed_generation=generation)
    if situation.stale:
        return state.with_timer(name, stale=f"the caches are stale: {situation.stale}", observed_generation=generation)
    return state.with_timer(name, stale="")


def closed_until(policy: Policy, clock: Clock) -> float | None:
    """Outside its windows, when the next opens."""
    if policy.spec is None or not policy.spec.windows:
        return None
    opening = _next_opening(policy, math.floor(clock.now))
    return None if clock.has_reached(opening) else opening


@lru_cache(maxsize=256)
def _next_opening(policy: Policy, second: int) -> float:
    return next_opening(policy.spec.windows if policy.spec else (), second)


def _is_resting(timer: Timer, situation: Situation, clock: Clock) -> bool:
    """A dry run ignores its windows, so that it can be tried out by day."""
    spec, closed = timer.policy.spec, timer.next_window is not None and timer.is_live
    return spec is None or spec.suspend or closed or not clock.has_reached(situation.paused_until)


def _note_node_health(state: State, name: str, situation: Situation, clock: Clock) -> State:
    """Between cycles too, so that an outage shorter than the interval is still followed by a wait."""
    timer, nodes = state.timers[name], situation.cluster.nodes
    if timer.policy.spec is None:
        return state
    was_unhealthy = is_unhealthy = timer.nodes_unhealthy
    if timer.nodes_judged != nodes.changes:
        is_unhealthy = too_many_unhealthy(nodes.readable.values(), timer.policy.spec.safeguards)
        state = state.with_timer(name, nodes_judged=nodes.changes, nodes_unhealthy=is_unhealthy)
    noted = state.history.accounts[name].nodes_unhealthy_at or 0
    if is_unhealthy != was_unhealthy or (is_unhealthy and clock.has_reached(noted + _OUTAGE_NOTED_EVERY_SECONDS)):
        clock.has_reached(clock.now + _OUTAGE_NOTED_EVERY_SECONDS)
        return state.but(history=transitions.nodes_were_unhealthy(state.history, name, clock.now))
    return state


def _why_stop(timer: Timer, situation: Situation, clock: Clock) -> str | None:
    if situation.stopping:
        return "the operator is shutting down"
    if not clock.has_reached(situation.paused_until):
        return "every policy is paused"
    if not situation.sees_the_cluster:
        return f"the caches are stale: {situation.stale}"
    if timer.next_window is not None and timer.is_live:
        return "its window closed"
    if timer.run and timer.run.setbacks >= _MOST_SETBACKS:
        return timer.run.why_short
    return None


def _start_a_run(state: State, name: str, situation: Situation, clock: Clock) -> State:
    timer, spec, now = state.timers[name], state.timers[name].policy.spec, clock.now
    if spec is None or timer.run or situation.stopping or not situation.sees_the_cluster:
        return state
    if _is_resting(timer, situation, clock):
        return state
    changes = situation.cluster.nodes.changes
    if clock.has_reached(timer.due):
        if not _continues_an_interval(state, timer, spec, now):
            state = state.but(history=transitions.interval_began(state.history, name, timer.policy.generation, now))
        run = Run(spec=spec, trigger=triggers.INTERVAL, started=now)
        return state.with_timer(name, run=run, due=now + seconds(spec.interval), inherits=False, node_changes=changes)
    if trigger := triggers.fired(state, timer, spec, situation, clock):
        triggered_at = timer.triggered_at if trigger == triggers.MOVE_FINISHED else now
        run = Run(spec=spec, trigger=trigger, started=now)
        return state.with_timer(name, run=run, triggered_at=triggered_at, node_changes=changes)
    return state


def _continues_an_interval(state: State, timer: Timer, spec: Spec, now: float) -> bool:
    """A restart or a retry runs a cycle at once, but within the interval it gets no fresh limits."""
    spent = state.history.accounts[timer.policy.name].counters
    if spent is None or not timer.inherits:
        return False
    return spent.generation == timer.policy.generation and 0 <= now - spent.started < seconds(spec.interval)
