"""What a new node's kubelet would do, and the pod garbage collector for a node that has gone."""

from contextlib import suppress

from descheduler_operator.kube.api import ApiError
from tests.support.cluster import PODS
from tests.support.days.onlooker import HOSTNAME, is_ready
from tests.support.days.watching import watching

NODES = "/api/v1/nodes"


def joining(plane):
    def attend(node, is_gone):
        client, name = plane.client, node["metadata"]["name"]
        with suppress(ApiError):  # it has gone since
            if is_gone:
                client.call("DELETE", f"{PODS}?fieldSelector=spec.nodeName={name}", {"gracePeriodSeconds": 0})
            elif HOSTNAME not in node["metadata"]["labels"]:
                client.patch(f"{NODES}/{name}", {"metadata": {"labels": {HOSTNAME: name}}})
            elif not is_ready(node) and "deletionTimestamp" not in node["metadata"]:
                ready = {"conditions": [{"type": "Ready", "status": "True"}]}
                client.patch(f"{NODES}/{name}/status", {"status": ready})

    return watching(plane, NODES, attend)
