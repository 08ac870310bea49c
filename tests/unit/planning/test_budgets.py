import json
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.engine.news import Confirmed
from descheduler_operator.engine.state import Policy
from descheduler_operator.imports.loading import load
from descheduler_operator.ledger import encoding, retention, tallies, transitions
from descheduler_operator.ledger.history import Account, Attempt, ByEviction, Counters, History, Intent
from descheduler_operator.ledger.tallies import Tally
from descheduler_operator.policy.budgets import EvictionBudget
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox import objects
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.simulation.driver import VirtualDriver
from tests.support.deployments import deployed
from tests.support.paths import ROOT
from tests.support.shapes import high
from tests.support.world import NOW, OFF, UNPACED, World, evicted, reasons

DAY = 86400
TYPO = {"PodLifeTime": {"maxPodLifeTimeSeconds": 24}}


def budget(most, per="Workload", every="24h"):
    return {"per": per, "max": most, "every": every}


def attempt(started, name="web", **fields):
    fields = {"policy": "default", "strategy": "S", "intent": Intent.RESTART, "source": "a", "replicas": 2} | fields
    owner = OwnerReference("ReplicaSet", name)
    return Attempt(
        id=str(started), pod_uid="x", namespace="default", name="x", top_owner=owner, started=started, **fields
    )


def with_budgets(*budgets, history=None):
    history = history or History(accounts={"default": Account()})
    return transitions.budgets_set(history, "default", [EvictionBudget(**entry) for entry in budgets])


def after(history, *attempts):
    for made in attempts:
        history = transitions.confirmed(transitions.began(history, made), made, ByEviction(), made.started)
    return replace(history, attempts=())


def run_for(seconds, world, plugins, **spec):
    """The attempts that the core makes, and its history at the end."""
    policy = Policy(name="default", spec=read_resource(objects.policy(plugins, **spec)))
    driver, made = VirtualDriver(world.snapshot(), [policy], world.history, NOW, Assumptions()), []
    driver.listeners.append(lambda news: made.append(news.attempt) if isinstance(news, Confirmed) else None)
    while (step := driver.decide()) and driver.now < NOW + seconds:
        driver.carry_out(step)
    return made, driver.state.history


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        ([budget("50%")], {"web": 4, "api": 1, "shop": 2}),
        ([budget("0%")], {}),
        ([budget(3, "Policy")], {"api": 1, "web": 2}),
        ([budget("50%", "Policy")], {"api": 1, "web": 5}),
        ([budget("50%", "Namespace")], {"api": 1, "web": 3, "shop": 2}),
        ([budget(3), budget(2, "Namespace", "1h")], {"api": 1, "web": 1, "shop": 2}),
    ],
)
def test_one_plan_keeps_within_every_budget(budgets, expected):
    world = World("a").run("api", {"a": 1}).run("web", {"a": 8}).run("shop", {"a": 4}, namespace="other")
    plan = world.plan(TYPO, budgets=budgets, **OFF)
    assert Counter(move.workload.owner.name for move in plan.moves) == expected
    assert reasons(plan) == {"BudgetSpent": 13 - len(plan.moves)}


@pytest.mark.parametrize("rules", [{}, OFF, {"triggers": ["MoveFinished"]}])
def test_no_period_ever_has_more_than_the_budget_and_the_next_gets_its_own(rules):
    world = World("a", "b").run("web", {"a": 4, "b": 4})
    made, history = run_for(3 * 3600 - 60, world, TYPO, budgets=[budget("100%", every="1h")], **rules)
    times = [entry.started for entry in made]
    assert len(times) == 24 and all(later - earlier >= 3600 for earlier, later in zip(times, times[8:], strict=False))
    assert not history.accounts["default"].churning


def test_a_surge_is_counted():
    world = deployed(World("a"), "web", {"a": 1})
    made, _ = run_for(3600, world, TYPO, budgets=[budget(2)], safeguards={"singleReplica": "Surge"})
    assert [type(entry.means).__name__ for entry in made] == ["BySurge"] * 2


def test_clearing_away_failed_pods_spends_nothing():
    world = World("a").run("web", {"a": 9}, status={"phase": "Failed", "conditions": []})
    made, history = run_for(60, world, {"RemoveFailedPods": {}}, budgets=[budget(1)])
    assert len(made) == 9 and not history.budget_subjects and not history.accounts["default"].last_hour.slices


def test_a_node_is_not_half_emptied_for_want_of_budget():
    world = World("a", "b").run("web", {"a": 1, "b": 1}).run("api", {"a": 1, "b": 1}).run("big", {"b": 2}, cpu="1")
    spec = {"safeguards": UNPACED, "steering": {"mode": "SoftTaint"}}
    assert len(evicted(world.plan(high(), budgets=[budget(2, "Policy")], **spec))) == 2
    assert not evicted(world.plan(high(), budgets=[budget(1, "Policy")], **spec))


def test_a_spent_budget_outlives_the_ledger_and_says_when_it_frees():
    world = World("a").run("web", {"a": 2})
    history = after(with_budgets(budget(2)), attempt(NOW - 5 * 3600), attempt(NOW - 60))
    world.history = encoding.decode(encoding.encode(history))
    frees = NOW - 5 * 3600 + DAY
    plan = world.plan(TYPO, frees - 1, budgets=[budget(2)], **OFF)
    assert not plan.moves and {spared.refusal.until for spared in plan.spared} == {frees}
    assert len(world.plan(TYPO, frees, budgets=[budget(2)], **OFF).moves) == 1


