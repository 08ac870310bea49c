"""Work that takes more than a cycle, and what it has bought."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct, convert


class Goal(Struct, frozen=True, kw_only=True):
    """Work that takes more than a cycle. The planner fills in the first three fields when it keeps one."""

    step: str = ""
    expires: float = 0
    patience: float = 0  # each eviction for the goal puts its expiry this far ahead
    sources: Sequence[str]
    steered: Sequence[str] = ()
    remaining: int = 0  # evictions that the steering is still held for
    destinations: Sequence[str] = ()
    waiting_uid: str = ""
    bookings: Mapping[str, str] = {}  # by the UID of a pod that is still to move, the node that has room for it


class Relief(Goal, frozen=True, kw_only=True):
    """The sources are overloaded."""


class Emptying(Goal, frozen=True, kw_only=True):
    """The sources are to be emptied, in this order."""


class MakingRoom(Goal, frozen=True, kw_only=True):
    """The one source is to take a waiting pod."""


def read_goal(fields: Mapping[str, Any]) -> Goal:
    """A stored goal does not name its type, but its fields tell."""
    if fields.get("waiting_uid"):
        return convert(fields, MakingRoom)
    return convert(fields, Relief) if fields.get("destinations") else convert(fields, Emptying)


class Savings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What consolidation has bought. Amounts are for an hour."""

    prices: Mapping[str, float] = {}  # of the nodes that it is emptying or has freed, for when they are gone
    removed_nodes: int = 0
    removed_per_hour: float = 0
    filled: Mapping[str, float] = {}  # by node, until when the pods that it moved there keep it from being emptied
