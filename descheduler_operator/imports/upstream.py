"""Upstream's policies, read as their authors meant them."""

import re
from typing import Any

from descheduler_operator.cluster.documents import dig
from descheduler_operator.imports import flags, v1alpha1
from descheduler_operator.imports.located import Report, Word, key_in, mappings
from descheduler_operator.policy.faults import nearest
from descheduler_operator.policy.profiles import POINTS, STRATEGIES
from descheduler_operator.policy.utilization import STANDARD_RESOURCES

V1ALPHA1, V1ALPHA2 = "descheduler/v1alpha1", "descheduler/v1alpha2"
_NUMERIC = re.compile(
    r"maxNoOfPodsToEvict\w+|\w+Seconds|podRestartThreshold|numberOfNodes|minReplicas|thresholdPriority|value|node|exitCodes"
)


def tidy(data: Any, report: Report) -> Any:
    """Reads `Pods` as `pods`, and `20%` or `"20"` as 20, and leaves out what only says "not set"."""
    if isinstance(data, list):
        return [tidy(item, report) for item in data]
    if not isinstance(data, dict):
        return data
    tidied: dict[str, Any] = {}
    for key, value in data.items():
        if _is_unset(key, value):
            continue
        if key in ("thresholds", "targetThresholds") and isinstance(value, dict):
            tidied[key] = _thresholds(value, report)
        elif _NUMERIC.fullmatch(key):
            tidied[key] = list(map(_number, value)) if isinstance(value, list) else _number(value)
        else:
            tidied[key] = value if key == "matchLabels" else tidy(value, report)
    return tidied


def _is_unset(key: str, value: Any) -> bool:
    """Go does not tell an empty value from an absent one, and programs that write policies print both."""
    if key == "metricsUtilization":
        return isinstance(value, dict) and not any(value.values())
    return value == "" and key in ("name", "thresholdPriorityClassName", "source")


def _number(value: Any, unit: str = "") -> Any:
    match = isinstance(value, str) and re.fullmatch(rf"\s*(-?[0-9]{{1,15}}(\.[0-9]+)?)\s*{unit}\s*", value)
    return (float(match[1]) if match[2] else int(match[1])) if match else value


def _thresholds(written: dict[Word, Any], report: Report) -> dict[str, Any]:
    thresholds: dict[str, Any] = {}
    for key, value in written.items():
        standard = STANDARD_RESOURCES.get(key.lower(), key)
        if standard in thresholds:
            report.error(key, f"repeats {standard} in another spelling; keep only {standard}")
        elif standard != key:
            report.warn(key, f"is read as {standard}; upstream takes {key} for a resource that no node has")
        thresholds[key.respelled(standard)] = _number(value, "%?")
    return thresholds


def profile_of(name: str, plugins: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """A profile that runs these plugins, with these arguments."""
    enabled = {point: [p for p in plugins if p in STRATEGIES and STRATEGIES[p].point == point] for point in POINTS}
    return {
        "name": name,
        "pluginConfig": [{"name": plugin} | ({"args": args} if args else {}) for plugin, args in plugins.items()],
        "plugins": {point: {"enabled": names} for point, names in enabled.items() if names},
    }


def to_spec(body: dict[str, Any], version: Any, given: flags.Flags, report: Report) -> dict[str, Any]:
    """`body` is tidy, and without apiVersion and kind. `given` is the command line that it ran with."""
    body = body | tidy(flags.as_fields(given, body, report, has_evictor_fields=version == V1ALPHA1), report)
    mode = {"dryRun": True} if flags.is_on(given, "dry-run") else {}
    return _of_version(body, version, report) | mode


def _of_version(body: dict[str, Any], version: Any, report: Report) -> dict[str, Any]:
    if version == V1ALPHA1:
        return v1alpha1.upgrade(body, report)
    if version != V1ALPHA2:
        advice = nearest(str(version), (V1ALPHA1, V1ALPHA2))
        report.error(version if isinstance(version, Word) else "apiVersion", f"is unknown; the nearest is {advice}")
        return {}
    # Charts up to 0.29 render their default strategies beside the user's profiles.
    if body.get("strategies") and body.get("profiles"):
        report.warn(key_in(body, "strategies"), f"is left out, since upstream ignores it in {V1ALPHA2}")
    elif body.get("strategies"):
        report.error(key_in(body, "strategies"), f"belongs to {V1ALPHA1}; {V1ALPHA2} has profiles, and ignores it")
    if body.get("tracing"):
        report.warn(key_in(body, "tracing"), "is left out, since upstream ignores it; use the --otel-* flags")
    for profile in mappings(body.get("profiles")):
        _drop_the_inert(profile, report)
    return {key: value for key, value in body.items() if key not in ("strategies", "tracing")}


def _drop_the_inert(profile: dict[str, Any], report: Report) -> None:
    for config in mappings(profile.get("pluginConfig")):
        if isinstance(config.get("args"), dict):
            config["args"] = {key: value for key, value in config["args"].items() if key not in ("apiVersion", "kind")}
    for point in ("presort", "sort"):
        if dig(profile, "plugins", point, "enabled"):
            report.warn(key_in(profile["plugins"], point), "is left out, since it has no effect upstream")
            del profile["plugins"][point]
