"""A replacement's template: the owner's template, plus what admission added to the pod that it replaces."""

from dataclasses import replace
from functools import lru_cache

import msgspec

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.requests import SCORED, pod_requests, qos_class
from descheduler_operator.cluster.templates import Template, build_template

_unpack = msgspec.msgpack.Decoder(wire.PodSpec).decode
_ADMITTED_TOLERATIONS = "node.kubernetes.io/"


@lru_cache(maxsize=1024)
def resized_back(template: Template, owner_spec: bytes) -> Template:
    """The same pod at the size that its owner asks for."""
    if not owner_spec:
        return template
    sizes = _sized_by_owner(_unpack(template.packed_sizes), _unpack(owner_spec), tuple(SCORED))
    asks = pod_requests(sizes, {})
    if asks == pod_requests(_unpack(template.packed_sizes), {}):
        return template
    scored_as = pod_requests(msgspec.structs.replace(sizes, resources=None), {})
    packed = msgspec.msgpack.encode(sizes)
    resized = replace(template, asks=asks, holds=asks, scored_as=scored_as, packed_sizes=packed, qos=qos_class(sizes))
    return resized.using(template.devices)


@lru_cache(maxsize=1024)
def revised(template: Template, owner_spec: bytes) -> Template:
    """The pod that the owner's template makes, now that it has changed."""
    if not owner_spec:
        return template
    spec = _unpack(owner_spec)
    sizes = _sized_by_owner(_unpack(template.packed_sizes), spec, None)
    admitted = tuple(each for each in template.tolerations if each.key.startswith(_ADMITTED_TOLERATIONS))
    spec = msgspec.structs.replace(
        spec,
        containers=sizes.containers,
        init_containers=sizes.init_containers,
        overhead=sizes.overhead,
        tolerations=spec.tolerations + admitted,
        volumes=list(template.volumes),
        priority=template.priority,
        priority_class_name=spec.priority_class_name or template.priority_class,
    )
    metadata = wire.Metadata(namespace=template.namespace, labels=template.labels, annotations=template.annotations)
    return build_template(metadata, spec, {}).using(template.devices)


@lru_cache(maxsize=1024)
def is_outdated(template: Template, owner_spec: bytes) -> bool:
    """Whether the owner's template asks for an image, a size or a node label that this pod does not have."""
    if not owner_spec:
        return False
    spec, new = _unpack(owner_spec), revised(template, owner_spec)
    return (
        not {container.image for container in spec.containers} <= set(template.images)
        or not set(new.node_rule.selector) <= set(template.node_rule.selector)
        or new.asks != template.asks
    )


def _sized_by_owner(pod: wire.PodSpec, owner: wire.PodSpec, resources: tuple[str, ...] | None) -> wire.PodSpec:
    """The owner's containers, and those injected into the pod. `resources` limits which requests the owner sets."""

    def merged(present: list[wire.Container], asked: list[wire.Container]) -> list[wire.Container]:
        by_name = {container.name: container for container in present}
        for container in asked:
            old = by_name.get(container.name)
            size = _size(old.resources if old else None, container.resources, resources)
            by_name[container.name] = msgspec.structs.replace(container, resources=size)
        return list(by_name.values())

    return msgspec.structs.replace(
        pod,
        containers=merged(pod.containers, owner.containers),
        init_containers=merged(pod.init_containers, owner.init_containers),
        resources=_size(pod.resources, owner.resources, resources),
    )


def _size(
    present: wire.Resources | None, asked: wire.Resources | None, resources: tuple[str, ...] | None
) -> wire.Resources | None:
    """A request that the owner leaves out is its limit, or else a default that admission will add again."""
    if asked is None:
        return present
    present = present or wire.Resources()
    requests = {k: v for k, v in (asked.limits | asked.requests).items() if resources is None or k in resources}
    return wire.Resources(present.requests | requests, present.limits | asked.limits)
