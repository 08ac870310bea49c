"""Values for upstream's Helm chart, merged over the chart's defaults."""

import difflib
from collections.abc import Iterator
from typing import Any

from descheduler_operator.cluster.documents import dig
from descheduler_operator.imports import upstream
from descheduler_operator.imports.located import Report, key_in
from descheduler_operator.imports.timing import from_interval, from_schedule
from descheduler_operator.policy.evictor import EVICTOR
from descheduler_operator.policy.faults import unknown_key
from descheduler_operator.policy.profiles import POINTS, STRATEGIES

KEYS = ("deschedulerPolicy", "deschedulerPolicyAPIVersion", "deschedulingInterval", "schedule", "cmdOptions")

_RESOURCES = ("cpu", "memory", "pods")
_DEFAULT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "RemoveDuplicates": {},
    "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 100, "includingInitContainers": True},
    "RemovePodsViolatingNodeTaints": {},
    "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]},
    "RemovePodsViolatingInterPodAntiAffinity": {},
    "RemovePodsViolatingTopologySpreadConstraint": {},
    "LowNodeUtilization": {
        "thresholds": dict.fromkeys(_RESOURCES, 20),
        "targetThresholds": dict.fromkeys(_RESOURCES, 50),
    },
}
_PARAM_GROUPS = {
    "RemovePodsHavingTooManyRestarts": "podsHavingTooManyRestarts",
    "LowNodeUtilization": "nodeResourceUtilizationThresholds",
}


def _current_defaults() -> dict[str, Any]:
    evictor = {"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"], "extraEnabled": ["PodsWithPVC"]}}
    arguments = {EVICTOR: evictor, **_DEFAULT_ARGUMENTS}
    profile = {
        "name": "default",
        "pluginConfig": [{"name": name} | ({"args": args} if args else {}) for name, args in arguments.items()],
        "plugins": {p: {"enabled": [n for n in _DEFAULT_ARGUMENTS if STRATEGIES[n].point == p]} for p in POINTS},
    }
    return {"profiles": [profile]}


def _older_defaults() -> dict[str, Any]:
    strategies: dict[str, Any] = {name: {"enabled": True} for name in _DEFAULT_ARGUMENTS}
    for name, args in _DEFAULT_ARGUMENTS.items():
        if args:
            strategies[name]["params"] = {_PARAM_GROUPS[name]: args} if name in _PARAM_GROUPS else args
    return {"strategies": strategies}


def _merge(defaults: dict[str, Any], given: dict[str, Any], path: str, inherited: list[str]) -> dict[str, Any]:
    """As Helm does: maps merge, anything else replaces, and null deletes."""
    merged = {}
    for key, value in given.items():
        if isinstance(value, dict) and isinstance(defaults.get(key), dict):
            merged[key] = _merge(defaults[key], value, f"{path}.{key}", inherited)
        elif value is not None:
            merged[key] = value
    for key, value in defaults.items():
        if key not in given:
            merged[key] = value
            inherited.append(f"{path}.{key}" + ("" if isinstance(value, dict | list) else f"={str(value).lower()}"))
    return merged


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _strings(item)


def to_spec(values: dict[str, Any], report: Report) -> dict[str, Any]:
    # The chart has many keys that say nothing about the policy. Only a near miss of one that does is an error.
    for key in values:
        if key not in KEYS and difflib.get_close_matches(key.lower(), [name.lower() for name in KEYS], cutoff=0.87):
            report.error(key, unknown_key(key, KEYS))
    given = values.get("deschedulerPolicy", {})
    if not isinstance(given, dict):
        report.error(key_in(values, "deschedulerPolicy"), "holds no policy")
        return {}
    for text in _strings(given):
        if "{{" in text:
            report.error(text, "is a Helm template; pass the output of `helm template` instead")
    version = values.get("deschedulerPolicyAPIVersion")
    older = version == upstream.V1ALPHA1 or (version is None and given.get("strategies") is not None)
    inherited: list[str] = []
    defaults = _older_defaults() if older else _current_defaults()
    body = _merge(defaults, upstream.tidy(given, report), "deschedulerPolicy", inherited)
    timing = _timing(values, inherited, report)
    if "deschedulerPolicy.profiles" in inherited:
        inherited.append(f"which runs {', '.join(_DEFAULT_ARGUMENTS)}")
    if inherited:
        report.warn(f"inherited from {'chart 0.29' if older else 'the current chart'}", ", ".join(inherited))
    return timing | upstream.to_spec(body, version or (upstream.V1ALPHA1 if older else upstream.V1ALPHA2), report)


def _timing(values: dict[str, Any], inherited: list[str], report: Report) -> dict[str, Any]:
    if "dry-run" in (dig(values, "cmdOptions") or {} if isinstance(values.get("cmdOptions"), dict) else {}):
        report.warn(key_in(values["cmdOptions"], "dry-run"), "is not carried over: only --live decides that")
    if values.get("kind", "CronJob") not in ("CronJob", "Deployment"):
        report.error(key_in(values, "kind"), "must be CronJob or Deployment")
    if values.get("kind") == "Deployment":
        if not values.get("deschedulingInterval"):
            inherited.insert(0, "deschedulingInterval=5m")
        return from_interval(values.get("deschedulingInterval") or "5m", report)
    if "deschedulingInterval" in values:
        report.warn(key_in(values, "deschedulingInterval"), "has no effect on a CronJob, the chart's default kind")
    if not values.get("schedule"):
        inherited.insert(0, "schedule=*/2 * * * *")
    return from_schedule({"schedule": "*/2 * * * *"} | {k: v for k, v in values.items() if v}, report)
