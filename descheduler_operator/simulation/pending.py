"""Why a pod is Pending, and whether moves would let it in. It takes no policy."""

from collections.abc import Iterator

from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.imports.upstream import profile_of
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.policy.spec import Spec
from descheduler_operator.reporting.explain import Section
from descheduler_operator.reporting.shortfalls import Shortfall
from descheduler_operator.simulation import run

_NEAREST = 3
_MAKING_ROOM = profile_of("default", {"MakeRoomForPendingPods": {"minPendingSeconds": 0}})
_WAYS = {"Disabled": "", "SoftTaint": ", with steering.mode SoftTaint"}


def explain(snapshot: Snapshot, pod: Pod, now: float) -> list[Section]:
    title = f"Pod {pod.key} is Pending"
    if other := _cause_that_is_no_filter(pod):
        return [Section(f"{title}: {other}", ["No move would help."])]
    shortfall = Shortfall(snapshot, pod)
    if fits := shortfall.fits:
        why = (
            f"Either {pod.template.scheduler_name} has yet to try it again, or something that we cannot see holds it. "
            "kubectl describe shows the scheduler's own words."
        )
        return [Section(f"{title}, though it fits on {listing(fits, _NEAREST)}", [why, "It needs no move."])]
    return [
        Section(f"{title} for want of {shortfall.want}", [f"The scheduler finds: {shortfall.by_filter}."]),
        Section("The nearest nodes", shortfall.on_the_nearest(_NEAREST)),
        Section("Would moves let it in?", list(_whether_moves_help(snapshot, pod, now))),
    ]


def _cause_that_is_no_filter(pod: Pod) -> str:
    if pod.node:
        waits = sorted((pod.init_containers.waiting | pod.containers.waiting) - {""})
        return f"it has its node, {pod.node}, and has yet to start" + (f" ({', '.join(waits)})" if waits else "")
    if pod.terminating:
        return "it is being deleted"
    if any(each.type == "PodScheduled" and each.reason == "SchedulingGated" for each in pod.conditions):
        return "it has a scheduling gate, which whoever set it must remove"
    if pod.nominated_node:
        return f"the scheduler has promised it {pod.nominated_node}, and is making room there"
    return ""


def _whether_moves_help(snapshot: Snapshot, pod: Pod, now: float) -> Iterator[str]:
    """For this pod alone, under the default safeguards, and with steering only if it takes that."""
    others = {each.key for each in snapshot.unscheduled if not each.nominated_node} - {pod.key}
    pods = {key: each for key, each in snapshot.given["Pod"].items() if key not in others}
    alone = Snapshot(snapshot.given | {"Pod": pods}, snapshot.usage, snapshot.version)
    for mode, words in _WAYS.items():
        spec = Spec.model_validate({"profiles": [_MAKING_ROOM], "steering": {"mode": mode}})
        simulation = run.simulate(alone, [("default", spec)], History(), now)
        if node := next((each.node for each in simulation.after.pods.records if each.uid == pod.uid), ""):
            moved = [eviction.move.pod.key for eviction in simulation.evictions]
            if not moved:
                yield f"It needs none: its room on {node} is coming free."
                return
            yield f"Yes: it runs on {node} after {count(len(moved), 'move')}, of {listing(moved)}."
            yield f"A policy with the objective Room makes them{words}."
            if others:
                yield f"That leaves out {count(len(others), 'other pending pod')}, which may take the room first."
            return
    causes = [waiting.message for waiting in simulation.last_plan.waiting_pods if waiting.pod == pod.key]
    yield f"No: {causes[0]}." if causes else "No: we find no pods whose move would make it room."
