"""`validate` and `convert`."""

import sys
from typing import Annotated, Any

import yaml
from typer import Option

from descheduler_operator.cli import options
from descheduler_operator.cli.terminal import printable, tell
from descheduler_operator.cluster import names
from descheduler_operator.imports.differences import differences
from descheduler_operator.imports.loading import Loaded


def validate(filename: options.File) -> None:
    """Check the policies in a file."""
    policies = options.read_policies(filename)
    for loaded in policies:
        running = ", ".join(step.name for step in loaded.spec.steps()) or "no strategy"
        subject = f"The policy {loaded.name}" if len(policies) > 1 else "The policy"
        print(printable(f"{subject} is valid. It runs {running}."))


def convert(
    filename: options.File, live: Annotated[bool, Option("--live", help="Evict for real, not as a dry run.")] = False
) -> None:
    """Print a policy as our resource, and say how it will behave differently here."""
    policies = options.read_policies(filename)
    yaml.dump_all([_resource(loaded, live=live) for loaded in policies], sys.stdout, _Dumper, sort_keys=False)
    for loaded in policies:
        for difference in differences(loaded.spec) if loaded.from_upstream else ():
            tell("differs", difference.text)
    if not live:
        tell("note", "This is a dry run. Convert with --live, or set spec.dryRun to false, to evict.")


def _resource(loaded: Loaded, *, live: bool) -> dict[str, Any]:
    spec = {"dryRun": not live} | {key: value for key, value in loaded.written.items() if key != "dryRun"}
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": loaded.name}, "spec": spec}


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl reads y, n and 1e3 as a boolean or a number, and PyYAML does not know to quote them.
        risky = data.lower() in ("y", "n") or data[:1] in tuple("0123456789+-.")
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if risky else None)


_Dumper.add_representer(str, _Dumper.represent_str)
