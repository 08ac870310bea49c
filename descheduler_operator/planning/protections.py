"""Which pods a strategy may have at all: opt-outs, and its profile's DefaultEvictor."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from descheduler_operator.cluster import names, selectors
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.planning.opt_outs import Annotations
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.planning.scope import Scope
from descheduler_operator.planning.view import View
from descheduler_operator.policy.evictor import SYSTEM_PRIORITY
from descheduler_operator.policy.spec import Step

_QOS_ORDER = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}


def asks_for_eviction(template: Template) -> bool:
    return template.annotations.get(names.EVICT, "false").lower() != "false"


def eviction_order(pod: Pod) -> tuple[float, int, int, bool, str]:
    """Upstream's priority order, with the deletion cost added and the name to break ties."""
    template = pod.template
    priority = float("-inf") if template.priority is None else template.priority
    reluctant = names.PREFER_NO_EVICTION in template.annotations
    return priority, pod.deletion_cost, _QOS_ORDER[template.qos], reluctant, pod.key


class Protections:
    def __init__(self, view: View, step: Step, scope: Scope) -> None:
        self._view, self._snapshot = view, view.snapshot
        self._scope, self._evictor = scope, step.profile.evictor
        self._annotations = Annotations(view.snapshot.records, view.now)
        self._in_force = self._evictor.protections
        self._threshold = self._priority_threshold(step)
        self._evictor_selector = self._evictor.label_selector.selector
        self._template_refusals = cache(lambda template: tuple(islice(self._refusals_of(template), 1)))
        self._unreadable_budgets = {
            odd.namespace for odd in self._snapshot.unreadable if odd.kind == "PodDisruptionBudget"
        }

    def _priority_threshold(self, step: Step) -> int:
        threshold = self._evictor.priority_threshold
        if threshold.name in (None, "system-cluster-critical"):
            return SYSTEM_PRIORITY if threshold.value is None else threshold.value
        if threshold.name == "system-node-critical":
            return SYSTEM_PRIORITY
        if found := self._snapshot.of_kind("PriorityClass").get(threshold.name):
            return min(SYSTEM_PRIORITY, int(found.value))
        index = next(i for i, config in enumerate(step.profile.plugin_config) if config.args is self._evictor)
        path = f"{step.path}.pluginConfig[{index}].args.priorityThreshold.name"
        raise BadInput(f"{path}: there is no PriorityClass named {threshold.name!r}")

    def refusals(self, pod: Pod) -> Iterator[Refusal]:
        """The protections that hold the pod, the weightiest first."""
        if pod.unreadable:
            yield Refusal(Reason.UNREADABLE, pod.unreadable)
        if pod.is_static:
            yield Refusal(Reason.MIRROR_POD)
        if pod.terminating or self._view.is_evicted(pod):
            yield Refusal(Reason.TERMINATING)
        if not self._scope.selects(pod):
            yield Refusal(Reason.NOT_SELECTED, "the strategy's")
        # One that ends comes last, so that a pod is not said to wait while something else holds it for good.
        by_its_team = self._annotations.protection(pod)
        if by_its_team is not None and by_its_team.until is None:
            yield by_its_team
        yield from self._template_refusals(pod.template) if asks_for_eviction(pod.template) else self._by_evictor(pod)
        if by_its_team is not None and by_its_team.until is not None:
            yield by_its_team

    def _by_evictor(self, pod: Pod) -> Iterator[Refusal]:
        if not pod.owners and ("FailedBarePods" in self._in_force or pod.phase != "Failed"):
            yield Refusal(Reason.BARE_POD)
        if "DaemonSetPods" in self._in_force and pod.is_daemon:
            yield Refusal(Reason.DAEMON_SET)
        yield from self._template_refusals(pod.template)
        least, min_age = self._evictor.min_replicas, self._evictor.min_pod_age
        if least > 1 and len(pod.owners) == 1 and len(self._snapshot.pods.by_owner[pod.owners[0].uid]) < least:
            yield Refusal(Reason.MIN_REPLICAS, f"fewer than {least}")
        if min_age is not None and (pod.started is None or self._view.now - pod.started < seconds(min_age)):
            yield Refusal(Reason.MIN_POD_AGE, f"under {min_age}")

    def _refusals_of(self, template: Template) -> Iterator[Refusal]:
        namespace = self._snapshot.namespaces.get(template.namespace)
        if template.namespace in self._unreadable_budgets:
            yield Refusal(Reason.UNREADABLE, "a disruption budget in its namespace")
        wanted = self._evictor.namespace_label_selector.selector
        if wanted and not (namespace and selectors.matches(wanted, namespace.metadata.labels)):
            yield Refusal(Reason.NOT_SELECTED, "DefaultEvictor's namespaceLabelSelector")
        if not asks_for_eviction(template):
            yield from self._liftable(template)

    def _liftable(self, template: Template) -> Iterator[Refusal]:
        """The protections that the evict annotation beats."""
        if self._evictor.no_eviction_policy == "Mandatory" and names.PREFER_NO_EVICTION in template.annotations:
            yield Refusal(Reason.OPTED_OUT, names.PREFER_NO_EVICTION)
        holds = {
            Reason.SYSTEM_CRITICAL: template.priority is not None and template.priority >= self._threshold,
            Reason.LOCAL_STORAGE: self._has_local_storage(template),
            Reason.CLAIM: self._has_protected_claim(template),
            Reason.NO_BUDGET: Reason.NO_BUDGET in self._in_force and not self._snapshot.budgets_of(template),
            Reason.RESOURCE_CLAIMS: template.has_resource_claims,
        }
        yield from (Refusal(reason) for reason, held in holds.items() if held and reason in self._in_force)
        if not selectors.matches(self._evictor_selector, template.labels):
            yield Refusal(Reason.NOT_SELECTED, "DefaultEvictor's labelSelector")

    def _has_local_storage(self, template: Template) -> bool:
        config = self._evictor.pod_protections.config.local_storage
        return any(
            volume.host_path
            or (volume.empty_dir and not (config.ignore_memory_backed and volume.empty_dir.medium == "Memory"))
            for volume in template.volumes
            if volume.name not in config.ignored_volume_names
        )

    def _has_protected_claim(self, template: Template) -> bool:
        classes = [entry.name for entry in self._evictor.pod_protections.config.claims.protected_storage_classes]
        claims = [self._snapshot.storage.claim(template, name) for name in template.claims]
        return any(not classes or claim is None or claim.storage_class_name in (None, "", *classes) for claim in claims)
