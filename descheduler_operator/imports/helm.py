"""Values for upstream's Helm chart, merged over the chart's defaults."""

import difflib
from collections.abc import Iterator
from typing import Any

from descheduler_operator.imports import upstream
from descheduler_operator.imports.flags import Flags
from descheduler_operator.imports.located import Report, key_in
from descheduler_operator.imports.releases import Release
from descheduler_operator.imports.timing import from_interval, from_schedule
from descheduler_operator.policy.evictor import EVICTOR
from descheduler_operator.policy.faults import unknown_key

KEYS = ("deschedulerPolicy", "deschedulerPolicyAPIVersion", "deschedulingInterval", "schedule", "cmdOptions")
# The chart ignores these anywhere but under deschedulerPolicy.
_POLICY_KEYS = (
    "profiles", "strategies", "maxNoOfPodsToEvictPerNode", "maxNoOfPodsToEvictPerNamespace", "maxNoOfPodsToEvictTotal",
    "evictLocalStoragePods", "ignorePvcPods", "metricsProviders",
)  # fmt: skip

# The charts at which the defaults changed, by minor version.
_SEVEN_STRATEGIES, _PROFILES = 25, 30
_ADDED_TO_THE_FIRST_FIVE = ("RemovePodsHavingTooManyRestarts", "RemovePodsViolatingTopologySpreadConstraint")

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


def defaults_of(chart: int) -> dict[str, Any]:
    """The default policy of the chart with this minor version."""
    if chart >= _PROFILES:
        evictor = {"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"], "extraEnabled": ["PodsWithPVC"]}}
        return {"profiles": [upstream.profile_of("default", {EVICTOR: evictor, **_DEFAULT_ARGUMENTS})]}
    strategies: dict[str, Any] = {}
    for name, args in _DEFAULT_ARGUMENTS.items():
        if chart >= _SEVEN_STRATEGIES or name not in _ADDED_TO_THE_FIRST_FIVE:
            params = {_PARAM_GROUPS[name]: args} if name in _PARAM_GROUPS else args
            strategies[name] = {"enabled": True} | ({"params": params} if params else {})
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


def to_spec(release: Release, flags: Flags, report: Report) -> dict[str, Any]:
    values = release.values
    _check_keys(values, report)
    given = values.get("deschedulerPolicy", {})
    if not isinstance(given, dict):
        report.error(key_in(values, "deschedulerPolicy"), "holds no policy")
        return {}
    for text in _strings(given):
        if "{{" in text:
            report.error(text, "is a Helm template; pass the output of `helm template` instead")
    chart = release.chart if release.chart is not None else _likely_chart(values, given)
    charts_own = upstream.V1ALPHA2 if chart >= _PROFILES else upstream.V1ALPHA1
    version = values.get("deschedulerPolicyAPIVersion") or charts_own
    # Defaults in the other format are rendered too, but upstream does not read them.
    defaults = defaults_of(chart) if version == charts_own else {}
    if release.chart is None and version == upstream.V1ALPHA2 and given.get("strategies"):
        defaults = {}  # only some charts would run their own profile in place of these, so we do not guess
    inherited: list[str] = []
    body = _merge(defaults, upstream.tidy(given, report), "deschedulerPolicy", inherited)
    timing = _timing(values, inherited, report)
    if "deschedulerPolicy.profiles" in inherited:
        inherited.append(f"which runs {', '.join(_DEFAULT_ARGUMENTS)}")
    if inherited:
        is_a_guess = release.chart is None
        source = "the current chart" if is_a_guess and chart >= _PROFILES else f"chart 0.{chart}"
        advice = "; give --chart-version if yours is another" if is_a_guess else ""
        report.warn(f"inherited from {source}", ", ".join(inherited) + advice)
    options = values["cmdOptions"] if isinstance(values.get("cmdOptions"), dict) else {}
    return timing | upstream.to_spec(body, version, options | flags, report)


def _check_keys(values: dict[str, Any], report: Report) -> None:
    """The chart has many keys that say nothing about the policy. Only a near miss of one that does is an error."""
    for key in values:
        if key in _POLICY_KEYS:
            report.error(key, unknown_key(key, KEYS, "under deschedulerPolicy"))
        elif key not in KEYS and difflib.get_close_matches(key.lower(), [name.lower() for name in KEYS], cutoff=0.87):
            report.error(key, unknown_key(key, KEYS))


def _likely_chart(values: dict[str, Any], policy: dict[str, Any]) -> int:
    """The newest chart whose defaults are in the policy's format."""
    if version := values.get("deschedulerPolicyAPIVersion"):
        is_older = version == upstream.V1ALPHA1
    else:
        is_older = policy.get("strategies") is not None and not policy.get("profiles")
    return _PROFILES - 1 if is_older else _PROFILES


def _timing(values: dict[str, Any], inherited: list[str], report: Report) -> dict[str, Any]:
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
