"""The policy that `advise` writes."""

import json
from functools import cache

import pytest
import yaml

from descheduler_operator.cli import advising, simulating
from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.names import HOSTNAME
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.imports.loading import load_all
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import node, policy
from descheduler_operator.simulation.advice import search, wording, writing
from descheduler_operator.simulation.advice.recipe import Permission
from descheduler_operator.simulation.run import simulate
from tests.support.advice import MESSY_NOW, TUNED, messy
from tests.support.command import run_command
from tests.support.counting import Census
from tests.support.shapes import NODE_AFFINITY, SPREAD, TAINTS, mounting, on_nodes, spread, volume
from tests.support.world import NOW, World, retiring

NOW_FLAG = "--now=2027-01-15T08:00:00Z"


def advise(world, *allowed, existing=()):
    return search.advise(world.snapshot(), existing, History(), NOW, map(Permission, allowed))


@cache
def advice_on_the_messy_cluster(nodes, seed):
    snapshot, _ = snapshot_file.load(messy(nodes, seed), "messy")
    return search.advise(snapshot, [], History(), MESSY_NOW, [Permission.LOCAL_STORAGE], only_the_policy=True)


def moved(trial):
    return {eviction.move.workload.owner.name for eviction in trial.simulation.evictions}


def scratch(name):
    return [{"name": name, "emptyDir": {}}]


def as_a_file(advice):
    """The policies, read back from what is printed."""
    text = writing.as_yaml(advice.recipe, advice.trial)
    assert list(yaml.safe_load_all(text)) == advice.recipe.resources
    loaded = load_all(text.encode(), "advice")
    assert not any(each.warnings for each in loaded)
    return [(each.name, each.spec) for each in loaded]


@pytest.fixture
def delicate():
    world = World(retiring("old"), "b", "c").run("web", {"old": 1, "b": 1})
    world.run("meshed", {"old": 1, "b": 1}, volumes=scratch("istio-data"))
    world.run("cache", {"old": 1, "b": 1}, volumes=scratch("istio-data") + scratch("data"))
    world.run("db", {"old": 1, "b": 1}, kind="StatefulSet", volumes=mounting("disk")).add(*volume("disk"))
    return world.run("single", {"old": 1})


def test_it_is_safe_unless_asked_and_says_what_asking_would_buy(delicate):
    advice = advise(delicate)
    assert moved(advice.trial) == {"web", "meshed"}
    assert {extra.flag: moved(extra.trial) for extra in advice.extras} == {
        "--allow local-storage": {"cache"},
        "--allow volumes": {"db"},
    }
    assert [spec.dry_run for _, spec in as_a_file(advice)] == [True]


def test_a_permission_buys_what_was_promised(delicate):
    assert moved(advise(delicate, "local-storage").trial) == {"web", "meshed", "cache"}
    assert moved(advise(delicate, "volumes").trial) == {"web", "meshed", "db"}


def test_it_names_the_permissions_that_make_room_only_together():
    world = World("a", node("b", "32"), node("c", "32")).run("big", {"": 1}, cpu="3500m", nodeSelector={HOSTNAME: "a"})
    world.run("cache", {"a": 1, "b": 1}, cpu="1", volumes=scratch("tmp") + mounting("disk"))
    advice = advise(world.add(*volume("disk", mode="ReadWriteMany")))
    assert "without further permission" in wording.headline(advice)
    assert [spared.pod.name for spared in advice.stuck] == ["cache-0"]
    assert {extra.flag: wording.what_it_buys(extra) for extra in advice.extras} == {
        "--allow local-storage,volumes": ["1 Pending pod waiting only for room"]
    }


def test_it_does_not_gather_a_workload_on_the_one_node_that_it_prefers():
    world = World("a", "b", node("spot", labels={"spot": "yes"}))
    trial = advise(world.run("web", {"a": 1, "b": 1}, affinity=on_nodes("spot", "yes", weight=100))).trial
    assert (trial.cured("OffPreferredNodes"), trial.left("AllOnOneNode")) == (1, 0)


