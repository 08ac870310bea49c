"""The commands that need no cluster, run as a user runs them."""

import json
import os

import pytest
import yaml

from descheduler_operator.sandbox.objects import node, policy
from tests.support.command import run_afresh, run_command
from tests.support.paths import CASES
from tests.support.shapes import low
from tests.support.world import World

POLICY = json.dumps(policy(low())).encode()


def test_convert_prints_a_dry_run_unless_told_otherwise_and_lists_the_differences():
    values = (CASES / "policies/helm-values-capital-pods.yaml").read_bytes()
    dry, live = (run_command("convert", "-f", "-", *flags, stdin=values) for flags in ([], ["--live"]))
    converted = yaml.safe_load(dry.stdout)
    assert (converted["metadata"], converted["spec"]["dryRun"], converted["spec"]["interval"]) == (
        {"name": "default"},
        True,
        "10m",
    )
    assert yaml.safe_load(live.stdout)["spec"] == converted["spec"] | {"dryRun": False}
    assert "differs: A workload's last Ready pod stays" in dry.stderr and "Prometheus" not in dry.stderr
    assert run_command("convert", "-f", "-", stdin=dry.stdout.encode()).stdout == dry.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("validate -f absent.yaml", "absent.yaml: No such file"),
        ("plan -f - --snapshot README.md", "README.md"),
        ("plan -f - --snapshot tests/cases/policies/v1alpha1-configmap.yaml", "holds no nodes"),
        ("plan -f - --now noon", "is not a time"),
        ("plan -f -", "cannot find a cluster"),
        ("explain pod web -f -", "NAMESPACE/NAME"),
        ("pause --for 1d", "is not a duration"),
        ("run --listen 8080", "HOST:PORT"),
    ],
)
def test_bad_input_exits_with_2_and_one_clear_line(arguments, words):
    done = run_command(*arguments.split(), stdin=POLICY)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert words in done.stderr


def test_a_plan_of_5000_nodes_fits_80_columns_and_honours_no_color(tmp_path):
    names = [f"ip-10-20-{n // 250}-{n % 250}.eu-central-1.compute.internal" for n in range(5000)]
    world = World(*map(node, names)).run("[bold]web", dict.fromkeys(names[:100], 4), cpu="700m")
    (snapshot := tmp_path / "cluster.json").write_bytes(world.as_file())
    plain = os.environ | {"COLUMNS": "80"}
    lines = run_afresh("plan", "-f", "-", "--snapshot", snapshot, stdin=POLICY, environment=plain).stdout.splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) < 170
    assert "Planned 100 evictions: 100 for LowNodeUtilization." in lines and "[bold]web" in "".join(lines)
    for variables, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
        terminal = (
            {k: v for k, v in plain.items() if k != "NO_COLOR"} | {"FORCE_COLOR": "1", "TERM": "xterm"} | variables
        )
        assert (
            "\x1b[31m"
            in run_afresh("plan", "-f", "-", "--snapshot", snapshot, stdin=POLICY, environment=terminal).stdout
        ) == coloured
