"""`drain --dry-run` and `simulate --lose`, each beside the event itself, on generated clusters."""

import asyncio
import math
import random
import signal
import time
from collections import Counter

from descheduler_operator.cli import live
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller import draining
from descheduler_operator.engine import news
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.simulation.drain import forecast
from descheduler_operator.simulation.loss import lose
from tests.support import mixed
from tests.support.cluster import PODS

NODES = [f"n{number:02}" for number in range(6)]


def test_a_drain_and_then_the_loss_of_a_zone_go_as_foreseen(cluster, thorough):
    drains, losses = Counter(), []
    for seed in range(100) if thorough else (5, 6):  # one drain finishes, and one does not
        rng = random.Random(seed)
        mixed.lay_out(cluster, mixed.generate(rng, len(NODES), rng.uniform(0.3, 0.85)))
        print(f"seed {seed}")
        chosen = rng.sample(NODES, rng.choice([1, 1, 2]))
        drains[drain(cluster, DrainSpec.of(chosen, deletes_local_data=True, allows_gaps=rng.random() < 0.8))] += 1
        cluster.kubectl("uncordon", *chosen)
        mixed.come_to_rest(cluster)
        losses.append(lose_nodes(cluster, NODES[rng.randrange(3) :: 3], rng))
        cluster.clear()
    foreseen, pending = map(sum, zip(*losses, strict=True))
    print(f"Drains, by whether they were said to finish and whether they did: {dict(drains)}")
    print(f"Pending: {foreseen} foreseen, {pending} live; by error: {dict(Counter(a - b for a, b in losses))}")
    assert not drains[True, False] and drains[False, True] <= math.ceil(drains.total() / 20)
    assert pending and (not thorough or (drains[True, True] and drains[False, False]))
    assert abs(foreseen - pending) <= max(3, pending / 20)  # in one cluster, the order of arrival tells


def connected(cluster, work):
    async def run():
        async with Api.connect(Target(str(cluster.plane.kubeconfig))) as api:
            return await work(api)

    return asyncio.run(run())


async def read(api):
    return Snapshot(await live.records(api), version=await api.minor_version())


def drain(cluster, spec):
    """Whether it was said to finish, and whether it did. It runs whatever was said, which the command would not do."""
    before = {pod.uid for pod in cluster.kubelets.pods}
    said = forecast(connected(cluster, read), spec, time.time())
    eager = spec.model_copy(update={"interval": "1s"})
    result = connected(cluster, lambda api: draining.drain(api, eager, [Impatience().hear], 180))
    mixed.come_to_rest(cluster, 0.5)
    pods = cluster.kubelets.pods
    finished = all(pod.node not in spec.nodes and (pod.node or pod.uid in before) for pod in pods)
    reasons = (sorted({each.refusal.message for each in side.blockers}) for side in (said, result))
    print(f"  drain: said {said.finishes}, finished {finished}, {len(said.moves)} moves", *reasons)
    assert not any(pod.detached for pod in pods)
    return said.finishes, finished


class Impatience:
    """A drain would wait without end for a disruption budget, so it is interrupted after a few plans in vain."""

    def __init__(self):
        self._under_way, self._in_vain = set(), 0

    def hear(self, item):
        if isinstance(item, news.Confirmed | news.Closed):
            self._under_way ^= {item.attempt.id}
            self._in_vain = 0
        elif isinstance(item, news.Planned) and not (item.plan.moves or self._under_way):
            self._in_vain += 1
            if self._in_vain == 5:
                signal.raise_signal(signal.SIGINT)


def lose_nodes(cluster, nodes, rng):
    """How many pods were said to stay Pending, and how many did."""
    said = lose(connected(cluster, read), nodes, time.time(), packs=lambda _: False)
    before = cluster.kubelets.pods
    lost = [pod for pod in before if pod.node in nodes]
    # The sandbox runs neither the controller that marks a dead node's pods, nor the one that clears them away.
    for pod in lost:
        cluster.set_status(pod, conditions=[{"type": "Ready", "status": "False"}])
    cluster.kubectl("delete", "nodes", *nodes)
    time.sleep(0.5)
    for pod in rng.sample(lost, len(lost)):
        cluster.client.call("DELETE", f"{PODS}/{pod.name}", {"gracePeriodSeconds": 0})
    mixed.come_to_rest(cluster, 3)

    after, old = cluster.kubelets.pods, {pod.uid for pod in before}
    survivors = mixed.apps(pod for pod in after if pod.available and pod.uid in old)
    went_down = mixed.apps(pod for pod in before if pod.available).keys() - survivors.keys()
    pending = sum(not pod.node and pod.uid not in old for pod in after)
    print(f"  loss: {len(went_down)} down; Pending: {len(said.pending)} foreseen, {pending} live", flush=True)
    assert {key.rpartition("/")[2] for key in said.down} == went_down
    return len(said.pending), pending
