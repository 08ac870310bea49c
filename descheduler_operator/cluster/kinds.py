"""Every kind that planning reads: where the API serves it, and how an object becomes a record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from descheduler_operator.cluster import autoscaling, controllers, device_kinds, names, nesting, objects, scaling, wire
from descheduler_operator.cluster.records import Node, Pod, WireNode
from descheduler_operator.cluster.templates import Template


class Unreadable(NamedTuple):
    kind: str
    namespace: str
    name: str
    why: str

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}: {self.why}"


class _Name(wire.Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Binding(wire.Wire):
    node_name: str = ""


class _Bound(wire.Wire):
    spec: _Binding


class Identity(wire.Wire):
    """What can be read of any object, however odd the rest."""

    metadata: _Name


def key_of(metadata: wire.Metadata | _Name) -> str:
    return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name


def _node_of(raw: bytes | msgspec.Raw) -> str:
    try:
        return nesting.decode(raw, _Bound).spec.node_name
    except ValueError:
        return ""


def _keep_known_annotations(metadata: wire.Metadata) -> None:
    """A value that is too long is cut, but stays too long to be read as another."""
    if metadata.annotations:
        most = names.MOST_ANNOTATION_CHARACTERS + 1
        metadata.annotations = {k: v[:most] for k, v in metadata.annotations.items() if k in names.KEPT_ANNOTATIONS}


@dataclass(frozen=True)
class Kind:
    name: str  # followed by its API group where two kinds share one
    api_version: str
    plural: str
    shape: type[wire.Object]
    compact: Callable[[Any], Any] = lambda decoded: decoded
    optional: bool = False  # a cluster may lack it, or an upgraded operator the right to read it
    older_versions: tuple[str, ...] = ()  # those that have the same shape
    only: tuple[str, str] | None = None  # the namespace and name of the one object that we read

    @property
    def served_as(self) -> str:
        """What its objects give as their `kind`."""
        return self.name.partition(".")[0]

    @property
    def paths(self) -> list[str]:
        """To be tried in turn, for as long as the answer is 404."""
        within = f"namespaces/{self.only[0]}/" if self.only else ""
        versions = (self.api_version, *self.older_versions)
        return [f"/{'api' if version == 'v1' else 'apis'}/{version}/{within}{self.plural}" for version in versions]

    @property
    def path(self) -> str:
        return self.paths[0]

    @property
    def query(self) -> dict[str, str]:
        """For each list and watch."""
        return {"fieldSelector": f"metadata.name={self.only[1]}"} if self.only else {}

    def decode(self, raw: bytes | msgspec.Raw) -> wire.Object:
        decoded = nesting.decode(raw, self.shape)
        _keep_known_annotations(decoded.metadata)
        if isinstance(decoded, controllers.Controller):
            _keep_known_annotations(decoded.spec.template.metadata)
            decoded.spec.template.metadata.labels = {}
            decoded.metadata.labels = {k: v for k, v in decoded.metadata.labels.items() if k == names.KUEUE_QUEUE}
        return decoded

    def read(self, raw: bytes | msgspec.Raw) -> tuple[str, Any]:
        """The object's key and record. One odd object never fails a list: it becomes Unreadable."""
        try:
            decoded = self.decode(raw)
            return key_of(decoded.metadata), self.compact(decoded)
        except Exception as error:
            metadata = nesting.decode(raw, Identity).metadata  # the API server has validated this much
            return key_of(metadata), self._unreadable(metadata, raw, str(error)[:200] or type(error).__name__)

    def _unreadable(self, metadata: _Name, raw: bytes | msgspec.Raw, why: str) -> Pod | Unreadable:
        if self.shape is not wire.Pod:
            return Unreadable(self.name, metadata.namespace, metadata.name, why)
        return Pod(
            uid=metadata.uid or key_of(metadata),
            name=metadata.name,
            node=_node_of(raw),
            template=Template(namespace=metadata.namespace),
            unreadable=why,
        )


