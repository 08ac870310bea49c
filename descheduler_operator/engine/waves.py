"""How a plan's moves are made: checked again, written down, and sent, a wave at a time.

Policies take turns. No turn includes a wait for a pod, so one slow pod holds up no other policy.
"""

import hashlib
from dataclasses import replace

from descheduler_operator.cluster.stores import PodStore
from descheduler_operator.engine import mechanisms, steering, timers
from descheduler_operator.engine.attempts import new_attempt
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.state import Inputs, Pending, Run, Situation, State
from descheduler_operator.engine.steps import Dispatch, Recheck, Send
from descheduler_operator.ledger import transitions
from descheduler_operator.ledger.history import History, Intent
from descheduler_operator.planning.opt_outs import Annotations
from descheduler_operator.planning.plan import Move

_UNGUARDED_WAVE, _MOST_AT_ONCE = 50, 10
# An eviction rests on caches that were proved complete this recently, and on a recheck that is this fresh.
CAUGHT_UP_FOR_SECONDS, _CHECKED_FOR_SECONDS = 10, 2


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
        is_sending = any(pending.policy == name for pending in state.wave)
        if run.remaining is not None and not is_sending and _is_over(state, name, run, clock):
            state = timers.end_run(state, name)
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
    moves = tuple(move for uid, move in (run.remaining or {}).items() if uid not in run.parked)
    if not moves or run.checked or not _may_go_on(state, name, run, situation, clock):
        return None
    if not (most := _most_to_check(state, name, run, moves, clock)):
        return None
    return Recheck(
        policy=name,
        spec=run.spec,
        history=state.history,
        options=replace(inputs.options, among=frozenset(move.pod.uid for move in moves), most=most),
        usage=inputs.usage,
        moves=moves,
        node_changes=situation.cluster.nodes.changes,
    )


def _most_to_check(state: State, name: str, run: Run, moves: tuple[Move, ...], clock: Clock) -> int:
    safeguards, room = run.spec.safeguards, _room(state, run)
    if not safeguards.enabled:
        return room
    if any(map(is_exact, moves)):
        return min(1, room)
    # Checking a large cluster takes about as long as a quick pod takes to start. So right after a wave the next one
    # is checked ahead, while its places are still taken.
    is_flowing = clock.now < state.timers[name].evicted_at + _CHECKED_FOR_SECONDS and len(state.runs) == 1
    is_first_since = run.checked_at <= state.timers[name].evicted_at
    return safeguards.max_in_flight if room or (is_flowing and is_first_since) else 0


def _room(state: State, run: Run) -> int:
    safeguards = run.spec.safeguards
    if not safeguards.enabled:
        return _UNGUARDED_WAVE
    return max(0, safeguards.max_in_flight - len(state.history.open_attempts))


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
    room, guarded = _room(state, run), run.spec.safeguards.enabled
    if not room:
        return state if run.checked_ahead else state.with_run(name, checked_ahead=True)
    history, remaining, parked, wave = state.history, dict(run.remaining or {}), dict(run.parked), []
    for move in run.checked[:room]:
        uid, open_attempts = move.pod.uid, history.open_attempts
        if any(other.pod_uid == uid for other in open_attempts) or not _still_holds(
            move, run, history, situation, clock
        ):
            # With safeguards on, the next recheck has the last word on a move whose workload has just changed.
            if not guarded:
                remaining.pop(uid, None)
        elif clash := next((other for other in open_attempts if steering.clashes(move, other)), None):
            parked[uid] = clash.id
        else:
            identifier = hashlib.sha256(f"{uid} {clock.now!r}".encode()).hexdigest()[:12]
            attempt = new_attempt(move, state.timers[name].policy, run.spec, situation.cluster, identifier, clock.now)
            history = transitions.began(history, attempt)
            wave.append(Pending(move, identifier, name))
            remaining.pop(uid, None)
    in_vain = not wave and len(remaining) - len(parked) == len(run.remaining or {}) - len(run.parked)
    state = drop_checks(state.but(history=history, wave=tuple(wave)), but_for=name)
    # A move that could not begin was booked when those after it were forecast.
    checked = run.checked[room:] if len(wave) == len(run.checked[:room]) else ()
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
    if pod is None or pod.terminating or pod.template is not move.pod.template:
        return False
    if not pod.finished and Annotations(situation.cluster.records, clock.now).protection(pod) is not None:
        return False  # its team's protected hours have begun, or they have just annotated it
    if not run.spec.safeguards.enabled or pod.finished:
        return True
    return pod.ready == move.pod.ready and _siblings_are_as_available(move, history, pods)


def _siblings_are_as_available(move: Move, history: History, pods: PodStore) -> bool:
    lost = {
        then.uid
        for then in move.workload.pods
        if then.available and not ((now := pods.same(then.key, then.uid)) and now.available)
    }
    # The recheck counted our own evictions, those that it accepted before this one included.
    return not lost or lost <= {attempt.pod_uid for attempt in history.attempts}


def _is_over(state: State, name: str, run: Run, clock: Clock) -> bool:
    """Moves that wait for a slow pod do not put off the policy's next cycle."""
    only_parked = (run.remaining or {}).keys() <= run.parked.keys()
    return only_parked and (not run.remaining or clock.has_reached(state.timers[name].due))
