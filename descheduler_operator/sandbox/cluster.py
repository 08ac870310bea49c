"""A whole sandbox: the control plane, kubelets, our CRD, and a way to lay pods out exactly."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from descheduler_operator.cluster.records import Pod
from descheduler_operator.controller.policies import PATH
from descheduler_operator.kube.api import ApiError
from descheduler_operator.policy import manifests
from descheduler_operator.sandbox.control_plane import ControlPlane
from descheduler_operator.sandbox.kubelets import Kubelets
from descheduler_operator.sandbox.objects import Object
from descheduler_operator.sandbox.processes import Process, free_port, wait_for

Layout = Mapping[str, Mapping[str, int]]  # by the label `app`, then by node
OUR_PROGRAM = (sys.executable, "-m", "descheduler_operator")


def install_crd(plane: ControlPlane) -> None:
    for resource in (
        manifests.custom_resource_definition(),
        manifests.record_definition(),
        *manifests.admission_policy(),
    ):
        plane.client.create(resource)

    def is_served() -> bool:
        try:
            return plane.client.items(PATH) is not None
        except ApiError:
            return False

    wait_for(is_served, "the CRD to be served")


def operator_arguments(kubeconfig: Path, port: int) -> list[str]:
    return ["run", f"--kubeconfig={kubeconfig}", f"--listen=127.0.0.1:{port}"]


def start_operator(plane: ControlPlane, name: str, kubeconfig: Path, *flags: str) -> tuple[Process, int]:
    """The process, and the port of its probes and metrics."""
    port = free_port()
    return plane.spawn(name, *OUR_PROGRAM, *operator_arguments(kubeconfig, port), *flags), port


@dataclass
class Sandbox:
    plane: ControlPlane
    kubelets: Kubelets

    @classmethod
    @contextmanager
    def start(cls) -> Iterator["Sandbox"]:
        with ControlPlane.with_only_etcd() as plane:
            plane.start_api_server()
            plane.start_controllers()
            with Kubelets(plane.kubeconfig) as kubelets:
                yield cls(plane, kubelets)

    def pods_of(self, app: str) -> list[Pod]:
        pods = (pod for pod in self.kubelets.pods if pod.template.labels.get("app") == app and not pod.terminating)
        return sorted(pods, key=lambda pod: pod.name)

    def lay_out(self, objects: Sequence[Object], layout: Layout, profiles: list[dict[str, Any]] | None = None) -> None:
        """Create the objects and bind their pods while no scheduler runs. Returns once those pods are Ready."""
        self.plane.stop("kube-scheduler")
        for resource in objects:
            self.plane.client.create(resource)
        for app, counts in layout.items():
            self._bind(app, [node for node, number in counts.items() for _ in range(number)])
        self.plane.start_scheduler(profiles)
        wanted = {app: sum(counts.values()) for app, counts in layout.items()}
        wait_for(
            lambda: all(sum(pod.ready for pod in self.pods_of(app)) >= n for app, n in wanted.items()), "pods to start"
        )

    def _bind(self, app: str, nodes: list[str]) -> None:
        bound: set[str] = set()
        for node in nodes:
            pod = wait_for(
                lambda: next((p for p in self.pods_of(app) if not p.node and p.uid not in bound), None),
                f"a pod of {app}",
            )
            binding = {"metadata": {"name": pod.name}, "target": {"name": node}}
            self.plane.client.call("POST", f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/binding", binding)
            bound.add(pod.uid)
