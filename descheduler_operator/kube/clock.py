"""The cluster's time, on a clock that does not jump.

A node's wall clock can be wrong at boot, and be stepped at any time. A step forward would make every open move overdue,
and its correction would put every cycle off. So this clock is set by the API server's first reply, and then runs on the
monotonic clock. It is set again only when the wall clock and the API server agree that it is wrong.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime

_TOLERANCE_SECONDS = 5  # a Date header is cut to whole seconds, and a reply takes time to be read


class ClusterClock:
    def __init__(self, wall: Callable[[], float] = time.time, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._wall, self._monotonic = wall, monotonic
        # Both are added to the monotonic clock.
        self._offset = wall() - monotonic()
        self._servers_offset: float | None = None

    def now(self) -> float:
        return self.at(self._monotonic())

    def at(self, monotonic: float) -> float:
        return monotonic + self._offset

    def hear(self, date: str) -> None:
        """Takes the Date header of a reply from the API server."""
        with suppress(ValueError):
            offset = parsedate_to_datetime(date).timestamp() + 0.5 - self._monotonic()
            if self._servers_offset is None and abs(offset - self._offset) > _TOLERANCE_SECONDS:
                self._offset = offset
            self._servers_offset = offset

    @property
    def lag(self) -> float:
        """How far it is known to be behind, as after the machine was suspended. Negative when it is ahead."""
        walls = self._wall() - self._monotonic()
        agree = self._servers_offset is not None and abs(walls - self._servers_offset) <= _TOLERANCE_SECONDS
        return walls - self._offset if agree and abs(walls - self._offset) > _TOLERANCE_SECONDS else 0

    def correct(self) -> float:
        """For a moment at which no deadline is running. Gives the step."""
        step = self.lag
        self._offset += step
        return step
