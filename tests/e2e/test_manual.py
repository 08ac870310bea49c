"""The README's and the migration page's commands, word for word, on a cluster that has never seen us."""

import os
import re
import shutil
import subprocess
import sys
from itertools import islice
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
NOT_RUN = "make() { :; }; pip() { :; }; docker() { :; }; set -euo pipefail\n"


def upstreams_installation():
    template = pod_template("descheduler", restartPolicy="Never", container={"args": ["--policy-config-file", "/p"]})
    spec = {"schedule": "0 * * * *", "jobTemplate": {"spec": {"suspend": True, "template": template}}}
    config_map = yaml.safe_load((CASES / "policies/v1alpha1-configmap.yaml").read_text())
    return [config_map, resource("batch/v1", "CronJob", "descheduler", "kube-system", spec=spec)]


def test_the_readme_and_the_migration_page_work(tmp_path):
    for folder in ("deploy", "crds"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with Sandbox.start() as sandbox:
        plane, folders = sandbox.plane, (Path(sys.executable).parent, path_of("kubectl").parent, os.environ["PATH"])
        environment = {"KUBECONFIG": str(plane.kubeconfig), "PATH": ":".join(map(str, folders)), "HOME": str(tmp_path)}

        def follow(page):
            for block in re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
                done = subprocess.run(
                    ["bash", "-c", NOT_RUN + block],
                    cwd=tmp_path,
                    env=environment,
                    capture_output=True,
                    text=True,
                    check=False,
                )
                assert done.returncode == 0, block + done.stderr
                yield done.stdout

        def evicted():
            return sum(each.get("status", {}).get("totals", {}).get("evicted", 0) for each in plane.client.items(PATH))

        sandbox.lay_out(
            [*nodes("a", "b"), deployment("web", 8, cpu="400m"), *upstreams_installation()], {"web": {"a": 8}}
        )
        readme = follow("README.md")
        advised, _, installed = islice(readme, 3)
        assert "every replica on one node" in advised and "<h1>" in (tmp_path / "report.html").read_text()
        assert f"deployment.apps/{names.PRODUCT} created" in installed
        assert "image: example.test/descheduler-operator:" in plane.kubectl("kustomize", tmp_path / "deploy")
        start_operator(plane, "operator", plane.kubeconfig, f"--namespace={names.PRODUCT}")
        assert "Dry run: Planned 1 eviction" in next(readme)
        assert evicted() == 0 and len(list(readme)) == 1
        wait_for(evicted, "the live policy to evict")

        plane.kubectl("delete", "deschedulerpolicy", "--all")
        sandbox.lay_out([deployment("api", 4, cpu="10m")], {"api": {"a": 4}})
        migration = follow("docs/migration.md")
        assert "RemoveDuplicates" in next(migration) and "image updated" in next(migration)
        assert "DryRun" in next(migration)
        next(migration)
        wait_for(evicted, "the converted policy to evict")
        assert len(list(migration)) == 1
        wait_for(lambda: "Suspended" in plane.kubectl("get", "dsp"), "the roll-back")
