"""Parts of pods and policies that many tests use."""

from descheduler_operator.cluster.names import HOSTNAME, ZONE
from descheduler_operator.imports.upstream import profile_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SPREAD = "RemovePodsViolatingTopologySpreadConstraint"
ANTI_AFFINITY = "RemovePodsViolatingInterPodAntiAffinity"
POD_AFFINITY = "RemovePodsViolatingPodAffinity"
NODE_AFFINITY = "RemovePodsViolatingNodeAffinity"
TAINTS = {"RemovePodsViolatingNodeTaints": {}}
PACKING = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
STEERING = {"mode": "SoftTaint"}


def taint(key="retiring", effect="NoSchedule", value=""):
    return {"key": key, "effect": effect} | ({"value": value} if value else {})


def low(under=20, over=60, resource="cpu", **args):
    return {"LowNodeUtilization": {"thresholds": {resource: under}, "targetThresholds": {resource: over}, **args}}


def high(under=30, **args):
    return {"HighNodeUtilization": {"thresholds": {"cpu": under}, **args}}


def in_turn(*plugin_sets):
    """Part of a spec: a profile for each set, and all but the first with whenIdle."""
    profiles = (profile_of(f"profile-{n}", plugins) | {"whenIdle": n > 0} for n, plugins in enumerate(plugin_sets))
    return {"profiles": list(profiles)}


def selecting(app):
    return {"matchLabels": {"app": app}}


def pod_rule(kind, app, key=HOSTNAME, weight=None, **term):
    term = {"topologyKey": key, "labelSelector": selecting(app), **term}
    return {kind: {PREFERRED: [{"weight": weight, "podAffinityTerm": term}]} if weight else {REQUIRED: [term]}}


def apart(app, key=HOSTNAME, weight=None, **term):
    return pod_rule("podAntiAffinity", app, key, weight, **term)


def near(app, key=HOSTNAME, weight=None, **term):
    return pod_rule("podAffinity", app, key, weight, **term)


def on_nodes(key, *values, weight=None):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
    rule = (
        {PREFERRED: [{"weight": weight, "preference": term}]} if weight else {REQUIRED: {"nodeSelectorTerms": [term]}}
    )
    return {"nodeAffinity": rule}


def spread(app, key=ZONE, skew=1, hard=True, **extra):
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    return {"maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": selecting(app), **extra}


def resource(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def budget(app, name=None, status=None, **spec):
    body = {"spec": {"selector": selecting(app), **spec}} | ({"status": status} if status else {})
    return resource("policy/v1", "PodDisruptionBudget", name or app, "default", **body)


def volume(name, zone=None, mode="ReadWriteOnce", driver="disk.example.test", labels=None):
    """A PersistentVolume and the claim that is bound to it."""
    common = {"accessModes": [mode], "storageClassName": ""}
    spec = common | {"capacity": {"storage": "1Gi"}, "csi": {"driver": driver, "volumeHandle": name}}
    spec |= {"claimRef": {"name": name, "namespace": "default"}}
    if zone:
        spec["nodeAffinity"] = {"required": on_nodes(ZONE, zone)["nodeAffinity"][REQUIRED]}
    claim = common | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        resource("v1", "PersistentVolume", name, spec=spec, metadata={"labels": labels or {}}),
        resource("v1", "PersistentVolumeClaim", name, "default", spec=claim, metadata=bound),
    ]


def mounting(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
