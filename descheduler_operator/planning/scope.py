"""Which nodes and pods one step of a policy looks at."""

from functools import cache

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.nodes import Mask
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.planning.view import View
from descheduler_operator.policy.base import Choice
from descheduler_operator.policy.spec import Step


class Scope:
    def __init__(self, view: View, step: Step) -> None:
        args, evictor = step.args, step.profile.evictor
        self._view, self._args = view, args
        fit_nodes = view.cycle_nodes & view.nodes.selected(selectors.parse(evictor.node_selector))
        self.node_fit = [fit_nodes] if evictor.node_fit else []
        self._selected = view.selected_nodes & view.nodes.selected(selectors.parse(args.node_selector))
        self._label_selector = args.label_selector.selector
        self._any_owner = args.owner_kinds == Choice()
        self._admits_template = cache(self._admits)
        self.nodes: Mask = self._selected & view.nodes.ready
        # An objective cares about every node, though it evicts from only some. So two policies cannot undo each other.
        self.watched: Mask = view.nodes.ready if step.objective else self.nodes
        self._node_names = set(view.nodes.names_of(self.nodes))
        self.stranded = {pod for pod in view.stranded if self._selects_node(pod.node) and self.selects(pod)}

    def _admits(self, template: Template) -> bool:
        listed = self._args.namespaces.admits(template.namespace)
        return listed and selectors.matches(self._label_selector, template.labels)

    def _selects_node(self, name: str) -> bool:
        if (node := self._view.nodes.index.get(name)) is not None:
            return bool(self._selected[node])
        # A deleted node's labels are gone too, so no selector can be said to pick it.
        return not (self._view.spec.node_selector or self._args.node_selector)

    def selects(self, pod: Pod) -> bool:
        """By its namespace, labels and owner, wherever it runs."""
        if not self._admits_template(pod.template):
            return False
        return self._any_owner or self._args.owner_kinds.admits(*self._view.owner_kinds(pod))

    def covers(self, pod: Pod) -> bool:
        """A finished pod needs no kubelet to go, so it is covered on a lost node too."""
        if pod.node in self._node_names:
            return self.selects(pod)
        return pod in self.stranded and pod.finished

    def why_not_covered(self, pod: Pod) -> str:
        if not self.selects(pod):
            return "it is outside the strategy's namespaces, labelSelector or ownerKinds"
        if not pod.node:
            return "it is on no node yet"
        if pod.node in self._view.nodes.index and not self._selects_node(pod.node):
            return f"{pod.node} is outside the policy's or the strategy's nodeSelector"
        if pod.node in self._view.nodes.index:
            return f"{pod.node} is NotReady"
        unreadable = any(odd.kind == "Node" and odd.name == pod.node for odd in self._view.snapshot.unreadable)
        return f"we cannot read {pod.node}" if unreadable else f"{pod.node} no longer exists"
