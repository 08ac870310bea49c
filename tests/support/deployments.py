"""A whole Deployment on paper, as a surge needs it."""

from descheduler_operator.cluster.names import TEMPLATE_HASH
from descheduler_operator.sandbox.objects import deployment

HASH = "5d4f8"


def deployed(world, app, layout, spec=None, **options):
    """Its one ReplicaSet has the app's name too, and the pods are named as by `World.run`."""
    top = deployment(app, sum(layout.values()), spec=spec or {}, **options)
    replica_set = deployment(app, sum(layout.values()), kind="ReplicaSet", **options)
    uid = f"{top['metadata']['namespace']}/{app}"
    top["metadata"]["uid"] = f"deployment {uid}"
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": app, "uid": f"deployment {uid}", "controller": True}
    replica_set["metadata"] |= {"uid": uid, "ownerReferences": [owner]}
    replica_set["spec"]["minReadySeconds"] = top["spec"].get("minReadySeconds", 0)
    replica_set["spec"]["selector"]["matchLabels"][TEMPLATE_HASH] = HASH
    replica_set["spec"]["template"]["metadata"]["labels"][TEMPLATE_HASH] = HASH
    return world.place(replica_set, layout).add(top)
