"""All that is wrong with a cluster: the concerns' cases, and what no move can cure, with each fault counted once."""

from collections.abc import Iterable
from itertools import chain

from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning.findings import Case, Kind, Survey
from descheduler_operator.planning.view import View
from descheduler_operator.reporting import incurable

RIVALRIES = (Kind.NEAR_A_RIVAL, Kind.TOO_CLOSE)
# The kinds of a row are one fault when they name the same workload, pod or node. The first says it best.
SAME_FAULT = (
    (Kind.ONE_NODE, Kind.ONE_ZONE, Kind.SKEWED),
    (Kind.WAITING_FOR_ROOM, Kind.UNSCHEDULABLE),
    (Kind.LOST_NODE, Kind.HOT_BY_USAGE, Kind.HOT_BY_REQUESTS, Kind.MISLEADING_REQUESTS, Kind.FREEABLE),
    (Kind.STRANDED, Kind.WRONG_NODE, Kind.TAINTED_NODE, *RIVALRIES, Kind.FAR_FROM_PARTNER, Kind.OFF_PREFERRED),
)


def survey(view: View, cases: Iterable[tuple[Kind, Case]]) -> Survey:
    """`cases` are those of every concern, the worst of each kind first. Call it before any move is booked."""
    found: dict[Kind, dict[str, Case]] = {kind: {} for kind in Kind}
    for kind, case in chain(cases, incurable.cases(view)):
        found[kind].setdefault(case.name, case)
    together = {*found[Kind.ONE_NODE], *found[Kind.ONE_ZONE]}
    for kind in RIVALRIES:
        found[kind] = {
            key: case for key, case in found[kind].items() if not _is_own_rival(view.snapshot, key, together)
        }
    for kinds in SAME_FAULT:
        counted: set[str] = set()
        for kind in kinds:
            found[kind] = {name: case for name, case in found[kind].items() if name not in counted}
            counted.update(found[kind])
    return {kind: list(by_name.values()) for kind, by_name in found.items()}


def _is_own_rival(snapshot: Snapshot, key: str, together: set[str]) -> bool:
    """Whether the pod avoids only its own replicas, and its workload is already counted for being together."""
    pod = snapshot.of_kind("Pod")[key]
    if snapshot.workloads.of(pod).key not in together:
        return False
    avoids = (*pod.template.repelled_by, *(term for term in pod.template.pod_preferences if term.weight < 0))
    return bool(avoids) and all(snapshot.pods.selects(term, pod.template) for term in avoids)
