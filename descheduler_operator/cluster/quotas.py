"""ResourceQuotas, as admission applies them to a new pod."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec
from propcache import cached_property

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.device_groups import class_of
from descheduler_operator.cluster.kinds import Records
from descheduler_operator.cluster.objects import Quota, ScopeRule
from descheduler_operator.cluster.quantities import amount, limit
from descheduler_operator.cluster.requests import Amounts, pod_requests
from descheduler_operator.cluster.selectors import Requirement
from descheduler_operator.cluster.templates import Template

# A quota on one of these refuses a pod that has a container without it.
_MUST_BE_STATED = frozenset(f"{side}{name}" for side in ("", "requests.", "limits.") for name in ("cpu", "memory"))
_LIMITED = ("cpu", "memory", "ephemeral-storage")
_unpack = msgspec.msgpack.Decoder(wire.PodSpec).decode


class Quotas:
    def __init__(self, records: Records) -> None:
        self._quotas = records.get("ResourceQuota", {})

    @cached_property
    def _by_namespace(self) -> dict[str, list[Quota]]:
        by_namespace = defaultdict(list)
        for quota in self._quotas.values():
            if isinstance(quota, Quota):
                by_namespace[quota.metadata.namespace].append(quota)
        return by_namespace

    def of(self, template: Template) -> list[Quota]:
        return [quota for quota in self._by_namespace.get(template.namespace, ()) if covers(quota, template)]


def covers(quota: Quota, template: Template) -> bool:
    rules = [*map(ScopeRule, quota.spec.scopes), *quota.spec.scope_selector.match_expressions]
    return all(_is_in_scope(template, rule) for rule in rules)


def _is_in_scope(template: Template, rule: ScopeRule) -> bool:
    match rule.scope_name:
        case "Terminating" | "NotTerminating":
            return template.has_deadline == (rule.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return (template.qos == "BestEffort") == (rule.scope_name == "BestEffort")
        case "PriorityClass" if rule.operator in ("In", "NotIn", "Exists", "DoesNotExist"):
            return Requirement("", rule.operator, frozenset(rule.values)).admits(template.priority_class or None)
        case "CrossNamespacePodAffinity":
            terms = (*template.attracted_to, *template.repelled_by, *template.pod_preferences)
            return any(term.namespace_selector is not None or term.namespaces != {template.namespace} for term in terms)
    return False


def usage(template: Template) -> Amounts:
    """What the pod, and the objects that are made for it, take of a quota."""
    taken = Counter({"pods": 1, "count/pods": 1})
    for name, asked in template.requests.items():
        taken[f"requests.{name}"] = asked
        if device_class := class_of(name):
            taken[f"{device_class}.deviceclass.resource.k8s.io/devices"] = asked
        elif "/" not in name:
            taken[name] = asked
    limits = pod_requests(_limits_as_requests(_unpack(template.packed_sizes)), {})
    taken.update({f"limits.{name}": limits.get(name, 0) for name in _LIMITED})
    for claim in (volume.ephemeral.volume_claim_template.spec for volume in template.volumes if volume.ephemeral):
        size = amount("storage", claim.resources.requests.get("storage", 0)) if claim.resources else 0
        taken["count/persistentvolumeclaims"] += 1
        for of_class in ("", f"{claim.storage_class_name}.storageclass.storage.k8s.io/"):
            taken.update({f"{of_class}persistentvolumeclaims": 1, f"{of_class}requests.storage": size})
    taken["count/resourceclaims.resource.k8s.io"] = sum(not c.resource_claim_name for c in template.resource_claims)
    return +taken


def _limits_as_requests(sizes: wire.PodSpec) -> wire.PodSpec:
    holders: list[wire.PodSpec | wire.Container] = [sizes, *sizes.containers, *sizes.init_containers]
    for holder in holders:
        if holder.resources:
            limits = {name: limit(name, each) for name, each in holder.resources.limits.items()}
            holder.resources = wire.Resources({k: f"{v}m" if k == "cpu" else str(v) for k, v in limits.items()})
    return sizes


def spare(quota: Quota, name: str) -> float:
    """Below zero once a quota has been lowered under what is in use."""
    hard, used = quota.status.hard.get(name), quota.status.used.get(name, 0)
    unit = name.rpartition(".")[2]
    try:
        return math.inf if hard is None else amount(unit, hard) - amount(unit, used)
    except ValueError:
        return math.inf  # a figure beyond 2^63 limits nothing


def room_for(quota: Quota, taken: Amounts) -> float:
    """How many more pods of this usage it admits."""
    left = ((spare(quota, name), each) for name, each in taken.items())
    return min((max(0, room // each) for room, each in left if room != math.inf), default=math.inf)


def objections(quota: Quota, new: Template, old: Template | None) -> Iterator[str]:
    """Why it would refuse the new pod, even once the old one has gone."""
    freed = usage(old) if old and covers(quota, old) else {}
    for name, taken in usage(new).items():
        if taken > spare(quota, name) + freed.get(name, 0):
            used, hard = quota.status.used.get(name, 0), quota.status.hard[name]
            yield f"ResourceQuota {quota.metadata.name} has no room in {name}, with {used} of {hard} used"
    for name in sorted(_MUST_BE_STATED & quota.status.hard.keys()):
        if not _states(new, name):
            yield f"ResourceQuota {quota.metadata.name} admits only pods whose containers all set {name}"


def _states(template: Template, name: str) -> bool:
    sizes, (side, _, resource) = _unpack(template.packed_sizes), name.rpartition(".")
    stated = (container.resources or wire.Resources() for container in sizes.containers + sizes.init_containers)
    return sizes.resources is not None or all(
        resource in size.limits or (side != "limits" and resource in size.requests) for size in stated
    )
