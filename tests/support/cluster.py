"""A test's view of the sandbox."""

import json
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import yaml
from prometheus_client.parser import text_string_to_metric_families

from descheduler_operator.cluster import names
from descheduler_operator.controller import ledger
from descheduler_operator.controller.policies import PATH
from descheduler_operator.kube.api import ApiError
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.cluster import operator_arguments
from descheduler_operator.sandbox.metrics_server import MetricsServer
from descheduler_operator.sandbox.processes import Process, free_port, wait_for
from descheduler_operator.sandbox.programs import SandboxError
from tests.support.command import run_command
from tests.support.forking import OUR_COMMAND, ForkedProcess
from tests.support.paths import ROOT
from tests.support.shapes import resource, taint

OURS = f"/api/v1/namespaces/{names.PRODUCT}"
PODS = "/api/v1/namespaces/default/pods"
EVICTED = "descheduler_pods_evicted_total"
_EMPTIED = (
    PATH,
    f"/apis/{names.API_VERSION}/namespaces/default/evictionrecords",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    *(
        f"/apis/apps/v1/namespaces/default/{plural}"
        for plural in ("deployments", "statefulsets", "daemonsets", "replicasets")
    ),
    *(f"/apis/batch/v1/namespaces/default/{plural}" for plural in ("cronjobs", "jobs")),
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    *(f"/api/v1/namespaces/default/{plural}" for plural in ("persistentvolumeclaims", "events", "resourcequotas")),
    "/api/v1/namespaces/default/services?labelSelector=!component",
    *(f"/api/v1/{plural}" for plural in ("persistentvolumes", "nodes")),
    *(f"/apis/storage.k8s.io/v1/{plural}" for plural in ("csinodes", "storageclasses")),
    *(f"{OURS}/{plural}" for plural in ("configmaps", "secrets")),
    f"/apis/coordination.k8s.io/v1/namespaces/{names.PRODUCT}/leases",
    "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases?fieldSelector=metadata.name=descheduler",
    "/apis/scheduling.k8s.io/v1/priorityclasses?fieldSelector=metadata.name!=system-node-critical,metadata.name!=system-cluster-critical",
)


class Operator:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def get(self, path):
        return get_text(self.port, path)

    def ready(self):
        self.process.wait_until(lambda: self.get("/readyz")[0] == 200)
        return self

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def records(self, message):
        lines = map(json.loads, self.process.log.read_text().splitlines())
        return [record for record in lines if record["message"] == message]

    def stop(self):
        self.process.popen.terminate()
        return self.process.popen.wait(30)


