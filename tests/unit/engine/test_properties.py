"""What holds of every plan, on generated clusters."""

import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from descheduler_operator.ledger.history import Account, History
from tests.support import generated, shapes
from tests.support.world import World

limits = st.none() | st.integers(0, 6)
seeds = st.integers(0, 10**6)


def disordered(rng):
    nodes, workloads, layout = generated.disordered(rng)
    world = World(*nodes)
    for workload in workloads:
        world.place(workload, layout[workload["metadata"]["name"]])
    return world, layout


@settings(max_examples=150)
@given(seeds, limits, limits, limits, st.sampled_from([1, 3, "25%", "100%"]), st.booleans(), st.booleans())
def test_no_plan_passes_a_limit_a_budget_or_a_nodes_room(
    number, total, per_node, per_namespace, unavailable, steers, restarts
):
    rng = random.Random(number)
    world, layout = disordered(rng)
    allowed = {app: rng.randint(0, 2) for app in layout if rng.random() < 0.4}
    world.add(
        *(
            shapes.budget(app, status={"disruptionsAllowed": n, "currentHealthy": 1, "desiredHealthy": 1})
            for app, n in allowed.items()
        )
    )
    for pod in (resource for resource in world.resources if resource["kind"] == "Pod" and rng.random() < 0.1):
        pod["status"]["conditions"] = []
    plan = world.plan(
        generated.EVERY_STRATEGY | ({"PodLifeTime": {"maxPodLifeTimeSeconds": 1}} if restarts else {}),
        maxNoOfPodsToEvictTotal=total,
        maxNoOfPodsToEvictPerNode=per_node,
        maxNoOfPodsToEvictPerNamespace=per_namespace,
        safeguards={"maxUnavailablePerWorkload": unavailable},
        steering=shapes.STEERING if steers else {},
    )

    pods, snapshot = [move.pod for move in plan.moves], world.snapshot()
    assert len({pod.uid for pod in pods}) == len(pods)
    for limit, counts in (
        (total, [len(pods)]),
        (per_namespace, [len(pods)]),
        (per_node, Counter(p.node for p in pods).values()),
    ):
        assert limit is None or max(counts, default=0) <= limit
    for app, placed in layout.items():
        desired, taken = sum(placed.values()), sum(pod.ready for pod in pods if pod.owner.name == app)
        ready = sum(pod.ready for pod in snapshot.pods.records if pod.owner.name == app)
        most = unavailable if isinstance(unavailable, int) else max(1, desired * int(unavailable[:-1]) // 100)
        assert taken <= allowed.get(app, taken)
        assert taken == 0 or (ready - taken >= 1 and desired - (ready - taken) <= most)
        assert sum(not pod.ready for pod in pods if pod.owner.name == app) <= most
    booked = {move.pod.uid: move.booked for move in plan.moves}
    for node in snapshot.nodes.records:
        held = sum(
            pod.template.asks["cpu"] for pod in snapshot.pods.records if booked.get(pod.uid, pod.node) == node.name
        )
        assert held <= node.allocatable["cpu"]


@settings(max_examples=100)
@given(seeds, st.booleans())
def test_with_every_strategy_on_a_cluster_settles(number, steers):
    world, layout = disordered(random.Random(number))
    pods, moved, quiet = sum(sum(placed.values()) for placed in layout.values()), 0, 0
    while quiet < 2:
        plan = world.plan(generated.EVERY_STRATEGY, steering=shapes.STEERING if steers else {})
        assert plan.summary and all(move.pod.node not in move.expected for move in plan.moves)
        world.history = History(accounts={"default": Account(goals=plan.goals)})
        moved, quiet = moved + world.carry_out(plan), 0 if plan.moves else quiet + 1
        assert moved <= 2 * pods


@settings(max_examples=40)
@given(seeds, st.booleans())
def test_the_order_of_the_input_changes_nothing(number, guarded):
    rng = random.Random(number)
    world, _ = disordered(rng)

    def decide():
        return [
            (m.pod.name, m.strategy, m.expected)
            for m in world.plan(generated.EVERY_STRATEGY, safeguards={"enabled": guarded}).moves
        ]

    before = decide()
    rng.shuffle(world.resources)
    assert decide() == before
