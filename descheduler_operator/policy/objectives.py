"""What a user can ask for."""

from enum import StrEnum


class Objective(StrEnum):
    """The highest first. A move may harm only those below its own."""

    DRAINS = "Drains"
    RULES = "Rules"
    AVAILABILITY = "Availability"
    ROOM = "Room"
    LOAD = "Load"
    PREFERENCES = "Preferences"
    COST = "Cost"
    CLEAN_UP = "CleanUp"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def can_wait(self) -> bool:
        """These would take the room, or move the pods, that a higher objective's next moves need."""
        return self in (Objective.PREFERENCES, Objective.COST)


_RANKS = {objective: rank for rank, objective in enumerate(Objective)}
