"""The CRD, and the admission policy that refuses unknown keys. `make generate` writes them to crds/."""

from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.policy.profiles import PLUGINS
from descheduler_operator.policy.schema import Schema, schema_of
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.status import Status

_COLUMNS = [
    {"name": "Ready", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Ready")].status'},
    {"name": "Mode", "type": "string", "jsonPath": ".status.mode"},
    {"name": "Last Run", "type": "date", "jsonPath": ".status.lastCycle.startTime"},
    {"name": "Evictions", "type": "integer", "jsonPath": ".status.totals.evicted"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Summary", "type": "string", "jsonPath": ".status.summary", "priority": 1},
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
        "name": names.VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": _COLUMNS,
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names.PLURAL}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Cluster",
            "names": {
                "kind": names.KIND,
                "plural": names.PLURAL,
                "singular": names.KIND.lower(),
                "shortNames": ["dsp"],
            },
            "versions": [version],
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
