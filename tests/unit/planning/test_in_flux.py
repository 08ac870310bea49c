"""While our own moves still change the cluster, a goal that meets an obstacle waits instead of being given up."""

import pytest

from descheduler_operator.ledger.history import Outcome
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.draft import Draft
from descheduler_operator.planning.in_flight import InFlight
from descheduler_operator.planning.view import View
from descheduler_operator.policy.spec import Spec
from tests.support.flights import with_sent
from tests.support.shapes import TAINTS
from tests.support.world import NOW, World, retiring, terminating

MOVED, FAILED = ({"outcome": outcome, "closed": NOW} for outcome in (Outcome.MOVED, Outcome.FAILED))
# Each with how the move stands, what its old pod shows, the seconds since, and whether that is flux.
STATES = {
    "the replacement is starting": ({}, {}, 30, True),
    "the old pod is shutting down": (MOVED, terminating(), 30, True),
    "the old pod never ends": (MOVED, terminating(), 3600, False),
    "the old pod has gone": (MOVED, {"uid": "another"}, 30, False),
    "a failed surge left the old pod running": (FAILED, {}, 30, False),
}


@pytest.mark.parametrize("state", STATES)
def test_only_a_move_that_is_still_changing_the_cluster_keeps_it_in_flux(state):
    fields, metadata, later, expected = STATES[state]
    world = World(retiring("a"), "b").run("web", {"a": 1, "b": 1})
    (move,) = world.plan(TAINTS).moves
    world.pod(move.pod.name)["metadata"] |= metadata
    history, now = with_sent(move, **fields), NOW + later
    view = View(Draft(world.snapshot(), InFlight(history, (), now)), Spec(), history, now, Options())
    assert view.in_flux is expected
