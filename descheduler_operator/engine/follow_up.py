"""Follows every open attempt to its outcome."""

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.engine import mechanisms, waves
from descheduler_operator.engine.clock import Clock
from descheduler_operator.engine.news import Closed, Confirmed, Landed, Lost
from descheduler_operator.engine.state import LONG_AGO, Situation, State
from descheduler_operator.ledger import transitions
from descheduler_operator.ledger.history import Attempt, BySurge, Means, Outcome, Verdict

# When a reply is lost, the cluster tells whether the request arrived. This is how long it has to.
_DOUBT_SECONDS = 10
_MOST_ENDINGS = 100


def look(state: State, situation: Situation, clock: Clock) -> State:
    if not situation.sees_the_cluster:
        return state.but(doubted={}) if state.doubted else state
    unsent = {pending.attempt_id for pending in state.wave}
    attempts = [attempt for attempt in state.history.open_attempts if attempt.id not in unsent]
    for attempt in attempts:
        if not attempt.confirmed:
            state = _resolve_doubt(state, attempt, situation, clock)
    attempts = [attempt for attempt in state.history.open_attempts if attempt.confirmed]
    claimed = {attempt.replacement_uid for attempt in state.history.attempts} if attempts else set()
    for attempt in attempts:
        claimed.discard(attempt.replacement_uid)
        state, replacement_uid = _follow(state, attempt, claimed, situation, clock)
        claimed.add(replacement_uid)
    return _watch_the_lingering(state, situation, clock)


def confirm(state: State, attempt: Attempt, means: Means, now: float) -> State:
    history = transitions.confirmed(state.history, attempt, means, now)
    return state.but(history=history).telling(Confirmed(history.attempt(attempt.id)))


def close(state: State, attempt: Attempt, verdict: Verdict, now: float) -> State:
    history = transitions.closed(state.history, attempt, verdict, now)
    attempt = history.attempt(attempt.id)
    state = _with_an_ending(state.but(history=history), now).telling(Closed(attempt))
    # It may have backed a workload off, or led to a halt.
    return waves.drop_checks(state) if attempt.went_badly else state


def close_given_back(state: State, attempt: Attempt, ending: str, now: float) -> State:
    """A surge whose old pod stays. With no verdict of ours, someone else has attached it."""
    verdict = attempt.means.giving_back if isinstance(attempt.means, BySurge) else None
    verdict = verdict or Verdict(Outcome.RETURNED, "someone else called it off", is_nobodys_fault=True)
    state = state.but(history=transitions.given_back(state.history, attempt))
    return close(state, attempt, verdict._replace(message=f"{verdict.message}; {ending}"), now)


def await_the_exit(state: State, attempt: Attempt) -> State:
    return state.but(lingering={**state.lingering, (attempt.pod, attempt.pod_uid): attempt.end_by})


def must_be_caught_up_to(state: State, clock: Clock) -> float:
    """Only caches that are known to be complete can show that nothing happened."""
    deadlines = (since + _DOUBT_SECONDS for since in state.doubted.values())
    return max(filter(clock.has_reached, deadlines), default=LONG_AGO)


def _resolve_doubt(state: State, attempt: Attempt, situation: Situation, clock: Clock) -> State:
    others = {identifier: since for identifier, since in state.doubted.items() if identifier != attempt.id}
    if (means := mechanisms.of(attempt, situation.cluster).seen_to_start()) is not None:
        return confirm(state.but(doubted=others), attempt, means, clock.now)
    if attempt.id not in state.doubted:
        return state.but(doubted=others | {attempt.id: clock.now})
    deadline = state.doubted[attempt.id] + _DOUBT_SECONDS
    if clock.has_reached(deadline) and situation.caught_up_to >= deadline:
        state = state.but(doubted=others, history=transitions.withdrawn(state.history, attempt))
        return _with_an_ending(state, clock.now).telling(Lost(attempt))
    return state


def _follow(state: State, attempt: Attempt, claimed: set[str], situation: Situation, clock: Clock) -> tuple[State, str]:
    """Also gives the UID of the replacement, which no other attempt may then take."""
    cluster, history = situation.cluster, state.history
    mechanism = mechanisms.of(attempt, cluster)
    new, means = mechanism.replacement(claimed), mechanism.progress()
    replacement_uid = new.uid if new else attempt.replacement_uid
    if (means, replacement_uid) != (attempt.means, attempt.replacement_uid):
        history = transitions.progressed(history, attempt, means, replacement_uid)
    if new and new.node and new.node != attempt.landed:
        history = transitions.landed(history, attempt, new.node, clock.now)
        state = state.telling(Landed(history.attempt(attempt.id)))
    if not attempt.lost_node and (node := _lost_node(history.attempt(attempt.id), cluster)):
        history = transitions.node_lost(history, attempt, node)
    if history is not state.history:
        state, attempt = state.but(history=history), history.attempt(attempt.id)
        mechanism = mechanisms.of(attempt, cluster)

    return _judge(state, mechanism, new, clock), replacement_uid


def _judge(state: State, mechanism: mechanisms.Eviction, new: Pod | None, clock: Clock) -> State:
    attempt, old = mechanism.attempt, mechanism.old_pod
    if isinstance(mechanism, mechanisms.Surge) and not mechanism.old_pod_is_going:
        if mechanism.is_attached_again:
            return close_given_back(state, attempt, "the old pod was attached again", clock.now)
        why = None if mechanism.means.giving_back else mechanism.why_give_back(new, clock)
        return state.but(history=transitions.giving_back(state.history, attempt, why)) if why else state
    if verdict := mechanism.verdict(new, clock):
        state = close(state, attempt, verdict, clock.now)
        return await_the_exit(state, attempt) if old and old.terminating else state
    return state


def _lost_node(attempt: Attempt, cluster: Stores) -> str:
    """Until the replacement is placed, it needs its booked node, and may need the old pod to end."""
    needed = (attempt.landed,) if attempt.landed else (attempt.booked, attempt.source)
    nodes = cluster.nodes.readable
    return next((name for name in needed if name and not (name in nodes and nodes[name].ready)), "")


def _watch_the_lingering(state: State, situation: Situation, clock: Clock) -> State:
    same = situation.cluster.pods.same
    left = {pod: until for pod, until in state.lingering.items() if same(*pod) and not clock.has_reached(until)}
    return state if len(left) == len(state.lingering) else _with_an_ending(state.but(lingering=left), clock.now)


def _with_an_ending(state: State, now: float) -> State:
    return state.but(endings=(*state.endings[-_MOST_ENDINGS:], now))
