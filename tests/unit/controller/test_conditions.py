"""The one sentence that `kubectl get -o wide` shows."""

from dataclasses import replace

from descheduler_operator.controller.conditions import PolicyHealth
from descheduler_operator.controller.report import CycleReport
from descheduler_operator.engine import news
from descheduler_operator.sandbox.objects import node
from tests.support.shapes import TAINTS, taint
from tests.support.virtual import Virtual
from tests.support.world import World

DONE = "Evicted 2 pods in all, the last at 2027-01-15T08:05:00Z for RemovePodsViolatingNodeTaints."


def summary_after(seconds, pods=2, waiting_for="", **spec):
    world = World(node("a", taints=[taint()]), "b").run("web", {"a": pods, "b": 2})
    virtual = Virtual(world).apply(TAINTS, **spec)
    virtual.run(seconds)
    last = [item for item in virtual.news if isinstance(item, news.Planned)][-1]
    timer = replace(virtual.state.timers["default"], waiting_for=waiting_for)
    return PolicyHealth(timer, virtual.history, None, CycleReport.of(last), virtual.now).summary


def test_a_policy_that_has_finished_says_what_it_last_did_and_when():
    assert summary_after(700).startswith(f"{DONE} Nothing to evict (RemovePodsViolatingNodeTaints): found 0 pods")


def test_so_does_one_whose_window_has_closed():
    summary = summary_after(700, windows=[{"schedule": "0 8 * * *", "duration": "6m"}])
    assert summary == f"{DONE} Outside its windows; the next opens at 2027-01-16T08:00:00Z."


def test_one_whose_moves_wait_says_for_what():
    assert summary_after(310, waiting_for="a slot").endswith(". Waiting for a slot.")


def test_one_that_is_at_work_or_has_never_evicted_tells_of_its_last_cycle():
    assert summary_after(310).startswith("Planned 1 eviction")
    assert summary_after(700, pods=0).startswith("Nothing to evict")
