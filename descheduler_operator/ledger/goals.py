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


class Relief(Goal, frozen=True, kw_only=True):
    """The sources are overloaded."""

    destinations: Sequence[str]


class Emptying(Goal, frozen=True, kw_only=True):
    """The sources are to be emptied, in this order."""

    bookings: Mapping[str, str] = {}  # by the UID of a pod that is still to move, the node that has room for it


class MakingRoom(Goal, frozen=True, kw_only=True):
    """The one source is to take a waiting pod."""

    waiting_uid: str
    bookings: Mapping[str, str] = {}


class KeepingClear(Goal, frozen=True, kw_only=True):
    """The sources are to take no pods, since their autoscaler is about to drain them."""

    marked_at: Mapping[str, float]  # by source, when it was last seen with the autoscaler's mark


def read_goal(fields: Mapping[str, Any]) -> Goal:
    """A stored goal does not name its type, but its fields tell."""
    if fields.get("waiting_uid"):
        return convert(fields, MakingRoom)
    if "marked_at" in fields:
        return convert(fields, KeepingClear)
    return convert(fields, Relief) if "destinations" in fields else convert(fields, Emptying)


class Fleet(Struct, frozen=True):
    """A number of nodes, and what they cost an hour."""

    nodes: int = 0
    per_hour: float = 0


class Savings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What consolidation has bought. Amounts are for an hour."""

    prices: Mapping[str, float] = {}  # what each node that it is emptying or has freed will save, once it is gone
    removed_nodes: int = 0  # these two are net of the nodes that were added since
    removed_per_hour: float = 0
    credited: Fleet = Fleet()  # the nodes that it freed and that were then removed
    without_us: Fleet = Fleet()  # the most that the cluster would be, had we freed none of those
    filled: Mapping[str, float] = {}  # by node, until when the pods that were moved there keep it from being emptied
    freed_at: Mapping[str, float] = {}  # by node, until it is removed or its autoscaler has had its time
    last_removal: float = 0  # when a freed node was last seen to have gone
    stopped: Mapping[str, float] = {}  # by pool, until when none of its nodes is emptied, since a freed one stayed
