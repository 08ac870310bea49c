"""The kinds of dynamic resource allocation: what drivers publish, what pods claim, and what they were given."""

from typing import NamedTuple

from msgspec import field

from descheduler_operator.cluster import wire
from descheduler_operator.cluster.templates import shared

DEVICE_KINDS = ("DeviceClass", "ResourceClaim", "ResourceSlice")


class _Cel(wire.Wire):
    expression: str = ""


class DeviceSelector(wire.Wire):
    cel: _Cel = field(default_factory=_Cel)


class _ClassSpec(wire.Wire):
    selectors: list[DeviceSelector] = []
    extended_resource_name: str = ""


class DeviceClass(wire.Object):
    spec: _ClassSpec = field(default_factory=_ClassSpec)


class Request(wire.Wire):
    name: str = ""
    device_class_name: str = ""
    selectors: list[DeviceSelector] = []
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False


class _Alternatives(wire.Wire):
    name: str = ""
    exactly: Request | None = None
    first_available: list[Request] = []


class _Constraint(wire.Wire):
    match_attribute: str = ""
    distinct_attribute: str = ""


class _Wanted(wire.Wire):
    requests: list[_Alternatives] = []
    constraints: list[_Constraint] = []


class _ClaimSpec(wire.Wire):
    devices: _Wanted = field(default_factory=_Wanted)


class Result(wire.Wire):
    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False

    @property
    def id(self) -> tuple[str, str, str]:
        return self.driver, self.pool, self.device


class _Given(wire.Wire):
    results: list[Result] = []


class _Allocation(wire.Wire):
    devices: _Given = field(default_factory=_Given)
    node_selector: wire.NodeSelector | None = None


class _ClaimStatus(wire.Wire):
    allocation: _Allocation | None = None


class ResourceClaim(wire.Object):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _ClaimStatus = field(default_factory=_ClaimStatus)

    @property
    def pod_uid(self) -> str:
        """Of the pod that it was made for, and goes with. A shared claim has none."""
        return next((o.uid for o in self.metadata.owner_references if o.kind == "Pod" and o.controller), "")

    @property
    def results(self) -> list[Result]:
        return self.status.allocation.devices.results if self.status.allocation else []

    @property
    def taken(self) -> list[Result]:
        """Access for an administrator leaves a device free."""
        return [result for result in self.results if not result.admin_access]

    @property
    def constrained_attributes(self) -> set[str]:
        constraints = self.spec.devices.constraints
        return {(each.match_attribute or each.distinct_attribute).rpartition("/")[2] for each in constraints}

    @property
    def requests(self) -> dict[str, Request]:
        """By the name that a result gives."""
        wanted = self.spec.devices.requests
        alternatives = {f"{each.name}/{one.name}": one for each in wanted for one in each.first_available}
        return alternatives | {each.name: each.exactly for each in wanted if each.exactly}


class _Counters(wire.Wire):
    counter_set: str = ""


class _DeviceTaint(wire.Wire):
    effect: str = ""


_Properties = dict[str, dict[str, object]]


class _WireDevice(wire.Wire):
    name: str = ""
    node_name: str = ""
    attributes: _Properties = {}
    capacity: _Properties = {}
    allow_multiple_allocations: bool = False
    consumes_counters: list[_Counters] = []
    taints: list[_DeviceTaint] = []


class _Pool(wire.Wire):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(wire.Wire):
    driver: str = ""
    node_name: str = ""
    pool: _Pool = field(default_factory=_Pool)
    devices: list[_WireDevice] = []


class WireSlice(wire.Object):
    spec: _SliceSpec = field(default_factory=_SliceSpec)


class Device(NamedTuple):
    driver: str
    pool: str
    name: str
    node: str  # empty for one that is reached over the network
    properties: tuple[tuple[str, str], ...]  # its attributes and capacities, each named without its domain
    counters: tuple[tuple[str, ...], ...]  # a partition shares these with the other partitions of its hardware
    tainted: bool


class Slice(NamedTuple):
    pool: tuple[str, str]  # the driver's name, and its own
    generation: int
    slices_in_pool: int
    devices: tuple[Device, ...]


def compact_slice(published: WireSlice) -> Slice:
    spec, pool = published.spec, published.spec.pool
    devices = tuple(
        Device(
            spec.driver,
            pool.name,
            shared(device.name),
            device.node_name or spec.node_name,
            _properties(device),
            tuple((spec.driver, pool.name, each.counter_set) for each in device.consumes_counters),
            any(taint.effect in ("NoSchedule", "NoExecute") for taint in device.taints),
        )
        for device in spec.devices
    )
    return Slice((spec.driver, pool.name), pool.generation, pool.resource_slice_count, devices)


def _properties(device: _WireDevice) -> tuple[tuple[str, str], ...]:
    named = [*device.attributes.items(), *device.capacity.items()]
    named.append(("allowMultipleAllocations", {"bool": device.allow_multiple_allocations}))
    return tuple(sorted(shared((name.rpartition("/")[2], str(value))) for name, value in named))
