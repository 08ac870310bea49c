"""`validate` and `convert`."""

import sys
from typing import Annotated

import yaml
from typer import Option

from descheduler_operator.cli import options
from descheduler_operator.cli.terminal import printable, tell
from descheduler_operator.cluster import names
from descheduler_operator.imports.differences import differences


def validate(filename: options.File) -> None:
    """Check a policy."""
    loaded = options.read_policy(filename)
    running = ", ".join(step.name for step in loaded.spec.steps()) or "no strategy"
    print(printable(f"The policy is valid. It runs {running}."))


def convert(
    filename: options.File, live: Annotated[bool, Option("--live", help="Evict for real, not as a dry run.")] = False
) -> None:
    """Print a policy as our resource, and say how it will behave differently here."""
    loaded = options.read_policy(filename)
    spec = {"dryRun": not live} | {key: value for key, value in loaded.written.items() if key != "dryRun"}
    resource = {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": loaded.name}, "spec": spec}
    yaml.dump(resource, sys.stdout, _Dumper, sort_keys=False)
    for difference in differences(loaded.spec) if loaded.from_upstream else ():
        tell("differs", difference.text)
    if not live:
        tell("note", "This is a dry run. Convert with --live, or set spec.dryRun to false, to evict.")


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl reads y, n and 1e3 as a boolean or a number, and PyYAML does not know to quote them.
        risky = data.lower() in ("y", "n") or data[:1] in tuple("0123456789+-.")
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if risky else None)


_Dumper.add_representer(str, _Dumper.represent_str)
