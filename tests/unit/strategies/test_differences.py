"""One test for each listed difference from upstream, named for it."""

import re

from descheduler_operator.cluster import names
from descheduler_operator.cluster.usage import Readings, Sample, Usage
from descheduler_operator.engine import cycle
from descheduler_operator.imports import differences
from descheduler_operator.ledger.history import Backoff, History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.objects import node, policy
from tests.support import shapes
from tests.support.paths import ROOT
from tests.support.shapes import ANTI_AFFINITY, NODE_AFFINITY, SPREAD, STEERING, TAINTS, apart, high, low, spread, taint
from tests.support.world import NOW, OFF, UNPACED, World, evicted, reasons, terminating

GPU = "example.test/gpu"
FIT = {"DefaultEvictor": {"nodeFit": True}}
FAILED = {"phase": "Failed"}
END_TO_END = {
    "tokens": "test_a_policy_cannot_take_the_operators_credentials",
    "authorities": "test_a_policy_cannot_take_the_operators_credentials",
    "background": "test_an_eviction_that_a_webhook_finishes_holds_its_limit_until_it_ends",
}


def retiring(*others):
    return World(node("a", taints=[taint()]), *(others or ["b"]))


def zones(*sizes, **options):
    world = World(*(node(f"n{n}", "64", zone=f"z{n}") for n in range(len(sizes))))
    return world.run(
        "web", {f"n{n}": size for n, size in enumerate(sizes)}, topologySpreadConstraints=[spread("web", **options)]
    )


def test_every_difference_has_a_test():
    end_to_end = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("*.py"))
    for difference in differences.WITH_SAFEGUARDS + differences.ALWAYS:
        here = f"test_{difference.name.replace('-', '_')}" in globals()
        assert here or re.search(rf"def {END_TO_END[difference.name]}\(", end_to_end)


def test_pacing():
    world = retiring().run("web", {"a": 9})
    assert (len(world.plan(TAINTS).moves), len(world.plan(TAINTS, **OFF).moves)) == (2, 9)


def test_last_ready():
    world = retiring().run("solo", {"a": 1}).run("pair", {"a": 2})
    assert evicted(world.plan(TAINTS, safeguards=UNPACED)) == ["pair-0"]


def test_forecast():
    world = World("a", "b").run("web", {"a": 2}, cpu="1300m", affinity=shapes.on_nodes(names.HOSTNAME, "a", weight=1))
    assert (reasons(world.plan(low())), evicted(world.plan(low(), **OFF))) == ({"NeedsSteering": 2}, ["web-0"])


def test_left_alone():
    world = (
        retiring().run("batch", {"a": 1, "b": 1}, restartPolicy="Never").run("pg", {"a": 1, "b": 1}, kind="Database")
    )
    world.run("db", {"a": 1, "b": 1}, kind="StatefulSet").pod("db-1")["metadata"]["labels"][names.REVISION_HASH] = "new"
    assert reasons(world.plan(TAINTS)) == {"BatchWork": 1, "UnknownOwner": 1, "Rollout": 1}
    assert len(world.plan(TAINTS, **OFF).moves) == 3


def test_owners():
    world = retiring().run("db", {"b": 1, "a": 3}, kind="StatefulSet")
    world.pod("db-0")["status"]["conditions"] = []
    assert (reasons(world.plan(TAINTS)), len(world.plan(TAINTS, **OFF).moves)) == ({"NoReplacement": 3}, 3)


def test_back_off():
    world = retiring().run("web", {"a": 2})
    world.history = History(backoffs={"default/ReplicaSet/web": Backoff(until=NOW + 1, count=1, cause="Returned")})
    assert (reasons(world.plan(TAINTS)), evicted(world.plan(TAINTS, NOW + 1))) == ({"BackedOff": 2}, ["web-0"])


def test_unhealthy_nodes():
    world = retiring("b", node("c", unschedulable=True), node("d", unschedulable=True)).run("web", {"a": 2})
    assert reasons(world.plan(TAINTS)) == {"NodesUnhealthy": 2}
    assert world.plan(TAINTS, safeguards={"maxUnhealthyNodes": "50%"}).moves


