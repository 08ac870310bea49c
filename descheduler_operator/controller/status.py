"""Writes a policy's status."""

import asyncio
import logging
import math
import time
from typing import Any

from descheduler_operator.controller.pause import Pause
from descheduler_operator.controller.policies import PATH, Policy, until_set
from descheduler_operator.controller.report import clipped
from descheduler_operator.controller.services import Services
from descheduler_operator.kube.api import JSON_PATCH, ApiError
from descheduler_operator.kube.events import Notice
from descheduler_operator.planning.history import Account, Attempt, History
from descheduler_operator.planning.phrases import listing
from descheduler_operator.policy.status import Condition, EvictionStatus, Status, Totals, timestamp

log = logging.getLogger(__name__)

_MOST_EVICTIONS = 20
_LEAST_GAP_SECONDS, _IDLE_SECONDS = 0.2, 2
_ABOUT_THE_LAST_CYCLE = ("lastCycle", "nodes", "freedNodes", "heldNodes", "waitingPods")
Verdict = tuple[bool, str, str]


def mode(policy: Policy, pause: Pause) -> str:
    if policy.spec and policy.spec.suspend:
        return "Suspended"
    if pause.active:
        return "Paused"
    return "DryRun" if policy.spec and policy.spec.dry_run else "Active"


def summary(policy: Policy, pause: Pause) -> str:
    if policy.fault or policy.blocked:
        return clipped(f"Evicting nothing: {policy.fault or policy.blocked}", 4000)
    if mode(policy, pause) in ("Suspended", "Paused"):
        return str(pause) if mode(policy, pause) == "Paused" else "Suspended by spec.suspend."
    if policy.next_window and policy.is_live:
        opens = (
            "none ever opens"
            if policy.next_window == math.inf
            else f"the next opens at {timestamp(policy.next_window)}"
        )
        return f"Outside its windows; {opens}."
    return policy.report.last_cycle.summary if policy.report else "Waiting for its first cycle."


def conditions(policy: Policy, history: History, pause: Pause) -> dict[str, Verdict]:
    sentence, fine = summary(policy, pause), (False, "AsExpected", "")
    ready: Verdict = (True, mode(policy, pause), sentence)
    faults = [(note.reason, note.message) for note in policy.report.notes if note.degraded] if policy.report else []
    if policy.trouble:
        faults.insert(0, ("RequestRefused", policy.trouble))
    if policy.blocked:
        ready = (False, "CannotRun", sentence)
        faults.insert(0, ("CannotRun", policy.blocked))
    halt = (
        f"Replacements did not start for {listing(list(history.failures)) or 'several workloads'}. No Ready pod is "
        f"evicted until one trial move succeeds, at {timestamp(history.next_trial or 0)} at the earliest."
    )
    return {
        "Ready": (False, "InvalidPolicy", sentence) if policy.fault else ready,
        "Stalled": (True, "InvalidPolicy", clipped(policy.fault, 4000)) if policy.fault else fine,
        "Degraded": (True, faults[0][0], clipped(" ".join(text for _, text in faults), 2000)) if faults else fine,
        "Halted": (True, "PodsDoNotStart", halt) if history.next_trial is not None else fine,
        "Paused": (True, "EmergencyStop", str(pause)) if pause.active else fine,
    }


def _eviction(attempt: Attempt) -> EvictionStatus:
    fields = {
        "id": attempt.id,
        "pod": attempt.pod,
        "strategy": attempt.strategy,
        "from": attempt.source,
        "to": attempt.landed or (attempt.booked if attempt.is_open and attempt.expected else None),
        "outcome": attempt.outcome.value,
        "message": clipped(attempt.message, 300) or None,
        "time": timestamp(attempt.started),
    }
    return EvictionStatus.model_validate(fields)


def build(policy: Policy, history: History, pause: Pause) -> dict[str, Any]:
    stored, report = policy.stored_status, policy.report
    since = {(old["type"], old["status"]): old["lastTransitionTime"] for old in stored.get("conditions", ())}
    account = history.accounts.get(policy.name, Account())
    attempts = [attempt for attempt in history.attempts if attempt.policy == policy.name and attempt.confirmed]
    status = Status(
        observed_generation=policy.observed_generation,
        mode=mode(policy, pause),
        summary=summary(policy, pause),
        conditions=[
            Condition(
                type=kind,
                status=str(holds),
                reason=reason,
                message=message,
                last_transition_time=since.get((kind, str(holds)), timestamp(time.time())),
                observed_generation=policy.observed_generation,
            )
            for kind, (holds, reason, message) in conditions(policy, history, pause).items()
        ],
        next_window=timestamp(policy.next_window) if policy.next_window and policy.next_window < math.inf else None,
        recent_evictions=[_eviction(attempt) for attempt in reversed(attempts[-_MOST_EVICTIONS:])],
        totals=Totals(evicted=account.evicted, outcomes=account.outcomes),
    )
    if report:
        status.last_cycle, status.nodes, status.freed_nodes = (report.last_cycle, report.nodes, report.freed_nodes)
        status.held_nodes, status.waiting_pods = report.held_nodes, report.waiting_pods
    # Until it has run a cycle of its own, a new leader leaves its predecessor's in place.
    kept = {} if report else {key: stored[key] for key in _ABOUT_THE_LAST_CYCLE if key in stored}
    kept |= {} if attempts else {"recentEvictions": stored.get("recentEvictions", [])}
    return status.model_dump(by_alias=True, exclude_none=True) | kept


async def keep_written(services: Services, policy: Policy, history: History) -> None:
    while True:
        await until_set(policy.status_due, _IDLE_SECONDS)
        try:
            await write(services, policy, history)
        except ApiError as error:
            log.warning("Cannot write status", extra={"policy": policy.name, "error": str(error)})
        await asyncio.sleep(_LEAST_GAP_SECONDS)


async def write(services: Services, policy: Policy, history: History) -> None:
    # Between a change of the spec and its first cycle, a status would mix the two.
    if policy.observed_generation != policy.generation or policy.deleted or not services.leadership.held:
        return
    status, before = build(policy, history, services.pause), policy.stored_status
    if status == before:
        return
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": policy.uid},
        {"op": "add", "path": "/status", "value": status},
    ]
    await services.api.call("PATCH", f"{PATH}/{policy.name}/status", patch, content_type=JSON_PATCH)
    policy.stored_status = status
    known = {(old["type"], old["message"]) for old in before.get("conditions", ())}
    for condition in status["conditions"][1:]:
        if condition["status"] == "True" and (condition["type"], condition["message"]) not in known:
            services.events.post(
                Notice(policy.reference, "", condition["type"], condition["message"], True), merge=True
            )
