"""ReplicaSets, and so Deployments, and ReplicationControllers. A pod stops counting once it is terminating."""

from descheduler_operator.cluster import replacements
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import Cost, Due, Harm, KnownOwner, Outlook, Succession, template_from


class ReplicaSetOwner(KnownOwner[Controller]):
    def outlook(self, name: str) -> Outlook:
        replicas = self.record.spec.replicas
        if self.live_besides(name) >= (1 if replicas is None else replicas):
            return Outlook(Due.NO, f"its {self.kind} has enough pods without it")
        return Outlook(Due.YES)

    def succession(self, pod: Pod) -> Succession:
        if self._was_edited_since(pod):
            cost = Cost(Harm.CHANGES_REVISION, f"its {self.kind}'s template has changed since it was made")
            return Succession(self.outlook(pod.name), template_from(self.record, pod, revised=True), costs=(cost,))
        return Succession(self.outlook(pod.name), template_from(self.record, pod))

    def _was_edited_since(self, pod: Pod) -> bool:
        """A Deployment makes a new ReplicaSet for each change. One that stands alone is edited in place."""
        metadata = self.record.metadata
        if metadata.owner_references or metadata.generation <= 1:
            return False
        return replacements.is_outdated(template_from(self.record, pod), self.record.packed_pod_spec)
