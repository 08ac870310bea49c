"""Builders of Kubernetes objects, so that the demo and the tests mention only what matters."""

from collections.abc import Mapping
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.imports.upstream import profile_of

Object = dict[str, Any]


def node(
    name: str,
    cpu: str = "4",
    memory: str = "16Gi",
    *,
    zone: str | None = None,
    labels: Mapping[str, str] = {},
    resources: Mapping[str, str] = {},
    **spec: Any,
) -> Object:
    size = {"cpu": cpu, "memory": memory, "pods": "110", **resources}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {names.HOSTNAME: name, **({names.ZONE: zone} if zone else {}), **labels}},
        "spec": spec,
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def pod_template(
    app: str,
    *,
    cpu: str | None = "100m",
    memory: str | None = None,
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    container: Mapping[str, Any] = {},
    **spec: Any,
) -> Object:
    requests = {name: amount for name, amount in (("cpu", cpu), ("memory", memory)) if amount}
    main = {"name": "app", "image": "example.test/app:1", "resources": {"requests": requests}, **container}
    return {
        "metadata": {"labels": {"app": app, **labels}, "annotations": dict(annotations)},
        "spec": {"containers": [main], **spec},
    }


def deployment(
    app: str,
    replicas: int,
    *,
    kind: str = "Deployment",
    namespace: str = "default",
    spec: Mapping[str, Any] = {},
    **template: Any,
) -> Object:
    """Or, with `kind`, a StatefulSet or ReplicaSet."""
    body = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": pod_template(app, **template)}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": app, "namespace": namespace},
        "spec": body | dict(spec),
    }


def job(app: str, *, namespace: str = "default", spec: Mapping[str, Any] = {}, **template: Any) -> Object:
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"template": pod_template(app, **{"restartPolicy": "Never", **template}), **spec},
    }


def policy(plugins: Mapping[str, Mapping[str, Any]], name: str = "default", **spec: Any) -> Object:
    """One profile that runs these plugins with these arguments."""
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": {"name": name},
        "spec": {"profiles": [profile_of("default", {plugin: dict(args) for plugin, args in plugins.items()})], **spec},
    }
