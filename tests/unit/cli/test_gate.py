"""The commands as a pipeline uses them."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox.objects import policy
from tests.support.command import run_command
from tests.support.paths import ROOT
from tests.support.shapes import TAINTS
from tests.support.world import NOW, OFF, World, retiring

SHORT_LIVES = {"PodLifeTime": {"maxPodLifeTimeSeconds": 60}}


@pytest.fixture
def files(tmp_path):
    for name, content in (("good", policy(TAINTS)), ("odd", policy(SHORT_LIVES)), ("bad", policy(TAINTS, typo=1))):
        (tmp_path / name).write_text(json.dumps(content))
    return lambda *names: [word for name in names for word in ("-f", tmp_path / name)]


def test_validate_checks_every_file(files):
    done = run_command("validate", *files("bad", "absent", "odd", "good"), "-o", "json", "--fail-on=warnings")
    result = json.loads(done.stdout)
    assert (done.returncode, result["valid"], len(result["errors"]), len(result["warnings"])) == (2, False, 2, 1)
    assert [each["runs"] for each in result["policies"]] == [["PodLifeTime"], list(TAINTS)]
    assert all(error in done.stderr for error in result["errors"])


def test_convert_prints_every_file_under_a_name_of_its_own(files):
    printed = yaml.safe_load_all(run_command("convert", *files("odd", "good")).stdout)
    assert [each["metadata"]["name"] for each in printed] == ["default", "default-2"]


@pytest.mark.parametrize(
    ("name", "flags", "code"),
    [("odd", "", 0), ("odd", "--fail-on=warnings", 3), ("good", "--fail-on=warnings", 0), ("good", "--fail-on=x", 2)],
)
def test_warnings_fail_only_when_named(files, name, flags, code):
    assert run_command("validate", *files(name), *flags.split()).returncode == code


def test_simulate_fails_on_what_is_named_and_still_prints_its_result(tmp_path):
    (saved := tmp_path / "cluster.json").write_bytes(World(retiring("a"), "b").run("web", {"a": 1}).as_file())
    asked, harmful = ("simulate", "-f", "-", "--snapshot", saved, "-o", "json"), json.dumps(policy(TAINTS, **OFF))
    failed, passed = (
        run_command(*asked, "--fail-on", named, stdin=harmful.encode()) for named in ("looping,outages", "looping")
    )
    assert (failed.returncode, passed.returncode, failed.stdout) == (3, 0, passed.stdout)
    assert failed.stderr == "failed: found outages (1)\n"
    assert any("The input has no namespaces" in note for note in json.loads(failed.stdout)["notes"])


@pytest.mark.parametrize(("rules", "code"), [({}, 0), (OFF, 3)])
def test_the_manuals_pipeline_stops_a_policy_that_harms_one_cluster_of_a_fleet(tmp_path, rules, code):
    (tmp_path / "clusters").mkdir()
    for name, first in (("east", retiring("a")), ("west", "a")):
        (tmp_path / f"clusters/{name}.json").write_bytes(World(first, "b").run("web", {"a": 1}).as_file())
    (tmp_path / "policy.yaml").write_text(json.dumps(policy(TAINTS, **rules)))
    section = (ROOT / "docs/commands.md").read_text().partition("## A gate for pull requests")[2]
    script = (
        'kubectl() { shift; "$PYTHON" -m descheduler_operator "$@"; }\n'
        + re.findall(r"```sh\n(.*?)```", section, re.S)[1]
    )
    environment = os.environ | {"PYTHON": sys.executable}
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, capture_output=True, check=False)
    assert done.returncode == code, done.stderr
    assert sorted(page.name for page in tmp_path.glob("clusters/*.html")) == ["east.html", "west.html"]


@pytest.mark.parametrize(
    ("args", "evictor", "spec", "words"),
    [
        ({}, {}, {"nodeSelector": "pool=gpu"}, "spec.nodeSelector matches no node: pool=gpu"),
        ({"nodeSelector": "pool"}, {}, {}, "Taints's nodeSelector matches no node"),
        ({"labelSelector": {"matchLabels": {"app": "wbe"}}}, {}, {}, "labelSelector matches no pod"),
        ({"namespaces": {"include": ["shop"]}}, {}, {}, "namespaces.include matches no namespace: shop"),
        ({"namespaces": {"exclude": ["defualt"]}}, {}, {}, "namespaces.exclude matches no namespace"),
        ({}, {"namespaceLabelSelector": {"matchLabels": {"a": "b"}}}, {}, "Selector matches no namespace"),
        (
            {"namespaces": {"include": ["shop", "default"]}, "labelSelector": {"matchLabels": {"app": "web"}}},
            {},
            {},
            "",
        ),
    ],
)
def test_what_matches_nothing_gets_a_note(args, evictor, spec, words):
    written = policy({"RemovePodsViolatingNodeTaints": args, "DefaultEvictor": evictor}, **spec)
    plan = cycle.plan(World("a").run("web", {"a": 1}).snapshot(), read_resource(written), History(), NOW)
    assert [words in note.message for note in plan.notes] == ([True] if words else [])


@pytest.mark.parametrize("command", ["plan", "simulate", "advise"])
def test_the_commands_print_that_note(tmp_path, command):
    (tmp_path / "policy.json").write_text(json.dumps(policy(TAINTS, nodeSelector="pool=gpu")))
    cluster = World("a").run("web", {"a": 1}).as_file()
    told = run_command(command, "-f", tmp_path / "policy.json", "--snapshot=-", "-o", "json", stdin=cluster).stdout
    assert "spec.nodeSelector matches no node: pool=gpu." in json.loads(told)["notes"]
