"""`validate` and `convert`."""

import json
import sys
from typing import Annotated, Any

import yaml
from typer import Option

from descheduler_operator.cli import gate, options
from descheduler_operator.cli.messages import printable, tell
from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.imports.deprecated import in_current_form
from descheduler_operator.imports.differences import differences
from descheduler_operator.imports.loading import Loaded


def validate(
    filename: options.Files,
    output: options.Output = options.Format.TABLE,
    fail_on: Annotated[list[str] | None, gate.option(["warnings"])] = None,
    chart_version: options.ChartVersion = None,
) -> None:
    """Check the policies in each file."""
    policies, errors = options.check_policies(filename, chart_version)
    warnings = [warning for loaded in policies for warning in loaded.warnings]
    if output is options.Format.JSON:
        listed = [{"name": loaded.name, "file": loaded.source, "runs": _runs(loaded)} for loaded in policies]
        print(json.dumps({"valid": not errors, "policies": listed, "warnings": warnings, "errors": errors}, indent=2))
    else:
        for loaded in policies:
            where = f" in {loaded.source}" if len(set(filename)) > 1 else ""
            subject = f"The policy {loaded.name}{where}" if len(policies) > 1 or where else "The policy"
            print(printable(f"{subject} is valid. It runs {', '.join(_runs(loaded)) or 'no strategy'}."))
    if errors:
        raise BadInput(*errors)
    gate.close_on(fail_on, {"warnings": len(warnings)})


def _runs(loaded: Loaded) -> list[str]:
    return [step.name for step in loaded.spec.steps()]


def convert(
    filename: options.Files,
    live: Annotated[bool, Option("--live", help="Evict for real, not as a dry run.")] = False,
    chart_version: options.ChartVersion = None,
) -> None:
    """Print a policy as our resource, and say how it will behave differently here."""
    policies = options.read_policies(filename, chart_version)
    resources = [_resource(loaded, live=live) for loaded in policies]
    yaml.dump_all(resources, sys.stdout.buffer, _Dumper, encoding="utf-8", allow_unicode=True, sort_keys=False)
    for loaded in policies:
        if live and loaded.spec.dry_run:
            tell("warning", f"{loaded.name} was a dry run, and with --live it evicts.")
        if loaded.from_upstream:
            for difference in differences(loaded.spec):
                tell("differs", difference.text)
            tell("note", "docs/migration.md lists the smaller differences. `plan` shows the result on your cluster.")
    if not live:
        tell("note", "This is a dry run. Convert with --live, or set spec.dryRun to false, to evict.")


def _resource(loaded: Loaded, *, live: bool) -> dict[str, Any]:
    written = in_current_form(loaded.written)
    written.pop("dryRun", None)
    spec = {"dryRun": not live, **written}
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": loaded.name}, "spec": spec}


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl reads y, n and 1e3 as a boolean or a number, and PyYAML does not know to quote them.
        risky = data.lower() in ("y", "n") or data[:1] in tuple("0123456789+-.")
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if risky else None)


_Dumper.add_representer(str, _Dumper.represent_str)