def test_an_eviction_that_did_not_happen_is_given_back():
    before, refused = after(with_budgets(budget(2)), attempt(NOW - 7200)), attempt(NOW + 0.5)
    assert transitions.withdrawn(transitions.began(before, refused), refused) == before


@pytest.mark.parametrize("earlier", [[], [budget(5, every="48h")]])
def test_a_new_or_edited_budget_starts_with_what_was_counted(earlier):
    world = World("a").run("web", {"a": 2})
    world.history = with_budgets(budget(2), history=after(with_budgets(*earlier), attempt(NOW - 9), attempt(NOW - 8)))
    assert reasons(world.plan(TYPO, NOW + 7200, budgets=[budget(2)], **OFF)) == {"BudgetSpent": 2}


def test_a_tally_never_counts_too_few_and_at_most_a_slice_too_many():
    rng, tally, times, now = random.Random(3), Tally(per="Policy", period=DAY), [], NOW
    for _ in range(1500):
        now += rng.expovariate(1 / 300)
        tally = tallies.added(tally, "", now)
        times.append(now)
        least, most = (sum(time > now - period for time in times) for period in (DAY, DAY + 3601))
        assert least <= tallies.spent(tally, "", now) <= most and tallies.size(tally) <= 26
    assert tallies.spent(tallies.coarsened(tally, now), "", now + 7200) >= tallies.spent(tally, "", now + 7200)


@pytest.mark.parametrize("slices_each", [2, 5])
def test_a_full_ledger_stays_small_and_leaves_the_pods_that_it_cannot_count(slices_each):
    rng = random.Random(0)
    slices = {
        tallies.subject("Workload", "", str(number)): tuple(
            (int(NOW) - age, rng.randint(1, 9)) for age in sorted(rng.sample(range(DAY), slices_each), reverse=True)
        )
        for number in range(tallies.MOST_SUBJECTS)
    }
    tally = Tally(per="Workload", period=DAY, slices=slices)
    world = World("a").run("web", {"a": 2})
    world.history = retention.expired(History(accounts={"default": Account(budgets=[tally], last_hour=tally)}), NOW)
    assert len(encoding.encode(world.history)) < 2**19
    assert reasons(world.plan(TYPO, budgets=[budget(2)], **OFF)) == {"BudgetSpent": 2}
    world.history = retention.expired(world.history, NOW + DAY)
    assert len(world.plan(TYPO, NOW + DAY, budgets=[budget(2)], **OFF).moves) == 2


def test_one_namespaces_many_workloads_leave_the_others_room_in_the_ledger(monkeypatch):
    monkeypatch.setattr(tallies, "MOST_SUBJECTS", 20)
    world = World("a").run("web", {"a": 2}).run("api", {"a": 2}, namespace="other")
    world.history = after(with_budgets(budget(2)), *(attempt(NOW - 60 + n, f"gone{n}") for n in range(15)))
    plan = world.plan(TYPO, budgets=[budget(2)], **OFF)
    assert evicted(plan) == ["api-0", "api-1"] and "its share" in plan.spared[0].refusal.detail


def test_churn_is_more_than_twice_the_replicas_within_an_hour():
    history = after(with_budgets(), *(attempt(NOW + 600 * number) for number in range(4)), attempt(NOW, "api"))
    assert not history.accounts["default"].churning
    assert not after(history, attempt(NOW + 3600)).accounts["default"].churning
    history = after(history, attempt(NOW + 3000))
    assert history.accounts["default"].churning == {"default/ReplicaSet/web": NOW + 3600}
    assert not retention.expired(history, NOW + 3600).accounts["default"].churning


@pytest.mark.parametrize("rules", [{}, OFF])
def test_a_nightly_policy_restarts_no_pod_twice_in_a_night(rules):
    world = World("a", "b").run("web", {"a": 10, "b": 10})
    made, _ = run_for(DAY + 7200, world, TYPO, interval="24h", triggers=["MoveFinished", "NodeChanged"], **rules)
    assert Counter((entry.started - NOW) // DAY for entry in made) == {0: 20, 1: 20}


@pytest.mark.parametrize("rules", [{}, OFF])
def test_a_replacement_is_known_without_its_attempt(rules):
    world = World("a").run("web", {"a": 4})
    world.pod("web-0")["metadata"]["creationTimestamp"] = timestamp(NOW - 100)
    counters = Counters(started=NOW - 99.5, total=1, by_namespace={"default": 1})
    world.history = History(accounts={"default": Account(counters=counters)})
    plan = world.plan(TYPO, **rules)
    assert plan.moves and [s.pod.name for s in plan.spared if s.refusal.reason == "JustStarted"] == ["web-0"]


@pytest.mark.parametrize(
    ("args", "warns"),
    [
        ({"maxPodLifeTimeSeconds": 24}, True),
        ({"maxPodLifeTimeSeconds": 300, "states": ["Pending", "Running"]}, True),
        ({"maxPodLifeTimeSeconds": 300, "states": ["Pending"]}, False),
        ({"maxPodLifeTimeSeconds": 86400}, False),
    ],
)
def test_a_short_lifetime_for_running_pods_is_warned_of(args, warns):
    loaded = load(json.dumps(objects.policy({"PodLifeTime": args})).encode(), "policy.json")
    assert any("again and again" in warning for warning in loaded.warnings) == warns
    assert ("ShortLifetime" in [note.reason for note in World("a").plan({"PodLifeTime": args}).notes]) == warns


@pytest.mark.parametrize("example", sorted((ROOT / "deploy/examples").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_has_a_budget(example):
    assert load(example.read_bytes(), example.name).spec.budgets
