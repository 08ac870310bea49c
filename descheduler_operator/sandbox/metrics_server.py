"""A pretend metrics-server behind the real aggregator."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from descheduler_operator.cluster.records import Pod
from descheduler_operator.policy.status import timestamp
from descheduler_operator.sandbox.control_plane import ControlPlane
from descheduler_operator.sandbox.kubelets import Kubelets
from descheduler_operator.sandbox.objects import Object
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.servers import Request, Response, serve

_VERSION = "metrics.k8s.io/v1beta1"
_API_SERVICE = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"
_POD_MEMORY = 64 * 2**20


@dataclass
class MetricsServer:
    """A node uses what its running pods use. The other fields can be changed while it serves."""

    plane: ControlPlane
    kubelets: Kubelets
    millicores: Callable[[Pod], int]
    extra_millicores: Callable[[str], int] = lambda _: 0  # by node
    age_seconds: dict[str, float | None] = field(default_factory=dict)  # by node; None for no reading at all
    hang_seconds: float = 0

    @contextmanager
    def serving(self) -> Iterator["MetricsServer"]:
        client = self.plane.client
        with serve(self._answer, (self.plane.certificate, self.plane.key)) as port:
            name = {"name": "metrics-server", "namespace": "kube-system"}
            spec = {
                "group": "metrics.k8s.io",
                "version": "v1beta1",
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            }
            client.create(
                {
                    "apiVersion": "v1",
                    "kind": "Service",
                    "metadata": name,
                    "spec": {"type": "ExternalName", "externalName": "localhost"},
                }
            )
            client.create(
                {
                    "apiVersion": "apiregistration.k8s.io/v1",
                    "kind": "APIService",
                    "metadata": {"name": "v1beta1.metrics.k8s.io"},
                    "spec": spec | {"service": name | {"port": port}, "insecureSkipTLSVerify": True},
                }
            )
            try:
                wait_for(self._is_available, "metrics.k8s.io to be served")
                yield self
            finally:
                client.call("DELETE", _API_SERVICE)
                client.call("DELETE", "/api/v1/namespaces/kube-system/services/metrics-server")

    def _is_available(self) -> bool:
        conditions = self.plane.client.call("GET", _API_SERVICE)["status"].get("conditions", [])
        return any(condition["status"] == "True" for condition in conditions)

    def _answer(self, request: Request) -> Response:
        resource = request.path.split("?")[0].removeprefix(f"/apis/{_VERSION}")
        if resource == "":
            served = [
                {"name": plural, "kind": kind, "namespaced": plural == "pods", "verbs": ["get", "list"]}
                for plural, kind in (("nodes", "NodeMetrics"), ("pods", "PodMetrics"))
            ]
            return Response(
                {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": _VERSION, "resources": served}
            )
        if resource not in ("/nodes", "/pods"):
            return Response(status=404)
        time.sleep(self.hang_seconds)
        running = [pod for pod in self.kubelets.pods if pod.phase == "Running"]
        kind, items = ("Node", self._nodes(running)) if resource == "/nodes" else ("Pod", map(self._pod, running))
        return Response({"kind": f"{kind}MetricsList", "apiVersion": _VERSION, "metadata": {}, "items": list(items)})

    def _nodes(self, running: list[Pod]) -> Iterator[Object]:
        cpu, pods = Counter[str](), Counter(pod.node for pod in running)
        for pod in running:
            cpu[pod.node] += self.millicores(pod)
        for node in self.plane.client.items("/api/v1/nodes"):
            name = node["metadata"]["name"]
            if (age := self.age_seconds.get(name, 0)) is not None:
                usage = _usage(cpu[name] + self.extra_millicores(name), pods[name] * _POD_MEMORY)
                yield {
                    "metadata": {"name": name},
                    "timestamp": timestamp(time.time() - age),
                    "window": "1s",
                    "usage": usage,
                }

    def _pod(self, pod: Pod) -> Object:
        containers = [{"name": "app", "usage": _usage(self.millicores(pod), _POD_MEMORY)}]
        metadata = {"name": pod.name, "namespace": pod.namespace}
        return {"metadata": metadata, "timestamp": timestamp(time.time()), "window": "1s", "containers": containers}


def _usage(millicores: int, memory: int) -> dict[str, str]:
    return {"cpu": f"{millicores * 10**6}n", "memory": f"{memory // 1024}Ki"}
