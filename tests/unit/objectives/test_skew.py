"""A skew's arithmetic, beside trying every layout."""

from itertools import product

import numpy as np
import pytest

from descheduler_operator.cluster.nodes import Domains
from descheduler_operator.cluster.templates import Spread
from descheduler_operator.objectives.skew import Skew
from descheduler_operator.scheduler.spread import Topology

ZONES = np.arange(3)  # of one node each
LAYOUT = Topology(Domains({"a": 0, "b": 1, "c": 2}, ZONES, ZONES >= 0), ZONES >= 0, ZONES)


def fewest_moves(sizes, max_skew):
    total = sum(sizes)
    ends = ((a, b, total - a - b) for a in range(total + 1) for b in range(total + 1 - a))
    even = (end for end in ends if max(end) - min(end) <= max_skew)
    return min(sum(max(0, now - then) for now, then in zip(sizes, end, strict=True)) for end in even)


@pytest.mark.parametrize("max_skew", [1, 2])
def test_the_moves_needed_are_the_fewest_and_progress_is_what_a_move_takes_off_them(max_skew):
    for sizes in product(range(1, 6), range(6), range(6)):
        skew = Skew(Spread("zone", (), max_skew), LAYOUT, ZONES, np.array([*sizes, 0]))
        assert skew.moves_needed == fewest_moves(sizes, max_skew), sizes
        after = [[size - (zone == 0) + (zone == to) for zone, size in enumerate(sizes)] for to in range(3)]
        assert skew.progress(0).tolist() == [skew.moves_needed - fewest_moves(each, max_skew) for each in after], sizes
