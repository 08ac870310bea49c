"""How the findings fall as the evictions are made."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.findings import Kind
from descheduler_operator.simulation.advice.trial import Trial
from descheduler_operator.simulation.result import Eviction

_STEPS = 8
# Moving pods on paper says nothing of these: it places no Pending pod, and takes no new readings.
_UNTRACED = (Kind.WAITING_FOR_ROOM, Kind.HOT_BY_USAGE, Kind.MISLEADING_REQUESTS)


class Point(NamedTuple):
    evictions: int
    cases: int


def curves(trial: Trial) -> dict[Kind, list[Point]]:
    """For each kind of finding whose count changed."""
    evictions = trial.simulation.evictions
    changed = (kind for kind in Kind if trial.left(kind) != len(trial.before[kind]) and kind not in _UNTRACED)
    lines = {kind: [Point(0, len(trial.before[kind]))] for kind in changed}
    if not lines:
        return {}
    for made in sorted({len(evictions) * step // _STEPS for step in range(_STEPS)} - {0}):
        then = _after(trial.simulation.before, evictions[:made])
        found = cycle.findings(then, trial.spec, trial.start)
        in_use = {pod.node for pod in then.pods.records if pod.is_tenant}
        unfreed = [case for case in trial.before[Kind.FREEABLE] if case.name in in_use]
        for kind, points in lines.items():
            points.append(Point(made, len(unfreed if kind is Kind.FREEABLE else found[kind])))
    return {kind: [*points, Point(len(evictions), trial.left(kind))] for kind, points in lines.items()}


def _after(start: Snapshot, evictions: Sequence[Eviction]) -> Snapshot:
    pods = dict(start.of_kind("Pod"))
    for eviction in evictions:
        pod = eviction.move.pod
        if eviction.move.intent is Intent.CLEAN_UP or eviction.to is None:
            pods.pop(pod.key, None)
        else:
            pods[pod.key] = replace(pods.get(pod.key, pod), node=eviction.to)
    return Snapshot(start.given | {"Pod": pods}, start.usage, start.version)
