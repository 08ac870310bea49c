"""What `advise` says of its policy."""

import json
from itertools import combinations

import pytest
import yaml

from descheduler_operator.cli import advising, simulating
from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.names import HOSTNAME
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.imports.loading import load_all
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.findings import Kind
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import deployment, node, policy
from descheduler_operator.simulation.advice import adviser, wording
from descheduler_operator.simulation.advice.policy import AdvisedPolicy, Permission
from tests.support.advice import MESSY_NOW, messy
from tests.support.command import run_command
from tests.support.counting import Census
from tests.support.shapes import TAINTS, mounting, on_nodes, volume
from tests.support.world import NOW, World, retiring

NOW_FLAG = "--now=2027-01-15T08:00:00Z"
SPOT = {"karpenter.sh/capacity-type": "spot"}


def advise(world, *allowed, existing=()):
    return adviser.advise(world.snapshot(), existing, History(), NOW, map(Permission, allowed))


def command(world, *flags):
    return run_command("advise", "--snapshot=-", NOW_FLAG, *flags, stdin=world.as_file())


def moved(trial):
    return {eviction.move.workload.owner.name for eviction in trial.simulation.evictions}


def scratch(name):
    return [{"name": name, "emptyDir": {}}]


@pytest.fixture
def delicate():
    both = {"old": 1, "b": 1}
    world = World(retiring("old"), "b", "c").run("web", both).run("meshed", both, volumes=scratch("istio-data"))
    world.run("cache", both, volumes=scratch("istio-data") + scratch("data")).run("dns", both, priority=2_000_000_000)
    world.run("db", both, kind="StatefulSet", volumes=mounting("disk")).add(*volume("disk", mode="ReadWriteMany"))
    return world.run("single", {"old": 1})


def test_every_set_of_permissions_gives_a_short_valid_dry_run():
    sets = [frozenset(some) for size in range(len(Permission) + 1) for some in combinations(Permission, size)]
    texts = {AdvisedPolicy(allowed).text for allowed in sets}
    assert len(texts) == len(sets)
    for text in texts:
        (loaded,) = load_all(text.encode(), "advice")
        assert loaded.spec.dry_run and not loaded.warnings and len(text.splitlines()) < 25


def test_it_is_safe_unless_asked_and_each_permission_buys_what_was_promised(delicate):
    advice = advise(delicate)
    assert moved(advice.trial) == {"web", "meshed"}
    promised = {extra.permissions: {pod.owner.name for pod in extra.evicted} for extra in advice.extras}
    assert promised == {("local-storage",): {"cache"}, ("volumes",): {"db"}, ("system",): {"dns"}}
    for permissions, more in promised.items():
        assert moved(advise(delicate, *permissions).trial) == {"web", "meshed"} | more


def test_a_pod_that_a_permission_would_free_is_stuck_for_want_of_that_permission(delicate):
    table = command(delicate, "--allow", "volumes").stdout
    assert "Give --allow system." in table and "Give --allow local-storage." in table
    assert "priorityThreshold" not in table and "Give --allow volumes." not in table


def test_it_names_the_permissions_that_help_only_together():
    world = World("a", node("b", "32"), node("c", "32")).run("big", {"": 1}, cpu="3500m", nodeSelector={HOSTNAME: "a"})
    world.run("cache", {"a": 1, "b": 1}, cpu="1", volumes=scratch("tmp") + mounting("disk"))
    advice = advise(world.add(*volume("disk", mode="ReadWriteMany")))
    assert wording.outcome(advice) == "The policy can fix none of this without further permission."
    assert {extra.flag: wording.what_it_buys(extra, advice) for extra in advice.extras} == {
        "--allow local-storage,volumes": [
            "1 Pending pod waiting only for room",
            "but it adds 1 node over 85% requested",
        ]
    }


def test_the_saving_that_steering_is_said_to_buy_is_what_it_buys():
    pool = {"karpenter.sh/nodepool": "general"}
    world = World(*(node(f"{zone}{n}", zone=zone, labels=pool) for zone in "xy" for n in (1, 2, 3)))
    world.run("base", {"x1": 1, "y1": 1}, cpu="2").run("light", dict.fromkeys(("x2", "x3", "y2", "y3"), 1))
    plain, steered = (advising.as_json(advise(world, *allowed)) for allowed in ((), ("steering",)))
    (extra,) = plain["permissions"]
    assert extra["allow"] == ("steering",) and extra["savingsPerHour"] > 0
    promised = plain["simulation"]["savingsPerHour"] + extra["savingsPerHour"]
    assert steered["simulation"]["savingsPerHour"] == pytest.approx(promised)
    assert "fewer in use, worth an estimated" in steered["summary"]


