"""How a driver tells the core what came of a step. Each function gives the next state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.engine import follow_up, handovers, mechanisms, steering, timers, triggers, waves
from descheduler_operator.engine.news import Answered, Planned
from descheduler_operator.engine.state import Inputs, Run, State
from descheduler_operator.engine.steps import Answer, Dispatch, PlanCycle, Recheck, Reply, Save, Send, Settle, Steer
from descheduler_operator.ledger import transitions
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.plan import Move, Note, Plan

_RETRY_SECONDS, _RETRY_INVALID_SECONDS = 2, 30
_SETBACKS = (Answer.BUSY, Answer.REFUSED, Answer.UNKNOWN, Answer.WEBHOOK_FAILED)


def was_read(state: State, name: str, run: Run, inputs: Inputs) -> State:
    """Other steps go on during a read, so the run that asked for it may be over."""
    return state.with_run(name, inputs=inputs) if is_running(state, name, run) else state


def is_running(state: State, name: str, run: Run) -> bool:
    return name in state.runs and (state.runs[name].started, state.runs[name].spec) == (run.started, run.spec)


def planned(state: State, step: PlanCycle, plan: Plan, *, started: float, now: float, node_openings: int) -> State:
    """`started` and `node_openings` are as they were when the snapshot was taken."""
    name, timer, run = step.policy, state.timers[step.policy], state.runs[step.policy]
    dry_run = step.spec.dry_run
    plan = replace(plan, notes=[*_missing_rights(step.options), *plan.notes])
    state = state.telling(
        Planned(policy=name, plan=plan, trigger=run.trigger, started=started, seconds=now - started, dry_run=dry_run)
    )
    state = state.with_timer(
        name,
        observed_generation=timer.policy.generation,
        fault="",
        error="",
        trouble=timer.trouble if plan.moves else "",
        planned_at=started,
        planning_seconds=now - started,
        has_paced_work=triggers.leaves_paced_work(plan),
        in_vain=plan.in_vain(),
        node_openings=node_openings,
        node_opened_at=None,
    )
    if dry_run:
        return state.with_timer(name, run=None)
    history = transitions.planned(state.history, name, plan.goals, plan.freed_nodes, plan.savings)
    state = waves.drop_checks(state.but(history=history))
    if not plan.moves:
        return state.with_timer(name, run=None)
    return state.with_run(name, remaining={move.pod.uid: move for move in plan.moves})


def _missing_rights(options: Options) -> Iterator[Note]:
    for granted, what, resource in (
        (options.can_steer, "steering", "nodes"),
        (options.can_rank, "steering", "the deletion cost of pods"),
        (options.can_surge, "surge", "pods"),
    ):
        if not granted:
            advice = f"run `kubectl apply -k deploy/{what}`, or set the Helm value {what}.enabled"
            yield Note("RightMissing", f"The operator may not patch {resource}, which {what} needs: {advice}.", True)


def rechecked(state: State, step: Recheck, moves: Sequence[Move], now: float) -> State:
    name, run = step.policy, state.runs[step.policy]
    if moves:
        return state.with_run(
            name, checked=tuple(moves), checked_at=now, checked_ahead=False, checked_node_changes=step.node_changes
        )
    refused = {move.pod.uid for move in step.moves}
    others = {uid: move for uid, move in (run.remaining or {}).items() if uid not in refused}
    return state.with_timer(name, has_paced_work=True).with_run(name, remaining=others, checked_at=now)


def saved(state: State, step: Save, now: float) -> State:
    return state.but(history=step.history, saved=step.history, saved_at=now)


def steered(state: State, step: Steer, now: float) -> State:
    lifted = [node for node, until in step.changes.items() if until is None]
    recent = {node: time for node, time in state.retainted.items() if time > now - steering.SCHEDULER_LAG_SECONDS}
    history = transitions.lifted(state.history, lifted) if lifted else state.history
    return state.but(history=history, retainted=recent | dict.fromkeys(step.changes, now))


def answered(state: State, step: Send, replies: Sequence[Reply], now: float) -> State:
    state = state.but(wave=state.wave[len(step.dispatches) :])
    for dispatch, reply in zip(step.dispatches, replies, strict=True):
        state = _answered(state.telling(Answered(dispatch.attempt, dispatch.move, reply)), dispatch, reply, now)
    return state


def _answered(state: State, dispatch: Dispatch, reply: Reply, now: float) -> State:
    move, attempt, name, answer = dispatch.move, dispatch.attempt, dispatch.attempt.policy, reply.answer
    run, namespace = state.runs[name], attempt.namespace
    if answer in (Answer.ACCEPTED, Answer.BACKGROUND, Answer.UNKNOWN):
        state = state.with_timer(name, evicted_at=now)
        if run.spec.safeguards.enabled and waves.is_exact(move) and not move.provisioning:
            state = state.but(binding=(attempt.id, now + waves.BINDING_SECONDS))
    if answer in (Answer.ACCEPTED, Answer.BACKGROUND):
        state = follow_up.confirm(state, attempt, mechanisms.accepted_as(attempt, answer), now)
        return state.with_timer(name, trouble="").with_run(name, setbacks=0, troubled=run.troubled - {namespace})
    if answer is Answer.DENIED:
        state = state.but(history=transitions.denied(state.history, attempt, now))
    elif answer is Answer.WEBHOOK_FAILED:
        state = state.but(history=transitions.webhook_failed(state.history, attempt, now))
    elif answer is not Answer.UNKNOWN:  # without a reply it stays counted, until the cluster shows what happened
        state = state.but(history=transitions.withdrawn(state.history, attempt))
    if answer is Answer.REFUSED:
        state = state.with_timer(name, trouble=reply.message)
    state = state.with_run(
        name,
        why_short=f"the API server did not evict {attempt.pod}: {reply.message.rstrip('.')}",
        checked=() if run.spec.safeguards.enabled else run.checked,
    )
    return _set_back(state, name, move, reply, now) if answer in _SETBACKS else state


def _set_back(state: State, name: str, move: Move, reply: Reply, now: float) -> State:
    """The fault may be one namespace's, so its moves go last, and it counts only once while others have any."""
    run, namespace, history = state.runs[name], move.pod.namespace, state.history
    for pending in state.wave:  # put back, so that other policies need not wait too
        history = transitions.withdrawn(history, history.attempt(pending.attempt_id))
    moves = [*(pending.move for pending in state.wave), *(run.remaining or {}).values()]
    if reply.answer is Answer.BUSY:
        moves.insert(0, move)
        state = state.with_run(name, not_before=now + reply.wait)
    elif reply.answer is Answer.WEBHOOK_FAILED:
        moves = [other for other in moves if other.pod.namespace != namespace]
    counts = namespace not in run.troubled or all(other.pod.namespace in run.troubled for other in moves)
    return state.but(history=history, wave=()).with_run(
        name,
        remaining={other.pod.uid: other for other in moves},
        checked=(),
        setbacks=run.setbacks + counts,
        troubled=run.troubled | {namespace},
    )


