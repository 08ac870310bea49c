"""KubeVirt's virtual machines. Its webhook turns the eviction of a launcher pod into a live migration, or does not."""

from dataclasses import replace

from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.controllers import VirtualMachineInstance
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import PodTerm, Template
from descheduler_operator.owners.base import Cost, Due, Harm, KnownOwner, Outlook, Owner, Succession, When

_MIGRATING = ("LiveMigrate", "LiveMigrateIfPossible")


def _stopping(pod: Pod, why: str) -> Succession:
    return Succession(Outlook(Due.NO, why), pod.template, When.AFTER_EXIT, costs=(Cost(Harm.STOPS_MACHINE, why),))


class UnreadMachine(Owner):
    """Nothing on a launcher pod tells whether its machine would migrate."""

    def succession(self, pod: Pod) -> Succession:
        return _stopping(pod, "we cannot read its VirtualMachineInstance, so we must assume so")


class MachineOwner(KnownOwner[VirtualMachineInstance]):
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
        return Succession(outlook, _target(pod.template), When.BEFORE_EXIT)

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
