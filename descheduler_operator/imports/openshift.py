"""OpenShift's KubeDescheduler, whose named profiles stand for sets of upstream's strategies."""

from typing import Any

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.imports.located import Report, key_in, known, renamed
from descheduler_operator.imports.upstream import profile_of
from descheduler_operator.imports.v1alpha1 import PRIORITY_KEYS
from descheduler_operator.policy.evictor import EVICTOR

KIND = "KubeDescheduler"
_SPEC_KEYS = (
    "profiles", "profileCustomizations", "deschedulingIntervalSeconds", "evictionLimits", "mode",
    "managementState", "logLevel", "operatorLogLevel", "observedConfig", "unsupportedConfigOverrides", "image",
)  # fmt: skip
_CUSTOMIZATIONS = ("namespaces", "podLifetime", *PRIORITY_KEYS)
_LIMITS = {"total": "maxNoOfPodsToEvictTotal", "node": "maxNoOfPodsToEvictPerNode"}
_PROTECTED, _PROTECTED_PREFIX = ("kube-system", "hypershift", "openshift"), "openshift-"


def _percent(share: int) -> dict[str, int]:
    return dict.fromkeys(("cpu", "memory", "pods"), share)


_SPREAD = "RemovePodsViolatingTopologySpreadConstraint"
_LONG_LIFECYCLE: dict[str, dict[str, Any]] = {
    "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 100, "includingInitContainers": True},
    "LowNodeUtilization": {"thresholds": _percent(20), "targetThresholds": _percent(50)},
}
_PROFILES: dict[str, dict[str, dict[str, Any]]] = {
    "AffinityAndTaints": {
        "RemovePodsViolatingInterPodAntiAffinity": {},
        "RemovePodsViolatingNodeTaints": {},
        "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]},
    },
    "TopologyAndDuplicates": {_SPREAD: {}, "RemoveDuplicates": {}},
    "SoftTopologyAndDuplicates": {
        _SPREAD: {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
        "RemoveDuplicates": {},
    },
    "LifecycleAndUtilization": {"PodLifeTime": {"maxPodLifeTimeSeconds": 86400}, **_LONG_LIFECYCLE},
    "LongLifecycle": _LONG_LIFECYCLE,
    "CompactAndScale": {"HighNodeUtilization": {"thresholds": _percent(20)}},
    # These two only change what the others may evict.
    "EvictPodsWithPVC": {},
    "EvictPodsWithLocalStorage": {},
}


def to_spec(resource: dict[str, Any], report: Report) -> dict[str, Any]:
    if resource.get("apiVersion") != "operator.openshift.io/v1":
        report.error(key_in(resource, "apiVersion"), "must be operator.openshift.io/v1")
        return {}
    spec = known(resource.get("spec"), key_in(resource, "spec"), _SPEC_KEYS, report)
    chosen, custom = _chosen(spec, report), _customizations(spec, report)
    evictor, namespaces = _evictor(chosen, custom), _namespaces(custom, report)
    overrides = {"PodLifeTime": _lifetime(custom, report)}
    profiles = []
    for name in filter(_PROFILES.get, chosen):
        plugins = {p: args | overrides.get(p, {}) | {"namespaces": namespaces} for p, args in _PROFILES[name].items()}
        profiles.append(profile_of(name, {EVICTOR: evictor, **plugins}))
    limits = known(spec.get("evictionLimits"), key_in(spec, "evictionLimits"), tuple(_LIMITS), report)
    limits = {renamed(key, _LIMITS[key]): limit for key, limit in limits.items()}
    return _mode_and_interval(spec, report) | limits | {"profiles": profiles}


def _chosen(spec: dict[str, Any], report: Report) -> list[str]:
    names = spec.get("profiles")
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        report.error(key_in(spec, "profiles"), "must list the names of one or more profiles")
        return []
    for name in names:
        if name not in _PROFILES:
            report.error(name, f"the profile {name} is not supported; these are: {', '.join(_PROFILES)}")
    return [name for name in names if name in _PROFILES]


def _customizations(spec: dict[str, Any], report: Report) -> dict[str, Any]:
    custom = spec.get("profileCustomizations")
    if isinstance(custom, dict):
        # OpenShift writes some of its development switches back as false or empty.
        for key in [key for key in custom if key.startswith("dev")]:
            if custom.pop(key):
                report.error(key, f"is not supported; these are: {', '.join(_CUSTOMIZATIONS)}")
    return known(custom, key_in(spec, "profileCustomizations"), _CUSTOMIZATIONS, report)


def _evictor(chosen: list[str], custom: dict[str, Any]) -> dict[str, Any]:
    evictor: dict[str, Any] = {
        "ignorePvcPods": "EvictPodsWithPVC" not in chosen,
        "evictLocalStoragePods": "EvictPodsWithLocalStorage" in chosen,
    }
    threshold = {renamed(key, PRIORITY_KEYS[key]): value for key, value in custom.items() if key in PRIORITY_KEYS}
    if threshold := {key: value for key, value in threshold.items() if value != ""}:
        evictor["priorityThreshold"] = threshold
    return evictor


def _namespaces(custom: dict[str, Any], report: Report) -> dict[str, Any]:
    """OpenShift's own namespaces are always spared."""
    lists = known(custom.get("namespaces"), key_in(custom, "namespaces"), ("included", "excluded"), report)
    for key, names in lists.items():
        if not isinstance(names, list):
            report.error(key, "must be a list")
            return {}
    if not lists.get("included"):
        return {"exclude": [*_PROTECTED, *lists.get("excluded", ())], "excludePrefixes": [_PROTECTED_PREFIX]}
    if lists.get("excluded"):
        report.error(key_in(lists, "included"), "set included or excluded, not both")
    for name in lists["included"]:
        if name in _PROTECTED or str(name).startswith(_PROTECTED_PREFIX):
            report.error(name, f"{name} is one of OpenShift's own namespaces, which cannot be included")
    return {"include": lists["included"]}


def _lifetime(custom: dict[str, Any], report: Report) -> dict[str, Any]:
    try:
        return {"maxPodLifeTimeSeconds": int(seconds(str(custom["podLifetime"])))} if "podLifetime" in custom else {}
    except ValueError as error:
        report.error(key_in(custom, "podLifetime"), str(error))
        return {}


def _mode_and_interval(spec: dict[str, Any], report: Report) -> dict[str, Any]:
    mode, interval = spec.get("mode", "Predictive"), str(spec.get("deschedulingIntervalSeconds"))
    if mode not in ("Automatic", "Predictive"):
        report.error(key_in(spec, "mode"), "must be Automatic or Predictive")
    if not (interval.isdecimal() and interval.strip("0")):
        report.error(key_in(spec, "deschedulingIntervalSeconds"), "must be a number of seconds above 0")
        return {}
    timing = {renamed(key_in(spec, "deschedulingIntervalSeconds"), "interval"): f"{interval}s"}
    return timing | ({"dryRun": True} if mode == "Predictive" else {})
