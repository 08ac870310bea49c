"""The cluster at one instant, with the indexes that planning needs. Each is built on first use."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from itertools import chain
from typing import Any, TypeVar, cast

from propcache import cached_property

from descheduler_operator.cluster import selectors, wire
from descheduler_operator.cluster.controllers import Controller
from descheduler_operator.cluster.devices import with_devices
from descheduler_operator.cluster.kinds import Records, Unreadable
from descheduler_operator.cluster.nodes import NodeTable
from descheduler_operator.cluster.objects import Budget, Namespace
from descheduler_operator.cluster.pods import Label, PodTable, TermIndex
from descheduler_operator.cluster.quotas import Quotas
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.storage import Storage
from descheduler_operator.cluster.templates import Template
from descheduler_operator.cluster.usage import Usage
from descheduler_operator.cluster.workloads import Workloads, controller_of

DEFAULT_MINOR = 34
Result = TypeVar("Result")


class Snapshot:
    def __init__(
        self, records: Records, usage: Usage | None = None, version: int | None = None, earlier: NodeTable | None = None
    ) -> None:
        """An `earlier` table of the very same nodes is kept, with all that it has worked out."""
        self.version = DEFAULT_MINOR if version is None else version  # the server's minor
        self.usage = usage or Usage()
        self.unreadable: list[Unreadable] = []
        self.unreadable_pods: list[Pod] = []
        self.given = records = with_devices(records)  # the unreadable objects included
        self.records = {kind: self._readable(kind, by_key) for kind, by_key in records.items()}
        self.namespaces: dict[str, Namespace] = self.of_kind("Namespace")
        nodes = self.of_kind("Node").values()
        self.nodes = earlier if earlier and earlier.holds_just(nodes) else NodeTable(nodes)
        labels = {name: namespace.metadata.labels for name, namespace in self.namespaces.items()}
        self.pods = PodTable(self.of_kind("Pod").values(), self.nodes, labels)
        self.workloads = Workloads(self.records, self.pods)
        self.storage = Storage(self.records, self.nodes, self.pods)
        self.quotas = Quotas(self.records)
        self.budgets_of = cache(self._budgets_of)
        self._derived: dict[object, Any] = {}

    def derived(self, build: Callable[["Snapshot"], Result]) -> Result:
        """An index that a higher package builds, kept for as long as this snapshot lives."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(Result, self._derived[build])

    def _readable(self, kind: str, by_key: dict[str, Any]) -> dict[str, Any]:
        if kind == "Pod":
            self.unreadable_pods = odd = [pod for pod in by_key.values() if pod.unreadable]
            self.unreadable += [Unreadable(kind, pod.namespace, pod.name, pod.unreadable) for pod in odd]
            return by_key
        if Unreadable not in set(map(type, by_key.values())):
            return dict(by_key)
        self.unreadable += [record for record in by_key.values() if isinstance(record, Unreadable)]
        return {key: record for key, record in by_key.items() if not isinstance(record, Unreadable)}

    def of_kind(self, kind: str) -> dict[str, Any]:
        return self.records.get(kind, {})

    def controller_of(self, pod: Pod) -> Controller | None:
        return controller_of(self.records, pod.namespace, pod.owner) if pod.owner else None

    @cached_property
    def repelling(self) -> TermIndex:
        return TermIndex(self.pods, lambda template: template.repelled_by)

    @cached_property
    def attracted(self) -> TermIndex:
        return TermIndex(self.pods, lambda template: template.attracted_to)

    @cached_property
    def preferring(self) -> TermIndex:
        return TermIndex(self.pods, lambda template: template.pod_preferences)

    @cached_property
    def nominated(self) -> list[Pod]:
        return [pod for pod in self.unscheduled if pod.nominated_node in self.nodes.index]

    @cached_property
    def unscheduled(self) -> list[Pod]:
        return [pod for pod in self.pods.on_node(self.nodes.size) if pod.live and not pod.node]

    @cached_property
    def host_ports(self) -> dict[tuple[int, str], dict[str, list[Template]]]:
        """By port and protocol, then by address, the templates that take it."""
        ports: dict[tuple[int, str], dict[str, list[Template]]] = defaultdict(lambda: defaultdict(list))
        for template in self.pods.by_template:
            for port in template.host_ports:
                ports[port.host_port, port.protocol][port.host_ip].append(template)
        return ports

    @cached_property
    def _budgets(self) -> dict[tuple[str, Label | None], list[Budget]]:
        """Each is filed under its namespace and the rarest of its matchLabels, or None when it has none."""
        budgets: list[Budget] = list(self.of_kind("PodDisruptionBudget").values())
        wanted = [budget.spec.selector.match_labels.items() if budget.spec.selector else () for budget in budgets]
        uses, filed = Counter(chain.from_iterable(wanted)), defaultdict(list)
        for budget, labels in zip(budgets, wanted, strict=True):
            filed[budget.metadata.namespace, min(labels, key=uses.__getitem__, default=None)].append(budget)
        return filed

    def _budgets_of(self, template: Template) -> list[Budget]:
        return [
            budget
            for label in (None, *template.labels.items())
            for budget in self._budgets.get((template.namespace, label), ())
            if selectors.matches(wire.selector_of(budget.spec.selector), template.labels)
        ]

    @cached_property
    def _services(self) -> dict[tuple[str, str, str], list[dict[str, str]]]:
        """Services' selectors, each filed under its namespace and one of its labels."""
        services = defaultdict(list)
        for service in self.of_kind("Service").values():
            if selector := service.spec.selector:
                services[service.metadata.namespace, *min(selector.items())].append(selector)
        return services

    def service_labels(self, template: Template) -> dict[str, str]:
        """The union of the selectors of the Services that select the template."""
        return {
            key: value
            for label in template.labels.items()
            for selector in self._services.get((template.namespace, *label), ())
            if selector.items() <= template.labels.items()
            for key, value in selector.items()
        }
