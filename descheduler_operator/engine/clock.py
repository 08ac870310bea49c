"""The time, as the rules of one decision see it."""

import math


class Clock:
    """Remembers the earliest time that a rule asked about in vain, since that is when to decide again."""

    def __init__(self, now: float) -> None:
        self.now, self.next_time = now, math.inf

    def has_reached(self, time: float) -> bool:
        if time > self.now:
            self.next_time = min(self.next_time, time)
        return time <= self.now
