"""What a policy does to a cluster in the end."""

import json
from itertools import pairwise

import pytest

from descheduler_operator.cluster.usage import METRIC_RESOURCE, Readings, Sample, Usage
from descheduler_operator.ledger.history import History
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.objects import node
from descheduler_operator.simulation.run import simulate
from tests.support.command import run_command
from tests.support.shapes import STEERING, TAINTS, budget, high, low, taint
from tests.support.virtual import simulated, spec_of
from tests.support.world import NOW, OFF, World, reasons

HOUR = 3600


def retiring(replicas=8, **options):
    nodes = node("a", zone="old", taints=[taint()]), node("b", zone="new")
    return World(*nodes).run("web", {"a": replicas}, cpu="400m", **options)


def test_paced_work_is_followed_to_its_end():
    result = simulated(retiring(), TAINTS)
    assert [(e.cycle, e.outcome, e.to) for e in result.evictions] == [(n // 2 + 1, "Moved", "b") for n in range(8)]
    assert (result.settled, result.seconds, result.outages, result.freed_nodes) == (True, 3 * 300 + 30, 0, ["a"])
    assert result.summary == "It settles after 8 evictions in 16 minutes."
    assert [(zone.name, zone.pods_after, zone.cpu_percent_after) for zone in result.zones] == [
        ("new", 8, 80),
        ("old", 0, 0),
    ]
    assert sorted(pod.name for pod in result.after.pods.records) == [f"web-{n}" for n in range(8)]


def test_what_is_left_unfixed_has_its_reason():
    result = simulated(retiring(2).run("lone", {"a": 1}), TAINTS)
    assert result.settled and len(result.evictions) == 2 and reasons(result.last_plan) == {"LastReadyPod": 1}


@pytest.mark.parametrize("resting", [{"dryRun": True}, {"suspend": True}])
def test_a_policy_is_simulated_as_if_it_were_live(resting):
    assert len(simulated(retiring(), TAINTS, **resting).evictions) == 8


def test_windows_are_waited_for():
    result = simulated(retiring(), TAINTS, windows=[{"schedule": "0 9 * * *", "duration": "10m"}])
    assert result.settled and result.evictions[-1].seconds == 25 * HOUR + 300


def test_policies_whose_windows_never_meet_settle_together():
    policies = [
        (str(hour), spec_of(TAINTS, windows=[{"schedule": f"0 {hour} * * *", "duration": "10m"}])) for hour in (9, 21)
    ]
    result = simulate(retiring().snapshot(), policies, History(), NOW)
    assert result.settled and [eviction.move.policy for eviction in result.evictions] == ["9"] * 4 + ["21"] * 4


def test_disruption_budgets_recover_as_pods_become_ready():
    status = {"disruptionsAllowed": 1, "currentHealthy": 8, "desiredHealthy": 7}
    result = simulated(retiring().add(budget("web", status=status)), TAINTS)
    assert [eviction.cycle for eviction in result.evictions] == list(range(1, 9))


def test_a_budget_that_we_cannot_read_holds_its_pods_here_too():
    odd = budget("web")
    odd["spec"]["selector"] = {"matchExpressions": [{"key": "tier", "operator": "Near"}]}
    result = simulated(retiring().add(odd), TAINTS)
    assert not result.evictions and reasons(result.last_plan) == {"Unreadable": 8}


def test_a_budget_over_time_is_waited_out():
    result = simulated(retiring(4), TAINTS, budgets=[{"per": "Workload", "max": 2, "every": "24h"}])
    assert result.settled and [eviction.seconds // (24 * HOUR) for eviction in result.evictions] == [0, 0, 1, 1]


def test_a_trigger_does_not_hide_the_unready_pods_that_wait_for_the_next_interval():
    world = retiring(4, status={"conditions": [{"type": "Ready", "status": "False"}]})
    assert len(simulated(world, TAINTS, triggers=["MoveFinished"]).evictions) == 4


def test_an_ordered_stateful_set_moves_one_pod_at_a_time():
    result = simulated(retiring(kind="StatefulSet"), TAINTS, triggers=["MoveFinished"])
    starts = [eviction.seconds for eviction in result.evictions]
    assert len(starts) == 8 and all(later - earlier >= 40 for earlier, later in pairwise(starts))


def test_room_that_is_made_is_taken_by_the_pod_that_waits():
    world = World("a", "b").run("web", {"a": 2, "b": 2}, cpu="1").run("big", {"": 1}, cpu="3")
    result = simulated(world, {"MakeRoomForPendingPods": {}}, steering=STEERING)
    assert result.settled and len(result.evictions) == 1 and not result.after.unscheduled


@pytest.mark.parametrize("source", ["KubernetesMetrics", "Prometheus"])
def test_measured_load_moves_with_the_pods(source):
    world = World("a", "b").run("web", {"a": 4}, cpu="500m")
    if source == "Prometheus":
        plugins = low(resource=METRIC_RESOURCE, metricsUtilization={"source": source, "prometheus": {"query": "load"}})
        provider = {"source": source, "prometheus": {"url": "http://127.0.0.1:9"}}
        key = spec_of(plugins, metricsProviders=[provider]).queries[0].key
        loads = {name: (Sample(NOW, NOW, {METRIC_RESOURCE: load}),) for name, load in (("a", 76), ("b", 0))}
        world.usage = Usage(prometheus={key: Readings(nodes=loads)})
    else:
        plugins, provider = low(metricsUtilization={"source": source}), {"source": source}
        loads = {name: (Sample(NOW, NOW, {"cpu": load, "memory": 0}),) for name, load in (("a", 3040), ("b", 0))}
        world.usage = Usage(kubernetes=Readings(nodes=loads, pods={f"default/web-{n}": {"cpu": 760} for n in range(4)}))
    result = simulated(world, plugins, metricsProviders=[provider])
    assert result.settled and len(result.evictions) == 1
    assert {node.name: max(node.after.used.values()) for node in result.nodes} == {"a": 57, "b": 19}


def test_planned_restarts_are_no_loop():
    result = simulated(World("a", "b").run("web", {"a": 2, "b": 2}), {"PodLifeTime": {"maxPodLifeTimeSeconds": 24}})
    assert (result.settled, result.looping, result.restarting) == (True, [], ["default/ReplicaSet/web"])
    assert {eviction.move.pod.name for eviction in result.evictions} == {f"web-{n}" for n in range(4)}
    assert "goes on restarting default/ReplicaSet/web, as planned" in result.summary


def test_two_policies_that_undo_each_other_never_settle():
    world = World("a", "b").run("web", {"a": 4}, cpu="700m").run("calm", {"a": 1}, cpu="1m")
    policies = [("spread", spec_of(low(20, 60), steering=STEERING)), ("pack", spec_of(high(20), steering=STEERING))]
    result = simulate(world.snapshot(), policies, History(), NOW)
    assert (result.settled, result.looping) == (False, ["default/ReplicaSet/web"])
    assert {eviction.move.policy for eviction in result.evictions} == {"spread", "pack"}
    assert result.summary.startswith("It never settles")


def test_without_safeguards_returns_are_counted_and_are_a_loop():
    world = World("a", node("b", taints=[taint("spot", "PreferNoSchedule")])).run("web", {"a": 4}, cpu="700m")
    assert not simulated(world, low()).evictions
    result = simulated(world, low(), **OFF)
    assert not result.settled and set(result.outcomes) == {"Returned"}


def test_without_safeguards_outages_and_pending_pods_are_counted():
    world = World(node("a", taints=[taint()]), node("b", "1")).run("web", {"a": 3}, cpu="600m").run("lone", {"a": 1})
    result = simulated(world, TAINTS, **OFF)
    assert (result.outages, result.outcomes, len(result.after.unscheduled)) == (2, {"Moved": 2, "Pending": 2}, 2)


def test_without_safeguards_a_pod_that_its_budget_refuses_is_named():
    status = {"disruptionsAllowed": 0, "currentHealthy": 2, "desiredHealthy": 2}
    result = simulated(retiring(2).add(budget("web", status=status)), TAINTS, **OFF)
    assert (result.evictions, result.refused) == ([], ["default/web-0", "default/web-1"])


def test_the_command_takes_several_policies_and_lists_every_eviction(tmp_path):
    (snapshot := tmp_path / "cluster.json").write_bytes(retiring().run("api", {"a": 2}).as_file())
    files = []
    for app in ("web", "api"):
        plugins = {next(iter(TAINTS)): {"labelSelector": {"matchLabels": {"app": app}}}}
        (tmp_path / app).write_text(json.dumps(objects.policy(plugins, app)))
        files += ["-f", tmp_path / app]
    done = run_command("simulate", *files, "--snapshot", snapshot, "-o", "json")
    result = json.loads(done.stdout)
    assert result.keys() >= {"settled", "cycles", "seconds", "outages", "freedNodes", "nodes", "spared"}
    assert sorted((e["policy"], e["pod"][:3], e["outcome"], e["to"]) for e in result["evictions"]) == [
        *[("api", "api", "Moved", "b")] * 2,
        *[("web", "web", "Moved", "b")] * 8,
    ]
    text = run_command("simulate", *files, "--snapshot", snapshot).stdout
    assert text.startswith("It settles after 10 evictions") and "Ready 30 s after" in text
