"""What autoscalers publish."""

import yaml

from descheduler_operator.policy.status import timestamp
from tests.support.shapes import resource
from tests.support.world import NOW

GENERAL = {"karpenter.sh/nodepool": "general"}


def node_pool(**spec):
    return resource("karpenter.sh/v1", "NodePool", "general", spec=spec)


def node_claim(name, created=NOW, **status):
    metadata = {"labels": GENERAL, "creationTimestamp": timestamp(created)}
    return resource("karpenter.sh/v1", "NodeClaim", name, metadata=metadata, status=status)


def node_group(name, nodes, least=0, adding=0):
    counts = {"registered": {"total": nodes, "ready": nodes}}
    health = {"nodeCounts": counts, "minSize": least, "cloudProviderTarget": nodes + adding}
    scale_up = {"status": "InProgress" if adding else "NoActivity", "lastTransitionTime": timestamp(NOW)}
    return {"name": name, "health": health, "scaleUp": scale_up}


def autoscaler_status(*groups):
    status = yaml.safe_dump({"autoscalerStatus": "Running", "nodeGroups": list(groups)})
    return resource("v1", "ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": status})
