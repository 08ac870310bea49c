"""Which devices would do for a request.

Selectors are written in CEL, which we do not run. But a device that a selector was given satisfies it, and so does any
other of that driver that agrees with it in each attribute and capacity that the selector names.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from descheduler_operator.cluster.device_kinds import Device, DeviceClass, Request, ResourceClaim, Result, Slice

_PREFIX = "devices of "  # no real resource has a space in its name
_ONLY_THE_DRIVER = re.compile(r"""\s*device\.driver\s*==\s*['"]([^'"]*)['"]\s*""")
# Each group is one more resource on every node. The commonest are kept, and a pod that needs another stays where it is.
_MOST_GROUPS = 64

DeviceId = tuple[str, str, str]


def is_device(resource: str) -> bool:
    return resource.startswith(_PREFIX)


def class_of(resource: str) -> str:
    """The DeviceClass that the resource stands for the whole of, or nothing."""
    words = resource.split()
    return words[3] if is_device(resource) and words[2:-1] == ["class"] else ""


class Want(NamedTuple):
    """What a request accepts."""

    device_class: str
    selectors: tuple[str, ...] = ()  # beside those of the class
    values: tuple[tuple[str, str], ...] = ()  # a constraint between its devices is met by those values that met it

    @property
    def resource(self) -> str:
        narrowing = repr((self.selectors, self.values)).encode()
        suffix = f" ({zlib.crc32(narrowing):08x})" if self.selectors or self.values else ""
        return f"{_PREFIX}class {self.device_class}{suffix}"


def want_of(request: Request) -> Want:
    return Want(request.device_class_name, tuple(selector.cel.expression for selector in request.selectors))


class Groups:
    """The published devices, in overlapping groups. Each group is named as a resource."""

    def __init__(
        self,
        slices: Iterable[Slice],
        classes: Mapping[str, DeviceClass],
        claims: Iterable[ResourceClaim],
    ) -> None:
        self.devices = {(d.driver, d.pool, d.name): d for d in _published(slices)}
        self._usable = {key: device for key, device in self.devices.items() if device.node and not device.tainted}
        self._classes = classes
        self._examples: dict[Want, set[DeviceId]] = defaultdict(set)
        self._uses: Counter[Want] = Counter(map(Want, classes))
        for claim in claims:
            self._learn_from(claim)
        self.members: dict[str, frozenset[DeviceId]] = {}
        for want in sorted(self._uses, key=lambda w: (w != Want(w.device_class), -self._uses[w], w))[:_MOST_GROUPS]:
            if (found := self._meeting(want)) is not None:
                self.members[want.resource] = found
        for driver in sorted({key[0] for key in self._usable}):
            self.members[f"{_PREFIX}driver {driver}"] = frozenset(key for key in self._usable if key[0] == driver)
        # Whoever takes a device of a group takes one of each group around it too.
        self.around = {
            name: [other for other, wider in self.members.items() if other == name or (inner and inner <= wider)]
            for name, inner in self.members.items()
        }

    def _learn_from(self, claim: ResourceClaim) -> None:
        if not claim.results:
            self._uses.update(map(want_of, claim.requests.values()))
        for result in claim.results:
            if want := self.want_met_by(claim, result):
                self._uses[want] += 1
                for satisfied in (want, want._replace(values=()), Want(want.device_class)):
                    self._examples[satisfied].add(result.id)

    def want_met_by(self, claim: ResourceClaim, result: Result) -> Want | None:
        request, device = claim.requests.get(result.request), self.devices.get(result.id)
        if request is None or device is None:
            return None
        constrained = claim.constrained_attributes
        values = tuple(each for each in device.properties if each[0] in constrained) if constrained else ()
        return want_of(request)._replace(values=values)

    def _meeting(self, want: Want) -> frozenset[DeviceId] | None:
        """None when nothing shows which devices those are."""
        if (device_class := self._classes.get(want.device_class)) is None:
            return None
        selectors = [*(selector.cel.expression for selector in device_class.spec.selectors), *want.selectors]
        drivers = [match[1] for selector in selectors if (match := _ONLY_THE_DRIVER.fullmatch(selector))]
        if len(drivers) == len(selectors) and not want.values:
            return frozenset(key for key in self._usable if all(key[0] == driver for driver in drivers))
        named = {*re.findall(r"\w+", " ".join(selectors)), *(name for name, _ in want.values)}

        def likeness(device: Device) -> tuple[object, ...]:
            return device.driver, *[each for each in device.properties if each[0] in named]

        good = {likeness(self.devices[key]) for key in self._examples.get(want, ())}
        return frozenset(key for key, device in self._usable.items() if likeness(device) in good) if good else None


def _published(slices: Iterable[Slice]) -> Iterator[Device]:
    """Of each pool only its newest generation counts, and that once all of its slices are there."""
    pools = defaultdict(list)
    for each in slices:
        pools[each.pool].append(each)
    for parts in pools.values():
        generation = max(part.generation for part in parts)
        newest = [part for part in parts if part.generation == generation]
        if len(newest) >= newest[0].slices_in_pool:
            yield from (device for part in newest for device in part.devices)
