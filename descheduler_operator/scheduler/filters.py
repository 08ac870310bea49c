"""The one fit test: kube-scheduler's filters, each judged for all nodes at once."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain

import numpy as np

from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.nodes import Indices, Mask
from descheduler_operator.cluster.overlay import Layer
from descheduler_operator.cluster.storage import inline_disks
from descheduler_operator.cluster.wire import Taint
from descheduler_operator.scheduler import spread
from descheduler_operator.scheduler.cluster_state import Moment

_CORDON = Taint(names.UNSCHEDULABLE_TAINT, "NoSchedule")
_ANY_ADDRESS = "0.0.0.0"

# A filter yields masks, and a node passes it by being in all of them.
Masks = Iterator[Mask]


def unschedulable(moment: Moment) -> Masks:
    if not moment.template.tolerates(_CORDON):
        yield ~moment.nodes.cordoned


def node_name(moment: Moment) -> Masks:
    controller = moment.snapshot.controller_of(moment.pod)
    if controller and controller.spec.template.spec.node_name:
        yield moment.nodes.named([controller.spec.template.spec.node_name])


def taints(moment: Moment) -> Masks:
    yield moment.nodes.tolerated(moment.template.tolerations)


def node_affinity(moment: Moment) -> Masks:
    yield moment.nodes.obeying(moment.template.node_rule)


def port_holders(moment: Moment) -> Iterator[Indices]:
    """The slots of the pods that take one of its host ports."""
    for port in moment.template.host_ports:
        for address, users in moment.snapshot.host_ports[port.host_port, port.protocol].items():
            if address == port.host_ip or _ANY_ADDRESS in (address, port.host_ip):
                yield moment.snapshot.pods.slots_of(users)


def host_ports(moment: Moment) -> Masks:
    for slots in port_holders(moment):
        free = moment.nodes.everywhere.copy()
        free[moment.claimants(slots)] = False
        yield free


def resources(moment: Moment) -> Masks:
    for resource, amount in moment.template.requests.items():
        if resource not in moment.nodes.offered:
            yield moment.nodes.nowhere
            return
        free = moment.nodes.allocatable(resource) - moment.requested(resource)
        for pod in moment.nominees:
            free[moment.nodes.index[pod.nominated_node]] -= pod.template.asks.get(resource, 0)
        yield free >= amount


def volume_restrictions(moment: Moment) -> Masks:
    template, storage, pods = moment.template, moment.snapshot.storage, moment.snapshot.pods
    for name in template.claims:
        claim = storage.claim(template, name)
        if claim and "ReadWriteOncePod" in claim.access_modes:
            users = pods.slots_of(user for user, _ in storage.users[f"{template.namespace}/{name}"])
            if moment.occupants(users).size:
                yield moment.nodes.nowhere
    for disk, read_only in inline_disks(template):
        rivals = pods.slots_of(user for user, reads in storage.users[disk] if not (reads and read_only))
        free = moment.nodes.everywhere.copy()
        free[moment.claimants(rivals)] = False
        yield free


def volume_limits(moment: Moment) -> Masks:
    storage = moment.snapshot.storage
    for driver, volumes in storage.attachments(moment.template).items():
        free, needs = storage.limit(driver)
        booked = np.bincount(moment.overlay.layer(Layer.ARRIVING), needs, moment.nodes.size + 1)[:-1]
        new = np.full(moment.nodes.size, len(volumes))
        for volume in volumes:
            new[list(storage.attached[driver].get(volume, ()))] -= 1
        yield (new == 0) | (new <= free - booked)


def volume_placement(moment: Moment) -> Masks:
    return moment.snapshot.storage.placements(moment.template)


def device_placement(moment: Moment) -> Masks:
    """Devices that a replacement gets afresh are resources like any other."""
    devices = moment.template.devices
    return map(moment.nodes.obeying, devices.rules if devices else ())


def repelling(moment: Moment) -> Iterator[tuple[str, Indices]]:
    """The slots of the pods that it may not share a domain with, by its rule or theirs, and the domains' label."""
    own = ((term.topology_key, moment.selected_by(term)) for term in moment.template.repelled_by)
    for key, slots in chain(own, moment.snapshot.repelling.carrying_against(moment.template)):
        if slots.size and moment.nodes.known_key(key):
            yield key, slots


def pod_anti_affinity(moment: Moment) -> Masks:
    for key, slots in repelling(moment):
        yield moment.nodes.domains(key).totals(moment.claimants(slots)) == 0


def pod_affinity(moment: Moment) -> Masks:
    terms, pods = moment.template.attracted_to, moment.snapshot.pods
    if not terms:
        return
    partners = moment.occupants(reduce(np.intersect1d, map(moment.selected_by, terms)))
    domains = [moment.nodes.domains(term.topology_key) for term in terms]
    near = [domain.totals(partners) > 0 for domain in domains]
    first_of_its_kind = not np.any(near) and all(pods.selects(term, moment.template) for term in terms)
    yield from (domain.labelled for domain in domains) if first_of_its_kind else near


def topology_spread(moment: Moment) -> Masks:
    template = moment.template
    for constraint in template.spreads:
        if constraint.hard and not moment.nodes.known_key(constraint.topology_key):
            yield moment.nodes.nowhere
        elif constraint.hard:
            topology = spread.topology(moment.nodes, template, constraint)
            slots = moment.matching(constraint.selector)
            counts = topology.counts(moment.counted(slots))
            least = counts[topology.present].min() if topology.present.size >= constraint.min_domains else 0
            counts += topology.counts(moment.nominated(slots))
            skew = counts + selectors.matches(constraint.selector, template.labels) - least
            yield topology.domains.labelled & (skew <= constraint.max_skew)[topology.domains.of_node]


FILTERS: dict[str, Callable[[Moment], Masks]] = {
    "cordoned": unschedulable,
    "nodeName": node_name,
    "taint": taints,
    "node affinity": node_affinity,
    "host port": host_ports,
    "no room": resources,
    "volume in use": volume_restrictions,
    "volume limit": volume_limits,
    "volume elsewhere": volume_placement,
    "device elsewhere": device_placement,
    "topology spread": topology_spread,
    "pod affinity": pod_affinity,
    "pod anti-affinity": pod_anti_affinity,
}
# These give the same answer whether or not a terminating pod has gone yet.
AT_ANY_MOMENT = (
    unschedulable,
    node_name,
    taints,
    node_affinity,
    volume_limits,
    volume_placement,
    device_placement,
    topology_spread,
)
AT_EACH_MOMENT = tuple(masks for masks in FILTERS.values() if masks not in AT_ANY_MOMENT)


def fit(moment: Moment, filters: Iterable[Callable[[Moment], Masks]] = FILTERS.values()) -> Mask:
    feasible = moment.nodes.everywhere.copy()
    for masks in filters:
        for mask in masks(moment):
            feasible &= mask
    return feasible


def failures(moment: Moment, among: Mask) -> dict[str, Mask]:
    """The nodes of `among` by the first filter that each fails."""
    failed = {}
    for name, masks in FILTERS.items():
        passing = reduce(np.logical_and, masks(moment), among)
        if (among & ~passing).any():
            failed[name] = among & ~passing
        among = passing
    return failed


def why_unfit(moment: Moment, among: Mask) -> str:
    counts = {name: int(mask.sum()) for name, mask in failures(moment, among).items()}
    return ", ".join(f"{name} on {count} node{'s' * (count > 1)}" for name, count in counts.items())
