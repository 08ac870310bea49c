"""How namespaces and policies share something scarce, which cannot be taken back from one that holds it."""

_HELD_FOR_EACH_FREE = 3


def left_for(held: int, free: int) -> int:
    """How many more one may take. Alone it gets three quarters, and one that holds none can have the last."""
    return max(0, -((held - _HELD_FOR_EACH_FREE * free) // (_HELD_FOR_EACH_FREE + 1)))
