"""StatefulSets. The replacement has the old pod's name, so it is made only when that pod is gone."""

from propcache import cached_property

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import StatefulSet
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import Cost, Due, Harm, KnownOwner, Outlook, Succession, When, template_from


def _ordinal(name: str) -> int | None:
    suffix = name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() and len(suffix) <= 10 else None


class StatefulSetOwner(KnownOwner[StatefulSet]):
    @cached_property
    def _ordinals(self) -> range:
        spec = self.record.spec
        return range(spec.ordinals.start, spec.ordinals.start + (1 if spec.replicas is None else spec.replicas))

    @property
    def _in_order(self) -> bool:
        return self.record.spec.pod_management_policy != "Parallel"

    @cached_property
    def _first_unready(self) -> int | None:
        """The ordinal at which an OrderedReady controller stops. A missing pod stops it too, until it is Ready."""
        ready = {_ordinal(pod.name) for pod in self.pods if pod.available}
        return next((ordinal for ordinal in self._ordinals if ordinal not in ready), None)

    def outlook(self, name: str) -> Outlook:
        ordinal = _ordinal(name)
        if ordinal is None:
            return Outlook(Due.UNKNOWN, "its name has no ordinal")
        if ordinal not in self._ordinals:
            return Outlook(Due.NO, "its StatefulSet is scaling it away")
        if self._in_order and self._first_unready is not None and self._first_unready < ordinal:
            return Outlook(Due.HELD_UP, f"{self.record.metadata.name}-{self._first_unready} must be Ready first")
        return Outlook(Due.YES)

    def succession(self, pod: Pod) -> Succession:
        status, outlook = self.record.status, self.outlook(pod.name)
        own, coming = pod.template.labels.get(names.REVISION_HASH), self._next_revision(pod)
        costs: tuple[Cost, ...] = ()
        if 0 < status.observed_generation < self.record.metadata.generation:
            costs = (Cost(Harm.CHANGES_REVISION, "its StatefulSet has a change that its controller has yet to see"),)
        elif own and coming and own != coming and outlook.due is not Due.NO:
            costs = (Cost(Harm.CHANGES_REVISION, f"from {own} to {coming}"),)
        # Of the revisions we read only the newest, which is the StatefulSet's own template.
        is_newest = coming == status.update_revision
        template = template_from(self.record, pod, revised=bool(costs)) if is_newest else pod.template
        return Succession(outlook, template, When.AFTER_EXIT, in_order=self._in_order, costs=costs)

    def _next_revision(self, pod: Pod) -> str:
        status, strategy = self.record.status, self.record.spec.update_strategy
        if strategy is None or strategy.type == "OnDelete":
            return status.update_revision
        if strategy.rolling_update:
            held_back = strategy.rolling_update.partition
        else:
            held_back = len(self._at_current_revision) - (pod.name in self._at_current_revision)
        is_held_back = (_ordinal(pod.name) or 0) < self._ordinals.start + held_back
        return status.current_revision if is_held_back else status.update_revision

    @cached_property
    def _at_current_revision(self) -> set[str]:
        current = self.record.status.current_revision
        return {pod.name for pod in self.pods if pod.live and pod.template.labels.get(names.REVISION_HASH) == current}