def test_other_actors():
    world = World(node("a", taints=[taint("karpenter.sh/disrupted")]), "b").run("web", {"a": 2})
    assert (reasons(world.plan(TAINTS)), len(world.plan(TAINTS, **OFF).moves)) == ({"TaintOfAnotherActor": 2}, 2)


def test_fewest():
    world = (
        World("a", "b").run("small", {"a": 8}, cpu="200m", priority=0).run("large", {"a": 2}, cpu="800m", priority=10)
    )
    assert (evicted(world.plan(low())), len(world.plan(low(), **OFF).moves)) == (["large-0"], 4)


def test_whole_nodes():
    world = (
        World("a", "b")
        .run("web", {"a": 6, "b": 1}, cpu="400m")
        .run("cache", {"b": 2}, volumes=[{"name": "x", "emptyDir": {}}])
    )
    assert reasons(world.plan(high(), steering=STEERING)) == {"NodeHeld": 1, "PodsWithLocalStorage": 2}
    assert evicted(world.plan(high(), **OFF)) == ["web-6"]


def test_opt_outs():
    assert reasons(retiring().run("web", {"a": 1}, annotations={names.SAFE_TO_EVICT: "false"}).plan(TAINTS, **OFF)) == {
        "OptedOut": 1
    }


def test_evict_annotation():
    world = retiring().run(
        "asks", {"a": 1}, annotations={names.EVICT: "", names.PREFER_NO_EVICTION: ""}, priority=2 * 10**9
    )
    world.run("declines", {"a": 1}, annotations={names.EVICT: "false"}, priority=2 * 10**9)
    world.run("mirror", {"a": 1}, annotations={names.EVICT: "true", names.MIRROR: "x"})
    world.run("going", {"a": 1}, metadata=terminating(), annotations={names.EVICT: "true"})
    evictor = {"noEvictionPolicy": "Mandatory", "labelSelector": shapes.selecting("other")}
    assert evicted(world.plan(TAINTS | {"DefaultEvictor": evictor}, **OFF)) == ["asks-0"]


def test_once():
    plan = retiring().run("web", {"a": 2}).plan(TAINTS | {"PodLifeTime": {"maxPodLifeTimeSeconds": 1}}, **OFF)
    assert evicted(plan) == ["web-0", "web-1"]


def test_ties():
    world = retiring().run("web", {"a": 3})
    world.pod("web-0")["metadata"]["annotations"][names.DELETION_COST] = "5"
    world.resources.reverse()
    assert evicted(world.plan(TAINTS, **OFF)) == ["web-1", "web-2", "web-0"]


def test_one_node():
    world = World(node("a", taints=[taint()])).run("web", {"a": 1}).run("job", {"a": 1}, FAILED)
    assert evicted(world.plan(TAINTS | {"RemoveFailedPods": {}}, **OFF)) == ["job-0"]


def test_disabled():
    resource = policy(TAINTS)
    resource["spec"]["profiles"][0]["plugins"]["deschedule"]["disabled"] = list(TAINTS)
    assert not cycle.plan(retiring().run("web", {"a": 2}).snapshot(), read_resource(resource), History(), NOW).moves


def test_budgets_seen():
    world = retiring().run("covered", {"a": 1}).run("bare", {"a": 1}).add(shapes.budget("covered"))
    assert evicted(world.plan(TAINTS | {"DefaultEvictor": {"ignorePodsWithoutPDB": True}}, **OFF)) == ["covered-0"]


def test_priority_class():
    world = (
        retiring()
        .run("web", {"a": 1}, priority=100)
        .add(shapes.resource("scheduling.k8s.io/v1", "PriorityClass", "high", value=100))
    )
    for name, expected in (("high", []), ("system-node-critical", ["web-0"])):
        assert (
            evicted(world.plan(TAINTS | {"DefaultEvictor": {"priorityThreshold": {"name": name}}}, **OFF)) == expected
        )


