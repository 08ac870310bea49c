"""The ways to install it."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.control_plane import ControlPlane
from descheduler_operator.sandbox.objects import policy
from descheduler_operator.sandbox.processes import free_port, wait_for
from descheduler_operator.sandbox.programs import SandboxError, path_of
from tests.support.paths import ROOT
from tests.support.shapes import TAINTS

CHART = ROOT / "deploy/helm/descheduler-operator"
CRD = f"crd/{names.PLURAL}.{names.GROUP}"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def by_name(text):
    return {
        (document["kind"], document["metadata"]["name"]): document for document in yaml.safe_load_all(text) if document
    }


def test_the_deployments_pod_passes_the_restricted_level(cluster):
    template = by_name((ROOT / "deploy/operator.yaml").read_text())["Deployment", names.PRODUCT]["spec"]["template"]
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "probe", "namespace": names.PRODUCT},
        "spec": template["spec"],
    }
    assert "created" in cluster.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(pod))
    del pod["spec"]["securityContext"]
    with pytest.raises(SandboxError, match="violates PodSecurity"):
        cluster.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(pod))


def test_the_chart_grants_and_runs_what_the_kustomize_base_does(sandbox):
    base = {}
    for folder in ("deploy", "deploy/steering", "deploy/surge"):
        base |= by_name(sandbox.plane.kubectl("kustomize", ROOT / folder))
    switches = "steering.enabled=true,surge.enabled=true"
    chart = by_name(run(path_of("helm"), "template", CHART, f"--namespace={names.PRODUCT}", f"--set={switches}"))
    del base["Namespace", names.PRODUCT]
    del chart["CustomResourceDefinition", CRD.removeprefix("crd/")]["metadata"]["annotations"]
    del chart["Deployment", names.PRODUCT]["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"]
    assert chart == base


def test_the_chart_renders_monitoring_and_refuses_unknown_values():
    rendered = by_name(
        run(
            path_of("helm"),
            "template",
            CHART,
            "--set=serviceMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true",
        )
    )
    assert rendered["PrometheusRule", names.PRODUCT]["spec"] == yaml.safe_load(
        (ROOT / "deploy/monitoring/alerts.yaml").read_text()
    )
    assert json.loads(rendered["ConfigMap", f"{names.PRODUCT}-dashboard"]["data"][f"{names.PRODUCT}.json"])["panels"]
    assert rendered["ServiceMonitor", names.PRODUCT]["spec"]["endpoints"][0]["honorLabels"]
    with pytest.raises(AssertionError, match="enabeld"):
        run(path_of("helm"), "template", CHART, "--set=steering.enabeld=true")


def test_helm_installs_upgrades_and_uninstalls(tmp_path):
    newer = shutil.copytree(CHART, tmp_path / "chart")
    crd = newer / "generated/deschedulerpolicies.yaml"
    crd.write_text(crd.read_text().replace("- dsp", "- dsp\n    - newer"))
    (values := tmp_path / "values.json").write_text(
        json.dumps({"policy": {"spec": policy(TAINTS, dryRun=True)["spec"]}})
    )
    with ControlPlane.with_only_etcd() as plane:
        plane.start_api_server()

        def helm(*arguments):
            return run(
                path_of("helm"),
                *arguments,
                f"--kubeconfig={plane.kubeconfig}",
                "--namespace=tools",
                env=os.environ | {"HOME": str(tmp_path)},
            )

        def get(name, path):
            return plane.kubectl("get", name, "--namespace=tools", "-o", f"jsonpath={path}")

        helm("install", "ours", CHART, "--create-namespace", f"--values={values}")
        uid = get("deschedulerpolicy/default", "{.metadata.uid}")
        plane.client.create(policy(TAINTS, "own"))
        helm(
            "upgrade",
            "ours",
            newer,
            f"--values={values}",
            "--set=replicas=2,steering.enabled=true,policy.spec.dryRun=false",
        )
        assert get("deschedulerpolicy/default", "{.metadata.uid} {.spec.dryRun}") == f"{uid} false"
        assert get(CRD, "{.spec.names.shortNames[*]}") == "dsp newer"
        assert get(f"deployment/{names.PRODUCT}", "{.spec.replicas}") == "2"
        assert f"serviceaccount:tools:{names.PRODUCT}" in get(
            f"validatingadmissionpolicy/steering.{names.GROUP}", "{.spec.matchConditions}"
        )
        assert (
            plane.kubectl("auth", "can-i", "patch", "nodes", f"--as=system:serviceaccount:tools:{names.PRODUCT}")
            == "yes\n"
        )
        helm("uninstall", "ours")
        assert get("deschedulerpolicies", "{.items[*].metadata.name}") == "own"
        assert names.PRODUCT not in plane.kubectl("get", "clusterroles,deployments", "--namespace=tools")


def test_the_images_install_and_start_steps_work_outside_a_container(cluster, tmp_path):
    steps = (ROOT / "Dockerfile").read_text().replace("/opt/operator", str(tmp_path / "opt"))
    (source := tmp_path / "source").mkdir()
    for line in re.findall(r"^COPY (?!--from)(.*) \S+$", steps, re.MULTILINE):
        run("cp", "-r", *(ROOT / name for name in line.split()), source)
    for line in re.findall(r"^RUN (.*)$", steps, re.MULTILINE):
        run(*[sys.executable if word == "python" else word for word in shlex.split(line)], cwd=source)
    assert not list(tmp_path.glob("opt/lib/*/site-packages/*rattler*"))
    (entry_point,), port = json.loads(re.search(r"^ENTRYPOINT (.*)$", steps, re.MULTILINE)[1]), free_port()
    kubeconfig = cluster.plane.write_kubeconfig("image", {"token": cluster.token()}, namespace=names.PRODUCT)
    (scratch := tmp_path / "scratch").mkdir()
    before = set(tmp_path.rglob("*"))
    environment = [
        "env",
        "-i",
        f"--chdir={scratch}",
        f"HOME={scratch}",
        f"TMPDIR={scratch}",
        *re.search(r"^ENV (.*)$", steps, re.MULTILINE)[1].split(),
    ]
    process = cluster.plane.spawn(
        "image",
        *environment,
        entry_point,
        "run",
        "--leader-elect",
        f"--kubeconfig={kubeconfig}",
        f"--listen=127.0.0.1:{port}",
    )
    cluster.stack.callback(cluster.plane.stop, "image")
    process.wait_until(lambda: get_text(port, "/readyz")[0] == 200)
    cluster.apply(TAINTS)
    cluster.condition("Ready")
    assert set(tmp_path.rglob("*")) == before  # so a read-only file system will do


def processes_naming(text):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [process for process in Path("/proc").glob("[0-9]*") if text.encode() in command_line(process)]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_from_a_fresh_install_and_leaves_nothing_behind(tmp_path, origin):
    (source := tmp_path / "source").mkdir()
    run(
        "cp",
        "-r",
        *(ROOT / name for name in ("pyproject.toml", "README.md", ".gitignore", "descheduler_operator")),
        source,
    )
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip = (tmp_path / "venv/bin/pip", "--quiet")
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", f"--wheel-dir={tmp_path}", source)
        url = next(tmp_path.glob("*.whl")).as_uri()
    else:
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.test commit -m test"):
            run("git", *command.split(), cwd=source)
        url = f"git+file://localhost{source}"
    run(
        *pip,
        "install",
        "--no-compile",
        f"--constraint={ROOT / 'constraints.txt'}",
        f"descheduler-operator[sandbox] @ {url}",
    )
    shutil.rmtree(source)
    assert run(tmp_path / "venv/bin/kubectl-deschedule", "--version").strip()

    output = tmp_path / "output"
    with output.open("w") as file:
        demo = subprocess.Popen(
            [tmp_path / "venv/bin/descheduler-operator", "demo", "--keep"], cwd=tmp_path, stdout=file, stderr=file
        )
    try:
        wait_for(lambda: "KUBECONFIG=" in output.read_text() or demo.poll() is not None, "the demo", 300)
        assert re.search(r'descheduler_operator_outcomes_total\{outcome="Moved".*\} 3', output.read_text()), (
            output.read_text()
        )
        folder = Path(re.search(r"KUBECONFIG=(\S+)", output.read_text())[1]).parent
        assert len(processes_naming(str(folder))) == 5
        time.sleep(0.5)
    finally:
        demo.send_signal(signal.SIGINT)
        demo.wait(30)
    assert not processes_naming(str(folder)) and not folder.exists()
    assert "Traceback" not in output.read_text()
