"""A command loads only the libraries that it uses, since each takes up to a second to import."""

import os
import re

import pytest

from descheduler_operator.cli.main import COMMANDS
from tests.support.command import run_afresh, run_command

SLOW = {"numpy", "kopf", "rich", "pydantic", "kubernetes_asyncio", "aiohttp", "prometheus_client", "jinja2"}


@pytest.mark.parametrize(
    ("arguments", "used"),
    [
        ("--help", set()),
        ("validate -f deploy/examples/respread.yaml", {"pydantic"}),
        ("pause", {"pydantic", "kubernetes_asyncio", "aiohttp"}),  # Typer reads options with pydantic
    ],
)
def test_the_slow_libraries_that_a_command_loads(arguments, used):
    done = run_afresh(*arguments.split(), environment=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = set(re.findall(r"^import time:.*\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "typer" in loaded and loaded & SLOW == used


@pytest.mark.parametrize("command", {module: name for name, (module, _) in COMMANDS.items()}.values())
def test_each_module_of_commands_loads_by_itself(command):
    """Most tests fork a process that has loaded them all, which would hide a circle of imports."""
    done = run_afresh(command, "--help", environment=os.environ)
    assert done.returncode == 0 and f"{command} [OPTIONS]" in done.stdout


def test_help_lists_every_command_and_a_misspelt_one_gets_a_hint():
    listed = run_command("--help").stdout.partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == list(COMMANDS)
    assert "Did you mean 'pause'?" in run_command("paus").stderr