class Cluster:
    def __init__(self, sandbox):
        self.sandbox, self.plane, self.client, self.kubelets = (
            sandbox,
            sandbox.plane,
            sandbox.plane.client,
            sandbox.kubelets,
        )
        self.kubectl, self.pods_of = sandbox.plane.kubectl, sandbox.pods_of
        self.stack, self.operators, self._original = ExitStack(), [], set()
        self._namespaces = ["default"]

    def clear(self):
        self.stack.close()
        self.plane.stop("kube-scheduler")
        self.plane.stop("prometheus")
        self.kubelets.reset()
        for path in _EMPTIED:
            for each in self._in_each_namespace(path):
                self.client.call("DELETE", each, {"propagationPolicy": "Background"})

        def no_pods():
            for path in ("/apis/apps/v1/namespaces/default/replicasets", PODS):
                for each in self._in_each_namespace(path):
                    self.client.call("DELETE", each, {"gracePeriodSeconds": 0})
            time.sleep(0.1)
            return not self.kubelets.pods

        wait_for(no_pods, "the last test's pods to go")

    def _in_each_namespace(self, path):
        return {path.replace("/namespaces/default/", f"/namespaces/{name}/") for name in self._namespaces}

    def token(self):
        return self.client.call("POST", f"{OURS}/serviceaccounts/{names.PRODUCT}/token", {"spec": {}})["status"][
            "token"
        ]

    def start_operator(self, *flags, server="", user=None, program=None):
        """With only the shipped ServiceAccount's rights. It is forked, unless `program` gives a command for it."""
        name = f"operator-{len(self.operators)}"
        kubeconfig = self.plane.write_kubeconfig(
            name, user or {"token": self.token()}, namespace=names.PRODUCT, server=server
        )
        log, port = self.plane.folder / f"{name}.log", free_port()
        log.unlink(missing_ok=True)
        arguments = [*operator_arguments(kubeconfig, port), "--log-format=json", *flags]
        process = Process([*program, *arguments], log) if program else ForkedProcess(OUR_COMMAND, arguments, log)
        self.stack.callback(process.kill)
        operator = Operator(process, port)
        self.operators.append(operator)
        return operator

    def lay_out(self, resources, layout, tainted=(), profiles=None):
        self.sandbox.lay_out(resources, layout, profiles)
        for node in tainted:
            self.set_taints(node, taint())
        self._original = {pod.uid for pod in self.kubelets.pods}

    def begin(self, resources, layout, tainted=(), profiles=None):
        """Lay the cluster out, with an operator beside it."""
        operator = self.start_operator()
        self.lay_out(resources, layout, tainted, profiles)
        return operator.ready()

    def set_taints(self, node, *taints):
        self.client.patch(f"/api/v1/nodes/{node}", {"spec": {"taints": list(taints)}})

    def taints(self, key=names.STEERING_TAINT):
        nodes = self.client.items("/api/v1/nodes")
        return {n["metadata"]["name"]: t for n in nodes for t in n["spec"].get("taints", ()) if t["key"] == key}

    def set_status(self, pod, **status):
        self.client.patch(f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/status", {"status": status})

    def grant(self, opt_in):
        """Apply deploy/steering or deploy/surge for this test."""
        self.kubectl("apply", "-k", ROOT / "deploy" / opt_in)
        self.stack.callback(self.kubectl, "delete", "-k", ROOT / "deploy" / opt_in)

    def measure(self, millicores, **settings):
        server = MetricsServer(
            self.plane, self.kubelets, lambda pod: millicores.get(pod.template.labels.get("app"), 0), **settings
        )
        return self.stack.enter_context(server.serving())

    def apply(self, plugins, name="default", **spec):
        self.client.create(objects.policy(plugins, name, **{"interval": "1s"} | spec))

    def edit(self, name="default", **spec):
        self.client.patch(f"{PATH}/{name}", {"spec": spec})

    def command(self, *arguments, **options):
        return run_command(*arguments, f"--kubeconfig={self.plane.kubeconfig}", **options)

    def simulate(self, policy):
        done = self.command("simulate", "-f", "-", "-o", "json", stdin=json.dumps(policy).encode())
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def status(self, name="default"):
        """Empty until it is about the present spec."""
        policy = self.client.call("GET", f"{PATH}/{name}")
        status = policy.get("status", {})
        return status if status.get("observedGeneration") == policy["metadata"]["generation"] else {}

    def until(self, test, name="default", seconds=60):
        def holds():
            status = self.status(name)
            assert "internal error" not in status.get("summary", "")
            with suppress(KeyError):
                return status and test(status) and status
            return None

        try:
            return wait_for(holds, "a status", seconds)
        except Exception as error:
            raise AssertionError(yaml.safe_dump(self.status(name))) from error

    def condition(self, kind, holds=True, name="default", seconds=60):
        def find(status):
            return next((c for c in status["conditions"] if c["type"] == kind and c["status"] == str(holds)), None)

        return find(self.until(find, name, seconds))

    def spared(self, reason, name="default"):
        def find(status):
            return next((entry for entry in status["lastCycle"]["spared"] if entry["reason"] == reason), None)

        return find(self.until(find, name))

    def settle(self, name="default", cycles=2, seconds=120):
        """Wait for this many cycles in a row that plan nothing, while nothing is under way."""
        quiet = []

        def has_settled(status):
            busy = any(pod.terminating or (pod.node and pod.phase == "Pending") for pod in self.kubelets.pods)
            busy |= any(eviction["outcome"] == "InProgress" for eviction in status["recentEvictions"])
            if busy or status["lastCycle"]["planned"]:
                quiet.clear()
            elif status["lastCycle"]["startTime"] not in quiet:
                quiet.append(status["lastCycle"]["startTime"])
            return len(quiet) > cycles

        return self.until(has_settled, name, seconds)

    def counts(self, app=None):
        return Counter(pod.node for pod in (self.pods_of(app) if app else self.kubelets.pods) if pod.live)

    def wait_until_whole(self, replicas):
        """Until each app has exactly so many pods, all Ready and attached."""

        def flaws():
            pods = {app: self.pods_of(app) for app in replicas}
            whole = (
                app for app, own in pods.items() if all(p.ready and not p.detached and p.owner.controller for p in own)
            )
            return sorted(replicas.keys() - {app for app in whole if len(pods[app]) == replicas[app]})

        try:
            wait_for(lambda: not flaws(), "whole workloads")
        except SandboxError as error:
            raise AssertionError({app: self.pods_of(app) for app in flaws()}) from error

    def gone(self):
        """How many of the pods that were laid out have been evicted."""
        return len(self._original - {pod.uid for pod in self.kubelets.pods if not pod.terminating})

    def events(self, reason):
        return [event for event in self.client.items("/api/v1/namespaces/default/events") if event["reason"] == reason]

    def ledger(self):
        try:
            return ledger.decode(self.client.call("GET", f"{OURS}/configmaps/{ledger.NAME}"))
        except ApiError:
            return None

    @contextmanager
    def least_ready(self):
        """Yields a mapping that ends up with the fewest Ready pods that each app had. It sees every pod event."""

        def ready(app):
            return sum(pod.ready for pod in self.pods_of(app))

        def note(pod):
            if (app := pod.template.labels.get("app")) in least:
                least[app] = min(least[app], ready(app))

        least = {app: ready(app) for pod in self.kubelets.pods if (app := pod.template.labels.get("app"))}
        self.kubelets.observers.append(note)
        try:
            yield least
        finally:
            self.kubelets.observers.remove(note)
        least.update({app: min(fewest, ready(app)) for app, fewest in least.items()})

    def add_namespace(self, name):
        """No controller would finish deleting it, so it stays for later tests, but its objects do not."""
        self.kubectl("apply", "-f", "-", stdin=json.dumps(resource("v1", "Namespace", name)))
        self._namespaces.append(name)


def refuses_unknown_keys(client):
    try:
        client.call("POST", f"{PATH}?dryRun=All", objects.policy({}, "probe", unknown=True))
    except ApiError as error:
        return "is unknown here" in error.message
    return False


def assert_agrees(simulation, evicted):
    """It settled too, after as many evictions to within a tenth or one."""
    print(f"simulated {len(simulation['evictions'])}, live {evicted}")
    assert simulation["settled"] and not simulation["outages"], simulation["summary"]
    assert abs(len(simulation["evictions"]) - evicted) <= max(1, evicted / 10)


def outcomes(status):
    return Counter(eviction["outcome"] for eviction in status["recentEvictions"])


def nodes(*node_names, **options):
    return [objects.node(name, **options) for name in node_names]
