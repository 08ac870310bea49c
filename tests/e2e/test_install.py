"""The ways to install it, other than the chart."""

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

from descheduler_operator import __version__
from descheduler_operator.cluster import names
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.processes import free_port, wait_for
from descheduler_operator.sandbox.programs import SandboxError, path_of
from tests.support.collector import Collector
from tests.support.installing import by_name, run
from tests.support.paths import CASES, ROOT
from tests.support.shapes import TAINTS


def test_the_deployments_pod_passes_the_restricted_level(cluster):
    template = by_name((ROOT / "deploy/operator.yaml").read_text())["Deployment", names.PRODUCT]["spec"]["template"]
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "probe", "namespace": names.PRODUCT},
        "spec": template["spec"],
    }
    # No pod that a quota covers is admitted until its controller, which the sandbox does not run, has counted.
    counted = json.dumps({"status": {"hard": {"pods": "1M"}, "used": {"pods": "0"}}})
    cluster.kubectl("patch", "quota", names.PRODUCT, "-n", names.PRODUCT, "--subresource=status", "-p", counted)
    assert "created" in cluster.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(pod))
    del pod["spec"]["securityContext"]
    with pytest.raises(SandboxError, match="violates PodSecurity"):
        cluster.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(pod))


@pytest.fixture
def steps(tmp_path, thorough):
    """The Dockerfile, once it is installed. That takes minutes, so by default the tests' own environment stands in."""
    if not thorough:
        return (ROOT / "Dockerfile").read_text().replace("/opt/operator", sys.prefix)
    steps = (ROOT / "Dockerfile").read_text().replace("/opt/operator", str(tmp_path / "opt"))
    (source := tmp_path / "source").mkdir()
    for line in re.findall(r"^COPY (?!--from)(.*) \S+$", steps, re.MULTILINE):
        run("cp", "-r", *(ROOT / name for name in line.split()), source)
    for line in re.findall(r"^RUN (.*)$", steps, re.MULTILINE):
        run(*[sys.executable if word == "python" else word for word in shlex.split(line)], cwd=source)
    assert not list(tmp_path.glob("opt/lib/*/site-packages/*rattler*"))
    return steps


def test_the_images_steps_work_outside_a_container(cluster, tmp_path, steps):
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
    cluster.plane.stop("image")

    (descheduler,) = re.findall(r"^COPY --from=build (\S+) /bin/descheduler$", steps, re.MULTILINE)
    flags = (f"--policy-config-file={CASES / 'files/flux.yaml'}", f"--kubeconfig={kubeconfig}", "--dry-run")
    with (collector := Collector()).over_grpc() as address:
        serving = ("--bind-address=127.0.0.1", f"--secure-port={free_port()}", f"--otel-collector-endpoint={address}")
        run(*environment, descheduler, *flags, *serving)
    assert collector.named("cycle")
    assert set(tmp_path.rglob("*")) == before  # so a read-only file system will do


def processes_naming(text):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [process for process in Path("/proc").glob("[0-9]*") if text.encode() in command_line(process)]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_from_a_fresh_install_and_leaves_nothing_behind(tmp_path, origin, thorough):
    if origin == "git" and not thorough:
        pytest.skip("a second fresh install takes minutes: run it with --thorough")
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
        wait_for(lambda: "KUBECONFIG=" in output.read_text() or demo.poll() is not None, "the demo", 600)
        story = output.read_text()
        predicted, made = re.search(r"\nEvictions +(\d+) +(\d+)", story).groups()
        assert int(predicted) == int(made) == story.count(", Moved") > 0, story
        ready = re.findall(r"\n\w+ +(\d+) +(\d+)", story.partition("Ready pods during the drain")[2])
        assert "Drained b-1" in story and len(ready) == 4 and all(wanted == fewest for wanted, fewest in ready), story
        # The report's templates are no Python, so only this shows that they are installed.
        kubeconfig = re.search(r"KUBECONFIG=(\S+)", story)[1]
        run(
            tmp_path / "venv/bin/kubectl-deschedule",
            "advise",
            "--kubeconfig",
            kubeconfig,
            "--html",
            tmp_path / "a.html",
        )
        assert "<h1>" in (tmp_path / "a.html").read_text()
        folder = Path(kubeconfig).parent
        assert len(processes_naming(str(folder))) == 5
        time.sleep(0.5)
    finally:
        demo.send_signal(signal.SIGINT)
        demo.wait(30)
    assert not processes_naming(str(folder)) and not folder.exists()
    assert "Traceback" not in output.read_text()


def test_the_workflows_pass_actionlint():
    workflows = sorted((ROOT / ".github/workflows").glob("*.yaml"))
    assert len(workflows) == 2
    run(path_of("actionlint"), *workflows)


def test_a_release_has_a_chart_and_a_manifest_that_name_its_image(tmp_path, sandbox):
    folders = (path_of("helm").parent, path_of("kubectl").parent, os.environ["PATH"])
    environment = {"PATH": ":".join(map(str, folders)), "HOME": str(tmp_path)}
    run(ROOT / "scripts/package.sh", "example.test/ours", __version__, tmp_path / "dist", env=environment)
    manifest = tmp_path / "dist/install.yaml"
    chart = run(path_of("helm"), "template", tmp_path / f"dist/{names.PRODUCT}-{__version__}.tgz")
    for text in (manifest.read_text(), chart):
        (container,) = by_name(text)["Deployment", names.PRODUCT]["spec"]["template"]["spec"]["containers"]
        assert container["image"] == f"example.test/ours:{__version__}"
    sandbox.plane.kubectl("apply", "--dry-run=server", "-f", manifest)
    with pytest.raises(AssertionError, match="is not the version"):
        run(ROOT / "scripts/package.sh", "example.test/ours", "99.0.0", tmp_path / "dist", env=environment)
