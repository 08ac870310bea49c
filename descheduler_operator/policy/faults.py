"""Turns what pydantic found wrong into messages that name the field and the right spelling."""

import difflib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.policy.base import Model, Path
from descheduler_operator.policy.manifests import RESOURCE_KEYS
from descheduler_operator.policy.profiles import PLUGINS, STRATEGIES
from descheduler_operator.policy.schema import models_in
from descheduler_operator.policy.spec import Spec

# What v1alpha1 called today's arguments. Upstream's README still shows some of them.
_OLDER_NAMES = {
    "params": "args",
    "nodeResourceUtilizationThresholds": "thresholds",
    "podStatusPhases": "states",
    "includeSoftConstraints": "constraints",
    "thresholdPriority": "priorityThreshold",
    "thresholdPriorityClassName": "priorityThreshold",
}
_TYPO = 0.9  # from this likeness up, a name is a slip; below it, such as RealNodeUtilization, it is another plugin


class Fault(NamedTuple):
    path: Path
    message: str


def dotted(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def nearest(word: str, valid: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in valid}
    close = difflib.get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=0)
    return by_lower[close[0]] if close else ""


def unknown_key(key: str, valid: Iterable[str], home: str | None = None) -> str:
    """`home` is where a key of this name is valid."""
    if home:
        return f"unknown here; it belongs {home}"
    return f"unknown key; the nearest valid one is {nearest(key, valid)}"


def _places(model: type[Model], path: str = "") -> Iterator[tuple[str, str]]:
    """Each key in the model, and the path of the mapping that holds it."""
    for field in model.model_fields.values():
        yield str(field.alias), path
        for inner in models_in(field.annotation):
            brackets = "[]" if get_origin(field.annotation) is list else ""
            yield from _places(inner, f"{path}.{field.alias}{brackets}".lstrip("."))


def home_of(key: str, plugin: str | None = None) -> str | None:
    """Where a key belongs, given that it was found in this plugin's entry, or in none."""
    key = _OLDER_NAMES.get(key, key)
    in_plugins: dict[str, str] = {}
    for name, model in PLUGINS.items():
        if paths := [path for found, path in _places(model, "args") if found == key]:
            in_plugins[name] = paths[0]
    in_spec = [path for found, path in _places(Spec) if found == key]
    if plugin and plugin in in_plugins:
        return f"at {in_plugins[plugin]}.{key}"
    if "" in in_spec:
        return "at the top of the policy, beside profiles"
    if in_spec and not (plugin and in_plugins):
        return f"at {in_spec[0]}.{key}"
    if not in_plugins:
        return None
    owners = list(in_plugins)
    whose = " or ".join(owners) if len(owners) <= 3 else "a strategy"
    return f"at {in_plugins[owners[0]]}.{key} in the pluginConfig of {whose}"


def check(data: Any) -> tuple[Spec | None, list[Fault]]:
    try:
        return Spec.model_validate(data), []
    except ValidationError as error:
        return None, [_fault(detail, data) for detail in error.errors()]


def read_resource(resource: dict[str, Any]) -> Spec:
    """The spec of a resource from the cluster."""
    spec, faults = check(resource.get("spec"))
    faults = [Fault(("spec", *fault.path), fault.message) for fault in faults]
    faults += [Fault((key,), "unknown key; it may belong under spec") for key in resource if key not in RESOURCE_KEYS]
    if spec is None or faults:
        raise BadInput(*(f"{dotted(fault.path)}: {fault.message}" for fault in faults))
    return spec


def _fault(detail: ErrorDetails, data: Any) -> Fault:
    path, given = tuple(part for part in detail["loc"] if part != "[key]"), detail["input"]
    match detail["type"]:
        case "extra_forbidden":
            return Fault(path, _misplaced(path, data))
        case "literal_error" if _names_a_plugin(path) and is_foreign(given):
            return Fault(path, unknown_plugin(given))
        case "literal_error" if isinstance(given, str) and given in STRATEGIES and "plugins" in path:
            return Fault(path, f"{given} belongs under plugins.{STRATEGIES[given].point}")
        case "literal_error":
            valid = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return Fault(
                path, f"unknown value {str(given)[:80]!r}; the nearest valid one is {nearest(str(given), valid)}"
            )
        case "model_type" | "dict_type":
            return Fault(path, "must be a mapping of keys to values")
        case "missing":
            return Fault(path, "is required")
        case "string_pattern_mismatch":
            return Fault(path, "is not well formed" + (": write http(s)://host[:port]" if path[-1] == "url" else ""))
    return Fault(path, detail["msg"].removeprefix("Value error, ").replace("Input should", "must"))


def _misplaced(path: Path, data: Any) -> str:
    key, valid = str(path[-1]), _model_at(path[:-1], data).keys()
    if key.lower() in map(str.lower, valid):
        return unknown_key(key, valid)
    in_an_entry = len(path) > 4 and path[2] == "pluginConfig"
    plugin = data["profiles"][path[1]]["pluginConfig"][path[3]].get("name") if in_an_entry else None
    return unknown_key(key, valid, home_of(key, plugin if isinstance(plugin, str) else None))


def _names_a_plugin(path: Path) -> bool:
    return "plugins" in path or (path[-1] == "name" and "args" not in path)


def is_foreign(name: Any) -> bool:
    """Whether this is the name of some other program's plugin, and no slip for one of ours."""
    ours = [plugin.lower() for plugin in PLUGINS]
    return isinstance(name, str) and not difflib.get_close_matches(name.lower()[:100], ours, cutoff=_TYPO)


def unknown_plugin(name: str) -> str:
    return f"unknown plugin {name[:80]!r}; it is neither upstream's nor ours, and may be a fork's"


def _model_at(path: Path, data: Any) -> type[Model]:
    model: type[Model] = Spec
    for part in path:
        if part == "args":
            model = PLUGINS[data["name"]]
        elif isinstance(part, str):
            model = next(models_in(next(f.annotation for f in model.model_fields.values() if f.alias == part)))
        data = data[part]
    return model
