"""Counts of evictions over a sliding period, small enough for the ledger. Each function gives a new Tally.

Evictions that are close in time share a slice, which has the time of the last of them. So an eviction may count for
a little too long, and never for too short a time.
"""

import base64
import hashlib
import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

_SLICES_IN_A_PERIOD = 24
# For the budgets of all policies together. These keep them to about half of a ConfigMap.
MOST_SUBJECTS, MOST_SLICES = 20_000, 40_000

Slices = tuple[tuple[int, int], ...]  # a time and a number of evictions, oldest first


class Tally(Struct, frozen=True, kw_only=True):
    per: str  # Workload, Namespace or Policy
    period: float
    slices: Mapping[str, Slices] = {}  # by subject, the one that was evicted from longest ago first


@lru_cache(maxsize=4096)
def subject(per: str, namespace: str, workload: str) -> str:
    """What an eviction counts against. It is a digest, since a workload's name can have 253 characters."""
    name = {"Workload": workload, "Namespace": namespace, "Policy": ""}[per]
    return base64.b64encode(hashlib.blake2b(name.encode(), digest_size=6).digest()).decode()


def _current(tally: Tally, key: str, now: float) -> Slices:
    return tuple(entry for entry in tally.slices.get(key, ()) if entry[0] + tally.period > now)


def spent(tally: Tally, key: str, now: float) -> int:
    return sum(number for _, number in _current(tally, key, now))


def falls_below(tally: Tally, key: str, limit: int, now: float) -> float:
    """When fewer than `limit` evictions will be left in the period, if there is no other meanwhile."""
    newer = 0
    for time, number in reversed(_current(tally, key, now)):
        newer += number
        if newer >= limit:
            return time + tally.period
    return now


def added(tally: Tally, key: str, now: float) -> Tally:
    slices, time, number = _current(tally, key, now), math.ceil(now), 1
    width = tally.period / _SLICES_IN_A_PERIOD
    if slices and slices[-1][0] // width >= time // width:
        slices, time, number = slices[:-1], max(time, slices[-1][0]), slices[-1][1] + 1
    others = dict(tally.slices)
    others.pop(key, None)
    others[key] = (*slices, (time, number))
    return replace(tally, slices=others)


def refunded(tally: Tally, key: str, added_at: float) -> Tally:
    slices = list(tally.slices.get(key, ()))
    index = next((index for index, (time, _) in enumerate(slices) if time >= added_at), None)
    if index is None:
        return tally
    time, number = slices[index]
    slices[index : index + 1] = [(time, number - 1)] if number > 1 else []
    changed = {**tally.slices, key: tuple(slices)}
    if not slices:
        del changed[key]
    return replace(tally, slices=changed)


def expired(tally: Tally, now: float, most: int | None = None) -> Tally:
    """Without the subjects that have had no eviction in the period, and with only the latest `most`."""
    current = (index for index, slices in enumerate(tally.slices.values()) if slices[-1][0] + tally.period > now)
    first = max(next(current, len(tally.slices)), 0 if most is None else len(tally.slices) - most)
    return replace(tally, slices=dict(islice(tally.slices.items(), first, None))) if first else tally


def size(tally: Tally) -> int:
    return sum(map(len, tally.slices.values()))


def coarsened(tally: Tally, now: float) -> Tally:
    """All of a subject's evictions count as made with its last."""
    merged = {key: ((slices[-1][0], spent(tally, key, now)),) for key, slices in tally.slices.items()}
    return replace(tally, slices=merged)
