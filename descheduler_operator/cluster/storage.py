"""Where a pod's volumes let it run, and which volumes each node already has."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import msgspec
import numpy as np
from propcache import cached_property

from descheduler_operator.cluster import names, selectors, wire
from descheduler_operator.cluster.kinds import Records
from descheduler_operator.cluster.nodes import Figures, Mask, NodeTable
from descheduler_operator.cluster.objects import PersistentVolume, StorageClass
from descheduler_operator.cluster.pods import PodTable
from descheduler_operator.cluster.quantities import amount
from descheduler_operator.cluster.templates import NodeRule, Template, node_terms

_ZONE_LABELS = {
    names.ZONE: names.ZONE,
    names.REGION: names.REGION,
    "failure-domain.beta.kubernetes.io/zone": names.ZONE,
    "failure-domain.beta.kubernetes.io/region": names.REGION,
}

# The in-tree plugins that the scheduler counts against a CSI driver's limit: field, provisioner and driver.
_MIGRATED = (
    ("aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)
_DRIVER_OF_PROVISIONER = {provisioner: driver for _, provisioner, driver in _MIGRATED}


def _in_tree(volume: wire.InTreeDisk) -> Iterator[tuple[str, str]]:
    """The driver that attaches the disk, and the disk's name."""
    for field, _, driver in _MIGRATED:
        if disk := getattr(volume, field):
            yield driver, f"disk/{disk.pd_name}{disk.volume_id}{disk.disk_uri}"


def inline_disks(template: Template) -> list[tuple[str, bool]]:
    """Each disk that the pod names directly, and whether it can share it on a node."""
    return [
        (f"{kind}/{disk.pd_name}{disk.volume_id}{disk.iqn}{disk.pool}/{disk.image}", disk.read_only and kind != "ebs")
        for volume in template.volumes
        for kind, disk in (
            ("gce", volume.gce_persistent_disk),
            ("ebs", volume.aws_elastic_block_store),
            ("iscsi", volume.iscsi),
            ("rbd", volume.rbd),
        )
        if disk
    ]


