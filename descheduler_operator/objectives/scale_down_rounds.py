"""Orders of replicas in which the first n are spread, whatever n is."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from descheduler_operator.cluster.records import Pod

# A replica may stray from its best place by this share of it, if that saves writing to it.
_LEEWAY = 0.25


class Replica(NamedTuple):
    pod: Pod
    node: int
    is_misplaced: bool  # its node is on its way out, or it breaks a hard rule there
    preference: float


class Over(NamedTuple):
    """A spread over some domains."""

    domain_of: list[int]  # by node
    max_skew: int


def second_elsewhere(order: list[Replica], domain_of: Sequence[int]) -> list[Replica]:
    """So that no size above one has every replica in one domain."""
    first = domain_of[order[0].node]
    place = next((place for place, replica in enumerate(order) if domain_of[replica.node] != first), 1)
    return [order[0], order[place], *order[1:place], *order[place + 1 :]]


def dealt(order: list[Replica], spread: Over) -> list[Replica]:
    """In rounds that take `max_skew` from each domain, and otherwise in the same order."""
    rounds = list(_rounds(order, spread))
    return [order[place] for place in sorted(range(len(order)), key=rounds.__getitem__)]


def _rounds(order: list[Replica], spread: Over) -> Iterator[int]:
    taken: dict[int, int] = {}
    for replica in order:
        domain = spread.domain_of[replica.node]
        taken[domain] = taken.get(domain, -1) + 1
        yield taken[domain] // spread.max_skew


def near_to_the_present(best: list[Replica], spreads: Sequence[Over], exact_at: int) -> list[Replica]:
    """An order that is as well spread as `best` at every size, but follows the present ranks within each stretch.

    Without this, one replica that goes would move each later one of its zone up a round, at a write each.
    """
    if all(one.pod.rank >= other.pod.rank for one, other in pairwise(best)):
        return best
    wanted = list(zip(*(_rounds(best, spread) for spread in spreads), strict=True))
    taken = [Counter[int]() for _ in spreads]
    order: list[Replica] = []
    for start, end in pairwise(_stretches(len(best), exact_at)):
        stretch = best[start:end]
        order += (len(stretch) > 1 and _refilled(stretch, wanted[start:end], spreads, taken)) or stretch
        for spread, counts in zip(spreads, taken, strict=True):
            counts.update(spread.domain_of[replica.node] for replica in stretch)
    return order


def _stretches(size: int, exact_at: int) -> list[int]:
    """The sizes at which the survivors are exactly the best ones."""
    bounds = [0]
    while bounds[-1] < size:
        bounds.append(min(size, bounds[-1] + max(1, int(bounds[-1] * _LEEWAY))))
    return sorted({*bounds, min(exact_at, size)})


def _refilled(
    stretch: list[Replica], wanted: list[tuple[int, ...]], spreads: Sequence[Over], before: list[Counter[int]]
) -> list[Replica] | None:
    """Each place gets the next by rank if that is of the wanted rounds, and else the last that is."""
    waiting = deque(sorted(stretch, key=lambda replica: -replica.pod.rank))
    taken, order = [counts.copy() for counts in before], []

    def rounds_of(replica: Replica) -> tuple[int, ...]:
        return tuple(n[s.domain_of[replica.node]] // s.max_skew for s, n in zip(spreads, taken, strict=True))

    for rounds in wanted:
        chosen = next((each for each in chain([waiting[0]], reversed(waiting)) if rounds_of(each) == rounds), None)
        if chosen is None:
            return None
        waiting.remove(chosen)
        order.append(chosen)
        for spread, counts in zip(spreads, taken, strict=True):
            counts[spread.domain_of[chosen.node]] += 1
    return order