def test_the_first_profile_has_nothing_to_wait_for():
    ((_, spec),) = as_a_file(advise(World("a", "b").run("web", {"a": 2}, cpu="1")))
    assert [(step.name, step.profile.when_idle) for step in spec.steps()] == [("RemoveDuplicates", False)]


def test_it_tells_of_the_harm_that_it_does():
    spot = [node(name, zone="y", labels={"spot": "yes"}) for name in "bc"]
    world = World(node("a", zone="x"), *spot).run("web", {"a": 1, "b": 1}, affinity=on_nodes("spot", "yes", weight=100))
    assert wording.side_effects(advise(world).trial) == [
        "1 workload with every replica in one zone, such as default/ReplicaSet/web (2 replicas)"
    ]


def test_each_pool_gets_the_threshold_that_works_there():
    world = World(*(node(f"{pool}-{n}", labels={"pool": pool}) for pool in ("roomy", "tight") for n in (1, 2)))
    world.run("web", {"roomy-1": 9, "roomy-2": 1}, cpu="400m", nodeSelector={"pool": "roomy"})
    world.run("api", {"tight-1": 9, "tight-2": 5}, cpu="400m", nodeSelector={"pool": "tight"})
    advice = advise(world)
    ((_, spec),) = as_a_file(advice)
    thresholds = {step.args.node_selector: step.args.thresholds["cpu"] for step in spec.steps()}
    assert thresholds == {"pool=roomy": 40, "pool=tight": 65}
    assert advice.trial.left("HotByRequests") == 0


def test_measured_load_is_relieved_by_what_is_measured():
    world = World("a", "b").run("web", {"a": 4, "b": 1})
    nodes = {name: (Sample(NOW, NOW, {"cpu": cpu, "memory": 0}),) for name, cpu in (("a", 3800), ("b", 950))}
    pods = {f"default/web-{n}": {"cpu": 950, "memory": 0} for n in range(5)}
    world.usage = Usage(kubernetes=Readings(nodes=nodes, pods=pods))
    advice = advise(world)
    assert as_a_file(advice)[0][1].measured and advice.trial.left("HotByUsage") == 0


def test_consolidation_is_a_second_policy_for_the_night_and_the_two_settle_together():
    world = World(*(node(f"{zone}{n}", zone=zone) for zone in "xy" for n in (1, 2, 3)))
    world.run("base", {"x1": 1, "y1": 1}, cpu="2").run("light", dict.fromkeys(("x2", "x3", "y2", "y3"), 1))
    world.run("web", {"x1": 3, "y1": 1}, topologySpreadConstraints=[spread("web")])
    assert "--allow steering" in [extra.flag for extra in advise(world).extras]
    advice = advise(world, "steering")
    (_, day), (_, night) = policies = as_a_file(advice)
    assert night.windows and not day.windows
    again = simulate(world.snapshot(), policies, History(), NOW)
    assert again.settled and again.freed_nodes == advice.trial.simulation.freed_nodes != []
    assert advice.trial.left("SpreadSkewed") == 0
    assert advising.as_json(advice)["simulation"]["savingsPerHour"] == pytest.approx(again.savings_per_hour) != 0


def test_it_says_what_the_existing_policies_leave(delicate):
    unable = read_resource(policy(TAINTS | {"DefaultEvictor": {"priorityThreshold": {"name": "none"}}}))
    told = advising.as_json(advise(delicate, existing=[("mine", unable)]))
    assert "no PriorityClass" in told["existing"]["summary"] and told["existing"]["unfixed"] is None
    told = advising.as_json(advise(delicate, existing=[("mine", read_resource(policy(TAINTS)))]))
    assert told["existing"]["unfixed"]["TaintNotTolerated"] == 3  # both with an emptyDir, and the single replica


