"""Writes each policy's status."""

import asyncio
import logging
import math
from collections.abc import Mapping
from typing import Any

from descheduler_operator.controller.conditions import ConditionState, PolicyHealth, health_of_policies
from descheduler_operator.controller.driver import Driver
from descheduler_operator.controller.policies import PATH, PolicyResources
from descheduler_operator.controller.report import CycleReport, clipped
from descheduler_operator.kube.api import JSON_PATCH, ApiError
from descheduler_operator.kube.events import Events, Notice
from descheduler_operator.ledger.history import Attempt
from descheduler_operator.policy.status import Condition, EvictionStatus, Status, Totals, timestamp

log = logging.getLogger(__name__)

_MOST_EVICTIONS = 20
_LEAST_GAP_SECONDS, _RETRY_SECONDS = 0.25, 2
_ABOUT_THE_LAST_CYCLE = (
    "lastCycle",
    "findings",
    "nodes",
    "freedNodes",
    "heldNodes",
    "waitingPods",
    "savings",
    "omitted",
)


def build(health: PolicyHealth, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The status that follows the `stored` one."""
    timer, history, report = health.timer, health.history, health.report
    since = {(old["type"], old["status"]): old["lastTransitionTime"] for old in stored.get("conditions", ())}
    account = history.accounts[timer.policy.name]
    attempts = [attempt for attempt in history.attempts if attempt.policy == timer.policy.name and attempt.confirmed]
    status = Status(
        observed_generation=timer.observed_generation,
        mode=health.mode,
        summary=health.summary,
        conditions=[
            Condition(
                type=kind,
                status=str(holds),
                reason=reason,
                message=message,
                last_transition_time=since.get((kind, str(holds)), timestamp(health.now)),
                observed_generation=timer.observed_generation,
            )
            for kind, (holds, reason, message) in health.conditions.items()
        ],
        next_window=timestamp(timer.next_window) if timer.next_window and timer.next_window < math.inf else None,
        recent_evictions=[_eviction(attempt) for attempt in reversed(attempts[-_MOST_EVICTIONS:])],
        totals=Totals(evicted=account.evicted, outcomes=dict(account.outcomes)),
    )
    if report:
        status.findings = report.findings
        status.last_cycle, status.nodes, status.freed_nodes = report.last_cycle, report.nodes, report.freed_nodes
        status.held_nodes, status.waiting_pods = report.held_nodes, report.waiting_pods
        status.savings, status.omitted = report.savings, report.omitted
    # Until it has run a cycle of its own, a new leader leaves its predecessor's in place.
    kept = {} if report else {key: stored[key] for key in _ABOUT_THE_LAST_CYCLE if key in stored}
    kept |= {} if attempts else {"recentEvictions": stored.get("recentEvictions", [])}
    return status.model_dump(by_alias=True, exclude_none=True) | kept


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


def _for_an_event(kind: str, verdict: ConditionState) -> str:
    """A policy's events are kept in the namespace default, whose users must not learn of others' pods."""
    may_name_pods = kind in ("Degraded", "Halted", "Churning")
    return f"{verdict.reason}: the condition in the policy's status says more." if may_name_pods else verdict.message


class StatusWriter:
    def __init__(
        self, driver: Driver, policies: PolicyResources, reports: Mapping[str, CycleReport], events: Events
    ) -> None:
        self._driver, self._policies, self._reports, self._events = driver, policies, reports, events

    async def run(self) -> None:
        while True:
            decisions = self._driver.decided.count
            if await self.write_all():
                await asyncio.sleep(_LEAST_GAP_SECONDS)
                await self._driver.decided.since(decisions)
            else:
                await asyncio.sleep(_RETRY_SECONDS)

    async def write_all(self) -> bool:
        """False when a write failed."""
        # Between an edit and its first cycle, a status would mix the two.
        current = [each for each in health_of_policies(self._driver, self._reports) if each.timer.observed_generation]
        return all([await self._write(health) for health in current])

    async def _write(self, health: PolicyHealth) -> bool:
        policy, stored = health.timer.policy, self._policies.stored_status
        before, reference = stored.get(policy.name), self._policies.reference(policy.name)
        if before is None or reference is None or not self._driver.leadership.held:
            return True
        try:
            if (status := build(health, before)) == before:
                return True
            patch = [
                {"op": "test", "path": "/metadata/uid", "value": policy.uid},
                {"op": "add", "path": "/status", "value": status},
            ]
            await self._driver.api.call("PATCH", f"{PATH}/{policy.name}/status", patch, content_type=JSON_PATCH)
        except (ApiError, ValueError) as error:  # a status that our own model refuses must not hold up the others
            log.warning("Cannot write status", extra={"policy": policy.name, "error": str(error)})
            return False
        if self._policies.reference(policy.name) == reference:
            stored[policy.name] = status
        known = {(old["type"], old["message"]) for old in before.get("conditions", ())}
        for kind, verdict in health.conditions.items():
            if kind != "Ready" and verdict.holds and (kind, verdict.message) not in known:
                self._events.post(Notice(reference, "", kind, _for_an_event(kind, verdict), warning=True), merge=True)
        return True
