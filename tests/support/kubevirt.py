"""A pretend KubeVirt: the eviction webhook and the migration controller, as its documentation describes them."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from descheduler_operator.cluster import names
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import PODS
from tests.support.shapes import REQUIRED, budget, resource
from tests.support.webhooks import intercept_evictions

MACHINES = "/apis/kubevirt.io/v1/namespaces/default/virtualmachineinstances"
KIND = "VirtualMachineInstance"
ALLOW_MACHINES = {"extraOwnerKinds": [KIND]}


def machine(name, node, strategy="LiveMigrate", migratable=True, **status):
    conditions = [{"type": "LiveMigratable", "status": str(migratable)}]
    status = {"phase": "Running", "nodeName": node, "conditions": conditions, **status}
    spec = {"evictionStrategy": strategy} if strategy else {}
    return resource("kubevirt.io/v1", KIND, name, "default", spec=spec, status=status)


def launcher(name, uid, cpu="1", **spec):
    labels = {"kubevirt.io": "virt-launcher", names.MACHINE_UID: uid}
    annotations = {"kubevirt.io/domain": name, names.REQUEST_EVICT_ONLY: ""}
    pod = objects.pod_template(name, cpu=cpu, labels=labels, annotations=annotations, restartPolicy="Never", **spec)
    owner = {"apiVersion": "kubevirt.io/v1", "kind": KIND, "name": name, "uid": uid, "controller": True}
    pod["metadata"] |= {"generateName": f"virt-launcher-{name}-", "namespace": "default", "ownerReferences": [owner]}
    return {"apiVersion": "v1", "kind": "Pod", **pod}


def install_kind(cluster, group, version, kind):
    """A custom resource that takes any fields. It stays for later tests, but its objects do not."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    definition = resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)
    cluster.kubectl("apply", "-f", "-", stdin=json.dumps(definition))
    cluster.kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")
    path = f"/apis/{group}/{version}/namespaces/default/{plural}"
    cluster.stack.callback(cluster.client.call, "DELETE", path)
    return path


class KubeVirt:
    def __init__(self, cluster, copy_seconds=2):
        self._cluster, self._client, self._copy_seconds = cluster, cluster.client, copy_seconds
        self._migrations = []
        self.migrated, self.shut_down, self.refused = [], [], []
        install_kind(cluster, "kubevirt.io", "v1", KIND)
        cluster.stack.callback(lambda: [migration.result() for migration in self._migrations])
        self._pool = cluster.stack.enter_context(ThreadPoolExecutor(8))
        intercept_evictions(cluster, self._review, "virt-launcher-eviction-interceptor.kubevirt.io")

    def start(self, name, node, strategy="LiveMigrate", migratable=True):
        """A running machine. One that is to migrate has a budget that allows no disruption, as KubeVirt gives it."""
        uid = self._client.call("POST", MACHINES, machine(name, node, strategy, migratable))["metadata"]["uid"]
        self._client.create(launcher(name, uid, nodeName=node))
        if strategy == "LiveMigrate":
            self._client.create(budget(name, minAvailable=1))
        wait_for(lambda: any(pod.ready for pod in self._cluster.pods_of(name)), f"{name} to start")

    def node_of(self, name):
        return self._client.call("GET", f"{MACHINES}/{name}")["status"]["nodeName"]

    def _review(self, asked):
        pod = next((pod for pod in self._cluster.kubelets.pods if pod.name == asked["name"]), None)
        is_launcher = pod and pod.owner and pod.owner.kind == KIND and not pod.finished
        denial = self._intercept(pod) if is_launcher else None
        return denial and {"code": 429, "message": denial}

    def _intercept(self, pod):
        """The message of the denial, if the eviction is denied."""
        name = pod.owner.name
        found = self._client.call("GET", f"{MACHINES}/{name}")
        strategy, status = found["spec"].get("evictionStrategy"), found["status"]
        can_migrate = status["conditions"][0]["status"] == "True"
        triggered = f'Eviction triggered evacuation of VMI "default/{name}"'
        if strategy == "LiveMigrate" and not can_migrate:
            self.refused.append(name)
            return f"VMI {name} is configured with an eviction strategy but is not live-migratable"
        if strategy not in ("LiveMigrate", "LiveMigrateIfPossible") or not can_migrate:
            self.shut_down.append(name)
            return None
        if status.get("evacuationNodeName"):
            self.refused.append(name)
            return f"Evacuation in progress: {triggered}"
        self._set_status(name, evacuationNodeName=pod.node)
        self._migrations.append(self._pool.submit(self._migrate, pod))
        return triggered

    def _set_status(self, name, **status):
        self._client.patch(f"{MACHINES}/{name}", {"status": status})

    def _migrate(self, source):
        """The source runs on until the target has taken over. It then ends, and is not deleted."""
        name, uid = source.owner.name, source.owner.uid
        self._client.patch(f"{PODS}/{source.name}", {"metadata": {"annotations": {names.EVICTION_IN_PROGRESS: ""}}})
        term = {"topologyKey": names.HOSTNAME, "labelSelector": {"matchLabels": {names.MACHINE_UID: uid}}}
        created = self._client.create(launcher(name, uid, affinity={"podAntiAffinity": {REQUIRED: [term]}}))
        target = wait_for(
            lambda: next(
                (p for p in self._cluster.pods_of(name) if p.uid == created["metadata"]["uid"] and p.ready), None
            ),
            f"the target pod of {name}",
        )
        self._set_status(
            name, migrationState={"sourceNode": source.node, "targetNode": target.node, "completed": False}
        )
        time.sleep(self._copy_seconds)
        self._set_status(name, nodeName=target.node, evacuationNodeName=None, migrationState={"completed": True})
        self._cluster.set_status(source, phase="Succeeded", conditions=[{"type": "Ready", "status": "False"}])
        self.migrated.append(name)
