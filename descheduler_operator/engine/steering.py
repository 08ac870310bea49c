"""Keeps our taint on exactly the nodes that open moves and unfinished goals need it on."""

from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.state import Situation, State
from descheduler_operator.ledger import transitions
from descheduler_operator.ledger.history import Attempt
from descheduler_operator.planning.context import taint_time

_RENEW_SECONDS = 30
# The scheduler learns of a taint through a watch of its own, at about the time that we do.
SCHEDULER_LAG_SECONDS = 0.25


def wanted(state: State, situation: Situation, clock: Clock) -> dict[str, float]:
    """By node, until when it must carry our taint."""
    if situation.stopping or not clock.has_reached(situation.paused_until):
        return {}
    until = state.history.held_nodes(clock.now)
    for attempt in state.history.open_attempts:
        timer = state.timers.get(attempt.policy)
        for node in attempt.steered if attempt.awaits_node and timer and timer.is_live else ():
            until[node] = max(until.get(node, 0), attempt.place_by)
    nodes = situation.cluster.nodes.readable
    return {node: time for node, time in until.items() if node in nodes and not clock.has_reached(int(time))}


def to_place(state: State, situation: Situation, clock: Clock) -> dict[str, float]:
    """Those that lack the taint, and those whose taint would soon expire too early."""
    carried = situation.cluster.nodes.steered
    return {
        node: until
        for node, until in wanted(state, situation, clock).items()
        if (expiry := taint_time(carried.get(node, ""))) < int(until) and clock.has_reached(expiry - _RENEW_SECONDS)
    }


def to_lift(state: State, situation: Situation, clock: Clock) -> set[str]:
    """A taint that the history does not know may be another installation's. It stays until it expires, or a pause."""
    paused, carried = not clock.has_reached(situation.paused_until), situation.cluster.nodes.steered
    strays = {node for node, value in carried.items() if paused or clock.has_reached(taint_time(value))}
    return (state.history.taints.keys() | strays) - wanted(state, situation, clock).keys()


def note_what_will_be_placed(state: State, situation: Situation, clock: Clock) -> State:
    placing = to_place(state, situation, clock)
    if placing.items() <= state.history.taints.items():
        return state
    return state.but(history=transitions.tainting(state.history, placing))


def is_in_place(attempt: Attempt, state: State, situation: Situation, clock: Clock) -> bool:
    """Whether the scheduler now sees the taints that the attempt's forecast assumed."""
    if to_place(state, situation, clock):
        return False
    that_matter = {*attempt.steered, *attempt.expected, *state.history.held_nodes(clock.now)}
    changed = [time for node, time in state.retainted.items() if node in that_matter]
    return not changed or clock.has_reached(max(changed) + SCHEDULER_LAG_SECONDS)
