"""A default scheduler that packs is noticed from where replacements land, and the commands can be told of one."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from descheduler_operator.cli.main import app
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.engine import news
from descheduler_operator.ledger.history import History
from descheduler_operator.ledger.scoring import Probe, Scoring
from descheduler_operator.sandbox.objects import node, policy
from tests.support.virtual import Virtual
from tests.support.world import World

BALANCE = {"LowNodeUtilization": {"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 40}}}
ONE_BY_ONE = {"safeguards": {"maxInFlight": 1, "singleReplica": "Evict"}}
NEEDED = 7  # moves, to bring the full node down to its target


class BesideAScheduler(Virtual):
    """Its scheduler is what it is, whatever the operator believes."""

    packs = True

    def _packs(self, _scheduler):
        return self.packs


def gathered():
    """Spreading relieves the full node. Packing sends each replacement back to it."""
    world = World(*(node(name, "16") for name in ("full", "idle-0", "idle-1")))
    for number in range(13):
        world.run(f"web{number}", {"full": 1}, cpu="1", memory="1Gi")
    return world


def after_an_hour(world, *, packs, **spec):
    virtual = BesideAScheduler(world)
    virtual.packs = packs
    virtual.apply(BALANCE, **ONE_BY_ONE, **spec).run(3600)
    return virtual


def last_notes(virtual):
    plan = [item for item in virtual.news if isinstance(item, news.Planned)][-1].plan
    return {note.reason: note.message for note in plan.notes}


def test_three_spoiled_moves_are_all_that_it_takes_and_the_setting_is_named():
    virtual = after_an_hour(gathered(), packs=True)
    assert len(virtual.sent) == 3 and virtual.stored.scoring.packs
    assert "spec.schedulers" in last_notes(virtual)["SchedulerPacks"]


def test_what_steering_can_do_in_spite_of_it_is_still_done():
    virtual = after_an_hour(gathered(), packs=True, steering={"mode": "SoftTaint"})
    assert sum(pod.node == "full" for pod in virtual.cluster.pods.records.values()) == 13 - NEEDED


def test_a_scheduler_that_spreads_costs_a_second_forecast_only_until_that_is_clear():
    virtual = after_an_hour(gathered(), packs=False)
    assert len(virtual.sent) == NEEDED and "SchedulerPacks" not in last_notes(virtual)
    assert [bool(attempt.probe) for attempt in virtual.sent] == [True] * 3 + [False] * (NEEDED - 3)


def test_a_scheduler_that_begins_to_pack_later_is_noticed_too():
    world = gathered()
    world.history = History(scoring=Scoring(packs=False, streak=-3))
    assert len(after_an_hour(world, packs=True).sent) == 1 + 3


def test_the_setting_outranks_what_was_seen():
    world = gathered()
    world.history = History(scoring=Scoring(packs=True, streak=3))
    assert not world.plan(BALANCE, **ONE_BY_ONE).moves
    told = world.plan(BALANCE, **ONE_BY_ONE, schedulers={"default-scheduler": "Spreading"})
    assert told.moves and not told.notes and not any(move.probe for move in told.moves)


@pytest.mark.parametrize(
    ("landings", "packs"), [("ppp", True), ("ppspp", False), ("pbnpp", True), ("pppss", True), ("pppsss", False)]
)
def test_only_landings_in_a_row_that_one_scoring_alone_explains_change_the_belief(landings, packs):
    scoring = Scoring()
    for landed in landings:
        scoring = scoring.after(Probe(if_spreading=["s", "b"], if_packing=["p", "b"]), landed)
    assert scoring.packs is packs


@pytest.fixture
def command(tmp_path):
    (snapshot := tmp_path / "cluster.json").write_bytes(gathered().run("lone", {"idle-0": 2}).as_file())

    def run(*arguments):
        arguments = [*arguments, "--snapshot", str(snapshot)]
        return (
            CliRunner().invoke(app, arguments, json.dumps(policy(BALANCE, **ONE_BY_ONE)), catch_exceptions=False).stdout
        )

    return run


TOLD = ("--scheduler", "default-scheduler=Packing")


@pytest.mark.parametrize(
    "arguments", [("plan", "-f", "-"), ("simulate", "-f", "-"), ("drain", "idle-0", "--dry-run")], ids=lambda a: a[0]
)
def test_a_command_that_is_told_forecasts_otherwise(command, arguments):
    assert command(*arguments, "-o", "json", *TOLD) != command(*arguments, "-o", "json")


def test_advice_that_is_told_puts_the_setting_in_its_policy(command):
    assert yaml.safe_load(command("advise", "-o", "yaml", *TOLD))["spec"]["schedulers"] == {
        "default-scheduler": "Packing"
    }


@pytest.mark.parametrize("text", ["Packing", "default-scheduler=packs", "=Packing", "a=b=Packing"])
def test_a_scoring_that_is_not_one_is_refused(command, text):
    with pytest.raises(BadInput, match="--scheduler"):
        command("advise", "--scheduler", text)