def test_fit():
    world = (
        retiring(node("b", "1"))
        .run("web", {"a": 3}, cpu="1")
        .run("pinned", {"a": 1}, cpu=None, volumes=shapes.mounting("data"))
    )
    assert evicted(world.add(*shapes.volume("data", zone="elsewhere")).plan(TAINTS | FIT, **OFF)) == ["web-0"]


def test_fit_scope():
    world = (
        retiring(node("b", "10m"), node("c", labels={"pool": "other"}))
        .run("web", {"a": 1})
        .run("job", {"a": 1}, FAILED)
    )
    assert evicted(world.plan(TAINTS | FIT | {"RemoveFailedPods": {}}, nodeSelector="!pool", **OFF)) == ["job-0"]


def test_soft_taints():
    for taints, tolerations in (
        ([taint("x", "PreferNoSchedule")], []),
        ([taint("x"), taint("y")], [{"operator": "Exists"}]),
    ):
        world = World("a", node("b", taints=taints)).run("web", {"a": 4}, cpu="700m", tolerations=tolerations)
        assert len(world.plan(low(), **OFF).moves) == len(world.plan(low() | FIT, **OFF).moves) == 1


def test_destinations():
    world = (
        World(node("a", "8"), "b")
        .run("huge", {"a": 2}, cpu="3")
        .run("choosy", {"a": 1}, nodeSelector={names.HOSTNAME: "a"})
    )
    assert not world.plan(low(), **OFF).moves


def test_source_order():
    world = World("a", "b", "idle").run("fat", {"a": 4}, cpu="650m", memory="2Gi").run("busy", {"b": 4}, cpu="950m")
    assert evicted(world.plan(low(), maxNoOfPodsToEvictTotal=1, **OFF)) == ["busy-0"]


def test_exact():
    world = World("a", node("b", "1")).run("web", {"a": 30}, cpu="130m").run("edge", {"b": 1}, cpu="550m")
    assert world.plan(low(55, 90), **OFF).moves and not world.plan(low(54.9, 90), **OFF).moves


def test_empty_pool():
    world = World(node("a", resources={GPU: "1"}), "b").run("web", {"a": 4}, cpu="700m")
    args = {"thresholds": {"cpu": 20, GPU: 20}, "targetThresholds": {"cpu": 60, GPU: 60}}
    assert evicted(world.plan({"LowNodeUtilization": args}, **OFF)) == ["web-0"]


def test_only_thresholding():
    world = (
        World("a", "b")
        .run("full", {"b": 40}, cpu="50m")
        .run("whole", {"a": 1}, cpu=None, resources={"requests": {"cpu": "1m"}})
    )
    world.run("none", {"a": 1}, cpu=None)
    only = {"evictionModes": ["OnlyThresholdingResources"]}
    assert evicted(world.plan(high(**only), **OFF)) == ["whole-0"]
    assert len(world.plan(high(**only, thresholds={"pods": 10}), **OFF).moves) == 2


def queried(**percent):
    world = World("a", "b", "c").run("web", {"a": 6})
    spec = {"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": "http://example.test"}}], **OFF}
    source = {"source": "Prometheus", "prometheus": {"query": "load"}}
    plugins = low(resource="MetricResource", metricsUtilization=source, evictionLimits={"node": 5})
    samples = {name: (Sample(NOW, NOW, {"MetricResource": value}),) for name, value in percent.items()}
    world.usage = Usage(prometheus={read_resource(policy(plugins, **spec)).queries[0].key: Readings(nodes=samples)})
    return world.plan(plugins, **spec)


def test_missing_readings():
    assert queried(a=90, b=5).moves and not queried(a=90, b=50).moves
    assert "leaves out c" in queried(a=90, b=5).notes[0].message


def test_one_per_reading():
    assert len(queried(a=99, b=0, c=0).moves) == 1


