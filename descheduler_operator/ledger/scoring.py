"""Whether the default scheduler packs. No API tells, but where replacements land does."""

from collections.abc import Sequence

from msgspec import Struct

# One landing can be a race with another pod. So many in a row are taken for the scheduler's way.
_IN_A_ROW = 3


class Probe(Struct, frozen=True):
    """Where one replacement would land under each scoring."""

    if_spreading: Sequence[str]
    if_packing: Sequence[str]


class Scoring(Struct, frozen=True, omit_defaults=True):
    packs: bool = False
    streak: int = 0  # landings in a row that only packing explains or, below zero, only spreading

    @property
    def is_sure(self) -> bool:
        """Then no move pays for a second forecast."""
        return abs(self.streak) >= _IN_A_ROW

    def after_a_surprise(self) -> "Scoring":
        return Scoring(self.packs) if self.is_sure else self

    def after(self, probe: Probe, landed: str) -> "Scoring":
        if (packed := landed in probe.if_packing) == (landed in probe.if_spreading):
            return self
        streak = max(self.streak, 0) + 1 if packed else min(self.streak, 0) - 1
        return Scoring(packed if abs(streak) >= _IN_A_ROW else self.packs, streak)
