"""The counts by which the two days are judged."""

import pytest

from descheduler_operator.sandbox import objects
from tests.support.days.onlooker import ZONES, Onlooker


def pod(name, node, *, ready=True, **metadata):
    return {
        "metadata": {"name": name, "uid": name, "labels": {"app": "web"}, **metadata},
        "spec": {"nodeName": node},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}]},
    }


@pytest.mark.parametrize(
    ("counts", "skewed", "in_one_zone"),
    [
        ((1,), False, False),
        ((1, 1), False, False),
        ((2, 1), True, False),
        ((2,), True, True),
        ((2, 1, 1), False, False),
    ],
)
def test_a_spread_is_judged_over_all_three_zones(counts, skewed, in_one_zone):
    seen = Onlooker()
    for zone, number in zip(ZONES, counts, strict=False):
        seen.note_node(objects.node(zone, zone=zone))
        for index in range(number):
            seen.note_pod(pod(f"{zone}-{index}", zone))
    assert (seen.is_skewed("web"), seen.is_in_one_zone("web")) == (skewed, in_one_zone)


@pytest.mark.parametrize(("replacement_is_ready", "went_down"), [(True, set()), (False, {"web"})])
def test_a_service_is_down_once_its_last_ready_pod_begins_to_stop(replacement_is_ready, went_down):
    seen = Onlooker()
    seen.note_pod(pod("old", "a"))
    seen.note_pod(pod("new", "b", ready=replacement_is_ready))
    seen.note_pod(pod("old", "a", deletionTimestamp="2026-01-01T00:00:00Z"))
    seen.note_pod(pod("new", "b"))
    assert (seen.went_down, seen.pods_made, seen.ready("web")) == (went_down, {"old", "new"}, 1)
