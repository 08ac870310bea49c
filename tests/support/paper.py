"""Large clusters on paper. Replicas share their parts, so that 150,000 pods are made in a second or two."""

from descheduler_operator.sandbox import objects

LONG_AGO = "2024-01-01T00:00:00Z"
_RUNNING = {"phase": "Running", "startTime": LONG_AGO}
_RUNNING["conditions"] = [
    {"type": kind, "status": "True", "lastTransitionTime": LONG_AGO} for kind in ("Ready", "PodScheduled")
]
_RUNNING["containerStatuses"] = [
    {"name": "app", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": LONG_AGO}}}
]
_UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": LONG_AGO}


def node_name(number):
    return f"node-{number:05}"


def workload(app, nodes, *, created=LONG_AGO, **options):
    """A Deployment, its ReplicaSet, and a pod on each of these nodes. None leaves a pod Pending."""
    deployment = objects.deployment(app, len(nodes), container={"image": f"example.test/{app}:1"}, **options)
    namespace, template = deployment["metadata"]["namespace"], deployment["spec"]["template"]

    def metadata(name, owner=None):
        found = {"name": name, "namespace": namespace, "uid": name, "creationTimestamp": created}
        if owner:
            kind, owner_name = owner["kind"], owner["metadata"]["name"]
            reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner_name, "uid": owner_name}
            found["ownerReferences"] = [reference | {"controller": True}]
        return found

    deployment["metadata"] = metadata(app)
    replica_set = deployment | {"kind": "ReplicaSet", "metadata": metadata(f"{app}-rs", deployment)}
    yield from (deployment, replica_set)
    for replica, node in enumerate(nodes):
        yield {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": template["metadata"] | metadata(f"{app}-{replica}", replica_set),
            "spec": template["spec"] | ({} if node is None else {"nodeName": node_name(node)}),
            "status": {"phase": "Pending", "conditions": [_UNSCHEDULABLE]} if node is None else _RUNNING,
        }
