"""Notes on what we were given: a cluster that lacks some kinds, and a policy whose selectors find nothing in it."""

import re
from collections.abc import Iterator

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.kinds import CONTROLLERS, KINDS
from descheduler_operator.cluster.names import NAMESPACE_PATTERN
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.storage import inline_disks
from descheduler_operator.cluster.templates import Template
from descheduler_operator.planning.phrases import listing
from descheduler_operator.planning.plan import Note
from descheduler_operator.policy.base import LabelSelector
from descheduler_operator.policy.evictor import EVICTOR
from descheduler_operator.policy.spec import Spec, Step

_OWNERS = frozenset(kind.name for kind in CONTROLLERS)
_CLAIMS = frozenset({"PersistentVolumeClaim", "PersistentVolume"})
_STORAGE = _CLAIMS | {name for name, kind in KINDS.items() if kind.api_version.startswith("storage.k8s.io/")}
_WITHOUT = {
    _OWNERS: "Without its owner, a workload's size is taken to be its number of pods.",
    frozenset({"PodDisruptionBudget"}): "If the cluster has disruption budgets, they may hold pods that move here.",
    _CLAIMS: "If a volume ties its pod to a node or a zone, we cannot see that.",
}


def kinds_missing(snapshot: Snapshot) -> list[Note]:
    """For the commands. The operator says in its conditions what it may not read."""
    missing = [name for name, kind in KINDS.items() if name not in snapshot.records and not kind.optional]
    if not (missing := [name for name in missing if _is_in_use(snapshot, name)]):
        return []
    effects = [effect for kinds, effect in _WITHOUT.items() if not kinds.isdisjoint(missing)]
    plurals = ", ".join(KINDS[name].plural for name in missing)
    return [Note("KindsMissing", " ".join([f"The input has no {plurals}.", *effects]))]


def _is_in_use(snapshot: Snapshot, kind: str) -> bool:
    """False where the pods show that the kind could have no bearing on them."""
    if kind == "PriorityClass":  # pods carry their priority, and a policy that names a class is told if it is missing
        return False
    if kind in _OWNERS:
        direct = "ReplicaSet" if kind == "Deployment" else kind
        return any(pod.owner and pod.owner.kind == direct for pod in snapshot.pods.records)
    return kind not in _STORAGE or any(map(_has_a_disk, snapshot.pods.by_template))


def _has_a_disk(template: Template) -> bool:
    return bool(template.claims or list(inline_disks(template))) or any(each.ephemeral for each in template.volumes)


def matching_nothing(snapshot: Snapshot, spec: Spec) -> list[Note]:
    """A slip in a selector leaves a policy that is valid and does nothing, or one that spares less than it should."""
    found = [*_for_no_node(snapshot, "spec.nodeSelector", spec.node_selector)]
    found += [clause for step in spec.steps() for clause in _of_a_step(snapshot, step)]
    return [Note("MatchesNothing", f"{listing(list(dict.fromkeys(found)), 3)}.")] if found else []


def _of_a_step(snapshot: Snapshot, step: Step) -> Iterator[str]:
    args, evictor = step.args, step.profile.evictor
    for whose, part in ((step.name, args), (EVICTOR, evictor)):
        yield from _for_no_node(snapshot, f"{whose}'s nodeSelector", part.node_selector)
        yield from _for_no_pod(snapshot, f"{whose}'s labelSelector", part.label_selector)
    wanted = evictor.namespace_label_selector.selector
    if wanted and not any(selectors.matches(wanted, each.metadata.labels) for each in snapshot.namespaces.values()):
        yield f"{EVICTOR}'s namespaceLabelSelector matches no namespace"
    # One list of exclusions often serves a whole fleet, so a list is noted only when none of its names is here.
    for field, written in (("include", args.namespaces.include), ("exclude", args.namespaces.exclude)):
        names = [name for name in written if re.fullmatch(NAMESPACE_PATTERN, name)]  # the others have their own warning
        if names and snapshot.derived(_namespaces).isdisjoint(names):
            yield f"{step.name}'s namespaces.{field} matches no namespace: {listing(names, 3)}"


def _for_no_node(snapshot: Snapshot, field: str, text: str) -> Iterator[str]:
    if text.strip() and not snapshot.nodes.selected(selectors.parse(text)).any():
        yield f"{field} matches no node: {text[:200]}"


def _for_no_pod(snapshot: Snapshot, field: str, written: LabelSelector) -> Iterator[str]:
    selector = written.selector
    if selector and not any(selectors.matches(selector, template.labels) for template in snapshot.pods.by_template):
        yield f"{field} matches no pod"


def _namespaces(snapshot: Snapshot) -> set[str]:
    return {*snapshot.namespaces, *(template.namespace for template in snapshot.pods.by_template)}
