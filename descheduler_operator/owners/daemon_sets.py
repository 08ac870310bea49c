"""DaemonSets. The replacement is for the same node, which the pod's own node affinity already says."""

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import Cost, Harm, KnownOwner, Succession, When, template_from


class DaemonSetOwner(KnownOwner[Controller]):
    def succession(self, pod: Pod) -> Succession:
        newest = self.record.metadata.annotations.get(names.DAEMON_SET_GENERATION)
        own = pod.template.labels.get(names.DAEMON_POD_GENERATION)
        # After a rollback a pod keeps its old number, though it is up to date. Only the status then tells.
        all_updated = self.record.status.updated_number_scheduled == self.record.status.desired_number_scheduled
        outdated = bool(newest and own and newest != own) and not all_updated
        costs = (Cost(Harm.CHANGES_REVISION, f"from its DaemonSet's template {own} to {newest}"),) if outdated else ()
        return Succession(self.outlook(pod.name), template_from(self.record, pod), When.AFTER_EXIT, costs=costs)
