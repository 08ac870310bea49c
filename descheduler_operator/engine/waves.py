"""How a plan's moves are made: checked again, written down, and sent, a wave at a time.

Policies take turns. No turn includes a wait for a pod, so one slow pod holds up no other policy.
"""

import hashlib

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.stores import PodStore
from descheduler_operator.engine import mechanisms, steering, timers, triggers
from descheduler_operator.engine.attempts import new_attempt
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.slots import Slots
from descheduler_operator.engine.state import Inputs, Pending, Run, Situation, State, Timer
from descheduler_operator.engine.steps import Dispatch, Recheck, Send
from descheduler_operator.ledger import transitions
from descheduler_operator.ledger.history import History, Intent
from descheduler_operator.planning.opt_outs import Annotations
from descheduler_operator.planning.plan import Move

_MOST_AT_ONCE = 10
# A run that waits gives way to a new plan, but planning again may take only this share of the time.
_SHARE_FOR_PLANNING, _STUCK_AFTER_SECONDS = 0.1, 60
# An eviction rests on caches that were proved complete this recently, and on a recheck that is this fresh.
CAUGHT_UP_FOR_SECONDS, _CHECKED_FOR_SECONDS = 10, 2
BINDING_SECONDS = 10  # how long the next move waits to see where this one landed


def is_exact(move: Move) -> bool:
    """Where the scheduler scores every node, a tie that breaks the other way changes the next forecast."""
    return move.intent is Intent.MOVE and not move.sampled


def tend(state: State, situation: Situation, clock: Clock) -> State:
    if state.binding and not _awaits_binding(state.history, *state.binding, clock):
        state = state.but(binding=None)
    for name in state.runs:
        state = _tidy(state, name, situation, clock)
    for name, run in state.runs.items():
        if run.checked and not state.wave and _may_go_on(state, name, run, situation, clock):
            state = _begin(state, name, run, situation, clock)
    state = _take_a_last_look(state, situation, clock)
    for name, run in state.runs.items():
        if run.remaining is not None and not any(pending.policy == name for pending in state.wave):
            state = _wait_or_end(state, name, run, situation, clock)
    return state


def send(state: State, situation: Situation, clock: Clock) -> Send | None:
    """Only what the ledger already holds, so that a successor counts it whatever becomes of us."""
    if not state.wave or is_unwritten(state):
        return None
    spec, dispatches = state.runs[state.wave[0].policy].spec, []
    # Upstream plans without counting disruption budgets, so there the order of the requests decides who goes.
    for move, identifier, _ in state.wave[: _MOST_AT_ONCE if spec.safeguards.enabled else 1]:
        attempt = state.history.attempt(identifier)
        if not steering.is_in_place(attempt, state, situation, clock):
            break
        dispatches.append(Dispatch(move, attempt, mechanisms.of(attempt, situation.cluster).start(move.pod, spec)))
    return Send(tuple(dispatches)) if dispatches else None


def is_unwritten(state: State) -> bool:
    written = {attempt.id for attempt in state.saved.open_attempts} if state.wave else set()
    return any(pending.attempt_id not in written for pending in state.wave)


def recheck(state: State, name: str, inputs: Inputs, situation: Situation, clock: Clock) -> Recheck | None:
    run = state.runs[name]
    if not run.remaining or run.checked or not _may_go_on(state, name, run, situation, clock):
        return None
    slots = Slots(state, name)
    moves = _whose_turn_it_is(run, slots)
    room, moves = slots.room if moves else 0, moves or _unparked(run)
    if not moves or not (most := _most_to_check(state, name, moves, room, clock)):
        return None
    return Recheck(
        policy=name,
        spec=run.spec,
        history=state.history,
        options=inputs.options,
        usage=inputs.usage,
        moves=moves,
        most=most,
        node_changes=situation.cluster.nodes.changes,
    )


def _unparked(run: Run) -> tuple[Move, ...]:
    return tuple(move for uid, move in (run.remaining or {}).items() if uid not in run.parked)


def _whose_turn_it_is(run: Run, slots: Slots) -> tuple[Move, ...]:
    """Those that a slot is free for. A namespace in which a request has failed waits for the others."""
    if not slots.room:
        return ()
    full = slots.namespaces_at_their_share
    moves = tuple(move for move in _unparked(run) if move.pod.namespace not in full) if full else _unparked(run)
    return tuple(move for move in moves if move.pod.namespace not in run.troubled) or moves if run.troubled else moves


