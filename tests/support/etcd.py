"""Talks straight to the sandbox's etcd."""

import http.client
from itertools import islice

import msgspec

from descheduler_operator.cluster.kinds import KINDS

_OPERATIONS_A_TRANSACTION = 128


def _key(resource):
    metadata, plural = (
        resource["metadata"],
        "minions" if resource["kind"] == "Node" else KINDS[resource["kind"]].plural,
    )
    return "/".join(filter(None, ("/registry", plural, metadata.get("namespace"), metadata["name"]))).encode()


def _call(plane, path, request):
    connection = http.client.HTTPConnection("127.0.0.1", plane.etcd_port)
    connection.request("POST", f"/v3/kv/{path}", msgspec.json.encode(request))
    response = connection.getresponse()
    body = response.read()
    connection.close()
    assert response.status == 200, body


def put(plane, resources):
    """A hundred times faster than creating them."""
    resources = iter(resources)
    while batch := list(islice(resources, _OPERATIONS_A_TRANSACTION)):
        puts = [{"requestPut": {"key": _key(resource), "value": msgspec.json.encode(resource)}} for resource in batch]
        _call(plane, "txn", {"success": puts})


def compact(plane, revision):
    """As an API server does it. The key tells the others, and their caches."""
    _call(plane, "put", {"key": b"compact_rev_key", "value": revision.encode()})
    _call(plane, "compaction", {"revision": revision})
