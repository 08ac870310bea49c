"""Real etcd, kube-apiserver, kube-controller-manager and kube-scheduler, on loopback."""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from descheduler_operator.sandbox.certificates import write_certificate
from descheduler_operator.sandbox.client import Client, get_text
from descheduler_operator.sandbox.processes import Process, free_port
from descheduler_operator.sandbox.programs import SandboxError, path_of

# Without the node lifecycle controller, nodes need no heartbeat.
_CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,cronjob,disruption,garbagecollector,persistentvolume-binder,"
    "clusterrole-aggregation"
)
_NO_ADMISSION = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"


class ControlPlane:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port, self.etcd_port = folder, free_port(), free_port()
        self.certificate, self.key = folder / "tls.crt", folder / "tls.key"
        self._tls = [
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            "--bind-address=127.0.0.1",
        ]
        self._running: dict[str, Process] = {}
        write_certificate(self.certificate, self.key)
        token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self.client = Client(self.port, self.certificate, token)
        self.kubeconfig = self.write_kubeconfig("admin", {"token": token})

    @classmethod
    @contextmanager
    def with_only_etcd(cls) -> Iterator["ControlPlane"]:
        with tempfile.TemporaryDirectory(prefix="descheduler-sandbox-") as folder:
            plane = cls(Path(folder))
            try:
                plane.start_etcd()
                yield plane
            finally:
                for name in reversed(list(plane._running)):
                    plane.stop(name)

    def write_kubeconfig(
        self, name: str, user: dict[str, str], *, namespace: str = "default", server: str = ""
    ) -> Path:
        cluster = {"server": server or f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": name, "namespace": namespace}}],
            "current-context": "sandbox",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def spawn(self, name: str, *command: object) -> Process:
        """A process that ends with the sandbox."""
        self.stop(name)
        self._running[name] = Process(command, self.folder / f"{name}.log")
        return self._running[name]

    def stop(self, name: str) -> None:
        if process := self._running.pop(name, None):
            process.kill()

    def start_etcd(self) -> None:
        url, peer = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        self.spawn(
            "etcd", path_of("etcd"), f"--data-dir={self.folder / 'etcd'}", f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}", f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}", "--unsafe-no-fsync", f"--quota-backend-bytes={8 * 2**30}",
        ).wait_until(lambda: get_text(self.etcd_port, "/health")[0] == 200)  # fmt: skip

    def start_api_server(self, seconds: float = 120) -> None:
        self.spawn(
            "kube-apiserver", path_of("kube-apiserver"), *self._tls, f"--secure-port={self.port}",
            f"--etcd-servers=http://127.0.0.1:{self.etcd_port}", "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none", f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC", f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}", "--service-account-issuer=https://sandbox.invalid",
            "--service-cluster-ip-range=10.96.0.0/16", f"--disable-admission-plugins={_NO_ADMISSION}",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",  # as on OpenShift
        ).wait_until(lambda: get_text(self.port, "/readyz", self.client.trust)[0] == 200, seconds)  # fmt: skip

    def start_controllers(self) -> None:
        self.spawn(
            "kube-controller-manager", path_of("kube-controller-manager"), f"--kubeconfig={self.kubeconfig}",
            f"--controllers={_CONTROLLERS}", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500",
            "--kube-api-burst=1000",
        )  # fmt: skip

    def start_scheduler(self, profiles: list[dict[str, Any]] | None = None) -> None:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 500, "burst": 1000},
            "leaderElection": {"leaderElect": False},
            "profiles": profiles or [],
        }
        file, port = self.folder / "scheduler.json", free_port()
        file.write_text(json.dumps(config))
        process = self.spawn(
            "kube-scheduler", path_of("kube-scheduler"), f"--config={file}", f"--secure-port={port}", *self._tls
        )
        # Before 1.31 it has no /readyz.
        process.wait_until(lambda: get_text(port, "/readyz", self.client.trust)[0] in (200, 404))

    def kubectl(self, *arguments: object, stdin: str = "") -> str:
        command = [
            path_of("kubectl"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder / 'cache'}",
            *arguments,
        ]
        done = subprocess.run([str(part) for part in command], input=stdin, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SandboxError(done.stderr.strip())
        return done.stdout
