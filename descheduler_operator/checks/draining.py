"""The checks of `drain`. They are the safeguards, less those that only ask whether a move is worth it."""

import random
from collections.abc import Iterator
from functools import partial
from typing import cast

from msgspec.structs import replace

from descheduler_operator.checks import landing, limits, order, surges
from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.owners.base import Due
from descheduler_operator.planning.candidate import Candidate, Charge, Check, Checks, Landing
from descheduler_operator.planning.reasons import PACING, Reason, Refusal
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.scheduler.filters import fit

_BESIDE_THE_POINT = {Reason.UNKNOWN_OWNER, Reason.MOVES_UNDONE}
# What --force lets go: pods, or work, that will not come back as they were.
FORCED = {
    Reason.BARE_POD,
    Reason.BATCH_WORK,
    Reason.GANG,
    Reason.ROLLOUT,
    Reason.WOULD_CHANGE_REVISION,
    Reason.WOULD_FAIL_JOB,
    Reason.WOULD_STOP_MACHINE,
}
_FOR_A_SERVICE = {Reason.LAST_READY_POD, Reason.SURGE_UNSAFE, Reason.MAX_UNAVAILABLE}


def _asked(candidate: Candidate) -> DrainSpec:
    return cast(DrainSpec, candidate.view.spec)


def local_data(pod: Pod) -> list[str]:
    return [] if pod.finished else [volume.name for volume in pod.template.volumes if volume.empty_dir]


def _waiving(check: Check, candidate: Candidate) -> Iterator[Refusal | Charge]:
    for finding in check.run(candidate):
        reason = (finding.refusal if isinstance(finding, Charge) else finding).reason
        if _is_waived(reason, candidate):
            candidate.surge &= reason is not Reason.SURGE_UNSAFE
        elif isinstance(finding, Charge) and reason is Reason.DISRUPTION_BUDGET and not candidate.surge:
            why = _why_no_handover(candidate)
            yield replace(finding, refusal=Refusal(reason, f"{finding.refusal.detail}; no handover, since {why}"))
        elif isinstance(finding, Charge):
            yield replace(finding, allowed=1) if _needs_a_gap(finding, candidate) else finding
        else:  # a drain does not sit out a team's protected hours, so its forecast must not leap over them
            yield finding if reason in PACING else Refusal(reason, finding.detail)


def _why_no_handover(candidate: Candidate) -> str:
    if not candidate.pod.available:
        return "it is not Ready"
    if not candidate.view.safeguards.always_surge:
        return "you may not patch pods"
    return next(surges.objections(candidate), "its replacement has no place while it runs")


def _is_waived(reason: Reason, candidate: Candidate) -> bool:
    pod = candidate.pod
    if reason in _BESIDE_THE_POINT or (reason is Reason.BARE_POD and pod.finished):
        return True
    if not _asked(candidate).force:
        return False
    is_unwanted = candidate.succession.due is Due.NO
    if reason in FORCED or (reason is Reason.NO_REPLACEMENT and is_unwanted):
        return True
    is_alone = is_unwanted and candidate.workload.controller is None
    return reason in _FOR_A_SERVICE and (pod.template.is_batch or is_alone)


def _needs_a_gap(charge: Charge, candidate: Candidate) -> bool:
    """Its workload has no pod to spare, and is as available as it will get."""
    workload, view = candidate.workload, candidate.view
    has_none = charge.refusal.reason is Reason.MAX_UNAVAILABLE and charge.allowed is not None and charge.allowed < 1
    if not (has_none and _asked(candidate).allows_gaps):
        return False
    return workload.key not in view.in_flight.open_workloads and workload.next_available(view.now) is None


def _local_data(candidate: Candidate) -> Iterator[Refusal]:
    if (volumes := local_data(candidate.pod)) and not _asked(candidate).deletes_local_data:
        yield Refusal(Reason.LOCAL_STORAGE, f"the emptyDir {volumes[0]}")


def _in_other_hands(candidate: Candidate) -> Iterator[Refusal]:
    if candidate.pod.detached:
        yield Refusal(Reason.ONE_AT_A_TIME, "it is being handed over, perhaps by the operator")


def _landing(candidate: Candidate) -> Iterator[Refusal]:
    """Any node that stays will do."""
    view, pod, spec = candidate.view, candidate.pod, _asked(candidate)
    if candidate.intent is Intent.CLEAN_UP:
        return
    if candidate.turn.is_full:
        yield Refusal(Reason.NOT_EXAMINED)
        return
    staying, forecaster = ~view.nodes.named(spec.nodes), view.forecaster(pod, surge=candidate.surge)
    if forecaster.feasible.any() and view.can_forecast(pod):
        expected, steered = _past_the_next_in_line(candidate) or (forecaster.forecast(view.steered).nodes, ())
        if not staying[expected].all():
            yield Refusal(Reason.WOULD_RETURN, "it tolerates the cordon")
        booked = random.Random(f"{spec.luck} {pod.key}").choice(expected) if spec.luck else expected[0]
        candidate.landing = Landing(booked, tuple(expected), staying, steered)
        return
    # Its replacement may have to wait until it has gone, as for one pod a zone.
    moment = view.moment(pod)
    feasible = staying & (forecaster.feasible if candidate.leaves_no_gap else fit(moment))
    if not feasible.any():
        yield Refusal(Reason.NO_PLACE)
    candidate.landing = Landing(landing.roomiest(moment, feasible), wanted=staying, blind=not view.can_forecast(pod))


def _past_the_next_in_line(candidate: Candidate) -> tuple[list[int], tuple[str, ...]] | None:
    """During an upgrade it steers as a policy would. Gives the nodes to expect, and those to taint."""
    if not candidate.view.destinations.next_in_line.any() or next(landing.forecast(candidate), None) is not None:
        return None
    return list(candidate.landing.expected), candidate.landing.steered


def _as_asked(checks: tuple[Check, ...]) -> tuple[Check, ...]:
    return tuple(check._replace(run=partial(_waiving, check)) for check in checks)


CHECKS = Checks(
    of_the_pod=(
        Check("attached", _in_other_hands),
        Check("local data", _local_data),
        *_as_asked(order.SAFEGUARDED.of_the_pod),
    ),
    of_its_turn=_as_asked(order.SAFEGUARDED.of_its_turn),
    of_its_landing=(Check("forecast", _landing), Check("one at a time", limits.one_at_a_time)),
)
