"""What to do next. This page is the whole story of a running policy, and the other modules are its chapters."""

import math
from dataclasses import replace

from descheduler_operator.engine import follow_up, handovers, steering, timers, triggers, waves
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.state import LONG_AGO, Situation, State
from descheduler_operator.engine.steps import CatchUp, PlanCycle, Recheck, Save, Steer, Step, Wait
from descheduler_operator.ledger import retention

_SAVE_EVERY_SECONDS = 1


def next_step(state: State, situation: Situation, now: float) -> tuple[State, Step]:
    if not situation.leading:
        return state, Wait(math.inf)
    clock = Clock(now)

    # First, everything that follows from what can be seen.
    state = follow_up.look(state, situation, clock)  # replacements land, and attempts end
    state = timers.tend(state, situation, clock)  # policies come and go, and cycles are stopped
    state = handovers.call_off(state, situation, clock)  # and with them the surges that may not go on
    state = waves.tend(state, situation, clock)  # moves that passed their recheck begin, and cycles end
    state = timers.start_runs(state, situation, clock)  # cycles that are due start
    state = steering.note_what_will_be_placed(state, situation, clock)

    # Then the most urgent thing that needs doing.
    for find in (handovers.settle, _save_first, _steer, _catch_up, waves.send, _save, _think):
        if step := find(state, situation, clock):
            return state, step
    return state, Wait(clock.next_time)


def is_at_rest(state: State) -> bool:
    """Every policy has had its cycle, every move has ended, and no paced work is about to go on."""
    if state.runs or state.history.open_attempts:
        return False
    for timer in state.timers.values():
        spec = timer.policy.spec
        goes_on = spec is not None and triggers.MOVE_FINISHED in spec.triggers and timer.has_paced_work
        if goes_on and (state.lingering or triggers.after_a_move(state, timer) < math.inf):
            return False
    return bool(state.timers) and all(timer.observed_generation for timer in state.timers.values())


def _may_try(kind: type, state: State, clock: Clock) -> bool:
    return clock.has_reached(state.retry_at.get(kind, LONG_AGO))


def _save_first(state: State, situation: Situation, clock: Clock) -> Save | None:
    """The ledger is written before any eviction or taint."""
    taints_unwritten = not state.history.taints.items() <= state.saved.taints.items()
    if waves.is_unwritten(state) or (taints_unwritten and _may_try(Save, state, clock)):
        return _saving(state, situation, clock)
    return None


def _save(state: State, situation: Situation, clock: Clock) -> Save | None:
    if state.history is state.saved or state.wave or not _may_try(Save, state, clock):
        return None
    is_due = situation.stopping or clock.has_reached(state.saved_at + _SAVE_EVERY_SECONDS)
    return _saving(state, situation, clock) if is_due else None


def _saving(state: State, situation: Situation, clock: Clock) -> Save:
    history, most_bytes = retention.expired(state.history, clock.now), situation.ledger_bytes
    return Save(history if most_bytes is None else retention.fitted(history, clock.now, most_bytes))


def _steer(state: State, situation: Situation, clock: Clock) -> Steer | None:
    placing = steering.to_place(state, situation, clock)
    written = {node: until for node, until in placing.items() if state.saved.taints.get(node) == until}
    changes: dict[str, float | None] = {**written, **dict.fromkeys(sorted(steering.to_lift(state, situation, clock)))}
    return Steer(changes) if changes and _may_try(Steer, state, clock) else None


def _catch_up(state: State, situation: Situation, clock: Clock) -> CatchUp | None:
    """Asked for early, so that it goes on beside the planning and the waves."""
    needed, early = [follow_up.must_be_caught_up_to(state, clock)], clock.now - waves.CAUGHT_UP_FOR_SECONDS / 2
    if any(handovers.evictions(state, situation, clock)):
        needed.append(early)
    for name, run in state.runs.items():
        if not run.spec.dry_run and (run.remaining or (run.remaining is None and state.timers[name].has_paced_work)):
            needed += [early, waves.must_be_caught_up_to(state, name, run, clock.now)]
    is_under_way = situation.catching_up_to > situation.caught_up_to
    return CatchUp(clock.now) if max(needed) > situation.caught_up_to and not is_under_way else None


def _think(state: State, situation: Situation, clock: Clock) -> PlanCycle | Recheck | None:
    """Policies take turns, the one that has waited longest first. Each sees what the others have spent."""
    if state.wave:
        return None
    for name, run in sorted(state.runs.items(), key=lambda item: max(item[1].started, item[1].checked_at)):
        if run.inputs is None:
            continue
        if run.remaining is None:
            options, usage, _ = run.inputs
            if run.trigger == triggers.MOVE_FINISHED:
                # It goes on with the work in hand. What was refused is looked at again by any other cycle.
                options = replace(options, in_vain=state.timers[name].in_vain)
            return PlanCycle(policy=name, spec=run.spec, history=state.history, options=options, usage=usage)
        if recheck := waves.recheck(state, name, run.inputs, situation, clock):
            return recheck
    return None