def test_measured_load_is_relieved_by_what_is_measured():
    world = World("a", "b").run("web", {"a": 4, "b": 1})
    nodes = {name: (Sample(NOW, NOW, {"cpu": cpu, "memory": 0}),) for name, cpu in (("a", 3800), ("b", 950))}
    pods = {f"default/web-{n}": {"cpu": 950, "memory": 0} for n in range(5)}
    world.usage = Usage(kubernetes=Readings(nodes=nodes, pods=pods))
    assert advise(world).trial.cured(Kind.HOT_BY_USAGE) == 1
    for number in range(5):
        world.pod(f"web-{number}")["spec"]["volumes"] = scratch("tmp")
    assert [extra.changes for extra in advise(world).extras] == [{Kind.HOT_BY_USAGE: 1}]


def test_the_headline_leads_with_the_worst_and_adds_no_kinds_together():
    world = World("a", "b").run("web", {"a": 2}, cpu="1").run("dead", {"b": 30}, status={"phase": "Failed"})
    advice = advise(world)
    assert wording.headline(advice) == (
        "Found 1 workload with every replica on one node, and 30 failed pods left behind."
    )
    assert "fixes the workload with every replica on one node, and 30 of 30 failed pods" in wording.outcome(advice)


def test_it_tells_of_a_case_that_only_gets_milder():
    world = World(node("a", zone="x"), node("b", zone="x"), node("c", "100m", zone="y")).run("web", {"a": 2}, cpu="1")
    assert wording.outcome(advise(world)).endswith("and end as 1 workload with every replica in one zone.")


def test_it_tells_of_what_the_policy_makes_worse():
    world = World(node("a", "1"), *(node(name, labels=SPOT) for name in "bc"))
    advice = advise(world.run("web", {"a": 1, "b": 1}, affinity=on_nodes(*SPOT, "spot", weight=100)))
    assert wording.outcome(advice).endswith("not on a preferred node. It adds 1 workload wholly on spot nodes.")
    assert wording.side_effects(advice.trial) == [
        "1 workload wholly on spot nodes, such as default/ReplicaSet/web (2 replicas)"
    ]


def test_what_is_left_of_a_worse_fault_is_no_side_effect():
    world = World(node("a", zone="x"), node("b", zone="x"), node("c", "50m", zone="y"))
    trial = advise(world.run("web", {"a": 2}, cpu="1")).trial
    assert (trial.cured(Kind.ONE_NODE), trial.left(Kind.ONE_ZONE), wording.side_effects(trial)) == (1, 1, [])


def test_an_emptied_node_of_the_control_plane_is_no_saving():
    def freed(labels):
        world = World(retiring("old"), "b", "c").run("web", {"old": 1, "b": 1})
        world.named("Node", "old")["metadata"]["labels"] |= labels
        return advise(world).trial.simulation.freed_nodes

    assert (freed({}), freed({"node-role.kubernetes.io/control-plane": ""})) == (["old"], [])


@pytest.mark.parametrize(
    ("world", "words"),
    [
        (World("a"), "has no pods"),
        (World("a").run("web", {"a": 1, "b": 1}), "lacks 1 node that its pods run on (b)"),
        (World("a").run("web", {"a": 1}).add(deployment("api", 2, namespace="shop")), "workloads but no pods in shop"),
        (World("a").run("dns", {"a": 1}, namespace="kube-system"), "pods only in kube-system"),
    ],
)
def test_part_of_a_cluster_is_called_that_and_never_healthy(world, words):
    told = advising.as_json(advise(world))
    assert told["partial"] and words in told["summary"] and "healthy" not in told["summary"]


def test_it_says_what_the_existing_policies_leave(delicate):
    unable = read_resource(policy(TAINTS | {"DefaultEvictor": {"priorityThreshold": {"name": "none"}}}))
    told = advising.as_json(advise(delicate, existing=[("mine", unable)]))["existing"]
    assert "no PriorityClass" in told["summary"] and told["unfixed"] is None
    told = advising.as_json(advise(delicate, "local-storage", existing=[("mine", read_resource(policy(TAINTS)))]))
    assert told["existing"]["unfixed"]["TaintNotTolerated"] == 4  # both with an emptyDir, DNS and the single replica
    assert "would also leave 1 pod under an untolerated taint" in told["existing"]["summary"]