def _most_to_check(state: State, name: str, moves: tuple[Move, ...], room: int, clock: Clock) -> int:
    run = state.runs[name]
    safeguards = run.spec.safeguards
    if not safeguards.enabled:
        return room
    if any(map(is_exact, moves)):
        return min(1, room)
    # Checking a large cluster takes about as long as a quick pod takes to start. So right after a wave the next one
    # is checked ahead, while its places are still taken.
    is_flowing = clock.now < state.timers[name].evicted_at + _CHECKED_FOR_SECONDS and len(state.runs) == 1
    is_first_since = run.checked_at <= state.timers[name].evicted_at
    return safeguards.max_in_flight if room or (is_flowing and is_first_since) else 0


def must_be_caught_up_to(state: State, name: str, run: Run, now: float) -> float:
    """A cycle that follows a quiet spell needs a proof of its own. One that goes on with running work does not."""
    lately = now - CAUGHT_UP_FOR_SECONDS
    return lately if state.timers[name].evicted_at > run.started - _CHECKED_FOR_SECONDS else max(run.started, lately)


def _may_go_on(state: State, name: str, run: Run, situation: Situation, clock: Clock) -> bool:
    return (
        state.binding is None
        and clock.has_reached(run.not_before)
        and not clock.has_reached(timers.inputs_expire(run))
        and situation.caught_up_to >= must_be_caught_up_to(state, name, run, clock.now)
    )


def _awaits_binding(history: History, identifier: str, deadline: float, clock: Clock) -> bool:
    waiting = any(attempt.id == identifier and attempt.awaits_node for attempt in history.open_attempts)
    return waiting and not clock.has_reached(deadline)


def _tidy(state: State, name: str, situation: Situation, clock: Clock) -> State:
    """Drop a recheck that is out of date, and release the moves whose wait is over."""
    run = state.runs[name]
    # One that has only just ended is as fresh as any can be, however busy the nodes are.
    is_overtaken = run.checked_ahead and run.checked_node_changes != situation.cluster.nodes.changes
    lasts = _CHECKED_FOR_SECONDS if run.checked_ahead else CAUGHT_UP_FOR_SECONDS
    if run.checked and (is_overtaken or clock.has_reached(run.checked_at + lasts)):
        state = state.with_run(name, checked=())
    if run.parked:
        unplaced = {attempt.id for attempt in state.history.open_attempts if attempt.awaits_node}
        parked = {uid: other for uid, other in run.parked.items() if other in unplaced}
        state = state if parked == run.parked else state.with_run(name, parked=parked)
    return state


def drop_checks(state: State, *, but_for: str | None = None) -> State:
    """Something has happened that the rechecks could not know of."""
    for name, run in state.runs.items():
        if run.checked and name != but_for:
            state = state.with_run(name, checked=())
    return state


def _begin(state: State, name: str, run: Run, situation: Situation, clock: Clock) -> State:
    slots, guarded = Slots(state, name), run.spec.safeguards.enabled
    if not (admitted := slots.admit(run.checked)):
        if _whose_turn_it_is(run, slots):  # another namespace's
            return state.with_run(name, checked=())
        return state if run.checked_ahead else state.with_run(name, checked_ahead=True)
    history, remaining, parked, wave = state.history, dict(run.remaining or {}), dict(run.parked), []
    for move in admitted:
        uid, open_attempts = move.pod.uid, history.open_attempts
        if any(other.pod_uid == uid for other in open_attempts) or not _still_holds(
            move, run, history, situation, clock
        ):
            # With safeguards on, the next recheck has the last word on a move whose workload has just changed.
            if not guarded:
                remaining.pop(uid, None)
        elif clash := next((other for other in open_attempts if other.awaits_node and move.clashes(other)), None):
            parked[uid] = clash.id
            # The rest mostly clash too, and to check them before its replacement is placed would be in vain.
            state = state.but(binding=(clash.id, clash.started + BINDING_SECONDS))
        else:
            identifier = hashlib.sha256(f"{uid} {clock.now!r}".encode()).hexdigest()[:12]
            attempt = new_attempt(move, state.timers[name].policy, run.spec, situation.cluster, identifier, clock.now)
            history = transitions.began(history, attempt)
            wave.append(Pending(move, identifier, name))
            remaining.pop(uid, None)
    in_vain = not wave and len(remaining) - len(parked) == len(run.remaining or {}) - len(run.parked)
    state = drop_checks(state.but(history=history, wave=tuple(wave)), but_for=name)
    # A move that could not begin was booked when those after it were forecast.
    checked = run.checked[len(admitted) :] if len(wave) == len(admitted) else ()
    return state.with_run(
        name, remaining=remaining, parked=parked, checked=checked, checked_ahead=True, setbacks=run.setbacks + in_vain
    )


