"""What a pod asks of a node, added up as kube-scheduler does."""

from collections.abc import Mapping
from functools import reduce

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.quantities import amount as amount_of
from descheduler_operator.cluster.quantities import amounts
from descheduler_operator.cluster.quantities import limit as limit_of

# The fit score counts a container without requests at these sizes. They are tracked as two more resources.
SCORED = {"cpu": "scored cpu", "memory": "scored memory"}
# So is the part of each that older schedulers overlook, since they take a sidecar for an ordinary init container.
OVERLOOKED = {"cpu": "overlooked cpu", "memory": "overlooked memory"}
FOR_SCORES = frozenset({*SCORED.values(), *OVERLOOKED.values()})
_SCORED_DEFAULTS = {"cpu": 100, "memory": 200 * 2**20}
_NO_SIZE = wire.Resources()

Amounts = dict[str, int]


def pod_requests(spec: wire.PodSpec, resized: Mapping[str, Amounts]) -> Amounts:
    """Every resource, those for the scores and `pods`. `resized` replaces containers' requests by name."""
    running: Amounts = {}
    starting: Amounts = {}
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            running = _sum(running, _with_scored(resized.get(container.name, declared(container))))
        else:
            starting = _larger(starting, _sum(running, _with_scored(declared(container))))
    for container in spec.containers:
        running = _sum(running, _with_scored(resized.get(container.name, declared(container))))
    total = _larger(running, starting)
    if any(container.restart_policy == "Always" for container in spec.init_containers):
        seen = _with_sidecars_only_at_the_start(spec)
        total = total | {OVERLOOKED[real]: total[name] - seen[name] for real, name in SCORED.items()}
    for resource, amount in amounts((spec.resources or _NO_SIZE).requests).items():
        if resource in SCORED or resource.startswith("hugepages-"):
            total[resource] = total[SCORED.get(resource, resource)] = amount
    for resource, amount in amounts(spec.overhead).items():
        total = _sum(total, {resource: amount, SCORED.get(resource, resource): amount})
    return {resource: amount for resource, amount in total.items() if amount} | {"pods": 1}


def _with_sidecars_only_at_the_start(spec: wire.PodSpec) -> Amounts:
    total: Amounts = reduce(_sum, (_with_scored(declared(container)) for container in spec.containers), {})
    sidecars: Amounts = {}
    for container in spec.init_containers:
        starting = _sum(sidecars, declared(container))
        total = _larger(total, _with_scored(starting))
        if container.restart_policy == "Always":
            sidecars = starting
    return total


def _sum(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: one.get(name, 0) + amount for name, amount in other.items()} if one else other


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(one.get(name, 0), amount) for name, amount in other.items()} if other else one


def declared(container: wire.Container) -> Amounts:
    return amounts(container.resources.requests) if container.resources else {}


def _with_scored(requests: Amounts) -> Amounts:
    return requests | {name: requests.get(real, _SCORED_DEFAULTS[real]) for real, name in SCORED.items()}


def resized_containers(pod: wire.Pod) -> dict[str, Amounts]:
    """The containers whose kubelet holds other amounts than their spec asks, and what each then counts as."""
    resized = {}
    statuses = pod.status.container_statuses + pod.status.init_container_statuses
    for status in statuses:
        if status.resources is None:
            continue
        container = next((c for c in pod.spec.containers + pod.spec.init_containers if c.name == status.name), None)
        asked = container.resources.requests if container and container.resources else {}
        if asked == status.resources.requests and status.allocated_resources in ({}, asked):
            continue
        held = _larger(amounts(status.resources.requests), amounts(status.allocated_resources))
        infeasible = any(c.type == "PodResizePending" and c.reason == "Infeasible" for c in pod.status.conditions)
        counted = held if infeasible else _larger(held, amounts(asked))
        resized[status.name] = {resource: amount for resource, amount in counted.items() if amount}
    return resized


def qos_class(spec: wire.PodSpec) -> str:
    declared_sizes = (
        [spec.resources] if spec.resources else [c.resources for c in spec.containers + spec.init_containers]
    )
    pairs = [
        (amount_of(resource, size.requests.get(resource, 0)), limit_of(resource, size.limits.get(resource, 0)))
        for size in (size or _NO_SIZE for size in declared_sizes)
        for resource in SCORED
    ]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"