def test_on_a_messy_cluster_it_settles_safely_and_its_counts_are_true(thorough):
    for nodes, seed in [(20, 1), (30, 2), *([(60, 3), (100, 4), (150, 5)] if thorough else [])]:
        snapshot, _ = snapshot_file.load(file := messy(nodes, seed), "messy")
        trial = adviser.advise(
            snapshot, [], History(), MESSY_NOW, [Permission.LOCAL_STORAGE], only_the_policy=True
        ).trial
        result = simulating.as_json(trial.simulation)
        assert result["settled"] and not result["outages"]
        before, after = Census(file), Census(file, result["evictions"])
        assert after.on_one_node <= before.on_one_node and after.in_one_zone < before.in_one_zone
        assert after.skewed() < before.skewed()
        for kind in (Kind.ONE_NODE, Kind.ONE_ZONE, Kind.SKEWED, Kind.ONLY_ON_SPOT, Kind.OFF_PREFERRED):
            assert trial.left(kind) == after.counts().get(kind, 0), kind


def test_a_healthy_cluster_gets_the_same_policy_as_a_sick_one(delicate):
    healthy = World("a", "b").run("web", {"a": 1, "b": 1})
    told = command(healthy, "-o", "yaml")
    assert told.stdout == command(delicate, "-o", "yaml").stdout == AdvisedPolicy().text
    assert "The cluster is healthy: we found nothing wrong on its 2 nodes." in told.stderr


def test_each_format_has_the_policy_and_the_json_has_every_case(delicate, tmp_path):
    table = command(delicate, "--allow", "volumes, surge").stdout
    told = json.loads(command(delicate, "--allow", "volumes, surge", "-o", "json").stdout)
    text = AdvisedPolicy(frozenset({Permission.VOLUMES, Permission.SURGE})).text
    assert told["policies"] == [yaml.safe_load(text)] and all(line in table for line in text.splitlines())
    assert "The input has no" in table and "The input has no" in told["notes"][0]
    finding = told["findings"][0]
    assert finding.pop("remedy").startswith("Add a toleration")
    cases = finding.pop("cases")
    assert sorted(case["name"] for case in cases) == [
        f"default/{app}-0" for app in ("cache", "db", "dns", "meshed", "single", "web")
    ]
    assert all(
        example.startswith(case["name"]) for example, case in zip(finding.pop("examples"), cases[:5], strict=True)
    )
    assert finding == {
        "kind": "TaintNotTolerated",
        "summary": "6 pods under an untolerated taint",
        "count": 6,
        "fixable": 3,
        "namespaces": ["default"],
    }
    assert "Add --html" in table and "Add --html" not in command(delicate, "--html", tmp_path / "report.html").stdout


def test_a_team_sees_and_fails_on_only_its_own(tmp_path):
    world = World(retiring("old"), "b", "c").run("mine", {"old": 1, "b": 1}, namespace="shop")
    world.run("theirs", {"b": 2}, cpu="1", namespace="bank").run("theirs-too", {"": 1}, cpu="99", namespace="bank")
    done = command(world, "-n", "shop", "-o", "json", "--html", tmp_path / "page.html", "--fail-on=AllOnOneNode")
    assert done.returncode == 0
    for output in (done.stdout, (tmp_path / "page.html").read_text()):
        assert "shop/mine-0" in output and "theirs" not in output
    done = command(world, "-n", "bank", "--fail-on=AllOnOneNode,FailedPods")
    assert done.returncode == 3 and "bank/ReplicaSet/theirs" in done.stdout and "AllOnOneNode (1)" in done.stderr
    done = command(world, "-n", "shpo")
    assert done.returncode == 2 and "there is no namespace 'shpo'" in done.stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--allow=volumes,all", "'all' is not one of local-storage,"), ("--html=no/such/a.html", "there is no folder")],
)
def test_a_bad_flag_is_refused_before_any_work(flag, message):
    done = run_command("advise", "--snapshot=unread.json", flag)
    assert done.returncode == 2 and message in done.stderr
