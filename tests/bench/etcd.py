"""Writes objects straight into etcd, which is a hundred times faster than creating them."""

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


def put(plane, resources):
    connection, resources = http.client.HTTPConnection("127.0.0.1", plane.etcd_port), iter(resources)
    while batch := list(islice(resources, _OPERATIONS_A_TRANSACTION)):
        puts = [{"requestPut": {"key": _key(resource), "value": msgspec.json.encode(resource)}} for resource in batch]
        connection.request("POST", "/v3/kv/txn", msgspec.json.encode({"success": puts}))
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, body
    connection.close()
