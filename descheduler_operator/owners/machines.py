"""KubeVirt's virtual machines. Its webhook turns the eviction of a launcher pod into a live migration, or does not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.controllers import VirtualMachineInstance
from descheduler_operator.cluster.records import Node, Pod
from descheduler_operator.cluster.templates import PodTerm, Template
from descheduler_operator.owners.base import Cost, Due, Harm, KnownOwner, Outlook, Owner, Succession, When

_MIGRATING = ("LiveMigrate", "LiveMigrateIfPossible")
# The prefixes of the labels with which KubeVirt describes a node's processor.
_VENDOR, _FEATURE = "cpu-vendor.node.kubevirt.io/", "cpu-feature.node.kubevirt.io/"
_RUNS_MODEL = "cpu-model-migration.node.kubevirt.io/"
_NEEDED_OF_A_TARGET = {
    "host-model-cpu.node.kubevirt.io/": _RUNS_MODEL,
    "host-model-required-features.node.kubevirt.io/": _FEATURE,
}


def _stopping(pod: Pod, why: str) -> Succession:
    return Succession(Outlook(Due.NO, why), pod.template, When.AFTER_EXIT, costs=(Cost(Harm.STOPS_MACHINE, why),))


class UnreadMachine(Owner):
    """Nothing on a launcher pod tells whether its machine would migrate."""

    def succession(self, pod: Pod) -> Succession:
        return _stopping(pod, "we cannot read its VirtualMachineInstance, so we must assume so")


class MachineOwner(KnownOwner[VirtualMachineInstance]):
    def __init__(
        self, kind: str, pods: Sequence[Pod], record: VirtualMachineInstance, nodes: Mapping[str, object]
    ) -> None:
        super().__init__(kind, pods, record)
        self._nodes = nodes

    def outlook(self, name: str) -> Outlook:
        if self.record.status.phase in ("Succeeded", "Failed"):
            return Outlook(Due.NO, "its machine has stopped")
        return Outlook(Due.YES)

    def succession(self, pod: Pod) -> Succession:
        strategy = self.record.spec.eviction_strategy
        can_migrate = any(c.type == "LiveMigratable" and c.status == "True" for c in self.record.status.conditions)
        if strategy not in _MIGRATING:
            return _stopping(pod, f"its evictionStrategy is {strategy or 'not set'}")
        if not can_migrate and strategy == "LiveMigrateIfPossible":
            return _stopping(pod, "it is not LiveMigratable")
        outlook = self.outlook(pod.name)
        if not can_migrate:
            outlook = Outlook(Due.HELD_UP, "its machine is not LiveMigratable, so KubeVirt refuses the eviction")
        elif self._is_migrating(pod):
            outlook = Outlook(Due.HELD_UP, "its machine is already migrating")
        return Succession(outlook, self._on_a_like_processor(_target(pod.template), pod.node), When.BEFORE_EXIT)

    def _on_a_like_processor(self, target: Template, source: str) -> Template:
        """A machine that has migrated before keeps to the model that it started on, which its pod then selects."""
        node = self._nodes.get(source)
        labels, rule = node.labels if isinstance(node, Node) else {}, target.node_rule
        needed = {key: value for key, value in labels.items() if key.startswith(_VENDOR)}
        has_migrated = any(each.key.startswith((_RUNS_MODEL, _FEATURE)) for each in rule.selector)
        if self.record.spec.domain.cpu.model == "host-model" and not has_migrated:
            for has, needs in _NEEDED_OF_A_TARGET.items():
                needed |= {key.replace(has, needs): value for key, value in labels.items() if key.startswith(has)}
        return replace(target, node_rule=rule._replace(selector=rule.selector + selectors.equal_to(needed)))

    def _is_migrating(self, pod: Pod) -> bool:
        status, migration = self.record.status, self.record.status.migration_state
        under_way = migration is not None and not (migration.completed or migration.failed)
        elsewhere = status.node_name not in ("", pod.node)
        return under_way or elsewhere or bool(status.evacuation_node_name) or self.live_besides(pod.name) > 0


def _target(source: Template) -> Template:
    """A migration's target pod may not share a node with the machine's other launcher."""
    machine = source.labels.get(names.MACHINE_UID)
    if machine is None:
        return source
    apart = PodTerm(names.HOSTNAME, selectors.equal_to({names.MACHINE_UID: machine}), frozenset([source.namespace]))
    return replace(source, repelled_by=(*source.repelled_by, apart))