def _take_a_last_look(state: State, situation: Situation, clock: Clock) -> State:
    """Just before each request, since writing the ledger and placing taints take time."""
    for pending in state.wave:
        if not _still_holds(pending.move, state.runs[pending.policy], state.history, situation, clock):
            history = transitions.withdrawn(state.history, state.history.attempt(pending.attempt_id))
            wave = tuple(other for other in state.wave if other is not pending)
            state = state.but(history=history, wave=wave).with_timer(pending.policy, has_paced_work=True)
    return state


def _still_holds(move: Move, run: Run, history: History, situation: Situation, clock: Clock) -> bool:
    """The pod is as it was when it was checked, and so is the rest of its workload."""
    pods = situation.cluster.pods
    pod = pods.same(move.pod.key, move.pod.uid)
    if pod is None or pod.terminating or pod.template.as_read is not move.pod.template.as_read:
        return False
    if not pod.finished and Annotations(situation.cluster.records, clock.now).protection(pod) is not None:
        return False  # its team's protected hours have begun, or they have just annotated it
    if not run.spec.safeguards.enabled or pod.finished:
        return True
    return pod.ready == move.pod.ready and _siblings_are_as_available(move, history, pods)


def _siblings_are_as_available(move: Move, history: History, pods: PodStore) -> bool:
    def is_as_it_was(then: Pod) -> bool:
        now = pods.same(then.key, then.uid)
        return now is not None and now.available and now.ready_since == then.ready_since

    lost = {then.uid for then in move.workload.pods if then.available and not is_as_it_was(then)}
    # The recheck counted our own evictions, those that it accepted before this one included.
    return not lost or lost <= {attempt.pod_uid for attempt in history.attempts}


def _wait_or_end(state: State, name: str, run: Run, situation: Situation, clock: Clock) -> State:
    """Moves that wait for slow pods do not put off the policy's next cycle, which may find others that can go."""
    if not run.remaining:
        return timers.end_run(state, name)
    timer = state.timers[name]
    if triggers.may_have_a_new_drain(timer, run.spec, clock) and _can_afford_a_plan(timer, clock):
        return timers.end_run(state, name, "the rest are planned again, since a node has changed")
    slots = Slots(state, name)
    if _whose_turn_it_is(run, slots):
        return state.with_timer(name, waiting_for="")
    only_parked = run.remaining.keys() <= run.parked.keys()
    why = "an open move's replacement to be placed, since their steering would clash" if only_parked else slots.why_none
    if (only_parked or slots.room) and _is_time_to_plan_again(state, name, run, situation, clock):
        return timers.end_run(state, name, f"the rest were still waiting for {why}")
    return state.with_timer(name, waiting_for=why)


def _can_afford_a_plan(timer: Timer, clock: Clock) -> bool:
    return clock.has_reached(timer.planned_at + timer.planning_seconds / _SHARE_FOR_PLANNING)


def _is_time_to_plan_again(state: State, name: str, run: Run, situation: Situation, clock: Clock) -> bool:
    """Triggers count only once some move is stuck. While all flow, the plan in hand is as good as a new one."""
    timer = state.timers[name]
    if not _can_afford_a_plan(timer, clock):
        return False
    oldest = min((attempt.started for attempt in state.history.open_attempts), default=clock.now)
    is_stuck = clock.has_reached(oldest + _STUCK_AFTER_SECONDS)
    return clock.has_reached(timer.due) or bool(is_stuck and triggers.fired(state, timer, run.spec, situation, clock))
