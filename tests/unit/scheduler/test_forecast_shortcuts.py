"""What makes a forecast quick on a large cluster must not change it."""

import random
from itertools import cycle, islice

import numpy as np
import pytest

from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.sandbox import objects
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.filters import fit
from descheduler_operator.scheduler.forecast import Placement
from descheduler_operator.scheduler.samples import SCAN_POSITIONS, Samples, sample_size
from tests.support import generated
from tests.support.world import World


@pytest.mark.parametrize(("nodes", "scored"), [(99, 99), (100, 100), (300, 144), (1000, 420), (5000, 500)])
def test_the_sample_is_as_large_as_the_schedulers(nodes, scored):
    assert sample_size(nodes) == scored


def test_each_sample_is_the_next_feasible_nodes_from_its_start(seed):
    rng = np.random.default_rng(seed)
    order, feasible = rng.permutation(400), rng.random(400) < 0.7
    starts = (position * 400 // SCAN_POSITIONS for position in range(SCAN_POSITIONS))
    scans = ((node for node in islice(cycle(order), start, None) if feasible[node]) for start in starts)
    expected = [list(islice(scan, sample_size(400))) for scan in scans]
    samples = Samples.scanning(order, feasible)
    rows = samples.rows(np.arange(400.0))
    assert rows.tolist() == expected
    positions, nodes = samples.where(rows == rows.max(axis=1, keepdims=True))
    assert (positions.tolist(), nodes.tolist()) == (list(range(SCAN_POSITIONS)), list(map(max, expected)))


def test_kept_scores_equal_fresh_ones_after_any_moves_and_rollbacks(seed):
    rng, names = random.Random(seed), [f"n{number}" for number in range(40)]
    world = World(*(objects.node(name, rng.choice(["8", "16"])) for name in names))
    for app, cpu in enumerate(["100m", "700m", None]):
        world.run(f"app{app}", dict.fromkeys(rng.sample(names, 20), 1), cpu=cpu)
    snapshot, moves = world.snapshot(), []
    overlay = Overlay(snapshot)

    def move(overlay, pod, node):
        overlay.evict(pod)
        overlay.land(pod, node)

    for pod in rng.sample(snapshot.pods.records, 40):
        fresh = Overlay(snapshot)
        for _, *made in moves:
            move(fresh, *made)
        held, packing = (rng.random() < 0.5, rng.random() < 0.5), rng.random() < 0.2
        kept, again = (
            Placement(Moment(each, pod, pod.template, *held), packing=packing).scores(snapshot.nodes.nowhere)
            for each in (overlay, fresh)
        )
        np.testing.assert_equal(kept, again)
        moves.append((overlay.mark(), pod, rng.randrange(len(names))))
        move(overlay, *moves[-1][1:])
        if rng.random() < 0.2:
            overlay.rollback(moves.pop()[0])


def test_a_later_moment_fits_the_same_nodes_with_or_without_what_the_first_has_found(seed):
    rng, names = random.Random(seed), [f"n{number}" for number in range(6)]
    pods = [generated.any_pod(rng, f"pod{number}") for number in range(60)]
    for pod in pods:
        pod["spec"]["nodeName"] = rng.choice(names)
    snapshot = World(*(generated.any_node(rng, name) for name in names), *generated.storage(names), *pods).snapshot()
    overlay, differing = Overlay(snapshot), 0
    for pod in snapshot.pods.records[::2]:
        overlay.evict(pod)
    for pod in snapshot.pods.records[1::2]:
        first = Placement(Moment(overlay, pod, pod.template, own_room_held=True, others_held=True), packing=False)
        later = Placement(Moment(overlay, pod, pod.template), packing=False, other=first)
        assert later.feasible.tolist() == fit(later.moment).tolist()
        differing += later.feasible.tolist() != first.feasible.tolist()
    assert differing
