"""Which pods go by a surge, and what says "never two at once"."""

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.planning.context import Options
from descheduler_operator.sandbox.objects import node
from tests.support import shapes
from tests.support.deployments import HASH, deployed
from tests.support.shapes import TAINTS, resource, taint
from tests.support.world import World, reasons, retiring

ALWAYS = {"alwaysSurge": True}
ONE_POD = {"hard": {"pods": "2"}}
BY_HASH = {names.TEMPLATE_HASH: HASH}

# Each with its options for the Deployment, and other objects.
OBJECTIONS = {
    "strategy is Recreate": ({"spec": {"strategy": {"type": "Recreate"}}}, []),
    "maxSurge is 0": ({"spec": {"strategy": {"rollingUpdate": {"maxSurge": "0%", "maxUnavailable": 1}}}}, []),
    "only one node can mount": ({"volumes": shapes.mounting("disk")}, shapes.volume("disk")),
    "Service web": ({}, [resource("v1", "Service", "web", "default", spec={"selector": BY_HASH})]),
    "NetworkPolicy default/web": (
        {},
        [
            resource(
                "networking.k8s.io/v1",
                "NetworkPolicy",
                "web",
                "default",
                spec={"podSelector": {"matchLabels": BY_HASH}},
            )
        ],
    ),
    "ResourceQuota full": (
        {},
        [resource("v1", "ResourceQuota", "full", "default", spec=ONE_POD, status=ONE_POD | {"used": {"pods": "2"}})],
    ),
}
VOLUMES_TOO = TAINTS | {"DefaultEvictor": {"ignorePvcPods": False}}


def surges(plan):
    return [move.surge for move in plan.moves]


def web(layout, options=None, others=()):
    return deployed(World(retiring("a"), "b", *others), "web", layout, **options or {})


@pytest.mark.parametrize("safeguards", [{"singleReplica": "Surge"}, ALWAYS])
@pytest.mark.parametrize("why", OBJECTIONS)
def test_an_only_pod_stays_where_two_may_not_run_at_once(why, safeguards):
    plan = web({"a": 1}, *OBJECTIONS[why]).plan(VOLUMES_TOO, safeguards=safeguards)
    assert reasons(plan) == {"SurgeUnsafe": 1} and why in plan.spared[0].refusal.detail


@pytest.mark.parametrize("why", OBJECTIONS)
def test_one_of_several_is_evicted_instead(why):
    assert surges(web({"a": 1, "b": 1}, *OBJECTIONS[why]).plan(VOLUMES_TOO, safeguards=ALWAYS)) == [False]


@pytest.mark.parametrize(
    ("options", "others"),
    [
        ({"spec": {"paused": True}}, []),
        ({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}, []),
        ({"volumes": shapes.mounting("disk")}, shapes.volume("disk", mode="ReadWriteMany")),
    ],
)
def test_nothing_else_about_a_deployment_is_in_the_way(options, others):
    assert surges(web({"a": 1}, options, others).plan(VOLUMES_TOO, safeguards=ALWAYS)) == [True]


@pytest.mark.parametrize(("safeguards", "surge"), [({"singleReplica": "Surge"}, False), (ALWAYS, True)])
def test_only_always_surge_goes_beyond_a_workloads_last_pod(safeguards, surge):
    assert surges(web({"a": 1, "b": 1}).plan(TAINTS, safeguards=safeguards)) == [surge]


@pytest.mark.parametrize("options", [Options(can_surge=False), Options(forbidden=frozenset({"NetworkPolicy"}))])
def test_it_takes_the_rights_to_patch_pods_and_to_see_what_selects_them(options):
    assert reasons(web({"a": 1}).plan(TAINTS, options=options, safeguards=ALWAYS)) == {"SurgeUnsafe": 1}


def test_a_pod_that_keeps_its_own_replacement_out_is_evicted_instead():
    world = World(node("a", zone="x", taints=[taint()]), node("b", zone="x"), node("c", "100m", zone="y"))
    deployed(world, "web", {"a": 1, "b": 1, "c": 1}, topologySpreadConstraints=[shapes.spread("web")])
    assert surges(world.plan(TAINTS, safeguards=ALWAYS)) == [False]


@pytest.mark.parametrize(("healthy", "planned"), [(2, [True]), (1, [])])
def test_a_budget_holds_a_surge_only_if_one_more_pod_would_not_satisfy_it(healthy, planned):
    status = {"disruptionsAllowed": 0, "currentHealthy": healthy, "desiredHealthy": 2}
    world = web({"a": 1, "b": 1}, others=[shapes.budget("web", status=status)])
    assert surges(world.plan(TAINTS, safeguards=ALWAYS)) == planned


def test_a_stateful_sets_only_pod_stays():
    plan = (
        World(retiring("a"), "b")
        .run("db", {"a": 1}, kind="StatefulSet")
        .plan(TAINTS, safeguards={"singleReplica": "Surge"})
    )
    assert reasons(plan) == {"SurgeUnsafe": 1} and "a StatefulSet" in plan.spared[0].refusal.detail
