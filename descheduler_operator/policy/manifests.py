"""The CRDs, and the admission policy that refuses unknown keys. `make generate` writes them to crds/."""

from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.policy import records
from descheduler_operator.policy.profiles import PLUGINS
from descheduler_operator.policy.schema import Schema, schema_of
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.status import Part, Status

_COLUMNS = [
    {"name": "Ready", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Ready")].status'},
    {"name": "Mode", "type": "string", "jsonPath": ".status.mode"},
    {"name": "Last Run", "type": "date", "jsonPath": ".status.lastCycle.startTime"},
    {"name": "Evictions", "type": "integer", "jsonPath": ".status.totals.evicted"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Summary", "type": "string", "jsonPath": ".status.summary", "priority": 1},
]
_RECORD_COLUMNS = [
    {"name": "Pod", "type": "string", "jsonPath": ".spec.pod"},
    {"name": "Workload", "type": "string", "jsonPath": ".spec.workload"},
    {"name": "Policy", "type": "string", "jsonPath": ".spec.policy"},
    {"name": "From", "type": "string", "jsonPath": ".spec.from"},
    {"name": "To", "type": "string", "jsonPath": ".status.to"},
    {"name": "Outcome", "type": "string", "jsonPath": ".status.outcome"},
    {"name": "Age", "type": "date", "jsonPath": ".spec.time"},
    {"name": "Reason", "type": "string", "jsonPath": ".spec.reason"},
    {"name": "Strategy", "type": "string", "jsonPath": ".spec.strategy", "priority": 1},
    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
]


def custom_resource_definition() -> dict[str, Any]:
    schema = {
        "type": "object",
        "description": "Evicts badly placed pods, where the scheduler will place them better.",
        "required": ["spec"],
        "x-kubernetes-preserve-unknown-fields": True,
        "properties": {
            "spec": schema_of(Spec) | {"description": Spec.__doc__},
            "status": schema_of(Status) | {"description": Status.__doc__},
        },
    }
    version = {
        "subresources": {"status": {}},
        "additionalPrinterColumns": _COLUMNS,
        "schema": {"openAPIV3Schema": schema},
    }
    return _definition(names.KIND, names.PLURAL, "dsp", "Cluster", version)


def record_definition() -> dict[str, Any]:
    """Its status is no subresource, so that one request writes a whole record."""
    parts: dict[str, type[Part]] = {"spec": records.RecordSpec, "status": records.RecordStatus}
    schema = {
        "type": "object",
        "description": "Why a pod of this namespace was evicted, and what came of it.",
        "required": ["spec"],
        "properties": {key: schema_of(part) | {"description": part.__doc__} for key, part in parts.items()},
    }
    version = {"additionalPrinterColumns": _RECORD_COLUMNS, "schema": {"openAPIV3Schema": schema}}
    return _definition(records.KIND, records.PLURAL, "evr", "Namespaced", version)


def _definition(kind: str, plural: str, short_name: str, scope: str, version: dict[str, Any]) -> dict[str, Any]:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": [short_name]},
            "versions": [{"name": names.VERSION, "served": True, "storage": True, **version}],
        },
    }


RESOURCE_KEYS = ["apiVersion", "kind", "metadata", "spec", "status"]


def admission_policy() -> list[dict[str, Any]]:
    name = f"known-keys.{names.GROUP}"
    faults = [
        _unknown_keys("dyn(object)", "''", str(RESOURCE_KEYS)),
        _faults(schema_of(Spec), "dyn(object.spec)", "'spec.'"),
    ]
    rule = {
        "apiGroups": [names.GROUP],
        "apiVersions": [names.VERSION],
        "operations": ["CREATE", "UPDATE"],
        "resources": [names.PLURAL],
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    validation = {
        "expression": "variables.faults == ''",
        "message": "The policy has unknown keys. `descheduler-operator validate` lists them.",
        "messageExpression": "variables.faults",
    }
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule]},
        "variables": [{"name": "faults", "expression": " + ".join(faults)}],
        "validations": [validation],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]


def _faults(schema: Schema, value: str, path: str, valid: str = "") -> str:
    """CEL for a text that names every unknown key in `value` and below it. `path` is CEL too."""
    parts = [_unknown_keys(value, path, valid or str(list(schema["properties"])))]
    for key, child in schema["properties"].items():
        inner = f"{value}['{key}']"
        if key == "args":
            by_plugin = f"{ {name: plugin.keys() for name, plugin in PLUGINS.items()} }[{value}.name]"
            nested = _faults(child, inner, f"{path} + 'args.'", by_plugin)
        elif "properties" in child:
            nested = _faults(child, inner, f"{path} + '{key}.'")
        elif "properties" in child.get("items", {}):
            named = "name" in child["items"].get("required", ())
            label = f"'{key}[' + {key}.name + '].'" if named else f"'{key}[].'"
            nested = f"{inner}.map({key}, {_faults(child['items'], key, f'{path} + {label}')}).join('')"
        else:
            continue
        parts.append(f"('{key}' in {value} ? {nested} : '')")
    return " + ".join(parts).replace("' + '", "")


def _unknown_keys(value: str, path: str, valid: str) -> str:
    alike = "v.filter(n, n.lowerAscii() == k.lowerAscii())"
    advice = f"(size({alike}) > 0 ? 'write ' + {alike}[0] : 'the valid keys are ' + v.join(', '))"
    message = f"{path} + k + ' is unknown here: ' + {advice} + '. '"
    return f"[{valid}].map(v, {value}.filter(k, !(k in v)).map(k, {message}).join(''))[0]"
