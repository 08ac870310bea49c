"""What each kind of owner does after an eviction, as plans show it."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.owners.base import Due, When
from descheduler_operator.owners.model import outlook, succession_in
from descheduler_operator.planning.plan import Plan
from descheduler_operator.reporting import explain
from descheduler_operator.sandbox.objects import job
from tests.support.flights import with_sent
from tests.support.kubevirt import ALLOW_MACHINES, launcher, machine
from tests.support.shapes import TAINTS, budget, resource
from tests.support.workloads import IGNORE_DISRUPTION, on_exit
from tests.support.world import NOW, UNPACED, World, evicted, reasons, retiring, terminating

UNREADY = [{"type": "Ready", "status": "False"}]
LIFETIME = {"PodLifeTime": {"maxPodLifeTimeSeconds": 3600}}
ASKS = {names.EVICT: "true"}


def cluster():
    return World(retiring("old"), "b", "c")


def fate(world, name, plugins=TAINTS, **safeguards):
    plan = world.plan(plugins, safeguards=UNPACED | safeguards)
    if name in evicted(plan):
        return "evicted"
    return next(spared.refusal.reason.value for spared in plan.spared if spared.pod.name == name)


def said(world, name):
    snapshot = world.snapshot()
    return succession_in(snapshot, snapshot.of_kind("Pod")[f"default/{name}"])


def stateful(spec=None, **options):
    return cluster().run("db", {"b": 2, "old": 1}, kind="StatefulSet", spec=spec or {}, **options)


@pytest.mark.parametrize("trouble", ["unready", "terminating", "missing", "failed"])
@pytest.mark.parametrize(("policy", "expected"), [("OrderedReady", "NoReplacement"), ("Parallel", "evicted")])
def test_an_ordered_pod_stays_behind_any_lower_pod_that_is_not_well(trouble, policy, expected):
    world = stateful({"podManagementPolicy": policy}, annotations=ASKS)
    first = world.pod("db-0")
    if trouble == "missing":
        world.resources.remove(first)
    first["metadata"] |= terminating() if trouble == "terminating" else {}
    first["status"] |= {"unready": {"conditions": UNREADY}, "failed": {"phase": "Failed"}}.get(trouble, {})
    assert fate(world, "db-2") == expected


def test_ordered_pods_go_one_at_a_time():
    for policy, expected in (("OrderedReady", 1), ("Parallel", 2)):
        world = cluster().run("db", {"old": 2, "b": 2}, kind="StatefulSet", spec={"podManagementPolicy": policy})
        assert len(world.plan(TAINTS, safeguards=UNPACED).moves) == expected


def test_an_ordered_pod_only_waits_while_our_own_move_holds_it_up():
    world = cluster().run("db", {"old": 2, "b": 2}, kind="StatefulSet")
    (move,) = world.plan(TAINTS, safeguards=UNPACED).moves
    world.history = with_sent(move)
    world.pod("db-0")["metadata"] |= terminating()
    assert (move.pod.name, fate(world, "db-1")) == ("db-0", "OneAtATime")


def test_a_pod_that_is_being_scaled_away_is_not_moved():
    assert fate(stateful({"replicas": 2}), "db-2") == "NoReplacement"


def partition(number):
    return {"rollingUpdate": {"partition": number}}


@pytest.mark.parametrize(
    ("strategy", "revision", "expected"),
    [
        ({"type": "OnDelete"}, "r1", "WouldChangeRevision"),
        ({"type": "OnDelete"}, "r2", "evicted"),
        (partition(3), "r1", "evicted"),
        (partition(3), "r2", "WouldChangeRevision"),
        (partition(2), "r1", "WouldChangeRevision"),
        ({"type": "RollingUpdate"}, "r1", "WouldChangeRevision"),
    ],
)
def test_a_pod_that_would_come_back_at_another_revision_stays_even_during_rollouts(strategy, revision, expected):
    world = stateful({"updateStrategy": strategy}, labels={names.REVISION_HASH: revision})
    world.named("StatefulSet", "db")["status"] = {"currentRevision": "r1", "updateRevision": "r2"}
    assert fate(world, "db-2", moveDuringRollouts=True) == expected


@pytest.mark.parametrize(("cpu", "expected"), [("1", "evicted"), ("5", "NoPlace")])
def test_the_annotation_allows_a_new_revision_which_must_then_fit(cpu, expected):
    world = stateful({"updateStrategy": {"type": "OnDelete"}}, labels={names.REVISION_HASH: "r1"}, annotations=ASKS)
    stateful_set = world.named("StatefulSet", "db")
    stateful_set["status"] = {"currentRevision": "r1", "updateRevision": "r2"}
    stateful_set["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu
    assert fate(world, "db-2") == expected


def test_a_replica_set_that_was_edited_in_place_holds_a_revision_too():
    world = cluster().run("web", {"old": 1, "b": 1})
    replica_set = world.named("ReplicaSet", "web")
    replica_set["metadata"]["generation"] = 2
    assert fate(world, "web-0") == "evicted"
    replica_set["spec"]["template"]["spec"]["containers"][0]["image"] = "example.test/app:2"
    assert fate(world, "web-0") == "WouldChangeRevision"


def test_a_daemon_pod_of_an_older_template_is_not_restarted():
    world = cluster().run("agent", {"b": 1, "c": 1}, kind="DaemonSet", labels={names.DAEMON_POD_GENERATION: "1"})
    plugins = LIFETIME | {"DefaultEvictor": {"evictDaemonSetPods": True}}
    for generation, expected in (("1", "evicted"), ("2", "WouldChangeRevision")):
        world.named("DaemonSet", "agent")["metadata"]["annotations"] = {names.DAEMON_SET_GENERATION: generation}
        assert fate(world, "agent-0", plugins) == expected
    world.named("DaemonSet", "agent")["status"] = {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2}
    assert fate(world, "agent-0", plugins) == "evicted"


def batch(spec, status=None, pods=1, **template):
    return cluster().place(
        job("work", spec={"parallelism": pods, **spec}, **template) | {"status": status or {}}, {"b": pods}
    )


def rules(*each):
    return {"podFailurePolicy": {"rules": list(each)}}


@pytest.mark.parametrize(
    ("spec", "status", "expected"),
    [
        ({}, {"failed": 5}, "evicted"),
        ({}, {"failed": 6}, "WouldFailJob"),
        ({"backoffLimit": 1}, {"uncountedTerminatedPods": {"failed": ["uid"]}}, "WouldFailJob"),
        ({"backoffLimit": 0, **rules(IGNORE_DISRUPTION)}, {}, "evicted"),
        ({"backoffLimit": 0, **rules(on_exit("FailJob", "In", 42), IGNORE_DISRUPTION)}, {}, "evicted"),
        (rules(on_exit("FailJob", "In", 137), IGNORE_DISRUPTION), {}, "WouldFailJob"),
        ({"backoffLimit": 0, **rules(on_exit("Ignore", "In", 143))}, {}, "WouldFailJob"),
        (rules(IGNORE_DISRUPTION | {"action": "FailIndex"}), {}, "WouldFailJob"),
        ({"backoffLimitPerIndex": 0}, {}, "WouldFailJob"),
        ({"backoffLimitPerIndex": 1}, {"failed": 20}, "evicted"),
    ],
)
def test_a_pod_whose_eviction_would_fail_its_job_stays(spec, status, expected):
    assert fate(batch(spec, status), "work-0", LIFETIME) == expected


def test_an_unreadable_job_is_not_taken_for_one_that_is_gone():
    assert fate(batch({"backoffLimit": "none"}), "work-0", LIFETIME) == "NoReplacement"


def test_an_index_counts_its_own_failures():
    world = batch({"backoffLimitPerIndex": 2}, annotations={names.INDEX_FAILURES: "2"})
    assert fate(world, "work-0", LIFETIME) == "WouldFailJob"


def test_several_evictions_share_a_jobs_retries():
    plan = batch({"backoffLimit": 2}, pods=4).plan(LIFETIME, safeguards=UNPACED)
    assert (len(plan.moves), reasons(plan)) == (2, {"OneAtATime": 2})


def test_an_eviction_that_the_job_has_yet_to_count_takes_a_retry():
    world = batch({"backoffLimit": 1}, pods=2)
    (move,) = world.plan(LIFETIME, safeguards=UNPACED).moves
    world.history = with_sent(move)
    assert (move.pod.name, fate(world, "work-1", LIFETIME)) == ("work-0", "OneAtATime")


def test_explain_tells_what_the_owner_would_do():
    def told(world):
        snapshot = world.snapshot()
        subject = explain.find_pod(snapshot, "default/work-0")
        return dict(explain.pod(snapshot, Plan(), subject, NOW))["If it is evicted"]

    assert told(batch({"backoffLimit": 3}, {"failed": 1})) == [
        "Its owner would replace it without waiting for it to stop, after up to 20 s.",
        "That would take one of its Job's retries, of 2 left.",
    ]
    assert "Its Job would fail: no retry is left under backoffLimit." in told(batch({"backoffLimit": 0}))


def test_a_stopping_pod_that_is_yet_to_count_as_failed_takes_a_retry():
    world = batch({"backoffLimit": 1, "podReplacementPolicy": "Failed"}, pods=2)
    world.pod("work-1")["metadata"] |= terminating()
    assert fate(world, "work-0", LIFETIME) == "WouldFailJob"


@pytest.mark.parametrize(
    "world",
    [batch({"backoffLimit": 0}, annotations=ASKS), batch({}, {"succeeded": 1})],
    ids=["asks to be ended", "work queue"],
)
def test_a_pod_that_no_job_will_replace_is_only_removed(world):
    (move,) = world.plan(LIFETIME).moves
    assert (move.intent.name, move.expected) == ("CLEAN_UP", ())


def test_a_job_waits_longer_after_each_failure():
    assert [said(batch({"backoffLimit": 99}, {"failed": n}), "work-0").delay for n in (0, 2, 50)] == [10, 40, 600]


def with_machine(*arguments, annotations=None, **status):
    pod = launcher("vm", "uid", nodeName="old")
    pod["metadata"] |= {"name": "launcher"}
    pod["metadata"]["annotations"] |= annotations or {}
    pod["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return cluster().add(pod, machine("vm", "old", *arguments, **status), budget("vm", minAvailable=1))


@pytest.mark.parametrize(
    ("strategy", "migratable", "expected"),
    [
        ("LiveMigrate", True, "evicted"),
        ("LiveMigrateIfPossible", True, "evicted"),
        ("LiveMigrate", False, "NoReplacement"),
        ("LiveMigrateIfPossible", False, "WouldStopMachine"),
        ("External", True, "WouldStopMachine"),
        ("None", True, "WouldStopMachine"),
        (None, True, "WouldStopMachine"),
    ],
)
def test_only_a_machine_that_would_migrate_is_evicted(strategy, migratable, expected):
    assert fate(with_machine(strategy, migratable), "launcher", **ALLOW_MACHINES) == expected


def test_a_machine_needs_its_kind_named_and_nothing_allows_its_shutdown():
    assert fate(with_machine(), "launcher") == "UnknownOwner"
    lenient = ALLOW_MACHINES | {"singleReplica": "Evict", "moveBatchPods": True}
    assert fate(with_machine("None", annotations=ASKS), "launcher", **lenient) == "WouldStopMachine"


@pytest.mark.parametrize("status", [{"evacuationNodeName": "old"}, {"migrationState": {}}, {"nodeName": "b"}])
def test_a_machine_that_is_migrating_is_left_to_it(status):
    assert fate(with_machine(**status), "launcher", **ALLOW_MACHINES) == "NoReplacement"


def test_a_machine_that_we_cannot_read_stays():
    world = with_machine()
    world.resources.remove(world.named("VirtualMachineInstance", "vm"))
    assert fate(world, "launcher", **ALLOW_MACHINES) == "WouldStopMachine"


def test_a_machine_cannot_migrate_to_its_own_node():
    world = with_machine()
    world.resources[:3] = World("old").resources
    world.pod("launcher")["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    assert said(world, "launcher").when is When.BEFORE_EXIT
    assert fate(world, "launcher", LIFETIME, **ALLOW_MACHINES) == "NoPlace"


@pytest.mark.parametrize(
    ("labels", "annotations", "expected"),
    [
        ({names.LEADER_WORKER_SET: "llm"}, {names.LEADER_WORKER_SIZE: "4"}, "Gang"),
        ({names.LEADER_WORKER_SET: "llm"}, {names.LEADER_WORKER_SIZE: "1"}, "evicted"),
        ({names.LEADER_WORKER_SET: "llm"}, ASKS, "evicted"),
        ({names.KUEUE_GROUP: "group"}, {names.KUEUE_GROUP_SIZE: "2"}, "Gang"),
        ({names.KUEUE_QUEUE: "queue", names.KUEUE_POD_SET: "main"}, {}, "evicted"),
        ({names.COSCHEDULING_GROUP: "group"}, {}, "Gang"),
        ({names.RAY_NODE_TYPE: "head"}, {}, "Gang"),
        ({}, {names.POD_GROUP: "needs-2"}, "Gang"),
        ({}, {names.POD_GROUP: "needs-1"}, "evicted"),
        ({}, {names.POD_GROUP: "podgroup-needs-2"}, "Gang"),
        ({}, {names.VOLCANO_GROUP: "unread"}, "Gang"),
        ({}, {names.POD_GROUP: "podgroup-unread"}, "evicted"),
    ],
)
def test_a_member_of_a_gang_stays(labels, annotations, expected):
    world = cluster().run("web", {"old": 1, "b": 1}, labels=labels, annotations=annotations)
    for name in ("needs-1", "needs-2", "podgroup-needs-2"):
        spec = {"minMember": int(name[-1])}
        world.add(resource("scheduling.volcano.sh/v1beta1", "PodGroup", name, "default", spec=spec))
    assert fate(world, "web-0") == expected


@pytest.mark.parametrize(
    ("pods", "metadata", "labels", "expected"),
    [
        (1, {"ownerReferences": [{"kind": "JobSet", "name": "set", "controller": True}]}, {}, "Gang"),
        (1, {}, {names.JOB_SET: "set", names.JOB_SET_JOBS: "1"}, "evicted"),
        (2, {}, {names.JOB_SET: "set", names.JOB_SET_JOBS: "1"}, "Gang"),
        (2, {"labels": {names.KUEUE_QUEUE: "queue"}}, {}, "Gang"),
        (1, {"labels": {names.KUEUE_QUEUE: "queue"}}, {}, "evicted"),
    ],
)
def test_jobs_that_run_together_are_a_gang(pods, metadata, labels, expected):
    world = batch({}, pods=pods, labels=labels)
    world.named("Job", "work")["metadata"] |= metadata
    assert fate(world, "work-0", LIFETIME) == expected


def test_follow_up_learns_when_a_replacement_is_no_longer_due():
    def after_eviction(world, name):
        records = world.snapshot().records
        pod = records["Pod"].pop(f"default/{name}")
        return outlook(records, "default", pod.owner, name, list(records["Pod"].values())).due

    world = cluster().run("web", {"b": 2})
    assert after_eviction(world, "web-0") is Due.YES
    world.named("ReplicaSet", "web")["spec"]["replicas"] = 1
    assert after_eviction(world, "web-0") is Due.NO
    world.resources.remove(world.named("ReplicaSet", "web"))
    assert after_eviction(world, "web-0") is Due.NO
    world.pod("web-0")["metadata"]["ownerReferences"] = [{"apiVersion": "example.test/v1", "kind": "ReplicaSet"}]
    assert after_eviction(world, "web-0") is Due.UNKNOWN
    failed = {"conditions": [{"type": "FailureTarget", "status": "True"}]}
    for ended in (batch({"suspend": True}), batch({}, failed), batch({"completions": 1}, {"succeeded": 1})):
        assert after_eviction(ended, "work-0") is Due.NO
