"""How a policy stands: its mode, its conditions, and all of that in one sentence. Status and metrics show this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from descheduler_operator.controller.driver import Driver
from descheduler_operator.controller.report import CycleReport, clipped
from descheduler_operator.engine.state import Policy, Timer
from descheduler_operator.kube.pause import Pause
from descheduler_operator.ledger.history import Account, History
from descheduler_operator.planning.phrases import listing
from descheduler_operator.policy.status import timestamp


class ConditionState(NamedTuple):
    holds: bool
    reason: str
    message: str


_FINE = ConditionState(False, "AsExpected", "")


@dataclass(frozen=True)
class PolicyHealth:
    timer: Timer
    history: History
    pause: Pause | None
    report: CycleReport | None  # of its last cycle
    now: float

    @property
    def mode(self) -> str:
        spec = self.timer.policy.spec
        if spec and spec.suspend:
            return "Suspended"
        if self.pause:
            return "Paused"
        return "DryRun" if spec and spec.dry_run else "Active"

    @property
    def summary(self) -> str:
        timer = self.timer
        if timer.fault or timer.blocked:
            return clipped(f"Evicting nothing: {timer.fault or timer.blocked}", 4000)
        if self.mode == "Suspended":
            return "Suspended by spec.suspend."
        if self.pause:
            return self._paused.message
        is_working = self.report is not None and self.report.last_cycle.planned > 0 and timer.next_window is None
        done = None if is_working or self.mode == "DryRun" else self._last_done
        return f"{done} {self._at_present}" if done else self._at_present

    @property
    def _last_done(self) -> str | None:
        name = self.timer.policy.name
        last = next((a for a in reversed(self.history.attempts) if a.policy == name and a.confirmed), None)
        if last is None:
            return None
        total, when = self.history.accounts[name].evicted, f"at {timestamp(last.started)} for {last.strategy}"
        return f"Evicted 1 pod, {when}." if total == 1 else f"Evicted {total:,} pods in all, the last {when}."

    @property
    def _at_present(self) -> str:
        timer = self.timer
        if timer.next_window == math.inf and timer.is_live:
            return "Outside its windows; none ever opens."
        if timer.next_window and timer.is_live:
            return f"Outside its windows; the next opens at {timestamp(timer.next_window)}."
        last_cycle = self.report.last_cycle.summary if self.report else "Waiting for its first cycle."
        return f"{last_cycle} Waiting for {clipped(timer.waiting_for)}." if timer.waiting_for else last_cycle

    @property
    def conditions(self) -> dict[str, ConditionState]:
        fault = self.timer.fault
        return {
            "Ready": self._ready,
            "Stalled": ConditionState(True, "InvalidPolicy", clipped(fault, 4000)) if fault else _FINE,
            "Degraded": self._degraded,
            "Halted": self._halted,
            "Paused": self._paused,
            "Churning": self._churning,
        }

    @property
    def _ready(self) -> ConditionState:
        if self.timer.fault or self.timer.blocked:
            return ConditionState(False, "InvalidPolicy" if self.timer.fault else "CannotRun", self.summary)
        return ConditionState(True, self.mode, self.summary)

    @property
    def _degraded(self) -> ConditionState:
        faults = [("CannotRun", self.timer.blocked), ("RequestRefused", self.timer.trouble)]
        faults += [(note.reason, note.message) for note in (self.report.notes if self.report else ()) if note.degraded]
        faults = [(reason, text) for reason, text in faults if text]
        message = " ".join(dict.fromkeys(text for _, text in faults))
        return ConditionState(True, faults[0][0], clipped(message, 2000)) if faults else _FINE

    @property
    def _halted(self) -> ConditionState:
        if self.history.next_trial is None and self.history.halts:
            # One team's trouble is no condition of the policy's, and must page nobody else.
            namespaces = listing(sorted(self.history.halts), 10)
            message = f"Replacements did not start in {namespaces}. Only trial moves are made there until one succeeds."
            return ConditionState(False, "NamespacesHalted", message)
        if self.history.next_trial is None:
            return _FINE
        message = (
            f"Replacements did not start for {listing(list(self.history.failures)) or 'several workloads'}. No Ready "
            f"pod is evicted until one trial move succeeds, at {timestamp(self.history.next_trial)} at the earliest."
        )
        return ConditionState(True, "PodsDoNotStart", message)

    @property
    def _churning(self) -> ConditionState:
        account = self.history.accounts.get(self.timer.policy.name, Account())
        workloads = sorted(workload for workload, until in account.churning.items() if until > self.now)
        message = (
            f"Within an hour, evictions have passed twice the replicas of {listing(workloads, 10)}. "
            "Check the policy's thresholds and lifetimes, and cap it with spec.budgets."
        )
        return ConditionState(True, "WorkloadsChurn", message) if workloads else _FINE

    @property
    def _paused(self) -> ConditionState:
        return ConditionState(True, "EmergencyStop", f"Every policy is paused {self.pause}.") if self.pause else _FINE


def health_of_policies(driver: Driver, reports: Mapping[str, CycleReport]) -> list[PolicyHealth]:
    """Of every policy that the core has seen as it is now. A standby has none."""
    state, policies, pause = driver.state, driver.policies.by_name, driver.emergency_stop.holding
    if not driver.leadership.held or not (state or driver.ledger_problem):
        return []
    now = driver.now()
    if state:
        current = (timer for name, timer in state.timers.items() if timer.policy is policies.get(name))
        return [PolicyHealth(timer, state.history, pause, reports.get(timer.policy.name), now) for timer in current]
    return [_without_a_ledger(policy, driver.ledger_problem, pause, now) for policy in policies.values()]


def _without_a_ledger(policy: Policy, why: str, pause: Pause | None, now: float) -> PolicyHealth:
    """The core has not started, so the totals are those of the stored status."""
    timer = Timer(policy=policy, fault=policy.fault, error=why, observed_generation=policy.generation)
    history = History(accounts={policy.name: Account(evicted=policy.evicted, outcomes=policy.outcomes)})
    return PolicyHealth(timer, history, pause, None, now)
