"""Work that takes more than a cycle, and what it has bought."""

from collections.abc import Mapping, Sequence

from msgspec import Struct


class Goal(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Work that takes more than a cycle: nodes being relieved or emptied, or room being made for a pod."""

    step: str
    sources: Sequence[str]
    expires: float
    patience: float  # each eviction for the goal puts its expiry this far ahead
    destinations: Sequence[str] = ()
    steered: Sequence[str] = ()
    remaining: int = 0  # evictions that the steering is still held for
    waiting_uid: str = ""
    bookings: Mapping[str, str] = {}  # by the UID of a pod that is still to move, the node that has room for it


class Savings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What consolidation has bought. Amounts are for an hour."""

    prices: Mapping[str, float] = {}  # of the nodes that it is emptying or has freed, for when they are gone
    removed_nodes: int = 0
    removed_per_hour: float = 0
    filled: Mapping[str, float] = {}  # by node, until when the pods that it moved there keep it from being emptied
