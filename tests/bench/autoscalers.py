"""Starts the real autoscalers, each with its kwok provider, which makes Node objects and no machines."""

import json
import subprocess

import yaml

from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.processes import free_port
from tests.support.days.onlooker import ZONE, ZONES
from tests.support.days.scenario import CORES, MEMORY

# A network of its own, in which there is only loopback.
CONFINED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
KARPENTERS_DEFAULT = "WhenEmptyOrUnderutilized"


def start_cluster_autoscaler(plane, binary):
    templates = [objects.node(zone, str(CORES), MEMORY, zone=zone) for zone in ZONES]
    for template, zone in zip(templates, ZONES, strict=True):
        # The provider writes into the annotations, and would give every node its template's hostname.
        template["metadata"] |= {"labels": {ZONE: zone}, "annotations": {"example.test/template": zone}}
    config = {
        "apiVersion": "v1alpha1",
        "readNodesFrom": "configmap",
        "configmap": {"name": "kwok-provider-templates"},
        "nodegroups": {"fromNodeLabelKey": ZONE},
        "nodes": {"skipTaint": True},
    }
    for key, documents in (("config", [config]), ("templates", templates)):
        metadata, data = {"name": f"kwok-provider-{key}"}, {key: yaml.safe_dump_all(documents)}
        plane.client.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    process = plane.spawn(
        "autoscaler", "env", f"KUBECONFIG={plane.kubeconfig}", "POD_NAMESPACE=default", "KWOK_PROVIDER_MODE=local",
        binary, f"--kubeconfig={plane.kubeconfig}", "--cloud-provider=kwok", f"--address=127.0.0.1:{free_port()}",
        "--leader-elect=false", "--balance-similar-node-groups", "--scan-interval=2s", "--scale-down-unneeded-time=30s",
        "--scale-down-delay-after-add=10s", "--max-drain-parallelism=3", "--unremovable-node-recheck-timeout=10s",
        "--scale-down-delay-after-failure=10s", "--v=1",
    )  # fmt: skip
    process.wait_until(lambda: "cluster-autoscaler-status" in plane.kubectl("get", "configmaps", "-n", "kube-system"))


def start_karpenter(plane, binary, crds, consolidation=KARPENTERS_DEFAULT):
    _refuse_unless_confined()
    plane.kubectl("create", "-f", crds)
    plane.kubectl("wait", "--for=condition=Established", "-f", crds)
    wanted = {
        "node.kubernetes.io/instance-type": ["s-8x-amd64-linux"],  # 8 cores and 32 GiB
        "karpenter.sh/capacity-type": ["on-demand"],
        ZONE: ZONES,
    }
    node = {
        "nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"},
        "requirements": [{"key": key, "operator": "In", "values": values} for key, values in wanted.items()],
    }
    disruption = {"consolidationPolicy": consolidation, "consolidateAfter": "0s", "budgets": [{"nodes": "50%"}]}
    named, pool = {"metadata": {"name": "default"}}, {"template": {"spec": node}, "disruption": disruption}
    plane.client.create({"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", **named})
    plane.client.create({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", **named, "spec": pool})
    process = plane.spawn(
        "autoscaler", "env", f"KUBECONFIG={plane.kubeconfig}", "SYSTEM_NAMESPACE=kube-system", binary,
        "--disable-leader-election", f"--metrics-port={free_port()}", f"--health-probe-port={free_port()}",
    )  # fmt: skip
    process.wait_until(lambda: "Starting workers" in process.log.read_text())


def _refuse_unless_confined():
    """Karpenter's metrics and health ports take no address, cannot be turned off, and bind every interface."""
    listed = subprocess.run(["ip", "-json", "link", "show", "up"], capture_output=True, check=True).stdout
    if others := [link["ifname"] for link in json.loads(listed) if link and link["link_type"] != "loopback"]:
        raise SystemExit(f"Karpenter would listen on {', '.join(others)}. Run it in a network that has only loopback.")
