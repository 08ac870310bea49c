"""Every kind that planning reads: where the API serves it, and how an object becomes a record."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from descheduler_operator.cluster import controllers, names, objects, wire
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


class Identity(wire.Wire):
    """What can be read of any object, however odd the rest."""

    metadata: _Name
    spec: _Binding | None = None


def key_of(metadata: wire.Metadata | _Name) -> str:
    return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name


def _keep_known_annotations(metadata: wire.Metadata) -> None:
    """A value that is too long is cut, but stays too long to be read as another."""
    if metadata.annotations:
        most = names.MOST_ANNOTATION_CHARACTERS + 1
        metadata.annotations = {k: v[:most] for k, v in metadata.annotations.items() if k in names.KEPT_ANNOTATIONS}


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str
    plural: str
    shape: type[wire.Object]
    compact: Callable[[Any], Any] = lambda decoded: decoded
    optional: bool = False  # a cluster may lack it, or an upgraded operator the right to read it

    @property
    def path(self) -> str:
        return f"/{'api' if self.api_version == 'v1' else 'apis'}/{self.api_version}/{self.plural}"

    def decode(self, raw: bytes | msgspec.Raw) -> wire.Object:
        decoded = msgspec.json.decode(raw, type=self.shape)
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
        except ValueError as error:
            identity = msgspec.json.decode(raw, type=Identity)
            return key_of(identity.metadata), self._unreadable(identity, str(error)[:200])

    def _unreadable(self, identity: Identity, why: str) -> Pod | Unreadable:
        metadata = identity.metadata
        if self.shape is not wire.Pod:
            return Unreadable(self.name, metadata.namespace, metadata.name, why)
        return Pod(
            uid=metadata.uid or key_of(metadata),
            name=metadata.name,
            node=identity.spec.node_name if identity.spec else "",
            template=Template(namespace=metadata.namespace),
            unreadable=why,
        )


_STORAGE = "storage.k8s.io/v1"
CONTROLLERS = (
    Kind("Deployment", "apps/v1", "deployments", controllers.Controller, controllers.compact),
    Kind("ReplicaSet", "apps/v1", "replicasets", controllers.Controller, controllers.compact),
    Kind("StatefulSet", "apps/v1", "statefulsets", controllers.StatefulSet, controllers.compact),
    Kind("DaemonSet", "apps/v1", "daemonsets", controllers.Controller, controllers.compact),
    Kind("ReplicationController", "v1", "replicationcontrollers", controllers.Controller, controllers.compact),
    Kind("Job", "batch/v1", "jobs", controllers.Job, controllers.compact),
)
OPTIONAL_KINDS = tuple(
    Kind(name, api_version, f"{name.lower()}s", shape, optional=True)
    for name, api_version, shape in (
        ("CronJob", "batch/v1", controllers.CronJob),
        ("PodGroup", "scheduling.volcano.sh/v1beta1", controllers.PodGroup),
        ("VirtualMachineInstance", "kubevirt.io/v1", controllers.VirtualMachineInstance),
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
