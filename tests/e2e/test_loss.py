"""`simulate --lose` beside the loss itself."""

import json
import random
import time

from descheduler_operator.cluster.names import ZONE
from tests.support import mixed
from tests.support.cluster import PODS


def test_a_lost_zone_does_what_was_simulated(cluster, thorough):
    foreseen = pending = down = 0
    for seed in range(24 if thorough else 2):
        rng = random.Random(seed)
        mixed.lay_out(cluster, mixed.generate(rng, 9, rng.uniform(0.55, 0.9)))
        zone = f"{ZONE}={rng.choice(mixed.ZONES)}"
        done = cluster.command("simulate", "--lose", zone, "-o", "json")
        loss = json.loads(done.stdout)["loss"]

        before = cluster.kubelets.pods
        cluster.kubectl("delete", "nodes", "--selector", zone)
        time.sleep(0.5)  # the garbage collector of pods takes far longer to follow
        for pod in rng.sample(before, len(before)):
            if pod.node in loss["nodes"]:
                cluster.client.call("DELETE", f"{PODS}/{pod.name}", {"gracePeriodSeconds": 0})
        mixed.come_to_rest(cluster, 3)

        after, old = cluster.kubelets.pods, {pod.uid for pod in before}
        survivors = mixed.apps(pod for pod in after if pod.available and pod.uid in old)
        went_down = mixed.apps(pod for pod in before if pod.available).keys() - survivors.keys()
        assert {key.rpartition("/")[2] for key in loss["down"]} == went_down
        left = sum(not pod.node and pod.uid not in old for pod in after)
        print(f"seed {seed}: {len(went_down)} down; Pending: {len(loss['pending'])} simulated, {left} live")
        foreseen, pending, down = foreseen + len(loss["pending"]), pending + left, down + len(went_down)
        cluster.clear()
    assert down and pending
    assert abs(foreseen - pending) <= (pending / 20 if thorough else 3)  # in one cluster, the order of arrival tells
