"""A ledger, two statuses and a snapshot that the first release wrote, with four moves in flight.

They are an eviction from a Deployment, one from a StatefulSet, a surge, and the first of a consolidation goal's four.
"""

import base64
import gzip
import json

import msgspec
import pytest

from descheduler_operator.cluster import snapshot_file
from descheduler_operator.controller import ledger, status
from descheduler_operator.controller.conditions import PolicyHealth
from descheduler_operator.controller.policies import policy_from
from descheduler_operator.engine.steps import Wait
from descheduler_operator.ledger import encoding
from descheduler_operator.ledger.history import ByEviction, ByMigration, ByRollout, BySurge, Outcome, Verdict
from descheduler_operator.policy.status import Status
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.simulation.driver import VirtualDriver
from tests.support.paths import CASES

LEDGER = json.loads((CASES / "released/ledger.json").read_text())
RESOURCES = {
    item["metadata"]["name"]: item for item in json.loads((CASES / "released/policies.json").read_text())["items"]
}
WRITTEN = json.loads(gzip.decompress(base64.b64decode(LEDGER["binaryData"]["history.json.gz"])))


def is_within(old, new):
    """Whether `new` holds all that `old` does."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def upgraded():
    snapshot, now = snapshot_file.load((CASES / "released/snapshot.json").read_bytes(), "snapshot")
    policies = [policy_from(resource) for resource in RESOURCES.values()]
    return VirtualDriver(snapshot, policies, ledger.decode(LEDGER), now, Assumptions())


def test_the_ledger_opens_whole_and_is_written_again_in_a_form_that_the_first_release_reads():
    history = ledger.decode(LEDGER)
    assert [type(attempt.means) for attempt in history.open_attempts] == [ByEviction, ByEviction, ByRollout, ByEviction]
    assert is_within(WRITTEN, json.loads(gzip.decompress(encoding.encode(history))))


@pytest.mark.parametrize(
    "means",
    [
        ByEviction(),
        ByRollout("before"),
        BySurge("hash"),
        BySurge("hash", True, Verdict(Outcome.FAILED, "why")),
        ByMigration(True),
        ByMigration(),
    ],
)
def test_what_a_successor_needs_survives_the_ledger(means):
    history = ledger.decode(LEDGER)
    attempts = tuple(
        msgspec.structs.replace(attempt, means=means, no_gain_on=frozenset(f"n{n}" for n in range(0, 30, step)))
        for step, attempt in enumerate(history.attempts, 1)
    )
    read = encoding.decode(encoding.encode(msgspec.structs.replace(history, attempts=attempts)))
    assert [(a.means, a.no_gain_on) for a in read.attempts] == [(a.means, a.no_gain_on) for a in attempts]


@pytest.mark.parametrize("name", RESOURCES)
def test_a_status_opens_whole_and_is_kept_until_there_is_a_new_cycle(name):
    stored, driver = RESOURCES[name]["status"], upgraded()
    assert is_within(stored, Status.model_validate(stored).model_dump(by_alias=True))
    driver.decide()
    health = PolicyHealth(driver.state.timers[name], driver.state.history, None, None, driver.now)
    written = status.build(health, stored)
    assert is_within({key: stored[key] for key in ("lastCycle", "nodes", "recentEvictions", "totals")}, written)


def test_a_surge_of_that_release_whose_new_pod_does_not_start_fails_and_says_what_is_left_to_do():
    driver = upgraded()
    driver.cluster.starts = lambda _: False
    (surge,) = (attempt for attempt in driver.state.history.attempts if isinstance(attempt.means, ByRollout))
    while driver.state.history.attempt(surge.id).is_open:
        driver.carry_out(driver.decide())
    ended = driver.state.history.attempt(surge.id)
    assert ended.outcome == "Failed" and "kubectl rollout undo" in ended.message


def test_the_moves_and_the_goal_are_carried_on():
    driver = upgraded()
    began, end = [attempt.id for attempt in driver.state.history.attempts], driver.now + 600
    (goal,) = driver.state.history.accounts["pack"].goals
    driver.decide()
    assert driver.state.history.accounts["pack"].goals == [goal]
    while driver.now < end:
        step = driver.decide()
        driver.carry_out(Wait(min(step.until, end)) if isinstance(step, Wait) else step)
    history = driver.state.history
    assert [history.attempt(identifier).outcome for identifier in began] == ["Moved"] * 4
    assert history.accounts["default"].outcomes == {"Moved": 3}
    assert history.accounts["pack"].goals[0].sources == ["light"] and "light" in driver.cluster.stores.nodes.steered