_STORAGE, _DEVICES = "storage.k8s.io/v1", "resource.k8s.io/v1"
_AUTOSCALER_STATUS = autoscaling.STATUS_NAMESPACE, autoscaling.STATUS_NAME
CONTROLLERS = (
    Kind("Deployment", "apps/v1", "deployments", controllers.Controller, controllers.compact),
    Kind("ReplicaSet", "apps/v1", "replicasets", controllers.Controller, controllers.compact),
    Kind("StatefulSet", "apps/v1", "statefulsets", controllers.StatefulSet, controllers.compact),
    Kind("DaemonSet", "apps/v1", "daemonsets", controllers.Controller, controllers.compact),
    Kind("ReplicationController", "v1", "replicationcontrollers", controllers.Controller, controllers.compact),
    Kind("Job", "batch/v1", "jobs", controllers.Job, controllers.compact),
)
NATIVE_POD_GROUP = "PodGroup.scheduling.k8s.io"
OPTIONAL_KINDS = tuple(
    replace(kind, optional=True)
    for kind in (
        Kind("CronJob", "batch/v1", "cronjobs", controllers.CronJob, older_versions=("batch/v1beta1",)),
        Kind(
            "HorizontalPodAutoscaler",
            "autoscaling/v2",
            "horizontalpodautoscalers",
            scaling.HorizontalPodAutoscaler,
            older_versions=("autoscaling/v1", "autoscaling/v2beta2"),
        ),
        Kind("ResourceQuota", "v1", "resourcequotas", objects.Quota),
        Kind("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies", objects.NetworkPolicy),
        Kind("DeviceClass", _DEVICES, "deviceclasses", device_kinds.DeviceClass),
        Kind("ResourceClaim", _DEVICES, "resourceclaims", device_kinds.ResourceClaim),
        Kind("ResourceSlice", _DEVICES, "resourceslices", device_kinds.WireSlice, device_kinds.compact_slice),
        Kind("PodGroup", "scheduling.volcano.sh/v1beta1", "podgroups", controllers.PodGroup),
        Kind(
            NATIVE_POD_GROUP,
            "scheduling.k8s.io/v1beta1",
            "podgroups",
            controllers.NativePodGroup,
            older_versions=("scheduling.k8s.io/v1alpha3", "scheduling.k8s.io/v1alpha2"),
        ),
        Kind("VirtualMachineInstance", "kubevirt.io/v1", "virtualmachineinstances", controllers.VirtualMachineInstance),
        Kind("NodePool", "karpenter.sh/v1", "nodepools", autoscaling.NodePool),
        Kind("NodeClaim", "karpenter.sh/v1", "nodeclaims", autoscaling.NodeClaim),
        Kind("ConfigMap", "v1", "configmaps", autoscaling.StatusMap, only=_AUTOSCALER_STATUS),
    )
)
KINDS = {
    kind.name: kind
    for kind in (
        Kind("Node", "v1", "nodes", WireNode, Node.read),
        Kind("Pod", "v1", "pods", wire.Pod, Pod.read),
        Kind("Namespace", "v1", "namespaces", objects.Namespace),
        Kind("Service", "v1", "services", objects.Service),
        *CONTROLLERS,
        Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", objects.Budget),
        Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", objects.PriorityClass),
        Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", objects.Claim),
        Kind("PersistentVolume", "v1", "persistentvolumes", objects.PersistentVolume),
        Kind("StorageClass", _STORAGE, "storageclasses", objects.StorageClass),
        Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", objects.StorageCapacity),
        Kind("CSIDriver", _STORAGE, "csidrivers", objects.CsiDriver),
        Kind("CSINode", _STORAGE, "csinodes", objects.CsiNode),
        Kind("VolumeAttachment", _STORAGE, "volumeattachments", objects.VolumeAttachment),
        *OPTIONAL_KINDS,
    )
}

# Records by kind and key. A kind that is absent was not given, which differs from having no objects.
Records = dict[str, dict[str, Any]]
