"""What would change for a pod that is detached from its ReplicaSet, and so loses the label pod-template-hash."""

from collections import defaultdict
from collections.abc import Iterator

from descheduler_operator.cluster import names, selectors, wire
from descheduler_operator.cluster.selectors import Selector
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.templates import Template

_ANY_NAMESPACE = ""


def names_the_hash(selector: Selector) -> bool:
    return any(rule.key == names.TEMPLATE_HASH for rule in selector)


def without_hash(labels: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if key != names.TEMPLATE_HASH}


def selected_by_hash(snapshot: Snapshot, template: Template) -> str:
    """The first Service, NetworkPolicy or budget that would take the pod for another, or nothing."""
    by_namespace, detached = snapshot.derived(_selectors_of_the_hash), without_hash(template.labels)
    for namespace in (template.namespace, _ANY_NAMESPACE):
        for name, selector in by_namespace.get(namespace, ()):
            if selectors.matches(selector, template.labels) != selectors.matches(selector, detached):
                return name
    return ""


def _selectors_of_the_hash(snapshot: Snapshot) -> dict[str, list[tuple[str, Selector]]]:
    by_namespace = defaultdict(list)
    for namespace, name, selector in _pod_selectors(snapshot):
        if names_the_hash(selector):
            by_namespace[namespace].append((name, selector))
    return by_namespace


def _pod_selectors(snapshot: Snapshot) -> Iterator[tuple[str, str, Selector]]:
    """Each with the namespace that it selects in, and the object that it belongs to."""
    for service in snapshot.of_kind("Service").values():
        yield service.metadata.namespace, f"Service {service.metadata.name}", selectors.equal_to(service.spec.selector)
    for budget in snapshot.of_kind("PodDisruptionBudget").values():
        name = f"PodDisruptionBudget {budget.metadata.name}"
        yield budget.metadata.namespace, name, wire.selector_of(budget.spec.selector)
    for key, policy in snapshot.of_kind("NetworkPolicy").items():
        for peer in policy.peers:
            namespace = policy.metadata.namespace if peer.namespace_selector is None else _ANY_NAMESPACE
            yield namespace, f"NetworkPolicy {key}", wire.selector_of(peer.pod_selector)
