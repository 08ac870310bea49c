"""The ledger fits its ConfigMap, however long the names are, and what it sheds makes no eviction come sooner."""

import random
import string
import typing

import pytest

from descheduler_operator.engine import state
from descheduler_operator.engine.steps import Send
from descheduler_operator.ledger import encoding, retention, transitions
from descheduler_operator.ledger.history import DENIED, Account, Attempt, Backoff, Churn, History, Problem
from tests.support.shapes import TAINTS
from tests.support.virtual import Virtual
from tests.support.world import NOW, World, reasons, retiring


def crowded(number):
    rng = random.Random(0)
    keys = ["noisy/Job/" + "".join(rng.choices(string.ascii_lowercase + string.digits, k=253)) for _ in range(number)]
    backoffs = {key: Backoff(until=NOW + 1 + n, count=1, cause="Failed" if n else DENIED) for n, key in enumerate(keys)}
    return History(
        backoffs={"default/ReplicaSet/resting": Backoff(until=NOW + 600, count=1, cause="Failed"), **backoffs},
        churn=dict.fromkeys(keys, Churn(moves=1, expires=NOW + 600)),
        problems=dict.fromkeys(keys, Problem(severity=1, expires=NOW + 600)),
        failures=dict.fromkeys(keys, NOW),
    )


def test_evictions_go_on_with_a_ledger_that_long_names_have_filled():
    world = World(retiring("a"), "b").run("web", {"a": 1, "b": 1}).run("resting", {"a": 1, "b": 1})
    world.history = crowded(1600)
    assert len(encoding.encode(world.history)) > 2**20
    virtual = Virtual(world).apply(TAINTS)
    virtual.carry_out(virtual.run(before=Send))
    assert len(virtual.ledger) <= retention.MOST_BYTES and virtual.evicted == ["web-0"]
    assert virtual.stored.open_attempts and virtual.stored.backoffs == world.history.backoffs


def test_back_offs_that_do_not_fit_become_one_for_their_namespace():
    world = World(retiring("a"), "b").run("job", {"a": 1, "b": 1}, namespace="noisy")
    world.history = retention.fitted(crowded(200), NOW, 10_000)
    assert len(encoding.encode(world.history)) <= 10_000
    assert world.history.backoffs.keys() == {"default/ReplicaSet/resting", "noisy"}
    assert reasons(world.plan(TAINTS, NOW + 199)) == {"AdmissionDenied": 1}


@pytest.mark.parametrize(
    ("changes", "changed"),
    [
        (state.RunChanges, state.Run),
        (state.TimerChanges, state.Timer),
        (state.StateChanges, state.State),
        (transitions._AccountChanges, Account),
        (transitions._AttemptChanges, Attempt),
    ],
)
def test_a_change_is_typed_as_the_field_that_it_changes(changes, changed):
    fields = typing.get_type_hints(changed)
    for name, kind in typing.get_type_hints(changes).items():
        assert fields[name] in (kind, kind | None)
