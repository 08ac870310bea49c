"""Counts what is wrong with the messy cluster from its raw JSON, with none of the product's code."""

import json
from collections import Counter, defaultdict

ZONE, CAPACITY, POOL = "topology.kubernetes.io/zone", "karpenter.sh/capacity-type", "karpenter.sh/nodepool"
GPU = "nvidia.com/gpu"


def amounts(quantities):
    return Counter({name: int(text.rstrip("mMi")) for name, text in quantities.items()})


def requests(pod):
    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    return sum((amounts(container["resources"]["requests"]) for container in containers), Counter())


def owner_kind(pod):
    return pod["metadata"].get("ownerReferences", [{}])[0].get("kind")


def opts_out(pod):
    return pod["metadata"].get("annotations", {}).get("karpenter.sh/do-not-disrupt") == "true"


class Census:
    def __init__(self, file, evictions=()):
        """`evictions` are those of `simulate -o json`, to be carried out first."""
        self.of = defaultdict(list)
        for item in json.loads(file)["items"]:
            self.of[item["kind"]].append(item)
        self.nodes = {node["metadata"]["name"]: node for node in self.of["Node"]}
        self.pods = {(pod["metadata"]["namespace"], pod["metadata"]["name"]): pod for pod in self.of["Pod"]}
        for eviction in evictions:
            self.pods[eviction["namespace"], eviction["pod"]]["spec"]["nodeName"] = eviction["to"]
        self.running = [pod for pod in self.pods.values() if pod["status"]["phase"] == "Running"]
        self.tenants = [pod for pod in self.running if owner_kind(pod) != "DaemonSet"]
        self.apps = defaultdict(list)
        for pod in self.tenants:
            if owner_kind(pod):
                self.apps[pod["metadata"]["labels"]["app"]].append(pod)
        self.on_one_node, self.in_one_zone = self.all_in_one("kubernetes.io/hostname"), self.all_in_one(ZONE)

    def label(self, pod, key):
        return self.nodes[pod["spec"]["nodeName"]]["metadata"]["labels"].get(key)

    def selected_by(self, pod):
        wanted = pod["spec"].get("nodeSelector", {}).items()
        return [node for node in self.nodes.values() if wanted <= node["metadata"]["labels"].items()]

    def all_in_one(self, key):
        places = {app: {self.label(pod, key) for pod in pods} for app, pods in self.apps.items() if len(pods) > 1}
        return {app for app, its in places.items() if len(its) == 1}

    def skewed(self):
        """Kubernetes counts only the zones in which the pod's nodeSelector picks a node."""
        found = set()
        for app, pods in self.apps.items():
            if "topologySpreadConstraints" in pods[0]["spec"]:
                nodes = self.selected_by(pods[0])
                in_zone = Counter(self.label(pod, ZONE) for pod in pods)
                sizes = [in_zone[node["metadata"]["labels"][ZONE]] for node in nodes]
                if max(sizes) - min(sizes) > 1:
                    found.add(app)
        return found

    def off_spot(self):
        return sum("affinity" in pod["spec"] and self.label(pod, CAPACITY) != "spot" for pod in self.tenants)

    def needs_only_room(self, pod):
        untainted = [n for n in self.selected_by(pod) if "taints" not in n["spec"] or "tolerations" in pod["spec"]]
        return any(requests(pod) <= amounts(node["status"]["allocatable"]) for node in untainted)

    def counts(self):
        pods, budgets = self.pods.values(), [budget["status"] for budget in self.of["PodDisruptionBudget"]]
        pending = [self.needs_only_room(pod) for pod in pods if pod["status"]["phase"] == "Pending"]
        services = [pods for pods in self.apps.values() if owner_kind(pods[0]) != "Job"]
        counts = {
            "AllOnOneNode": len(self.on_one_node),
            "AllInOneZone": len(self.in_one_zone - self.on_one_node),
            "PendingForRoom": pending.count(True),
            "PendingBeyondHelp": pending.count(False),
            "SpreadSkewed": len(self.skewed() - self.in_one_zone),
            "AllOnSpot": sum(all(self.label(pod, CAPACITY) == "spot" for pod in pods) for pods in services),
            "OffPreferredNodes": self.off_spot(),
            "FailedPods": sum(pod["status"]["phase"] == "Failed" for pod in pods),
            "CrashLooping": sum("CrashLoopBackOff" in json.dumps(pod["status"]) for pod in pods),
            "BudgetsNeverAllow": sum(budget["desiredHealthy"] >= budget["expectedPods"] for budget in budgets),
            "PodsBlockDrain": sum(not owner_kind(pod) or opts_out(pod) for pod in self.tenants),
        }
        return {kind: number for kind, number in counts.items() if number}