def test_on_a_messy_cluster_it_does_as_well_as_a_tuned_policy(thorough):
    for nodes, seed in [
        (30, 1),
        (30, 3),
        (50, 6),
        *([(60, 2), (100, 3), (150, 1), (150, 2), (150, 4)] if thorough else []),
    ]:
        file = messy(nodes, seed)
        snapshot, _ = snapshot_file.load(file, "messy")
        advice = advice_on_the_messy_cluster(nodes, seed)
        ours, tuned = (
            simulating.as_json(simulate(snapshot, policies, History(), MESSY_NOW))
            for policies in (as_a_file(advice), [("tuned", read_resource(TUNED))])
        )
        assert ours["evictions"] == simulating.as_json(advice.trial.simulation)["evictions"]
        assert ours["settled"] and not ours["outages"]
        after, after_tuned = (Census(file, result["evictions"]) for result in (ours, tuned))
        figures = [
            (len(c.skewed()), len(c.skewed(among_selected_nodes=False)), c.off_spot()) for c in (after, after_tuned)
        ]
        print(f"{nodes} nodes, seed {seed}: skewed, skewed over all zones, off spot: {figures[0]}, tuned {figures[1]}")
        assert all(left <= left_by_tuned for left, left_by_tuned in zip(*figures, strict=True))
        assert advice.trial.left("OffPreferredNodes") == figures[0][2]


@pytest.mark.parametrize(("variant", "waits"), [(1, True), (2, False)])
def test_preferences_wait_for_spread_only_where_that_pays(variant, waits):
    ((_, spec), *_) = as_a_file(advice_on_the_messy_cluster(20, variant))
    assert {step.name: step.profile.when_idle for step in spec.steps() if step.name in (SPREAD, NODE_AFFINITY)} == {
        SPREAD: False,
        NODE_AFFINITY: waits,
    }


@pytest.mark.parametrize(("nodes", "variant", "hurries"), [(20, 2, True), (50, 6, False)])
def test_a_finished_move_starts_a_cycle_unless_that_costs_a_rule_something(nodes, variant, hurries):
    ((_, spec), *_) = as_a_file(advice_on_the_messy_cluster(nodes, variant))
    assert ("MoveFinished" in spec.triggers) is hurries


def test_the_budget_is_the_tightest_that_does_not_hold_up_the_cure(delicate):
    assert as_a_file(advise(delicate))[0][1].budgets[0].per == "Workload"
    advice = advice_on_the_messy_cluster(20, 22)
    assert as_a_file(advice)[0][1].budgets[0].per == "Namespace" and advice.trial.simulation.seconds < 86400


def test_a_healthy_cluster_gets_one_line_and_no_policy():
    file = World("a", "b").run("web", {"a": 1, "b": 1}).as_file()
    told = run_command("advise", "--snapshot=-", stdin=file)
    assert told.stdout == "The cluster is healthy: we found nothing wrong on its 2 nodes.\n"
    assert run_command("advise", "--snapshot=-", "-o", "yaml", stdin=file).stdout == ""


def test_the_command_prints_the_same_policies_in_each_format(delicate):
    flags = ("advise", "--snapshot=-", NOW_FLAG, "--allow", "volumes, surge")
    table, as_json, as_yaml = (
        run_command(*flags, "-o", output, stdin=delicate.as_file()).stdout for output in ("table", "json", "yaml")
    )
    told = json.loads(as_json)
    assert list(yaml.safe_load_all(as_yaml)) == told["policies"] != []
    assert all(line in table for line in as_yaml.splitlines())
    assert table.startswith("The advised policy fixes")
    assert told["findings"][0] == {
        "kind": "TaintNotTolerated",
        "summary": "5 pods under an untolerated taint",
        "count": 5,
        "fixable": 3,
        "examples": [f"default/{app}-0" for app in ("cache", "db", "meshed", "single", "web")],
        "namespaces": ["default"],
    }


def test_it_suggests_a_page_only_to_those_who_did_not_ask_for_one(delicate, tmp_path):
    def told(*flags):
        return run_command("advise", "--snapshot=-", NOW_FLAG, *flags, stdin=delicate.as_file()).stdout

    assert "Add --html" in told() and "Add --html" not in told("--html", tmp_path / "report.html")


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--allow=volumes,all", "'all' is not one of local-storage,"), ("--html=no/such/a.html", "there is no folder")],
)
def test_a_bad_flag_is_refused_before_any_work(flag, message):
    done = run_command("advise", "--snapshot=unread.json", flag)
    assert done.returncode == 2 and message in done.stderr
