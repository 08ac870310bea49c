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
from descheduler_operator.policy.evictor import EVICTOR, OLDER_FLAGS, DefaultEvictor
from descheduler_operator.policy.profiles import PLUGINS, POINTS, STRATEGIES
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
# The reference sets these fields apart, each with those within it.
ONLY_FOR_STRATEGIES = ("profiles[].plugins", "profiles[].whenIdle", "metricsProviders")
ONLY_FOR_UPSTREAM = (
    *(f"profiles[].plugins.{point}" for point in ("filter", "preevictionfilter", "presort", "sort")),
    *(f"profiles[].plugins.{point}.disabled" for point in POINTS),
    *("evictionFailureEventNotification", "metricsCollector", "safeguards.enabled", "nodeFit"),
    *(str(DefaultEvictor.model_fields[flag].alias) for flag in OLDER_FLAGS),
    *("evictableNamespaces", "metricsUtilization.metricsServer", "topologyBalanceNodeFit"),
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


def fields_of(model, skip=()):
    return list(field_rows(schema_of(model), skip=skip))


def split(rows, fields):
    """The rows that are none of these fields and lie within none, and then those that are."""
    pattern = re.compile(f"`({'|'.join(map(re.escape, fields))})[`.[]")
    return [row for row in rows if not pattern.match(row[0])], [row for row in rows if pattern.match(row[0])]


def section(heading, text, rows, heads=("Field", "Type", "Meaning")):
    return f"{heading}\n\n{text}\n\n{table(heads, rows)}"


def reference():
    """What a policy of objectives needs comes first."""
    settings = {"spec": fields_of(Spec)}
    settings |= {
        name: fields_of(plugin, Arguments.keys() if name in STRATEGIES else ()) for name, plugin in PLUGINS.items()
    }
    upstreams = []
    for name, rows in settings.items():
        settings[name], apart = split(rows, ONLY_FOR_UPSTREAM)
        upstreams += [[name, *row] for row in apart]
    spec, for_strategies = split(settings["spec"], ONLY_FOR_STRATEGIES)
    reasons = ([f"`{reason}`", reason.meaning, reason.hint] for reason in Reason)
    gauges = ([f"`descheduler_operator_{name}`", ", ".join(labels), text] for name, (labels, text) in GAUGES.items())
    sections = [
        section("## spec", f"{Spec.__doc__} Durations are written as `90s`, `5m` or `1h30m`.", spec),
        section(f"## {EVICTOR}", f"{DefaultEvictor.__doc__} Label selectors are Kubernetes' own.", settings[EVICTOR]),
        section("## status", Status.__doc__, fields_of(Status)),
        section(
            "## Reasons",
            "Why a pod is spared. It gets the first that applies, so curing one can reveal another.",
            reasons,
            ("Reason", "The pod", "What would change it"),
        ),
        section("## An EvictionRecord's spec", RecordSpec.__doc__, fields_of(RecordSpec)),
        section("## An EvictionRecord's status", RecordStatus.__doc__, fields_of(RecordStatus)),
        section("## Gauges", "A standby replica reports only the first three.", gauges, ("Name", "Labels", "Meaning")),
        section(
            "## For strategies",
            "A policy of objectives needs nothing from here on. These are fields of spec.",
            for_strategies,
        ),
        section("### Arguments of every strategy", Arguments.__doc__, fields_of(Arguments)),
        *(
            section(f"### {name}", f"{plugin.__doc__} Enable it under `plugins.{plugin.point}`.", settings[name])
            for name, plugin in STRATEGIES.items()
        ),
        section(
            "## Only for upstream's files",
            "These keep upstream's policies working. A new policy has no use for them.",
            upstreams,
            ("Of", "Field", "Type", "Meaning"),
        ),
    ]
    return "\n".join(sections)


def bullets(entries):
    return "".join(f"- {entry.text}\n" for entry in entries)


def blocks():
    return {
        "reference": reference(),
        "with-safeguards": bullets(differences.WITH_SAFEGUARDS),
        "always": bullets(differences.ALWAYS),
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