def settled(state: State, step: Settle, replies: Sequence[Reply], now: float) -> State:
    for request, reply in zip(step.requests, replies, strict=True):
        state = handovers.answered(state, request, reply, now)
    return state


def failed(state: State, step: Save | Steer, error: str, now: float) -> State:
    """A wave cannot go on without its ledger entry or its taints."""
    state = state.but(retry_at={**state.retry_at, type(step): now + _RETRY_SECONDS})
    was_needed = isinstance(step, Save) or any(step.changes.values())
    if not (state.wave and was_needed):
        return state
    name = state.wave[0].policy
    return interrupted(state, name, error, now).with_timer(name, trouble=error)


def interrupted(state: State, name: str, error: str, now: float) -> State:
    """The API server failed a cycle. It is tried again soon, within the same limits."""
    return _abandon(state, name, error, now + _RETRY_SECONDS).with_timer(name, error=error, inherits=True)


def found_invalid(state: State, name: str, fault: str, now: float) -> State:
    """The policy names something that the cluster lacks, and may yet get."""
    return _abandon(state, name, fault, now + _RETRY_INVALID_SECONDS).with_timer(name, fault=fault)


def broke(state: State, name: str, error: str, now: float) -> State:
    """A bug of ours, which another try would only meet again. It must not stop the other policies."""
    later = now + seconds(state.runs[name].spec.interval)
    return _abandon(state, name, error, later).with_timer(name, error=error)


def _abandon(state: State, name: str, why: str, retry_at: float) -> State:
    timer = state.timers[name]
    state = timers.end_run(state, name, f"stopped, since {why}")
    return state.with_timer(name, due=min(timer.due, retry_at), observed_generation=timer.policy.generation)
