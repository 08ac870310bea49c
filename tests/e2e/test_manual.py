"""The commands of a new user's path and of the migration page, word for word, on a cluster that has never seen us."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from descheduler_operator.cluster import names
from descheduler_operator.controller.policies import PATH
from descheduler_operator.sandbox.cluster import Sandbox, start_operator
from descheduler_operator.sandbox.objects import deployment, pod_template
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.programs import path_of
from tests.support.cluster import nodes
from tests.support.paths import CASES, ROOT
from tests.support.shapes import resource

# `make` has installed us and runs this test. No container engine is at hand, so the operator's pod is a process.
NOT_RUN = "".join(f"{name}() {{ :; }}\n" for name in ("make", "python3", "source", "pip", "docker"))


def blocks_of(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def upstreams_installation():
    template = pod_template("descheduler", restartPolicy="Never", container={"args": ["--policy-config-file", "/p"]})
    spec = {"schedule": "0 * * * *", "jobTemplate": {"spec": {"suspend": True, "template": template}}}
    config_map = yaml.safe_load((CASES / "policies/v1alpha1-configmap.yaml").read_text())
    return [config_map, resource("batch/v1", "CronJob", "descheduler", "kube-system", spec=spec)]


def test_a_new_user_and_one_from_upstream_can_follow_the_manual(tmp_path):
    for folder in ("deploy", "crds"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with Sandbox.start() as sandbox:
        plane, folders = sandbox.plane, (Path(sys.executable).parent, path_of("kubectl").parent, os.environ["PATH"])
        environment = {"KUBECONFIG": str(plane.kubeconfig), "PATH": ":".join(map(str, folders)), "HOME": str(tmp_path)}

        def run(block, code=0):
            script = ["bash", "-euo", "pipefail", "-c", NOT_RUN + block]
            done = subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
            assert done.returncode == code, block + done.stdout + done.stderr
            return done.stdout + done.stderr

        def follow(page):
            return map(run, blocks_of(page))

        def evicted():
            return sum(each.get("status", {}).get("totals", {}).get("evicted", 0) for each in plane.client.items(PATH))

        cluster = [*nodes("node-1", "b", "c"), deployment("web", 4, cpu="400m"), deployment("login", 1)]
        sandbox.lay_out([*cluster, *upstreams_installation()], {"web": {"node-1": 4}, "login": {"node-1": 1}})
        advised, _ = follow("README.md")
        start = follow("docs/getting-started.md")
        assert "every replica on one node" in advised and "<h1>" in (tmp_path / "report.html").read_text()
        assert f"deployment.apps/{names.PRODUCT} created" in next(start)
        assert "image: example.test/descheduler-operator:" in plane.kubectl("kustomize", tmp_path / "deploy")
        start_operator(plane, "operator", plane.kubeconfig, f"--namespace={names.PRODUCT}")
        assert "Dry run: Planned 1 eviction" in next(start) and evicted() == 0
        next(start)
        wait_for(lambda: "Moved" in plane.kubectl("get", "evictionrecords"), "the live policy to move a pod")
        watched, stopped, drained = start
        assert "Last Cycle" in watched and "Moved" in watched
        assert "has acknowledged" in stopped and "Resumed" in stopped
        assert "would finish" in drained and "Drained node-1" in drained

        plane.kubectl("delete", "deschedulerpolicy", "--all")
        plane.kubectl("taint", "node", sandbox.pods_of("login")[0].node, "retiring:NoSchedule")
        nightly, pull_request = blocks_of("docs/commands.md")
        run(nightly + pull_request)
        with (tmp_path / "policy.yaml").open("a") as file:
            file.write("  safeguards: {singleReplica: Evict}\n")
        assert "failed: found outages (1)" in run(pull_request, code=3)

        plane.kubectl("taint", "node", sandbox.pods_of("login")[0].node, "retiring-")
        sandbox.lay_out([deployment("api", 4, cpu="10m")], {"api": {"b": 4}})
        migration = follow("docs/migration.md")
        assert "RemoveDuplicates" in next(migration) and "image updated" in next(migration)
        assert "DryRun" in next(migration)
        next(migration)
        wait_for(evicted, "the converted policy to evict")
        assert len(list(migration)) == 1
        wait_for(lambda: "Suspended" in plane.kubectl("get", "dsp"), "the roll-back")
