"""Kubernetes quantities (`250m`, `1.5Gi`, `1e3`) and Go durations (`1h30m`)."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}
_NUMBER = r"(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})"
_QUANTITY = re.compile(rf"([+-]?{_NUMBER})(?:[eE]([+-]?[0-9]{{1,2}})|({'|'.join(_SUFFIXES)}))")

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_DURATION_PART = rf"([0-9]{{1,6}}(?:\.[0-9]{{1,9}})?)({'|'.join(_SECONDS)})"
DURATION_PATTERN = rf"^(0|({_DURATION_PART})+)$"


@lru_cache(maxsize=4096)
def amount(resource: str, quantity: str | float) -> int:
    """Millicores of CPU, or whole units of anything else, rounded up as Kubernetes does."""
    match = _QUANTITY.fullmatch(str(quantity))
    if match is None:
        raise ValueError(f"{str(quantity)[:40]!r} is not a quantity")
    number, exponent, suffix = match.groups()
    scale = Fraction(10) ** int(exponent) if exponent else _SUFFIXES[suffix]
    value = math.ceil(Fraction(number) * scale * (1000 if resource == "cpu" else 1))
    if not 0 <= value < 2**63:
        raise ValueError(f"the quantity {quantity!r} is out of range")
    return value


def limit(resource: str, quantity: str | float) -> int:
    """A limit may be written as large as one likes, and the pod still runs."""
    try:
        return amount(resource, quantity)
    except ValueError:
        return 2**63 - 1


def amounts(quantities: dict[str, str | float]) -> dict[str, int]:
    return {resource: amount(resource, quantity) for resource, quantity in quantities.items()}


def seconds(duration: str) -> float:
    if not re.fullmatch(DURATION_PATTERN, duration):
        raise ValueError(f"{duration[:40]!r} is not a duration such as 90s, 5m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, duration))
