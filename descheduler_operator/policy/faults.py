"""Turns what pydantic found wrong into messages that name the field and the right spelling."""

import difflib
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.policy.base import Model, Path
from descheduler_operator.policy.manifests import RESOURCE_KEYS
from descheduler_operator.policy.profiles import PLUGINS, STRATEGIES
from descheduler_operator.policy.schema import models_in
from descheduler_operator.policy.spec import Spec


class Fault(NamedTuple):
    path: Path
    message: str


def dotted(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def nearest(word: str, valid: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in valid}
    close = difflib.get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=0)
    return by_lower[close[0]] if close else ""


def unknown_key(key: str, valid: Iterable[str]) -> str:
    return f"unknown key; the nearest valid one is {nearest(key, valid)}"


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
            model = _model_at(path[:-1], data)
            owners = [name for name, plugin in PLUGINS.items() if path[-1] in plugin.keys()]  # noqa: SIM118
            elsewhere = f"; {path[-1]} is an argument of {' and '.join(owners[:2])}" if owners else ""
            return Fault(path, unknown_key(str(path[-1]), model.keys()) + elsewhere)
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


def _model_at(path: Path, data: Any) -> type[Model]:
    model: type[Model] = Spec
    for part in path:
        if part == "args":
            model = PLUGINS[data["name"]]
        elif isinstance(part, str):
            model = next(models_in(next(f.annotation for f in model.model_fields.values() if f.alias == part)))
        data = data[part]
    return model
