"""DaemonSets. The replacement is for the same node, which the pod's own node affinity already says."""

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import Cost, Harm, KnownOwner, Succession, When, template_from


class DaemonSetOwner(KnownOwner[Controller]):
    def succession(self, pod: Pod) -> Succession:
        newest = self.record.metadata.annotations.get(names.DAEMON_SET_GENERATION)
        own = pod.template.labels.get(names.DAEMON_POD_GENERATION)
        # A pod's label is not updated when its template is rolled back to, so this can err towards leaving it.
        outdated = bool(newest and own and newest != own)
        costs = (Cost(Harm.CHANGES_REVISION, f"from its DaemonSet's template {own} to {newest}"),) if outdated else ()
        return Succession(self.outlook(pod.name), template_from(self.record, pod), When.AFTER_EXIT, costs=costs)
