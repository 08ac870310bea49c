"""A cache of arrays whose keys teams write, and whose memory they must not decide."""

from collections.abc import Callable, Hashable

from descheduler_operator.cluster.nodes import Indices

_MOST_BYTES = 32 * 2**20
_BYTES_AN_ENTRY = 300  # its key, and an array without its items


class SlotCache:
    """When it is full it starts afresh, which costs an ordinary cluster nothing."""

    def __init__(self, compute: Callable[..., Indices]) -> None:
        self._compute, self._bytes = compute, 0
        self._known: dict[Hashable, Indices] = {}

    def __call__(self, *key: Hashable) -> Indices:
        if (slots := self._known.get(key)) is None:
            if self._bytes > _MOST_BYTES:
                self._known, self._bytes = {}, 0
            slots = self._known[key] = self._compute(*key)
            self._bytes += slots.nbytes + _BYTES_AN_ENTRY
        return slots
