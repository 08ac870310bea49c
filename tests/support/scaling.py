"""Workloads that scale."""


def scaler(app, least, most, kind="ReplicaSet", **status):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": app}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": app, "namespace": "default"},
        "spec": {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most},
    } | ({"status": status} if status else {})
