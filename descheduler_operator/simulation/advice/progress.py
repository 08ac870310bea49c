"""How the findings fall as the evictions are made."""

from typing import NamedTuple

from descheduler_operator.engine import cycle
from descheduler_operator.planning.findings import Kind
from descheduler_operator.simulation.advice import on_paper
from descheduler_operator.simulation.advice.trial import Trial

_STEPS = 8
# Moving pods on paper says nothing of this: it does not know when a Pending pod was placed.
_UNTRACED = Kind.WAITING_FOR_ROOM


class Point(NamedTuple):
    evictions: int
    cases: int


def curves(trial: Trial) -> dict[Kind, list[Point]]:
    """For each kind of finding whose count changed."""
    evictions = trial.simulation.evictions
    changed = (kind for kind in Kind if trial.left(kind) != len(trial.before[kind]) and kind is not _UNTRACED)
    lines = {kind: [Point(0, len(trial.before[kind]))] for kind in changed}
    if not lines:
        return {}
    for made in sorted({len(evictions) * step // _STEPS for step in range(_STEPS)} - {0}):
        then = on_paper.moved(trial.simulation.before, ((each.move, each.to) for each in evictions[:made]), {})
        found = cycle.findings(then, trial.spec, trial.start)
        in_use = {pod.node for pod in then.pods.records if pod.is_tenant}
        unfreed = [case for case in trial.before[Kind.FREEABLE] if case.name in in_use]
        for kind, points in lines.items():
            points.append(Point(made, len(unfreed if kind is Kind.FREEABLE else found[kind])))
    return {kind: [*points, Point(len(evictions), trial.left(kind))] for kind, points in lines.items()}