class Storage:
    def __init__(self, records: Records, nodes: NodeTable, pods: PodTable) -> None:
        self._records, self._nodes, self._pods = records, nodes, pods
        self._volumes: dict[str, PersistentVolume] = records.get("PersistentVolume", {})
        self._classes: dict[str, StorageClass] = records.get("StorageClass", {})
        self.limit = cache(self._limit)

    def claim(self, template: Template, name: str) -> wire.ClaimSpec | None:
        claim = self._records.get("PersistentVolumeClaim", {}).get(f"{template.namespace}/{name}")
        return claim.spec if claim else None

    def attaches_to_one_node(self, template: Template, name: str) -> bool:
        """Whether a pod on a second node would wait for the claim's disk. The scheduler does not look at this."""
        claim = self.claim(template, name)
        if claim is None:
            return False
        spec = volume.spec if (volume := self._volumes.get(claim.volume_name)) else None
        driver = self._records.get("CSIDriver", {}).get(spec.csi.driver) if spec and spec.csi else None
        is_attached = not (spec and spec.nfs) and (driver is None or driver.spec.attach_required)
        return is_attached and not {"ReadWriteMany", "ReadOnlyMany"} & set((spec or claim).access_modes)

    @cached_property
    def _default_class(self) -> str:
        """Of several, admission takes the newest, then the first by name."""
        marked = [
            (-(wire.epoch(each.metadata.creation_timestamp) or 0), name)
            for name, each in self._classes.items()
            if any(each.metadata.annotations.get(key) == "true" for key in names.DEFAULT_CLASS)
        ]
        return min(marked)[1] if marked else ""

    def _fresh_claim(self, volume: wire.EphemeralVolume) -> wire.ClaimSpec:
        claim = volume.volume_claim_template.spec
        if claim.storage_class_name is None:
            return msgspec.structs.replace(claim, storage_class_name=self._default_class)
        return claim

    def placements(self, template: Template) -> Iterator[Mask]:
        """For each volume of a new pod, the nodes on which it can have it. An ephemeral one is made afresh."""
        for name in template.claims:
            yield self._reachable_from(self.claim(template, name))
        for volume in template.volumes:
            if volume.ephemeral:
                yield self._reachable_from(self._fresh_claim(volume.ephemeral), fresh=True)

    def _reachable_from(self, claim: wire.ClaimSpec | None, *, fresh: bool = False) -> Mask:
        # A snapshot file may lack these kinds. Its volumes then pin nothing.
        if claim is None:
            return self._nodes.nowhere if "PersistentVolumeClaim" in self._records else self._nodes.everywhere
        if ("PersistentVolume" if claim.volume_name else "StorageClass") not in self._records:
            return self._nodes.everywhere
        if claim.volume_name:
            volume = self._volumes.get(claim.volume_name)
            return self._affinity(volume) & self._zone(volume) if volume else self._nodes.nowhere
        class_name = claim.storage_class_name or ""
        storage_class = self._classes.get(class_name)
        # A claim that should have bound at once, and has not, is stuck. One that is yet to be made has its chance.
        if not fresh and (storage_class is None or storage_class.volume_binding_mode != "WaitForFirstConsumer"):
            return self._nodes.nowhere
        size = amount("storage", claim.resources.requests.get("storage", 0) if claim.resources else 0)
        reachable = self._provisionable(storage_class, size) if storage_class else self._nodes.nowhere
        for volume in self._free_volumes.get(class_name, ()):
            if _satisfies(volume, claim, size):
                reachable = reachable | self._affinity(volume)
        return reachable

    def _affinity(self, volume: PersistentVolume) -> Mask:
        return self._nodes.obeying(NodeRule(terms=node_terms(volume.spec.node_affinity.required)))

    def _zone(self, volume: PersistentVolume) -> Mask:
        nodes, inside = self._nodes, self._nodes.everywhere
        for key, current_key in _ZONE_LABELS.items():
            if key in volume.metadata.labels:
                values = volume.metadata.labels[key].split("__")
                old, new = (nodes.selected((selectors.requirement(k, "In", values),)) for k in (key, current_key))
                inside = inside & np.where(nodes.domains(key).labelled, old, new)
        zoned = np.logical_or.reduce([nodes.domains(key).labelled for key in _ZONE_LABELS])
        return inside | ~np.asarray(zoned, np.bool_)

    @cached_property
    def _free_volumes(self) -> dict[str, list[PersistentVolume]]:
        free = defaultdict(list)
        for volume in self._volumes.values():
            if volume.spec.claim_ref is None:
                free[volume.spec.storage_class_name].append(volume)
        return free

    def _provisionable(self, storage_class: StorageClass, size: int) -> Mask:
        if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
            return self._nodes.nowhere
        topologies = tuple(topology.selector for topology in storage_class.allowed_topologies)
        allowed = self._nodes.obeying(NodeRule(terms=topologies or None))
        driver = self._records.get("CSIDriver", {}).get(storage_class.provisioner)
        if driver is None or not driver.spec.storage_capacity:
            return allowed
        roomy = tuple(
            wire.selector_of(capacity.node_topology)
            for capacity in self._records.get("CSIStorageCapacity", {}).values()
            if capacity.storage_class_name == storage_class.metadata.name
            and amount("storage", capacity.maximum_volume_size or capacity.capacity) >= size
        )
        return allowed & self._nodes.obeying(NodeRule(terms=roomy))

    def attachments(self, template: Template, pod_name: str | None = None) -> dict[str, set[str]]:
        """By CSI driver, the volumes that a new pod needs attached, or that the pod of this name has."""
        needed = defaultdict(set)
        for volume in template.volumes:
            found = list(_in_tree(volume))
            if volume.persistent_volume_claim:
                name = volume.persistent_volume_claim.claim_name
                found += self._claimed(self.claim(template, name), f"{template.namespace}/{name}")
            elif volume.ephemeral:
                name = f"{pod_name or ''}-{volume.name}"
                claim = self.claim(template, name) or self._fresh_claim(volume.ephemeral)
                found += self._claimed(claim, f"{template.namespace}/{name}")
            for driver, handle in found:
                needed[driver].add(handle)
        return needed

    def _claimed(self, claim: wire.ClaimSpec | None, key: str) -> Iterator[tuple[str, str]]:
        if claim and claim.volume_name in self._volumes:
            yield from self._persistent(claim.volume_name)
        elif claim and claim.storage_class_name in self._classes:
            provisioner = self._classes[claim.storage_class_name].provisioner
            yield _DRIVER_OF_PROVISIONER.get(provisioner, provisioner), f"claim/{key}"

    def _persistent(self, name: str) -> Iterator[tuple[str, str]]:
        spec = self._volumes[name].spec
        yield from [(spec.csi.driver, name)] if spec.csi else _in_tree(spec)

    @cached_property
    def attached(self) -> dict[str, dict[str, set[int]]]:
        """By driver and volume, the nodes that have it now."""
        attached: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for pod in self._pods.having(lambda template: template.volumes):
            if pod.node in self._nodes.index and not pod.finished:
                for driver, volumes in self.attachments(pod.template, pod.name).items():
                    for volume in volumes:
                        attached[driver][volume].add(self._nodes.index[pod.node])
        for attachment in self._records.get("VolumeAttachment", {}).values():
            name, node = attachment.spec.source.persistent_volume_name, self._nodes.index.get(attachment.spec.node_name)
            if name and node is not None:  # an inline disk's has no name, and was counted with its pod
                known = self._persistent(name) if name in self._volumes else [(attachment.spec.attacher, name)]
                for driver, volume in known:
                    attached[driver][volume].add(node)
        return attached

    def _limit(self, driver: str) -> tuple[Figures, Figures]:
        """How many more of the driver's volumes each node can take, and how many each pod needs."""
        free = np.full(self._nodes.size, np.inf)
        for name, csi_node in self._records.get("CSINode", {}).items():
            for entry in csi_node.spec.drivers or ():
                if entry.name == driver and entry.allocatable.count is not None and name in self._nodes.index:
                    free[self._nodes.index[name]] = entry.allocatable.count
        for nodes in self.attached[driver].values():
            free[list(nodes)] -= 1
        needs = [len(self.attachments(t).get(driver, ())) if t.volumes else 0 for t in self._pods.by_template]
        return free, self._pods.column(needs)

    @cached_property
    def users(self) -> dict[str, list[tuple[Template, bool]]]:
        """By claim or inline disk, the templates that use it and whether each only reads."""
        users = defaultdict(list)
        for template in self._pods.by_template:
            if template.volumes:
                claims = [(f"{template.namespace}/{name}", False) for name in template.claims]
                for name, read_only in claims + inline_disks(template):
                    users[name].append((template, read_only))
        return users


def _satisfies(volume: PersistentVolume, claim: wire.ClaimSpec, size: int) -> bool:
    return (
        amount("storage", volume.spec.capacity.get("storage", 0)) >= size
        and set(claim.access_modes) <= set(volume.spec.access_modes)
        and (claim.selector is None or selectors.matches(wire.selector_of(claim.selector), volume.metadata.labels))
    )
