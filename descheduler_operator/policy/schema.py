"""The models as a structural schema, which is the dialect of JSON Schema that a CRD accepts."""

import json
import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel

from descheduler_operator.policy.base import Model, Rule
from descheduler_operator.policy.profiles import PLUGINS, PluginConfig

Schema = dict[str, Any]
_DROPPED = ("title", "default", "$defs", "propertyNames", "patternProperties")


def models_in(annotation: Any) -> Iterator[Any]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def schema_of(model: type[BaseModel]) -> Schema:
    """Defaults go into the descriptions and not the schema, so a stored policy stays as it was written."""
    source = model.model_json_schema()
    properties = {}
    for field in model.model_fields.values():
        key, nested = str(field.alias), next(models_in(field.annotation), None)
        properties[key] = _structural(source["properties"][key], nested)
        properties[key]["description"] = field.description
        if isinstance(field.default, str | int) and field.default != "" and issubclass(model, Model):
            properties[key]["description"] += f" Default: {json.dumps(field.default).strip(chr(34))}."
    schema: Schema = {"type": "object", "properties": properties}
    if "required" in source:
        schema["required"] = source["required"]
    if issubclass(model, Model):
        # Without this, the API server would drop a misspelt key before anyone could refuse it.
        schema["x-kubernetes-preserve-unknown-fields"] = True
        rules = [_validation(rule) for rule in model.rules]
        if model is PluginConfig:
            properties["args"] |= _all_arguments()
            rules = list(_argument_rules())
        if rules:
            schema["x-kubernetes-validations"] = rules
    return schema


def _structural(source: Schema, model: type[BaseModel] | None) -> Schema:
    if "anyOf" in source:  # only ever "this or null", and the API server drops nulls
        source = source["anyOf"][0] | {key: value for key, value in source.items() if key != "anyOf"}
    if "$ref" in source and model:
        return schema_of(model)
    schema = {key: value for key, value in source.items() if key not in _DROPPED}
    if "patternProperties" in source:
        (schema["additionalProperties"],) = source["patternProperties"].values()
    for key in ("items", "additionalProperties"):
        if key in schema:
            schema[key] = _structural(schema[key], model)
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "enum" in schema:
        schema["maxLength"] = 128  # bounds the estimated cost of the rules that compare it
    return schema


def _validation(rule: Rule) -> Schema:
    return {"rule": rule.cel, "message": rule.message, "fieldPath": f".{rule.field}"}


def _all_arguments() -> Schema:
    """A structural schema cannot vary by plugin, so `args` declares every plugin's fields."""
    merged: Schema = {}
    for plugin in PLUGINS.values():
        merged |= schema_of(plugin)["properties"]
    for key, schema in merged.items():
        users = [name for name, plugin in PLUGINS.items() if key in plugin.keys()]  # noqa: SIM118
        schema["description"] += f" For {', '.join(users) if len(users) < 5 else 'every strategy'}."
    return {"type": "object", "properties": merged, "x-kubernetes-preserve-unknown-fields": True}


def _argument_rules() -> Iterator[Schema]:
    for name, plugin in PLUGINS.items():
        required = [str(field.alias) for field in plugin.model_fields.values() if field.is_required()]
        for key in required:
            cel = f"self.name != '{name}' || (has(self.args) && has(self.args.{key}))"
            yield _validation(Rule(f"args.{key}", f"is required for {name}", cel, bool))
        incomplete = "".join(f" || !has(self.args.{key})" for key in required)
        for rule in plugin.rules:
            check = re.sub(r"\bself\b", "self.args", rule.cel)
            needs_args = not required and not rule.holds(plugin.model_construct())
            cel = f"has(self.args) && ({check})" if needs_args else f"!has(self.args){incomplete} || ({check})"
            yield _validation(rule._replace(field=f"args.{rule.field}", cel=f"self.name != '{name}' || ({cel})"))
