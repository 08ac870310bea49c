"""What starts a cycle before its interval is up. Such a cycle gets no fresh limits."""

import math

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.state import Situation, State, Timer
from descheduler_operator.planning.plan import Plan
from descheduler_operator.planning.reasons import LIMITS, PACING, Reason
from descheduler_operator.policy.arguments import MakeRoomForPendingPods
from descheduler_operator.policy.spec import Spec

INTERVAL, NODE_CHANGED, MOVE_FINISHED = "Interval", "NodeChanged", "MoveFinished"

# A burst of changes in the cluster makes one cycle soon after it starts, and then one for each gap while it lasts.
_GATHER_SECONDS, _GAP_SECONDS = 2, 10
# When a move ends, its disruption budget needs a moment to show it.
_CONTROLLER_LAG_SECONDS = 1


def leaves_paced_work(plan: Plan) -> bool:
    """Whether a later plan in the same interval could do more, once some moves have ended."""
    waits = (PACING - LIMITS) | {Reason.NOT_IDLE}
    return bool(plan.goals) or any(spared.refusal.reason in waits for spared in plan.spared)


def notice(state: State, name: str, situation: Situation, clock: Clock) -> State:
    """A node that opens may be a better place. For Drains, one that is cordoned or marked is news too."""
    timer, nodes = state.timers[name], situation.cluster.nodes
    drains = timer.policy.spec is not None and timer.policy.spec.drains
    has_changed = timer.node_changes != nodes.changes if drains else timer.node_openings != nodes.openings
    if timer.node_opened_at is None and has_changed:
        return state.with_timer(name, node_opened_at=clock.now)
    return state


def fired(state: State, timer: Timer, spec: Spec, situation: Situation, clock: Clock) -> str | None:
    if timer.error or timer.fault:
        return None  # it is retried on a timer of its own
    for trigger in spec.triggers:
        if trigger == MOVE_FINISHED:
            due = after_a_move(state, timer)
        elif trigger == NODE_CHANGED:
            due = max(_after_a_node_change(state, timer, spec), timer.triggered_at + _GAP_SECONDS)
        else:
            due = max(_after_a_wait_for_room(timer, spec, situation), timer.triggered_at + _GAP_SECONDS)
        if clock.has_reached(due):
            return trigger
    return None


def may_have_a_new_drain(timer: Timer, spec: Spec, clock: Clock) -> bool:
    """Someone else's drain will not wait for the rest of a long plan."""
    if not (spec.drains and NODE_CHANGED in spec.triggers) or timer.node_opened_at is None:
        return False
    return clock.has_reached(max(timer.node_opened_at + _GATHER_SECONDS, timer.planned_at + _GAP_SECONDS))


def after_a_move(state: State, timer: Timer) -> float:
    """Resting for as long as the last plan took keeps planning to half of one core."""
    if not (timer.has_paced_work and timer.is_live):
        return math.inf
    shown = (ended + _CONTROLLER_LAG_SECONDS for ended in state.endings)
    first_unseen = min((time for time in shown if time > timer.planned_at), default=math.inf)
    return max(first_unseen, timer.planned_at + max(_CONTROLLER_LAG_SECONDS, 2 * timer.planning_seconds))


def _after_a_node_change(state: State, timer: Timer, spec: Spec) -> float:
    """A cycle during the wait after an outage moves nothing, so the end of that wait counts as a change."""
    due = math.inf if timer.node_opened_at is None else timer.node_opened_at + _GATHER_SECONDS
    outage = state.history.accounts[timer.policy.name].nodes_unhealthy_at
    if outage is not None and not timer.nodes_unhealthy:
        settled = outage + seconds(spec.safeguards.settle_time)
        return min(due, settled) if settled > timer.planned_at else due
    return due


def _after_a_wait_for_room(timer: Timer, spec: Spec, situation: Situation) -> float:
    strategies = [step.args for step in spec.steps() if isinstance(step.args, MakeRoomForPendingPods)]
    waits = {args.min_pending_seconds for args in strategies or [MakeRoomForPendingPods()]}
    since = situation.cluster.pods.unschedulable_since.values()
    # The API keeps whole seconds, so a pod may have become unschedulable after a plan that seems later.
    due = (time + wait + _GATHER_SECONDS for wait in waits for time in since)
    return min((time for time in due if time > timer.planned_at), default=math.inf)
