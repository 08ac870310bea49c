"""Forecasts a drain, by running it on the virtual cluster."""

import dataclasses
from typing import NamedTuple

from msgspec.structs import replace

from descheduler_operator.cluster import names
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.ledger.history import History, Intent, Outcome
from descheduler_operator.owners.base import When
from descheduler_operator.owners.model import succession_in
from descheduler_operator.planning.plan import Move
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.reporting.blockers import Blocker, blockers, stops_kubectl
from descheduler_operator.simulation import run
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.strategies.drain import left_detached

# The scheduler breaks ties at random, and where room is short that can decide whether the last pod has a place.
_TRIES = 4
_CAUTIOUS = Assumptions(unready_pods_recover=False)
_CORDON = Taint(names.UNSCHEDULABLE_TAINT, "NoSchedule")


class Relocation(NamedTuple):
    move: Move
    method: str
    to: str | None
    has_a_gap: bool  # its service has no Ready pod meanwhile
    for_kubectl: str  # what would stop `kubectl drain` at this pod


@dataclasses.dataclass(frozen=True)
class Forecast:
    moves: list[Relocation]
    blockers: list[Blocker]

    @property
    def finishes(self) -> bool:
        return not self.blockers


def method_of(move: Move, *, migrates: bool = False) -> str:
    if move.intent is Intent.CLEAN_UP:
        return "Removal"
    return "Handover" if move.surge else "Migration" if migrates else "Eviction"


def forecast(snapshot: Snapshot, spec: DrainSpec, now: float, progress: run.Progress = lambda *_: None) -> Forecast:
    """It finishes only if it does however the ties break."""
    cordoned = _as_it_begins(snapshot, spec)
    likeliest = _once(cordoned, spec, now, progress)
    has_ties = any(len(each.move.expected) > 1 for each in likeliest.moves)
    for luck in range(1, _TRIES if likeliest.finishes and has_ties else 0):
        if not (unlucky := _once(cordoned, spec.model_copy(update={"luck": luck}), now, progress)).finishes:
            return Forecast(unlucky.moves, list(map(_by_chance, unlucky.blockers)))
    return likeliest


def _by_chance(blocker: Blocker) -> Blocker:
    detail = ", ".join(filter(None, (blocker.refusal.detail, "if the scheduler's ties break badly")))
    return blocker._replace(refusal=Refusal(blocker.refusal.reason, detail))


def _as_it_begins(snapshot: Snapshot, spec: DrainSpec) -> Snapshot:
    """The nodes are cordoned, and a pod that was left detached there is due to be attached again."""
    nodes, pods = dict(snapshot.given["Node"]), dict(snapshot.of_kind("Pod"))
    for pod in left_detached(snapshot, spec):
        overdue = pod.template.annotations | {names.DETACHED_UNTIL: "0"}
        pods[pod.key] = replace(pod, template=dataclasses.replace(pod.template, annotations=overdue))
    for name in spec.nodes:
        nodes[name] = replace(nodes[name], cordoned=True, taints=tuple(dict.fromkeys([*nodes[name].taints, _CORDON])))
    return Snapshot(snapshot.given | {"Node": nodes, "Pod": pods}, snapshot.usage, snapshot.version)


def _once(before: Snapshot, spec: DrainSpec, now: float, progress: run.Progress) -> Forecast:
    simulation = run.simulate(before, [("drain", spec)], History(), now, _CAUTIOUS, progress)
    moves, left = [], {each.pod.key: each for each in blockers(simulation.after, simulation.last_plan, spec)}
    for eviction in simulation.evictions:
        pod = eviction.move.pod
        if eviction.outcome not in (Outcome.MOVED, Outcome.REMOVED):
            left[pod.key] = Blocker(pod, Refusal(Reason.NO_PLACE, "once the others have moved"), "")
            continue
        migrates = pod.uid in before.pods.slot and succession_in(before, pod).when is When.BEFORE_EXIT
        method = method_of(eviction.move, migrates=migrates)
        moves.append(
            Relocation(eviction.move, method, eviction.to, eviction.is_outage, stops_kubectl(before, pod, spec))
        )
    return Forecast(moves, list(left.values()))
