"""Runs the command of a workload's pod as a process, with its policy mounted and its ServiceAccount's token."""

import json
import ssl

import yaml

from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.processes import free_port
from tests.support.forking import UPSTREAMS_COMMAND, ForkedProcess
from tests.support.installing import pod_of

_WORKLOADS = ("CronJob", "Job", "Deployment")


class Descheduler:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def get(self, path, trust=None):
        """By default as the kubelet does, which checks no certificate."""
        return get_text(self.port, path, trust or ssl._create_unverified_context())

    def records(self, message):
        text = self.process.log.read_text()
        assert "Traceback" not in text, text
        return [record for record in map(json.loads, text.splitlines()) if record["message"] == message]

    def finish(self, code=0, seconds=120):
        """Its summary."""
        assert self.process.popen.wait(seconds) == code, self.process.log.read_text()
        return next(iter(self.records("Descheduler finished")), None)

    def stop(self):
        self.process.popen.terminate()
        return self.finish()


class Installation:
    def __init__(self, cluster, objects):
        self._cluster, objects = cluster, list(objects)
        (self.workload,) = (resource for resource in objects if resource["kind"] in _WORKLOADS)
        # The workload is only checked, since its pod would take up room.
        cluster.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(self.workload))
        rest = yaml.safe_dump_all(resource for resource in objects if resource is not self.workload)
        cluster.kubectl("apply", "-f", "-", stdin=rest)
        cluster.stack.callback(cluster.kubectl, "delete", "--ignore-not-found", "-f", "-", stdin=rest)

    def start(self, *flags, environment=None):
        plane, port, namespace = self._cluster.plane, free_port(), self.workload["metadata"]["namespace"]
        pod, home, name = pod_of(self.workload)["spec"], f"/api/v1/namespaces/{namespace}", f"descheduler-{port}"
        (container,), (volume,) = pod["containers"], pod["volumes"]
        (mounted := plane.folder / name).mkdir()
        for key, text in plane.client.call("GET", f"{home}/configmaps/{volume['configMap']['name']}")["data"].items():
            (mounted / key).write_text(text)
        request = plane.client.call("POST", f"{home}/serviceaccounts/{pod['serviceAccountName']}/token", {"spec": {}})
        kubeconfig = plane.write_kubeconfig(name, {"token": request["status"]["token"]}, namespace=namespace)
        assert container["command"] == ["/bin/descheduler"]
        words = [word.replace(container["volumeMounts"][0]["mountPath"], str(mounted)) for word in container["args"]]
        words += [f"--kubeconfig={kubeconfig}", "--bind-address=127.0.0.1", f"--secure-port={port}"]
        words += ["--logging-format=json", *flags]
        process = ForkedProcess(UPSTREAMS_COMMAND, words, plane.folder / f"{name}.log", environment)
        self._cluster.stack.callback(process.kill)
        return Descheduler(process, port)
