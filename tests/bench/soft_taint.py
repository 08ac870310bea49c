"""Whether Karpenter launches a node because of our soft taint. It must run in a network that has only loopback."""

import argparse
import time

from descheduler_operator.cluster.names import STEERING_TAINT
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.cluster import Sandbox
from descheduler_operator.sandbox.processes import wait_for
from tests.bench.autoscalers import start_karpenter
from tests.support.cluster import Cluster
from tests.support.days.nodes import NODES, joining
from tests.support.days.scenario import DEPLOYMENTS

_CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
_LONGEST_BATCH_SECONDS = 10
_NEW_POD, _DRAIN, _SLOW_DRAIN = "a new pod", "a drain", "a drain that a budget holds up"


def launches(cluster, *, tainted, cause):
    """There are two nodes, and only `roomy` has room for the pod that `cause` brings."""
    client = cluster.client

    def start(app, cpu):
        client.create(objects.deployment(app, 1, cpu=cpu))
        return wait_for(lambda: [pod.node for pod in cluster.pods_of(app) if pod.ready], app)[0]

    def claims():
        return {claim["metadata"]["name"] for claim in client.items(_CLAIMS)}

    start("filler", "5")
    other = start("moved", "2")
    roomy = start("anchor", "4")
    before = claims()
    if tainted:
        cluster.set_taints(roomy, {"key": STEERING_TAINT, "effect": "PreferNoSchedule"})
    if cause == _SLOW_DRAIN:
        cluster.kubectl("create", "poddisruptionbudget", "moved", "--selector=app=moved", "--min-available=1")
    if cause in (_DRAIN, _SLOW_DRAIN):
        client.call("DELETE", f"{DEPLOYMENTS}/filler")
        wait_for(lambda: not cluster.pods_of("filler"), "the filler to go")
        client.call("DELETE", f"{NODES}/{other}")
    else:
        start("new", "2")
    time.sleep(_LONGEST_BATCH_SECONDS)
    return len(claims() - before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("crds")
    arguments = parser.parse_args()
    for cause in (_NEW_POD, _DRAIN, _SLOW_DRAIN):
        for tainted in (False, True):
            with Sandbox.start() as sandbox, joining(sandbox.plane):
                sandbox.plane.start_scheduler()
                start_karpenter(sandbox.plane, arguments.binary, arguments.crds, "WhenEmpty")
                launched = launches(Cluster(sandbox), tainted=tainted, cause=cause)
            print(f"For {cause}, {'with' if tainted else 'without'} our taint, Karpenter launched {launched} nodes.")


if __name__ == "__main__":
    main()
