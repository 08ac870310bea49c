import pytest

from descheduler_operator.cluster import names
from descheduler_operator.controller.annotation_warnings import warnings
from descheduler_operator.policy.base import Choice
from descheduler_operator.policy.status import timestamp
from tests.support.shapes import resource
from tests.support.world import NOW, OFF, UNPACED, World, evicted, reasons

# NOW is a Friday, 08:00 in UTC.
OLD, SCHEDULED = {"PodLifeTime": {"maxPodLifeTimeSeconds": 3600}}, {"RestartOnSchedule": {}}
PLACES = ["Pod", "Deployment", "Namespace"]


def annotated(**by_kind):
    """The Deployment `web`, and one of the same name in another namespace."""
    world = World("a", "b").run("web", {"a": 1, "b": 1}, annotations=by_kind.get("Pod", {}))
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "web", "controller": True}
    world.named("ReplicaSet", "web")["metadata"] |= {
        "ownerReferences": [owner],
        "annotations": by_kind.get("ReplicaSet", {}),
    }
    for version, kind, name, namespace in (
        ("apps/v1", "Deployment", "web", "default"),
        ("v1", "Namespace", "default", None),
    ):
        world.add(resource(version, kind, name, namespace))
        world.resources[-1]["metadata"]["annotations"] = by_kind.get(kind, {})
    return world.run("web", {"a": 1, "b": 1}, namespace="other")


def going(world, plugins, **spec):
    plan = world.plan(plugins, **{"safeguards": UNPACED | {"singleReplica": "Evict"}} | spec)
    return {move.pod.namespace for move in plan.moves}, plan


@pytest.mark.parametrize("rules", [{}, OFF])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("key", "value", "reason", "until"),
    [
        (names.DO_NOT_EVICT, "true", "OptedOut", None),
        (names.DO_NOT_EVICT, timestamp(NOW + 60), "OptedOut", NOW + 60),
        (names.DO_NOT_EVICT, timestamp(NOW), None, None),
        (names.DO_NOT_EVICT, "until Monday", "OptedOut", None),
        (names.PROTECT_DURING, "Mon-Fri 09:00-18:00 Europe/Paris", "ProtectedHours", NOW + 9 * 3600),
        (names.PROTECT_DURING, "Mon-Fri 09:00-18:00 America/New_York", None, None),
        (names.PROTECT_DURING, "x" * 200_000, "UnreadableAnnotation", None),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_protection_holds_the_teams_own_pods_and_no_others(key, value, reason, until, place, rules):
    namespaces, plan = going(annotated(**{place: {key: value}}), OLD, **rules)
    assert namespaces == ({"other"} if reason else {"other", "default"})
    assert [(s.refusal.reason, s.refusal.until) for s in plan.spared] == ([(reason, until)] * 2 if reason else [])


def test_any_protection_wins():
    world = annotated(
        Pod={names.DO_NOT_EVICT: "false", names.RESTART_SCHEDULE: "0 7 * * *"}, Deployment={names.DO_NOT_EVICT: "true"}
    )
    assert reasons(world.plan(SCHEDULED)) == {"OptedOut": 2}


def test_a_stale_copy_on_a_replica_set_counts_for_nothing():
    world = annotated(ReplicaSet={names.DO_NOT_EVICT: "maybe", names.RESTART_SCHEDULE: "0 7 * * *"})
    assert going(world, OLD)[0] == {"default", "other"} and not going(world, SCHEDULED)[0]
    assert not list(warnings(world.snapshot().records, []))


def test_a_cron_job_protects_the_pods_of_its_jobs():
    cron_job = resource("batch/v1", "CronJob", "nightly", "default")
    job = resource("batch/v1", "Job", "run", "default", spec={"template": {"metadata": {}, "spec": {}}})
    job["metadata"]["ownerReferences"] = [
        {"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "uid": "n", "controller": True}
    ]
    world = World("a", cron_job).place(job, {"a": 1})
    assert evicted(world.plan(OLD, **OFF)) == ["run-0"]
    cron_job["metadata"]["annotations"] = {names.DO_NOT_EVICT: "true"}
    assert reasons(world.plan(OLD, **OFF)) == {"OptedOut": 1}


@pytest.mark.parametrize("place", PLACES)
def test_a_schedule_restarts_the_pods_that_are_older_than_its_due_time(place):
    world = annotated(**{place: {names.RESTART_SCHEDULE: "0 7 * * *"}})
    world.pod("web-1")["metadata"]["creationTimestamp"] = timestamp(NOW - 3600)
    (move,) = going(world, SCHEDULED)[1].moves
    assert move.pod.key == "default/web-0" and move.intent == "restart" and timestamp(NOW - 3600) in move.reason


@pytest.mark.parametrize(
    ("schedule", "args", "is_due"),
    [
        ("0 4 * * *", {}, True),
        ("59 3 * * *", {}, False),
        ("59 3 * * *", {"startingDeadlineSeconds": 86400}, True),
        ("1 8 * * *", {}, False),
        ("0 7 * * *", {"namespaces": {"include": ["other"]}}, False),
        ("0 0 */31 2 1#5", {"startingDeadlineSeconds": 604800}, False),
    ],
)
def test_a_schedule_works_within_its_deadline_and_where_it_is_delegated(schedule, args, is_due):
    world = annotated(Deployment={names.RESTART_SCHEDULE: schedule})
    assert going(world, {"RestartOnSchedule": args})[0] == ({"default"} if is_due else set())


@pytest.mark.parametrize(("nearest", "spared"), [("0 22 * * *", {}), ("nightly", {"UnreadableAnnotation": 2})])
def test_the_nearest_schedule_wins_even_when_it_is_unreadable(nearest, spared):
    world = annotated(Deployment={names.RESTART_SCHEDULE: nearest}, Namespace={names.RESTART_SCHEDULE: "0 7 * * *"})
    namespaces, plan = going(world, SCHEDULED)
    assert (namespaces, reasons(plan)) == (set(), spared)


def test_a_namespaces_schedule_passes_batch_work_by():
    world = annotated(Namespace={names.RESTART_SCHEDULE: "0 7 * * *"}).run("batch", {"a": 1}, restartPolicy="Never")
    assert evicted(world.plan(SCHEDULED, **OFF)) == ["web-0", "web-1"]


@pytest.mark.parametrize("place", PLACES)
def test_the_object_with_an_unreadable_value_gets_one_warning(place):
    (notice,) = warnings(annotated(**{place: {names.PROTECT_DURING: "9 to 5"}}).snapshot().records, [])
    assert (notice.about.kind, notice.reason, notice.warning) == (place, "UnreadableAnnotation", True)
    assert "Mon-Fri 09:00-18:00 America/New_York" in notice.message


def test_a_schedule_that_no_policy_serves_gets_a_warning():
    records = annotated(Deployment={names.RESTART_SCHEDULE: "0 7 * * *"}).snapshot().records
    assert [notice.reason for notice in warnings(records, [Choice(include=["other"])])] == ["ScheduleNotEnabled"]
    assert not list(warnings(records, [Choice()]))