def test_spread_counts():
    world = zones(3, 3)
    for number in range(3):
        world.pod(f"web-{number}")["status"]["startTime"] = None
    assert not world.plan({SPREAD: {}, "DefaultEvictor": {"minPodAge": "1m"}}, **OFF).moves
    assert not zones(4, 2, skew=2).plan({SPREAD: {}}, **OFF).moves
    assert len(zones(3, 1, skew=2, minDomains=3).plan({SPREAD: {}}, **OFF).moves) == 1


def test_spread_order():
    world = zones(2, 0)
    world.pod("web-0")["spec"]["priority"], world.pod("web-1")["spec"]["priority"] = 1000, 0
    assert evicted(world.plan({SPREAD: {}}, **OFF)) == ["web-1"]
    assert len(zones(0, 4, 4, skew=2).plan({SPREAD: {}}, **OFF).moves) == 2


def test_anti_affinity():
    def with_a_namesake(rule):
        world = World("a", "b").run("web", {"a": 1}, affinity=rule).run("web", {"a": 1}, namespace="other")
        return evicted(world.plan({ANTI_AFFINITY: {"namespaces": {"include": ["default"]}}}, **OFF))

    assert (
        with_a_namesake(apart("web", namespaceSelector={}))
        == with_a_namesake(apart("web", namespaces=["other"]))
        == ["web-0"]
    )
    assert with_a_namesake(apart("web")) == with_a_namesake(apart("web", names.ZONE, namespaces=["other"])) == []


def test_terminating_peers():
    world = World("a", "b").run("web", {"a": 2}, affinity=apart("web"))
    world.pod("web-1")["metadata"] |= terminating()
    assert not world.plan({ANTI_AFFINITY: {}}, **OFF).moves


def test_preferred_fit():
    for cpu, expected in (("4", ["web-0"]), ("10m", [])):
        world = World("a", node("b", cpu), "c").run(
            "web", {"a": 1}, affinity=shapes.on_nodes(names.HOSTNAME, "b", weight=5)
        )
        assert evicted(world.plan({NODE_AFFINITY: {"nodeAffinityType": [shapes.PREFERRED]}}, **OFF)) == expected


def test_cordon():
    world = retiring(node("b", taints=[taint(names.UNSCHEDULABLE_TAINT)]), "c").run("web", {"a": 1, "b": 1})
    for included, expected in (([], ["web-0"]), ([names.UNSCHEDULABLE_TAINT], ["web-1"])):
        assert evicted(world.plan({next(iter(TAINTS)): {"includedTaints": included}}, **OFF)) == expected


def test_unscheduled():
    world = World("a", "b").run("stuck", {"": 1})
    assert evicted(world.plan({"PodLifeTime": {"states": ["Pending"]}}, **OFF)) == ["stuck-0"]
    assert not world.plan({"PodLifeTime": {"maxPodLifeTimeSeconds": 1}}, **OFF).moves


def test_lost_nodes():
    world = World("a", "b").run("job", {"gone": 1}, FAILED)
    assert (evicted(world.plan({"RemoveFailedPods": {}})), evicted(world.plan({"RemoveFailedPods": {}}, **OFF))) == (
        ["job-0"],
        [],
    )


def test_starting():
    world = World("a", "b").run("web", {"a": 2}, {"startTime": timestamp(NOW - 5), "conditions": []})
    assert [len(world.plan({"RemoveDuplicates": {}}, **rules).moves) for rules in ({}, OFF)] == [0, 1]


def test_kept_nodes():
    world = World("a", "b").run("web", {"a": 1, "b": 6}, cpu="300m")
    world.resources[0]["metadata"]["annotations"] = {names.SCALE_DOWN_DISABLED: "true"}
    assert [len(world.plan(high(), steering=STEERING, **rules).moves) for rules in ({}, OFF)] == [0, 1]


def test_top_level_owners():
    world = World("a", "b").run("web", {"a": 2})
    replica_set = next(resource for resource in world.resources if resource["kind"] == "ReplicaSet")
    replica_set["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "web", "controller": True}]
    plans = [world.plan({"RemoveDuplicates": {"excludeOwnerKinds": [kind]}}, **OFF) for kind in ("Deployment", "Job")]
    assert [len(plan.moves) for plan in plans] == [0, 1]
