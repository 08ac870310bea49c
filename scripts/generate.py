"""Writes every file that is made from another source. A test fails while one is out of date."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from descheduler_operator.controller.gauges import GAUGES
from descheduler_operator.imports import differences, helm, upstream
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy import manifests
from descheduler_operator.policy.arguments import Arguments
from descheduler_operator.policy.profiles import PLUGINS, STRATEGIES
from descheduler_operator.policy.records import RecordSpec, RecordStatus
from descheduler_operator.policy.schema import schema_of
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.status import Status
from scripts.chart_schema import SCHEMA

ROOT = Path(__file__).parent.parent
CHART = ROOT / "deploy/helm/descheduler-operator"
# A chart can read only its own folder. It gets copies, so that it cannot drift from the kustomize base.
IN_THE_CHART = (
    "rbac.yaml",
    "operator.yaml",
    "quota.yaml",
    "steering/steering.yaml",
    "surge/surge.yaml",
    "monitoring/alerts.yaml",
)
NOTICE = "# Written by `make generate`.\n"


class Unaliased(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines) + "\n"


def type_of(schema):
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"] if value)
    if schema.get("type") == "array":
        return f"list of {type_of(schema['items'])}"
    if "additionalProperties" in schema:
        return f"map of {type_of(schema['additionalProperties'])}"
    return schema.get("type", "count or percentage")


def field_rows(schema, prefix="", skip=()) -> Iterator[list[str]]:
    for key, field in schema["properties"].items():
        if key not in skip:
            required = " Required." if key in schema.get("required", ()) else ""
            yield [f"`{prefix}{key}`", type_of(field), field["description"] + required]
            inner = field.get("items", field)
            if "properties" in inner and key != "args" and not key.lower().endswith("labelselector"):
                yield from field_rows(inner, f"{prefix}{key}{'' if inner is field else '[]'}.")


def reference():
    def section(title, text, model, skip=()):
        return f"## {title}\n\n{text}\n\n" + table(
            ["Field", "Type", "Meaning"], field_rows(schema_of(model), skip=skip)
        )

    sections = [
        section("spec", f"{Spec.__doc__} Durations are written as `90s`, `5m` or `1h30m`.", Spec),
        section("Arguments of every strategy", f"{Arguments.__doc__} Label selectors are Kubernetes' own.", Arguments),
    ]
    for name, plugin in PLUGINS.items():
        point = f" Enable it under `plugins.{plugin.point}`." if name in STRATEGIES else ""
        sections.append(section(name, plugin.__doc__ + point, plugin, Arguments.keys() if point else ()))
    record = [
        section("An EvictionRecord's spec", RecordSpec.__doc__, RecordSpec),
        section("An EvictionRecord's status", RecordStatus.__doc__, RecordStatus),
    ]
    return "\n".join([*sections, section("status", Status.__doc__, Status), *record])


def bullets(entries):
    return "".join(f"- {entry.text}\n" for entry in entries)


def blocks():
    return {
        "reference": reference(),
        "reasons": table(
            ["Reason", "The pod", "What would change it"], ([f"`{r}`", r.meaning, r.hint] for r in Reason)
        ),
        "with-safeguards": bullets(differences.WITH_SAFEGUARDS),
        "always": bullets(differences.ALWAYS),
        "gauges": table(
            ["Name", "Labels", "Meaning"],
            ([f"`descheduler_operator_{name}`", ", ".join(labels), text] for name, (labels, text) in GAUGES.items()),
        ),
    }


def files():
    crds = {
        "deschedulerpolicies.yaml": [manifests.custom_resource_definition()],
        "evictionrecords.yaml": [manifests.record_definition()],
        "known-keys.yaml": manifests.admission_policy(),
    }
    for name, documents in crds.items():
        text = NOTICE + yaml.dump_all(documents, Dumper=Unaliased, sort_keys=False, width=110)
        yield ROOT / "crds" / name, text
        yield CHART / "generated" / name, text
    for name in IN_THE_CHART:
        yield CHART / "generated" / Path(name).name, NOTICE + (ROOT / "deploy" / name).read_text()
    yield CHART / "generated/dashboard.json", (ROOT / "deploy/monitoring/dashboard.json").read_text()
    yield CHART / "values.schema.json", json.dumps(SCHEMA, indent=2) + "\n"
    defaults = {upstream.V1ALPHA1: helm.defaults_of(29), upstream.V1ALPHA2: helm.defaults_of(30)}
    yield CHART / "generated/upstream-defaults.yaml", NOTICE + yaml.dump(defaults, Dumper=Unaliased, sort_keys=False)
    content = blocks()
    for page in sorted((ROOT / "docs").glob("*.md")):
        marked = r"(<!-- generated: ([a-z-]+) -->\n).*?(<!-- end -->)"
        yield page, re.sub(marked, lambda m: m[1] + content[m[2]] + m[3], page.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    for path, text in files():
        path.write_text(text)
